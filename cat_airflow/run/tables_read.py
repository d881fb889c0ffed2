"""Which tables a test reads."""

from collections.abc import Iterator
from contextlib import suppress

from cat_airflow.checks.base.table_test import CheckTest
from cat_airflow.reading.source import SourceError
from cat_airflow.reading.statement import Statement
from cat_airflow.reading.syntax_tree import tables_in
from cat_airflow.runtime.session import Session, StoppedError
from cat_airflow.spec.base_test import BaseTest
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.query_test import QueryTest
from cat_airflow.spec.tables import TableName

#: Parsing a longer query would take longer than most tests do.
_LONGEST_QUERY = 100_000


def tables_read(test: BaseTest, session: Session) -> Iterator[tuple[str, TableName]]:
    """Yield each table with the name of its source. A file is no table, and a view is not looked into."""
    if test.provenance.tables:
        yield from test.provenance.tables
    elif isinstance(test, CheckTest) and not (test.source.file or test.check.known_finding):
        yield test.source.conn_id, test.table
        for other in test.check.other_tables:
            yield other.conn_id or test.source.conn_id, other.name or test.table
    elif isinstance(test, QueryTest):
        for source in test.sets:
            if not source.file and source.data is None and len(source.query) <= _LONGEST_QUERY:
                with suppress(SourceError, CatTestError, StoppedError):  # It is the test's own Error.
                    for name in tables_in(Statement(source.query, session.syntax(source))):
                        yield source.conn_id, name
