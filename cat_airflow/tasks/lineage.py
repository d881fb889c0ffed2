"""What a test tells OpenLineage: the tables that it read, and whether it passed."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from airflow.providers.openlineage.extractors import OperatorLineage
from airflow.providers.openlineage.sqlparser import SQLParser
from openlineage.client.event_v2 import InputDataset
from openlineage.client.generated.data_quality_assertions_dataset import Assertion, DataQualityAssertionsDatasetFacet

from cat_airflow.reading.reader import SourceError
from cat_airflow.run.session import Query, Session
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.options import SetSpec
from cat_airflow.spec.result import Result
from cat_airflow.spec.tables import TableName
from cat_airflow.suite.one_test import spec_of
from cat_airflow.suite.runtime import Render
from cat_airflow.suite.tables.running import check_test, name_of
from cat_airflow.suite.test_definition import TestDefinition
from cat_airflow.tasks.origin import Origin, session_for, spec_from


class Reading(NamedTuple):
    """A set that a test read, and its result once it has one."""

    session: Session
    origin: SetSpec
    result: Result | None
    #: For a table's check: the table, which stands in for the set's query, and the column if it is about one.
    table: TableName = ()
    column: str | None = None


def lineage_of(origin: Origin | None, options: Mapping[str, Any], result: Result | None, log: Any) -> Any:
    spec, session = spec_from(origin, options), session_for(origin, log)
    result = None if result is None else result.model_copy(update={"expectation": str(spec.expectation)})
    return lineage(Reading(session, each, result) for each in spec.sets)


def readings_of(test: TestDefinition, session: Session, render: Render, results: Sequence[Result]) -> Iterator[Reading]:
    """Of a suite's test, or of a table's checks. One whose templates cannot be filled in has read nothing."""
    for each, result in zip(test.tests, results, strict=False):
        with suppress(CatTestError, ValueError):
            if not each.check:
                yield from [Reading(session, origin, result) for origin in spec_of(each).sets]
                continue
            check, spec, *_ = check_test(each, render)
            origin, column = spec.sets[0], check.about[0] if len(check.about) == 1 else None
            yield Reading(session, origin, result, name_of(test, render), column)
            for other in check.other_tables:
                elsewhere = other.conn_id and SetSpec("second", other.conn_id, "", None, None)
                yield Reading(session, elsewhere or origin, None, other.name)


def lineage(readings: Iterable[Reading]) -> Any:
    """Neither the queries' text nor the message goes along: both may hold values."""
    assertions: dict[tuple[str, str], dict[int, Any]] = defaultdict(dict)
    known: dict[str, list[tuple[str, str]]] = {}
    for reading in (reading for reading in readings if not reading.origin.file):
        place, result = repr((id(reading.session), reading.origin, reading.table)), reading.result
        if place not in known:
            known[place] = _tables_of(reading)
        for by_test in (assertions[table] for table in known[place]):
            if result is not None and result.verdict != "Error":
                by_test[id(result)] = Assertion(result.expectation, result.passed, reading.column)
    return OperatorLineage(
        inputs=[InputDataset(*table, inputFacets=_facets(list(each.values()))) for table, each in assertions.items()]
    )


def _facets(assertions: list[Any]) -> dict[str, Any]:
    return {"dataQualityAssertions": DataQualityAssertionsDatasetFacet(assertions=assertions)} if assertions else {}


def _tables_of(reading: Reading) -> list[tuple[str, str]]:
    with suppress(SourceError):  # A connection that is missing is its own test's Error.
        query = reading.session.query(reading.origin)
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
