"""A suite where it runs: its data sources become databases, and its drafts become tests."""

import json
import logging
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

from pydantic import ValidationError

from cat_airflow.compare.columns.lineage import Lineage
from cat_airflow.loaders import keys
from cat_airflow.loaders.compile import compile_draft, settled_as_error
from cat_airflow.loaders.draft import Draft, Listing
from cat_airflow.loaders.entries.test import read_test
from cat_airflow.loaders.layers import Layer
from cat_airflow.loaders.loading import shared_paths
from cat_airflow.loaders.properties import Properties, Render, Surroundings, read_query, unchanged
from cat_airflow.loaders.selection import Selection
from cat_airflow.loaders.sources.data_source import DataSource
from cat_airflow.loaders.sources.databases import DataSources
from cat_airflow.loaders.suite import NamedQuery, Suite
from cat_airflow.loaders.table_patterns import tables_of
from cat_airflow.loaders.text.placeholders import Placeholders, from_environment, names_in
from cat_airflow.loaders.text.sql_placeholders import SqlText
from cat_airflow.reading.values import Row, text_of
from cat_airflow.runtime.session import Query, Session, StoppedError
from cat_airflow.spec.base_test import BaseTest
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.options import InvalidOptionsError, Mistake, SetSpec, explain_problem
from cat_airflow.spec.run_date import RunDate
from cat_airflow.spec.spelling import matches

MOST_LISTED = 10_000
#: A cell holds these as JSON.
_NESTED = ("parameters", "hook_params", "tolerance", "key", "columns", "tags", "categories", "settings", "sheets")


class OpenSuite:
    """A suite together with what its run gives it. Setting ``stopped`` cancels every query that it has started."""

    def __init__(
        self,
        suite: Suite,
        render: Render = unchanged,
        log: logging.Logger | None = None,
        stopped: threading.Event | None = None,
        run_date: RunDate | None = None,
    ) -> None:
        self.suite = suite
        #: For what belongs to no one test, such as a path. Its days begin in the zone of the suite's defaults.
        self.render = lambda value: render(value, Properties(suite.defaults).zone(render))
        self._stopped = stopped or threading.Event()
        self.sources = DataSources(suite, self.render, self._read_listed_sources)
        self.session = self.new_session(log)
        self.around = Surroundings(self.session, render, run_date or RunDate())

    def new_session(self, log: logging.Logger | None) -> Session:
        return Session(self.sources.resolve, log, self._stopped, self.sources.loaded)

    def tests(self, selection: Selection) -> list[BaseTest]:
        """Compile what a filter takes of the suite. A list that cannot be read is settled as an Error."""
        tests: list[BaseTest] = []
        for whole in self.suite.drafts:
            if not (draft := whole.narrowed(selection)):
                continue
            try:
                drafts = self.expand(draft)
            except (Exception, StoppedError) as error:
                tests.append(settled_as_error(draft, error))
                continue
            tests += [self.compile(each) for each in drafts if each.narrowed(selection)]
        return tests

    def compile(self, draft: Draft) -> BaseTest:
        """Return the test of a draft, with its templates filled in for this run."""
        return compile_draft(draft, self.around)

    def expand(self, draft: Draft) -> list[Draft]:
        """Return the drafts that one stands for: one for each of its rows or its tables, or else itself."""
        if not draft.is_listed:
            return [draft]
        with self.session.limited_to(draft.profile.timeout):
            if draft.has_table_pattern:
                return tables_of(draft, self.around)
            drafts = self._listed(draft.listing) if draft.listing else self._for_each_row(draft)
        for _, text in shared_paths(drafts):
            raise CatTestError(text)
        return drafts

    def draft_of(self, own: Mapping[str, Any], row: Mapping[str, str] | None) -> Draft:
        """Return the draft of a test of this suite that has these properties of its own, and this metadata."""
        try:
            layers = [*self.suite.defaults, Layer(own, is_in_file=True)]
            draft = read_test(Properties(layers, self.suite.path, row))
            if not draft.profile.name:
                raise InvalidOptionsError([Mistake("name", "is missing.")])
        except InvalidOptionsError as error:
            raise CatTestError(f"Test {own.get('name', '')!r}: {keys.TEST.describe(error.mistakes)}") from None
        return draft

    def _listed(self, listing: Listing) -> list[Draft]:
        drafts = []
        for own in self._definitions(listing, keys.TEST):
            draft = self.draft_of(own, None)
            if draft.profile.wait or draft.profile.partitions > 1:
                raise CatTestError(f"{draft.title}: Wait and Partitions shape the DAG, so they must be in a YAML file.")
            drafts += self._for_each_row(draft) if draft.is_listed else [draft]
        if not drafts:
            raise CatTestError("The list of tests has no rows, so there was nothing to test.")
        return drafts

    def _for_each_row(self, draft: Draft) -> list[Draft]:
        name = draft.profile.metadata or ""
        query = self.suite.queries.get(name.casefold()) or self._listed_queries.get(name.casefold())
        if not query:
            raise CatTestError(f"Metadata: no query is named {name!r}.")
        listed = self._query(Listing(query.data_source, read_query(query.query, self.suite.path)))
        rows = self._rows(listed)
        if not rows:
            raise CatTestError(f"The query {name!r} returned no rows, so there was nothing to test.")
        own = dict(draft.properties.layers[-1].values)
        if made_of_masked := self._made_of_masked(listed, list(rows[0]), draft.properties.masks):
            own["inherited_masks"] = made_of_masked
        drafts = []
        for row in rows:
            texts = {column: "" if value is None else text_of(value) for column, value in row.items()}
            drafts.append(self.draft_of(own, texts))
        return drafts

    def _made_of_masked(self, query: Query, columns: list[str], masks: Sequence[str]) -> list[str]:
        """Return those columns of a query that it computes from a masked column."""
        if not masks:
            return []
        lineage = Lineage(query.statement)
        hidden = [name for name in lineage.names if matches(name, masks)]
        return [columns[at] for at in sorted(lineage.made_of(hidden, columns))] if hidden else []

    @cached_property
    def _listed_queries(self) -> dict[str, NamedQuery]:
        return self._named("queries", keys.NAMED_QUERY, NamedQuery)

    def _named(self, kind: str, known: keys.Keys, model: Any) -> dict[str, Any]:
        named = {}
        for listing in self.suite.listings.get(kind, []):
            for values in self._definitions(listing, known):
                try:
                    block = model(**values)
                except ValidationError as error:
                    mistake = known.describe([explain_problem(error.errors()[0])])
                    raise CatTestError(f"The list of {kind.replace('_', ' ')}: {mistake}") from None
                named[block.name.casefold()] = block
        return named

    def _definitions(self, listing: Listing, known: keys.Keys) -> Iterator[dict[str, Any]]:
        source = listing.source
        if isinstance(source, str):
            source = self.suite.sources.get(source.casefold(), source)
        if isinstance(source, DataSource):  # An empty row of a file defines nothing, whichever way it is read.
            source = source.model_copy(update={"empty_rows": "skip"})
        for row in self._rows(self._query(replace(listing, source=source))):
            values, _, wrong = known.read(row, spare=True)
            if wrong:
                raise CatTestError("Columns of a list: " + " ".join(text for _, text in wrong))
            texts = {name: text_of(value) for name, value in values.items() if value is not None}
            if properties := {name: _property(name, text) for name, text in texts.items() if text.strip()}:
                yield properties

    def _rows(self, query: Query) -> list[dict[str, Any]]:
        names, rows = self._read(query, MOST_LISTED + 1)
        if len(rows) > MOST_LISTED:
            raise CatTestError(f"A list or metadata query returned more than the limit of {MOST_LISTED:,} rows.")
        return [dict(zip(names, row, strict=True)) for row in rows]

    def first_rows(self, listing: Listing, most: int, role: str = "listing") -> tuple[list[str], list[Row]]:
        """Return the names of a query's columns, and its rows. ``role`` is what an error calls the query."""
        return self._read(self._query(listing, role), most)

    def _read(self, query: Query, most: int) -> tuple[list[str], list[Row]]:
        with self.session.read([query], most) as (rows,):
            return [column.name for column in rows.columns], list(rows.decoded())

    def _query(self, listing: Listing, role: str = "listing") -> Query:
        source, placeholders = listing.source, Placeholders(names_in(listing.query))
        placeholders.hide_secrets()
        if isinstance(source, str):
            query = self.session.query(SetSpec(role, from_environment(source), "", None, None))
        else:
            query = self.session.query(SetSpec(role, source.name, "", None, None), lambda *_: self.sources.open(source))
        sql = SqlText(self.render(listing.query), placeholders, lambda: query.database.source.syntax).filled()
        return query._replace(sql=sql)

    def _read_listed_sources(self) -> dict[str, DataSource]:
        with self.session.limited_to(self.suite.timeout):
            return self._named("data_sources", keys.DATA_SOURCE, DataSource)


def _property(name: str, text: str) -> Any:
    """Return a cell as a property."""
    if name.endswith(_NESTED) and text[:1] in "{[":
        with suppress(ValueError):
            return json.loads(text)
    return text
