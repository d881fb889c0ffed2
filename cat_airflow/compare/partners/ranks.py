"""Where a row stands in the order that both queries promise."""

from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from math import nan
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from cat_airflow.compare.rows.chunk import Chunk
from cat_airflow.compare.values.cells import NO_FORM, NUMERIC, Cells, Mask, Nature, as_numpy
from cat_airflow.compare.values.hashing import EPOCH
from cat_airflow.reading.columns import Column, Kind
from cat_airflow.reading.values import EXACT, NAN, NUMBERS, TEMPORALS, Row, Value, measure

#: The key's columns in the order that sorts them, each with whether it descends.
Order = list[tuple[int, bool]]
#: A row of doubles for each row. Equal keys have equal ranks, and close ones may. NaN is a key without a place.
Ranks: TypeAlias = NDArray[np.float64]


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
