"""Files of Parquet, CSV or JSON Lines, a data frame or an Arrow stream become the table ``data`` in DuckDB's memory."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import duckdb
import pyarrow as pa

from cat_airflow.engines.airflow_api import storage_path
from cat_airflow.engines.connections import Database
from cat_airflow.engines.duckdb import DuckDbSource
from cat_airflow.reading.files.dataset import Partition, find_dataset
from cat_airflow.reading.files.json_lines import JsonLinesFiles
from cat_airflow.reading.files.loaded import LoadedTables
from cat_airflow.reading.files.names import FILE_NUMBER, literals, quoted
from cat_airflow.reading.files.parquet import select_parquet
from cat_airflow.reading.files.sheets import csv_sheet
from cat_airflow.reading.files.typed_table import StoredRows
from cat_airflow.reading.frames import exact_schema, exactly, from_pandas
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.file_settings import FileSettings

#: Makes the table ``data`` on a connection.
Attach = Callable[[duckdb.DuckDBPyConnection], Any]
#: Writes a query for the rows of files, each with its file's number, that works on this connection.
Select = Callable[[duckdb.DuckDBPyConnection], str]


class FrameSource(DuckDbSource):
    """Its hook is an ``Attach``."""

    def connect(self) -> None:
        self.connection = duckdb.connect()
        self.connection.execute("set timezone = 'UTC'")
        self.hook(self.connection)


def from_data(data: Any) -> Database:
    rows = _as_arrow(data)
    return _database("data", lambda connection: connection.register("data", rows))


def from_file(
    pattern: str, loaded: LoadedTables, pulse: Callable[[], None], settings: FileSettings | None = None
) -> Database:
    """``pulse`` raises to stop the reading of a file of text."""
    dataset = find_dataset(pattern, storage_path)
    select: Select
    if dataset.format == "parquet":
        select = partial(select_parquet, paths=dataset.paths)
    elif dataset.format == "json":
        select = _select_json(JsonLinesFiles(dataset.paths, pulse))
    else:
        select = _select_csv(dataset.paths, loaded, pulse, settings or FileSettings())
    return _database(dataset.format, partial(_attach_files, select, dataset.partitions), pattern)


def _database(kind: str, attach: Attach, place: str = "") -> Database:
    return Database(kind, FrameSource, lambda: attach, place=place)


def _as_arrow(data: Any) -> Any:
    if type(data).__module__.partition(".")[0] == "pandas" and hasattr(data, "columns"):
        return exactly(from_pandas(data))
    if isinstance(data, pa.Table | pa.RecordBatch):
        return exactly(pa.table(data))
    try:
        stream = pa.RecordBatchReader.from_stream(data)
    except (TypeError, pa.ArrowInvalid) as error:
        if hasattr(data, "__arrow_c_stream__") and hasattr(data, "columns"):
            raise CatTestError(
                f"Arrow cannot take the type of one of its columns. Cast that first. ({error})"
            ) from None
        wanted = "a pandas or Polars frame or an Arrow table or stream"
        advice = " Call its collect() first." * hasattr(data, "collect")
        raise CatTestError(f"It is a {type(data).__name__}, not {wanted}.{advice}") from None
    if hasattr(data, "__len__"):
        return exactly(pa.table(stream))
    # The rows come only once, and a test may read a set twice.
    return StoredRows(exact_schema(stream.schema), (exactly(pa.table(batch)) for batch in stream)).for_duckdb()


def _attach_files(select: Select, partitions: Sequence[Partition], connection: duckdb.DuckDBPyConnection) -> None:
    rows = select(connection)
    stored = [name.lower() for name in connection.sql(rows).columns]
    cells = [f"* exclude ({FILE_NUMBER})"]
    for name, sql_type, values in partitions:
        if name.lower() not in stored:  # Some writers keep the column in the files too.
            cells.append(f"({literals(values)}::{sql_type}[])[{FILE_NUMBER} + 1] as {quoted(name)}")
    connection.execute(f"create temporary view data as select {', '.join(cells)} from ({rows})")


def _select_csv(paths: list[Any], loaded: LoadedTables, pulse: Callable[[], None], settings: FileSettings) -> Select:
    try:
        table = loaded.table([csv_sheet(path, settings) for path in paths], settings, pulse)
    except CatTestError as error:
        advice = " To give such settings, read the file through a suite's data source." * ("data source" in str(error))
        raise CatTestError(f"{error}{advice}") from None
    return partial(_select_stored, table.rows, table.cells)


def _select_json(files: JsonLinesFiles) -> Select:
    schema = pa.schema([(FILE_NUMBER, pa.int32()), *((f"c{at}", pa.string()) for at in range(len(files.names)))])

    def batches() -> Iterator[pa.RecordBatch]:
        for number, columns in files.batches():
            numbers = pa.repeat(pa.scalar(number, pa.int32()), len(columns[0]))
            yield pa.record_batch([numbers, *columns], schema=schema)

    named = enumerate(zip(files.sql_types, files.names, strict=True))
    cells = ", ".join(f"c{at}::{sql_type} as {quoted(name)}" for at, (sql_type, name) in named)
    return partial(_select_stored, StoredRows(schema, batches()), cells)


def _select_stored(rows: StoredRows, cells: str, connection: duckdb.DuckDBPyConnection) -> str:
    connection.register("cat_stored", rows.for_duckdb())
    return f"select {cells}, {FILE_NUMBER} from cat_stored"
