"""Sheets with the same columns become one typed table. Their cells wait on disk as text until all types are known."""

import mmap
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import duckdb
import numpy as np
import pyarrow as pa

from cat_airflow.reading.files.column_types import ColumnType, settle_together
from cat_airflow.reading.files.csv_file import Block
from cat_airflow.reading.files.header import read_table
from cat_airflow.reading.files.names import FILE_NUMBER, normalized, quoted
from cat_airflow.reading.files.sheets import Sheet
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.file_settings import FileSettings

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


class TypedTable(NamedTuple):
    names: list[str]
    #: Their columns are called c0, c1 and so on. The last is the number of each row's sheet.
    rows: StoredRows

    @property
    def cells(self) -> str:
        """The select list that gives the columns their names."""
        return ", ".join(f"c{at} as {quoted(name)}" for at, name in enumerate(self.names))


def load_table(sheets: Sequence[Sheet], settings: FileSettings, pulse: Callable[[], None]) -> TypedTable:
    """Read sheets with the same columns into one typed table. ``pulse`` raises to stop the load."""
    first, separator = sheets[0], sheets[0].separator()
    names = read_table(first, settings)[0]
    types = [ColumnType(f"{first.label}, column {name}", settings, is_workbook=separator is None) for name in names]

    def texts() -> Iterator[pa.RecordBatch]:
        for number, sheet in enumerate(sheets):
            for block in _in_the_order_of(names, first, sheet, settings):
                pulse()
                for column_type, cells in zip(types, block.columns, strict=True):
                    column_type.see(block.numbers, cells)
                yield pa.record_batch([*block.columns, np.full(len(block), number, np.int32)], schema=of_texts)

    of_texts = _schema([pa.string()] * len(names))
    waiting = StoredRows(of_texts, texts())
    settle_together(types, comma_separated=separator == ",")
    schema = _schema([column_type.arrow_type() for column_type in types])

    def values() -> Iterator[pa.RecordBatch]:
        for batch in waiting:
            pulse()
            *columns, numbers = batch.columns
            yield pa.record_batch([*map(ColumnType.convert, types, columns), numbers], schema=schema)

    rows = StoredRows(schema, values())
    return TypedTable(list(map(normalized, names)) if settings.normalize_column_names else names, rows)


def _schema(types: Sequence[pa.DataType]) -> pa.Schema:
    return pa.schema([*((f"c{at}", each) for at, each in enumerate(types)), (FILE_NUMBER, pa.int32())])


def _in_the_order_of(names: list[str], first: Sheet, sheet: Sheet, settings: FileSettings) -> Iterator[Block]:
    own, blocks = read_table(sheet, settings)
    if own == names:
        return blocks
    if sorted(own) != sorted(names) or len(set(own)) < len(own):
        raise CatTestError(f"{sheet.label} does not have the columns that {first.label} has.")
    return (replace(block, columns=[block.columns[own.index(name)] for name in names]) for block in blocks)
