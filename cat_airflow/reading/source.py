"""A source runs one query on any ``DbApiHook``, through plain DB-API batches. The engines' own sources extend it.

A query's failure is told from others by its codes, which each driver keeps in a place of its own.
"""

import os
import re
import socket
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date, datetime
from decimal import Decimal
from typing import Any, ClassVar

from cat_airflow.reading.columns import Batch, Column, Kind
from cat_airflow.reading.statement import STANDARD, Statement
from cat_airflow.reading.tag import Tag
from cat_airflow.reading.tokens import Syntax
from cat_airflow.reading.values import Value, from_python
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.options import Parameters
from cat_airflow.spec.result import Cost

#: These mean on any engine that the query was stopped or the connection lost: Python's own classes and SQLSTATEs.
USUAL_INTERRUPTIONS = r"ConnectionError|TimeoutError|(08|57)\w{3}|40(001|P01)|55P03|HYT0[01]|HY008"
_CODE_ATTRIBUTES = ("sqlstate", "sqlite_errorname", "errno", "error_name", "code", "full_code")
#: How the loaders of Linux and macOS, and psycopg, say that a system library is not there.
_NO_LIBRARY = re.compile(
    r"([^\s:]+): cannot open shared object|Error loading shared library ([^\s:]+)|Library not loaded: '?([^\s']+)"
    r"|(libpq) library not found"
)
#: Makes a value of what a driver returned for a cell that is not NULL.
Convert = Callable[[Any], Value]
NO_RESULT = "The statement returned no result set. A test needs a query."
SEVERAL_RESULTS = "The statement returned more than one result set. A test judges one, so give it a single query."
_STRAY_PERCENT = "The query has parameters, so the driver takes each % for a placeholder. Write %% for a percent sign."
_PYTHON_KINDS: dict[Any, Kind] = {
    **dict.fromkeys((int, float, Decimal, bool), Kind.NUMBER),
    **dict.fromkeys((date, datetime), Kind.INSTANT),
    str: Kind.TEXT,
}
_NAMED_KINDS = {
    Kind.NUMBER: r"(tiny|small|big|u)?int(eger|\d*)|(big)?numeric|number|decimal|double|real|float\d*|bool(ean)?",
    Kind.INSTANT: r"date(time)?\d*|timestamp",
    Kind.TEXT: r"n?varchar|string",
}


class SourceError(Exception):
    """Wraps what a query raised. That text may quote data, unless the query never started."""

    def __init__(self, label: str, error: BaseException, *, started: bool, interrupted: bool = False) -> None:
        self.label, self.error, self.started = label, error, started
        #: Whether the server refused the SQL itself. If not, it timed out or was out of reach, as other SQL would be.
        self.blames_query = started and not interrupted


def has_code(error: BaseException | None, pattern: str) -> bool:
    """Tell whether a code or a class name of the error, or of one that led to it, matches the pattern."""
    while error is not None:
        for code in _codes(error):
            if re.fullmatch(pattern, code):
                return True
        error = error.__cause__
    return False


def missing_library(error: BaseException | None) -> str:
    """Say which system library a driver could not load, if that led to the error. A hook would blame the package."""
    while error is not None:
        if isinstance(error, ImportError | OSError) and (found := _NO_LIBRARY.search(str(error))):
            return (
                f"The driver is installed, but the system library {found[found.lastindex or 0]} that it needs is not. "
                "Install that with the system's package manager."
            )
        error = error.__cause__ or error.__context__
    return ""


def _codes(error: BaseException) -> list[str]:
    codes = [cls.__name__ for cls in type(error).__mro__]
    for holder in (error, *error.args[:1]):
        for attribute in _CODE_ATTRIBUTES:
            codes.append(str(getattr(holder, attribute, "")))
    if error.args and isinstance(error.args[0], dict):  # A server's own fields, of which C is the SQLSTATE
        codes.append(str(error.args[0].get("C", "")))
    if len(error.args) > 1:  # The code, and then the text
        codes.append(str(error.args[0]))
    return list(filter(None, codes))


class SocketHandle:
    """A second descriptor of a connection's socket, whose number no other socket can come to have.

    A driver that waits for a silent server cannot be cancelled. It can only have its socket shut down.
    """

    def __init__(self) -> None:
        self._descriptor: int | None = None
        self._lock = threading.Lock()

    def attach(self, descriptor: int | None) -> None:
        self.release()
        if descriptor is not None:
            self._descriptor = os.dup(descriptor)

    def release(self) -> None:
        """Let go of the socket, and leave it working."""
        with self._lock:
            if self._descriptor is not None:
                os.close(self._descriptor)
            self._descriptor = None

    def shut_down(self) -> None:
        """Make the driver's wait end in an error. This is safe from any thread."""
        with self._lock, suppress(OSError):
            if self._descriptor is not None:
                with socket.socket(fileno=os.dup(self._descriptor)) as end:
                    end.shutdown(socket.SHUT_RDWR)


class Source:
    """Runs one query and reads its rows. All methods but ``cancel`` are called from one thread."""

    syntax: ClassVar[Syntax] = STANDARD
    #: Whether a query is held to a single statement.
    single: ClassVar[bool] = False
    #: Whether a procedure or a script can return one result after another.
    several_results: ClassVar[bool] = True
    #: Whether the driver binds parameters with Python's % operator.
    binds_by_percent = False
    #: The most rows fetched at once. It bounds memory when rows suddenly get large.
    fetch_rows: ClassVar[int] = 128
    #: Whether each column's cells are all text or all bytes, but for NULL.
    prints_cells: ClassVar[bool] = False
    #: A pattern for the driver's own codes and classes of errors that mean a timeout, a kill or a lost connection.
    interruptions: ClassVar[str] = ""
    #: Whether a connection can serve one query after another, each from a thread of its own.
    reuses_connections: ClassVar[bool] = False
    #: Set before ``connect`` by a caller that keeps connections: the idle ones to this database.
    idle: list[Any] | None = None
    #: Set before ``open`` by a caller that wants the columns and no rows.
    columns_only = False
    is_borrowed = False
    #: How a statement carries its tag, for a server that keeps a log. A driver for any server may take no comment.
    tagging: ClassVar[str] = "{sql}"
    tag = Tag()

    def __init__(self, hook: Any, sql: str, parameters: Parameters | None = None, at_most: int | None = None) -> None:
        self.hook = hook
        self.statement = Statement(sql, self.syntax)
        self.statement.refuse_writing(single=self.single)
        self.parameters = parameters or None
        #: Whether only the statement's end shows that its first result was all of it.
        self.read_to_end = self.several_results and not self.statement.is_select
        #: No more rows than this will be read. A source may tell its server.
        self.at_most = None if self.read_to_end else at_most
        self.cancelled = False
        self.connection: Any = None
        self.cursor: Any = None
        self.socket_handle = SocketHandle()
        #: For each column, its conversion, or ``None`` if the driver's objects are values. Empty: ask each object.
        self.converters: Sequence[Convert | None] = ()
        self._early: Sequence[Any] = ()

    def connect(self) -> None:
        self.connection = self.idle.pop() if self.idle else self.log_in()
        self.socket_handle.attach(self.socket_number())
        self.begin()

    def log_in(self) -> Any:
        """Open a new connection."""
        connection = self.hook.get_conn()
        if self.hook.supports_autocommit:
            with suppress(Exception):  # Some ODBC drivers have no transactions to turn on.
                self.hook.set_autocommit(connection, False)
        return connection

    def log_in_to_write(self) -> Any:
        """Open a new connection that may write, and that any thread may use."""
        return self.log_in()

    def borrow(self, connection: Any) -> None:
        """Run on a connection that is in the middle of a transaction, in place of ``connect``."""
        self.connection, self.is_borrowed = connection, True
        self.begin()

    def give_back(self) -> None:
        """Leave a borrowed connection fit for its next statement, in place of ``release``."""
        if self.cursor not in (None, self.connection):
            self.cursor.close()

    def write(self, sql: str) -> None:
        """Run a statement of ours that returns no rows."""
        self.cursor = self.connection.cursor()
        self.cursor.execute(self.tagged(sql))

    def tagged(self, sql: str) -> str:
        return self.tagging.format(sql=sql, comment=self.tag.comment)

    def cost(self) -> Cost:
        """Return what the query has cost so far, as far as its answer tells. This asks the server nothing."""
        return Cost(queries=1)

    def socket_number(self) -> int | None:
        """Give the connection's file descriptor, if the driver can wait on it for ever."""
        return None

    def begin(self) -> None:
        """Make the connection ready for this query. It may have served another."""

    def open(self) -> list[Column]:
        if self.binds_by_percent and self.parameters and _has_stray_percent(self.statement.sql, self.parameters):
            raise CatTestError(_STRAY_PERCENT)
        columns = self.execute()
        order = self.statement.order([column.name for column in columns])
        return [replace(column, order=order.get(at)) for at, column in enumerate(columns)]

    def execute(self) -> list[Column]:
        self.cursor = self.new_cursor()
        self.run(self.without_rows() if self.columns_only else self.statement.sql)
        while not self.cursor.description and self.read_to_end and self.next_result():
            pass  # A script may start with statements that return nothing.
        if not self.cursor.description and self.statement.is_select:  # Some drivers learn it with the first row.
            self._early = self.cursor.fetchmany(1)
        if not self.cursor.description:
            raise CatTestError(NO_RESULT)
        typed = [self.typed_column(entry) for entry in self.cursor.description]
        self.converters = [convert for _, convert in typed]
        return [column for column, _ in typed]

    def without_rows(self) -> str:
        """SQL with the query's columns, which the engine can answer without running it."""
        return f"select * from {self.statement.unordered.nested} cat_set where 1 = 0"

    def new_cursor(self) -> Any:
        return self.connection.cursor()

    def run(self, sql: str) -> Any:
        sql = self.tagged(sql)
        # Without parameters, a % in the query is not a placeholder.
        return self.cursor.execute(sql, self.parameters) if self.parameters else self.cursor.execute(sql)

    def typed_column(self, entry: Sequence[Any]) -> tuple[Column, Convert | None]:
        """An entry of ``cursor.description`` as a column, with the conversion of its cells."""
        code = entry[1]
        kind = _PYTHON_KINDS.get(code) if isinstance(code, type) else None
        if isinstance(code, str):
            bare = code.lower().partition("(")[0]
            kind = next((kind for kind, names in _NAMED_KINDS.items() if re.fullmatch(names, bare)), None)
        scale = f" scale {entry[5]}" if len(entry) > 5 and entry[5] else ""
        return Column(str(entry[0]), kind or Kind.ANY, f"{getattr(code, '__name__', code)}{scale}"), from_python

    def fetch(self, size: int) -> Batch:
        """About ``size`` rows: tuples, a batch of ``from_arrow``, or whole lines of ``COPY`` in a ``bytearray``.

        A cell that is text goes through its column's ``parse``. No rows at all mean that the query ended well.
        """
        early, self._early = self._early, ()
        if fetched := early or self.cursor.fetchmany(size):
            return to_rows(fetched, self.converters)
        self.refuse_more_results()
        return []

    def next_result(self) -> bool:
        """Move on to the statement's next result, if there is one. This raises what the statement raised meanwhile."""
        try:
            return bool(self.cursor.nextset()) if hasattr(self.cursor, "nextset") else False
        except Exception as error:
            # DB-API's way to say that a statement never has a second result
            if isinstance(error, NotImplementedError) or type(error).__name__ == "NotSupportedError":
                return False
            raise

    def refuse_more_results(self) -> None:
        while self.several_results and self.next_result():
            if self.cursor.description:
                raise CatTestError(SEVERAL_RESULTS)

    def cancel(self) -> None:
        """Stop the query on the server. Called from another thread, again and again until the reader is done."""
        for owner, name in ((self.cursor, "cancel"), (self.connection, "cancel"), (self.connection, "interrupt")):
            if stop := getattr(owner, name, None):
                stop()
                return

    def explained(self, error: BaseException) -> BaseException:
        """Give the error that says best why the query failed."""
        return error

    def is_interruption(self, error: BaseException) -> bool:
        """Tell whether the error is a timeout, a kill or a lost connection, and so no fault of the SQL."""
        return has_code(error, f"{USUAL_INTERRUPTIONS}|{self.interruptions}")

    def raise_if_cancelled(self) -> None:
        if self.cancelled:
            raise CatTestError("The query was cancelled.")

    def release(self, *, ended_well: bool) -> None:
        """Hand the connection back for another query if that is safe, and close it otherwise."""
        self.socket_handle.release()
        if ended_well and self.idle is not None and self.reuses_connections and self.statement.is_select:
            with suppress(Exception):
                self.end()
                self.idle.append(self.connection)
                return
        self.close()

    def end(self) -> None:
        """Leave nothing of a query that has given all of its rows on the connection."""
        if self.cursor is not None:
            self.cursor.close()
        self.connection.rollback()

    def close(self) -> None:
        """Release everything. A cursor that is left open keeps its locks until it is collected."""
        with suppress(Exception):
            self.cursor.close()
        with suppress(Exception):  # Not every engine has transactions.
            self.connection.rollback()
        self.connection.close()


def to_rows(fetched: Sequence[Any], converters: Sequence[Convert | None] = ()) -> Batch:
    """A driver's rows as tuples. What only needs ``from_python`` is left for the batch, which is quicker at it."""
    rows = [tuple(row.values() if isinstance(row, dict) else row) for row in fetched]
    needed = [None if convert is from_python else convert for convert in converters]
    return list(zip(*map(each, needed, zip(*rows, strict=True)), strict=True)) if rows and any(needed) else rows


def each(convert: Convert | None, cells: Sequence[Any]) -> tuple[Value, ...]:
    """The cells of a column, or the items of an array, as values."""
    return tuple(cells) if convert is None else tuple([None if cell is None else convert(cell) for cell in cells])


def unpadded(text: str) -> str:
    """The value of a CHAR(n) cell."""
    return text.rstrip(" ")


def _has_stray_percent(sql: str, parameters: Parameters) -> bool:
    placeholder = r"%\([^)]*\)[sbt]" if isinstance(parameters, Mapping) else r"%[sbt]"
    rest, found = re.subn(placeholder, "", sql.replace("%%", ""))
    return "%" in rest or (not isinstance(parameters, Mapping) and found > len(parameters) and "'%" in sql)
