"""Which tables a test reads, and where they lie."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

from cat_airflow.checks.base.table_test import CheckTest
from cat_airflow.engines.connections import Database
from cat_airflow.message.cells import fit_to_show
from cat_airflow.reading.source import SourceError
from cat_airflow.reading.statement import Statement
from cat_airflow.reading.syntax_tree import tables_in
from cat_airflow.runtime.session import Session, StoppedError
from cat_airflow.spec.base_test import BaseTest
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.query_test import QueryTest
from cat_airflow.spec.result import ResolvedTable
from cat_airflow.spec.tables import TableName

#: Parsing a longer query would take longer than most tests do.
_LONGEST_QUERY = 100_000
_LOOKUP_SECONDS = 10


class _SearchPath(NamedTuple):
    """Where a connection finds the tables that are named without a schema."""

    default_schema: str
    #: The schemas of those that lie in another one, by their names in lower case.
    elsewhere: dict[str, str]


#: By a database's fingerprint, so that a process asks each connection once.
_SEARCH_PATHS: dict[int, _SearchPath] = {}
_UNKNOWN = _SearchPath("", {})


def tables_read(test: BaseTest, session: Session) -> Iterator[tuple[str, TableName]]:
    """Yield each table with the name of its source. A file is no table, and a view is not looked into."""
    if test.provenance.tables:
        yield from test.provenance.tables
    elif isinstance(test, CheckTest) and test.source.has_connection and not test.check.known_finding:
        yield test.source.conn_id, test.table
        for other in test.check.other_tables:
            yield other.conn_id or test.source.conn_id, other.name or test.table
    elif isinstance(test, QueryTest) and not test.unit_test:
        given = {name[-1].casefold() for name in test.given}
        for source in test.sets:
            if source.has_connection and len(source.query) <= _LONGEST_QUERY:
                with suppress(SourceError, CatTestError, StoppedError):  # It is the test's own Error.
                    for name in tables_in(Statement(source.query, session.syntax(source))):
                        if name[-1].casefold() not in given:
                            yield source.conn_id, name


def resolved_tables(test: BaseTest, session: Session, *, may_ask: bool) -> list[list[ResolvedTable]]:
    """Return the tables of each of a test's parts. Without ``may_ask`` no database is queried, as it may be down."""

    @cache
    def database_of(source: str) -> Database | None:
        with suppress(Exception, StoppedError):  # It is the test's own Error.
            return session.resolve(source, _hook_params(test, source))
        return None

    def resolve(source: str, name: TableName) -> ResolvedTable:
        database, schema = database_of(source), ""
        if database and database.fingerprint and len(name) == 1:
            if may_ask and database.fingerprint not in _SEARCH_PATHS:
                _SEARCH_PATHS[database.fingerprint] = _ask_for_search_path(database, session)
            path = _SEARCH_PATHS.get(database.fingerprint, _UNKNOWN)
            schema = path.elsewhere.get(name[0].casefold(), path.default_schema)
        connection = (database and database.conn_id) or source
        return ResolvedTable(
            connection=fit_to_show(connection), name=fit_to_show(".".join(name)), found_in=fit_to_show(schema)
        )

    return [[resolve(*table) for table in dict.fromkeys(tables_read(part, session))] for part in test.parts]


def _hook_params(test: BaseTest, source: str) -> Mapping[str, Any] | None:
    """Return what a test gives to the hook of a source, which may choose another schema."""
    sets = [part.source for part in test.parts if isinstance(part, CheckTest)]
    sets += test.sets if isinstance(test, QueryTest) else ()
    return next((each.hook_params for each in sets if each.conn_id == source), None)


def _ask_for_search_path(database: Database, session: Session) -> _SearchPath:
    """Return a connection's search path. No verdict depends on it, so one that cannot be had is left unknown."""
    with suppress(Exception, StoppedError), session.limited_to(_LOOKUP_SECONDS), session.keeping_connections():
        catalog = session.catalog(session.identify(database, "the catalog"))
        default_schema = str(catalog.default_schema())
        return _SearchPath(default_schema, {name.casefold(): each for name, each in catalog.found_elsewhere().items()})
    return _UNKNOWN
