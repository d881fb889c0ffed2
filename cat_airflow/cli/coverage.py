"""``cat-airflow coverage``: the tables that no test reads."""

import sys
from collections.abc import Iterable, Iterator

from cat_airflow.engines.catalog import TableKind
from cat_airflow.loaders.open_suite import OpenSuite
from cat_airflow.loaders.selection import Selection
from cat_airflow.message.cells import harmless
from cat_airflow.run import steps
from cat_airflow.run.tables_read import tables_read
from cat_airflow.run.units import Request
from cat_airflow.runtime.session import Session, error_text
from cat_airflow.spec.base_test import BaseTest, SettledTest
from cat_airflow.spec.options import SetSpec


def print_unread(conn_id: str, schema: str | None, suites: Iterable[OpenSuite]) -> bool:
    """Print a schema's tables that no test of these suites reads. No test is run. Returns whether all could be told."""
    session, read, is_whole = Session(), set(), True
    try:
        catalog = session.catalog(session.query(SetSpec("catalog's", conn_id, "", None, None)).database)
        default = catalog.default_schema().casefold()
        tables = [table for table in catalog.tables(schema) if table.kind is not TableKind.VIEW]
    except Exception as error:
        print(error_text(error), file=sys.stderr)
        return False
    for suite in suites:
        for test in _tests(suite):
            if isinstance(test, SettledTest) and test.error:
                print(f"Warning: {harmless(test.name)} is not counted. {test.error}", file=sys.stderr)
                is_whole = False
            for source, name in tables_read(test, suite.session):
                if _connection_of(source, suite) == conn_id:
                    read.add(tuple(map(str.casefold, (default, *name)[-2:])))
    unread = [table.name for table in tables if (table.schema.casefold(), table.name.casefold()) not in read]
    print(*map(harmless, unread), f"Tables that no test reads: {len(unread)} of {len(tables)}.", sep="\n")
    return is_whole


def _tests(suite: OpenSuite) -> Iterator[BaseTest]:
    for test in suite.tests(Selection()):
        for unit in steps.plan(test, suite.session, Request()):
            yield from unit.test.parts


def _connection_of(name: str, suite: OpenSuite) -> str:
    source = suite.suite.sources.get(name.casefold())
    return (source.connection_id or source.name) if source else name
