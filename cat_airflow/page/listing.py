"""The tests as the URL asks for them: searched, filtered, failures first, and a page at a time or by their tables."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import ceil
from typing import NamedTuple

from cat_airflow.page.statuses import STATUSES, Test

PAGE_SIZE = 50


@dataclass
class Filters:
    """The query string of a list."""

    q: str = ""
    verdict: str = ""
    dag: str = ""
    tag: str = ""
    owner: str = ""
    table: str = ""
    page: int = 1


class Listing:
    """The tests that the filters find, and the choices that the filters offer."""

    def __init__(self, tests: Sequence[Test], dag_tags: Mapping[str, list[str]], filters: Filters) -> None:
        self.filters = filters
        self._dag_tags = dag_tags
        self.total = len(tests)
        self.dags = sorted({test.known.dag_id for test in tests})
        self.tags = sorted({tag for test in tests for tag in self._tags(test)})
        self.owners = sorted({owner for test in tests for owner in _owners(test)})

        found = sorted(filter(self._is_found, tests), key=_order)
        #: Of any verdict, worst first.
        self.counts = Counter(test.latest.status for test in found)
        self.chosen = [test for test in found if filters.verdict.casefold() in ("", test.latest.status.casefold())]
        self.pages = max(1, ceil(len(self.chosen) / PAGE_SIZE))
        self.page = min(max(1, filters.page), self.pages)
        self.shown = self.chosen[(self.page - 1) * PAGE_SIZE : self.page * PAGE_SIZE]

    def _tags(self, test: Test) -> list[str]:
        return [*test.known.labels.tags, *self._dag_tags.get(test.known.dag_id, [])]

    def _is_found(self, test: Test) -> bool:
        labels, filters = test.known.labels, self.filters
        known = test.known
        about = (known.title, known.dag_id, known.scope, labels.suite, labels.owner, labels.description, *known.tables)
        text = " ".join(about).casefold()
        return (
            filters.dag in ("", test.known.dag_id)
            and filters.tag in ("", *self._tags(test))
            and filters.owner in ("", *_owners(test))
            and filters.table.casefold() in ("", *map(str.casefold, known.tables))
            and all(word in text for word in filters.q.casefold().split())
        )


def _owners(test: Test) -> list[str]:
    return [owner.strip() for owner in test.known.labels.owner.split(",") if owner.strip()]


def _order(test: Test) -> tuple[object, ...]:
    return STATUSES.index(test.latest.status), test.known.dag_id, test.known.title, test.known.scope


class TableTests(NamedTuple):
    """A table, and the tests that read it, worst first."""

    name: str
    tests: list[Test]

    @property
    def counts(self) -> Counter[str]:
        return Counter(test.latest.status for test in self.tests)


def by_table(tests: Sequence[Test]) -> list[TableTests]:
    """Return the tables, the worst first. ``tests`` come worst first."""
    tables: dict[str, TableTests] = {}
    for test in tests:
        for name in test.known.tables:
            tables.setdefault(name.casefold(), TableTests(name, [])).tests.append(test)
    return sorted(tables.values(), key=lambda table: (STATUSES.index(table.tests[0].latest.status), table.name))
