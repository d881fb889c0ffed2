"""What the differences add to the sum of each column of numbers, or take from it. Nothing is rounded."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from copy import copy
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from cat_airflow.compare.columns.layout import Layout
from cat_airflow.compare.rows.chunks import Chunk
from cat_airflow.compare.rows.rules import CHANGED, KINDS, Difference
from cat_airflow.compare.values.cells import FLOATS, NO_FORM, NUMERIC, Cells, Nature, as_numpy, decimals
from cat_airflow.reading.columns import Column, Kind
from cat_airflow.reading.values import EXACT, Value, from_float
from cat_airflow.spec.spelling import words_in

#: A column whose name ends in one of these words refers to rows, and its sum means nothing.
_REFERENCES = frozenset({"id", "key", "sk", "pk", "fk"})
#: No double has a digit further from the point. A sum with one would take memory without bound.
_FARTHEST_DIGIT = 400
_NO_SUM = Decimal("NaN")
#: A double that is a whole number of these units, and has at most 15 digits in them, is that decimal.
_SHORT_PLACES, _SHORT_UNITS = 4, 1e15
#: Every double of this size fits the decimal type.
_USUAL_SIZE, _WIDE = (1e-15, 1e25), pa.decimal256(76, 32)


class Sums:
    """The movement of each column's sum from the first set to the second, by the kind of difference."""

    def __init__(self, sets: Sequence[Sequence[Column]], layout: Layout) -> None:
        #: It is NaN from the first value on that is no finite number.
        self.moved: dict[int, list[Decimal]] = {}
        for at, pair in enumerate(zip(*sets, strict=True)):
            if at not in layout.masked and at not in layout.key and all(map(_may_be_an_amount, pair)):
                self.moved[at] = [Decimal(0)] * len(KINDS)

    def anew(self) -> "Sums":
        """Return the sums of the same columns, with no difference in them."""
        sums = copy(self)
        sums.moved = {at: [Decimal(0)] * len(KINDS) for at in self.moved}
        return sums

    def add_difference(self, found: Difference) -> None:
        for at in filter(self.has_a_sum, found.columns if found.kind == CHANGED else self.moved):
            for side, row in enumerate((found.first, found.second)):
                if row is not None:
                    self._add(at, found.kind, side, _sum_of_values([row[at]]))

    def add_alone(self, side: int, chunk: Chunk) -> None:
        for at in filter(self.has_a_sum, self.moved):
            self._add(at, side, side, _sum_of_cells(chunk.cells(at)))

    def add_changed(self, at: int, first: Cells, second: Cells) -> None:
        """Add two columns whose cells all differ."""
        for side, cells in enumerate((first, second)):
            self._add(at, CHANGED, side, _sum_of_cells(cells))

    def has_a_sum(self, at: int) -> bool:
        return at in self.moved and not any(map(Decimal.is_nan, self.moved[at]))

    def _add(self, at: int, kind: int, side: int, amount: Decimal) -> None:
        self.moved[at][kind] = (EXACT.add if side else EXACT.subtract)(self.moved[at][kind], amount)


def _may_be_an_amount(column: Column) -> bool:
    return column.kind in (Kind.NUMBER, Kind.ANY) and _REFERENCES.isdisjoint(words_in(column.name)[-1:])


def _sum_of_values(values: Iterable[Value]) -> Decimal:
    total = Decimal(0)
    for value in values:
        if value is None:
            continue
        if type(value) not in (int, Decimal) or not (number := Decimal(value)).is_finite():
            return _NO_SUM
        if abs(number.adjusted()) > _FARTHEST_DIGIT:
            return _NO_SUM
        total = EXACT.add(total, number)
    return total


def _sum_of_cells(cells: Cells) -> Decimal:
    if cells.array.null_count:
        cells = cells.where(~cells.nulls())
    if len(cells.array) and cells.nature in NUMERIC - {Nature.BOOLEAN}:
        with suppress(*NO_FORM):
            if cells.nature in FLOATS:
                return _sum_of_doubles(cells.doubles())
            if cells.nature is Nature.INTEGER:
                return Decimal(_sum_of_words(as_numpy(cells.integers())))
            return _sum_of_decimals(decimals(cells)[0])
    return _sum_of_values(cells.values())


def _sum_of_words(words: NDArray[Any]) -> int:
    """A sum of whole numbers of 64 bits would overflow without a sign of it, so their halves are summed apart."""
    half, lower = words.dtype.type(32), words.dtype.type(2**32 - 1)
    return (int((words >> half).sum()) << 32) + int((words & lower).sum())


def _sum_of_decimals(array: pa.Array) -> Decimal:
    """A decimal is a whole number of several words, of which the last has the sign."""
    width = array.type.byte_width // 8
    words = np.frombuffer(array.buffers()[1], np.uint64, len(array) * width, array.offset * array.type.byte_width)
    columns = [*(words[at::width] for at in range(width - 1)), words[width - 1 :: width].view(np.int64)]
    units = sum(_sum_of_words(column) << 64 * at for at, column in enumerate(columns))
    return EXACT.scaleb(Decimal(units), -array.type.scale)


def _sum_of_doubles(doubles: NDArray[np.float64]) -> Decimal:
    """Each double counts as its shortest decimal form, which most amounts reach without being printed."""
    with np.errstate(over="ignore"):
        units = np.rint(doubles * 10**_SHORT_PLACES)
    is_short = (abs(units) < _SHORT_UNITS) & (units / 10**_SHORT_PLACES == doubles)
    total = EXACT.scaleb(Decimal(_sum_of_words(units[is_short].astype(np.int64))), -_SHORT_PLACES)
    others = doubles[~is_short]
    is_usual = (abs(others) >= _USUAL_SIZE[0]) & (abs(others) < _USUAL_SIZE[1])
    if is_usual.any():
        total = EXACT.add(total, _sum_of_decimals(pa.array(others[is_usual]).cast(pa.string()).cast(_WIDE)))
    return EXACT.normalize(EXACT.add(total, _sum_of_values(map(from_float, others[~is_usual].tolist()))))
