"""One column of a batch, the exact forms in which vector kernels can work on it, and the hashes of its cells.

Equal values share a hash whatever their types. The same hash proves nothing.

``_hash_of`` defines the hash. The vector forms give the same numbers for the cells that they take on.
"""

from collections.abc import Iterable
from contextlib import suppress
from datetime import date
from decimal import Decimal
from enum import Enum, auto
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from cat_airflow.compare.values.equality import Bucket, ValueRule
from cat_airflow.reading import parse
from cat_airflow.reading.arrays import DECIMAL_TEXT, to_values
from cat_airflow.reading.columns import Column
from cat_airflow.reading.values import DAY, EXACT, Value

Mask: TypeAlias = NDArray[np.bool_]
Indices: TypeAlias = NDArray[np.int64]
#: What a conversion raises when some cell has no such form. Those cells go to the scalar rules.
NO_FORM = (pa.ArrowInvalid, pa.ArrowNotImplementedError)
#: One less than Arrow's decimals hold, so that two can be subtracted.
_DIGITS = 37
#: A double keeps so many digits, also through one multiplication.
_DOUBLE_DIGITS = 15
_PLAIN_NUMBER = r"^-?(0|[1-9][0-9]*)(\.[0-9]+)?$"
_PLAIN_MOMENT = r"^[1-9][0-9]{3}-[0-9]{2}-[0-9]{2}([T ][0-9]{2}:[0-9]{2}:[0-9]{2}(\.[0-9]{1,6})?(\+00(:00)?)?)?$"
Hashes: TypeAlias = NDArray[np.int64]
EPOCH = date(1970, 1, 1).toordinal() * DAY
#: Below it, doubles tell all whole numbers apart.
_WHOLE_DOUBLES = 2**53
_NULL = 0x5BD1E9955BD1E995


class Nature(Enum):
    BOOLEAN = auto()
    INTEGER = auto()
    DECIMAL = auto()
    SINGLE = auto()
    DOUBLE = auto()
    INSTANT = auto()
    TEXT = auto()
    OTHER = auto()


FLOATS = frozenset({Nature.SINGLE, Nature.DOUBLE})
NUMERIC = FLOATS | {Nature.BOOLEAN, Nature.INTEGER, Nature.DECIMAL}

_BY_PARSER: dict[Any, Nature] = {
    parse.flag: Nature.BOOLEAN,
    int: Nature.INTEGER,
    parse.decimal: Nature.DECIMAL,
    parse.single: Nature.SINGLE,
    parse.double: Nature.DOUBLE,
    parse.moment: Nature.INSTANT,
    str: Nature.TEXT,
}
_BY_TYPE = {
    pa.bool_().id: Nature.BOOLEAN,
    **{pa.type_for_alias(f"{sign}int{bits}").id: Nature.INTEGER for sign in ("", "u") for bits in (8, 16, 32, 64)},
    pa.decimal128(1).id: Nature.DECIMAL,
    DECIMAL_TEXT.id: Nature.DECIMAL,
    pa.float32().id: Nature.SINGLE,
    pa.float64().id: Nature.DOUBLE,
    pa.date32().id: Nature.INSTANT,
    pa.timestamp("us").id: Nature.INSTANT,
}


class Cells(NamedTuple):
    array: pa.Array
    column: Column

    @property
    def is_printed(self) -> bool:
        return bool(self.array.type == pa.string())

    @property
    def nature(self) -> Nature:
        if self.is_printed:
            return _BY_PARSER.get(self.column.parse, Nature.OTHER)
        return _BY_TYPE.get(self.array.type.id, Nature.OTHER)

    def values(self) -> list[Value]:
        return to_values(self.array, self.column)

    def nulls(self) -> Mask:
        return as_mask(self.array.is_null()) if self.array.null_count else np.zeros(len(self.array), bool)

    def where(self, mask: Mask) -> "Cells":
        return self if mask.all() else Cells(self.array.filter(pa.array(mask)), self.column)

    def read_as(self, other: "Cells") -> "Cells":
        """Text that meets numbers or dates, as such, if all of it is written in the plainest way."""
        if self.nature is Nature.TEXT:
            if other.nature in NUMERIC and _all_match(self.array, _PLAIN_NUMBER):
                return Cells(self.array, Column("", parse=parse.decimal))
            if other.nature is Nature.INSTANT and _all_match(self.array, _PLAIN_MOMENT):
                return Cells(self.array, Column("", parse=parse.moment))
        return self

    def integers(self) -> pa.Array:
        return self.array.cast(pa.int64())

    def doubles(self) -> NDArray[np.float64]:
        """The double nearest to each number, and NaN for NULL."""
        array = self.array
        if self.nature is Nature.SINGLE:
            array = array.cast(pa.float32()).cast(pa.string())  # Its shortest form, not its binary expansion
        elif pa.types.is_decimal(array.type):
            array = array.cast(pa.string())  # Arrow's direct cast does not always give the nearest.
        return as_numpy(array.cast(pa.float64(), safe=False))

    def microseconds(self) -> pa.Array:
        """Since 1970, in UTC."""
        with suppress(pa.ArrowInvalid):
            return self.array.cast(pa.timestamp("us")).cast(pa.int64())
        return self.array.cast(pa.timestamp("us", "UTC")).cast(pa.int64())


def as_numpy(array: pa.Array) -> NDArray[Any]:
    converted: NDArray[Any] = array.to_numpy(zero_copy_only=False)
    return converted


def as_mask(truths: pa.Array) -> Mask:
    """NULL is false."""
    return as_numpy(truths.fill_null(False) if truths.null_count else truths)


def _all_match(texts: pa.Array, pattern: str) -> bool:
    return pc.all(pc.match_substring_regex(texts, pattern)).as_py() is not False


def decimals(*sides: Cells, at_least: int = 0) -> list[pa.Array]:
    """Numbers as decimals of one scale, with ``at_least`` so many places."""
    arrays = [_decimal_source(cells) for cells in sides]
    sizes = [_digits(array) for array in arrays]
    scale = max(at_least, *(places for _, places in sizes))
    if max(whole for whole, _ in sizes) + scale > _DIGITS:
        raise pa.ArrowInvalid("too many digits")
    converted = []
    for array, (whole, _) in zip(arrays, sizes, strict=True):
        is_short = array.type == pa.string() and whole + scale <= _DOUBLE_DIGITS and not array.null_count
        converted.append(_by_doubles(array, scale) if is_short else array.cast(pa.decimal128(_DIGITS, scale)))
    return converted


def _by_doubles(texts: pa.Array, scale: int) -> pa.Array:
    """Arrow reads a double several times as fast as a decimal, and for so few digits that is exact."""
    units = np.rint(as_numpy(texts.cast(pa.float64())) * 10.0**scale).astype(np.int64)
    words = np.column_stack([units, units >> 63])  # The low and the high half of 128 bits
    return pa.Array.from_buffers(pa.decimal128(_DIGITS, scale), len(units), [None, pa.py_buffer(words)])


def decimal_scalar(number: Decimal, like: pa.Array) -> pa.Scalar:
    return pa.array([f"{number:f}"]).cast(like.type)[0]


def _decimal_source(cells: Cells) -> pa.Array:
    if cells.nature in FLOATS:
        return pa.array(cells.doubles(), mask=cells.nulls()).cast(pa.string())
    return cells.integers() if cells.nature is Nature.BOOLEAN else cells.array


def _digits(array: pa.Array) -> tuple[int, int]:
    """The most digits that a cell may have before its point, and after it."""
    if pa.types.is_integer(array.type):
        return 20, 0
    if pa.types.is_decimal(array.type):
        if array.type.precision < 20:
            return array.type.precision - array.type.scale, array.type.scale
        ends = pc.min_max(array).as_py().values()  # A wide type seldom holds wide numbers.
        return max([1, *(end.adjusted() + 1 for end in ends if end)]), array.type.scale
    if pc.max(pc.binary_length(pc.ascii_trim(array, "-.0123456789"))).as_py():
        raise pa.ArrowInvalid("an exponent, NaN or infinity")
    lengths, points = (as_numpy(each.fill_null(0)) for each in (pc.binary_length(array), pc.find_substring(array, ".")))
    whole = np.where(points < 0, lengths, points)
    return int(whole.max(initial=0)), int((lengths - whole - 1).max(initial=0))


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
    """Combine the hashes of some columns into one for each row, of which every bit depends on every cell."""
    mixed = np.zeros(length, np.uint64)
    for hashes in columns:
        mixed = mixed + hashes.view(np.uint64) + np.uint64(1)
        for multiplier in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
            mixed = (mixed ^ (mixed >> np.uint64(31))) * np.uint64(multiplier)
        mixed ^= mixed >> np.uint64(31)
    return mixed.view(np.int64)
