"""Narrow a column's patterns over many differences. Kernels prove that cells fit; ``patterns`` judges the others."""

from collections.abc import Callable
from contextlib import suppress
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cat_airflow.compare.summary.patterns import HOUR, Pattern, narrow
from cat_airflow.compare.values.cells import NO_FORM, NUMERIC, Cells, Mask, Nature, as_mask, decimals
from cat_airflow.compare.values.vector_equality import equal_numbers

_DECODED_AT_ONCE = 64


def narrow_all(so_far: list[Pattern] | None, one: Cells, other: Cells) -> list[Pattern]:
    """Like ``narrow``, for two columns whose cells all differ."""
    if so_far is None:
        so_far = narrow(None, *(Cells(cells.array[:1], cells.column).values()[0] for cells in (one, other)))
    parsed = _parsed(one, other), _parsed(other, one)
    proven = {pattern: _fitting(pattern, *parsed) for pattern in so_far}
    unjudged = np.ones(len(one.array), bool)
    while so_far:
        doubtful = np.flatnonzero(unjudged & ~reduce(np.logical_and, map(proven.__getitem__, so_far)))
        before = so_far
        for start in range(0, len(doubtful), _DECODED_AT_ONCE):
            some = doubtful[start : start + _DECODED_AT_ONCE]
            unjudged[some] = False
            for pair in zip(
                *(Cells(cells.array.take(some), cells.column).values() for cells in (one, other)), strict=True
            ):
                so_far = narrow(so_far, *pair)
            if so_far != before:  # Fewer patterns leave fewer cells in doubt.
                break
        else:
            break
    return so_far


def _parsed(cells: Cells, beside: Cells) -> Cells:
    """Once, for all the patterns."""
    cells = cells.read_as(beside)
    with suppress(*NO_FORM):
        if cells.nature is Nature.INSTANT:
            return Cells(cells.microseconds().cast(pa.timestamp("us")), cells.column)
    return cells


def _fitting(pattern: Pattern, one: Cells, other: Cells) -> Mask:
    if pattern.kind == "null for empty":
        return (one.nulls() & _is_empty_text(other)) | (other.nulls() & _is_empty_text(one))
    natures, prove = _PROOFS[pattern.kind]
    if {one.nature, other.nature} <= natures and not (one.array.null_count or other.array.null_count):
        with suppress(*NO_FORM):
            return prove(pattern, one, other)
    return np.zeros(len(one.array), bool)


def _is_empty_text(cells: Cells) -> Mask:
    return as_mask(pc.equal(cells.array, "")) if cells.nature is Nature.TEXT else np.zeros(len(cells.array), bool)


def _case(pattern: Pattern, one: Cells, other: Cells) -> Mask:
    return as_mask(pc.equal(pc.ascii_lower(one.array), pc.ascii_lower(other.array)))


def _edge_spaces(pattern: Pattern, one: Cells, other: Cells) -> Mask:
    return as_mask(pc.equal(pc.ascii_trim(one.array, " \t\r\n"), pc.ascii_trim(other.array, " \t\r\n")))


def _cut(pattern: Pattern, one: Cells, other: Cells) -> Mask:
    whole, cut = (one, other) if pattern.side else (other, one)
    return as_mask(pc.equal(pc.utf8_slice_codeunits(whole.array, 0, pattern.amount), cut.array))


def _shift(pattern: Pattern, one: Cells, other: Cells) -> Mask:
    offsets = [pattern.amount]
    if pattern.kind == "zone":
        offsets = [offset for offset in (pattern.amount, pattern.amount + HOUR) if abs(offset) <= 14 * HOUR]
    wanted = [int(micro) for offset in offsets if (micro := offset * 10**6) == int(micro) and abs(micro) < 2**62]
    return np.isin(pc.subtract(other.microseconds(), one.microseconds()).to_numpy(), wanted)


def _rounding(pattern: Pattern, one: Cells, other: Cells) -> Mask:
    exact, rough = decimals(one, other) if pattern.side else decimals(other, one)
    up, even = (pc.round(exact, pattern.amount, round_mode=mode) for mode in ("half_towards_infinity", "half_to_even"))
    return as_mask(pc.equal(up, rough)) | as_mask(pc.equal(even, rough))


def _float(pattern: Pattern, one: Cells, other: Cells) -> Mask:
    exact, rough = (one, other) if pattern.side else (other, one)
    doubles = exact.doubles()
    as_double = equal_numbers(Cells(pa.array(doubles), exact.column), rough)
    with np.errstate(over="ignore"):
        singles = doubles.astype(np.float32)
    fits = (
        as_double if pattern.amount == 64 else equal_numbers(Cells(pa.array(singles), exact.column), rough) & ~as_double
    )
    return fits & np.isfinite(doubles) & np.isfinite(rough.doubles())


def _factor(pattern: Pattern, one: Cells, other: Cells) -> Mask:
    first, second = (
        array.cast(pa.decimal256(array.type.precision, array.type.scale)) for array in decimals(one, other)
    )
    times, over = pa.array(list(map(str, pattern.amount.as_integer_ratio()))).cast(pa.decimal256(37))
    return as_mask(pc.equal(pc.multiply(first, times), pc.multiply(second, over)))


_TEXT, _INSTANTS, _NUMBERS = frozenset({Nature.TEXT}), frozenset({Nature.INSTANT}), NUMERIC - {Nature.BOOLEAN}
_PROOFS: dict[str, tuple[frozenset[Nature], Callable[[Pattern, Cells, Cells], Mask]]] = {
    "case": (_TEXT, _case),
    "edge spaces": (_TEXT, _edge_spaces),
    "cut": (_TEXT, _cut),
    "shift": (_INSTANTS, _shift),
    "zone": (_INSTANTS, _shift),
    "rounding": (_NUMBERS, _rounding),
    "float": (_NUMBERS, _float),
    "factor": (_NUMBERS, _factor),
}
