"""A Parquet or CSV file, a data frame or an Arrow stream, as the table ``data`` in DuckDB's memory."""

import glob
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from cat_airflow.engines.connections import Database
from cat_airflow.engines.duckdb import DuckDbSource
from cat_airflow.engines.object_storage import storage_path
from cat_airflow.reading.files.names import quoted
from cat_airflow.reading.files.parquet import read_parquet
from cat_airflow.reading.files.streaming import CsvFiles
from cat_airflow.reading.frames import exact_schema, exactly, from_pandas
from cat_airflow.spec.errors import CatTestError

#: Makes the table ``data`` on a connection.
Attach = Callable[[duckdb.DuckDBPyConnection], Any]

_CSV_SUFFIXES, _PARQUET_SUFFIXES = {".csv", ".tsv"}, {".parquet", ".pq", ".parq"}


class FrameSource(DuckDbSource):
    """Its hook is an ``Attach``."""

    def connect(self) -> None:
        self.connection = duckdb.connect()
        self.connection.execute("set timezone = 'UTC'")
        self.hook(self.connection)


def from_data(data: Any) -> Database:
    rows = _as_arrow(data)
    return _database("data", lambda connection: connection.register("data", rows))


def from_file(pattern: str, pulse: Callable[[], None]) -> Database:
    """``pulse`` raises to stop the reading of a CSV file."""
    paths = _matching(pattern)
    suffixes = {path.suffix.lower() for path in paths}
    if suffixes <= _CSV_SUFFIXES:
        return _database("csv", _csv(paths, pulse))
    if suffixes <= _PARQUET_SUFFIXES:
        return _database("parquet", _parquet(paths))
    raise CatTestError("The files must all end in .parquet, or all in .csv or .tsv.")


def _database(kind: str, attach: Attach) -> Database:
    return Database(kind, FrameSource, lambda: attach)


def _as_arrow(data: Any) -> Any:
    if type(data).__module__.partition(".")[0] == "pandas" and hasattr(data, "columns"):
        return exactly(from_pandas(data))
    if isinstance(data, pa.Table | pa.RecordBatch):
        return exactly(pa.table(data))
    try:
        stream = pa.RecordBatchReader.from_stream(data)
    except (TypeError, pa.ArrowInvalid):
        wanted = "a pandas or Polars frame or an Arrow table or stream"
        raise CatTestError(f"It is a {type(data).__name__}, not {wanted}.") from None
    return exactly(pa.table(stream)) if hasattr(data, "__len__") else _kept(stream.schema, stream)


def _kept(schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> Any:
    """Rows that come only once, in a file with no name, since a test may read a set twice."""
    file = tempfile.TemporaryFile(prefix="cat-airflow-")  # noqa: SIM115 (it lives as long as the dataset)
    with pa.ipc.new_file(file, exact_schema(schema)) as writer:
        for batch in batches:
            writer.write_table(exactly(pa.table(batch)))
    file.flush()
    file.seek(0)
    return _Rereadable(pa.ipc.open_file(file))


class _Rereadable:
    """Gives DuckDB a new stream each time that it asks for one."""

    def __init__(self, stored: pa.ipc.RecordBatchFileReader) -> None:
        self._stored = stored

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        batches = map(self._stored.get_batch, range(self._stored.num_record_batches))
        return pa.RecordBatchReader.from_batches(self._stored.schema, batches).__arrow_c_stream__(requested_schema)


def _matching(pattern: str) -> list[Any]:
    paths: list[Any]
    if "://" in pattern:
        folders = pattern.split("/")
        fixed = next((at for at, name in enumerate(folders) if set("*?") & set(name)), None)
        root = storage_path("/".join(folders[:fixed]))
        paths = [root] if fixed is None else list(root.glob("/".join(folders[fixed:])))
    else:
        paths = list(map(Path, glob.glob(pattern.replace("[", "[[]"), recursive=True)))
    if not (files := sorted((path for path in paths if path.is_file()), key=str)):
        raise CatTestError("No file matches it." if set("*?") & set(pattern) else "There is no such file.")
    return files


def _parquet(paths: list[Any]) -> Attach:
    is_remote = not isinstance(paths[0], Path) and paths[0].protocol != "file"
    names = [
        f"{path.protocol}://{path.path}" if is_remote else glob.escape(str(getattr(path, "path", path)))
        for path in paths
    ]
    file_system = paths[0].fs if is_remote else None

    def attach(connection: duckdb.DuckDBPyConnection) -> None:
        if file_system:
            connection.register_filesystem(file_system)
        read_parquet(connection, names).create_view("data")

    return attach


def _csv(paths: list[Any], pulse: Callable[[], None]) -> Attach:
    try:
        files = CsvFiles(paths, pulse)
        texts = _kept(files.schema, files.batches())
    except CatTestError as error:
        advice = " To give such settings, read the file through a suite's data source." * ("data source" in str(error))
        raise CatTestError(f"{error}{advice}") from None
    named = enumerate(zip(files.sql_types, files.names, strict=True))
    cells = ", ".join(f"c{at}::{sql_type} as {quoted(name)}" for at, (sql_type, name) in named)

    def attach(connection: duckdb.DuckDBPyConnection) -> None:
        connection.register("cat_texts", texts)
        connection.execute(f"create temporary view data as select {cells} from cat_texts")

    return attach
