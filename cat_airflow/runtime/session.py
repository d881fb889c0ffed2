"""The queries of one test: their connections, their progress, and how they are stopped."""

import logging
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import tzinfo
from math import inf
from time import monotonic, process_time
from typing import Any, NamedTuple

from cat_airflow.engines.airflow_api import redact
from cat_airflow.engines.catalog import Catalog
from cat_airflow.engines.connections import Database, Resolver, from_airflow
from cat_airflow.engines.dialect import Dialect
from cat_airflow.engines.odbc import engine_behind
from cat_airflow.message.cells import harmless
from cat_airflow.reading.columns import Column
from cat_airflow.reading.files.loaded import LoadedTables
from cat_airflow.reading.reader import Readers
from cat_airflow.reading.rowset import RowSet
from cat_airflow.reading.source import Source, SourceError, missing_library
from cat_airflow.reading.statement import Statement
from cat_airflow.reading.tag import Tag
from cat_airflow.reading.tokens import Syntax
from cat_airflow.reading.values import Row
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.options import Parameters, SetSpec
from cat_airflow.spec.result import Cost

PROGRESS_SECONDS = 15.0


class Query(NamedTuple):
    database: Database
    sql: str
    parameters: Parameters | None
    #: Names the query in errors.
    label: str
    #: The zone of its timestamps that have none, if that is not UTC.
    time_zone: tzinfo | None = None

    @property
    def statement(self) -> Statement:
        return Statement(self.sql, self.database.source.syntax)

    @property
    def dialect(self) -> Dialect:
        return self.database.engine.dialect


class StoppedError(BaseException):
    """Somebody asked for the test to stop. Like an interrupt, no fallback should catch it."""


class Session:
    """The queries of one test. Sessions that share the event ``stopped`` are all stopped by it."""

    def __init__(
        self,
        resolve: Resolver = from_airflow,
        log: logging.Logger | None = None,
        stopped: threading.Event | None = None,
        loaded: LoadedTables | None = None,
    ) -> None:
        self.log = log or logging.getLogger("cat_airflow")
        self.resolve = resolve
        self.deadline: float | None = None
        self.tag = Tag.of_this_process()
        #: Of all queries since it began to work for its latest test
        self.cost = Cost()
        self._stopped = stopped or threading.Event()
        self._loaded = loaded or LoadedTables()
        #: By its id, each frame with what it has become. A stream gives its rows only once.
        self._frames: dict[int, tuple[Any, Database]] = {}
        self._idle: dict[Database, list[Any]] | None = None
        self._readers = Readers(self.pulse)
        self._started = self._reported = monotonic()

    def stop(self) -> None:
        """Safe from another thread and from a signal handler."""
        self._stopped.set()

    @contextmanager
    def limited_to(self, seconds: float | None) -> Iterator[None]:
        """Stop the block's queries after so many seconds, or at an earlier deadline. ``None`` and 0 set no limit."""
        outer = self.deadline
        if seconds:
            self.deadline = min(monotonic() + seconds, outer or inf)
        try:
            yield
        finally:
            self.deadline = outer

    def work_for(self, test: str) -> None:
        """Have the queries from now on carry a test's name, and count their cost anew."""
        self.tag, self.cost = self.tag._replace(test=redact(test)), Cost()

    def syntax(self, spec: SetSpec) -> Syntax:
        """Return the rules of a set's SQL, without opening anything."""
        if not spec.has_connection:
            return Syntax("duckdb")
        return self.query(spec).database.source.syntax

    @contextmanager
    def keeping_connections(self) -> Iterator[None]:
        """Within the block, a query takes over the connection that an earlier one on its ``Database`` has left."""
        if self._idle is not None:
            yield
            return
        self._idle = {}
        try:
            yield
        finally:
            self._close_idle_connections()
            self._idle = None

    def _close_idle_connections(self) -> None:
        for connections in (self._idle or {}).values():
            while connections:
                with suppress(Exception):
                    connections.pop().close()

    def log_strategy(self, name: str, reason: str) -> None:
        """Log the one line that says how a test gets its verdict, and why in that way."""
        self.log.info("%s", f"Strategy: {name}, because {harmless(reason).removesuffix('.')}.")

    def wait(self, seconds: float) -> None:
        """Sleep, unless the test is stopped. No connection stays open meanwhile, since a server may drop it."""
        self._close_idle_connections()
        until = monotonic() + seconds
        while (left := min(until, self.deadline or inf) - monotonic()) > 0 and not self._stopped.wait(left):
            pass
        self._reported = monotonic()
        self.pulse()

    def query(self, spec: SetSpec, resolve: Resolver | None = None) -> Query:
        if not spec.has_connection:
            return self._query_without_connection(spec)
        label = f"the {spec.side} query, on connection {spec.conn_id!r}"
        with _before_start(label):
            database = (resolve or self.resolve)(spec.conn_id, spec.hook_params)
        return Query(self.identify(database, label), spec.query, spec.parameters, label, spec.time_zone)

    def identify(self, database: Database, label: str) -> Database:
        """Ask a driver that serves many engines which one it leads to."""
        if not (asker := database.engine.server_name):
            return database
        ((name,),) = self.answers([Query(replace(database, source=asker), "select 1", None, label)])[0]
        engine = engine_behind(name)
        return replace(database, source=engine.source, identified=engine)

    def _query_without_connection(self, spec: SetSpec) -> Query:
        from cat_airflow.engines import frames

        label = f"the {spec.side} set, from {spec.conn_id}"
        try:
            if spec.file:
                database = frames.from_file(spec.file, self._loaded, self.pulse)
            else:
                kept = self._frames.get(id(spec.data)) or (spec.data, frames.from_data(spec.data))
                _, database = self._frames[id(spec.data)] = kept
        except Exception as error:  # The rows have been looked at, so its text may quote one.
            raise SourceError(label, error, started=True) from None
        return Query(database, spec.query, spec.parameters, label, spec.time_zone)

    @contextmanager
    def read(self, queries: Sequence[Query], at_most: int | None = None) -> Iterator[list[RowSet]]:
        """Start the queries at once. They are cancelled when the block ends."""
        sources = [_source(query, at_most) for query in queries]
        with self._start(sources, queries) as sets:
            yield sets
            for source, rows in zip(sources, sets, strict=True):
                if source.read_to_end:  # A procedure may still break, or return another result.
                    deque(rows.batches, 0)

    def describe(self, queries: Sequence[Query]) -> list[Sequence[Column]]:
        """Return the columns of SELECTs, without running them."""
        sources = [_source(query, None) for query in queries]
        for source in sources:
            source.columns_only = True
        with self._start(sources, queries) as sets:
            return [rows.columns for rows in sets]

    def catalog(self, database: Database, label: str = "the catalog") -> Catalog:
        """Return the catalog of a database. An error calls its queries by ``label``."""
        engine = database.engine
        return engine.catalog(engine.dialect, lambda sql: self.answers([Query(database, sql, None, label)])[0])

    @contextmanager
    def _start(self, sources: Sequence[Source], queries: Sequence[Query]) -> Iterator[list[RowSet]]:
        self._started = self._reported = monotonic()
        if self._idle is not None:
            for source, query in zip(sources, queries, strict=True):
                source.idle = self._idle.setdefault(query.database, [])
        with self.sending(*sources), Readers(self.pulse) as self._readers:
            readers = [self._readers.start(source, query.label) for source, query in zip(sources, queries, strict=True)]
            yield [reader.rows() for reader in readers]

    @contextmanager
    def sending(self, *sources: Source) -> Iterator[None]:
        """Tag the queries that the block runs, and count their cost however they end."""
        for source in sources:
            source.tag = self.tag
        try:
            yield
        finally:
            self.cost = sum((source.cost() for source in sources), self.cost)

    @property
    def idle_seconds(self) -> tuple[float, float]:
        """How long this process has been idle since the latest queries began to send rows, and how long ago that is."""
        starts = [reader.began_sending for reader in self._readers.all if reader.began_sending]
        if not starts:
            return 0.0, 0.0
        clock, processor = max(starts)
        seconds = monotonic() - clock
        return seconds - (process_time() - processor), seconds

    def answers(self, queries: Sequence[Query], at_most: int | None = None) -> list[list[Row]]:
        """Return the rows of queries whose results are small."""
        with self.read(queries, at_most) as sets:
            return [list(rows.decoded()) for rows in sets]

    def pulse(self) -> None:
        now = monotonic()
        if self._stopped.is_set():
            raise StoppedError("The test was stopped before it had a verdict.")
        if self.deadline and now > self.deadline:
            raise StoppedError("The test ran past its timeout.")
        if now - self._reported >= PROGRESS_SECONDS:
            self._reported = now
            counts = [reader.rows_read for reader in self._readers.all]
            read = ", ".join(f"{count:,} {side}" for count, side in zip(counts, ("first", "second"), strict=False))
            seconds = now - self._started
            self.log.info("%s", f"Rows read after {seconds:.0f} s: {read} ({sum(counts) / seconds:,.0f} rows/s)")


def _source(query: Query, at_most: int | None) -> Source:
    with _before_start(query.label):
        return query.database.source(query.database.new_hook(), query.sql, query.parameters, at_most)


@contextmanager
def _before_start(label: str) -> Iterator[None]:
    try:
        yield
    except SourceError:  # From a query that lists data sources
        raise
    except Exception as error:
        raise SourceError(label, error, started=False) from None


def explain(error: BaseException, *, private: bool) -> str:
    """Say what went wrong. If ``private``, without any text from a driver, which may quote a value."""
    where, started = "", True
    if isinstance(error, SourceError):
        where, started, error = f"{error.label}: ", error.started, error.error
    if isinstance(error, CatTestError | StoppedError):
        return f"{where}{error}"
    if lacking := missing_library(error):
        return f"{where}{lacking}"
    name = type(error).__name__
    if not (private and started):
        return f"{where}{name}: {str(error).strip()}"
    codes = [getattr(error, attribute, None) for attribute in ("sqlstate", "sqlite_errorname")]
    code = next(filter(None, [*codes, *(arg for arg in error.args[:1] if isinstance(arg, int))]), None)
    return (
        f"{where}{name}{f' {code}' if code else ''}. Its text is withheld, because it may quote a value "
        "that maximum_errors_logged: 0 or mask_columns keeps hidden."
    )


def error_text(error: BaseException, *, private: bool = False) -> str:
    """Explain an exception in text that is fit to show. The exception itself goes no further: it may quote data."""
    return harmless(redact(explain(error, private=private)), keep_lines=True)
