"""The tests as the URL asks for them: searched, filtered, failures first, and a page at a time."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import ceil

from cat_airflow.message.upstream import FailingTable
from cat_airflow.page.statuses import STATUSES, Test
from cat_airflow.page.tables import Tables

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
    connection: str = ""
    page: int = 1


class Listing:
    """The tests that the filters find, and the choices that the filters offer."""

    def __init__(self, tests: Sequence[Test], dag_tags: Mapping[str, list[str]], filters: Filters) -> None:
        self.filters = filters
        self._dag_tags = dag_tags
        self.total = len(tests)
        tests = sorted(tests, key=_order)
        self.tables = Tables(tests)
        self.dags = sorted({test.known.dag_id for test in tests})
        self.tags = sorted({tag for test in tests for tag in self._tags(test)})
        self.owners = sorted({owner for test in tests for owner in _owners(test)})

        found = list(filter(self._is_found, tests))
        #: Of any verdict, worst first.
        self.counts = Counter(test.latest.status for test in found)
        self.chosen = [test for test in found if filters.verdict.casefold() in ("", test.latest.status.casefold())]
        self.pages = max(1, ceil(len(self.chosen) / PAGE_SIZE))
        self.page = min(max(1, filters.page), self.pages)

    @cached_property
    def origins(self) -> dict[str, FailingTable[Test]]:
        """The table where a test's failure starts, by the test's id, if there is anything to say about it."""
        told_of = [origin for origin in self.tables.origins() if any(origin.sentences)]
        return {test.known.id: origin for origin in told_of for test in origin.results}

    @cached_property
    def shown(self) -> list[Test]:
        """This page's tests. The failures that start at one table stand together, where the worst of them would."""
        chosen = {test.known.id for test in self.chosen}
        in_order: dict[str, Test] = {}
        for test in self.chosen:
            if test.known.id not in in_order:
                origin = self.origins.get(test.known.id)
                together = origin.results if origin else [test]
                in_order |= {each.known.id: each for each in together if each.known.id in chosen}
        return list(in_order.values())[(self.page - 1) * PAGE_SIZE : self.page * PAGE_SIZE]

    def _reads_the_table(self, test: Test) -> bool:
        name, connection = self.filters.table.casefold(), self.filters.connection
        if not (name or connection):
            return True
        if not connection and name in map(str.casefold, test.known.tables):
            return True
        return any(
            connection in ("", table.connection) and name in ("", table.name.casefold())
            for table in self.tables.of(test)
        )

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
            and self._reads_the_table(test)
            and all(word in text for word in filters.q.casefold().split())
        )


def _owners(test: Test) -> list[str]:
    return [owner.strip() for owner in test.known.labels.owner.split(",") if owner.strip()]


def _order(test: Test) -> tuple[object, ...]:
    return STATUSES.index(test.latest.status), test.known.dag_id, test.known.title, test.known.scope
