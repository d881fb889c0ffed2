"""Find what the lost, extra or changed rows have in common, and how many other rows of their set have it too.

Each column's values are counted in bounded memory. A count that does not fit is given up.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from cat_airflow.compare.rows.rules import KINDS, ONLY_IN_SECOND, Rules
from cat_airflow.compare.rows.spill import Spool, Workspace
from cat_airflow.compare.values.cells import FLOATS, NO_FORM, Cells, Nature, as_numpy
from cat_airflow.reading.arrays import to_batch
from cat_airflow.reading.columns import Batch, Column, Kind
from cat_airflow.reading.values import DAY, Row, Value

_LONGEST_VALUE = 200
_NO_CELLS, _NO_TIMES = Cells(pa.nulls(0), Column("")), np.zeros(0, np.int64)
_A_DATE = Cells(pa.nulls(0, pa.date32()), Column(""))
FEW_VALUES = 3
_VALUES_OF_A_SET, _VALUES_OF_A_COLUMN = 60_000, 10_000
_ROWS_AT_ONCE = 256


class ValueCounts:
    """Counts how often each value of a column occurs, until the column has more than ``most`` values."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._decoded: Counter[Value] | None = Counter()
        #: Distinct cells and how often each came. The same ones come in batch after batch, so they are decoded late.
        self._cells, self._times = _NO_CELLS, _NO_TIMES

    def counts(self) -> Counter[Value] | None:
        """Return how often each value occurs, or ``None`` if there were too many values to count."""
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


class RangeCounts:
    """Counts a column's whole numbers, or its dates as days since 1970, to tell how many lie in a range."""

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
    """Yield a flag for each kind of range that a column may have: true for days, and false for whole numbers."""
    if column.kind in (Kind.INSTANT, Kind.ANY):
        yield True
    if is_key and column.kind in (Kind.NUMBER, Kind.ANY):
        yield False


@dataclass(frozen=True)
class Shared:
    """A trait that all differences of one kind share: a few values of a column, a span of days or a span of keys.

    ``rows`` is the number of those differences. Their set has ``whole`` rows, of which ``holders`` have the trait.
    """

    kind: int
    column: int
    rows: int
    holders: int
    whole: int
    values: Sequence[Value] = ()
    #: The first and the last day, counted from 1970.
    days: Sequence[int] = ()
    #: The lowest and the highest key, and those of the other set.
    keys: Sequence[int] = ()
    other_keys: Sequence[int] = ()


class _Population:
    def __init__(self, columns: dict[int, Column], key: Sequence[int], space: Workspace, most_values: int) -> None:
        self.rows = 0
        self.values = {at: ValueCounts(most_values) for at, each in columns.items() if each.kind is not Kind.INSTANT}
        self.ranges = {
            (at, days): RangeCounts(space, days=days, share=8 * len(columns))
            for at, column in columns.items()
            for days in ranges_worth_counting(column, is_key=at in key[:1])
        }

    def add(self, batch: Batch, columns: Sequence[Column]) -> None:
        self.rows += len(batch)
        for at, values in self.values.items():
            values.add(Cells(batch.column(at), columns[at]))
        for (at, _), numbers in self.ranges.items():
            numbers.add(Cells(batch.column(at), columns[at]))


class TraitFinder:
    """Counts the values of both sets and of their differences, to find the traits that the differences share."""

    def __init__(
        self, sets: Sequence[Sequence[Column]], rules: Rules, masked: Collection[int], space: Workspace
    ) -> None:
        self._sets = sets
        shown = [{at: column for at, column in enumerate(columns) if at not in masked} for columns in sets]
        most = min(_VALUES_OF_A_COLUMN, _VALUES_OF_A_SET // len(sets[0]) + FEW_VALUES)
        self._wholes = [_Population(columns, rules.key, space, most) for columns in shown]
        self._kinds = [_Population(shown[set_of(kind)], rules.key, space, FEW_VALUES) for kind in KINDS]
        #: For each set, the columns that have a value in some row.
        self.filled: list[set[int]] = [set() for _ in sets]
        self._single_rows: list[list[Row]] = [[] for _ in KINDS]

    def count(self, side: int, batch: Batch) -> None:
        """Count a batch of one set's rows. Every row of both sets must be counted, whether it differs or not."""
        self._wholes[side].add(batch, self._sets[side])
        for at in set(range(batch.num_columns)) - self.filled[side]:
            if batch.column(at).null_count < len(batch):
                self.filled[side].add(at)

    def add(self, kind: int, batch: Batch) -> None:
        self._kinds[kind].add(batch, self._sets[set_of(kind)])

    def add_row(self, kind: int, row: Row) -> None:
        self._single_rows[kind].append(row)
        if len(self._single_rows[kind]) == _ROWS_AT_ONCE:
            self._add_single_rows(kind)

    def _add_single_rows(self, kind: int) -> None:
        rows, self._single_rows[kind] = self._single_rows[kind], []
        if rows:
            self._kinds[kind].add(to_batch(rows), [Column("")] * len(rows[0]))

    def traits(self) -> Iterator[Shared]:
        """Yield all that the differences of each kind share, whether or not it is by chance."""
        for kind in KINDS:
            self._add_single_rows(kind)
            if self._kinds[kind].rows:
                yield from self._candidates(kind)

    def _candidates(self, kind: int) -> Iterator[Shared]:
        part, whole, other = self._kinds[kind], self._wholes[set_of(kind)], self._wholes[1 - set_of(kind)]
        for at, counter in part.values.items():
            if (counts := counter.counts()) and (everywhere := whole.values[at].counts()) is not None:
                values = [value for value, _ in counts.most_common()]
                yield Shared(kind, at, part.rows, sum(everywhere[value] for value in values), whole.rows, values)
        for place, span in part.ranges.items():
            if span.is_known and span.ends and not span.has_null and whole.ranges[place].is_known:
                sizes = part.rows, whole.ranges[place].between(*span.ends), whole.rows
                if span.days:
                    yield Shared(kind, place[0], *sizes, days=span.ends)
                else:
                    there = other.ranges.get(place)
                    known = there.ends if there and there.is_known else ()
                    yield Shared(kind, place[0], *sizes, keys=span.ends, other_keys=known)


def set_of(kind: int) -> int:
    """Return the set, 0 or 1, that a kind of difference is counted in. A changed row counts in the first."""
    return int(kind == ONLY_IN_SECOND)
