"""Rows in a file with no name, which DuckDB can read as often as it likes. It is gone however the process ends."""

import mmap
import tempfile
from collections.abc import Iterable, Iterator
from typing import Any

import duckdb
import pyarrow as pa

#: An earlier version asks an object for its stream once, and fails on a query that reads it twice.
_ASKS_FOR_EACH_SCAN = tuple(map(int, duckdb.__version__.split(".")[:2])) >= (1, 5)


class StoredRows:
    def __init__(self, schema: pa.Schema, pieces: Iterable[pa.Table | pa.RecordBatch]) -> None:
        self.schema = schema
        file = tempfile.TemporaryFile(prefix="cat-airflow-")  # noqa: SIM115 (it lives as long as this object)
        with pa.ipc.new_file(file, schema) as writer:
            for piece in pieces:
                writer.write(piece)
        file.flush()
        file.seek(0)
        self._file = file
        self._stored = pa.ipc.open_file(file)

    def for_duckdb(self) -> Any:
        """Return what to register. An earlier version gets a table whose rows stay in the file."""
        if _ASKS_FOR_EACH_SCAN:
            return self
        mapped = mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ)
        return pa.ipc.open_file(pa.py_buffer(mapped)).read_all()

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        return map(self._stored.get_batch, range(self._stored.num_record_batches))

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        """Give a new stream each time."""
        return pa.RecordBatchReader.from_batches(self.schema, iter(self)).__arrow_c_stream__(requested_schema)
