"""ClickHouse, through the client's stream of blocks. The hook's own cursor would hold the whole result."""

import re
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from decimal import Decimal
from functools import partial
from types import NoneType
from typing import Any, ClassVar

from cat_airflow.engines.catalog import Catalog, TableColumn
from cat_airflow.engines.changes import Changes, Writer
from cat_airflow.engines.common_forms import CommonForms
from cat_airflow.engines.dialect import Cells, Dialect, TypeKind
from cat_airflow.engines.engine import Can, Engine
from cat_airflow.engines.predicates import Field, Predicates
from cat_airflow.engines.settings import TUNING, Fields, Settings, is_on
from cat_airflow.engines.side_effects import SideEffects
from cat_airflow.reading import parse, ticks
from cat_airflow.reading.columns import Batch, Column, Kind, Parser
from cat_airflow.reading.parts import map_of, split_field, split_type, struct_of
from cat_airflow.reading.source import Convert, Source, each, to_rows
from cat_airflow.reading.tag import APPLICATION, COMMENT_FIRST
from cat_airflow.reading.tokens import Syntax
from cat_airflow.reading.values import DAY, Json, Value, from_python, from_single
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.result import Cost

_BLOCK_ROWS = 2048
#: An interval is a count of its unit.
_MONTHS = {"year": 12, "quarter": 3, "month": 1}
_NANOSECONDS = {"nanosecond": 1, "microsecond": 10**3, "millisecond": 10**6, "second": 10**9, "minute": 60 * 10**9}
_NANOSECONDS |= {"hour": 3600 * 10**9, "day": DAY * 10**9, "week": 7 * DAY * 10**9}


def _formats() -> dict[str, str]:
    """Left to itself, the client drops nanoseconds and a map's repeated keys, and prints bytes in hexadecimal."""
    from clickhouse_connect.datatypes.container import Map

    formats = {"String": "bytes", "DateTime": "int", "DateTime64": "int", "Time64": "int", "Tuple": "tuple"}
    formats |= {"Date": "int", "Date32": "int"}
    return formats | ({"Map": "pairs"} if "pairs" in Map.valid_formats else {})


def _interval(unit: str, count: int) -> Value:
    if unit in _MONTHS:
        return parse.span(f"{count * _MONTHS[unit]} months")
    return ticks.clock(9, count * _NANOSECONDS[unit])


def _string(stored: bytes) -> Value:
    """One type holds both text and bytes."""
    try:
        return stored.decode()
    except UnicodeDecodeError:
        return bytes(stored)


def _fixed_string(stored: bytes) -> Value:
    """Text is padded with zero bytes, as a CHAR(n) is with spaces."""
    value = _string(stored)
    return value.rstrip("\0") if isinstance(value, str) else value


_TYPES: dict[str, tuple[Kind, Convert | None]] = {
    r"u?int\d+|bool|decimal\d*": (Kind.NUMBER, None),
    "float32|bfloat16": (Kind.NUMBER, from_single),
    "float64": (Kind.NUMBER, from_python),
    "string": (Kind.TEXT, _string),
    "fixedstring": (Kind.TEXT, _fixed_string),
    r"enum\d*|ipv[46]": (Kind.TEXT, str),
    "date|date32": (Kind.INSTANT, ticks.day),
    "datetime": (Kind.INSTANT, partial(ticks.instant, 0)),
    "time": (Kind.CLOCK, from_python),
    "uuid": (Kind.UUID, None),
}


def _unwrapped(type_name: str) -> str:
    """Less what does not change the values."""
    base, arguments = split_type(type_name)
    is_wrapper = base in ("nullable", "lowcardinality", "simpleaggregatefunction")
    return _unwrapped(arguments[-1]) if is_wrapper else type_name


def _reading(type_name: str) -> tuple[Kind, Convert | None]:
    base, arguments = split_type(_unwrapped(type_name))
    if base == "array":
        return Kind.ANY, partial(each, _reading(arguments[0])[1])
    if base == "map":
        return Kind.ANY, partial(map_of, _reading(arguments[0])[1], _reading(arguments[1])[1])
    if base in ("tuple", "nested"):
        fields = list(map(split_field, arguments))
        struct = partial(struct_of, [name for name, _ in fields], [_reading(part)[1] for _, part in fields])
        return Kind.ANY, struct if base == "tuple" else partial(each, struct)
    if base == "datetime64":
        return Kind.INSTANT, partial(ticks.instant, int(arguments[0]))
    if base == "time64":
        return Kind.CLOCK, partial(ticks.clock, int(arguments[0]))
    if base.startswith("interval"):
        return Kind.CLOCK, partial(_interval, base.removeprefix("interval"))
    if base in ("variant", "dynamic", "json", "object"):
        raise CatTestError(f"The client cannot read the type {base} exactly. Cast it, or select toJSONString of it.")
    return next((found for names, found in _TYPES.items() if re.fullmatch(names, base)), (Kind.ANY, from_python))


#: The function that prints a type, and what reads that. The client is slow at decimals, and changes JSON.
_AS_TEXT: dict[str, tuple[str, Parser]] = {"json": ("toJSONString", Json), "decimal": ("toString", parse.decimal)}


class ClickHouseSource(Source):
    tagging = COMMENT_FIRST
    syntax = Syntax(
        "clickhouse", orders_unions=False, reading_verbs=frozenset({"show", "describe", "desc", "explain", "exists"})
    )
    single = True
    several_results = False
    reuses_connections = True
    interruptions = "OperationalError|159|160|202|209|210|394"
    _summary: Mapping[str, Any] = {}

    def log_in(self) -> Any:
        return self.hook.get_client()

    def begin(self) -> None:
        self._streams = ExitStack()
        self._blocks: Iterator[Any] = iter(())
        self._mark = uuid.uuid4().hex
        self.binds_by_percent = not re.search(r"\{\w+:", self.statement.sql)

    def execute(self) -> list[Column]:
        if not self.statement.is_select:
            return self._execute_report()
        # A result without rows comes without columns, so ask for them first.
        described = self.connection.query(f"describe {self.statement.nested}", self.parameters).result_rows
        entries = [(name, type_name) for name, type_name, *_ in described]
        columns = self._columns(entries)
        if not self.columns_only:
            self._start(self._with_texts(entries))
        return columns

    def _execute_report(self) -> list[Column]:
        result = self.connection.query(self.tagged(self.statement.sql), self.parameters, query_formats=_formats())
        self._rows = result.result_rows
        entries = list(zip(result.column_names, (each.name for each in result.column_types), strict=True))
        return self._columns(entries or [("name", "String")])  # As SHOW has, when it has rows

    def _columns(self, entries: Sequence[tuple[str, str]]) -> list[Column]:
        columns, converters = [], []
        self._types = [split_type(_unwrapped(type_name)) for _, type_name in entries]
        for (name, type_name), (base, _) in zip(entries, self._types, strict=True):
            kind, convert = (Kind.JSON, None) if base == "json" else _reading(type_name)
            parser = _AS_TEXT[base][1] if base in _AS_TEXT else str
            one_line = re.sub(r"\n *", "", type_name)  # DESCRIBE indents the fields of a tuple.
            columns.append(Column(name, kind, one_line, parser, may_be_bytes=base == "string"))
            converters.append(convert)
        self.converters = converters
        return columns

    def _with_texts(self, entries: Sequence[tuple[str, str]]) -> str:
        replaced = {}
        for (name, _), (base, _) in zip(entries, self._types, strict=True):
            if base in _AS_TEXT:
                quoted = _DIALECT.quote(name)
                replaced[name] = f"{_AS_TEXT[base][0]}({quoted}) as {quoted}"
        if not replaced:
            return self.statement.sql
        cells = ", ".join(replaced.values())
        if self.parameters and self.binds_by_percent:
            cells = _DIALECT.beside_parameters(cells)
        return f"select * replace ({cells}) from {self.statement.nested}"

    def _start(self, sql: str) -> None:
        tagged = self.tagged(f"/* cat-airflow {self._mark} */ {sql}\n")
        # The client holds a block at a time. An account that is read-only may not change its size.
        block_size = self.connection.server_settings.get("max_block_size")
        settings = {"max_block_size": _BLOCK_ROWS} if block_size and not block_size.readonly else {}
        stream = self.connection.query_column_block_stream(
            tagged, self.parameters, settings=settings, query_formats=_formats()
        )
        self._blocks = self._streams.enter_context(stream)
        self._summary = stream.source.summary

    def cost(self) -> Cost:
        """The summary comes before the rows, so of a long result it tells only the start."""
        bytes_read, rows_read = self._summary.get("read_bytes"), self._summary.get("read_rows")
        return Cost(queries=1, bytes_scanned=bytes_read, rows_scanned=rows_read)

    def fetch(self, size: int) -> Batch:
        from cat_airflow.engines.clickhouse_blocks import column_array
        from cat_airflow.reading.arrays import batch_of

        if not self.statement.is_select:
            rows, self._rows = self._rows, []
            return to_rows(rows, self.converters)
        for block in self._blocks:
            if len(block) and len(block[0]):
                columns = zip(self._types, self.converters, block, strict=True)
                return batch_of([column_array(*sql_type, convert, cells) for sql_type, convert, cells in columns])
        return []

    def cancel(self) -> None:
        with closing(self.hook.get_client()) as killer:
            # In two pieces, so that this statement does not find itself.
            killer.command(f"kill query where position(query, 'cat-airflow ' || '{self._mark}') > 0")

    def end(self) -> None:
        self._streams.close()

    def close(self) -> None:
        with closing(self.connection):
            self._streams.close()


class ClickHouseDialect(Dialect):
    chance = "randCanonical()"
    instant_types = "datetime(64)?"
    placeholders = ("%s", "%({})s")
    own_types: ClassVar[Mapping[TypeKind, str]] = {TypeKind.TEXT: "fixedstring", TypeKind.FLOAT: "bfloat16"}
    lists_columns = False
    date_literal = "toDate32('{}')"
    time_literal = "'{}'"
    timestamp_literal = "toDateTime64('{}', 6, 'UTC')"
    bytes_literal = "unhex('{}')"
    huge_integer_literal = "toInt256('{}')"
    count_column = "max(ignore({}))"
    hash_sum = "sum(toInt128({}))"

    def script_text(self, value: str) -> str:
        """Its literals take escapes, and ``char`` makes bytes, not code points."""
        escaped = re.sub(r"[^\w .,:@/+-]", lambda found: "".join(f"\\x{byte:02x}" for byte in found[0].encode()), value)
        return f"'{escaped}'"

    def decimal(self, value: Decimal, type_name: str) -> str:
        """A bare number with a point would be a float."""
        scale = len(f"{value:f}".partition(".")[2])
        if scale or self.type_kind(type_name) is TypeKind.DECIMAL:
            return f"toDecimal256('{value:f}', {scale})"
        return super().decimal(value, type_name)

    def bare_type(self, type_name: str) -> str:
        return split_type(_unwrapped(type_name))[0]

    def proof_type(self, column: Column) -> str:
        return column.type_name if column.kind is Kind.ANY else _unwrapped(column.type_name)

    def exact_terms(self, cells: Cells) -> list[str]:
        """The row's binary form, which holds each value's length, and tells NULL from everything else."""
        alike = [name if column.kind is Kind.ANY else f"toNullable({name})" for column, name in cells]
        return [f"formatRow('RowBinary', {', '.join(alike)})"]

    def row_hash(self, cells: Cells, seed: int) -> str:
        return f"sipHash64(concat('{seed}', {self.exact_terms(cells)[0]}))"


class ClickHousePredicates(Predicates):
    exact_text, exact_literal = "toString({0})", "{0}"
    characters, plain_text = "lengthUTF8(toString({0}))", "toString({0})"
    as_float, start = "toFloat64({0})", "substringUTF8(toString({0}), 1, {1})"
    matches = "match(toString({0}), {1})"
    is_nan = "isNaN({0})"
    correlates = False

    def comparable(self, field: Field) -> str:
        """Floats group by their bits, and adding 0 makes -0 into 0."""
        return f"({field.sql} + 0)" if field.kind is TypeKind.FLOAT else super().comparable(field)


class ClickHouseForms(CommonForms):
    printed = double = single = text = "toString({0})"
    trimmed = r"replaceRegexpOne({0}, '(\\.[0-9]*[1-9])0+$|\\.0+$', '\\1')"
    in_utc = "toString({0}, 'UTC')"
    characters = "lengthUTF8({0})"
    hexadecimal, text_holds_bytes = "lower(hex(toString({0})))", True
    digest = "toInt64(bitShiftRight(reinterpretAsUInt64(reverse(substring(SHA256({0}), 1, 8))), 4))"

    def of_text(self, field: Field) -> str:
        """A FixedString is read as text without its last zero bytes, or else as bytes with them."""
        if self.dialect.bare_type(field.type_name) != "fixedstring":
            return super().of_text(field)
        return f"if(isValidUTF8({field.sql}), {super().of_text(field)}, 'x' || lower(hex({field.sql})))"

    def of_bytes(self, field: Field) -> str:
        is_fixed = self.dialect.bare_type(field.type_name) == "fixedstring"
        return self.of_text(field) if is_fixed else super().of_bytes(field)


class ClickHouseSideEffects(SideEffects):
    _TABLE: ClassVar[str] = "from system.tables where database = {schema} and name = {table}"

    obstacles_sql = f"""
        select concat('has the engine ', engine, ', which merges or forwards rows') as what, 'any' as verb {_TABLE}
            and not match(engine, '^((Replicated|Shared)?MergeTree|Memory)$')
        union all select 'feeds a materialized view', 'insert' {_TABLE} and notEmpty(dependencies_table)
        union all select 'has a constraint, a projection or a TTL', 'any' {_TABLE}
            and match(create_table_query, ' (CONSTRAINT|PROJECTION|TTL) ')
    """
    auto_fills_sql = """
        select name, if(default_kind in ('MATERIALIZED', 'ALIAS'), 'generated', 'fixed') as filling, '' as detail
        from system.columns where database = {schema} and table = {table}
            and (default_kind in ('MATERIALIZED', 'ALIAS') or is_in_sorting_key or is_in_partition_key)
    """


class ClickHouseChanges(Changes):
    side_effects = ClickHouseSideEffects
    begin = commit = ()
    foretells_refusals = True
    update_sql = "ALTER TABLE {table} UPDATE {settings} WHERE {condition} SETTINGS mutations_sync = 2"
    delete_sql = "ALTER TABLE {table} DELETE WHERE {condition} SETTINGS mutations_sync = 2"
    array = "[{0}]"
    utc = ""

    def stored(self, value: Value, column: TableColumn) -> Value:
        """One type holds both text and bytes."""
        return value if isinstance(value, bytes) and column.kind is TypeKind.TEXT else super().stored(value, column)

    def writer(self, field: Field, value_type: type) -> Writer:
        """A cast would read a timestamp in the column's own zone."""
        if value_type is NoneType or field.kind is not TypeKind.TIMESTAMP:
            return super().writer(field, value_type)
        return lambda value: self._timestamp(self.spelled(value, field))

    def _timestamp(self, text: str) -> str:
        return f"toDateTime64({self.dialect.script_text(text)}, {len(text.partition('.')[2])}, 'UTC')"


class ClickHouseCatalog(Catalog):
    """Its primary keys only sort rows, and promise nothing about them, so it lists no keys."""

    star_omits_columns = True
    default_schema_sql = "select currentDatabase()"
    tables_sql = """
        select name as table_name, engine from system.tables
        where database = {schema} and not startsWith(name, '.inner')
    """
    columns_sql = """
        select table as table_name, position, name, type, match(type, '^(LowCardinality.)?Nullable') as nullable,
            character_octet_length, numeric_precision, coalesce(numeric_scale, datetime_precision) as scale
        from system.columns where database = {schema} and default_kind <> 'EPHEMERAL'
    """


class ClickHouseSettings(Settings):
    extras: ClassVar[Mapping[str, str]] = {"protocol": "secure", "skipservercertificatevalidation": "verify"}
    ignored = rf"{TUNING}|compress(ion)?|usecustomdecimals|usesession|useservertimezone"

    def finish(self, found: Fields) -> None:
        extra = found["extra"]
        if "secure" in extra:
            if extra["secure"].lower() not in ("http", "https"):
                raise ValueError("Protocol in the connection string must be http or https.")
            extra["secure"] = extra["secure"].lower() == "https"
            found.setdefault("port", 8443 if extra["secure"] else 8123)
        if "verify" in extra:
            extra["verify"] = not is_on("SkipServerCertificateValidation", extra["verify"])


_DIALECT = ClickHouseDialect(ClickHouseSource.syntax)


class ClickHouse(Engine):
    name = "clickhouse"
    title = "ClickHouse"
    connection_types = ("clickhouse",)
    hook = "airflow.providers.clickhousedb.hooks.clickhouse.ClickHouseHook"
    odbc_names = "ClickHouse"
    requirement = "apache-airflow-providers-clickhousedb"
    source = ClickHouseSource
    dialect = _DIALECT
    predicates = ClickHousePredicates
    catalog = ClickHouseCatalog
    changes = ClickHouseChanges
    common_forms = ClickHouseForms
    can = frozenset({Can.STREAM, Can.CANCEL, Can.GROUP_EXACTLY, Can.FINGERPRINT, Can.SPLIT_BY_DATE})
    settings = ClickHouseSettings()

    def default_extra(self) -> dict[str, Any]:
        return {"client_name": APPLICATION}
