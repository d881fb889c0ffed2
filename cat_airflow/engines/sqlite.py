"""SQLite, opened read-only: the hook's own connection would create a mistyped file."""

import os
import re
from collections.abc import Mapping, Sequence
from datetime import date, datetime, time
from decimal import Decimal
from functools import lru_cache
from typing import Any, ClassVar
from urllib.parse import parse_qsl, quote, unquote, urlencode

from cat_airflow.engines.catalog import Catalog
from cat_airflow.engines.changes import Changes
from cat_airflow.engines.dialect import Dialect, TypeKind
from cat_airflow.engines.engine import Can, Engine
from cat_airflow.engines.predicates import INSTANTS, NUMBERS, Field, Predicates, Zoning
from cat_airflow.reading.columns import Column
from cat_airflow.reading.source import Convert, Source
from cat_airflow.reading.tokens import Syntax
from cat_airflow.reading.values import Value, from_python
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


class SqliteSource(Source):
    syntax = Syntax("sqlite")
    single = True
    several_results = False
    interruptions = "SQLITE_(BUSY|LOCKED|INTERRUPT).*"
    _refusal: CatTestError | None = None

    def connect(self) -> None:
        import sqlite3

        path, options = _location(self.hook)
        if options.get("mode") != "memory":
            options["mode"] = "ro"
        try:
            self.connection = sqlite3.connect(f"file:{quote(path)}?{urlencode(options)}", uri=True)
        except sqlite3.OperationalError as error:
            raise CatTestError(f"{error}: {path}") from None
        self.connection.execute("pragma query_only = on")
        self.connection.create_function("regexp", 2, self._regexp, deterministic=True)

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
    booleans = ("0", "1")
    remainder = "({0} % {1})"
    as_float = "(case when typeof({0}) in ('integer', 'real') then {0} * 1e0 end)"
    correlates = False
    # In UTC, with nine digits after the second. SQLite's own functions would round those to three.
    _INSTANT = (
        "(case when {0} like '____-__-__%' then datetime(substr({0}, 1, 19) || ltrim(substr({0}, 20), '.0123456789'))"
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

    def moment(self, value: date | datetime | time, field: Field) -> str:
        if isinstance(value, time):
            value = datetime.combine(date(2000, 1, 1), value)
        elif not isinstance(value, datetime):
            value = datetime.combine(value, time())
        return f"'{value.isoformat(' ', 'microseconds')}000'"


class SqliteChanges(Changes):
    """A value keeps its own type, whatever the column's."""

    typed, utc = "{0}", ""
    character = "char({0})"

    def value(self, value: Value, field: Field) -> str:
        if isinstance(value, int | Decimal) and field.kind is not TypeKind.TEXT:
            number = Decimal(value)
            if not number.is_finite():
                return "9e999" if number > 0 else "-9e999"
            is_whole = number == int(number) and -(2**63) <= number < 2**63
            return self.dialect.literal(int(number)) if is_whole else repr(float(number))
        return super().value(value, field)

    def holds(self, value: Value, field: Field) -> str:
        if value is None:
            return super().holds(value, field)
        written = self.text(value) if isinstance(value, str) else self.value(value, field)
        exact = f" AND {field.sql} collate binary = {written}" * isinstance(value, str)
        return f"{field.sql} = {written}{exact}"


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
    can = frozenset({Can.STREAM, Can.CANCEL, Can.READ_ONLY, Can.LIST_KEYS, Can.GROUP_EXACTLY, Can.NUMBER_ROWS})
    pushdown_caveat = "SQLite sorts both sets to group them, which can take longer than streaming them"

    def file_of(self, hook: Any) -> str:
        return _location(hook)[0]
