"""A position in a set of rows, and the way over the rows that are equal in two sets."""

from collections.abc import Callable

import numpy as np

from cat_airflow.compare.rows.rules import Rules
from cat_airflow.reading.arrays import concatenate, empty_batch, to_rows
from cat_airflow.reading.columns import Batch
from cat_airflow.reading.rowset import RowSet
from cat_airflow.reading.values import Row

_FEWEST_DECODED, _MOST_DECODED = 4, 256
_FIRST_STRIDE = 256


class Cursor:
    def __init__(self, rows: RowSet, *watches: Callable[[Batch], None]) -> None:
        self.rows = rows
        #: How many rows lie behind the cursor. Add to it to move on.
        self.passed = 0
        self._watches = watches
        self._batch = empty_batch(rows.columns)
        self._batch_start = 0
        self._decoded: list[Row] = []
        self._decoded_start = 0

    @property
    def arrived(self) -> int:
        """How many rows lie ahead without waiting."""
        return self._batch_start + len(self._batch) - self.passed

    def has(self, rows: int = 1) -> bool:
        """Tell whether at least so many rows lie ahead, and wait for them if they have not yet arrived."""
        while self.arrived < rows:
            batch = next(self.rows.batches, None)
            if batch is None:
                return False
            for watch in self._watches:
                watch(batch)
            self._batch, self._batch_start = concatenate([self.ahead(), batch], self.rows.columns), self.passed
        return True

    def ahead(self, most: int | None = None, skip: int = 0) -> Batch:
        """The next rows that have already arrived."""
        return self._batch.slice(self.passed + skip - self._batch_start, most)

    def take(self) -> tuple[Batch, np.ndarray]:
        """Move past all rows that have arrived, and return them with their positions."""
        batch = self.ahead()
        self.passed += len(batch)
        return batch, np.arange(self.passed - len(batch), self.passed)

    def row(self, ahead: int = 0) -> Row | None:
        """The current row or a later one, decoded, or ``None`` past the end."""
        if not self.has(ahead + 1):
            return None
        at = self.passed + ahead - self._decoded_start
        if not 0 <= at < len(self._decoded):
            # Whoever reads row after row gets more at a time.
            count = min(2 * at, _MOST_DECODED) if at == len(self._decoded) else 0
            self._decoded = to_rows(self.ahead(max(count, _FEWEST_DECODED), ahead), self.rows.columns)
            self._decoded_start, at = self.passed + ahead, 0
        return self._decoded[at]

    def in_hand(self, most: int) -> list[Row]:
        return to_rows(self.ahead(most), self.rows.columns)


def skip_equal(first: Cursor, second: Cursor, rules: Rules) -> None:
    """Move both cursors to the next rows that differ, or until a set ends."""
    stride = _FIRST_STRIDE
    while first.has() and second.has():
        count = min(stride, first.arrived, second.arrived)
        run = rules.equal_run(first.ahead(count), second.ahead(count))
        first.passed += run
        second.passed += run
        if run < count:
            return
        stride = 8 * max(count, _FIRST_STRIDE)
