"""MySQL and MariaDB, through an unbuffered cursor that leaves every cell as the server printed it."""

import re
import uuid
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from decimal import Decimal
from functools import partial
from importlib import import_module
from typing import Any, ClassVar

from cat_airflow.engines.catalog import Catalog, Hidden, Restriction, TableColumn
from cat_airflow.engines.changes import Changes, UnfitError, Writer
from cat_airflow.engines.common_forms import CommonForms
from cat_airflow.engines.dialect import MISREAD, CannotProveError, Cells, Dialect, TypeKind, aliases
from cat_airflow.engines.engine import CONNECT_SECONDS, Can, Engine
from cat_airflow.engines.predicates import Field, Predicates
from cat_airflow.engines.publishers.mysql import MySqlPublisher
from cat_airflow.engines.settings import TUNING, Fields, Settings
from cat_airflow.engines.side_effects import SideEffects
from cat_airflow.reading import parse
from cat_airflow.reading.columns import Batch, Column, Kind, Parser
from cat_airflow.reading.source import NO_RESULT, Convert, Source, SourceError, has_code, to_rows
from cat_airflow.reading.statement import Statement
from cat_airflow.reading.tag import COMMENT_FIRST
from cat_airflow.reading.tokens import Syntax, in_quotes
from cat_airflow.reading.values import EXACT, NAN, Bits, Json, Value, text_of
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.spelling import squash

_INTEGERS = {1: "tinyint", 2: "smallint", 3: "int", 8: "bigint", 9: "mediumint", 13: "year"}
#: By the protocol's type numbers. Any other type is text, or bytes if its cells arrive as bytes.
_TYPES: dict[int, tuple[str, Kind, Parser]] = {
    **{code: (name, Kind.NUMBER, int) for code, name in _INTEGERS.items()},
    **dict.fromkeys((0, 246), ("decimal", Kind.NUMBER, parse.decimal)),
    4: ("float", Kind.NUMBER, parse.single),
    5: ("double", Kind.NUMBER, parse.double),
    16: ("bit", Kind.ANY, Bits),
    **dict.fromkeys((10, 14), ("date", Kind.INSTANT, parse.moment)),
    7: ("timestamp", Kind.INSTANT, parse.moment),
    12: ("datetime", Kind.INSTANT, parse.moment),
    11: ("time", Kind.CLOCK, parse.span),
    245: ("json", Kind.JSON, Json),
}
_TEXT_TYPES = {6: "null", 15: "varchar", 253: "varchar", 254: "char", 255: "geometry"}
#: The server prints only six digits of a FLOAT, so 16777216 and 16777215 would pass as equal. A BIT comes as its
#: bytes from a table, and as decimal digits from some functions. These make either print in one exact way.
_WIDENED = {"float": "{} + 0e0", "bit": "{} + 0"}
_REPORTS = frozenset({"show", "explain", "describe", "desc", "analyze", "check", "checksum", "help"})
#: A function that one of these calls cannot change the transaction, as a procedure can.
_WITHOUT_CODE = _REPORTS | {"select", "values", "table", "("}
_BINARY_FLAG, _SET_FLAG, _BINARY_CHARSET = 128, 2048, 63
#: The server's codes for a table and for a column that the account may not read.
_DENIED = "1142|1143"
_NO_LIMIT = 2**64 - 1
_SECONDS_TO_KILL = 5
_A_YEAR = 31536000
_IDENTITY = "select concat_ws(' ', connection_id(), @@server_id, @@hostname, @@port) limit 1"


class MySqlSource(Source):
    tagging = COMMENT_FIRST
    syntax = Syntax("mysql", runs_comments=True, preamble=("set", "statement"))
    single = True
    fetch_rows = 256
    prints_cells = True
    binds_by_percent = True
    reuses_connections = True
    # A shutdown, a wait for a lock, a kill, a statement's time limit, and the client's words for a lost connection
    interruptions = "1053|1205|1213|1317|1927|1969|3024|4031|2006|2013|2055"

    def log_in(self) -> Any:
        return _connect(self.hook)

    def socket_number(self) -> int | None:
        """Only mysqlclient tells it."""
        return self.connection.fileno() if hasattr(self.connection, "fileno") else None

    def begin(self) -> None:
        self._driver = type(self.connection).__module__.partition(".")[0]
        if self._driver == "mysql":
            self.connection.set_charset_collation("utf8mb4")
            self.binds_by_percent = False
        elif self.connection.character_set_name() != "utf8mb4":  # Any other would print some characters as ?
            self.connection.set_character_set("utf8mb4")
        self._session, self._server = self._identify(self.connection)
        with closing(self.connection.cursor()) as cursor:
            cursor.execute(
                # UTC makes a TIMESTAMP print as its instant. The long timeout lets this side wait for the other.
                f"set session time_zone = '+00:00', net_write_timeout = {_A_YEAR},"
                f" sql_select_limit = {0 if self.columns_only else self.at_most or _NO_LIMIT}"
            )
            if self.is_borrowed:
                return
            cursor.execute("set session transaction read only")
            if self._runs_code:
                # Inside an XA transaction a procedure can neither commit nor start another that may write.
                cursor.execute(f"xa start '{uuid.uuid4().hex}'")

    @property
    def _runs_code(self) -> bool:
        return self.statement.verb not in _WITHOUT_CODE

    @staticmethod
    def _identify(connection: Any) -> list[str]:
        with closing(connection.cursor()) as cursor:
            cursor.execute(_IDENTITY)
            (row,) = cursor
        (identity,) = row.values() if isinstance(row, dict) else row
        return str(identity).split(" ", 1)

    def new_cursor(self) -> Any:
        if self._driver == "mysql":
            return self.connection.cursor(raw=True, buffered=False)
        if self._driver == "pymysql":  # Installed under the name MySQLdb
            self.connection.decoders = {}
        else:
            text_or_bytes = [(_BINARY_FLAG, bytes), (None, str)]
            self.connection.converter = {code: str if code in _TYPES else text_or_bytes for code in range(256)}
            self.connection.converter[16] = bytes
        return self.connection.cursor(import_module(f"{self._driver}.cursors").SSCursor)

    def execute(self) -> list[Column]:
        # A query's own limit overrides the session's limit of 0.
        self._start(self.without_rows() if self.columns_only and self.statement.is_limited else self.statement.sql)
        entries = list(self.cursor.description)
        columns = list(map(_column, entries, self._flags()))
        widened = not self.columns_only and self._widen(columns)
        self.converters = [self._converter(*pair, widened=widened) for pair in zip(columns, entries, strict=True)]
        return columns

    def _flags(self) -> Sequence[int]:
        """Each driver keeps the protocol's flags of the columns in a place of its own."""
        if self._driver == "mysql":
            return [entry[7] for entry in self.cursor.description]
        if self._driver == "pymysql":
            return [field.flags for field in self.cursor._result.fields]
        return list(self.cursor.description_flags)

    def _start(self, sql: str) -> None:
        self.cursor = self.new_cursor()
        self.run(sql)
        if not self.cursor.description:
            raise CatTestError(NO_RESULT)

    def _widen(self, columns: Sequence[Column]) -> bool:
        """Start the query again, if it has a column that the server does not print exactly."""
        inexact = {column.type_name for column in columns} & _WIDENED.keys()
        if not inexact or self.statement.verb in _REPORTS:
            return False
        preamble = self.statement.preamble
        query = Statement(self.statement.sql.removeprefix(preamble), self.syntax)
        if not query.is_select:
            if "float" in inexact:
                raise CatTestError(
                    "The statement returns a FLOAT, of which the server prints only six digits. "
                    "Have it return a DOUBLE or a DECIMAL, or test a SELECT."
                )
            return False
        names = aliases(columns)
        cells = [_WIDENED.get(column.type_name, "{}").format(name) for column, name in zip(columns, names, strict=True)]
        limit = "" if query.is_limited else f"limit {self.at_most or _NO_LIMIT}"  # Or ORDER BY is dropped.
        if self.is_borrowed:
            self.cursor.fetchall()
            self.cursor.close()
        else:
            self.cancel()
            self.release(ended_well=False)
            self.connect()
        listed = ", ".join(names)
        # Named twice, because MySQL 9.6 loses the name of a BIT column that comes out of a subquery.
        rows = f"cat_query ({listed}) as ({query.sql}\n{limit}), cat_rows ({listed}) as (select * from cat_query)"
        self._start(f"{preamble}with {rows} select {', '.join(cells)} from cat_rows")
        return True

    def _converter(self, column: Column, entry: Sequence[Any], *, widened: bool) -> Convert | None:
        """From a cell to the text that its column parses, if the driver does not give that."""
        if column.type_name == "bit":
            return partial(_bits, entry[3], int if widened else _number_of_bits)
        spell = _without_trailing_zeros if column.type_name == "time" and entry[5] != 0 else None
        if self._driver != "mysql" or (column.kind is Kind.TEXT and entry[8] == _BINARY_CHARSET):
            return spell
        return lambda cell: (spell or str)(cell.decode())  # This driver gives every cell as bytes.

    def fetch(self, size: int) -> Batch:
        if not (rows := self.cursor.fetchmany(size)):
            self.refuse_more_results()
        return to_rows(rows, self.converters) if any(self.converters) else rows

    def cancel(self) -> None:
        with closing(_connect(self.hook, read_timeout=_SECONDS_TO_KILL)) as killer:
            # Behind a load balancer the same number may be somebody else's session on another server.
            if self._identify(killer)[1] == self._server:
                killer.cursor().execute(f"kill {int(self._session)}")

    def close(self) -> None:
        if self._driver == "pymysql" and (result := self.connection._result):
            result.unbuffered_active = False  # Or it would try to read the rest when it is collected.
        self.connection.close()  # Closing the cursor would read every remaining row first.


def _connect(hook: Any, read_timeout: int | None = None) -> Any:
    """The hook passes no limits on to its drivers, so they are added to the arguments that it puts together."""
    hook_class = type(hook)

    def for_mysqlclient(connection: Any) -> dict[str, Any]:
        limits = {"connect_timeout": _connect_seconds(connection)}
        if read_timeout:
            limits = {"connect_timeout": read_timeout, "read_timeout": read_timeout}
        return {**limits, **hook_class._get_conn_config_mysql_client(hook, connection)}

    def for_connector(connection: Any) -> dict[str, Any]:
        from mysql.connector import __version_info__

        arguments: dict[str, Any] = hook_class._get_conn_config_mysql_connector_python(hook, connection)
        if __version_info__ >= (9, 2):  # Before, it would limit every query too.
            arguments.setdefault("connection_timeout", read_timeout or _connect_seconds(connection))
        return arguments

    hook._get_conn_config_mysql_client = for_mysqlclient
    hook._get_conn_config_mysql_connector_python = for_connector
    return hook.get_conn()


def _connect_seconds(connection: Any) -> int:
    return int(connection.extra_dejson.get("connect_timeout", CONNECT_SECONDS))


def _column(entry: Sequence[Any], flags: int) -> Column:
    name, code, _, width, *_ = entry
    type_name, kind, parser = _TYPES.get(code) or (_TEXT_TYPES.get(code, "text"), Kind.TEXT, str)
    if type_name == "bit" and not width:  # mysql-connector does not pass it on.
        kind, parser = Kind.NUMBER, int
    return Column(name, kind, type_name, parser, separator="," if flags & _SET_FLAG else "")


def _without_trailing_zeros(time: str) -> str:
    return time.rstrip("0").rstrip(".") if "." in time else time


def _number_of_bits(cell: int | bytes) -> int:
    return cell if isinstance(cell, int) else int.from_bytes(cell)


def _bits(width: int | None, to_number: Callable[[Any], int], cell: Any) -> str:
    """As so many binary digits, or as a number if the driver does not say how many."""
    return format(to_number(cell), f"0{width}b" if width else "d")


def _hexadecimal(value: str) -> str:
    return f"_utf8mb4 x'{value.encode().hex()}'"


class MySqlDialect(Dialect):
    chance, joined = "rand()", "concat({0}, {1})"
    instant_types = "timestamp"
    single_floats = "float( unsigned)?"
    placeholders = ("%s", "%({})s")
    own_types: ClassVar[Mapping[TypeKind, str]] = {TypeKind.INTEGER: "year", TypeKind.TEXT: "set"}
    own_ranges: ClassVar[Mapping[str, tuple[float, float]]] = {"year": (0, 2155)}
    # The server skips a column that it knows is never NULL, unless a function hides that.
    count_column = "count(concat({}))"
    hash_once = f"limit {_NO_LIMIT}"
    procedure_call, procedure_schema = "call {}({})", "schema()"

    def text(self, value: str) -> str:
        """Text with a backslash gets the form that does not depend on NO_BACKSLASH_ESCAPES."""
        return _hexadecimal(value) if "\\" in value else in_quotes(value)

    def script_text(self, value: str) -> str:
        return _hexadecimal(value) if MISREAD.search(value) else self.text(value)

    def type_kind(self, type_name: str) -> TypeKind:
        return TypeKind.BOOLEAN if type_name.lower() in ("tinyint(1)", "bit(1)") else super().type_kind(type_name)

    def refuse_nesting(self, statement: Statement) -> None:
        super().refuse_nesting(statement)
        if statement.has(":="):
            raise CannotProveError("a query that assigns variables depends on an order that a subquery would lose")

    def proof_type(self, column: Column) -> str:
        if column.type_name in _INTEGERS.values():
            return "an integer"
        return {Kind.TEXT: "text", Kind.INSTANT: "a date"}.get(column.kind, column.type_name)

    def exact_terms(self, cells: Cells) -> list[str]:
        return [self._digest(cells, 0)]

    def row_hash(self, cells: Cells, seed: int) -> str:
        return f"cast(conv(left({self._digest(cells, seed)}, 15), 16, 10) as signed)"

    def _digest(self, cells: Cells, seed: int) -> str:
        """By SHA-2, since MySQL 9 has no MD5."""
        parts = []
        for column, name in cells:
            if column.type_name == "bit":
                raise CannotProveError("the server does not tell a query how many bits a BIT column has")
            if column.kind in (Kind.TEXT, Kind.JSON):
                # The same bytes are other text in another character set. A digest cannot outgrow max_allowed_packet.
                content = f"if(length({name}) > 255, sha2({name}, 256), cast({name} as binary))"
                name = f"charset({name}), ' ', length({name}), ' ', {content}"
            parts.append(f"ifnull(concat({_WIDENED.get(column.type_name, '{}').format(name)}), 'N')")
        return f"sha2(concat_ws('|', {seed}, {', '.join(parts)}), 256)"


class MySqlPredicates(Predicates):
    json_text = "cast({0} as char)"
    needs_catalog = True  # A description calls bytes text.
    exact_text, exact_literal = "cast(convert({0} using utf8mb4) as binary)", "{0}"
    characters, plain_text = "char_length({0})", "convert({0} using utf8mb4) collate utf8mb4_bin"
    # The server sorts long text by its start alone.
    text_group = "sha2(convert({0} using utf8mb4), 256)"
    # A $ would also match before a last line break.
    matches, whole_pattern = "convert({0} using utf8mb4) collate utf8mb4_bin regexp {1}", "(?s-imx)^({0})(?!.)"
    finds = "{0} regexp {1}"
    longest_repeat = 65_535
    opposite_pattern = "(?s-imx)^(?!({0})(?!.))"
    # MariaDB remembers a correlated subquery's answer for one value, and gives it for all that its collation confuses.
    correlates = False
    member = "ifnull({0}, 0)"  # Or it would search all rows for each one without a partner, in case of a NULL.

    def comparable(self, field: Field) -> str:
        """Beside a YEAR, the server reads 20 as 2020."""
        return f"({field.sql} + 0)" if self.dialect.bare_type(field.type_name) == "year" else super().comparable(field)


class MySqlForms(CommonForms):
    printed = "{0}"
    # A time, since a number has a piece of its own.
    trimmed = "if(microsecond({0}) = 0, substring_index({0}, '.', 1), trim(trailing '0' from {0}))"
    double = "{0} + 0e0"
    in_utc = "{0}"  # The session is in UTC.
    text, characters = "convert({0} using utf8mb4)", "char_length({0})"
    hexadecimal, text_holds_bytes = "lower(hex({0}))", True
    digest = "cast(conv(left(sha2({0}, 256), 15), 16, 10) as signed)"

    def of_number(self, field: Field) -> str:
        if field.kind is TypeKind.DECIMAL:  # The sum has a point, whatever the scale.
            return f"trim(trailing '.' from trim(trailing '0' from {field.sql} + 0.0))"
        return super().of_number(field)

    def of_text(self, field: Field) -> str:
        """A description does not tell text from bytes."""
        return f"if(charset(concat({field.sql})) = 'binary', {super().of_bytes(field)}, {super().of_text(field)})"

    def of_bytes(self, field: Field) -> str:
        return self.of_text(field)

    def join(self, texts: Sequence[str]) -> str:
        return f"concat({', '.join(texts)})"


class MySqlSideEffects(SideEffects):
    _REFERS: ClassVar[str] = "referenced_table_schema = {schema} and referenced_table_name = {table}"

    obstacles_sql = """
        select concat('has the trigger ', trigger_name) as what, lower(event_manipulation) as verb
        from information_schema.triggers where event_object_schema = {schema} and event_object_table = {table}
        union all
        select concat('is stored by ', t.engine, ', which cannot roll back'), 'any' from information_schema.tables t
        join information_schema.engines e on e.engine = t.engine and e.transactions <> 'YES'
        where t.table_schema = {schema} and t.table_name = {table}
    """
    auto_fills_sql = """
        select column_name, filling,
            case filling when 'sequence' then substring(column_default, 9, char_length(column_default) - 9) else '' end
        from information_schema.columns, (
            select 'generated' as filling union select 'sequence' union select 'stamped' union select 'replaces_null'
        ) auto_fills
        where table_schema = {schema} and table_name = {table} and case filling
            when 'generated' then generation_expression <> ''
            when 'sequence' then column_default like 'nextval(%)'
            when 'stamped' then extra like '%on update%'
            else extra like '%auto_increment%' or data_type = 'timestamp' and is_nullable = 'NO' end
    """
    foreign_keys_sql = f"""
        select constraint_name, ordinal_position, table_schema, table_name, column_name,
            referenced_table_schema, referenced_table_name, referenced_column_name, 0 as defers, 0 as follows_spelling
        from information_schema.key_column_usage
        where {_REFERS} or table_schema = {{schema}} and table_name = {{table}} and referenced_table_name is not null
    """
    # The catalog's collation may ignore letter case.
    referrers_sql = f"""
        select count(*) from information_schema.key_column_usage
        where {_REFERS} and cast(referenced_table_name as binary) = {{table}}
    """


class MySqlChanges(Changes):
    side_effects = MySqlSideEffects
    # In a mode that is not strict, the server would cut a value that does not fit. Without autocommit, what follows a
    # deadlock is in a transaction again.
    begin = (
        "SET NAMES utf8mb4",
        "SET time_zone = '+00:00', sql_mode = 'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO', foreign_key_checks = 1",
        "SET autocommit = 0, @cat_checks = 0, @cat_why = NULL",
        "SET TRANSACTION ISOLATION LEVEL SERIALIZABLE",
        "START TRANSACTION",
    )
    # Outside of a procedure, a setting that is refused is the way to raise an error with words of our own.
    commit = (
        "SET @cat_end = if(@cat_checks = {checks}, 'COMMIT', 'ROLLBACK')",
        "PREPARE cat_end FROM @cat_end",
        "EXECUTE cat_end",
        "ROLLBACK",
        "SET autocommit = if(@cat_end = 'COMMIT', 'ON', coalesce(@cat_why, 'Nothing was changed: a check failed'))",
    )
    fail_if = "DO if({condition}, @cat_why := coalesce(@cat_why, {why}), @cat_checks := @cat_checks + 1)"
    outlives_errors, in_transaction = True, "@cat_checks >= 0"  # A client that connects again has lost it.
    around_respelling = ("SET foreign_key_checks = 0", "SET foreign_key_checks = 1")
    advance_sequence = ("DO if(@cat_why IS NULL, setval({name}, {highest}), 0)",)
    one_row = " FROM DUAL"
    typed, utc = "{0}", ""
    odd_types = r"(float|double)\(.*"

    def stored(self, value: Value, column: TableColumn) -> Value:
        bare, sizes = self.dialect.bare_type(column.type_name), column.type_name.partition("(")[2]
        if column.kind is not TypeKind.TEXT and (value is NAN or (type(value) is Decimal and not value.is_finite())):
            raise UnfitError
        if bare in ("enum", "set"):
            return _as_members(value, sizes, is_set=bare == "set")
        if bare == "year" and value not in (0, *range(1901, 2156)):  # It would take 20 for 2020.
            raise UnfitError
        if bare == "bit" and isinstance(value, Bits):
            return Bits(value.digits.zfill(int(sizes[:-1])))
        if bare == "bit" and not isinstance(value, int):  # It would take text for its bytes.
            raise UnfitError
        if column.kind is TypeKind.FLOAT and isinstance(value, Decimal) and (scale := re.search(r",(\d+)", sizes)):
            value = value.quantize(Decimal(1).scaleb(-int(scale[1])), context=EXACT)
        return super().stored(value, column)

    def number_writer(self, field: Field) -> Writer:
        if field.kind is TypeKind.FLOAT and self.dialect.is_single(field.type_name):
            return lambda value: f"cast({self.dialect.literal(float(value))} as float)"
        usual = super().number_writer(field)
        return lambda value: usual(value) or self.dialect.literal(value)

    def writer(self, field: Field, value_type: type) -> Writer:
        if value_type is Bits:
            return text_of
        if issubclass(value_type, tuple) and self.dialect.bare_type(field.type_name) == "set":
            text = super().writer(field, str)
            return lambda members: text(",".join(map(text_of, members)))
        return super().writer(field, value_type)

    def equals(self, written: str, field: Field, value_type: type) -> str:
        if field.kind is TypeKind.JSON:
            return f"{self.predicates.exact_text.format(field.sql)} = {written}"
        return super().equals(written, field, value_type)


def _as_members(value: Value, listed: str, *, is_set: bool) -> Value:
    """An ENUM or a SET takes a member in any spelling and order, or its number, and gives back its own."""
    members = [each.replace("''", "'").replace("\\\\", "\\") for each in re.findall("'((?:[^']|'')*)'", listed)]
    if isinstance(value, tuple) and is_set:
        return tuple(each for each in members if each in value)
    text = text_of(value)
    if text in members:
        return text
    given = text.casefold().split(",") if is_set else [text.casefold()]
    if not is_set and given[0] not in map(str.casefold, members):
        raise UnfitError
    return ",".join(each for each in members if each.casefold() in given)


class MySqlCatalog(Catalog):
    star_omits_columns = True
    default_schema_sql = "select database()"
    tables_sql = f"{Catalog.tables_sql} and table_type <> 'SEQUENCE'"
    columns_sql = Catalog.columns_sql.replace("data_type", "column_type")
    # An index on the start of a column does make the whole column unique.
    keys_sql = """
        select table_name, index_name, if(index_name = 'PRIMARY', 'P', 'U') as kind, seq_in_index, column_name,
            null as to_schema, null as to_table, null as to_column
        from information_schema.statistics where table_schema = {schema} and non_unique = 0
        union all
        select table_name, constraint_name, 'F', ordinal_position, column_name,
            referenced_table_schema, referenced_table_name, referenced_column_name
        from information_schema.key_column_usage where table_schema = {schema} and referenced_table_name is not null
    """
    # - Without unique_checks InnoDB takes repeats into any key but the primary one, by which it stores the rows.
    # - A partition can be exchanged without validation, and a table with versions keeps more in its key than it shows.
    # - A zero date IS NULL in a column that is NOT NULL. Other character sets have several codes for one character.
    _OWN: ClassVar[str] = "table_schema = {schema} and table_name = {table}"
    guarantees_sql = f"""
        select what, '' as key_name, column_name from (
            select 'can_be_probed' as what, null as column_name
            union all
            select 'not_null', column_name from information_schema.columns
            where {_OWN} and is_nullable = 'NO' and data_type not in ('date', 'datetime', 'timestamp')
                and coalesce(generation_expression, '') = ''
            union all
            select 'unique', if(column_name in (
                select column_name from information_schema.columns where {_OWN} and (
                    data_type regexp '^((tiny|small|medium|big)?int|decimal|date|datetime|(var)?binary|uuid)$'
                    or data_type in ('char', 'varchar') and character_set_name regexp '^(utf8|latin1)'
                )
            ), column_name, null)
            from information_schema.statistics where {_OWN} and index_name = 'PRIMARY' and not exists (
                select 1 from information_schema.tables where {_OWN} and create_options like '%partitioned%'
            )
            union all
            select 'indexed', column_name from information_schema.statistics
            where {_OWN} and seq_in_index = 1 and index_type = 'BTREE' and column_name in (
                select column_name from information_schema.columns
                where {_OWN} and data_type in ('date', 'datetime', 'timestamp')
            )
        ) facts
        where exists (
            select 1 from information_schema.tables where {_OWN} and table_type = 'BASE TABLE' and engine = 'InnoDB'
        )
    """

    def omits_tables(self, schema: str | None = None) -> bool:
        """Only an account that may read the whole schema is told that a table is not there."""
        return self._is_denied(schema, "cat_airflow_asks_for_no_such_table")

    def restrictions(self, schema: str | None = None, table: str | None = None) -> list[Restriction]:
        """The catalog leaves out a column that is not granted, so the server is asked for all of them."""
        if table is None and not self.omits_tables(schema):  # A refused query costs its connection.
            return []
        found = []
        for name, _ in sorted(self._rows(self.tables_sql, schema, table)):
            if self._is_denied(schema, name):
                found.append(Restriction(name, Hidden.COLUMNS))
        return found

    def _is_denied(self, schema: str | None, table: str) -> bool:
        try:
            self._ask(f"select * from {self.dialect.quote(schema, table)} limit 0")
        except SourceError as failure:
            if not failure.blames_query:
                raise
            return has_code(failure.error, _DENIED)
        return False


class MySqlSettings(Settings):
    extras: ClassVar[Mapping[str, str]] = {
        "sslmode": "ssl_mode",
        **dict.fromkeys(("connecttimeout", "connectiontimeout"), "connect_timeout"),
    }
    ignored = (
        rf"{TUNING}|trustservercertificate|char(acter)?set|allowuservariables|allowpublickeyretrieval"
        "|(allow|convert)zerodatetime|treattinyasboolean"
    )

    def finish(self, found: Fields) -> None:
        if "ssl_mode" in found["extra"]:
            mode = squash(found["extra"]["ssl_mode"]).replace("-", "")
            renamed = {"none": "DISABLED", "verifyca": "VERIFY_CA", "verifyfull": "VERIFY_IDENTITY"}
            found["extra"]["ssl_mode"] = renamed.get(mode, mode.upper())


class MySql(Engine):
    name = "mysql"
    title = "MySQL"
    connection_types = ("mysql",)
    hook = "airflow.providers.mysql.hooks.mysql.MySqlHook"
    odbc_names = "MySQL|MariaDB"
    requirement = "cat-airflow[mysql]"
    source = MySqlSource
    dialect = MySqlDialect(MySqlSource.syntax)
    predicates = MySqlPredicates
    catalog = MySqlCatalog
    changes = MySqlChanges
    publisher = MySqlPublisher
    common_forms = MySqlForms
    can = frozenset(Can) - {Can.NUMBER_ROWS}
    settings = MySqlSettings()
    pushdown_caveat = (
        "MySQL takes longer to hash a row than to send it, so streaming is faster unless the network is slow"
    )
    schema_is_database = True

    def new_hook(self, connection: Any, params: Mapping[str, Any]) -> Any:
        # Its hook would ignore the name that the others take.
        renamed = {"schema" if name == "database" else name: value for name, value in params.items()}
        return super().new_hook(connection, renamed)
