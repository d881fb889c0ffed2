"""The tables that tests read: which names mean one table, and which failures follow from which."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from cat_airflow.message.upstream import FailingTable, Tested, group_by_origin
from cat_airflow.page.statuses import STATUSES, TOLERATED, Test
from cat_airflow.spec.result import NOT_CHECKED

_MOST_NAMED = 5


class Table(NamedTuple):
    """A table, with its schema if that is known. A result of a release before 0.4 tells no connection."""

    connection: str
    name: str

    @property
    def key(self) -> tuple[str, str]:
        return self.connection, self.name.casefold()


class TableTests(NamedTuple):
    """A table, and the tests that read it, worst first."""

    table: Table
    tests: list[Test]

    @property
    def counts(self) -> Counter[str]:
        return Counter(test.latest.status for test in self.tests)

    @property
    def worst(self) -> list[Test]:
        """The first few of the tests that have not passed."""
        return [test for test in self.tests[:_MOST_NAMED] if test.latest.status != "Passed"]


class Tables:
    """The tables of some tests. A test that broke before it could resolve a name takes it from one that could."""

    def __init__(self, tests: Sequence[Test]) -> None:
        self._tests = tests
        self._schemas = {
            (table.connection, table.name.casefold()): table.found_in
            for test in tests
            for table in test.known.resolved_tables
            if table.found_in
        }

    def of(self, test: Test) -> list[Table]:
        tables: dict[tuple[str, str], Table] = {}
        for each in test.known.resolved_tables:
            schema = each.found_in or self._schemas.get((each.connection, each.name.casefold()))
            table = Table(each.connection, f"{schema}.{each.name}" if schema else each.name)
            tables.setdefault(table.key, table)
        return list(tables.values()) or [Table("", name) for name in test.known.tables]

    def with_their_tests(self, tests: Sequence[Test]) -> list[TableTests]:
        """Return the tables of some of the tests, the worst first. ``tests`` come worst first."""
        found: dict[tuple[str, str], TableTests] = {}
        for test in tests:
            for table in self.of(test):
                found.setdefault(table.key, TableTests(table, [])).tests.append(test)
        return sorted(found.values(), key=lambda each: (STATUSES.index(each.tests[0].latest.status), each.table.key))

    def origins(self) -> list[FailingTable[Test]]:
        """Return the tables where failures start. A name that several connections have means the test's own."""
        if not any(test.known.depends_on or test.known.exposures for test in self._tests):
            return []
        own_tables = {test.known.id: self.of(test)[0] for test in self._tests if test.known.judges_a_table}
        spellings = {table.key: table.name for table in own_tables.values()}
        connections = defaultdict(set)
        for table in own_tables.values():
            connections[_last_part(table.name)].add(table.connection)

        def label(name: str, connection: str) -> str:
            return f"{name} ({connection})" if connection and len(connections[_last_part(name)]) > 1 else name

        def describe(test: Test) -> Tested:
            table, latest = own_tables[test.known.id], test.latest
            was_not_checked = latest.summary.startswith(NOT_CHECKED)
            return Tested(
                table=label(spellings[table.key], table.connection),
                fails=latest.status in ("Failed", *TOLERATED) and not was_not_checked,
                passes=latest.status == "Passed" or was_not_checked,
                depends_on=[label(name, table.connection) for name in test.known.depends_on],
                exposures=test.known.exposures,
            )

        return group_by_origin([test for test in self._tests if test.known.id in own_tables], describe)


def _last_part(name: str) -> str:
    return name.replace('"', "").rpartition(".")[2].casefold()
