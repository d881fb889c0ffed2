"""How the values of one column are spread over some rows, in bounded memory. What does not fit is given up."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import pyarrow as pa

from cat_airflow.compare.rows.spill import Spool, Workspace
from cat_airflow.compare.values.cells import FLOATS, NO_FORM, Cells, Nature, as_numpy
from cat_airflow.reading.columns import Column, Kind
from cat_airflow.reading.values import DAY, Value

_LONGEST_VALUE = 200
_NO_CELLS, _NO_TIMES = Cells(pa.nulls(0), Column("")), np.zeros(0, np.int64)
_A_DATE = Cells(pa.array([], pa.date32()), Column(""))


class ValueCensus:
    def __init__(self, most: int) -> None:
        self._most = most
        self._decoded: Counter[Value] | None = Counter()
        #: Distinct cells and how often each came. The same ones come in batch after batch, so they are decoded late.
        self._cells, self._times = _NO_CELLS, _NO_TIMES

    def counts(self) -> Counter[Value] | None:
        """``None`` if there are too many values."""
        self._decode()
        return self._decoded

    def add(self, cells: Cells) -> None:
        if self._decoded is None:
            return
        if cells.nature in FLOATS or cells.array.nbytes > _LONGEST_VALUE * len(cells.array):
            self._give_up()
        elif cells.array.null_count == len(cells.array):
            self._decoded[None] += len(cells.array)
        else:
            self._count(cells)

    def _count(self, cells: Cells) -> None:
        if (cells.array.type, cells.column) != (self._cells.array.type, self._cells.column):
            self._decode()
            self._cells = Cells(cells.array[:0], cells.column)
        known = len(self._times)
        # The known cells come first, and so keep their numbers.
        numbered = pa.concat_arrays([self._cells.array, cells.array]).dictionary_encode(null_encoding="encode")
        times = np.bincount(as_numpy(numbered.indices)[known:], minlength=known)
        times[:known] += self._times
        self._cells, self._times = Cells(numbered.dictionary, cells.column), times
        if len(times) > self._most:
            self._give_up()

    def _decode(self) -> None:
        if self._decoded is None:
            return
        for value, times in zip(self._cells.values(), self._times.tolist(), strict=True):
            self._decoded[value] += times
        self._cells, self._times = _NO_CELLS, _NO_TIMES
        if len(self._decoded) > self._most:
            self._give_up()

    def _give_up(self) -> None:
        self._decoded, self._cells, self._times = None, _NO_CELLS, _NO_TIMES


class RangeCensus:
    """Of whole numbers, or of the days that dates fall on, counted from 1970."""

    def __init__(self, space: Workspace, *, days: bool, share: int) -> None:
        self.days = days
        self.is_known = True
        self.has_null = False
        self.ends: list[int] = []
        self._counted = Spool(space, share=share)

    def add(self, cells: Cells) -> None:
        self.has_null |= bool(cells.array.null_count)
        if not self.is_known or cells.array.null_count == len(cells.array):
            return
        numbers = self._numbers(Cells(cells.array.drop_null(), cells.column))
        if numbers is None:
            self.is_known = False
            return
        ends = [*self.ends, int(numbers.min()), int(numbers.max())]
        self.ends = [min(ends), max(ends)]
        entry = np.unique(numbers, return_counts=True) if self.days else (numbers.copy(), 1)
        self._counted.extend([entry], 2 * entry[0].nbytes + 300)

    def _numbers(self, cells: Cells) -> np.ndarray | None:
        with suppress(*NO_FORM):
            if self.days and (dates := cells.read_as(_A_DATE)).nature is Nature.INSTANT:
                return np.asarray(as_numpy(dates.microseconds()) // (DAY * 10**6))
            if not self.days and cells.nature in (Nature.INTEGER, Nature.DECIMAL):
                return as_numpy(cells.integers())
        return None

    def between(self, low: int, high: int) -> int:
        return sum(int((((low <= numbers) & (numbers <= high)) * counts).sum()) for numbers, counts in self._counted)


def ranges_worth_counting(column: Column, *, is_key: bool) -> Iterator[bool]:
    """For each range that a column may have, whether it is one of days."""
    if column.kind in (Kind.INSTANT, Kind.ANY):
        yield True
    if is_key and column.kind in (Kind.NUMBER, Kind.ANY):
        yield False
