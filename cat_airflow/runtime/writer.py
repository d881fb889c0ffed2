"""The one connection on which a publish writes, and on which its checks read what it has written."""

import pickle
import re
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from time import monotonic
from typing import Any, ClassVar, Self

from cat_airflow.engines.connections import Database
from cat_airflow.engines.publishers.base import Publisher
from cat_airflow.reading.batching import read_batches
from cat_airflow.reading.columns import Batch, Column
from cat_airflow.reading.reader import Readers
from cat_airflow.reading.source import Source, SourceError, has_code
from cat_airflow.runtime.session import Session
from cat_airflow.spec.errors import CatTestError

#: How long a file may be another's before that is an Error, and how often it is asked for.
_PATIENCE_SECONDS, _RETRY_SECONDS = 600, 0.05
_SECONDS_TO_CLOSE = 5
_HELD_IN_MEMORY = 8 << 20
#: The publishers of one process share a file's locks, so they take turns here.
_TURNS: dict[str, threading.Lock] = {}


class Writer:
    """A connection that may write. All that is not committed goes when the block ends, scratch tables too."""

    def __init__(self, session: Session, database: Database, publisher: Publisher, label: str) -> None:
        self.publisher, self.own_database = publisher, database
        self._session, self._label = session, label
        self.connection: Any = None
        #: A connection runs one statement at a time.
        self.in_use = threading.Lock()
        #: Set once a statement was cut off. The server may then have ended the transaction.
        self.is_broken = False
        source = type("LentSource", (_Lent,), {"writer": self, "syntax": database.source.syntax})
        #: The database as this connection sees it.
        self.database = replace(database, source=source, identified=database.engine)
        is_a_file = database.engine.file_of(database.new_hook())
        self._turn = _TURNS.setdefault(database.place, threading.Lock()) if is_a_file else threading.Lock()

    def __enter__(self) -> Self:
        while not self._turn.acquire(timeout=_RETRY_SECONDS):
            self._session.pulse()
        return self

    def __exit__(self, *exception: object) -> None:
        self.in_use.acquire(timeout=_SECONDS_TO_CLOSE)
        self.is_broken = True
        with suppress(Exception):
            self.publisher.close(self.connection)
        self._turn.release()

    def execute(self, *statements: str) -> int:
        """Run statements of ours. Each is cancelled as a query is, and waits while a file is another's.

        Returns how many rows they changed, if the driver tells.
        """
        changed = 0
        for sql in statements:
            give_up_at = monotonic() + _PATIENCE_SECONDS
            while True:
                statement = _Statement(self, sql)
                try:
                    with self._session.sending(statement), Readers(self._session.pulse) as readers:
                        readers.start(statement, self._label).rows()
                    changed += statement.rows_changed
                    break
                except SourceError as failure:
                    if not self.is_busy(failure.error) or monotonic() > give_up_at:
                        raise
                self._session.wait(_RETRY_SECONDS)
        return changed

    def is_busy(self, error: BaseException) -> bool:
        busy = self.publisher.busy
        return has_code(error, busy) or bool(re.fullmatch(busy, f"{type(error).__name__}: {error}", re.DOTALL))


class _OnTheWriter(Source):
    """Has the engine's own source do its work on a writer's connection."""

    writer: Writer
    _working: Source | None = None

    def __init__(self, *arguments: Any) -> None:
        self._own = self.writer.own_database.source(*arguments)
        super().__init__(*arguments)

    def connect(self) -> None:
        if self.writer.connection is None:
            connection = self._own.log_in_to_write()
            if self.writer.is_broken:  # The writer has stopped waiting for it.
                connection.close()
            self.writer.connection = connection

    @contextmanager
    def _turn(self) -> Iterator[Source]:
        writer, own = self.writer, self._own
        with writer.in_use:
            self.raise_if_cancelled()
            if writer.is_broken:
                raise CatTestError("An earlier statement was cut off, which ended the transaction.")
            try:
                own.connection, own.tag = writer.connection, self.tag
                self.socket_handle.attach(own.socket_number())
                own.borrow(writer.connection)
                self._working = own
                yield own
            except BaseException as error:
                writer.is_broken |= self.cancelled or (own.is_interruption(error) and not writer.is_busy(error))
                raise
            finally:
                self._working = None
                self.socket_handle.release()

    def cancel(self) -> None:
        if self.cancelled and (working := self._working):
            self.writer.is_broken = working.cancelled = True
            working.cancel()

    def explained(self, error: BaseException) -> BaseException:
        return self._own.explained(error)

    def is_interruption(self, error: BaseException) -> bool:
        return self.writer.is_broken

    def release(self, *, ended_well: bool) -> None:
        """The connection stays the writer's."""


class _Statement(_OnTheWriter):
    columns_only = True
    rows_changed = 0

    def __init__(self, writer: Writer, sql: str) -> None:
        self.writer, self._sql = writer, sql
        super().__init__(writer.own_database.new_hook(), "select 1")

    def open(self) -> list[Column]:
        with self._turn() as own:
            own.write(self._sql)
            self.rows_changed = getattr(own.cursor, "rowcount", 0) or 0
            own.give_back()
        return []


class _Lent(_OnTheWriter):
    """Reads all of a query's rows at once, into a spool, so that other queries may run while they are being used."""

    fetch_rows: ClassVar[int] = 1 << 20

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._spool = tempfile.SpooledTemporaryFile(_HELD_IN_MEMORY)  # noqa: SIM115 - `release` closes it.

    def open(self) -> list[Column]:
        if self.writer.publisher.takes_only_selects and not self.statement.is_select:
            raise CatTestError("During a publish on this engine, a check can run only a SELECT.")
        before, after = self.writer.publisher.around_reading
        self._own.columns_only = self.columns_only  # An engine may set its session up for that.
        with self._turn() as own:
            self._write(own, before)
            try:
                columns = own.open()
                self._spool_rows(own, columns)
            finally:
                if not self.writer.is_broken:
                    own.give_back()
                    self._write(own, after)
        self._spool.seek(0)
        return columns

    def _write(self, own: Source, statements: Sequence[str]) -> None:
        for sql in statements:
            own.write(sql)
            own.give_back()
        own.cursor = None

    def _spool_rows(self, own: Source, columns: Sequence[Column]) -> None:
        rows = 0
        for batch in () if self.columns_only else read_batches(own, columns):
            pickle.dump(batch, self._spool)
            rows += len(batch)
            if self.at_most and rows > self.at_most:
                break
        pickle.dump([], self._spool)

    def fetch(self, size: int) -> Batch:
        return pickle.load(self._spool)  # Only ever what `open` wrote

    def release(self, *, ended_well: bool) -> None:
        self._spool.close()
