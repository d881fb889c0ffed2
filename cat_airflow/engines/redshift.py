"""Redshift, through a cursor on the server. Its driver holds all that a statement returns, and has no cancel."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from datetime import timedelta
from typing import Any, ClassVar

from cat_airflow.engines.catalog import Catalog
from cat_airflow.engines.dialect import Dialect, TypeKind
from cat_airflow.engines.engine import APPLICATION, Can, Engine
from cat_airflow.engines.predicates import Predicates
from cat_airflow.reading import parse, ticks
from cat_airflow.reading.columns import Batch, Column, Kind
from cat_airflow.reading.source import Convert, Source, to_rows, unpadded
from cat_airflow.reading.tokens import Syntax
from cat_airflow.reading.values import Json, Value, from_python, from_single, text_of


def _interval(value: Any) -> Value:
    if isinstance(value, timedelta):
        return value
    months, days, microseconds = (getattr(value, part, 0) or 0 for part in ("months", "days", "microseconds"))
    return parse.span(f"{months} months {days} days {text_of(ticks.clock(6, microseconds))}")


#: By the type's OID.
_TYPES: dict[int, tuple[str, Kind, Convert | None]] = {
    16: ("boolean", Kind.NUMBER, None),
    20: ("bigint", Kind.NUMBER, None),
    21: ("smallint", Kind.NUMBER, None),
    23: ("integer", Kind.NUMBER, None),
    700: ("real", Kind.NUMBER, from_single),
    701: ("double precision", Kind.NUMBER, from_python),
    1700: ("numeric", Kind.NUMBER, from_python),
    **dict.fromkeys((19, 25, 1043), ("varchar", Kind.TEXT, None)),
    1042: ("char", Kind.TEXT, unpadded),
    1082: ("date", Kind.INSTANT, None),
    1114: ("timestamp", Kind.INSTANT, from_python),
    1184: ("timestamptz", Kind.INSTANT, from_python),
    1083: ("time", Kind.CLOCK, from_python),
    1266: ("timetz", Kind.CLOCK, from_python),
    **dict.fromkeys((1186, 1188, 1190), ("interval", Kind.CLOCK, _interval)),
    4000: ("super", Kind.JSON, Json),
    6551: ("varbyte", Kind.BINARY, bytes.fromhex),
}


class RedshiftSource(Source):
    syntax = Syntax("redshift")
    single = True
    several_results = False
    fetch_rows = 1000  # The most that a cluster of one node allows

    def connect(self) -> None:
        self.connection = self.hook.get_conn()
        self.connection.autocommit = True  # So that the transaction is ours to open
        self.cursor = self.connection.cursor()
        self.cursor.execute("begin read only")
        (self._process,) = self.cursor.execute("select pg_backend_pid()").fetchone()

    def execute(self) -> list[Column]:
        if not self.statement.is_select:
            return super().execute()
        self.run(f"declare cat_rows cursor for {self.without_rows() if self.columns_only else self.statement.sql}")
        self._first = self._forward(1)
        columns, self.converters = zip(*map(self.typed_column, self.cursor.description), strict=True)
        return list(columns)

    def typed_column(self, entry: Sequence[Any]) -> tuple[Column, Convert | None]:
        type_name, kind, convert = _TYPES.get(entry[1], (f"type {entry[1]}", Kind.ANY, from_python))
        return Column(entry[0], kind, type_name), convert

    def fetch(self, size: int) -> Batch:
        if not self.statement.is_select:
            return super().fetch(size)
        rows, self._first = self._first or self._forward(size), ()
        return to_rows(rows, self.converters)

    def _forward(self, rows: int) -> Sequence[Any]:
        return tuple(self.cursor.execute(f"fetch forward {rows:d} from cat_rows").fetchall())

    def cancel(self) -> None:
        with closing(self.hook.get_conn()) as other:
            other.cursor().execute(f"select pg_cancel_backend({int(self._process)})")

    def close(self) -> None:
        self.connection.close()  # The server rolls back.


class RedshiftDialect(Dialect):
    placeholders = ("%s", None)
    own_types: ClassVar[Mapping[TypeKind, str]] = {TypeKind.JSON: "super", TypeKind.BINARY: "binary varying"}
    # Text of no type yet suits a timestamp with a zone and one without, whatever the session's zone.
    timestamp_literal = "'{}+00'"
    bytes_literal = "from_hex('{}')"
    # Its own = ignores trailing spaces, and in some databases letter case.
    exact_text = ("md5({})", "octet_length({})")

    def text(self, value: str) -> str:
        """With doubled quotes, because the driver looks for placeholders without knowing of \\'."""
        return "'" + value.replace("\\", "\\\\").replace("'", "''") + "'"

    def beside_parameters(self, sql: str) -> str:
        return sql  # The driver leaves a % in quotes alone.


class RedshiftPredicates(Predicates):
    exact_text = "(md5({0}) || octet_length({0}))"
    orders_text = False
    is_nan = "{0} = 'NaN'"


class RedshiftCatalog(Catalog):
    """Redshift does not enforce keys, so it lists none."""

    default_schema_sql = "select current_schema()"


class Redshift(Engine):
    name = "redshift"
    title = "Redshift"
    connection_types = ("redshift",)
    hook = "airflow.providers.amazon.aws.hooks.redshift_sql.RedshiftSQLHook"
    requirement = "apache-airflow-providers-amazon"
    source = RedshiftSource
    dialect = RedshiftDialect(RedshiftSource.syntax)
    predicates = RedshiftPredicates
    catalog = RedshiftCatalog
    can = frozenset({Can.STREAM, Can.CANCEL, Can.READ_ONLY, Can.GROUP_EXACTLY, Can.SPLIT_BY_DATE})

    def default_extra(self) -> dict[str, Any]:
        return {"application_name": APPLICATION}
