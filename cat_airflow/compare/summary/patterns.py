"""What all the differences of one column have in common."""

from collections.abc import Container, Iterator
from contextlib import suppress
from decimal import ROUND_HALF_EVEN, ROUND_HALF_UP, Decimal
from fractions import Fraction
from typing import Any, NamedTuple

from cat_airflow.compare.values.equality import align
from cat_airflow.reading.values import EXACT, TEMPORALS, Value, from_float, from_single, measure

HOUR = 3600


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
