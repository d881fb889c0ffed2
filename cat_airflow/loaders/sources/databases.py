"""The names of a suite's data sources become databases."""

import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NoReturn, TypeVar

from cat_airflow.engines.connections import Database, from_airflow, from_connection
from cat_airflow.loaders.sources.connection_strings import connection_fields
from cat_airflow.loaders.sources.data_source import TABLE_FILES, DataSource
from cat_airflow.loaders.suite import Suite
from cat_airflow.loaders.text.paths import all_beside, beside
from cat_airflow.loaders.text.placeholders import from_environment
from cat_airflow.reading.files.folder import FileSet
from cat_airflow.reading.files.loaded import LoadedTables
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.spelling import did_you_mean

Located = TypeVar("Located")


class DataSources:
    """A suite's own data sources, those that ``read_lists`` gives, and Airflow's connections, in that order."""

    def __init__(
        self, suite: Suite, render: Callable[[Any], Any], read_lists: Callable[[], dict[str, DataSource]]
    ) -> None:
        self._suite = suite
        self._render = render
        self._read_lists = read_lists
        self.loaded = LoadedTables()
        self._lock = threading.RLock()
        self._listed: dict[str, DataSource] | None = None

    def resolve(self, name: str, hook_params: Mapping[str, Any] | None = None) -> Database:
        source = self._suite.sources.get(name.casefold()) or self._listed_sources().get(name.casefold())
        if source:
            return self.open(source, hook_params)
        try:
            return from_airflow(name, hook_params)
        except CatTestError as error:
            names = [source.name for source in self._suite.sources.values()]
            raise CatTestError(f"{error}{did_you_mean(name, names)}") from None

    def open(self, source: DataSource, hook_params: Mapping[str, Any] | None = None) -> Database:
        if source.why_unserved:
            raise CatTestError(source.why_unserved)
        if source.engine is None:
            return from_airflow(from_environment(source.connection_id or source.name), hook_params)
        if source.engine == "yaml":
            from cat_airflow.loaders.sources.yaml_source import YamlSource

            return Database("yaml", YamlSource, partial(self._locate, beside, source), place=_path_of(source))
        if source.engine in TABLE_FILES:
            from cat_airflow.engines.files import FileHook, TableFileSource

            hook = FileHook(self._file_sets(source), self.loaded)
            return Database(source.engine, TableFileSource, lambda: hook, place=_path_of(source))
        try:
            fields = connection_fields(source.engine, source.connection_string or "")
        except ValueError as error:
            raise CatTestError(str(error)) from None
        return from_connection(source.engine, fields, hook_params)

    def _listed_sources(self) -> dict[str, DataSource]:
        with self._lock:
            if self._listed is None:
                self._listed = {}  # The lists' own sources are looked up while they are read.
                try:
                    self._listed = self._read_lists()
                except BaseException:
                    self._listed = None
                    raise
            return self._listed

    def _file_sets(self, own: DataSource) -> list[FileSet]:
        """Return the source itself, then the others that a query on it may join."""
        sources = [own]
        for name, other in {**(self._listed or {}), **self._suite.sources}.items():
            if name != own.name.casefold() and other.engine in TABLE_FILES:
                sources.append(other)
        return [FileSet(each.name, str(each.engine), each, self._paths(each), each.bracketed) for each in sources]

    def _paths(self, source: DataSource) -> Callable[[], list[Path]]:
        """Jinja is rendered here and now, in the task's thread. A mistake counts once the files are wanted."""
        try:
            paths = self._locate(all_beside, source)
        except CatTestError as error:
            return partial(_raise, error)
        return lambda: paths

    def _locate(self, locate: Callable[[Path, str], Located], source: DataSource) -> Located:
        try:
            return locate(self._suite.path, from_environment(str(self._render(source.connection_string))))
        except ValueError as error:
            raise CatTestError(str(error)) from None


def _path_of(source: DataSource) -> str:
    """Return the path of a source's files with its Jinja unrendered, so that each run's files have the same one."""
    with suppress(ValueError, CatTestError):  # It counts once the files are wanted.
        return str(from_environment(source.connection_string or ""))
    return ""


def _raise(error: Exception) -> NoReturn:
    raise error
