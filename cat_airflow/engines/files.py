"""CSV and Excel files, loaded into DuckDB's memory as tables named ``"source"."file"`` or ``"source"."sheet"``."""

import csv
import re
import tempfile
from pathlib import Path
from typing import NamedTuple

import duckdb

from cat_airflow.engines.duckdb import DuckDbSource
from cat_airflow.reading.files.column_types import ColumnType
from cat_airflow.reading.files.header import read_table
from cat_airflow.reading.files.sheets import Sheet, csv_sheets, excel_sheets
from cat_airflow.reading.rowset import Column
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.file_settings import FileSettings


class FileHook(NamedTuple):
    name: str
    #: "csv" or "excel"
    format: str
    settings: FileSettings
    path: Path


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


class TableFileSource(DuckDbSource):
    def connect(self) -> None:
        name, format_, settings, path = self.hook
        self.connection = duckdb.connect()
        schema = _quoted(name)
        self.connection.execute(f"set timezone = 'UTC'; create schema if not exists {schema}; use {schema}")
        try:
            sheets = csv_sheets(path, settings.encoding) if format_ == "csv" else excel_sheets(path)
            # A broken sheet that the query does not read is no reason to fail.
            named = [sheet for sheet in sheets if self._mentions(sheet.name)]
            for sheet in named:
                self._load(sheet, f"{schema}.{_quoted(sheet.name)}")
        except OSError as error:
            raise CatTestError(f"{error.filename} cannot be read: {error.strerror}.") from None
        self._tables = ", ".join(f"{schema}.{_quoted(sheet.name)}" for sheet in sheets) or "none"
        if not named:
            raise CatTestError(f"The query names none of the source's tables, which are: {self._tables}.")

    def execute(self) -> list[Column]:
        try:
            return super().execute()
        except duckdb.Error as error:
            if re.search("Table with name|No files found", str(error)):
                raise CatTestError(f"The query names an unknown table. The source has: {self._tables}.") from None
            raise

    def _mentions(self, name: str) -> bool:
        escaped = re.escape(name.replace('"', '""'))
        return bool(re.search(rf"(?<!\w){escaped}(?!\w)", self.statement.sql, re.IGNORECASE))

    def _load(self, sheet: Sheet, table: str) -> None:
        names, rows = read_table(sheet, self.hook.settings.header_row)
        types = [ColumnType(f"{sheet.label}, column {name}", self.hook.settings) for name in names]
        for number, cells in rows:
            self.raise_if_cancelled()
            for column, cell in zip(types, cells, strict=True):
                column.see(number, cell)
        sql_types = {f"c{at}": column.sql_type() for at, column in enumerate(types)}
        with tempfile.NamedTemporaryFile("w", encoding="utf-8", newline="", prefix="cat-airflow-") as clean:
            writer = csv.writer(clean, quoting=csv.QUOTE_ALL, lineterminator="\n")
            for _, cells in read_table(sheet, self.hook.settings.header_row)[1]:
                self.raise_if_cancelled()
                writer.writerow(map(ColumnType.convert, types, cells))
            clean.flush()
            cells = [f"c{at} as {_quoted(name)}" for at, name in enumerate(names)]
            self.connection.execute(
                f"create table {table} as select {', '.join(cells)}"
                " from read_csv(?, columns = ?, auto_detect = false, header = false,"
                r""" quote = '"', escape = '"', new_line = '\n')""",
                [clean.name, sql_types],
            )
