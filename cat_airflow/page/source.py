"""The history that the page reads. Without the connection it is a private one, which the importer alone fills."""

import logging
import sqlite3
import threading
from functools import cache, partial
from time import monotonic
from typing import NamedTuple

from sqlalchemy import create_engine
from sqlalchemy.pool import QueuePool

from cat_airflow.history.connection import open_history
from cat_airflow.history.store import History
from cat_airflow.page.importer import Importer

#: How long to go without a history before looking for its connection again.
_RETRY_SECONDS = 15


class Source(NamedTuple):
    """A history, with the importer that feeds it."""

    importer: Importer
    #: Whether it is the one that tasks write to and read from.
    is_shared: bool
    is_down: bool = False

    @property
    def history(self) -> History:
        return self.importer.history


class Sources:
    """Finds the source for each view. A history that is down gives way to the private one."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._shared: Importer | None = None
        self._is_down = False
        self._next_look = 0.0

    def current(self) -> Source:
        with self._lock:
            try:
                if self._shared:
                    _ = self._shared.history.pruned_before  # It shows that the database answers.
                elif monotonic() >= self._next_look:
                    self._next_look, self._is_down = monotonic() + _RETRY_SECONDS, False
                    history = open_history(is_pooled=True)
                    self._shared = Importer(history) if history else None
            except Exception:
                logging.getLogger(__name__).exception("The history is down.")
                self._shared, self._is_down, self._next_look = None, True, monotonic() + _RETRY_SECONDS
            return Source(self._shared or _private(), self._shared is not None, self._is_down)


@cache
def _private() -> Importer:
    """SQLite keeps a database without a name in a file that is gone however the process ends. It has one connection."""
    connect = partial(sqlite3.connect, "", check_same_thread=False)
    engine = create_engine("sqlite://", creator=connect, poolclass=QueuePool, pool_size=1, max_overflow=0)
    return Importer(History(engine))
