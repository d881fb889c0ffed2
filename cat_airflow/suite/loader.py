"""A file or a folder becomes projects, or one error that lists every mistake."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from cat_airflow.spec.options import TEMPLATED, Mistake, explain_problem, has_jinja
from cat_airflow.spec.reconciliation import Wheres
from cat_airflow.spec.spelling import did_you_mean, squash
from cat_airflow.suite import keys
from cat_airflow.suite.definitions import DatabaseOutput, Listing, NamedQuery, Output
from cat_airflow.suite.document import Fields, Problem, ProjectError, as_text, list_at, read_document
from cat_airflow.suite.output_entries import read_outputs
from cat_airflow.suite.placeholders import all_beside, beside, from_environment
from cat_airflow.suite.reconcile.definition import define_reconciliation
from cat_airflow.suite.sources import FILE_ENGINES, DataSource, engine_of
from cat_airflow.suite.tables.definition import TableError, define_table, has_checks
from cat_airflow.suite.templates import template_mistakes
from cat_airflow.suite.test_definition import (
    QUERIES,
    DefinitionError,
    TestDefinition,
    define,
    read_properties,
    read_query,
)

Block = TypeVar("Block", bound=BaseModel)
Define = Callable[[Mapping[str, Any], Mapping[str, Any], Path], TestDefinition]


@dataclass
class Project:
    path: Path
    #: By name in lower case
    sources: dict[str, DataSource] = field(default_factory=dict)
    queries: dict[str, NamedQuery] = field(default_factory=dict)
    tests: list[TestDefinition] = field(default_factory=list)
    #: For "tests", "data_sources" and "queries": the lists that only a running test can read.
    listings: dict[str, list[Listing]] = field(default_factory=dict)
    defaults: dict[str, Any] = field(default_factory=dict)
    outputs: list[Output | DatabaseOutput] = field(default_factory=list)
    threads: int | None = None
    warnings: list[Problem] = field(default_factory=list)


def load(
    path: Path,
    connections: Mapping[str, str] | None = None,
    defaults: Mapping[str, Any] | None = None,
    *,
    check_jinja: bool = False,
    needs_tests: bool = True,
) -> list[Project]:
    """``connections`` replace data sources by name. ``defaults`` yield to the file's own. Raises ``ProjectError``."""
    files = sorted([*path.rglob("*.cat.yaml"), *path.rglob("*.cat.yml")]) if path.is_dir() else [path]
    problems = [] if files else [Problem(path, 0, "The folder holds no *.cat.yaml file.")]
    projects = []
    for file in files:
        loader = _Loader(file, connections or {}, defaults or {}, check_jinja)
        try:
            projects.append(loader.load(needs_tests))
        except ProjectError as error:
            problems += error.problems
        problems += loader.problems
    if problems:
        raise ProjectError(problems)
    return projects


def _only(entry: Fields, names: Iterable[Any]) -> Fields:
    part = Fields({name: entry[name] for name in names})
    part.line = entry.line
    return part


class _Loader:
    def __init__(
        self, path: Path, connections: Mapping[str, str], defaults: Mapping[str, Any], check_jinja: bool
    ) -> None:
        self._check_jinja = check_jinja
        self.problems: list[Problem] = []
        self._project = Project(path, defaults=dict(defaults))
        self._connections = {name.casefold(): conn_id for name, conn_id in connections.items()}
        #: The file being read: the project's own, or one that it takes a list from.
        self._file = path
        self._root: dict[str, Any] = {}
        self._default_keys: dict[str, Any] = {}
        self._in_a_list = False

    def load(self, needs_tests: bool) -> Project:
        project = self._project
        document = read_document(project.path, self.problems)
        if not isinstance(document, dict):
            raise ProjectError([Problem(project.path, document.line, "A project is a mapping, with a key 'Tests'.")])
        self._root, _, wrong = keys.ROOT.read(document)
        self._read_settings()
        for entry in self._entries("data_sources"):
            self._add(project.sources, self._read_source(entry, keys.DATA_SOURCE, "data source"), entry)
        for name, conn_id in self._connections.items():
            project.sources[name] = DataSource(name=name, connection_id=conn_id)
        for entry in self._entries("queries"):
            self._add(project.queries, self._read_query(entry), entry)
        for entry in self._entries("tests"):
            self._read_test(entry)
        for entry in self._mappings(self._unless_data("reconcile", keys.RECONCILE), "Reconcile"):
            self._read_test(entry, keys.RECONCILE, define_reconciliation)
        self._read_tables(needs_tests)
        self._check_other_keys(document, wrong)
        if needs_tests and not (project.tests or project.listings.get("tests") or self.problems):
            self._complain(document, "The file defines no test. List them under 'Tests'.")
        return project

    def _complain(self, node: Any, text: str) -> None:
        self.problems.append(Problem(self._file, getattr(node, "line", 0), text))

    def _warn(self, node: Any, text: str) -> None:
        self._project.warnings.append(Problem(self._file, getattr(node, "line", 0), text))

    def _jinja_mistakes(self, value: Any) -> Iterator[str]:
        return template_mistakes(value) if self._check_jinja else iter(())

    def _mappings(self, node: Any, what: str) -> Iterator[Any]:
        for entry in node if isinstance(node, list) else [node] if node else []:
            if isinstance(entry, dict):
                yield entry
            elif entry:
                self._complain(entry, f"Each entry of {what!r} must be a mapping of keys to values.")

    def _entries(self, kind: str) -> Iterator[Any]:
        """The definitions of one kind: the file's own, then those of other YAML files. Other lists are put off."""
        yield from self._mappings(self._root.get(kind), keys.ROOT.label(kind))
        label = keys.ROOT.label(f"get_list_of_{kind}_from")
        for entry in self._mappings(self._root.get(f"get_list_of_{kind}_from"), label):
            if not (listing := self._read_listing(entry, label)):
                continue
            source = listing.source
            source = self._project.sources.get(source.casefold(), source) if isinstance(source, str) else source
            if isinstance(source, str) or source.engine != "yaml" or has_jinja(source.connection_string):
                self._project.listings.setdefault(kind, []).append(listing)
                continue
            try:
                file = beside(self._project.path, source.connection_string or "")
                listed = list_at(read_document(file, self.problems), listing.query)
            except ValueError as error:
                self._complain(entry, f"{label}: {error}")
                continue
            self._file, self._in_a_list = file, True
            yield from self._mappings(listed, listing.query)
            self._file, self._in_a_list = self._project.path, False

    def _read_listing(self, entry: Any, label: str) -> Listing | None:
        values = as_text(keys.LIST.read(entry)[0])
        source = self._read_source(entry, keys.LIST, label, name=label)
        if not values.get("query") or not any(map(values.get, ("data_source", "provider", "connection_id"))):
            self._complain(entry, f"{label}: needs a Query, and a Data source or a Provider.")
            return None
        try:
            query = read_query(str(values["query"]), self._project.path)
        except ValueError as error:
            self._complain(entry, f"{label}: {error}")
            return None
        for text in self._jinja_mistakes(query):
            self._complain(entry, f"{label}: {text}")
        return Listing(str(values["data_source"]) if values.get("data_source") else source, query) if source else None

    def _read_source(self, entry: Any, known: keys.Keys, what: str, **fixed: str) -> DataSource | None:
        values, typed, _ = known.read(entry)
        if conn_id := self._connections.get(str(values.get("name")).casefold()):
            fixed["connection_id"] = conn_id
        if "provider" in values and not engine_of(str(values["provider"])):  # Its own settings mean nothing here.
            entry = _only(entry, typed.values())
        source = self._read_block(entry, known, DataSource, what, **fixed)
        if source and source.engine in FILE_ENGINES:
            for text in self._jinja_mistakes(source.connection_string):
                self._complain(entry, f"{what} {source.name!r}: {text}")
        if source and (trouble := self._trouble_with(source)):
            self._warn(entry, f"{what} {source.name!r}: {trouble} Until then, its tests are Errors.")
        return source

    def _trouble_with(self, source: DataSource) -> str | None:
        try:
            if source.engine in FILE_ENGINES:
                all_beside(self._project.path, source.connection_string or "")
        except ValueError as error:
            return str(error)
        return source.why_unserved

    def _read_query(self, entry: Any) -> NamedQuery | None:
        query = self._read_block(entry, keys.NAMED_QUERY, NamedQuery, "query")
        for text in self._jinja_mistakes(query and query.query):
            self._complain(entry, f"query {query and query.name!r}: {text}")
        return query

    def _read_block(self, entry: Any, known: keys.Keys, model: type[Block], what: str, **fixed: str) -> Block | None:
        values, typed, wrong = known.read(entry, spare=self._in_a_list)
        who = f"{what} {str(values['name'])!r}" if "name" in values else what
        for key, text in wrong:
            self._complain(key, f"{who}: {text}")
        try:
            return model(**{**read_properties(values), **fixed})
        except ValidationError as error:
            for problem in error.errors():
                option, text = explain_problem({**problem, "loc": problem["loc"] or [""]})
                self._complain(typed.get(option, entry), f"{who}: {f'{known.label(option)}: ' * bool(option)}{text}")
            return None

    def _add(self, known: dict[str, Any], block: DataSource | NamedQuery | None, entry: Any) -> None:
        if block and known.setdefault(block.name.casefold(), block) is not block:
            self._complain(entry, f"The name {block.name!r} is defined twice.")

    def _unless_data(self, name: str, known: keys.Keys) -> Any:
        """A root key's value, unless it is data for the Yaml provider: a query reads it, or it has no key of ours."""
        value = self._root.get(name)
        is_read = re.search(rf"'\s*/{name}[/']", str({**self._root, name: None}), re.IGNORECASE)
        entries = [entry for entry in (value if isinstance(value, list) else [value]) if isinstance(entry, dict)]
        return value if not is_read and any(known.name_of(key) for entry in entries for key in entry) else None

    def _read_test(self, entry: Any, known: keys.Keys = keys.TEST, define: Define = define) -> None:
        project = self._project
        values, typed, wrong = known.read(entry, spare=self._in_a_list)
        who = f"test {str(values['name'])!r}" if "name" in values else "test"
        for key, text in wrong:
            self._complain(key, f"{who}: {text}")
        own = read_properties(values)
        test, mistakes = None, list(self._jinja_in_test({**project.defaults, **own}))
        try:
            test = define(own, project.defaults, project.path)
        except DefinitionError as error:
            mistakes += error.mistakes
        for option, text in mistakes:
            text = f"{known.label(option)}: {text}"
            if option not in typed and option in self._default_keys:  # Said once, however many tests it spoils
                self.problems.append(Problem(project.path, self._default_keys[option].line, f"Defaults: {text}"))
            else:
                self._complain(typed.get(option, entry), f"{who}: {text}")
        if test is None:
            return
        project.tests.append(replace(test, line=entry.line if self._file == project.path else 0))
        name = test.profile.metadata
        if name and name.casefold() not in project.queries and "queries" not in project.listings:
            advice = did_you_mean(name, [query.name for query in project.queries.values()])
            self._complain(typed.get("metadata", entry), f"{who}: Metadata: no query is named {name!r}.{advice}")

    def _read_tables(self, needs_tests: bool) -> None:
        """Beside other tests, a list in which nothing has Checks is the file's own data, as it was in version 0.1."""
        project, node = self._project, self._unless_data("tables", keys.TABLE)
        if node is None and has_checks(self._root.get("tables")):
            self._warn(self._root["tables"], "A query reads 'Tables' as data, so the Checks there do not run.")
        if not has_checks(node) and (project.tests or project.listings.get("tests") or not needs_tests):
            return
        for entry in self._mappings(node, "Tables"):
            try:
                table = define_table(entry, project.defaults, project.path, check_jinja=self._check_jinja)
                project.tests.append(replace(table, line=entry.line))
            except TableError as error:
                values = as_text(keys.TABLE.read(entry)[0])
                name = values.get("table") or values.get("file")
                for part, text in error.problems:
                    self._complain(part, f"table {name!r}: {text}" if name else f"table: {text}")

    def _jinja_in_test(self, properties: Mapping[str, Any]) -> Iterator[Mistake]:
        for name in (name for name in (*TEMPLATED, *Wheres.model_fields) if self._check_jinja and name in properties):
            value = properties[name]
            with suppress(ValueError):  # A file that cannot be read is a mistake of its own.
                value = read_query(value, self._project.path) if name in QUERIES else value
            yield from (Mistake(name, text) for text in template_mistakes(value))

    def _read_settings(self) -> None:
        project = self._project
        for block in self._mappings(self._root.get("defaults"), "Defaults"):
            values, self._default_keys, wrong = keys.DEFAULTS.read(block)
            project.defaults |= read_properties(values)
            for key, text in wrong:
                self._complain(key, f"Defaults: {text}")
        if threads := from_environment(as_text(self._root.get("threads"))):
            if str(threads).isdecimal() and 0 < len(threads.lstrip("0")) < 6:
                project.threads = int(threads)
            else:
                self._complain(self._root["threads"], "Threads: must be a whole number from 1 to 99999.")
        outputs = self._root.get("output")
        for entry in outputs if isinstance(outputs, list) else [outputs] if outputs else []:
            self._read_output(entry)

    def _read_output(self, entry: Any) -> None:
        try:
            outputs = list(read_outputs(entry, self._project.path, lambda text: self._warn(entry, text)))
        except ValueError as error:
            self._complain(entry, f"Output: {error}")
            return
        self._project.outputs += outputs
        for text in self._jinja_mistakes([output.path for output in outputs if isinstance(output, Output)]):
            self._complain(entry, f"Output: {text}")

    def _check_other_keys(self, document: dict[Any, Any], wrong: list[tuple[Any, str]]) -> None:
        """Other root keys may hold data. One that no query reads, and that is nearly one of ours, is a typo."""
        ours = [squash(spelling) for spelling in keys.ROOT.all_spellings()]
        for key, text in wrong:
            if f"/{key.casefold()}" in str(self._root).casefold():
                continue
            if get_close_matches(squash(key), ours, cutoff=0.8):
                self._complain(key, text)
            elif _looks_like_tests(document[key]):
                self._warn(key, f"Nothing under {str(key)!r} runs. Tests go under Tests, Tables or Reconcile.")


def _looks_like_tests(value: Any) -> bool:
    entries = value if isinstance(value, list) else []
    names = {squash(str(key)) for entry in entries if isinstance(entry, dict) for key in entry}
    return bool(names & {"expectation", "checks", "firstdatasource"})
