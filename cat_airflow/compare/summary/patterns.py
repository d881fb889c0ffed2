"""What all the differences of one column have in common, and which looser rule would have made them equal.

Over many differences, vector kernels prove that cells fit a pattern, and ``narrow`` judges the others one by one.
"""

from collections import defaultdict
from collections.abc import Callable, Container, Iterator
from contextlib import suppress
from decimal import ROUND_HALF_EVEN, ROUND_HALF_UP, Decimal
from fractions import Fraction
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cat_airflow.compare.values.cells import NO_FORM, NUMERIC, Cells, Mask, Nature, as_mask, decimals
from cat_airflow.compare.values.equality import Tolerance, ValueRule, align
from cat_airflow.compare.values.vector_equality import differing_cells, equal_numbers
from cat_airflow.reading.values import EXACT, TEMPORALS, Value, from_float, from_single, measure

HOUR = 3600
_DECODED_AT_ONCE = 64
ANY_CASE = ValueRule(ignore_case=True)
ONE_PERCENT = ValueRule(tolerance=Tolerance(Decimal(1), percent=True))


class Pattern(NamedTuple):
    kind: str
    #: The set that holds the altered value, where the pattern has a direction.
    side: int = 1
    amount: Any = None


def narrow(so_far: list[Pattern] | None, one: Value, other: Value) -> list[Pattern]:
    """The patterns that one more difference still fits, the most telling first. ``None`` before the first."""
    if so_far is None:
        return _patterns(one, other, _NUMBER_PATTERNS)
    fits = _patterns(one, other, {pattern.kind for pattern in so_far}) if so_far else []
    return [pattern for pattern in so_far if pattern in fits]


def _patterns(one: Value, other: Value, kinds: Container[str]) -> list[Pattern]:
    one, other = align(one, other)
    if {one, other} == {None, ""}:
        return [Pattern("null for empty")]
    types = {type(one), type(other)}
    if types == {str}:
        return list(_text_patterns(one, other))
    if types <= TEMPORALS:
        (scale, early), (other_scale, late) = measure(one), measure(other)
        if scale == other_scale and Decimal(early).is_finite() and Decimal(late).is_finite():
            return list(_time_patterns(EXACT.subtract(late, early)))
    if types <= {int, Decimal} and Decimal(one).is_finite() and Decimal(other).is_finite():
        finders = (find for kind, find in _NUMBER_PATTERNS.items() if kind in kinds)
        return [pattern for find in finders for pattern in find(Decimal(one), Decimal(other))]
    return []


def _time_patterns(shift: Decimal) -> Iterator[Pattern]:
    yield Pattern("shift", amount=shift)
    if abs(shift) <= 14 * HOUR and not shift % (HOUR // 4):
        # A zone with daylight saving has two offsets, an hour apart. The amount is the lower.
        yield from (Pattern("zone", amount=low) for low in (shift, shift - HOUR) if not -HOUR <= low <= 0)


def _text_patterns(one: str, other: str) -> Iterator[Pattern]:
    if one.casefold() == other.casefold():
        yield Pattern("case")
    if one.strip() == other.strip():
        yield Pattern("edge spaces")
    for side, (whole, cut) in enumerate([(other, one), (one, other)]):
        if cut and whole.startswith(cut):
            yield Pattern("cut", side, len(cut))


def _roundings(one: Decimal, other: Decimal) -> Iterator[Pattern]:
    for side, (exact, rough) in enumerate([(other, one), (one, other)]):
        fewest, needed = (-int(EXACT.normalize(number).as_tuple().exponent) for number in (rough, exact))
        for places in reversed(range(max(fewest, 0), min(needed, 20))):
            step = Decimal(1).scaleb(-places)
            if rough in (exact.quantize(step, rounding, EXACT) for rounding in (ROUND_HALF_UP, ROUND_HALF_EVEN)):
                yield Pattern("rounding", side, places)


def _floats(one: Decimal, other: Decimal) -> Iterator[Pattern]:
    for side, (exact, rough) in enumerate([(other, one), (one, other)]):
        with suppress(OverflowError):
            if from_float(float(exact)) == rough:
                yield Pattern("float", side, 64)
            elif from_single(float(exact)) == rough:
                yield Pattern("float", side, 32)


def _factors(one: Decimal, other: Decimal) -> Iterator[Pattern]:
    if one and other:
        yield Pattern("factor", amount=Fraction(other) / Fraction(one))


_NUMBER_PATTERNS = {"rounding": _roundings, "float": _floats, "factor": _factors}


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
    wanted = []
    for offset in offsets:
        microseconds = offset * 10**6
        if microseconds == int(microseconds) and abs(microseconds) < 2**62:
            wanted.append(int(microseconds))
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


class LooserRules:
    """Remembers for each column which looser rules, such as ignoring case, would make all its changed values equal."""

    def __init__(self) -> None:
        self._unbroken: dict[int, list[ValueRule]] = defaultdict(lambda: [ANY_CASE, ONE_PERCENT])

    def see_pair(self, column: int, one: Value, other: Value) -> None:
        self._unbroken[column] = [rule for rule in self._unbroken[column] if rule.equal(one, other)]

    def see_cells(self, column: int, one: Cells, other: Cells) -> None:
        self._unbroken[column] = [
            rule for rule in self._unbroken[column] if not differing_cells(one, other, rule).any()
        ]

    def is_open(self, column: int) -> bool:
        """Tell whether more pairs of the column can still make a difference."""
        return bool(self._unbroken[column])

    def would_do(self, column: int, rule: ValueRule) -> bool:
        return rule in self._unbroken[column]
