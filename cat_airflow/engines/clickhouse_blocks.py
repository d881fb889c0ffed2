"""ClickHouse sends blocks of columns, and each column becomes an array in one piece.

Its client's Arrow stream is no help here: the embedded engine holds all of it before the first row.
"""

from array import array
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from cat_airflow.reading.arrays import to_array
from cat_airflow.reading.arrow_cells import instants
from cat_airflow.reading.source import Convert, each

_ARROW_TYPES = {
    **{name: pa.type_for_alias(name) for name in ("int8", "int16", "int32", "int64", "bool", "float32", "float64")},
    **{name: pa.type_for_alias(name) for name in ("uint8", "uint16", "uint32", "uint64")},
    **dict.fromkeys(("date", "date32"), pa.date32()),
}


def column_array(base: str, arguments: Sequence[str], convert: Convert | None, cells: Sequence[Any]) -> pa.Array:
    """``convert`` is for the cells of a type that Arrow does not hold."""
    if base in _ARROW_TYPES:
        return _numbers(cells, _ARROW_TYPES[base])
    if base in ("datetime", "datetime64"):
        return instants(_numbers(cells, pa.int64()), int(arguments[0]) if base == "datetime64" else 0)
    if base in ("string", "json", "decimal"):  # The last two are selected as text.
        with suppress(pa.ArrowInvalid):  # A string may be bytes.
            return pa.array(cells, pa.string())
    return to_array(each(convert, cells))


def _numbers(cells: Sequence[Any], kind: pa.DataType) -> pa.Array:
    """A column without NULLs comes as packed numbers, which need no Python objects."""
    if not isinstance(cells, array) or kind == pa.bool_():
        return pa.array(cells, kind)
    stored = np.int32 if kind == pa.date32() else kind.to_pandas_dtype()
    return pa.Array.from_buffers(kind, len(cells), [None, pa.py_buffer(np.asarray(cells, stored))])
