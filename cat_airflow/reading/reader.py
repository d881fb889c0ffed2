"""Run queries in threads of their own.

Drivers block in C, where no signal reaches them. With each query in its own thread, all start at once, and the
caller stays free to time out, be killed, and cancel them.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from queue import Empty, SimpleQueue
from time import monotonic, process_time
from typing import Any, Self

from cat_airflow.reading.batching import read_batches
from cat_airflow.reading.columns import Batch, Column
from cat_airflow.reading.process import for_another_thread, task_channel
from cat_airflow.reading.rowset import RowSet
from cat_airflow.reading.source import Source, SourceError

_BATCHES_AHEAD = 1
_TICK = 0.1
_SECONDS_TO_STOP = 4


class Reader:
    def __init__(self, source: Source, label: str, group: "Readers") -> None:
        self.rows_read = 0
        self.failure: SourceError | None = None
        #: When the first rows came: by the clock, and by the processor time of this process.
        self.began_sending: tuple[float, float] | None = None
        self._source = source
        self._label = label
        self._group = group
        self._queue: SimpleQueue[Any] = SimpleQueue()
        self._peeked: list[Any] = []
        self._room = threading.Semaphore(_BATCHES_AHEAD)
        self._running = False  # Whether the server may be working for us
        self._closing = threading.Lock()
        self._threads = [_start(self._read)]

    def rows(self) -> RowSet:
        """Waits for the query's columns."""
        columns = self._next()
        return RowSet(columns, self._batches(), self._ready)

    def _batches(self) -> Iterator[Batch]:
        while len(batch := self._next()):
            self.rows_read += len(batch)
            self._room.release()
            yield batch
        self._peeked.append([])  # The end stays ready, so that nobody waits for more.

    def _next(self) -> Any:
        self._group.pulse()
        while not self._ready(_TICK):
            self._group.pulse()
            self._group.raise_any_failure()
        item = self._peeked.pop()
        if isinstance(item, SourceError):
            raise item
        return item

    def _ready(self, seconds: float) -> bool:
        if not self._peeked:
            with suppress(Empty):
                self._peeked.append(self._queue.get(timeout=seconds))
        return bool(self._peeked)

    def _read(self) -> None:
        source, ended_well = self._source, False
        try:
            with self._group.connecting, task_channel():
                source.connect()
            self._running = True
            source.raise_if_cancelled()
            columns = source.open()
            self._running = not source.columns_only
            self._queue.put(columns)
            ended_well = source.columns_only or self._read_batches(columns)
            self._running = False
            self._queue.put([])
        except BaseException as error:
            self.failure = SourceError(
                self._label, source.explained(error), started=self._running, interrupted=source.is_interruption(error)
            )
            self._queue.put(self.failure)
        finally:
            self._cancel()
            with self._closing, suppress(Exception):
                self._running = False
                source.release(ended_well=ended_well)

    def _read_batches(self, columns: list[Column]) -> bool:
        """Tell whether the query came to its own end."""
        rows = 0
        for batch in read_batches(self._source, columns):
            self.began_sending = self.began_sending or (monotonic(), process_time())
            self._queue.put(batch)
            rows += len(batch)
            self._room.acquire()
            self._source.raise_if_cancelled()  # One fetch may make several batches.
        if self._source.at_most and rows >= self._source.at_most:
            self._cancel()
            return False
        return True

    def _cancel(self) -> None:
        with self._closing, suppress(Exception):
            if self._running:
                self._source.cancel()

    def stop(self, deadline: float) -> None:
        def insist() -> None:  # A cancel that arrives before its query does nothing.
            reader.join(0.02)
            while reader.is_alive() and monotonic() < deadline:
                self._cancel()
                reader.join(0.2)

        reader = self._threads[0]
        self._source.cancelled = True
        self._room.release()
        if reader.is_alive():
            self._threads.append(_start(insist))

    def join(self, deadline: float) -> None:
        for thread in self._threads:
            thread.join(max(0, deadline - monotonic()))
        self._source.socket_handle.shut_down()  # It is still there only if the server does not answer.


class Readers:
    """Queries that run together. Leaving the ``with`` block stops them all.

    ``pulse`` is called while waiting and between batches, and may raise to give up.
    """

    def __init__(self, pulse: Callable[[], None]) -> None:
        self.pulse = pulse
        self.all: list[Reader] = []
        # Two queries on one database take their connections in turn.
        self.connecting = threading.Lock()

    def start(self, source: Source, label: str) -> Reader:
        self.all.append(Reader(source, label, self))
        return self.all[-1]

    def raise_any_failure(self) -> None:
        """Do not wait for a slow query when another has already failed."""
        for reader in self.all:
            if reader.failure:
                raise reader.failure

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        deadline = monotonic() + _SECONDS_TO_STOP
        for reader in self.all:
            reader.stop(deadline)
        for reader in self.all:
            reader.join(deadline)


def _start(work: Callable[[], None]) -> threading.Thread:
    # A daemon, so that a driver that cannot be cancelled does not keep the process alive.
    thread = threading.Thread(target=for_another_thread(work), name="cat-airflow", daemon=True)
    thread.start()
    return thread
