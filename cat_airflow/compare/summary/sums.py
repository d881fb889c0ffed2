"""What the differences add to the sum of each column of numbers, or take from it. Nothing is rounded."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from decimal import Context, Decimal, Inexact, localcontext
from typing import Any, Self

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
#: It holds any sum of doubles exactly. Numbers such as 1e999999 have no sum here, which would take memory without end.
_BOUNDED = Context(prec=800, Emax=400, Emin=-400, traps=[])
_SUMMED_AT_ONCE = 64
_NO_SUM = Decimal("NaN")
#: A double that is a whole number of these units, and has at most 15 digits in them, is that decimal.
_SHORT_PLACES, _SHORT_UNITS = 4, 1e15
#: Every double of this size fits the decimal type.
_USUAL_SIZE, _WIDE = (1e-15, 1e25), pa.decimal256(76, 32)


class Sums:
    """The movement of each column's sum from the first set to the second, by the kind of difference."""

    def __init__(self, columns: Iterable[int]) -> None:
        #: It is NaN from the first value on that is no finite number.
        self._moved = {at: [Decimal(0)] * len(KINDS) for at in columns}
        #: The cells of single differences, by their kind and their set, until enough are there to be summed at once.
        self._waiting: dict[tuple[int, int], list[list[Value]]] = defaultdict(list)

    @classmethod
    def of_amounts(cls, sets: Sequence[Sequence[Column]], layout: Layout) -> Self:
        """Sum the columns that may hold amounts, and may be shown."""
        pairs = enumerate(zip(*sets, strict=True))
        amounts = [at for at, pair in pairs if all(map(_may_be_an_amount, pair))]
        return cls(at for at in amounts if at not in layout.masked and at not in layout.key)

    def moved(self) -> dict[int, list[Decimal]]:
        """Return, by each column's position, what each kind of difference has added."""
        self._add_waiting()
        return self._moved

    def has_a_sum(self, at: int) -> bool:
        return at in self._moved and not any(map(Decimal.is_nan, self._moved[at]))

    def add_difference(self, found: Difference) -> None:
        kind = found.kind
        for side, row in enumerate((found.first, found.second)):
            if row is not None:
                waiting = self._waiting[kind, side]
                waiting.append([row[at] if kind != CHANGED or at in found.columns else None for at in self._moved])
                if len(waiting) >= _SUMMED_AT_ONCE:
                    self._add_waiting()

    def add_alone(self, side: int, chunk: Chunk) -> None:
        for at in filter(self.has_a_sum, self._moved):
            self._add(at, side, side, _sum_of_cells(chunk.cells(at)))

    def add_changed(self, at: int, first: Cells, second: Cells) -> None:
        """Add two columns whose cells all differ."""
        for side, cells in enumerate((first, second)):
            self._add(at, CHANGED, side, _sum_of_cells(cells))

    def _add_waiting(self) -> None:
        while self._waiting:
            (kind, side), rows = self._waiting.popitem()
            for at, values in zip(self._moved, zip(*rows, strict=True), strict=True):
                self._add(at, kind, side, _sum_of_values(values))

    def _add(self, at: int, kind: int, side: int, amount: Decimal) -> None:
        self._moved[at][kind] = (EXACT.add if side else EXACT.subtract)(self._moved[at][kind], amount)


def _may_be_an_amount(column: Column) -> bool:
    return column.kind in (Kind.NUMBER, Kind.ANY) and _REFERENCES.isdisjoint(words_in(column.name)[-1:])


def _sum_of_values(values: Iterable[Value]) -> Decimal:
    numbers = [value for value in values if value is not None]
    if not set(map(type, numbers)) <= {int, Decimal}:
        return _NO_SUM
    with localcontext(_BOUNDED) as context:
        total: Decimal = sum(numbers, Decimal(0))
    return total if total.is_finite() and not context.flags[Inexact] else _NO_SUM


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
