"""The sheets that a query names become typed tables in DuckDB, a schema for each data source."""

from collections.abc import Callable, Sequence

import duckdb

from cat_airflow.reading.files.folder import FileSet
from cat_airflow.reading.files.loaded import LoadedTables
from cat_airflow.reading.files.names import mentions, quoted, tables_read
from cat_airflow.reading.files.sheets import Sheet
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.file_settings import FileSettings


class FileTables:
    """``sources`` start with the test's own, whose tables need no schema. ``pulse`` raises to stop a load."""

    def __init__(
        self,
        connection: duckdb.DuckDBPyConnection,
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
        """For a query that DuckDB has refused: if it names a table that no file holds, say which there are."""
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
