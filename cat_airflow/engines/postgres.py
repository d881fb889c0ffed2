"""PostgreSQL, through ``COPY … TO STDOUT`` in a read-only transaction."""

import re
import select
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import psycopg
from psycopg import pq
from psycopg.rows import tuple_row

from cat_airflow.reading import parse
from cat_airflow.reading.lines import Parser
from cat_airflow.reading.rowset import Batch, Column, Kind
from cat_airflow.reading.source import NO_RESULT, Source
from cat_airflow.reading.values import Json, Value
from cat_airflow.spec.errors import CatTestError

_TYPES: dict[str, tuple[Kind, Parser]] = {
    **dict.fromkeys(("int2", "int4", "int8", "oid"), (Kind.NUMBER, int)),
    **dict.fromkeys(("numeric", "money"), (Kind.NUMBER, parse.decimal)),
    "float4": (Kind.NUMBER, parse.single),
    "float8": (Kind.NUMBER, parse.double),
    "bool": (Kind.NUMBER, parse.flag),
    "bit": (Kind.ANY, partial(int, base=2)),  # A number, but one that prints unlike any other
    **dict.fromkeys(("text", "varchar"), (Kind.TEXT, str)),
    "bpchar": (Kind.TEXT, lambda text: text.rstrip(" ")),
    **dict.fromkeys(("date", "timestamp", "timestamptz"), (Kind.INSTANT, parse.moment)),
    **dict.fromkeys(("time", "timetz", "interval"), (Kind.CLOCK, parse.span)),
    "uuid": (Kind.UUID, parse.uuid),
    **dict.fromkeys(("json", "jsonb"), (Kind.JSON, Json)),
    "bytea": (Kind.BINARY, lambda text: bytes.fromhex(text[2:])),
}
#: Casts that make a column print as it does on other servers, whatever this one's locale and time zone.
_SPELLINGS = {
    "bool": "{}::int",
    "bpchar": "{}::text",
    "money": "{}::numeric",
    "money[]": "{}::numeric[]",
    "timestamptz": "{} at time zone 'UTC'",
}
_SESSION = """
    set transaction read only;
    set local datestyle = iso;
    set local intervalstyle = postgres;
    set local extra_float_digits = 3;
    set local bytea_output = hex;
    set local client_encoding = utf8;
    set local idle_in_transaction_session_timeout = 0
"""
_TYPE_NAMES = """
    select t.oid::int8, coalesce(coalesce(base.typname, item.typname) || '[]', t.typname::text)
    from pg_catalog.pg_type t
    left join pg_catalog.pg_type item on item.typarray = t.oid and item.typdelim = ','
    left join pg_catalog.pg_type base on base.oid = item.typbasetype
    where t.oid = any(%s::oid[])
"""
_ARRAY_TOKEN = re.compile(r'[{}]|"(?:[^"\\]|\\.)*"|[^,{}]+', re.DOTALL)
_CHUNK_BYTES = 1 << 18
_POLL_MILLISECONDS = 20


def spelled(column: Column, name: str) -> str:
    """SQL for a column's value that means the same on any server."""
    known = column.type_name in _TYPES
    return _SPELLINGS.get(column.type_name, "{}" if known else "{}::text").format(name)


class PostgresSource(Source):
    single = True
    fetch_rows = 1 << 20  # `fetch` counts bytes itself.

    def connect(self) -> None:
        self.connection = self.hook.get_conn()
        if not isinstance(self.connection, psycopg.Connection):
            # Beside SQLAlchemy 1.4 the hook uses psycopg2, whose COPY cannot be read a piece at a time.
            settings = {**self.connection.info.dsn_parameters, "password": self.connection.info.password}
            self.connection.close()
            known = {option.keyword.decode() for option in pq.Conninfo.get_defaults()}
            self.connection = psycopg.connect(**{name: settings[name] for name in settings.keys() & known})
        self.connection.autocommit = False
        self.connection.row_factory = tuple_row
        self.connection.prepare_threshold = None
        self.in_lines = self.statement.is_select  # COPY does not take SHOW or EXPLAIN.
        self._copying = False

    def new_cursor(self) -> Any:
        return psycopg.ClientCursor(self.connection)

    def execute(self) -> list[Column]:
        self.connection.execute(_SESSION)
        self._watch_for_dead_client()
        if not self.in_lines:
            return super().execute()
        sql = self.new_cursor().mogrify(self.statement.sql, self.parameters)
        columns = self._describe(sql)
        names = [f"c{at}" for at in range(len(columns))]
        cells = [
            _SPELLINGS.get(column.type_name, "{}").format(name) for column, name in zip(columns, names, strict=True)
        ]
        if cells != names or self.at_most:
            # A subquery keeps its order when nothing is joined to it.
            limit = f" limit {self.at_most}" if self.at_most else ""
            sql = f"select {', '.join(cells)} from ({sql}\n) cat_rows ({', '.join(names)}){limit}"
        self.connection.pgconn.send_query(f"copy ({sql}\n) to stdout".encode())
        self._result(pq.ExecStatus.COPY_OUT)
        self._copying = True
        return columns

    def _watch_for_dead_client(self) -> None:
        """From version 14 the server can end a query whose client was killed outright, on most systems."""
        if self.connection.info.server_version >= 140000:
            try:
                with self.connection.transaction():
                    self.connection.execute("set local client_connection_check_interval = 1000")
            except psycopg.errors.InvalidParameterValue:
                pass

    def _describe(self, sql: str) -> list[Column]:
        pgconn = self.connection.pgconn
        pgconn.send_prepare(b"", sql.encode())
        self._result(pq.ExecStatus.COMMAND_OK)
        pgconn.send_describe_prepared(b"")
        result = self._result(pq.ExecStatus.COMMAND_OK)
        if not result.nfields:
            raise CatTestError(NO_RESULT)
        oids = [result.ftype(at) for at in range(result.nfields)]
        type_names = dict(self.connection.execute(_TYPE_NAMES, [oids]))
        return [_column(result.fname(at).decode(), type_names[oid]) for at, oid in enumerate(oids)]

    def fetch(self, size: int) -> Batch:
        if not self.in_lines:
            return super().fetch(128) if self.cursor.description else []
        chunk = bytearray()
        next_line = self.connection.pgconn.get_copy_data
        while self._copying and len(chunk) < _CHUNK_BYTES:
            length, line = next_line(1)
            while length > 0:  # Until libpq's buffer is empty
                chunk += line
                length, line = next_line(1)
            if length < 0:
                self._copying = False
                self._result(pq.ExecStatus.COMMAND_OK)
            elif not self._receive() and chunk:
                break
        return chunk.decode().split("\n")[:-1]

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

    def _result(self, expected: pq.ExecStatus) -> Any:
        """Wait for the answer to the last command."""
        pgconn = self.connection.pgconn

        def wait() -> Any:
            while pgconn.is_busy():
                self._receive()
            return pgconn.get_result()

        result = wait()
        if result.status != expected:
            raise psycopg.errors.error_from_result(result)
        if expected != pq.ExecStatus.COPY_OUT:
            wait()
        return result

    def cancel(self) -> None:
        self.connection.cancel_safe(timeout=2)

    def close(self) -> None:
        self.connection.close()  # The server rolls back.


def _column(name: str, type_name: str) -> Column:
    kind, parser = _TYPES.get(type_name.removesuffix("[]"), (Kind.TEXT, str))
    if type_name.endswith("[]"):
        return Column(name, Kind.ANY, type_name, partial(_array, parser))
    return Column(name, kind, type_name, parser)


def _array(parse_item: Callable[[str], Value], text: str) -> Value:
    open_arrays: list[list[Value]] = [[]]
    for token in _ARRAY_TOKEN.findall(text, text.index("{")):
        if token == "{":
            open_arrays.append([])
        elif token == "}":
            finished = tuple(open_arrays.pop())
            open_arrays[-1].append(finished)
        elif token.startswith('"'):
            open_arrays[-1].append(parse_item(re.sub(r"\\(.)", r"\1", token[1:-1])))
        else:
            open_arrays[-1].append(None if token == "NULL" else parse_item(token))
    return open_arrays[0][0]
