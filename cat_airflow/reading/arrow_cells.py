"""A driver's Arrow arrays become ours. Most stay as they are, and only the others go through Python's values."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from itertools import zip_longest

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from cat_airflow.reading import ticks
from cat_airflow.reading.arrays import batch_of, to_array
from cat_airflow.reading.columns import Batch
from cat_airflow.reading.parts import map_of, struct_of
from cat_airflow.reading.source import Convert, each
from cat_airflow.reading.values import from_python, from_single

_DIGITS = {"s": 0, "ms": 3, "us": 6, "ns": 9}
#: The large types mean something else in our batches.
_RENAMED = {
    pa.large_string(): pa.string(),
    pa.string_view(): pa.string(),
    pa.large_binary(): pa.binary(),
    pa.binary_view(): pa.binary(),
}
_AS_THEY_ARE = {pa.null(), pa.bool_(), pa.float32(), pa.float64(), pa.date32(), pa.string(), pa.binary()}
#: The start of the year 1 and the end of the year 9999, between which Python's timestamps lie.
_EARLIEST, _LATEST = -62_135_596_800 * 10**6, 253_402_300_800 * 10**6 - 1


def from_arrow(rows: pa.Table | pa.RecordBatch, converters: Sequence[Convert | None] = ()) -> Batch:
    """A column that has a converter is given to it cell by cell."""
    arrays = []
    for column, convert in zip_longest(rows.columns, converters):
        array = exact_array(column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column)
        arrays.append(to_array(each(convert, array.to_pylist())) if convert else array)
    return batch_of(arrays)


def exact_array(array: pa.Array) -> pa.Array:
    kind = array.type
    if kind in _AS_THEY_ARE or types.is_integer(kind) or types.is_decimal128(kind):
        return array
    if kind in _RENAMED:
        return array.cast(_RENAMED[kind])
    if types.is_timestamp(kind):
        return instants(array.cast(pa.int64()), _DIGITS[kind.unit])
    return to_array(each(_converter(kind), array.cast(_as_ticks(kind)).to_pylist()))


def instants(counts: pa.Array, digits: int) -> pa.Array:
    """Read 64-bit counts of ticks since 1970, of which a second has ``10 ** digits``."""
    with suppress(pa.ArrowInvalid):  # An overflow
        microseconds, is_exact = counts, True
        if digits < 6:
            microseconds = pc.multiply_checked(counts, 10 ** (6 - digits))
        elif digits > 6:
            microseconds = pc.divide(counts, 10 ** (digits - 6))
            is_exact = pc.multiply(microseconds, 10 ** (digits - 6)).equals(counts)
        ends = pc.min_max(microseconds).as_py()
        if is_exact and (ends["min"] or 0) >= _EARLIEST and (ends["max"] or 0) <= _LATEST:
            return microseconds.view(pa.timestamp("us"))
    return to_array(each(partial(ticks.instant, digits), counts.to_pylist()))


def _is_list(kind: pa.DataType) -> bool:
    return bool(types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind))


def _has_ticks(kind: pa.DataType) -> bool:
    return bool(types.is_timestamp(kind) or types.is_time64(kind) or types.is_duration(kind))


def _as_ticks(kind: pa.DataType) -> pa.DataType:
    """Give the type with whole numbers for its times, of which Python's own would lose the nanoseconds."""
    if types.is_struct(kind):
        return pa.struct([field.with_type(_as_ticks(field.type)) for field in kind])
    if types.is_map(kind):
        return pa.map_(_as_ticks(kind.key_type), _as_ticks(kind.item_type))
    if _is_list(kind):
        return pa.large_list(_as_ticks(kind.value_type))
    return pa.int64() if _has_ticks(kind) else kind


def _converter(kind: pa.DataType) -> Convert:
    if types.is_struct(kind):
        return partial(struct_of, [field.name for field in kind], [_converter(field.type) for field in kind])
    if types.is_map(kind):
        return partial(map_of, _converter(kind.key_type), _converter(kind.item_type))
    if _is_list(kind):
        return partial(each, _converter(kind.value_type))
    if _has_ticks(kind):
        return partial(ticks.instant if types.is_timestamp(kind) else ticks.clock, _DIGITS[kind.unit])
    return from_single if types.is_float32(kind) else from_python
