"""SQLite, opened read-only: the hook's own connection would create a mistyped file."""

import os
import re
import threading
from collections.abc import Mapping, Sequence
from datetime import date, datetime, time
from decimal import Decimal
from functools import cache, lru_cache, partial
from itertools import product
from math import frexp, isinf
from typing import Any, ClassVar
from urllib.parse import parse_qsl, quote, unquote, urlencode
from uuid import UUID

from cat_airflow.engines.catalog import Catalog, TableColumn
from cat_airflow.engines.changes import Changes, Writer
from cat_airflow.engines.dialect import Dialect, TypeKind
from cat_airflow.engines.engine import Can, Engine
from cat_airflow.engines.predicates import INSTANTS, NUMBERS, Field, Predicates, Zoning
from cat_airflow.engines.publishers.sqlite import SqlitePublisher
from cat_airflow.engines.side_effects import SideEffects
from cat_airflow.reading.columns import Column
from cat_airflow.reading.source import Convert, Source
from cat_airflow.reading.tokens import Syntax
from cat_airflow.reading.values import Value, from_float, from_python, text_of
from cat_airflow.spec.errors import CatTestError


def _location(hook: Any) -> tuple[str, dict[str, str]]:
    """The file's path, and the options to open it with. A path that exists is taken as it stands."""
    uri = hook.get_uri().removeprefix("sqlite:///")
    host = hook.get_connection(hook.get_conn_id()).host or ""
    if os.path.isfile(host):
        return host, dict(parse_qsl(uri.removeprefix(host).partition("?")[2]))
    path, _, query = uri.partition("?")
    return unquote(path), dict(parse_qsl(query))


@lru_cache(maxsize=256)
def _compiled(pattern: str) -> Any:
    """RE2 matches in linear time. Python's own engine could take years, in which nothing can interrupt it."""
    import re2

    options = re2.Options()
    options.dot_nl = options.never_capture = True
    options.log_errors = False
    try:
        return re2.compile(pattern.encode(), options)
    except re2.error:
        raise CatTestError(
            "The pattern of a REGEXP is not one that RE2 reads. It has no look-arounds and no back-references."
        ) from None


class _Spread:
    """A variance or its root, which SQLite lacks, by Welford's method. A sample has one degree of freedom less."""

    def __init__(self, *, is_sample: bool, power: float) -> None:
        self._lost, self._power = int(is_sample), power
        self._count, self._mean, self._squares = 0, 0.0, 0.0

    def step(self, value: float | None) -> None:
        if value is not None:
            self._count += 1
            distance = value - self._mean
            self._mean += distance / self._count
            self._squares += distance * (value - self._mean)

    def finalize(self) -> float | None:
        freedom = self._count - self._lost
        return float((self._squares / freedom) ** self._power) if freedom > 0 else None


class SqliteSource(Source):
    syntax = Syntax("sqlite")
    single = True
    several_results = False
    interruptions = "SQLITE_(BUSY|LOCKED|INTERRUPT).*"
    _refusal: CatTestError | None = None

    def connect(self) -> None:
        self.connection = self._open("ro")
        self.connection.execute("pragma query_only = on")
        self.begin()

    def log_in_to_write(self) -> Any:
        return self._open("rw", isolation_level=None, check_same_thread=False, timeout=0.2)

    def _open(self, mode: str, **settings: Any) -> Any:
        import sqlite3

        path, options = _location(self.hook)
        if options.get("mode") not in ("memory", "ro"):
            options["mode"] = mode
        try:
            return sqlite3.connect(f"file:{quote(path)}?{urlencode(options)}", uri=True, **settings)
        except sqlite3.OperationalError as error:
            raise CatTestError(f"{error}: {path}") from None

    def begin(self) -> None:
        self.connection.create_function("regexp", 2, self._regexp, deterministic=True)
        for (name, power), kind in product({"var": 1.0, "stddev": 0.5}.items(), ("samp", "pop")):
            spread = partial(_Spread, is_sample=kind == "samp", power=power)
            self.connection.create_aggregate(f"{name}_{kind}", 1, spread)

    def _regexp(self, pattern: str | None, value: Any) -> bool | None:
        """SQLite leaves REGEXP to the program, and keeps to itself what that raises."""
        if pattern is None or value is None:
            return None
        try:
            compiled = _compiled(str(pattern))
        except CatTestError as error:
            self._refusal = error
            raise
        return compiled.search(value if isinstance(value, bytes) else str(value).encode()) is not None

    def explained(self, error: BaseException) -> BaseException:
        return self._refusal or error

    def execute(self) -> list[Column]:
        columns = super().execute()
        if self.columns_only and any(re.search(r":\d+$", column.name) for column in columns):
            # A subquery calls its second v "v:1", which would escape a key or a mask. Only the query itself can tell.
            self.columns_only = False
            return super().execute()
        return columns

    def typed_column(self, entry: Sequence[Any]) -> tuple[Column, Convert | None]:
        return Column(entry[0], untyped=True), from_python


class SqliteDialect(Dialect):
    chance = "(random() / 18446744073709551616.0 + 0.5)"
    single_floats = "(?!)"  # REAL has 64 bits.
    enforces_types = False
    own_ranges: ClassVar[Mapping[str, tuple[float, float]]] = {".*": (-(2**63), 2**63 - 1)}
    placeholders = ("?", ":{}")
    date_literal = time_literal = timestamp_literal = "'{}'"
    booleans = ("0", "1")
    character = "char({0})"

    def double(self, value: float) -> str:
        if isinf(value):
            return "9e999" if value > 0 else "-9e999"
        return _read_exactly(super().double(value), value)

    def decimal(self, value: Decimal, type_name: str) -> str:
        """SQLite has no decimals, so any but a whole number of 64 bits stands for the nearest float."""
        digits = super().decimal(value, type_name)
        is_integer = "." not in digits and -(2**63) <= value < 2**63
        return digits if is_integer else _read_exactly(digits, float(value))

    def exact_column(self, column: Column) -> Sequence[str]:
        return ["typeof({0}) || case typeof({0}) when 'real' then quote({0}) else hex({0}) end"]

    def type_kind(self, type_name: str) -> TypeKind:
        """A column may be declared with any words. Those that are not usual go by SQLite's rules of affinity."""
        if (kind := super().type_kind(type_name)) is not TypeKind.OTHER:
            return kind
        affinities = {"int": TypeKind.INTEGER, "char|clob|text": TypeKind.TEXT, "real|floa|doub": TypeKind.FLOAT}
        return next((kind for part, kind in affinities.items() if re.search(part, type_name.lower())), TypeKind.OTHER)


class SqlitePredicates(Predicates):
    """Any column may hold any value, and a date is text in one of several forms."""

    json_text = "cast({0} as text)"
    needs_catalog = True
    exact_text, exact_literal = "cast({0} as text) collate binary", "{0}"
    matches, whole_pattern = "cast({0} as text) regexp {1}", "^({0})$"
    remainder = "({0} % {1})"
    as_float = "(case when typeof({0}) in ('integer', 'real') then {0} * 1e0 end)"
    days_since_in_utc = "coalesce(cast(julianday(substr({0}, 1, 10)) - julianday(substr({1}, 1, 10)) as integer), -1)"
    correlates = False
    # In UTC, with nine digits after the second. SQLite's own functions would round those to three.
    # They would also take February 30 for a day in March.
    _INSTANT = (
        "(case when {0} like '____-__-__%'"
        " and (substr({0}, 9, 2) < '29' or date(substr({0}, 1, 10), '+0 days') = substr({0}, 1, 10))"
        " then datetime(substr({0}, 1, 19) || ltrim(substr({0}, 20), '.0123456789'))"
        " || substr(printf('%.9f', case when substr({0}, 20, 1) = '.' then substr({0}, 20) else 0 end), 2) end)"
    )

    def comparable(self, field: Field) -> str:
        if not self.is_exact:
            return field.sql
        if field.kind in INSTANTS:
            return self._INSTANT.format(field.sql)
        if field.kind is TypeKind.TIME:
            return self._INSTANT.format(f"('2000-01-01 ' || {field.sql})")
        if field.kind is TypeKind.UUID:
            return f"lower({field.sql})"
        return f"{field.sql} collate binary" if field.kind is TypeKind.OTHER else super().comparable(field)

    def grouping(self, field: Field) -> list[str]:
        if field.kind in (*INSTANTS, TypeKind.TIME):
            return [f"coalesce({self.comparable(field)}, {field.sql})"]
        return super().grouping(field)

    def unreadable(self, field: Field) -> str:
        if field.kind in (*INSTANTS, TypeKind.TIME):
            return f"({field.sql} is not null and {self.comparable(field)} is null)"
        return f"typeof({field.sql}) in ('text', 'blob')" if field.kind in NUMBERS else ""

    def zonings(self, field: Field) -> list[Zoning]:
        has_offset = f"substr({field.sql}, 12) glob '*[-+Zz]*'"
        return [Zoning(True, has_offset), Zoning(False, f"not ({has_offset})")]

    def literal(self, value: Any, field: Field) -> str:
        """A date or a time becomes the text that ``comparable`` makes of the column's own."""
        if not isinstance(value, date | time):
            return super().literal(value, field)
        if isinstance(value, time):
            value = datetime.combine(date(2000, 1, 1), value)
        elif not isinstance(value, datetime):
            value = datetime.combine(value, time())
        return self.dialect.literal(f"{value.isoformat(' ', 'microseconds')}000")


class SqliteSideEffects(SideEffects):
    views_sql = "select name, sql from sqlite_master where type = 'view'"
    # The catalog has only a trigger's text, which names its verb before the word ON.
    obstacles_sql = """
        select 'has the trigger ' || t.name as what, verbs.column1 as verb
        from {quoted_schema}.sqlite_master t, (values ('insert'), ('update'), ('delete')) verbs
        where t.type = 'trigger' and t.tbl_name = {table} collate nocase and case
            when t.sql glob '*[/-][*-]*' or t.name like '% on %' then t.sql
            else substr(t.sql, 1, coalesce(nullif(instr(lower(t.sql), ' on '), 0), length(t.sql)))
        end like '%' || verbs.column1 || '%'
        union all
        select 'is a virtual table', 'any' from {quoted_schema}.sqlite_master
        where name = {table} and sql like 'create virtual%'
    """
    auto_fills_sql = """
        select name, 'generated', '' from pragma_table_xinfo({table}) where hidden in (2, 3)
        union all
        select name, 'replaces_null', '' from pragma_table_xinfo({table})
        where pk and not exists (select 1 from pragma_index_list({table}) where origin = 'pk')
    """
    # A key names its parent's table and columns in any letter case, or leaves out those of a primary key.
    foreign_keys_sql = """
        select f.id, f.seq, {schema}, t.name, f."from", {schema}, p.name, c.name, 0, 0
        from {quoted_schema}.sqlite_master t, pragma_foreign_key_list(t.name) f, {quoted_schema}.sqlite_master p,
            pragma_table_xinfo(p.name) c
        where t.type = 'table' and p.type = 'table' and p.name = f."table" collate nocase
            and {table} in (t.name, p.name) and coalesce(c.name = f."to" collate nocase, c.pk = f.seq + 1)
    """


class SqliteChanges(Changes):
    """A value keeps its own type, but for what the column's affinity makes of it."""

    side_effects = SqliteSideEffects
    # A rollback takes the counter along, and no statement can run without it.
    begin = (
        "BEGIN",
        "CREATE TEMP TABLE cat_checks AS SELECT 0 AS passed",
        'CREATE TEMP TABLE cat_end (missing CONSTRAINT "Nothing was changed" CHECK (missing = 0))',
    )
    commit = (
        "INSERT OR ROLLBACK INTO temp.cat_end SELECT {checks} - passed FROM temp.cat_checks",
        "DROP TABLE temp.cat_end",
        "DROP TABLE temp.cat_checks",
        "COMMIT",
    )
    fail_if = "UPDATE temp.cat_checks SET passed = passed + 1 WHERE NOT ({condition})"
    outlives_errors, in_transaction = True, "EXISTS (SELECT 1 FROM temp.cat_checks)"
    # The table's own ON CONFLICT might delete the row that is in the way.
    insert_sql = "INSERT OR ABORT INTO {table} ({names}) SELECT {values} WHERE {condition}"
    update_sql = "UPDATE OR ABORT {table} SET {settings} WHERE {condition}"
    typed, utc = "{0}", ""

    def stored(self, value: Value, column: TableColumn) -> Value:
        affinity = _affinity(column.type_name)
        if isinstance(value, bytes):
            return value
        if affinity == "text":
            return text_of(value) if isinstance(value, str | int | Decimal | UUID) else value
        if not isinstance(value, int | Decimal):
            if affinity == "blob" or not _NUMBER.fullmatch(text_of(value)):
                return value
            value = Decimal(text_of(value).strip())
        return int(value) if _is_whole(value) and affinity != "real" else from_float(float(Decimal(value)))

    def is_understood(self, column: TableColumn) -> bool:
        return True

    def writer(self, field: Field, value_type: type) -> Writer:
        if issubclass(value_type, int | Decimal):
            return lambda value: self.dialect.literal(int(value) if _is_whole(value) else float(Decimal(value)))
        return self.dialect.script_text if issubclass(value_type, str) else super().writer(field, value_type)

    def equals(self, written: str, field: Field, value_type: type) -> str:
        if issubclass(value_type, str):
            return f"{field.sql} = {written} AND {field.sql} collate binary = {written}"
        return f"{field.sql} = {written}"


_NUMBER = re.compile(r"\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,9})?\s*", re.ASCII)
_READING_DIGITS = threading.Lock()
_AFFINITIES = {"int": "numeric", "char|clob|text": "text", "blob|^$|^any$": "blob", "real|floa|doub": "real"}


@lru_cache(maxsize=256)
def _affinity(type_name: str) -> str:
    return next((name for part, name in _AFFINITIES.items() if re.search(part, type_name.lower())), "numeric")


def _is_whole(number: int | Decimal) -> bool:
    """From 2**53 on, the shortest digits of a float are no longer its value."""
    limit = 2**63 if isinstance(number, int) or number.as_tuple().exponent == 0 else 2**53
    return -limit <= number < limit and number == int(number)


@cache
def _digit_reader() -> Any:
    """Return an empty database that all threads share, to ask what SQLite reads some digits as."""
    import sqlite3

    return sqlite3.connect(":memory:", check_same_thread=False)


def _read_exactly(digits: str, number: float) -> str:
    """Return the digits of a float, or a product that rounds nothing if SQLite would read them as its neighbour."""
    with _READING_DIGITS:
        if _digit_reader().execute(f"select {digits}").fetchone() == (number,):
            return digits
    fraction, exponent = frexp(number)
    whole, last = divmod(abs(exponent - 53), 62)
    factors = [f"cast({int(fraction * 2**53)} as real)", *[str(2**62)] * whole, str(2**last)]
    return f"({(' * ' if exponent > 53 else ' / ').join(factors)})"


class SqliteCatalog(Catalog):
    # A virtual table for text or space keeps its index in shadow tables, which SQLite too knows by their names.
    _OWN: ClassVar[str] = r"""
        t.type in ('table', 'view') and t.name not like 'sqlite\_%' escape '\' and t.name not in (
            select v.name || '_' || shadow.column2 from {quoted_schema}.sqlite_master v, (values
                ('fts_', 'content'), ('fts_', 'docsize'), ('fts5', 'config'), ('fts5', 'data'), ('fts5', 'idx'),
                ('fts3', 'segdir'), ('fts3', 'segments'), ('fts4', 'segdir'), ('fts4', 'segments'), ('fts4', 'stat'),
                ('rtree', 'node'), ('rtree', 'parent'), ('rtree', 'rowid')
            ) shadow
            where v.sql like 'create virtual table%using%' || shadow.column1 || '%'
                and not (shadow.column2 = 'content' and replace(v.sql, ' ', '') like '%content=%')
        )
    """

    default_schema_sql = "select 'main'"
    tables_sql = f"select t.name as table_name, t.type from {{quoted_schema}}.sqlite_master t where {_OWN}"
    # Only a lone INTEGER PRIMARY KEY, which has no index, refuses NULL without being told to.
    columns_sql = f"""
        select t.name as table_name, c.cid, c.name, c.type,
            not c."notnull" and (not c.pk or exists (select 1 from pragma_index_list(t.name) where origin = 'pk')),
            null, null, null
        from {{quoted_schema}}.sqlite_master t, pragma_table_xinfo(t.name) c where {_OWN} and c.hidden <> 1
    """
    keys_sql = """
        select t.name as table_name, '', 'P', c.pk, c.name, null, null, null
        from {quoted_schema}.sqlite_master t, pragma_table_info(t.name) c where t.type = 'table' and c.pk
        union all
        select t.name, i.name, 'U', c.seqno, c.name, null, null, null
        from {quoted_schema}.sqlite_master t, pragma_index_list(t.name) i, pragma_index_info(i.name) c
        where t.type = 'table' and i."unique" and not i.partial and i.origin <> 'pk'
        union all
        select t.name, cast(f.id as text), 'F', f.seq, f."from", {schema}, f."table",
            coalesce(f."to", (select name from pragma_table_info(f."table") where pk = f.seq + 1))
        from {quoted_schema}.sqlite_master t, pragma_foreign_key_list(t.name) f where t.type = 'table'
    """
    # - A virtual table enforces nothing, and a primary key takes NULL unless it is the row's id.
    # - A check takes two spellings of a date, or two paddings of a CHAR, for one value, and a key does not.
    # - A column of whole numbers may hold text, and only the table's text tells of its collation.
    guarantees_sql = """
        with own as (
            select sql from {quoted_schema}.sqlite_master where type = 'table' and name = {table} and rootpage > 0
        ), fields as (
            select c.*, lower(c.type) = 'text' or c.type like 'varchar%'
                    or lower(c.type) in ('int', 'integer', 'bigint') and sql not like '%collate%' as is_exact,
                c.pk and 'pk' not in (select origin from pragma_index_list({table}, {schema})) as is_row_id
            from own, pragma_table_xinfo({table}, {schema}) c where not c.hidden
        )
        select 'can_be_probed', '', null from own
        union all select 'not_null', '', name from fields where "notnull" or is_row_id
        union all select 'unique', '', name from fields where is_row_id
        union all
        select 'unique', 'index ' || i.name, (select name from fields where cid = k.cid and is_exact)
        from own, pragma_index_list({table}, {schema}) i, pragma_index_info(i.name, {schema}) k
        where i."unique" and not i.partial
    """


class Sqlite(Engine):
    name = "sqlite"
    title = "SQLite"
    connection_types = ("sqlite",)
    hook = "airflow.providers.sqlite.hooks.sqlite.SqliteHook"
    odbc_names = "SQLite"
    requirement = "cat-airflow[sqlite]"
    source = SqliteSource
    dialect = SqliteDialect(SqliteSource.syntax)
    predicates = SqlitePredicates
    catalog = SqliteCatalog
    changes = SqliteChanges
    publisher = SqlitePublisher
    can = frozenset({Can.STREAM, Can.CANCEL, Can.READ_ONLY, Can.LIST_KEYS, Can.GROUP_EXACTLY, Can.NUMBER_ROWS})
    pushdown_caveat = "SQLite sorts both sets to group them, which can take longer than streaming them"

    def file_of(self, hook: Any) -> str:
        return _location(hook)[0]
