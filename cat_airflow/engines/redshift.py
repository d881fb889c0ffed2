"""Redshift, through a cursor on the server. Its driver holds all that a statement returns, and has no cancel."""

import re
import uuid
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from datetime import timedelta
from typing import Any, ClassVar

from cat_airflow.engines.catalog import Catalog
from cat_airflow.engines.changes import Changes
from cat_airflow.engines.dialect import Dialect, TypeKind
from cat_airflow.engines.engine import CONNECT_SECONDS, Can, Engine
from cat_airflow.engines.predicates import Predicates
from cat_airflow.engines.publishers.redshift import RedshiftPublisher
from cat_airflow.engines.side_effects import SideEffects
from cat_airflow.reading import parse, ticks
from cat_airflow.reading.columns import Batch, Column, Kind, Parser
from cat_airflow.reading.source import USUAL_INTERRUPTIONS, Convert, Source, to_rows, unpadded
from cat_airflow.reading.tag import APPLICATION, COMMENT_FIRST
from cat_airflow.reading.tokens import Syntax, in_quotes
from cat_airflow.reading.values import Json, Value, from_python, from_single, text_of


def _interval(value: Any) -> Value:
    if isinstance(value, timedelta):
        return value
    months, days, microseconds = (getattr(value, part, 0) or 0 for part in ("months", "days", "microseconds"))
    return parse.span(f"{months} months {days} days {text_of(ticks.clock(6, microseconds))}")


#: By the type's OID. These are asked for as text, and this reads it. The driver's own objects round a decimal to 28
#: digits, and bend a time of day, a date before 1582 and a timestamp after 9999.
_AS_TEXT: dict[int, tuple[str, Kind, Parser]] = {
    1700: ("numeric", Kind.NUMBER, parse.decimal),
    **dict.fromkeys((19, 25, 1043), ("varchar", Kind.TEXT, str)),
    1042: ("char", Kind.TEXT, unpadded),
    1082: ("date", Kind.INSTANT, parse.moment),
    1114: ("timestamp", Kind.INSTANT, parse.moment),
    1184: ("timestamptz", Kind.INSTANT, parse.moment),
    1083: ("time", Kind.CLOCK, parse.span),
    1266: ("timetz", Kind.CLOCK, parse.span),
    4000: ("super", Kind.JSON, Json),
    6551: ("varbyte", Kind.BINARY, bytes.fromhex),
}
_AS_OBJECTS: dict[int, tuple[str, Kind, Convert | None]] = {
    16: ("boolean", Kind.NUMBER, None),
    20: ("bigint", Kind.NUMBER, None),
    21: ("smallint", Kind.NUMBER, None),
    23: ("integer", Kind.NUMBER, None),
    700: ("real", Kind.NUMBER, from_single),
    701: ("double precision", Kind.NUMBER, from_python),
    **dict.fromkeys((1186, 1188, 1190), ("interval", Kind.CLOCK, _interval)),
}


class RedshiftSource(Source):
    tagging = COMMENT_FIRST
    syntax = Syntax("redshift")
    single = True
    several_results = False
    fetch_rows = 1000  # The most that a cluster of one node allows
    reuses_connections = True
    interruptions = "OperationalError|InterfaceError"
    #: What ends this query on a borrowed connection.
    _leaving = ""

    def log_in(self) -> Any:
        from redshift_connector.utils.type_utils import FC_TEXT, text_recv

        connection = self.hook.get_conn()
        if connection._usock.gettimeout() == CONNECT_SECONDS:  # The driver would hold every query to it too.
            connection._usock.settimeout(None)
        connection.redshift_types.update(dict.fromkeys(_AS_TEXT, (FC_TEXT, text_recv)))
        connection.autocommit = True  # So that the transaction is ours to open
        connection.cursor().execute("set datestyle to 'ISO'")
        return connection

    def socket_number(self) -> int:
        return int(self.connection._usock.fileno())

    def begin(self) -> None:
        # The driver remembers a statement's columns by its text, so no two cursors may have one name.
        self._name = f"cat_{uuid.uuid4().hex}"
        self.cursor = self.connection.cursor()
        if not self.is_borrowed:
            self.cursor.execute("begin read only")
        (self._process,) = self.cursor.execute("select pg_backend_pid()").fetchone()

    def give_back(self) -> None:
        """A session can have only one cursor open."""
        leaving, self._leaving = self._leaving, ""
        if leaving:
            with suppress(Exception):  # After an error, that error is the one to tell, and the transaction is over.
                self.cursor.execute(leaving)

    def execute(self) -> list[Column]:
        if not self.statement.is_select:
            return super().execute()
        if self.is_borrowed:
            self.cursor, self._leaving = self.new_cursor(), f"close {self._name}"
            if not self.connection.in_transaction:  # A cursor needs one.
                self._leaving = "rollback"
                self.cursor.execute("begin read only")
        sql = self.without_rows() if self.columns_only else self.statement.sql
        self.run(f"declare {self._name} cursor for {sql}")
        self._first = self._forward(1)
        columns, self.converters = zip(*map(self.typed_column, self.cursor.description), strict=True)
        return list(columns)

    def typed_column(self, entry: Sequence[Any]) -> tuple[Column, Convert | None]:
        if entry[1] in _AS_TEXT:
            type_name, kind, parser = _AS_TEXT[entry[1]]
            return Column(entry[0], kind, type_name, parser), None
        type_name, kind, convert = _AS_OBJECTS.get(entry[1], (f"type {entry[1]}", Kind.ANY, from_python))
        return Column(entry[0], kind, type_name), convert

    def fetch(self, size: int) -> Batch:
        if not self.statement.is_select:
            return super().fetch(size)
        rows, self._first = self._first or self._forward(size), ()
        return to_rows(rows, self.converters)

    def _forward(self, rows: int) -> Sequence[Any]:
        return tuple(self.cursor.execute(f"fetch forward {rows:d} from {self._name}").fetchall())

    def cancel(self) -> None:
        with closing(self.hook.get_conn()) as other:
            other.cursor().execute(f"select pg_cancel_backend({int(self._process)})")

    def is_interruption(self, error: BaseException) -> bool:
        """The driver gives the server's fields as they came, in which C is the SQLSTATE."""
        fields = error.args[0] if error.args and isinstance(error.args[0], dict) else {}
        if "C" in fields:
            return bool(re.fullmatch(USUAL_INTERRUPTIONS, fields["C"]))
        return super().is_interruption(error)

    def end(self) -> None:
        self.cursor.execute("rollback")

    def close(self) -> None:
        self.connection.close()  # The server rolls back.


class RedshiftDialect(Dialect):
    casts_to_any_type = True
    chance = "random()"
    placeholders = ("%s", None)
    doubles_percent = False  # The driver leaves a % in quotes alone.
    own_types: ClassVar[Mapping[TypeKind, str]] = {TypeKind.JSON: "super", TypeKind.BINARY: "binary varying"}
    # Text of no type yet suits a timestamp with a zone and one without, whatever the session's zone.
    timestamp_literal = "'{}+00'"
    bytes_literal = "from_hex('{}')"
    # Its own = ignores trailing spaces, and in some databases letter case.
    exact_text = ("md5({})", "octet_length({})")

    def text(self, value: str) -> str:
        """With doubled quotes, because the driver looks for placeholders without knowing of \\'."""
        return in_quotes(value.replace("\\", "\\\\"))


class RedshiftPredicates(Predicates):
    as_float = "{0}::float8"  # A product would stay a DECIMAL, which ln refuses.
    exact_text = "(md5({0}) || octet_length({0}))"
    orders_text = False
    start = "substring({0}, 1, {1})"  # SUBSTR runs only on the leader node, so it cannot read a table.
    is_nan = "{0} = 'NaN'"


class RedshiftSideEffects(SideEffects):
    auto_fills_sql = """
        select column_name, 'sequence', '' from svv_columns
        where table_schema = {schema} and table_name = {table} and column_default like '%identity%(%'
    """


class RedshiftChanges(Changes):
    side_effects = RedshiftSideEffects
    json, json_text = "json_parse({0})", "json_serialize({0})"


class RedshiftCatalog(Catalog):
    """Redshift does not enforce keys, so it lists none."""

    default_schema_sql = "select current_schema()"
    # Unlike information_schema, these also have external tables, and the columns of late-binding views.
    tables_sql = """
        select table_name, table_type from svv_tables
        where table_schema = {schema} and table_catalog = current_database()
    """
    columns_sql = """
        select table_name, ordinal_position, column_name, data_type,
            case when is_nullable = 'NO' then 0 else 1 end as nullable,
            character_maximum_length, numeric_precision, coalesce(numeric_scale, datetime_precision) as scale
        from svv_columns where table_schema = {schema} and table_catalog = current_database()
    """


class Redshift(Engine):
    name = "redshift"
    title = "Redshift"
    connection_types = ("redshift",)
    hook = "airflow.providers.amazon.aws.hooks.redshift_sql.RedshiftSQLHook"
    odbc_names = "(Amazon )?Redshift"
    requirement = "apache-airflow-providers-amazon"
    source = RedshiftSource
    dialect = RedshiftDialect(RedshiftSource.syntax)
    predicates = RedshiftPredicates
    catalog = RedshiftCatalog
    changes = RedshiftChanges
    publisher = RedshiftPublisher
    can = frozenset({Can.STREAM, Can.CANCEL, Can.READ_ONLY, Can.GROUP_EXACTLY, Can.SPLIT_BY_DATE})

    def default_extra(self) -> dict[str, Any]:
        return {"application_name": APPLICATION, "timeout": CONNECT_SECONDS}
