"""Tuples from a driver that leaves each cell as the server printed it: text, or in some columns bytes."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import pyarrow as pa

from cat_airflow.reading.arrays import to_batch
from cat_airflow.reading.columns import Batch

_PRINTED = (pa.string(), pa.binary())


class PrintedRows:
    """Once a column has shown which of the two it holds, Arrow takes the tuples whole, with no look at each cell."""

    def __init__(self, width: int) -> None:
        self._row_type = pa.struct([("", pa.null())] * width)

    def __call__(self, rows: Sequence[tuple[Any, ...]]) -> Batch:
        with suppress(pa.ArrowException, UnicodeError):  # Such as a column's first cell that is not NULL
            return pa.RecordBatch.from_struct_array(pa.array(rows, self._row_type))
        batch = to_batch(rows)
        fields = zip(batch.schema, self._row_type, strict=True)
        self._row_type = pa.struct([seen if seen.type in _PRINTED else known for seen, known in fields])
        return batch
