"""The view of all tests by the tables that they read."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from cat_airflow.page.standing import STATUSES, Test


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
