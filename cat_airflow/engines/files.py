"""CSV and Excel files, queried in DuckDB as tables named ``"source"."file"`` or ``"source"."sheet"``."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import duckdb

from cat_airflow.engines.duckdb import DuckDbSource
from cat_airflow.reading.columns import Column
from cat_airflow.reading.files.folder import FileSet, FileTables
from cat_airflow.reading.files.loaded import LoadedTables
from cat_airflow.reading.files.names import without_brackets


class FileHook(NamedTuple):
    #: The test's own data source, then the project's other files, which a query may join.
    sources: Sequence[FileSet]
    loaded: LoadedTables


class TableFileSource(DuckDbSource):
    def __init__(self, hook: FileHook, sql: str, *args: Any, **kwargs: Any) -> None:
        super().__init__(hook, without_brackets(sql) if hook.sources[0].bracketed else sql, *args, **kwargs)

    def connect(self) -> None:
        self.connection = duckdb.connect()
        self.connection.execute("set timezone = 'UTC'")
        self._tables = FileTables(
            self.connection, self.hook.sources, self.hook.loaded, self.statement.sql, self.raise_if_cancelled
        )
        self._tables.load()

    def execute(self) -> list[Column]:
        try:
            return super().execute()
        except (duckdb.CatalogException, duckdb.IOException, duckdb.BinderException):
            self._tables.refuse_unknown_tables()
            raise
