"""A position in a set of rows, and the fast path over rows that are identical."""

from collections.abc import Callable, Iterator
from itertools import compress, count
from operator import ne
from time import monotonic

from cat_airflow.compare.rules import Rules
from cat_airflow.reading.rowset import Batch, RowSet, weigh
from cat_airflow.reading.values import Row

_STRIDE = 256
_LOOK_AHEAD_ROWS, _LOOK_AHEAD_BYTES, _LOOK_AHEAD_SECONDS = 2_000, 6 << 20, 0.5


class Cursor:
    def __init__(self, rows: RowSet, *watches: Callable[[Batch], None]) -> None:
        self.decode = rows.decoder()
        self.batch: Batch = []
        self.at = 0
        self.rows = rows
        self._watches = watches
        self._dropped = 0
        self._head: tuple[int, Row] = (-1, ())

    @property
    def passed(self) -> int:
        """How many rows lie behind the cursor."""
        return self._dropped + self.at

    def has(self, rows: int = 1) -> bool:
        """Whether so many rows lie ahead. Waits for them."""
        while len(self.batch) - self.at < rows:
            batch = next(self.rows.batches, None)
            if batch is None:
                return False
            for watch in self._watches:
                watch(batch)
            self._dropped += self.at
            self.batch, self.at = self.batch[self.at :] + batch, 0
        return True

    def row(self, ahead: int = 0) -> Row | None:
        """The current row or a later one, decoded, or ``None`` past the end."""
        if not self.has(ahead + 1):
            return None
        if self._head[0] != self.passed + ahead:
            self._head = self.passed + ahead, self.decode(self.batch[self.at + ahead])
        return self._head[1]

    def in_hand(self, most: int) -> list[Row]:
        """The next rows that have already arrived."""
        return list(map(self.decode, self.batch[self.at : self.at + most]))

    def look_ahead(self) -> None:
        """Take in the next row, and more if they come soon."""
        deadline = monotonic() + _LOOK_AHEAD_SECONDS
        self.has()
        while (held := len(self.batch) - self.at) < _LOOK_AHEAD_ROWS and weigh(self.batch) < _LOOK_AHEAD_BYTES:
            if not (self.rows.ready(max(0, deadline - monotonic())) and self.has(held + 1)):
                break

    def rest(self) -> Iterator[Batch]:
        while self.has():
            batch = self.batch[self.at :]
            self.at = len(self.batch)
            yield batch

    def drain(self) -> None:
        """Read to the end, for a query that breaks there must not pass."""
        for _ in self.rest():
            pass


def skip_equal(first: Cursor, second: Cursor, rules: Rules) -> bool:
    """Move both cursors to the next rows that differ, or until a set ends. Returns whether they moved."""
    start = first.passed
    while first.has() and second.has():
        if first.batch[first.at] == second.batch[second.at]:
            run = min(_STRIDE, len(first.batch) - first.at, len(second.batch) - second.at)
            ones, others = first.batch[first.at : first.at + run], second.batch[second.at : second.at + run]
            if ones != others:
                run = next(compress(count(), map(ne, ones, others)))
        elif rules.same(first.row() or (), second.row() or ()):
            run = 1
        else:
            break
        first.at += run
        second.at += run
    return first.passed > start
