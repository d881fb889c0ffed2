"""A number for each cell, which equal values share whatever their types. The same number proves nothing.

``_hash_of`` is the definition. The vector forms give the same numbers for the cells that they take on.
"""

from collections.abc import Iterable
from contextlib import suppress
from datetime import date
from decimal import Decimal
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from cat_airflow.compare.values.cells import NO_FORM, NUMERIC, Cells, Mask, Nature, as_numpy
from cat_airflow.compare.values.equality import Bucket, ValueRule
from cat_airflow.reading.values import DAY, EXACT

Hashes: TypeAlias = NDArray[np.int64]

EPOCH = date(1970, 1, 1).toordinal() * DAY
#: Below it, doubles tell all whole numbers apart.
_WHOLE_DOUBLES = 2**53
_NULL = 0x5BD1E9955BD1E995


def hash_cells(cells: Cells, rule: ValueRule) -> Hashes:
    hashes = np.full(len(cells.array), _NULL, np.int64)
    wanted = ~cells.nulls()
    with suppress(*NO_FORM):
        if wanted.any() and (found := _hash_vector(cells.where(wanted), rule)):
            hashes[wanted], wanted[wanted] = found[0], ~found[1]
    if wanted.any():
        distinct = cells.where(wanted).array.dictionary_encode()
        values = Cells(distinct.dictionary, cells.column).values()
        hashes[wanted] = np.array([_hash_of(rule.bucket(value)) for value in values])[as_numpy(distinct.indices)]
    return hashes


def _hash_of(bucket: Bucket) -> int:
    match bucket:
        case ("number", number):
            double = float(Decimal(number))
            if _WHOLE_DOUBLES <= abs(double) <= 2**63 and -(2**63) <= number < 2**63:
                return int(number)
            return int(np.float64(double + 0.0).view(np.int64))  # Adding 0 turns -0 into 0.
        case ("instant", seconds) if abs(seconds) < 9e12:
            return int(EXACT.scaleb(EXACT.subtract(seconds, EPOCH), 6))
        case ("text", text):
            return hash(text)
    return hash(bucket)


def _hash_vector(cells: Cells, rule: ValueRule) -> tuple[Hashes, Mask] | None:
    """The hashes, and which of them hold."""
    everywhere = np.ones(len(cells.array), bool)
    if cells.nature is Nature.INSTANT:
        return as_numpy(cells.microseconds()), everywhere
    if cells.nature is Nature.INTEGER:
        whole = as_numpy(cells.integers())
        doubles = whole.astype(np.float64)
        return np.where(abs(doubles) < _WHOLE_DOUBLES, doubles.view(np.int64), whole), everywhere
    if cells.nature in NUMERIC:
        doubles = cells.doubles() + 0.0
        return doubles.view(np.int64), abs(doubles) < _WHOLE_DOUBLES
    if cells.nature is Nature.TEXT and not rule.mixed:
        distinct = cells.array.dictionary_encode()
        texts = as_numpy(distinct.dictionary).tolist()
        hashes = np.fromiter(map(hash, map(str.casefold, texts) if rule.ignore_case else texts), np.int64, len(texts))
        return hashes[as_numpy(distinct.indices)], everywhere
    return None


def combine(columns: Iterable[Hashes], length: int) -> Hashes:
    """One number for each row, of which every bit depends on every cell."""
    mixed = np.zeros(length, np.uint64)
    for hashes in columns:
        mixed = mixed + hashes.view(np.uint64) + np.uint64(1)
        for multiplier in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
            mixed = (mixed ^ (mixed >> np.uint64(31))) * np.uint64(multiplier)
        mixed ^= mixed >> np.uint64(31)
    return mixed.view(np.int64)
