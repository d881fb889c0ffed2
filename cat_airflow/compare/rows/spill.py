"""Lists of rows that move to disk past a memory budget, and sorting them there."""

import heapq
import os
import pickle
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal
from itertools import chain
from operator import itemgetter, length_hint
from types import NoneType
from typing import IO, Any

from cat_airflow.spec.errors import CatTestError

#: Bytes that one structure may hold. A handful are alive at a time.
BUDGET = 24 << 20
_FAN_IN = 128
_WITHOUT_LENGTH = frozenset({NoneType, bool, int, Decimal, date, datetime})


class Workspace:
    """The memory budget and the spill file of one comparison.

    The file has no name, so nobody else can open it and it is gone however the process ends.
    ``pulse`` is called between pieces of work, and may raise to stop it.
    """

    def __init__(self, pulse: Callable[[], None] = lambda: None, budget: int | None = None) -> None:
        self.budget = BUDGET if budget is None else budget
        self.pulse = pulse
        self._file: IO[bytes] | None = None

    def write(self, rows: Any) -> tuple[int, int]:
        self.pulse()
        try:
            self._file = self._file or tempfile.TemporaryFile(prefix="cat-airflow-")  # noqa: SIM115
            offset = self._file.tell()
            pickle.dump(rows, self._file, pickle.HIGHEST_PROTOCOL)
            self._file.flush()
        except OSError as error:
            raise CatTestError(
                f"Unpaired rows did not fit on the disk, in {tempfile.gettempdir()}: {error.strerror}. Make room, "
                "point TMPDIR at a larger disk, or order both queries by the key."
            ) from None
        return offset, self._file.tell() - offset

    def read(self, offset: int, size: int) -> Any:
        self.pulse()
        assert self._file
        return pickle.loads(os.pread(self._file.fileno(), size, offset))

    def close(self) -> None:
        if self._file:
            with suppress(OSError):  # A full disk refuses the last buffer once more.
                self._file.close()


def weigh(rows: Sequence[Sequence[Any]]) -> int:
    """Roughly the bytes of memory that these rows take."""
    cells = list(chain.from_iterable(rows))
    weight = 70 * (len(cells) + len(rows))
    for cell in [cell for cell in cells if type(cell) not in _WITHOUT_LENGTH]:
        weight += length_hint(cell) + (weigh([cell]) if isinstance(cell, tuple) else 0)
    return weight


class Spool:
    """An append-only list of rows that keeps at most a share of the budget in memory."""

    def __init__(self, space: Workspace, rows: Iterable[Any] = (), share: int = 8) -> None:
        self.weight = 0
        self._space = space
        self._room = space.budget // share
        self._stored: list[tuple[int, int]] = []
        self._stored_weight = 0
        self._tail: list[Any] = []
        self._length = 0
        for row in rows:
            self.extend([row])

    def extend(self, rows: list[Any], weight: int | None = None) -> None:
        self._tail += rows
        self._length += len(rows)
        self.weight += weigh(rows) if weight is None else weight
        if self.weight - self._stored_weight > self._room:
            self.flush()

    def flush(self) -> None:
        self._stored.append(self._space.write(self._tail))
        self._tail, self._stored_weight = [], self.weight

    def batches(self) -> Iterator[list[Any]]:
        for place in self._stored:
            yield self._space.read(*place)
        yield self._tail

    def __iter__(self) -> Iterator[Any]:
        return chain.from_iterable(self.batches())

    def __len__(self) -> int:
        return self._length


def sort(space: Workspace, rows: Iterable[Any], key: Callable[[Any], Any]) -> Iterator[tuple[Any, Any]]:
    """Yield each row with its key, in the order of the keys. It is an external merge sort, in bounded memory."""
    by_key = itemgetter(0)

    def store(entries: Iterable[tuple[Any, Any, int]]) -> Spool:
        run = Spool(space, share=4 * _FAN_IN)
        for entry in entries:
            run.extend([entry], entry[2])
        run.flush()
        return run

    runs: list[Iterable[tuple[Any, Any, int]]] = []
    entries, weight = [], 0
    for row in rows:
        entries.append((key(row), row, 2 * weigh([row])))  # The key may be as large as the row.
        weight += entries[-1][2]
        if weight > space.budget:
            runs.append(store(sorted(entries, key=by_key)))
            entries, weight = [], 0
    entries.sort(key=by_key)
    if not runs:
        return (entry[:2] for entry in entries)
    runs.append(store(entries))
    while len(runs) > _FAN_IN:
        runs = [store(heapq.merge(*runs[at : at + _FAN_IN], key=by_key)) for at in range(0, len(runs), _FAN_IN)]
    return (entry[:2] for entry in heapq.merge(*runs, key=by_key))
