"""How the values of one column are spread over some rows, in bounded memory. What does not fit is given up."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import pyarrow as pa

from cat_airflow.compare.cells import FLOATS, NO_FORM, Cells, Nature, as_numpy
from cat_airflow.compare.spill import Spool, Workspace
from cat_airflow.reading.rowset import Column, Kind
from cat_airflow.reading.values import DAY, Value

_LONGEST_VALUE = 200
_A_DATE = Cells(pa.array([], pa.date32()), Column(""))


class ValueCensus:
    def __init__(self, most: int) -> None:
        #: ``None`` once there are too many values.
        self.counts: Counter[Value] | None = Counter()
        self._most = most

    def add(self, cells: Cells) -> None:
        if self.counts is None:
            return
        if cells.nature in FLOATS or cells.array.nbytes > _LONGEST_VALUE * len(cells.array):
            self.counts = None
            return
        if cells.array.null_count == len(cells.array):
            self.counts[None] += len(cells.array)
            return
        values, counts = cells.array.value_counts().flatten()
        if len(values) <= self._most:
            for value, count in zip(Cells(values, cells.column).values(), counts.to_pylist(), strict=True):
                self.counts[value] += count
        if max(len(values), len(self.counts)) > self._most:
            self.counts = None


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
