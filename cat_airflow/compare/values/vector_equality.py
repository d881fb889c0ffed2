"""Which cells of two columns differ. Vector kernels settle what they can prove, and ``equality`` decides the rest."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cat_airflow.compare.values.cells import (
    FLOATS,
    NO_FORM,
    NUMERIC,
    Cells,
    Mask,
    Nature,
    as_mask,
    decimal_scalar,
    decimals,
)
from cat_airflow.compare.values.equality import Tolerance, ValueRule
from cat_airflow.reading import parse
from cat_airflow.reading.columns import Kind
from cat_airflow.reading.values import Json

#: Far more than the rounding of a few operations on doubles.
_SLACK = 1e-14
#: What these make of a printed cell is also what the same text is read as.
_READ_FROM_TEXT = (parse.uuid, parse.moment, Json)


class _Proof(NamedTuple):
    """A cell may be in neither mask."""

    equal: Mask
    different: Mask


def differing_cells(one: Cells, other: Cells, rule: ValueRule) -> Mask:
    spelled_alike = _identical_means_equal(one, other)
    if spelled_alike and one.array.equals(other.array):
        return np.zeros(len(one.array), bool)
    one_null, other_null = one.nulls(), other.nulls()
    different: Mask = one_null != other_null
    unsure = ~(one_null | other_null)
    if spelled_alike and unsure.any():
        unsure &= ~as_mask(pc.equal(one.array, other.array))
    for prove in (_prove_by_distance, _prove_exactly, _ask_the_rule):
        if not unsure.any():
            break
        with suppress(*NO_FORM):
            if proof := prove(one.where(unsure), other.where(unsure), rule):
                different[unsure] = proof.different
                unsure[unsure] = ~(proof.equal | proof.different)
    assert not unsure.any()
    return different


def _identical_means_equal(one: Cells, other: Cells) -> bool:
    """The text 007 and the number 007 are identical in print, and differ."""
    if one.array.type != other.array.type:
        return False
    parsers = one.column.parse, other.column.parse
    if not one.is_printed or parsers[0] is parsers[1]:
        return True
    if str in parsers:
        return any(parser in _READ_FROM_TEXT for parser in parsers)
    return one.column.kind is other.column.kind is Kind.ANY and one.column.type_name == other.column.type_name


def _ask_the_rule(one: Cells, other: Cells, rule: ValueRule) -> _Proof:
    equal = np.fromiter(map(rule.equal, one.values(), other.values()), bool, len(one.array))
    return _Proof(equal, ~equal)


def _tolerance(one: Cells, other: Cells, rule: ValueRule) -> Tolerance | None:
    return None if Nature.BOOLEAN in (one.nature, other.nature) else rule.tolerance


def _prove_by_distance(one: Cells, other: Cells, rule: ValueRule) -> _Proof | None:
    """Numbers that are clearly within a tolerance, or clearly beyond it."""
    if not (tolerance := _tolerance(one, other, rule)):
        return None
    one, other = one.read_as(other), other.read_as(one)
    if not {one.nature, other.nature} <= NUMERIC:
        return None
    first, second = one.doubles(), other.doubles()
    with np.errstate(all="ignore"):  # NaN and infinity end up in neither mask.
        reach = float(tolerance.amount) * (np.minimum(abs(first), abs(second)) / 100 if tolerance.percent else 1)
        slack = _SLACK * (abs(first) + abs(second) + reach) + 1e-300
        gap = abs(first - second)
        return _Proof(gap < reach - slack, gap > reach + slack)


def _prove_exactly(one: Cells, other: Cells, rule: ValueRule) -> _Proof | None:
    one, other = one.read_as(other), other.read_as(one)
    natures = {one.nature, other.nature}
    if natures == {Nature.TEXT}:
        return _prove_text(one.array, other.array, rule)
    if natures == {Nature.INSTANT}:
        equal = as_mask(pc.equal(one.microseconds(), other.microseconds()))
    elif not natures <= NUMERIC:
        return None
    elif (tolerance := _tolerance(one, other, rule)) is None:
        equal = equal_numbers(one, other)
    elif tolerance.percent:
        equal = equal_numbers(one, other)
        return _Proof(equal, np.zeros_like(equal))
    else:
        first, second = decimals(one, other, at_least=-int(tolerance.amount.as_tuple().exponent))
        equal = as_mask(pc.less_equal(pc.abs(pc.subtract(first, second)), decimal_scalar(tolerance.amount, first)))
    return _Proof(equal, ~equal)


def _prove_text(one: pa.Array, other: pa.Array, rule: ValueRule) -> _Proof:
    if not rule.ignore_case:
        equal = as_mask(pc.equal(one, other))
        return _Proof(equal, ~equal)
    equal = as_mask(pc.equal(pc.ascii_lower(one), pc.ascii_lower(other)))
    return _Proof(equal, ~equal & as_mask(pc.string_is_ascii(one)) & as_mask(pc.string_is_ascii(other)))


def equal_numbers(one: Cells, other: Cells) -> Mask:
    """Raises one of ``NO_FORM`` unless it can tell for every cell. None may be NULL."""
    natures = {one.nature, other.nature}
    if natures <= FLOATS:
        first, second = one.doubles(), other.doubles()
        equal: Mask = (first == second) | (np.isnan(first) & np.isnan(second))
        return equal
    if natures <= {Nature.INTEGER, Nature.BOOLEAN}:
        with suppress(*NO_FORM):
            return as_mask(pc.equal(one.integers(), other.integers()))
    return as_mask(pc.equal(*decimals(one, other)))
