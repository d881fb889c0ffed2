"""A project at run time: its data sources become databases, and the tests that depend on rows get them."""

import json
import logging
import os
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NoReturn, TypeVar

from pydantic import ValidationError

from cat_airflow.engines.connections import Database, from_airflow, from_connection
from cat_airflow.engines.secrets import register_secret
from cat_airflow.reading.files.folder import FileSet
from cat_airflow.reading.values import Row, text_of
from cat_airflow.run.session import Session
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.options import FILES, InvalidOptionsError, Mistake, SetSpec, Spec, explain_problem, make_spec
from cat_airflow.spec.spelling import did_you_mean
from cat_airflow.suite import keys
from cat_airflow.suite.connection_strings import connection_fields
from cat_airflow.suite.definitions import Listing, NamedQuery
from cat_airflow.suite.loader import Project
from cat_airflow.suite.placeholders import all_beside, beside, destination, from_environment, names_in
from cat_airflow.suite.reconcile.tables import Reconciler
from cat_airflow.suite.sources import TABLE_FILES, DataSource
from cat_airflow.suite.test_definition import DefinitionError, TestDefinition, define, read_query

MOST_LISTED = 10_000
Render = Callable[[Any], Any]
Located = TypeVar("Located")


def with_environment(value: Any, names: Collection[str]) -> Any:
    """Fill in these variables, and have Airflow mask those whose names say that they are secret."""
    for name in names:
        if name in os.environ:
            register_secret(os.environ[name], name)
    return from_environment(value, names)


def suite_spec(options: Mapping[str, Any], variables: Collection[str], project_file: Path) -> Spec:
    spec = make_spec(with_environment(dict(options), variables))
    paths = {}
    for name in (name for name in ("differences_path", *FILES) if getattr(spec, name)):
        try:
            paths[name] = destination(project_file, getattr(spec, name))
        except ValueError as error:
            raise InvalidOptionsError([Mistake(name, str(error))]) from None
    return spec.model_copy(update=paths)


class RunningProject:
    def __init__(
        self, project: Project, render: Render = lambda value: value, log: logging.Logger | None = None
    ) -> None:
        self.project = project
        self.session = Session(self.resolve, log)
        self._render = render
        self._reading_source_lists = False

    def resolve(self, name: str, hook_params: Mapping[str, Any] | None = None) -> Database:
        source = self.project.sources.get(name.casefold())
        if source is None and not self._reading_source_lists:
            source = self._listed_sources.get(name.casefold())
        if source:
            return self._open(source, hook_params)
        try:
            return from_airflow(name, hook_params)
        except CatTestError as error:
            names = [source.name for source in self.project.sources.values()]
            raise CatTestError(f"{error}{did_you_mean(name, names)}") from None

    def _open(self, source: DataSource, hook_params: Mapping[str, Any] | None = None) -> Database:
        if source.why_unserved:
            raise CatTestError(source.why_unserved)
        if source.engine is None:
            return from_airflow(from_environment(source.connection_id or source.name), hook_params)
        text = source.connection_string or ""
        if source.engine == "yaml":
            from cat_airflow.suite.yaml_source import YamlSource

            return Database("yaml", YamlSource, partial(self._path, beside, source))
        if source.engine in TABLE_FILES:
            from cat_airflow.engines.files import FileHook, TableFileSource

            hook = FileHook(self._file_sets(source))
            return Database(source.engine, TableFileSource, lambda: hook)
        try:
            fields = connection_fields(source.engine, text)
        except ValueError as error:
            raise CatTestError(str(error)) from None
        return from_connection(source.engine, fields, hook_params)

    def _file_sets(self, own: DataSource) -> list[FileSet]:
        """The source itself, then the others that a query on it may join."""
        listed = self.__dict__.get("_listed_sources", {})  # Only if the lists have been read: this may be one.
        known = {**listed, **self.project.sources}
        others = [each for name, each in known.items() if name != own.name.casefold() and each.engine in TABLE_FILES]
        return [
            FileSet(each.name, str(each.engine), each, self._paths(each), each.bracketed) for each in (own, *others)
        ]

    def _paths(self, source: DataSource) -> Callable[[], list[Path]]:
        """Jinja is rendered here and now, in the task's thread. A mistake counts once the files are wanted."""
        try:
            paths = self._path(all_beside, source)
        except CatTestError as error:
            return partial(_raise, error)
        return lambda: paths

    def _path(self, locate: Callable[[Path, str], Located], source: DataSource) -> Located:
        try:
            return locate(self.project.path, self._render(source.connection_string))
        except ValueError as error:
            raise CatTestError(str(error)) from None

    def expand(self, test: TestDefinition) -> list[TestDefinition]:
        """The test with its Jinja rendered: once, or once for each row of its metadata or each of its tables."""
        if test.checks:  # Each is rendered as it runs, so that one's mistake is its own Error.
            return [test]
        if test.scope:
            return self.tables_of(test)
        name = test.profile.metadata
        own = {key: value for key, value in test.properties.items() if key not in test.inherited}
        defaults = {key: test.properties[key] for key in test.inherited}
        if not name:
            return [self._define(own, defaults, None)]
        query = self.project.queries.get(name.casefold()) or self._listed_queries.get(name.casefold())
        if not query:
            raise CatTestError(f"Metadata: no query is named {name!r}.")
        rows = self._rows(Listing(query.data_source, read_query(query.query, self.project.path)))
        if not rows:
            raise CatTestError(f"The query {name!r} returned no rows, so there was nothing to test.")
        texts = [{key: "" if value is None else text_of(value) for key, value in row.items()} for row in rows]
        return [self._define(own, defaults, row) for row in texts]

    def tables_of(self, reconciliation: TestDefinition, only: Collection[str] | None = None) -> list[TestDefinition]:
        try:
            return Reconciler(reconciliation, self.session, self._render, with_environment).tests(only)
        except (DefinitionError, InvalidOptionsError) as error:
            raise CatTestError(f"With its templates filled in, it is not valid. {error}") from None

    def listed_tests(self, listing: Listing) -> list[TestDefinition]:
        tests = []
        for values in self._definitions(listing, keys.TEST):
            test = self._define(values, self.project.defaults, None, render=False)
            if test.profile.wait or test.profile.partitions > 1:
                raise CatTestError(f"{test.title}: Wait and Partitions shape the DAG, so they must be in a YAML file.")
            tests += self.expand(test)
        if not tests:
            raise CatTestError("The list of tests has no rows, so there was nothing to test.")
        return tests

    def _define(
        self, own: Mapping[str, Any], defaults: Mapping[str, Any], row: Mapping[str, str] | None, *, render: bool = True
    ) -> TestDefinition:
        try:
            return define(own, defaults, self.project.path, row, self._render if render else lambda value: value)
        except DefinitionError as error:
            raise CatTestError(f"Test {own.get('name', '')!r}: {error}") from None

    @cached_property
    def _listed_sources(self) -> dict[str, DataSource]:
        self._reading_source_lists = True
        try:
            return self._named("data_sources", keys.DATA_SOURCE, DataSource)
        finally:
            self._reading_source_lists = False

    @cached_property
    def _listed_queries(self) -> dict[str, NamedQuery]:
        return self._named("queries", keys.NAMED_QUERY, NamedQuery)

    def _named(self, kind: str, known: keys.Keys, model: Any) -> dict[str, Any]:
        rows = [row for listing in self.project.listings.get(kind, []) for row in self._definitions(listing, known)]
        try:
            return {block.name.casefold(): block for block in (model(**values) for values in rows)}
        except ValidationError as error:
            problem = error.errors()[0]
            option, text = explain_problem({**problem, "loc": problem["loc"] or ["a row"]})
            raise CatTestError(f"The list of {kind.replace('_', ' ')}: {known.label(option)}: {text}") from None

    def _definitions(self, listing: Listing, known: keys.Keys) -> Iterator[dict[str, Any]]:
        source = listing.source
        source = self.project.sources.get(source.casefold(), source) if isinstance(source, str) else source
        if isinstance(source, DataSource):  # An empty row of a file defines nothing, whichever way it is read.
            source = source.model_copy(update={"empty_rows": "skip"})
        for row in self._rows(Listing(source, listing.query)):
            values, _, wrong = known.read(row, spare=True)
            if wrong:
                raise CatTestError("Columns of a list: " + " ".join(text for _, text in wrong))
            filled = {name: value for name, value in values.items() if value is not None and text_of(value).strip()}
            if filled:
                yield {name: _property(name, value) for name, value in filled.items()}

    def _rows(self, listing: Listing) -> list[dict[str, Any]]:
        names, rows = self.first_rows(listing, MOST_LISTED + 1)
        if len(rows) > MOST_LISTED:
            raise CatTestError(f"A list or metadata query returned more than the limit of {MOST_LISTED:,} rows.")
        return [dict(zip(names, row, strict=True)) for row in rows]

    def first_rows(self, listing: Listing, most: int, role: str = "listing") -> tuple[list[str], list[Row]]:
        """The names of a query's columns, and its rows. ``role`` is what an error calls the query."""
        source = listing.source
        sql = with_environment(self._render(listing.query), names_in(listing.query))
        if isinstance(source, str):
            query = self.session.query(SetSpec(role, from_environment(source), sql, None, None))
        else:
            query = self.session.query(SetSpec(role, source.name, sql, None, None), lambda *_: self._open(source))
        with self.session.read([query], most) as (rows,):
            return [column.name for column in rows.columns], list(rows.decoded())


def _raise(error: Exception) -> NoReturn:
    raise error


def _property(name: str, value: Any) -> Any:
    """A cell as a property. One that takes a mapping or a list holds it as JSON."""
    text = text_of(value)
    if (
        name.endswith(
            ("parameters", "hook_params", "tolerance", "key", "columns", "tags", "categories", "settings", "sheets")
        )
        and text[:1] in "{["
    ):
        try:
            return json.loads(text)
        except ValueError:
            pass
    return text
