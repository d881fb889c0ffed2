"""Trino, read from the protocol's own text. The driver's objects would round to microseconds."""

import re
from base64 import b64decode
from collections.abc import Sequence
from datetime import datetime
from decimal import Decimal
from functools import partial
from typing import Any
from zoneinfo import ZoneInfo

from cat_airflow.engines.catalog import Catalog
from cat_airflow.engines.changes import Changes
from cat_airflow.engines.common_forms import CommonForms
from cat_airflow.engines.dialect import Cells, Dialect, no_exact_form
from cat_airflow.engines.engine import Can, Engine
from cat_airflow.engines.predicates import Field, Predicates
from cat_airflow.engines.side_effects import SideEffects
from cat_airflow.reading import parse
from cat_airflow.reading.columns import Column, Kind
from cat_airflow.reading.parts import map_of, split_field, split_type, struct_of
from cat_airflow.reading.source import Convert, Source, each, unpadded
from cat_airflow.reading.tag import APPLICATION, COMMENT_FIRST
from cat_airflow.reading.tokens import Syntax
from cat_airflow.reading.values import Json, Value, from_python
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.result import Cost


def _zoned_moment(text: str) -> Value:
    local, _, zone = text.rpartition(" ")
    if zone[0] not in "+-" and zone != "UTC":
        clock = datetime.fromisoformat(local[:19]).replace(tzinfo=ZoneInfo(zone))
        if clock.utcoffset() != clock.replace(fold=1).utcoffset():
            raise CatTestError(
                "A timestamp lies in the hour that its time zone repeats, and Trino does not send which of the two "
                "it is. Select the column AT TIME ZONE 'UTC'."
            )
        zone = f"{clock:%z}"
    return parse.signed_moment(f"{local} {zone}")


_INTEGERS = ("tinyint", "smallint", "integer", "bigint")
_TYPES: dict[str, tuple[Kind, Convert | None]] = {
    **dict.fromkeys((*_INTEGERS, "boolean"), (Kind.NUMBER, None)),
    "decimal": (Kind.NUMBER, parse.decimal),
    "real": (Kind.NUMBER, parse.single),
    "double": (Kind.NUMBER, parse.double),
    "varchar": (Kind.TEXT, None),
    "char": (Kind.TEXT, unpadded),
    **dict.fromkeys(("date", "timestamp"), (Kind.INSTANT, parse.signed_moment)),
    "timestamp with time zone": (Kind.INSTANT, _zoned_moment),
    **dict.fromkeys(("time", "time with time zone"), (Kind.CLOCK, parse.span)),
    **dict.fromkeys(("interval year to month", "interval day to second"), (Kind.CLOCK, parse.sql_interval)),
    "uuid": (Kind.UUID, parse.uuid),
    "json": (Kind.JSON, Json),
    "varbinary": (Kind.BINARY, b64decode),
}
#: The keys of a map arrive as text, whatever their type.
_KEYS: dict[str, Convert] = {**dict.fromkeys(_INTEGERS, int), "boolean": parse.flag}
#: Text that is the same only for identical values, where a cast to VARCHAR does not give it.
_EXACT_TEXT = {
    "real": "to_hex(to_ieee754_32({}))",
    "double": "to_hex(to_ieee754_64({}))",
    "timestamp with time zone": "cast(at_timezone({}, 'UTC') as varchar)",
    "json": "json_format({})",
    "varbinary": "to_hex({})",
}


def _reading(type_name: str) -> tuple[Kind, Convert | None]:
    base, arguments = split_type(type_name)
    if base == "array":
        return Kind.ANY, partial(each, _reading(arguments[0])[1])
    if base == "map":
        key, item = arguments
        return Kind.ANY, partial(map_of, _KEYS.get(key) or _reading(key)[1], _reading(item)[1])
    if base == "row":
        names, types = zip(*map(split_field, arguments), strict=True)
        return Kind.ANY, partial(struct_of, names, [_reading(part)[1] for part in types])
    return _TYPES.get(base, (Kind.ANY, from_python))


class TrinoSource(Source):
    tagging = COMMENT_FIRST
    syntax = Syntax("trino", reading_verbs=frozenset({"show", "describe", "desc", "explain"}))
    single = True
    several_results = False
    fetch_rows = 1024
    interruptions = (
        "TrinoConnectionError|HttpError|EXCEEDED_(TIME|CPU)_LIMIT|ADMINISTRATIVELY_.*|USER_CANCELED|SERVER_.*"
    )

    def log_in(self) -> Any:
        return self.hook.get_conn()

    def new_cursor(self) -> Any:
        return self.connection.cursor(legacy_primitive_types=True)

    def cost(self) -> Cost:
        stats = (self.cursor and self.cursor.stats) or {}
        return Cost(queries=1, bytes_scanned=stats.get("physicalInputBytes"), rows_scanned=stats.get("processedRows"))

    def typed_column(self, entry: Sequence[Any]) -> tuple[Column, Convert | None]:
        kind, convert = _reading(entry[1])
        return Column(entry[0], kind, entry[1]), convert


class TrinoDialect(Dialect):
    casts_to_any_type = True
    chance = "random()"
    zoned_literal, zoned_types = "timestamp '{} UTC'", "timestamp with time zone"
    huge_integer_literal = "decimal '{}'"
    uuid_literal = "uuid {}"
    hash_sum = "sum(cast({} as decimal(38, 0)))"

    def decimal(self, value: Decimal, type_name: str) -> str:
        """Without the word, a whole number must fit in 64 bits."""
        return f"decimal '{value:f}'"

    def proof_type(self, column: Column) -> str:
        return "an integer" if column.type_name in _INTEGERS else re.sub(r"varchar\(\d+\)", "varchar", column.type_name)

    def exact_terms(self, cells: Cells) -> list[str]:
        return [self._exact_text(column, column.type_name, name) for column, name in cells]

    def row_hash(self, cells: Cells, seed: int) -> str:
        row = _joined(f"array['{seed}', {', '.join(self.exact_terms(cells))}]")
        return f"from_big_endian_64(xxhash64(to_utf8({row})))"

    def _exact_text(self, column: Column, type_name: str, cell: str, depth: int = 0) -> str:
        base, arguments = split_type(type_name)
        if base in _TYPES or base == "unknown":
            return _EXACT_TEXT.get(base, "cast({} as varchar)").format(cell)
        if base == "array":
            item = self._exact_text(column, arguments[0], f"item{depth}", depth + 1)
            return _joined(f"transform({cell}, item{depth} -> {item})")
        if base == "row":
            types = [split_field(argument)[1] for argument in arguments]
            parts = [self._exact_text(column, part, f"{cell}[{at}]", depth) for at, part in enumerate(types, start=1)]
            return f"if({cell} is not null, {_joined('array[' + ', '.join(parts) + ']')})"
        if base == "map":
            return self._exact_text(column, f"array(row({', '.join(arguments)}))", f"map_entries({cell})", depth)
        raise no_exact_form(column)


def _joined(texts: str) -> str:
    """An array of texts as one, in which each keeps its edges, and NULL is not taken for any."""
    return f"json_format(cast({texts} as json))"


class TrinoPredicates(Predicates):
    json_text = "json_format({0})"
    exact_text, plain_text = "{0}", "cast({0} as varchar)"
    unpadded = "trim(trailing ' ' from cast({0} as varchar))"
    matches, whole_pattern = "regexp_like({0}, {1})", r"(?s)\A({0})\z"
    is_nan = "is_nan({0})"
    uuid_text = "cast({0} as varchar)"


class TrinoForms(CommonForms):
    # It prints every float with an exponent. Within these bounds, a decimal holds all of its digits.
    double = (
        "if({0} = 0 or abs({0}) between 1e-2 and 1e15,"
        " rtrim(rtrim(cast(cast({0} as decimal(38, 20)) as varchar), '0'), '.'), cast({0} as varchar))"
    )
    in_utc = "replace(cast(at_timezone({0}, 'UTC') as varchar), ' UTC')"
    hexadecimal = "lower(to_hex({0}))"
    digest = "from_base(substr(to_hex(sha256(to_utf8({0}))), 1, 15), 16)"

    def plain_text(self, field: Field) -> str:
        return self.printed.format(TrinoPredicates(self.dialect).text(field))


class TrinoSideEffects(SideEffects):
    database_sql = "select current_catalog"


class TrinoChanges(Changes):
    side_effects = TrinoSideEffects
    begin = commit = ()  # Few of its connectors write in a transaction.
    array = "array[{0}]"
    json = "json_parse({0})"
    utc = " UTC"
    null = "cast(NULL as {0})"


class TrinoCatalog(Catalog):
    columns_sql = """
        select table_name, ordinal_position, column_name, data_type, is_nullable = 'YES' as nullable,
            null as length, null as digits, null as scale
        from information_schema.columns where table_schema = {schema}
    """


class Trino(Engine):
    name = "trino"
    title = "Trino"
    connection_types = ("trino",)
    hook = "airflow.providers.trino.hooks.trino.TrinoHook"
    odbc_names = "Trino"
    requirement = "apache-airflow-providers-trino"
    source = TrinoSource
    dialect = TrinoDialect(TrinoSource.syntax)
    predicates = TrinoPredicates
    catalog = TrinoCatalog
    changes = TrinoChanges
    common_forms = TrinoForms
    can = frozenset({Can.STREAM, Can.CANCEL, Can.GROUP_EXACTLY, Can.FINGERPRINT, Can.SPLIT_BY_DATE})

    def default_extra(self) -> dict[str, Any]:
        return {"client_tags": [APPLICATION]}  # A new source could move the query to another resource group.
