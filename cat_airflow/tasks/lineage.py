"""What a test tells OpenLineage: the tables that it read, and whether it passed."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice, zip_longest
from typing import Any, NamedTuple

from airflow.providers.openlineage.extractors import OperatorLineage
from airflow.providers.openlineage.sqlparser import SQLParser
from openlineage.client.event_v2 import InputDataset, OutputDataset
from openlineage.client.generated.data_quality_assertions_dataset import Assertion, DataQualityAssertionsDatasetFacet

from cat_airflow.checks.base.table_test import CheckTest
from cat_airflow.reading.source import SourceError
from cat_airflow.runtime.session import Query, Session
from cat_airflow.spec.options import SetSpec
from cat_airflow.spec.query_test import QueryTest
from cat_airflow.spec.result import Result
from cat_airflow.spec.tables import TableName
from cat_airflow.tasks.test_task import Finished


class Reading(NamedTuple):
    """A set that a test read, and its result once it has one."""

    session: Session
    source: SetSpec
    result: Result | None
    #: For a table's check: the table, which stands in for the set's query, and the column if it is about one.
    table: TableName = ()
    column: str | None = None


def _readings(finished: Finished) -> Iterator[Reading]:
    """A test that was settled has read nothing."""
    session = finished.session
    for test, result in zip_longest(finished.test.parts, finished.results):
        if isinstance(test, QueryTest):
            yield from (Reading(session, source, result) for source in test.sets if not test.given)
        elif isinstance(test, CheckTest):
            about = test.check.about
            yield Reading(session, test.source, result, test.table, about[0] if len(about) == 1 else None)
            for other in test.check.other_tables:
                source = SetSpec("second", other.conn_id, "", None, None) if other.conn_id else test.source
                yield Reading(session, source, None, other.name)


def lineage(finished: Iterable[Finished]) -> Any:
    """Neither the queries' text nor the message goes along: both may hold values."""
    assertions: dict[tuple[str, str], dict[int, Any]] = defaultdict(dict)
    known: dict[str, list[tuple[str, str]]] = {}
    for reading in chain.from_iterable(map(_readings, finished)):
        if reading.source.file:
            continue
        place, result = repr((id(reading.session), reading.source, reading.table)), reading.result
        if place not in known:
            known[place] = _tables_of(reading)
        for by_test in (assertions[table] for table in known[place]):
            if result is not None and result.verdict != "Error":
                by_test[id(result)] = Assertion(result.expectation, result.passed, reading.column)
    return OperatorLineage(
        inputs=[InputDataset(*table, inputFacets=_facets(list(each.values()))) for table, each in assertions.items()]
    )


def lineage_of_a_publish(finished: Sequence[Finished], staged: TableName, *, is_written: bool) -> Any:
    """The staged table is an input too, and the checked one is an output if it was written."""
    found = lineage(finished)
    for reading in islice(chain.from_iterable(map(_readings, finished)), 1):
        found.inputs += [InputDataset(*table) for table in _tables_of(reading._replace(table=staged))]
        found.outputs += [OutputDataset(*table) for table in _tables_of(reading) if is_written]
    return found


def _facets(assertions: list[Any]) -> dict[str, Any]:
    return {"dataQualityAssertions": DataQualityAssertionsDatasetFacet(assertions=assertions)} if assertions else {}


def _tables_of(reading: Reading) -> list[tuple[str, str]]:
    with suppress(SourceError):  # A connection that is missing is its own test's Error.
        query = reading.session.query(reading.source)
        whole_table = reading.table and f"select * from {query.dialect.quote(*reading.table)}"
        return _tables(query._replace(sql=whole_table or query.sql))
    return []


def _tables(query: Query) -> list[tuple[str, str]]:
    engine, hook = query.database.engine, query.database.new_hook()
    if not hasattr(hook, "get_openlineage_database_info"):  # A file
        return []
    if path := engine.file_of(hook):
        parser, namespace = SQLParser(dialect="generic"), f"{engine.name}://{path}"
        database, in_capitals = None, False
    elif info := hook.get_openlineage_database_info(hook.connection):
        schema = hook.get_openlineage_default_schema()
        parser = SQLParser(hook.get_openlineage_database_dialect(hook.connection), schema)
        namespace, in_capitals = SQLParser.create_namespace(info), info.is_uppercase_names
        database = info.database or hook.connection.schema
    else:
        return []
    names = []
    for table in parsed.in_tables if (parsed := parser.parse(query.sql)) else []:
        is_whole = table.database or (table.schema and engine.schema_is_database)
        names.append(table.qualified_name if is_whole or not database else f"{database}.{table.qualified_name}")
    return [(namespace, name.upper() if in_capitals else name) for name in names]
