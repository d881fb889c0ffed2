"""DuckDB, opened read-only, so that several tasks can share a file and a mistyped path creates none."""

from collections.abc import Callable
from functools import partial
from typing import Any

from cat_airflow.reading import parse
from cat_airflow.reading.rowset import Batch, Column, Kind
from cat_airflow.reading.source import Source
from cat_airflow.reading.values import Json, Value, from_python, from_single

Convert = Callable[[Any], Value]

_INTEGERS = [f"{sign}{size}" for sign in ("", "u") for size in ("tinyint", "smallint", "integer", "bigint", "hugeint")]
_INSTANTS = ["date", "timestamp", "timestamp_s", "timestamp_ms", "timestamp_ns", "timestamp with time zone"]
#: A type's kind, whether it is fetched as text, and what makes a value of the fetched object. The driver's own
#: objects lose nanoseconds, infinite dates and the months of an interval.
_TYPES: dict[str, tuple[Kind, bool, Convert | None]] = {
    **dict.fromkeys([*_INTEGERS, "boolean", "decimal"], (Kind.NUMBER, False, None)),
    **dict.fromkeys(["bignum", "varint"], (Kind.NUMBER, True, parse.decimal)),
    "float": (Kind.NUMBER, False, from_single),
    "double": (Kind.NUMBER, False, from_python),
    **dict.fromkeys(_INSTANTS, (Kind.INSTANT, True, parse.moment)),
    **dict.fromkeys(["time", "time_ns", "time with time zone", "interval"], (Kind.CLOCK, True, parse.span)),
    "varchar": (Kind.TEXT, False, None),
    "uuid": (Kind.UUID, False, None),
    "blob": (Kind.BINARY, False, None),
    "json": (Kind.JSON, False, Json),
    **dict.fromkeys(["null", "union", "variant"], (Kind.ANY, False, from_python)),
}


class DuckDbSource(Source):
    single = True
    fetch_rows = 256

    def connect(self) -> None:
        self.connection = self.hook.get_conn()

    def execute(self) -> list[Column]:
        self.cursor = self.connection  # `cursor()` would be a second connection, deaf to `interrupt`.
        described = self.run(f"describe {self._describable()}").fetchmany(1 << 20)
        columns, cells, self._converters = [], [], []
        for at, (name, type_name, *_) in enumerate(described, start=1):
            kind, fetched_as, convert = _plan(self.connection.sqltype(type_name))
            columns.append(Column(name, kind, type_name))
            cells.append(f"#{at}" if fetched_as == type_name else f"#{at}::{fetched_as}")
            self._converters.append(convert)
        limit = f" limit {self.at_most}" if self.at_most else ""
        self.run(f"select {', '.join(cells)} from {self.statement.nested}{limit}")
        return columns

    def _describable(self) -> str:
        # As a subquery, two columns of one name would get different names.
        return self.statement.sql if self.statement.is_select else f"from {self.statement.nested}"

    def fetch(self, size: int) -> Batch:
        rows: Batch = self.cursor.fetchmany(size)
        if not rows or not any(self._converters):
            return rows
        columns = zip(self._converters, zip(*rows, strict=True), strict=True)
        return list(zip(*(_each(convert, cells) if convert else cells for convert, cells in columns), strict=True))

    def close(self) -> None:
        self.connection.close()


def _each(convert: Convert | None, cells: Any) -> tuple[Value, ...]:
    return tuple([cell if cell is None or convert is None else convert(cell) for cell in cells])


def _plan(sql_type: Any) -> tuple[Kind, str, Convert | None]:
    """A type's kind, the type to fetch it as, and the conversion of what arrives."""
    if sql_type.id in ("list", "array"):
        _, item_type, convert = _plan(sql_type.children[0][1])
        return Kind.ANY, f"{item_type}[]", partial(_each, convert)
    if sql_type.id in ("struct", "map"):
        return Kind.JSON, "JSON", Json
    kind, as_text, convert = _TYPES.get("json" if str(sql_type) == "JSON" else sql_type.id, (Kind.TEXT, True, None))
    return kind, "VARCHAR" if as_text else str(sql_type), convert
