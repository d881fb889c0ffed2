"""ClickHouse sends blocks of columns, and each column becomes an array in one piece.

Its client's Arrow stream is no help here: the embedded engine holds all of it before the first row.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import pyarrow as pa

from cat_airflow.reading.arrays import to_array
from cat_airflow.reading.arrow_cells import instants
from cat_airflow.reading.source import Convert, each

_ARROW_TYPES = {
    **dict.fromkeys(("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32"), pa.int64()),
    "uint64": pa.uint64(),
    "bool": pa.bool_(),
    "float32": pa.float32(),
    "float64": pa.float64(),
    **dict.fromkeys(("date", "date32"), pa.date32()),
}


def column_array(base: str, arguments: Sequence[str], convert: Convert | None, cells: Sequence[Any]) -> pa.Array:
    """``convert`` is for the cells of a type that Arrow does not hold."""
    if base in _ARROW_TYPES:
        return pa.array(cells, _ARROW_TYPES[base])
    if base in ("datetime", "datetime64"):
        return instants(pa.array(cells, pa.int64()), int(arguments[0]) if base == "datetime64" else 0)
    if base in ("string", "json", "decimal"):  # The last two are selected as text.
        with suppress(pa.ArrowInvalid):  # A string may be bytes.
            return pa.array(cells, pa.binary()).cast(pa.string())
    return to_array(each(convert, cells))
