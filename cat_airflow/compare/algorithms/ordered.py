"""Both queries order by a numeric or date key, so a row is settled as soon as both sets have passed its key.

A row's rank is where it stands in the order that both queries promise.
"""

from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from math import isnan, nan
from time import monotonic
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from cat_airflow.compare.algorithms.comparison import Comparison
from cat_airflow.compare.rows.chunks import Chunk, join
from cat_airflow.compare.rows.rules import Difference
from cat_airflow.compare.values.cells import EPOCH, NO_FORM, NUMERIC, Cells, Mask, Nature, as_numpy
from cat_airflow.reading.columns import Column, Kind
from cat_airflow.reading.values import EXACT, NAN, NUMBERS, TEMPORALS, Row, Value, measure

#: Before an early stop, so many more rows must bear out the order, if they come soon and are not large.
_LOOK_AHEAD_ROWS, _LOOK_AHEAD_BYTES, _LOOK_AHEAD_SECONDS = 1000, 6 << 20, 0.5
#: The key's columns in the order that sorts them, each with whether it descends.
Order = list[tuple[int, bool]]
#: A row of doubles for each row. Equal keys have equal ranks, and close ones may. NaN is a key without a place.
Ranks: TypeAlias = NDArray[np.float64]


class OutOfOrderError(Exception):
    """The rows do not bear out the ORDER BY."""


class CrowdedKeyError(Exception):
    """More rows share one key than may be held. The order is not in doubt."""


class OrderedPairing:
    """When it raises, every row that it read and has not settled is still with the comparison."""

    def __init__(self, comparison: Comparison, order: Order) -> None:
        #: Whether anything was decided that rests on the order. Until then another way can take over.
        self.relied_on_order = False
        self._comparison = comparison
        self._order = order
        #: Of the held rows
        self._ranks: list[Ranks] = [np.zeros((0, len(order)))] * 2
        self._ended = [False, False]
        #: Of the rows that were settled last
        self._settled: list[Ranks] = []

    def run(self) -> bool:
        """Returns whether every row was compared."""
        comparison = self._comparison
        comparison.tally.sort_by(self._sort_key, already=True)
        while not all(self._ended):
            self._read(self._lagging_side())
            self._settle_passed_keys()
            if comparison.tally.full:
                return self._stop_early()
            if self._one_key_is_too_large():
                raise CrowdedKeyError
        comparison.tally.sort_by(self._sort_key, already=False)
        comparison.finish(watch_order=False)
        return True

    def _one_key_is_too_large(self) -> bool:
        """All that the lagging set holds shares its latest key."""
        return (
            not all(self._ended) and self._comparison.held[self._lagging_side()].weight > self._comparison.space.budget
        )

    def _sort_key(self, difference: Difference) -> Any:
        try:
            rank = rank_row(difference.row, self._order)
        except UnrankedError:
            rank = [float("nan")]
        has_no_place = any(map(isnan, rank))
        return has_no_place, [] if has_no_place else rank, self._comparison.rules.key_bucket(difference.row)

    def _lagging_side(self) -> int:
        """The set that must move on before more can be settled."""
        open_sides = [side for side in (0, 1) if not self._ended[side]]
        return min(open_sides, key=lambda side: self._ranks[side][-1:].tolist())

    def _read(self, side: int) -> None:
        comparison = self._comparison
        if not comparison.cursors[side].has():
            self._ended[side] = True
            return
        chunk = comparison.read(side)
        try:
            ranks = rank_rows(chunk, self._order)
        except UnrankedError:
            comparison.held[side] = join([comparison.held[side], chunk])
            raise
        placed = np.asarray(~np.isnan(ranks).any(axis=1))
        comparison.put_off.add(side, chunk.where(~placed))
        comparison.held[side] = join([comparison.held[side], chunk.where(placed)])
        # The last row of a set that goes on is always held, so the order is checked across batches too.
        ranks = self._ranks[side] = np.concatenate([self._ranks[side], ranks[placed]])
        if below(ranks[1:], ranks[:-1]).any():
            raise OutOfOrderError

    def _settle_passed_keys(self) -> None:
        comparison = self._comparison
        latest = [ranks[-1:].tolist() for ranks, ended in zip(self._ranks, self._ended, strict=True) if not ended]
        if not all(latest):
            return
        counts = [int(below(ranks, np.array(min(latest))).sum()) if latest else len(ranks) for ranks in self._ranks]
        passed = [chunk.cut(0, count) for chunk, count in zip(comparison.held, counts, strict=True)]
        self._settled = [ranks[:count] for ranks, count in zip(self._ranks, counts, strict=True)]
        comparison.held = [chunk.cut(count) for chunk, count in zip(comparison.held, counts, strict=True)]
        self._ranks = [ranks[count:] for ranks, count in zip(self._ranks, counts, strict=True)]
        all_equal = comparison.settle(passed, watch_order=False)
        self.relied_on_order |= any(counts) and not (all_equal and comparison.rules.chains)

    def _stop_early(self) -> bool:
        """The comparison counts as stopped at the last difference that it shows or counts."""
        comparison = self._comparison
        last = np.array([rank_row(comparison.tally.sample[-1].row, self._order)])
        past_it = [int(below(np.broadcast_to(last, ranks.shape), ranks).sum()) for ranks in self._settled]
        if comparison.tally.counts:
            past_it = [0, 0]
        compared = [
            cursor.passed - len(held) - extra
            for cursor, held, extra in zip(comparison.cursors, comparison.held, past_it, strict=True)
        ]
        for side in (0, 1):
            self._check_next_rows(side)
        if all(self._ended) and compared == [cursor.passed for cursor in comparison.cursors]:
            comparison.tally.sort_by(self._sort_key, already=False)
            comparison.finish(watch_order=False)
            return True
        comparison.stopped_at = compared
        return False

    def _check_next_rows(self, side: int) -> None:
        """The differences rest on the order, so more evidence is worth a short wait."""
        comparison, deadline = self._comparison, monotonic() + _LOOK_AHEAD_SECONDS
        rows = comparison.cursors[side].rows
        # SQLite sorts the text 5 after every number, so a row that seems to be missing may come last.
        may_come_last = any(rows.columns[at].untyped for at, _ in self._order) and (
            any(comparison.tally.alone) or not all(comparison.rules.needs_partner)
        )
        while may_come_last and not self._ended[side]:
            self._read(side)
            comparison.held[side], self._ranks[side] = comparison.held[side].cut(-1), self._ranks[side][-1:]
        while not self._ended[side]:
            held = comparison.held[side]
            if len(held) >= _LOOK_AHEAD_ROWS or held.weight > _LOOK_AHEAD_BYTES:
                return
            if not rows.ready(max(0, deadline - monotonic())):
                return
            self._read(side)


class UnrankedError(Exception):
    """A key is neither a number nor a date, so engines may disagree on its place."""


def promised_order(first: Sequence[Column], second: Sequence[Column], key: Sequence[int]) -> Order:
    """The order of the key, if both queries promise the same one."""
    terms = {}
    for at in key:
        order = first[at].order
        if order is None or order != second[at].order or order[0] >= len(key):
            return []
        terms[order[0]] = (at, order[1])
    return [terms[rank] for rank in sorted(terms)]


def can_rank(order: Order, *sets: Sequence[Column]) -> bool:
    kinds = {columns[at].kind for columns in sets for at, _ in order}
    return bool(order) and kinds <= {Kind.NUMBER, Kind.INSTANT, Kind.ANY}


def rank_rows(chunk: Chunk, order: Order) -> Ranks:
    return np.column_stack([_rank_cells(chunk.cells(at)) * (-1 if descends else 1) for at, descends in order])


def rank_row(row: Row, order: Order) -> list[float]:
    return [_rank_value(row[at]) * (-1 if descends else 1) for at, descends in order]


def _rank_cells(cells: Cells) -> NDArray[np.float64]:
    with suppress(*NO_FORM):
        if cells.nature in NUMERIC:
            return cells.doubles()
        if cells.nature is Nature.INSTANT:
            return as_numpy(cells.microseconds()).astype(np.float64)
    return np.array(list(map(_rank_value, cells.values())), np.float64)


def _rank_value(value: Value) -> float:
    """Engines put NULL, NaN and zero dates at different ends, so those have no place."""
    if value is None or value is NAN:
        return nan
    if type(value) in NUMBERS:
        return float(Decimal(value))
    if type(value) not in TEMPORALS:
        raise UnrankedError
    scale, seconds = measure(value)
    return float(EXACT.scaleb(EXACT.subtract(seconds, EPOCH), 6)) if scale == "instant" else nan


def below(ranks: Ranks, bounds: Ranks) -> Mask:
    """Which rows come before their bound. One bound may serve them all."""
    earlier, tied = np.zeros(len(ranks), bool), np.ones(len(ranks), bool)
    for column, bound in zip(ranks.T, bounds.T, strict=True):
        earlier |= tied & (column < bound)
        tied &= column == bound
    return earlier
