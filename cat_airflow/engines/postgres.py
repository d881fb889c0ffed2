"""PostgreSQL, through ``COPY … TO STDOUT`` in a read-only transaction."""

import os
import re
import select
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, NamedTuple

from cat_airflow.engines.catalog import Catalog, TableColumn
from cat_airflow.engines.changes import Changes, UnfitError, Writer
from cat_airflow.engines.common_forms import CommonForms
from cat_airflow.engines.dialect import MISREAD, Cells, Dialect, TypeKind, aliases
from cat_airflow.engines.engine import CONNECT_SECONDS, Can, Engine
from cat_airflow.engines.predicates import Field, Predicates
from cat_airflow.engines.publishers.postgres import PostgresPublisher
from cat_airflow.engines.settings import TUNING, Fields, Settings
from cat_airflow.engines.side_effects import SideEffects
from cat_airflow.reading import parse
from cat_airflow.reading.columns import Batch, Column, Kind
from cat_airflow.reading.parse import Parser
from cat_airflow.reading.source import NO_RESULT, Source, unpadded
from cat_airflow.reading.tag import APPLICATION, COMMENT_FIRST
from cat_airflow.reading.tokens import Syntax, in_quotes
from cat_airflow.reading.values import Bits, Json, Members, Value
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.in_parts import in_parts
from cat_airflow.spec.spelling import squash


def _money(text: str) -> Value:
    """Inside a record, and from a procedure, it comes as the server's locale prints it."""
    if not re.fullmatch(r"-?(\$[\d,]+\.\d\d|\d+(\.\d+)?)", text):
        raise CatTestError("A value of type money cannot be read in this server's locale. Cast it to numeric.")
    return parse.decimal(text.replace("$", "").replace(",", ""))


def _anonymous_record(text: str) -> Value:
    """Its own text does not tell 1 from '1', so it is fetched as JSON, which calls its fields f1, f2 and so on."""

    def value(node: Any) -> Value:
        if isinstance(node, dict) and list(node) != [f"f{at + 1}" for at in range(len(node))]:
            return Members.of((name, value(item)) for name, item in node.items())
        items = node.values() if isinstance(node, dict) else node
        return tuple(map(value, items)) if isinstance(node, dict | list) else node

    try:
        return value(parse.json_structure(text))
    except ValueError:
        raise CatTestError("The server does not give the types of this record's fields. Select them.") from None


_TYPES: dict[str, tuple[Kind, Parser]] = {
    **dict.fromkeys(("int2", "int4", "int8", "oid"), (Kind.NUMBER, int)),
    "numeric": (Kind.NUMBER, parse.decimal),
    "money": (Kind.NUMBER, _money),
    "float4": (Kind.NUMBER, parse.single),
    "float8": (Kind.NUMBER, parse.double),
    "bool": (Kind.NUMBER, parse.flag),
    **dict.fromkeys(("bit", "varbit"), (Kind.ANY, Bits)),
    **dict.fromkeys(("text", "varchar"), (Kind.TEXT, str)),
    "bpchar": (Kind.TEXT, unpadded),
    **dict.fromkeys(("date", "timestamp", "timestamptz"), (Kind.INSTANT, parse.moment)),
    **dict.fromkeys(("time", "timetz", "interval"), (Kind.CLOCK, parse.span)),
    "uuid": (Kind.UUID, parse.uuid),
    **dict.fromkeys(("json", "jsonb"), (Kind.JSON, Json)),
    "bytea": (Kind.BINARY, lambda text: bytes.fromhex(text[2:])),
    "hstore": (Kind.ANY, parse.text_map),
    **dict.fromkeys(("record", "record[]"), (Kind.ANY, _anonymous_record)),
}
#: Casts that make a column print as it does on other servers, whatever this one's locale and time zone.
_SPELLINGS = {
    "bool": "{}::int",
    "bpchar": "{}::text",
    "money": "{}::numeric",
    "money[]": "{}::numeric[]",
    "timestamptz": "{} at time zone 'UTC'",
    "record": "to_json({})",
    "record[]": "to_json({})",
}
_PARSERS_AFTER_CAST: dict[str, Parser] = {"bpchar": str, "money": parse.decimal}
#: An array of one is the way to reach the hash function of bytea. It adds 31 to the hash of its item.
_HASH_OF_BYTES = "hash_array_extended(array[{0}], {seed})"
#: Values that have no quicker exact form go by their bytes.
_SENT = "hash_array_extended(array[{type}_send({0})], {seed})"
#: Numbers of 64 bits, of which the first that is not NULL stands for a cell: itself, or a seeded hash of all of it.
#: The server's own hashes of bigint and of timestamps fold them in half first. That of numeric drops the sign, and is
#: the seed for all that is not finite. Between 1700 and 2200 a float holds a time to the microsecond. Text is hashed
#: in UTF-8.
_AS_NUMBER = {
    **dict.fromkeys(("int2", "int4", "int8"), "{0}::int8"),
    "bool": "{0}::int::int8",
    "float8": "hashfloat8extended({0}, {seed})",
    "numeric": "case when {0} > 0 then nullif(hash_numeric_extended({0}, {seed}), {seed})"
    " else nullif(hash_numeric_extended({0}, {seed} + 2), {seed} + 2) end, " + _SENT,
    "date": "case when isfinite({0}) then ({0} - date '2000-01-01')::int8 end, " + _SENT,
    **dict.fromkeys(
        ("timestamp", "timestamptz"),
        "case when {0} between '1700-01-01Z' and '2200-01-01Z'"
        " then hashfloat8extended(date_part('epoch', {0}), {seed}) end, " + _SENT,
    ),
    "uuid": _SENT,
    **dict.fromkeys(
        ("text", "varchar"),
        "case when (select getdatabaseencoding() = 'UTF8') then hashtextextended({0} collate \"C\", {seed})"
        " else nullif(hash_array_extended(array[textsend({0})], {seed}), 31) - 31 end",
    ),
}
_LONGEST_CHAIN = 100
#: All of it is local to the transaction, so it holds behind a pooler and leaves nothing there. Compiling
#: a scan of many checks takes longer than running it, and cannot be cancelled.
_SESSION = """
    set transaction read only;
    set local datestyle = iso;
    set local intervalstyle = postgres;
    set local extra_float_digits = 3;
    set local bytea_output = hex;
    set local jit = off;
    set local client_encoding = utf8;
    set local idle_in_transaction_session_timeout = 0
"""
#: For each type its name, its form, and the names and types of its parts. Before version 14 there is no rngmultitypid.
_TYPE_PARTS = """
    select t.oid::int8, t.typname::text, case when item.oid is null then t.typtype::text else 'a' end,
        array(select attname::text from pg_catalog.pg_attribute
            where attrelid = t.typrelid and attnum > 0 and not attisdropped order by attnum),
        case
            when item.oid is not null then array[item.oid::int8]
            when t.typtype = 'd' then array[t.typbasetype::int8]
            when t.typtype = 'r' then array(select rngsubtype::int8 from pg_catalog.pg_range where rngtypid = t.oid)
            when t.typtype = 'm' then array(select rngtypid::int8 from pg_catalog.pg_range r
                where to_jsonb(r) ->> 'rngmultitypid' = t.oid::text)
            else array(select atttypid::int8 from pg_catalog.pg_attribute
                where attrelid = t.typrelid and attnum > 0 and not attisdropped order by attnum)
        end
    from pg_catalog.pg_type t
    left join pg_catalog.pg_type item on item.oid = t.typelem and item.typarray = t.oid and item.typdelim = ','
    where t.oid = any(%s::oid[])
"""
#: As a query and as the catalog call them.
_PLAIN_TEXT = ("text", "varchar", "bpchar", "character varying", "character")
_CHUNK_BYTES = 1 << 20
_POLL_MILLISECONDS = 20


class _Type(NamedTuple):
    name: str
    kind: Kind
    parse: Parser


def _type_of(name: str, form: str, field_names: Sequence[str], parts: Sequence[_Type]) -> _Type:
    if form == "d":  # A domain
        return parts[0]
    name = f"{parts[0].name}[]" if form == "a" else name
    if form == "c":
        fields = [(field, part.parse) for field, part in zip(field_names, parts, strict=True)]
        return _Type(name, Kind.ANY, partial(parse.record_of, fields))
    containers = {"a": parse.array_of, "r": parse.range_of, "m": parse.ranges_of}
    if form in containers and name not in _TYPES:
        return _Type(name, Kind.ANY, partial(containers[form], parts[0].parse))
    return _Type(name, *_TYPES.get(name, (Kind.TEXT, str)))


class PostgresSource(Source):
    tagging = COMMENT_FIRST
    syntax = Syntax("postgres")
    single = True
    several_results = False
    binds_by_percent = True
    reuses_connections = True
    fetch_rows = 1 << 20  # `fetch` counts bytes itself.

    def log_in(self) -> Any:
        import psycopg
        from psycopg.rows import tuple_row

        connection = self.hook.get_conn()
        if not isinstance(connection, psycopg.Connection):
            # Beside SQLAlchemy 1.4 the hook uses psycopg2, whose COPY cannot be read a piece at a time.
            settings = {**connection.info.dsn_parameters, "password": connection.info.password}
            connection.close()
            known = {option.keyword.decode() for option in psycopg.pq.Conninfo.get_defaults()}
            connection = psycopg.connect(**{name: settings[name] for name in settings.keys() & known})
        connection.autocommit = False
        connection.row_factory = tuple_row
        connection.prepare_threshold = None
        return connection

    def socket_number(self) -> int:
        return int(self.connection.fileno())

    def begin(self) -> None:
        self._copies = self.statement.is_select  # COPY does not take SHOW, EXPLAIN or CALL.
        self._copying = False

    def execute(self) -> list[Column]:
        import psycopg

        self.connection.execute(_SESSION)
        self._watch_for_dead_client()
        sql = psycopg.ClientCursor(self.connection).mogrify(self.statement.sql, self.parameters)
        if not self._copies:
            return self._execute_whole(sql)
        columns = self._describe(sql)
        if not self.columns_only:
            self._start_copy(sql, columns)
        return [replace(column, parse=_PARSERS_AFTER_CAST.get(column.type_name, column.parse)) for column in columns]

    def _watch_for_dead_client(self) -> None:
        """From version 14 the server can end a query whose client was killed outright, on most systems."""
        from psycopg.errors import InvalidParameterValue

        if self.connection.info.server_version >= 140000:
            with suppress(InvalidParameterValue), self.connection.transaction():
                self.connection.execute("set local client_connection_check_interval = 1000")

    def _describe(self, sql: str) -> list[Column]:
        pgconn = self.connection.pgconn
        pgconn.send_prepare(b"", sql.encode())
        self._result()
        pgconn.send_describe_prepared(b"")
        return self._columns(self._result())

    def _columns(self, result: Any) -> list[Column]:
        if not result.nfields:
            raise CatTestError(NO_RESULT)
        types = self._types([result.ftype(at) for at in range(result.nfields)])
        columns = []
        for at, each in enumerate(types):
            digits, places = divmod(result.fmod(at) - 4, 1 << 16)
            modifier = f"({digits}, {places})" if each.name == "numeric" and 0 <= places <= digits else ""
            modifier = " varying" if each.name == "bit" else modifier  # Bare, it would mean one bit.
            columns.append(Column(result.fname(at).decode(), each.kind, each.name, each.parse, modifier=modifier))
        return columns

    def _types(self, oids: Sequence[int]) -> list[_Type]:
        """One query for each level of nesting."""
        rows = self.connection.execute(_TYPE_PARTS, [list(oids)]).fetchall() if oids else []
        inner_oids = list({oid for *_, parts in rows for oid in parts})
        inner = dict(zip(inner_oids, self._types(inner_oids), strict=True)) if inner_oids else {}
        found = {
            oid: _type_of(name, form, fields, [inner[part] for part in parts])
            for oid, name, form, fields, parts in rows
        }
        return [found[oid] for oid in oids]

    def _start_copy(self, sql: str, columns: Sequence[Column]) -> None:
        names = aliases(columns)
        cells = [
            _SPELLINGS.get(column.type_name, "{}").format(name) for column, name in zip(columns, names, strict=True)
        ]
        if cells != names or self.at_most:
            # A subquery keeps its order when nothing is joined to it.
            limit = f" limit {self.at_most}" if self.at_most else ""
            sql = f"select {', '.join(cells)} from ({sql}\n) cat_rows ({', '.join(names)}){limit}"
        self.connection.pgconn.send_query(self.tagged(f"copy ({sql}\n) to stdout").encode())
        self._result()
        self._copying = True

    def _execute_whole(self, sql: str) -> list[Column]:
        """The few rows of a statement that is not a query, read from their text as those of a query are."""
        self.connection.pgconn.send_query_params(self.tagged(sql).encode(), None)
        result = self._result()
        columns = self._columns(result)

        def cell(row: int, at: int) -> str | None:
            text = result.get_value(row, at)
            return None if text is None else text.decode()

        self._rows = [tuple(cell(row, at) for at in range(len(columns))) for row in range(result.ntuples)]
        return columns

    def fetch(self, size: int) -> Batch:
        if not self._copies:
            rows, self._rows = self._rows, []
            return rows
        chunk = bytearray()
        next_line = self.connection.pgconn.get_copy_data
        while self._copying and len(chunk) < min(size << 15, _CHUNK_BYTES):
            before = len(chunk)
            length, line = next_line(1)
            while length > 0:  # Until libpq's buffer is empty
                chunk += line
                length, line = next_line(1)
            if length < 0:
                self._copying = False
                self._result()
            elif len(chunk) > before:  # More has most likely come meanwhile.
                self.connection.pgconn.consume_input()
            elif not self._receive() and chunk:
                break
        return chunk

    def _receive(self) -> bool:
        self.raise_if_cancelled()
        pgconn = self.connection.pgconn
        while pgconn.flush():  # A long query goes out in pieces.
            time.sleep(0.001)
        poll = select.poll()
        poll.register(pgconn.socket, select.POLLIN)
        arrived = bool(poll.poll(_POLL_MILLISECONDS))
        pgconn.consume_input()
        return arrived

    def _result(self) -> Any:
        """Wait for the answer to the last command."""
        from psycopg.errors import error_from_result
        from psycopg.pq import ExecStatus

        pgconn = self.connection.pgconn

        def wait() -> Any:
            while pgconn.is_busy():
                self._receive()
            return pgconn.get_result()

        result = wait()
        if result.status not in (ExecStatus.COMMAND_OK, ExecStatus.TUPLES_OK, ExecStatus.COPY_OUT):
            with suppress(Exception):  # Or the connection could serve no other statement.
                wait()
            raise error_from_result(result)
        if result.status != ExecStatus.COPY_OUT:
            wait()
        return result

    def is_interruption(self, error: BaseException) -> bool:
        return super().is_interruption(error) or bool(self.connection and self.connection.closed)

    def cancel(self) -> None:
        self.connection.cancel_safe(timeout=2)

    def close(self) -> None:
        self.connection.close()  # The server rolls back.


class PostgresDialect(Dialect):
    casts_to_any_type = True
    chance = "random()"
    placeholders = ("%s", "%({})s")
    # Text of no type yet suits a timestamp with a zone and one without, whatever the session's zone.
    timestamp_literal = "'{}+00'"
    bytes_literal = "decode('{}', 'hex')"
    hash_once = "offset 0"
    procedure_call, procedure_schema = "call {}({})", "current_schema()"

    def only(self, schema: str | None, table: str) -> str:
        return f"only {self.quote(schema, table)}"

    def text(self, value: str) -> str:
        """Text with a backslash gets the form that does not depend on standard_conforming_strings."""
        return "E" + in_quotes(value.replace("\\", "\\\\")) if "\\" in value else in_quotes(value)

    def script_text(self, value: str) -> str:
        """One string with escapes has no type yet, so it suits any column, an enum too."""
        if not MISREAD.search(value):
            return self.text(value)
        return "E" + MISREAD.sub(lambda found: f"\\u{ord(found[0]):04x}", in_quotes(value.replace("\\", "\\\\")))

    def exact_terms(self, cells: Cells) -> list[str]:
        """The row's binary form, which holds each column's type and length, and tells NULL from everything else."""
        spelled = [
            _SPELLINGS.get(column.type_name, "{}" if column.type_name in _TYPES else "{}::text").format(name)
            for column, name in cells
        ]
        return [f"record_send(row({', '.join(spelled)}))"]

    def row_hash(self, cells: Cells, seed: int) -> str:
        """Each cell becomes a number, and is stirred into the seed of the next step. So no two cells can cancel out.

        Cells of other types, and those past a depth that the server's stack is sure to bear, go by their binary form.
        """
        chained = [cell for cell in cells if cell[0].type_name in _AS_NUMBER][:_LONGEST_CHAIN]
        others = [cell for cell in cells if cell not in chained]
        state = _HASH_OF_BYTES.format(self.exact_terms(others)[0], seed=seed) if others else str(seed)
        for column, name in chained:
            forms = _AS_NUMBER[column.type_name].format(name, seed=seed, type=column.type_name)
            state = f"hashint4extended(0, {state} # coalesce({forms}, {~seed}))"
        return state

    def own_row_hash(self, cells: Cells, seed: int) -> str:
        """By the text in the database's own encoding. ``concat_ws`` passes over a NULL, so a second term marks it."""
        terms = []
        for column, name in cells:
            if column.kind in (Kind.NUMBER, Kind.INSTANT, Kind.UUID) and column.type_name in _TYPES:
                terms.append(f"{name}, case when {name} is null then 'N' end")
            else:
                terms.append(f'coalesce(octet_length({name}::text), -1), {name}::text collate "C"')
        parts = [f"concat_ws('|', {', '.join(some)})" for some in in_parts(terms, 49)]  # A function takes 100.
        text = " || '|' || ".join(parts)
        return f'hashtextextended(({text}) collate "C", {seed})'


class PostgresPredicates(Predicates):
    json_text = "cast(cast({0} as jsonb) as text)"
    count_if = "count(*) filter (where {0})"
    # It sorts the bare values to count them, where groups would outgrow work_mem.
    quickly_distinct = (TypeKind.INTEGER, TypeKind.TEXT, TypeKind.UUID)
    exact_text, exact_literal = '{0}::text collate "C"', "{0}"
    unpadded, start = "{0}::text", "left({0}::text, {1})"
    orders_uuids = True
    days_since = "({0} - {1})"
    as_float, plain_text = "{0}::float8", '{0}::text collate "C"'
    matches, whole_pattern = '{0}::text collate "C" ~ {1}', "^({0})$"
    finds = "{0} ~ {1}"
    longest_repeat = 255
    is_nan, kinds_with_nan = "{0}::numeric = 'NaN'", (TypeKind.DECIMAL,)

    def nan(self, field: Field) -> str:
        return f"{field.sql} = 'NaN'" if field.kind is TypeKind.FLOAT else super().nan(field)

    def text(self, field: Field) -> str:
        """A cast need not give what a type prints: that of an ``inet`` adds its mask."""
        if self.dialect.bare_type(field.type_name) in _PLAIN_TEXT:
            return super().text(field)
        return f"(case when {field.sql} is not null then concat({field.sql}) end)"

    def comparable(self, field: Field) -> str:
        return f"{field.sql}::numeric" if field.type_name == "money" else super().comparable(field)


_MOST_ARGUMENTS = 100


class PostgresForms(CommonForms):
    printed = double = single = "{0}::text"
    trimmed = "{0}"  # It prints a time without such zeros.
    in_utc = "({0} at time zone 'UTC')::text"
    hexadecimal = "encode({0}, 'hex')"
    digest = "('x' || encode(substr(sha256(convert_to({0}, 'UTF8')), 1, 8), 'hex'))::bit(60)::int8"

    def of_number(self, field: Field) -> str:
        return f"trim_scale({field.sql}::numeric)::text" if field.kind is TypeKind.DECIMAL else super().of_number(field)

    def plain_text(self, field: Field) -> str:
        """Two columns' collations may not mix."""
        return f'{PostgresPredicates(self.dialect).text(field)}::text collate "C"'

    def join(self, texts: Sequence[str]) -> str:
        """It is quicker than ||, and passes over NULL. No form here is NULL for a value."""
        parts = [f"concat({', '.join(some)})" for some in in_parts(texts, _MOST_ARGUMENTS)]
        return super().join(parts)


#: A cast to these types would cut what is too long, where an assignment raises.
_WITHOUT_LENGTH = {r"^character( varying)?\(\d+\)(?=\[)": "text", r"^bit( varying)?\(\d+\)": "varbit"}


class PostgresSideEffects(SideEffects):
    # A statement reaches the table's partitions and heirs too.
    _FAMILY: ClassVar[str] = """
        with recursive own as (
            select t.oid from pg_catalog.pg_class t join pg_catalog.pg_namespace s on s.oid = t.relnamespace
            where s.nspname = {schema} and t.relname = {table}
        ), family as (
            select oid from own union select inhrelid from pg_catalog.pg_inherits join family on inhparent = family.oid
        )
    """

    views_sql = """
        select viewname, definition from pg_catalog.pg_views
        where schemaname not in ('pg_catalog', 'information_schema')
    """
    # An update may move a row to another partition, by deleting and inserting it.
    obstacles_sql = f"""{_FAMILY}
        select 'has the trigger ' || tgname as what, verb
        from pg_catalog.pg_trigger, (values (4, 'insert'), (8, 'delete'), (16, 'update')) verbs (flag, verb)
        where tgrelid in (table family) and (not tgisinternal or tgconstraint = 0) and tgenabled in ('O', 'A')
            and (tgtype & flag > 0 or verb = 'update' and tgrelid not in (table own))
        union all
        select 'has the rule ' || rulename, case ev_type when '2' then 'update' when '3' then 'insert' else 'delete' end
        from pg_catalog.pg_rewrite where ev_class in (table own) and ev_type <> '1' and ev_enabled in ('O', 'A')
        union all
        select 'has its rows on another server', 'any' from pg_catalog.pg_class
        where oid in (table family) and relkind = 'f'
    """
    partitioned_sql = f"{_FAMILY} select 1 from pg_catalog.pg_class where oid in (table own) and relkind = 'p'"
    auto_fills_sql = f"""{_FAMILY}
        select a.attname::text, 'generated', '' from pg_catalog.pg_attribute a
        where a.attrelid in (table own) and a.attgenerated <> ''
        union all
        select a.attname, 'sequence', (pg_identify_object('pg_class'::regclass, q.seqrelid, 0)).identity
        from pg_catalog.pg_attribute a, pg_catalog.pg_sequence q
        where a.attrelid in (table own) and (a.attrelid, a.attnum, q.seqrelid) in (
            select refobjid, refobjsubid, objid from pg_catalog.pg_depend
            where refobjid in (table own) and deptype = 'i' and classid = refclassid
            union all
            select v.adrelid, v.adnum, d.refobjid from pg_catalog.pg_attrdef v
            join pg_catalog.pg_depend d on d.classid = v.tableoid and d.objid = v.oid where v.adrelid in (table own)
        )
    """
    # The copies of a key on the child's partitions say nothing new.
    foreign_keys_sql = f"""{_FAMILY}
        select c.oid::int8, k.at, s.nspname, t.relname, a.attname, ps.nspname, p.relname, b.attname,
            c.condeferrable::int, (c.confupdtype <> 'a')::int
        from pg_catalog.pg_constraint c
        cross join unnest(c.conkey, c.confkey) with ordinality k (number, other_number, at)
        join pg_catalog.pg_class t on t.oid = c.conrelid
        join pg_catalog.pg_namespace s on s.oid = t.relnamespace
        join pg_catalog.pg_attribute a on a.attrelid = t.oid and a.attnum = k.number
        join pg_catalog.pg_class p
            on p.oid = case when c.confrelid in (table family) then (table own) else c.confrelid end
        join pg_catalog.pg_namespace ps on ps.oid = p.relnamespace
        join pg_catalog.pg_attribute b on b.attrelid = c.confrelid and b.attnum = k.other_number
        left join pg_catalog.pg_constraint above on above.oid = c.conparentid
        where c.contype = 'f' and case
            when c.confrelid in (table family) then above.oid is null or above.confrelid not in (table family)
            else c.conrelid in (table own) and above.conrelid is distinct from c.conrelid
        end
    """


class PostgresChanges(Changes):
    side_effects = PostgresSideEffects
    # At this level a cascade fails where it would reach a row that came after the script began. With row_security
    # off, so does a statement from which a policy would hide rows.
    begin = (
        "BEGIN ISOLATION LEVEL REPEATABLE READ",
        "SET LOCAL client_encoding = 'UTF8'",
        "SET LOCAL row_security = off",
        "SET CONSTRAINTS ALL DEFERRED",
    )
    fail_if = "DO $cat$BEGIN IF {condition} THEN RAISE USING message = {why}; END IF; END$cat$"
    insert_sql = "INSERT INTO {table} ({names}) OVERRIDING SYSTEM VALUE SELECT {values} WHERE {condition}"
    # No rollback moves a sequence back, so whatever could still fail comes first.
    advance_sequence = (
        "SET CONSTRAINTS ALL IMMEDIATE",
        "SELECT setval(seqrelid, given) FROM {name}, pg_catalog.pg_sequence, LATERAL (SELECT CASE WHEN seqincrement > 0"
        " THEN least({highest}, seqmax) ELSE greatest({lowest}, seqmin) END::int8) v (given)"
        " WHERE seqrelid = {literal}::regclass AND (given::numeric - last_value) * seqincrement >= 0",
    )
    array = "array[{0}]"
    json_text = "{0}::text"
    second_digits: ClassVar[Mapping[str, int]] = {".*": 6}
    unlimited_types, odd_types = "numeric", r"numeric\(\d+,-\d+\)"

    def stored(self, value: Value, column: TableColumn) -> Value:
        if isinstance(value, str) and "\0" in value:
            raise UnfitError
        return super().stored(value, column)

    def writer(self, field: Field, value_type: type) -> Writer:
        return super().writer(_without_length(field), value_type)

    def as_assigned(self, value: Value, field: Field) -> str:
        return super().as_assigned(value, _without_length(field))

    def equals(self, written: str, field: Field, value_type: type) -> str:
        """Its = takes a month for 30 days, and many types have none."""
        if field.kind is TypeKind.OTHER or field.type_name == "money":
            return f"{field.sql}::text = cast({written} as {field.type_name})::text"
        return super().equals(written, field, value_type)


def _without_length(field: Field) -> Field:
    for limited, free in _WITHOUT_LENGTH.items() if field.kind is TypeKind.OTHER else ():
        field = replace(field, type_name=re.sub(limited, free, field.type_name))
    return field


class PostgresCatalog(Catalog):
    _OF_SCHEMA: ClassVar[str] = "t.relnamespace = (select oid from pg_catalog.pg_namespace where nspname = {schema})"

    reaches_other_databases = False
    tables_sql = f"""
        select t.relname as table_name,
            case t.relkind when 'v' then 'view' when 'm' then 'materialized view' else 'table' end
        from pg_catalog.pg_class t
        where {_OF_SCHEMA} and t.relkind in ('r', 'p', 'f', 'v', 'm') and not t.relispartition
    """
    inheritance_sql = f"""
        select t.relname as table_name, link.relation, s.nspname, other.relname
        from (
            select inhrelid, 'parent', inhparent from pg_catalog.pg_inherits
            union all select inhparent, 'child', inhrelid from pg_catalog.pg_inherits
        ) link (own, relation, relative)
        join pg_catalog.pg_class t on t.oid = link.own and t.relkind in ('r', 'f') and not t.relispartition
        join pg_catalog.pg_class other on other.oid = link.relative
        join pg_catalog.pg_namespace s on s.oid = other.relnamespace
        where {_OF_SCHEMA}
    """
    # A view reads its tables as its owner, unless it is a security invoker.
    restrictions_sql = f"""
        with recursive reads (table_name, relation, reader) as (
            select t.relname, t.oid, current_user::name from pg_catalog.pg_class t where {_OF_SCHEMA}
            union
            select reads.table_name, d.refobjid, case
                when exists (select from pg_options_to_table(v.reloptions)
                    where case option_name when 'security_invoker' then option_value::boolean end)
                then current_user::name else pg_get_userbyid(v.relowner) end
            from reads
            join pg_catalog.pg_class v on v.oid = reads.relation and v.relkind = 'v'
            join pg_catalog.pg_rewrite w on w.ev_class = v.oid and w.ev_type = '1'
            join pg_catalog.pg_depend d on d.classid = w.tableoid and d.objid = w.oid and d.refclassid = v.tableoid
        )
        select reads.table_name, 'rows' from reads
        join pg_catalog.pg_class t on t.oid = reads.relation and t.relrowsecurity
        join pg_catalog.pg_roles u on u.rolname = reads.reader and not u.rolsuper and not u.rolbypassrls
        where t.relforcerowsecurity or not pg_has_role(u.oid, t.relowner, 'usage')
        union
        select t.relname, case when has_any_column_privilege(t.oid, 'select') then 'columns' else 'table' end
        from pg_catalog.pg_class t
        join pg_catalog.pg_attribute a on a.attrelid = t.oid and a.attnum > 0 and not a.attisdropped
        where {_OF_SCHEMA} and t.relkind in ('r', 'p', 'f', 'v', 'm')
            and not has_column_privilege(t.oid, a.attnum, 'select')
    """
    # A column of a domain is listed with the type at the bottom of its domains.
    columns_sql = f"""
        select t.relname as table_name, a.attnum, a.attname, format_type(base.type, base.modifier),
            (not base.not_null)::int, null::int, null::int, null::int
        from pg_catalog.pg_class t
        join pg_catalog.pg_attribute a on a.attrelid = t.oid and a.attnum > 0 and not a.attisdropped
        cross join lateral (
            with recursive chain (depth, type, modifier, not_null) as (
                select 0, a.atttypid, a.atttypmod, a.attnotnull
                union all
                select depth + 1, y.typbasetype, y.typtypmod, not_null or y.typnotnull
                from chain join pg_catalog.pg_type y on y.oid = chain.type and y.typtype = 'd'
            )
            select * from chain order by depth desc limit 1
        ) base
        where {_OF_SCHEMA} and t.relkind in ('r', 'p', 'f', 'v', 'm')
    """
    keys_sql = f"""
        select t.relname as table_name, i.indexrelid, case when i.indisprimary then 'P' else 'U' end, k.at, a.attname,
            null::name, null::name, null::name
        from pg_catalog.pg_class t
        join pg_catalog.pg_index i on i.indrelid = t.oid and i.indisunique and i.indisvalid and i.indpred is null
        join unnest(i.indkey) with ordinality k (number, at) on k.at <= i.indnkeyatts
        left join pg_catalog.pg_attribute a on a.attrelid = t.oid and a.attnum = k.number
        where {_OF_SCHEMA}
        union all
        select t.relname, c.oid, 'F', k.at, a.attname, s.nspname, other.relname, b.attname
        from pg_catalog.pg_class t
        join pg_catalog.pg_constraint c on c.conrelid = t.oid and c.contype = 'f' and c.conparentid = 0
        cross join unnest(c.conkey, c.confkey) with ordinality k (number, other_number, at)
        join pg_catalog.pg_class other on other.oid = c.confrelid
        join pg_catalog.pg_namespace s on s.oid = other.relnamespace
        join pg_catalog.pg_attribute a on a.attrelid = t.oid and a.attnum = k.number
        join pg_catalog.pg_attribute b on b.attrelid = other.oid and b.attnum = k.other_number
        where {_OF_SCHEMA}
    """
    # - A query reads a table's heirs too, which its keys do not reach, and nothing is enforced on a foreign table.
    # - A domain's NOT NULL lets some NULLs in, and a record of NULLs IS NULL. Version 18 has NOT NULL NOT VALID.
    # - A deferrable key is kept by a trigger, which session_replication_role switches off without a trace.
    # - An index of text lets repeats in once the system's locales have changed, unless it sorts by bytes.
    guarantees_sql = f"""
        with recursive own as (
            select t.oid from pg_catalog.pg_class t where {_OF_SCHEMA} and t.relname = {{table}}
        ), family as (
            select oid from own union select inhrelid from pg_catalog.pg_inherits join family on inhparent = family.oid
        ), plain as (
            select oid from own where not exists (
                select from pg_catalog.pg_class t left join pg_catalog.pg_am m on m.oid = t.relam
                where t.oid in (table family) and not (
                    (t.relkind = 'p' or t.relkind = 'r' and m.amname is not distinct from 'heap')
                    and (t.relispartition or t.oid = own.oid)
                )
            )
        ), parts as (
            select i.indexrelid, i.indisunique and i.indimmediate as is_unique, k.at, k.sorting, a.attname, a.atttypid
            from pg_catalog.pg_index i
            cross join unnest(i.indkey::int2[], i.indclass::oid[], i.indcollation::oid[])
                with ordinality k (number, class, sorting, at)
            left join pg_catalog.pg_opclass o on o.oid = k.class and o.opcdefault
                and o.opcmethod = (select oid from pg_catalog.pg_am where amname = 'btree')
            left join pg_catalog.pg_attribute a on a.attrelid = i.indrelid and a.attnum = k.number and o.oid is not null
            where i.indrelid in (table plain) and i.indisvalid and i.indisready and i.indpred is null
                and k.at <= i.indnkeyatts
        )
        select 'can_be_probed', 0::int8, null::name from plain
        union all
        select 'not_null', 0, a.attname from pg_catalog.pg_attribute a join pg_catalog.pg_type y on y.oid = a.atttypid
        where a.attrelid in (table plain) and a.attnum > 0 and a.attnotnull and y.typcategory <> 'C' and not exists (
            select from pg_catalog.pg_constraint where conrelid in (table family) and contype = 'n' and not convalidated
        )
        union all
        select 'unique', indexrelid::int8, case
            when atttypid = any('{{{{int2,int4,int8,numeric,bool,uuid,date,timestamp,timestamptz}}}}'::regtype[])
                or atttypid = any('{{{{text, varchar, bpchar}}}}'::regtype[]) and exists (
                    select from pg_catalog.pg_collation c, pg_catalog.pg_database d
                    where c.oid = sorting and d.datname = current_database() and case c.collprovider
                        when 'c' then c.collcollate
                        when 'd' then case coalesce(to_jsonb(d) ->> 'datlocprovider', 'c')
                            when 'c' then d.datcollate end
                    end in ('C', 'POSIX')
                )
            then attname end
        from parts where is_unique
        union all
        select 'indexed', 0, attname from parts
        where at = 1 and atttypid = any('{{{{date, timestamp, timestamptz}}}}'::regtype[])
    """

    def schema_of(self, table: str) -> str | None:
        name = self.dialect.literal(self.dialect.quote(table))
        found = self._ask(
            "select n.nspname from pg_catalog.pg_class t join pg_catalog.pg_namespace n on n.oid = t.relnamespace"
            f" where t.oid = to_regclass({name})"
        )
        return str(found[0][0]) if found else None

    def found_elsewhere(self) -> dict[str, str]:
        found = self._ask(
            "select t.relname, n.nspname from pg_catalog.pg_class t"
            " join pg_catalog.pg_namespace n on n.oid = t.relnamespace"
            " where n.nspname = any(current_schemas(false)) and n.nspname <> current_schema()"
            " and t.relkind in ('r', 'p', 'v', 'm', 'f') and pg_catalog.pg_table_is_visible(t.oid)"
        )
        return dict(found)


class PostgresSettings(Settings):
    extras: ClassVar[Mapping[str, str]] = {
        "sslmode": "sslmode",
        "rootcertificate": "sslrootcert",
        "timeout": "connect_timeout",
        "applicationname": "application_name",
        "searchpath": "options",
    }
    # SSL Mode alone says whether the certificate is checked, as it does in Npgsql since version 8.
    ignored = rf"{TUNING}|includeerrordetails?|trustservercertificate|char(acter)?set"

    def finish(self, found: Fields) -> None:
        extra = found["extra"]
        if "options" in extra:
            extra["options"] = f"-c search_path={extra['options'].replace(' ', '')}"
        if "sslmode" in extra:
            extra["sslmode"] = squash(extra["sslmode"]).replace("-", "").replace("verify", "verify-")


class Postgres(Engine):
    name = "postgres"
    title = "PostgreSQL"
    connection_types = ("postgres",)
    hook = "airflow.providers.postgres.hooks.postgres.PostgresHook"
    odbc_names = "PostgreSQL"
    requirement = "cat-airflow[postgres]"
    source = PostgresSource
    dialect = PostgresDialect(PostgresSource.syntax)
    predicates = PostgresPredicates
    catalog = PostgresCatalog
    changes = PostgresChanges
    publisher = PostgresPublisher
    common_forms = PostgresForms
    can = frozenset(Can)
    settings = PostgresSettings()

    def default_extra(self) -> dict[str, Any]:
        seconds = os.environ.get("PGCONNECT_TIMEOUT", CONNECT_SECONDS)
        return {"fallback_application_name": APPLICATION, "connect_timeout": seconds}
