"""Values as Arrow arrays, and back, with nothing lost.

An array's type says how its cells are read. It may change from batch to batch, as SQLite's values do.

- ``string``: text as the engine printed it. The column's ``parse`` makes the value.
- ``DECIMAL_TEXT``: Python's decimals, each with its own scale.
- ``PICKLED``: values that Arrow has no exact type for, or values of several types.
- Any other type is what it says. A float stands for its shortest decimal form.
"""

import pickle
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal
from types import NoneType
from typing import Any

import pyarrow as pa

from cat_airflow.reading import parse
from cat_airflow.reading.columns import Batch, Column
from cat_airflow.reading.values import Row, Value, from_float, from_python, from_single

DECIMAL_TEXT = pa.large_string()
PICKLED = pa.large_binary()

_ARROW_TYPES = {
    bool: pa.bool_(),
    int: pa.int64(),
    float: pa.float64(),
    str: pa.string(),
    bytes: pa.binary(),
    date: pa.date32(),
}
_CONVERSIONS: dict[Any, Any] = {
    pa.float64(): from_float,
    pa.float32(): from_single,
    DECIMAL_TEXT: parse.decimal,
    PICKLED: pickle.loads,  # Only ever what `_pickled` made in this process
}


def to_array(cells: Sequence[Any]) -> pa.Array:
    """Make an Arrow array of our own values, or of the objects that a DB-API driver returned."""
    types = set(map(type, cells)) - {NoneType}
    if not types:
        return pa.nulls(len(cells))
    only = types.pop() if len(types) == 1 else None
    with suppress(OverflowError, UnicodeError, pa.ArrowException):
        if only in _ARROW_TYPES:
            return pa.array(cells, _ARROW_TYPES[only])
        if only is Decimal:
            return pa.array([cell if cell is None else str(cell) for cell in cells], DECIMAL_TEXT)
        if only is datetime and not any(cell.tzinfo for cell in cells if cell):
            return pa.array(cells, pa.timestamp("us"))
    return _pickled(list(map(from_python, cells)))


def _pickled(values: Sequence[Value]) -> pa.Array:
    return pa.array([value if value is None else pickle.dumps(value) for value in values], PICKLED)


def to_values(array: pa.Array, column: Column) -> list[Value]:
    cells: list[Any] = array.to_pylist()
    convert = column.parse if array.type == pa.string() else _CONVERSIONS.get(array.type, str)
    return cells if convert is str else [cell if cell is None else convert(cell) for cell in cells]


def batch_of(arrays: Sequence[pa.Array]) -> Batch:
    # The names are in the columns, where they may repeat.
    return pa.RecordBatch.from_arrays(list(arrays), names=[""] * len(arrays))


def to_batch(rows: Sequence[Sequence[Any]]) -> Batch:
    return batch_of([to_array(cells) for cells in zip(*rows, strict=True)])


def empty_batch(columns: Sequence[Column]) -> Batch:
    return batch_of([pa.nulls(0)] * len(columns))


def to_rows(batch: Batch, columns: Sequence[Column]) -> list[Row]:
    return list(zip(*map(to_values, batch.columns, columns), strict=True))


def concatenate(batches: Sequence[Batch], columns: Sequence[Column]) -> Batch:
    filled = [batch for batch in batches if len(batch)]
    if len(filled) < 2:
        return filled[0] if filled else empty_batch(columns)
    if all(batch.schema.equals(filled[0].schema) for batch in filled):
        (whole,) = pa.Table.from_batches(filled).combine_chunks().to_batches()
        return whole
    pieces = zip(*(batch.columns for batch in filled), strict=True)
    return batch_of(list(map(join_arrays, pieces, columns)))


def join_arrays(arrays: Sequence[pa.Array], column: Column) -> pa.Array:
    types = {array.type for array in arrays if array.null_count < len(array)} or {pa.null()}
    if len(types) > 1:
        return pa.concat_arrays([_pickled(to_values(array, column)) for array in arrays])
    (shared,) = types
    return pa.concat_arrays([array if array.type == shared else pa.nulls(len(array), shared) for array in arrays])
