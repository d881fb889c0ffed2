"""The loader of ``*.cat.yaml`` files."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from difflib import get_close_matches
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from cat_airflow.loaders import keys
from cat_airflow.loaders.draft import Draft, Listing
from cat_airflow.loaders.entries.checks import with_shared_masks
from cat_airflow.loaders.entries.reconciliation import read_reconciliation
from cat_airflow.loaders.entries.table import TableError, read_table
from cat_airflow.loaders.layers import Layer
from cat_airflow.loaders.loader import Loader
from cat_airflow.loaders.properties import Properties, read_query
from cat_airflow.loaders.sources.data_source import FILE_ENGINES, DataSource, engine_of
from cat_airflow.loaders.suite import NamedQuery
from cat_airflow.loaders.text.document import (
    Fields,
    Problem,
    SuiteError,
    as_properties,
    as_text,
    list_at,
    read_document,
)
from cat_airflow.loaders.text.paths import all_beside, beside
from cat_airflow.loaders.text.placeholders import from_environment
from cat_airflow.spec.all_options import WITH_JINJA
from cat_airflow.spec.migrations import is_data_of_an_old_suite
from cat_airflow.spec.options import Block, InvalidOptionsError, Mistake, explain_problem, has_jinja
from cat_airflow.spec.profile import Profile
from cat_airflow.spec.spelling import did_you_mean, squash

Model = TypeVar("Model", bound=BaseModel)
_RESERVED = "Data for the Yaml provider needs a root key of another name."


class SuiteFileLoader(Loader):
    """Reads a suite file. docs/suites.md describes its keys."""

    patterns = ("*.cat.yaml", "*.cat.yml")
    how_to_add_tests = "List them under 'Tests'."
    #: A list has other uses too, so its entries may have keys that are not ours.
    _is_in_a_list = False

    def read(self) -> None:
        document = read_document(self.file, self.problems)
        if not isinstance(document, dict):
            raise SuiteError([Problem(self.file, document.line, "A suite is a mapping, with a key 'Tests'.")])
        self._root, _, wrong = keys.ROOT.read(document)
        self._default_keys: dict[str, Any] = {}
        self._lists: list[Draft] = []
        self._read_settings()
        self._read_sources()
        for entry in self._entries("queries"):
            self._add(self.suite.queries, self._read_query(entry), entry)
        for entry in self._entries("tests"):
            self._read_test(entry, keys.TEST, self.draft_of)
        for entry in self._mappings(self._reserved("reconcile"), "Reconcile", _RESERVED):
            self._read_test(entry, keys.RECONCILE, self._reconciliation_draft)
        for entry in self._mappings(self._reserved("tables"), "Tables", _RESERVED):
            self._read_table(entry)
        self.suite.drafts = [*with_shared_masks(self.suite.drafts), *self._lists]
        self._check_other_keys(document, wrong)

    def _reserved(self, key: str) -> Any:
        node = self._root.get(key)
        return None if is_data_of_an_old_suite(node) and self._is_read(key) else node

    def _read_settings(self) -> None:
        for block in self._mappings(self._root.get("defaults"), "Defaults"):
            values, self._default_keys, wrong = keys.DEFAULTS.read(block)
            self.suite.defaults.append(Layer(as_properties(values), is_default=True, is_in_file=True))
            for key, text in wrong:
                self.complain(key, f"Defaults: {text}")
        if threads := from_environment(as_text(self._root.get("threads"))):
            if str(threads).isdecimal() and 0 < len(threads.lstrip("0")) < 6:
                self.suite.threads = int(threads)
            else:
                self.complain(self._root["threads"], "Threads: must be a whole number from 1 to 99999.")
        self.suite.outputs = _as_list(self._root.get("output"))

    def _read_sources(self) -> None:
        """The caller's connections win over the file's own definitions."""
        replaced = dict(self.suite.sources)
        self.suite.sources.clear()
        for entry in self._entries("data_sources"):
            self._add(self.suite.sources, self._read_source(entry, keys.DATA_SOURCE, "data source"), entry)
        self.suite.sources |= replaced

    def _mappings(self, node: Any, what: str, advice: str = "") -> Iterator[Any]:
        for entry in _as_list(node):
            if isinstance(entry, dict):
                yield entry
            elif entry:
                self.complain(entry, f"Each entry of {what!r} must be a mapping of keys to values. {advice}".strip())

    def _entries(self, kind: str) -> Iterator[Any]:
        """Yield the definitions of one kind: the file's own, then those of other YAML files."""
        yield from self._mappings(self._root.get(kind), keys.ROOT.label(kind))
        label = keys.ROOT.label(f"get_list_of_{kind}_from")
        for entry in self._mappings(self._root.get(f"get_list_of_{kind}_from"), label):
            if not (listing := self._read_listing(entry, label)):
                continue
            source = listing.source
            if isinstance(source, str):
                source = self.suite.sources.get(source.casefold(), source)
            if isinstance(source, str) or source.engine != "yaml" or has_jinja(source.connection_string):
                self._put_off(kind, listing)
                continue
            try:
                file = beside(self.suite.path, from_environment(source.connection_string or ""))
                listed = list_at(read_document(file, self.problems), listing.query)
            except ValueError as error:
                self.complain(entry, f"{label}: {error}")
                continue
            self.file, self._is_in_a_list = file, True
            yield from self._mappings(listed, listing.query)
            self.file, self._is_in_a_list = self.suite.path, False

    def _put_off(self, kind: str, listing: Listing) -> None:
        """Keep a list that only a running test can read."""
        if kind == "tests":
            defaults = Properties(self.suite.defaults, self.suite.path)
            profile = Profile(name="Listed tests", timeout=defaults.profile.timeout)
            self._lists.append(Draft(Block.TEST, defaults, profile, listing=listing))
        else:
            self.suite.listings.setdefault(kind, []).append(listing)

    def _read_listing(self, entry: Any, label: str) -> Listing | None:
        values = as_text(keys.LIST.read(entry)[0])
        source = self._read_source(entry, keys.LIST, label, name=label)
        if not values.get("query") or not any(map(values.get, ("data_source", "provider", "connection_id"))):
            self.complain(entry, f"{label}: needs a Query, and a Data source or a Provider.")
            return None
        try:
            query = read_query(str(values["query"]), self.suite.path)
        except ValueError as error:
            self.complain(entry, f"{label}: {error}")
            return None
        for text in self.jinja_mistakes(query):
            self.complain(entry, f"{label}: {text}")
        if source is None:
            return None
        return Listing(str(values["data_source"]) if values.get("data_source") else source, query)

    def _read_source(self, entry: Any, known: keys.Keys, what: str, **fixed: str) -> DataSource | None:
        values, typed, _ = known.read(entry)
        for name, conn_id in self.settings.connections.items():
            if name.casefold() == str(values.get("name")).casefold():
                fixed["connection_id"] = conn_id
        if "provider" in values and not engine_of(str(values["provider"])):  # Its own settings mean nothing here.
            line, entry = entry.line, Fields({key: entry[key] for key in typed.values()})
            entry.line = line
        source = self._read_block(entry, known, DataSource, what, **fixed)
        if source is None:
            return None
        trouble = source.why_unserved
        if source.engine in FILE_ENGINES:
            for text in self.jinja_mistakes(source.connection_string):
                self.complain(entry, f"{what} {source.name!r}: {text}")
            try:
                all_beside(self.suite.path, from_environment(source.connection_string or ""))
            except ValueError as error:
                trouble = str(error)
        if trouble:
            self.warn(entry, f"{what} {source.name!r}: {trouble} Until then, its tests are Errors.")
        return source

    def _read_query(self, entry: Any) -> NamedQuery | None:
        query = self._read_block(entry, keys.NAMED_QUERY, NamedQuery, "query")
        if query:
            for text in self.jinja_mistakes(query.query):
                self.complain(entry, f"query {query.name!r}: {text}")
        return query

    def _read_keys(self, entry: Any, known: keys.Keys, what: str) -> tuple[dict[str, Any], dict[str, Any], str]:
        """Return an entry's values, its keys as they were typed, and what a complaint calls it."""
        values, typed, wrong = known.read(entry, spare=self._is_in_a_list)
        who = f"{what} {str(values['name'])!r}" if "name" in values else what
        for key, text in wrong:
            self.complain(key, f"{who}: {text}")
        return as_properties(values), typed, who

    def _read_block(self, entry: Any, known: keys.Keys, model: type[Model], what: str, **fixed: str) -> Model | None:
        values, typed, who = self._read_keys(entry, known, what)
        try:
            return model(**values | fixed)
        except ValidationError as error:
            for mistake in map(explain_problem, error.errors()):
                self.complain(typed.get(mistake.option, entry), f"{who}: {known.describe([mistake])}")
            return None

    def _add(self, known: dict[str, Any], block: DataSource | NamedQuery | None, entry: Any) -> None:
        if block and known.setdefault(block.name.casefold(), block) is not block:
            self.complain(entry, f"The name {block.name!r} is defined twice.")

    def _reconciliation_draft(self, own: Layer) -> Draft:
        return read_reconciliation(own, self.suite.defaults, self.suite.path)

    def _read_test(self, entry: Any, known: keys.Keys, make_draft: Callable[[Layer], Draft]) -> None:
        values, typed, who = self._read_keys(entry, known, "test")
        own = Layer(values, is_in_file=True)
        draft, mistakes = None, list(self._mistakes_as_written(own))
        try:
            draft = make_draft(own)
        except InvalidOptionsError as error:
            mistakes += error.mistakes
        for mistake in mistakes:
            text = known.describe([mistake])
            if mistake.option not in typed and mistake.option in self._default_keys:  # Said once for all tests
                line = self._default_keys[mistake.option].line
                self.problems.append(Problem(self.suite.path, line, f"Defaults: {text}"))
            else:
                self.complain(typed.get(mistake.option, entry), f"{who}: {text}")
        if draft is None:
            return
        self.suite.drafts.append(replace(draft, line=entry.line if self.file == self.suite.path else 0))
        name = draft.profile.metadata
        if name and name.casefold() not in self.suite.queries and "queries" not in self.suite.listings:
            advice = did_you_mean(name, [query.name for query in self.suite.queries.values()])
            self.complain(typed.get("metadata", entry), f"{who}: Metadata: no query is named {name!r}.{advice}")

    def _mistakes_as_written(self, own: Layer) -> Iterator[Mistake]:
        layers = [*self.suite.defaults, own]
        if not any("name" in layer.values for layer in layers):
            yield Mistake("name", "is missing.")
        if self.settings.checks_jinja:
            properties = Properties(layers, self.suite.path)
            for name, value in properties.merged.written(properties.values).items():
                for text in self.jinja_mistakes(value) if name in WITH_JINJA else ():
                    yield Mistake(name, text)

    def _read_table(self, entry: Any) -> None:
        try:
            table = read_table(entry, self.suite.defaults, self.suite.path, self.jinja_mistakes)
            self.suite.drafts.append(replace(table, line=entry.line))
        except TableError as error:
            values = as_text(keys.TABLE.read(entry)[0])
            name = values.get("table") or values.get("file")
            for part, text in error.problems:
                self.complain(part, f"table {name!r}: {text}" if name else f"table: {text}")
            if "checks" not in values:
                self.complain(entry, f"Tables holds checks of tables. {_RESERVED}")

    def _check_other_keys(self, document: dict[Any, Any], wrong: list[tuple[Any, str]]) -> None:
        """Other root keys may hold data. One that no query reads is a mistake if it is nearly ours, or holds tests."""
        ours = [squash(spelling) for spelling in keys.ROOT.all_spellings()]
        for key, text in wrong:
            if self._is_read(key):
                continue
            if get_close_matches(squash(key), ours, cutoff=0.8):
                self.complain(key, text)
            elif _looks_like_tests(document[key]):
                self.warn(key, f"Nothing under {str(key)!r} runs. Tests go under Tests, Tables or Reconcile.")

    def _is_read(self, key: str) -> bool:
        """Tell whether a whole query of the file is a path that starts with this root key."""
        waiting: list[Any] = [self._root]
        while waiting:
            node = waiting.pop()
            if isinstance(node, dict | list):
                waiting += node.values() if isinstance(node, dict) else node
            elif squash(f"{node}/").startswith(f"/{squash(key)}/"):
                return True
        return False


def _as_list(node: Any) -> list[Any]:
    if isinstance(node, list):
        return node
    return [node] if node else []


def _looks_like_tests(value: Any) -> bool:
    entries = value if isinstance(value, list) else []
    names = {squash(str(key)) for entry in entries if isinstance(entry, dict) for key in entry}
    return bool(names & {"expectation", "checks", "firstdatasource"})
