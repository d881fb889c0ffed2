"""The tables that one run has loaded from files. Parsing a DAG imports this, and so Arrow is imported late."""

import threading
from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING

from cat_airflow.spec.file_settings import FileSettings

if TYPE_CHECKING:
    from cat_airflow.reading.files.sheets import Sheet
    from cat_airflow.reading.files.typed_table import TypedTable

#: Each holds a file open. The one that was used longest ago makes room.
_MOST_KEPT = 100


class LoadedTables:
    """Each table is loaded once, unless one of its files changes."""

    def __init__(self) -> None:
        self._tables: dict[Hashable, tuple[Hashable, TypedTable]] = {}
        self._lock = threading.Lock()

    def table(self, sheets: Sequence["Sheet"], settings: FileSettings, pulse: Callable[[], None]) -> "TypedTable":
        from cat_airflow.reading.files.typed_table import load_table

        name = (tuple((str(sheet.path), sheet.name) for sheet in sheets), repr(settings))
        version = tuple((stat.st_size, stat.st_mtime) for stat in (sheet.path.stat() for sheet in sheets))
        while not self._lock.acquire(timeout=0.1):  # Another test may be loading the same file.
            pulse()
        try:
            known = self._tables.pop(name, None)
            if not known or known[0] != version:
                known = version, load_table(sheets, settings, pulse)
            self._tables[name] = known
            if len(self._tables) > _MOST_KEPT:
                del self._tables[next(iter(self._tables))]
            return known[1]
        finally:
            self._lock.release()
