"""DuckDB, opened read-only, so that several tasks can share a file and a mistyped path creates none."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from math import inf
from typing import Any, ClassVar, NamedTuple

from cat_airflow.engines.catalog import Catalog
from cat_airflow.engines.changes import Changes
from cat_airflow.engines.common_forms import CommonForms
from cat_airflow.engines.dialect import Dialect, TypeKind, no_exact_form
from cat_airflow.engines.engine import Can, Engine
from cat_airflow.engines.predicates import Field, Predicates
from cat_airflow.engines.publishers.duckdb import DuckDbPublisher
from cat_airflow.engines.side_effects import SideEffects
from cat_airflow.reading import parse
from cat_airflow.reading.columns import Batch, Column, Kind, Parser
from cat_airflow.reading.parts import map_of, struct_of
from cat_airflow.reading.source import NO_RESULT, Convert, Source, each
from cat_airflow.reading.tokens import Syntax
from cat_airflow.reading.values import Bits, Json, Value, from_python, from_single
from cat_airflow.spec.errors import CatTestError

_INTEGERS = [f"{sign}{size}" for sign in ("", "u") for size in ("tinyint", "smallint", "integer", "bigint", "hugeint")]
_INSTANTS = ["date", "timestamp", "timestamp_s", "timestamp_ms", "timestamp_ns", "timestamp with time zone"]
#: A type's kind, whether it is fetched as text, and what makes a value of the fetched object. The driver's own
#: objects lose nanoseconds, infinite dates and the months of an interval.
_TYPES: dict[str, tuple[Kind, bool, Convert | None]] = {
    **dict.fromkeys([*_INTEGERS, "boolean", "decimal"], (Kind.NUMBER, False, None)),
    **dict.fromkeys(["bignum", "varint"], (Kind.NUMBER, True, parse.decimal)),
    "float": (Kind.NUMBER, False, from_single),
    "double": (Kind.NUMBER, False, from_python),
    **dict.fromkeys([*_INSTANTS, "timestamptz_ns"], (Kind.INSTANT, True, parse.moment)),
    **dict.fromkeys(["time", "time_ns", "time with time zone", "interval"], (Kind.CLOCK, True, parse.span)),
    "varchar": (Kind.TEXT, False, None),
    "uuid": (Kind.UUID, False, None),
    "blob": (Kind.BINARY, False, None),
    "bit": (Kind.ANY, True, Bits),
    "json": (Kind.JSON, False, Json),
    **dict.fromkeys(["null", "variant"], (Kind.ANY, False, from_python)),
}
_ALSO_AS_TEXT: dict[str, Parser] = {"hugeint": int, "uhugeint": int, "uuid": parse.uuid}
_ARROW_ROWS = 2048
#: Statements that return rows and cannot be a subquery.
_NOT_NESTING = ("pragma", "call", "explain")


class DuckDbSource(Source):
    syntax = Syntax("duckdb")
    single = True
    several_results = False
    fetch_rows = 256
    interruptions = "(Interrupt|Connection)Exception"
    _arrow: Any = None

    def connect(self) -> None:
        self.connection = self.hook.get_conn()

    def log_in_to_write(self) -> Any:
        if not os.path.isfile(path := self.hook.get_database()) and ":" not in path:  # It would be made.
            raise CatTestError(f"There is no database {path}.")
        self.hook._read_only = False
        return self.hook.get_conn()

    def write(self, sql: str) -> None:
        self.connection.execute(sql)

    def execute(self) -> list[Column]:
        self.cursor = self.connection  # `cursor()` would be a second connection, deaf to `interrupt`.
        if self.statement.verb in _NOT_NESTING:
            return self._execute_report()
        # As a subquery, two columns of one name would get different names.
        describable = self.statement.sql if self.statement.is_select else f"from {self.statement.nested}"
        names, type_names, *_ = zip(*self.run(f"describe {describable}").fetchall(), strict=True)
        types = list(map(self.connection.sqltype, type_names))
        columns, cells = self._plan(list(zip(names, types, strict=True)))
        limit = " limit 0" if self.columns_only else f" limit {self.at_most}" if self.at_most else ""
        if all(map(_is_flat, types)):
            return self._execute_for_arrow(columns, types, limit)
        self.run(f"select {cells} from {self.statement.nested}{limit}")
        return columns

    def _execute_for_arrow(self, columns: Sequence[Column], types: Sequence[Any], limit: str) -> list[Column]:
        parsers = list(map(_parser_of_text, types))
        cells = [_for_arrow(f"#{at}", sql_type) for at, sql_type in enumerate(types, start=1)]
        # Unlike the result of `execute`, a relation streams its batches.
        rows = self.connection.sql(
            f"select {', '.join(cells)} from {self.statement.nested}{limit}", params=self.parameters
        )
        open_reader = getattr(rows, "to_arrow_reader", None) or rows.fetch_arrow_reader  # Its name before 1.5
        self._arrow = open_reader(_ARROW_ROWS)
        return [replace(column, parse=parser or str) for column, parser in zip(columns, parsers, strict=True)]

    def _execute_report(self) -> list[Column]:
        relation = self.connection.sql(self.statement.sql, params=self.parameters)
        if relation is None:
            raise CatTestError(NO_RESULT)
        columns, cells = self._plan(list(zip(relation.columns, relation.types, strict=True)))
        self._report: Batch = (relation if self.statement.verb == "explain" else relation.project(cells)).fetchall()
        return columns

    def _plan(self, described: Sequence[tuple[str, Any]]) -> tuple[list[Column], str]:
        """The columns, and the select list that fetches them exactly."""
        readings = [_reading(sql_type, f"#{at}") for at, (_, sql_type) in enumerate(described, start=1)]
        self.converters = [reading.convert for reading in readings]
        columns = [
            Column(name, reading.kind, str(sql_type))
            for (name, sql_type), reading in zip(described, readings, strict=True)
        ]
        return columns, ", ".join(reading.sql for reading in readings)

    def fetch(self, size: int) -> Batch:
        from cat_airflow.reading.arrow_cells import from_arrow

        if self._arrow is not None:
            return next(map(from_arrow, filter(len, self._arrow)), [])
        if self.statement.verb in _NOT_NESTING:
            rows, self._report = self._report, []
        else:
            rows = self.cursor.fetchmany(size)
        if not rows or not any(self.converters):
            return rows
        return list(zip(*map(each, self.converters, zip(*rows, strict=True)), strict=True))

    def cancel(self) -> None:
        self.connection.interrupt()

    def close(self) -> None:
        if self._arrow is not None:  # It would keep the file open.
            self._arrow.close()
        self.connection.close()


def _is_flat(sql_type: Any) -> bool:
    return sql_type.id not in ("list", "array", "map", "struct", "tuple", "union", "variant")


def _printed(cell: str, sql_type: Any) -> str:
    if sql_type.id == "timestamp_ns":  # Version 1.2 prints the zeros before a few nanoseconds as NUL characters.
        return f"replace({cell}::varchar, chr(0), '0')"
    return f"{cell}::varchar"


def _for_arrow(cell: str, sql_type: Any) -> str:
    if sql_type.id == "decimal":  # Some versions give a narrower one in a type that older Arrow lacks.
        (_, precision), (_, scale) = sql_type.children
        return f"{cell}::decimal({max(precision, 19)}, {scale})"
    return _printed(cell, sql_type) if _parser_of_text(sql_type) else cell


def _parser_of_text(sql_type: Any) -> Parser | None:
    """For a type that Arrow does not hold exactly, or not in every version, what reads its text."""
    kind, as_text, convert = _TYPES.get("json" if str(sql_type) == "JSON" else sql_type.id, (Kind.TEXT, True, None))
    if as_text or kind is Kind.JSON:
        return convert or str
    return _ALSO_AS_TEXT.get(sql_type.id)


class _Reading(NamedTuple):
    kind: Kind
    #: Selects the value in a form that the driver hands over whole.
    sql: str
    convert: Convert | None


def _reading(sql_type: Any, cell: str, depth: int = 0) -> _Reading:
    item = f"cat_item{depth}"
    if sql_type.id in ("list", "array"):
        items = _reading(sql_type.children[0][1], item, depth + 1)
        sql = cell if items.sql == item else f"list_transform({cell}, lambda {item}: {items.sql})"
        return _Reading(Kind.ANY, sql, partial(each, items.convert))
    if sql_type.id == "map":
        key, value = (_reading(part, f"{item}['{name}']", depth + 1) for name, part in sql_type.children)
        sql = f"list_transform(map_entries({cell}), lambda {item}: row({key.sql}, {value.sql}))"
        return _Reading(Kind.ANY, sql, partial(map_of, key.convert, value.convert))
    if sql_type.id in ("struct", "tuple"):
        names, types = zip(*sql_type.children, strict=True)
        parts = [_reading(part, f"struct_extract_at({cell}, {at})", depth) for at, part in enumerate(types, start=1)]
        known_as = names if sql_type.id == "struct" else ()
        return _Reading(Kind.ANY, _row(cell, parts), partial(struct_of, known_as, [part.convert for part in parts]))
    if sql_type.id == "union":
        members = sql_type.children[1:]  # The first is its tag.
        parts = [_reading(part, f"union_extract({cell}, {_DIALECT.literal(name)})", depth) for name, part in members]
        return _Reading(Kind.ANY, _row(cell, parts), partial(_member, [part.convert for part in parts]))
    kind, as_text, convert = _TYPES.get("json" if str(sql_type) == "JSON" else sql_type.id, (Kind.TEXT, True, None))
    return _Reading(kind, _printed(cell, sql_type) if as_text else cell, convert)


def _row(cell: str, parts: Sequence[_Reading]) -> str:
    return f"case when {cell} is not null then row({', '.join(part.sql for part in parts)}) end"


def _member(converters: Sequence[Convert | None], cells: Sequence[Any]) -> Value:
    return next((value for value in struct_of((), converters, cells) if value is not None), None)


class DuckDbDialect(Dialect):
    casts_to_any_type = True
    chance = "random()"
    single_floats = "float"
    placeholders = ("?", "${}")
    own_types: ClassVar[Mapping[TypeKind, str]] = {TypeKind.INTEGER: "bignum|varint"}
    own_ranges: ClassVar[Mapping[str, tuple[float, float]]] = {"bignum|varint": (-inf, inf)}
    # Text of no type yet suits a timestamp with a zone and one without, whatever the session's zone.
    timestamp_literal = "'{}+00'"
    bytes_literal = "unhex('{}')"

    def exact_column(self, column: Column) -> Sequence[str]:
        if column.kind in (Kind.NUMBER, Kind.INSTANT):
            return ["{}"]
        if column.kind is not Kind.ANY or column.type_name == "BIT":
            return ["encode({}::varchar)"]
        if self.bare_type(column.type_name) in ("struct", "map") and "JSON" not in column.type_name:
            return ["encode({}::json::varchar)"]
        raise no_exact_form(column)


class DuckDbPredicates(Predicates):
    json_text = "cast(json({0}) as varchar)"
    exact_text, exact_literal = "encode({0}::varchar)", "encode({0})"
    characters, plain_text = "length({0}::varchar)", "decode(encode({0}::varchar))"
    start = "left({0}::varchar, {1})"
    matches = "regexp_matches({0}::varchar, {1})"
    is_nan = "isnan({0})"
    days_since = "({0} - {1})"


class DuckDbForms(CommonForms):
    # It prints 1.0, and 1e+20 with no point.
    double = single = r"regexp_replace({0}::varchar, '\.0$', '')"
    in_utc = "timezone('UTC', {0})::varchar"
    text = "decode(encode({0}::varchar))"
    hexadecimal = "lower(hex({0}))"
    digest = "('0x' || left(sha256({0}), 15))::bigint"


class DuckDbSideEffects(SideEffects):
    # A generated column is listed with its expression as its default, and only the table's text tells the two apart.
    auto_fills_sql = """
        select c.column_name, if(c.column_default like 'nextval(%', 'sequence', 'generated'),
            split_part(c.column_default, chr(39), 2)
        from duckdb_columns() c join duckdb_tables() t using (table_oid, database_oid)
        where t.database_name = current_database() and t.schema_name = {schema} and t.table_name = {table} and (
            c.column_default like 'nextval(%' or regexp_matches(t.sql, '[(, ]"?' || regexp_escape(
                replace(c.column_name, '"', '""')) || '"? ' || regexp_escape(c.data_type) || ' GENERATED ALWAYS AS')
        )
    """
    foreign_keys_sql = """
        select constraint_index, generate_subscripts(constraint_column_names, 1), schema_name, table_name,
            unnest(constraint_column_names), schema_name, referenced_table, unnest(referenced_column_names), 0, 0
        from duckdb_constraints()
        where database_name = current_database() and schema_name = {schema} and constraint_type = 'FOREIGN KEY'
            and {table} in (table_name, referenced_table)
    """


class DuckDbChanges(Changes):
    side_effects = DuckDbSideEffects
    frees_referenced_rows = False
    fail_if = "SELECT error({why}) WHERE {condition}"
    # Drawing from a sequence is the only way to move it.
    advance_sequence = ("SELECT max(nextval({literal})) FROM range((SELECT {highest} - nextval({literal})))",)
    second_digits: ClassVar[Mapping[str, int]] = {"timestamp_s": 0, "timestamp_ms": 3, ".*_ns": 9, ".*": 6}
    array = "[{0}]"
    json_text = "{0}::varchar"

    def equals(self, written: str, field: Field, value_type: type) -> str:
        """Its = takes a month for 30 days."""
        if field.kind is TypeKind.OTHER:
            return f"{field.sql}::varchar = {written}::varchar"
        return super().equals(written, field, value_type)


class DuckDbCatalog(Catalog):
    default_schema_sql = "select current_schema()"
    tables_sql = f"{Catalog.tables_sql} and table_catalog = current_database()"
    columns_sql = f"{Catalog.columns_sql} and table_catalog = current_database()"
    # The catalog gives a unique index only as the text of its expressions, so only constraints are listed.
    keys_sql = """
        select table_name, constraint_index, constraint_type, generate_subscripts(constraint_column_names, 1),
            unnest(constraint_column_names), schema_name, referenced_table, unnest(referenced_column_names)
        from duckdb_constraints()
        where database_name = current_database() and schema_name = {schema}
            and constraint_type in ('PRIMARY KEY', 'UNIQUE', 'FOREIGN KEY')
    """
    # It counts rows and finds a highest value quickly without a probe. It also opens other engines' files.
    guarantees_sql = """
        with own as (
            select table_oid, database_oid from duckdb_tables() join duckdb_databases() d using (database_oid)
            where d.database_name = current_database() and d.type = 'duckdb'
                and schema_name = {schema} and table_name = {table}
        ), parts as (
            select constraint_type, constraint_index, unnest(constraint_column_names) as column_name
            from duckdb_constraints() join own using (table_oid, database_oid)
        ), exact as (
            select column_name from duckdb_columns() join own using (table_oid, database_oid)
            where regexp_full_match(data_type, '[A-Z]*INT(EGER)?|DECIMAL[(0-9,)]*|VARCHAR|UUID|DATE|TIMESTAMP|BOOLEAN')
        )
        select 'not_null', 0, column_name from parts where constraint_type = 'NOT NULL'
        union all
        select 'unique', constraint_index, exact.column_name from parts left join exact using (column_name)
        where constraint_type in ('PRIMARY KEY', 'UNIQUE')
    """


_DIALECT = DuckDbDialect(DuckDbSource.syntax)


class DuckDb(Engine):
    name = "duckdb"
    title = "DuckDB"
    connection_types = ("duckdb",)
    hook = "airflow.providers.duckdb.hooks.duckdb.DuckDBHook"
    odbc_names = "DuckDB"
    requirement = "cat-airflow[duckdb]"
    source = DuckDbSource
    dialect = _DIALECT
    predicates = DuckDbPredicates
    catalog = DuckDbCatalog
    changes = DuckDbChanges
    publisher = DuckDbPublisher
    common_forms = DuckDbForms
    can = frozenset(Can) - {Can.FINGERPRINT}

    def new_hook(self, connection: Any, params: Mapping[str, Any]) -> Any:
        in_memory = super().new_hook(connection, params).get_database().startswith(":memory:")
        return super().new_hook(connection, {**params, "read_only": not in_memory})

    def file_of(self, hook: Any) -> str | None:
        return str(hook.get_database()).partition("?")[0]
