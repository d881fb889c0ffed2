"""A data source of files: which tables its paths hold, and how those that a query names are loaded into DuckDB."""

import glob
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from cat_airflow.reading.files.loaded import LoadedTables
from cat_airflow.reading.files.names import mentions, quoted, tables_read
from cat_airflow.reading.files.sheets import Sheet, csv_sheet, excel_sheets
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.file_settings import FileSettings
from cat_airflow.spec.spelling import did_you_mean

if TYPE_CHECKING:
    import duckdb

_SUFFIXES = {"csv": (".csv", ".tsv", ".csv.gz", ".tsv.gz"), "excel": (".xlsx", ".xlsm")}


class FileSet(NamedTuple):
    name: str
    #: "csv" or "excel"
    format: str
    settings: FileSettings
    #: Files, folders and wildcards. They are worked out only for a source that a query reads.
    paths: Callable[[], Sequence[Path]]
    #: Whether its queries name things as OLE DB does: ``[unit price]``, ``[Sheet1$]`` and ``prices.csv``.
    bracketed: bool = False

    def sheets(self) -> list[Sheet]:
        files = dict.fromkeys(file for path in self.paths() for file in _files(path, _SUFFIXES[self.format]))
        if self.format == "csv":
            return [csv_sheet(file, self.settings) for file in files]
        return _chosen([sheet for file in files for sheet in excel_sheets(file)], self.settings.sheets)


def _files(path: Path, suffixes: tuple[str, ...]) -> list[Path]:
    if path.is_dir():
        found = [file for file in path.iterdir() if file.name.lower().endswith(suffixes)]
    elif path.exists() or not set("*?") & set(str(path)):
        return [path]
    else:
        found = list(map(Path, glob.glob(str(path).replace("[", "[[]"), recursive=True)))
    # Excel keeps a lock file beside a workbook that is open.
    files = sorted(file for file in found if file.is_file() and not file.name.startswith("~$"))
    if not files:
        raise CatTestError(f"{path} holds no {suffixes[0]} file." if path.is_dir() else f"No file matches {path}.")
    return files


def _chosen(sheets: list[Sheet], wanted: Sequence[str]) -> list[Sheet]:
    names = [sheet.name for sheet in sheets]
    for name in wanted:
        if name.casefold() not in map(str.casefold, names):
            raise CatTestError(f"Sheets: no sheet is named {name!r}.{did_you_mean(name, names)}")
    return [sheet for sheet in sheets if not wanted or sheet.name.casefold() in map(str.casefold, wanted)]


class FileTables:
    """Loads the sheets that a query names as typed tables in DuckDB, with a schema for each data source.

    ``sources`` start with the test's own, whose tables need no schema. ``pulse`` raises to stop a load.
    """

    def __init__(
        self,
        connection: "duckdb.DuckDBPyConnection",
        sources: Sequence[FileSet],
        loaded: LoadedTables,
        sql: str,
        pulse: Callable[[], None],
    ) -> None:
        self._connection = connection
        self._own, *others = sources
        self._others = [source for source in others if mentions(sql, source.name)]
        self._loaded = loaded
        self._sql = sql
        self._pulse = pulse
        self._offered: list[tuple[str, str]] = []

    def load(self) -> None:
        read = {schema.casefold() for schema, _ in tables_read(self._sql)}
        try:
            self._load_source(self._own)
            for source in self._others:
                if source.name.casefold() in read or not read:
                    self._load_source(source)
        except OSError as error:
            raise CatTestError(f"{error.filename} cannot be read: {error.strerror}.") from None
        self._connection.execute(f"use memory.{quoted(self._own.name)}")

    def refuse_unknown_tables(self) -> None:
        """Raise an error that lists the tables, if a query that DuckDB has refused names one that no file holds."""
        there = self._connection.execute("select table_schema, table_name from information_schema.tables").fetchall()
        known = {(schema.casefold(), name.casefold()) for schema, name in there}
        for schema, name in tables_read(self._sql):
            if ((schema or self._own.name).casefold(), name.casefold()) not in known:
                offered = ", ".join(f"{quoted(source)}.{quoted(sheet)}" for source, sheet in self._offered)
                raise CatTestError(f"The query names an unknown table. The source has: {offered}.") from None

    def _load_source(self, source: FileSet) -> None:
        schema = f"memory.{quoted(source.name)}"
        self._connection.execute(f"create schema if not exists {schema}")
        loaded: dict[str, Sheet] = {}
        for sheet in source.sheets():
            self._offered.append((source.name, sheet.name))
            if not mentions(self._sql, sheet.name):  # A broken sheet that the query does not read does no harm.
                continue
            if (namesake := loaded.setdefault(sheet.name.casefold(), sheet)) is not sheet:
                raise CatTestError(
                    f"{namesake.path} and {sheet.path} both hold a table {sheet.name!r}. "
                    "Give each a data source of its own."
                )
            table = f"{schema}.{quoted(sheet.name)}"
            self._load_sheet(sheet, source.settings, table)
            if source.bracketed:
                self._add_ole_db_names(sheet, schema, table)

    def _add_ole_db_names(self, sheet: Sheet, schema: str, table: str) -> None:
        suffix = sheet.path.suffix.removeprefix(".")
        views = [f"{schema}.{quoted(sheet.name + ending)}" for ending in ("$", f".{suffix}", f"#{suffix}")]
        if suffix:  # Without brackets, prices.csv reads as the table csv in the schema prices.
            self._connection.execute(f"create schema if not exists memory.{quoted(sheet.name)}")
            views.append(f"memory.{quoted(sheet.name)}.{quoted(suffix)}")
        for view in views:
            self._connection.execute(f"create view if not exists {view} as from {table}")

    def _load_sheet(self, sheet: Sheet, settings: FileSettings, table: str) -> None:
        loaded, name = self._loaded.table([sheet], settings, self._pulse), f"cat_rows_{len(self._offered)}"
        self._connection.register(name, loaded.rows.for_duckdb())
        self._connection.execute(f"create view {table} as select {loaded.cells} from {name}")
