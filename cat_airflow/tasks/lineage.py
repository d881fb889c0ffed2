"""What a test tells OpenLineage: the tables that it read, and whether it passed."""

from typing import TYPE_CHECKING, Any

from airflow.providers.openlineage.extractors import OperatorLineage
from airflow.providers.openlineage.sqlparser import SQLParser
from openlineage.client.event_v2 import InputDataset
from openlineage.client.generated.data_quality_assertions_dataset import Assertion, DataQualityAssertionsDatasetFacet

from cat_airflow.run.session import Query
from cat_airflow.tasks.origin import session_for, spec_from

if TYPE_CHECKING:
    from cat_airflow.tasks.base import BaseCatOperator


def lineage_of(task: "BaseCatOperator") -> Any:
    """Neither the queries' text nor the message goes along: both may hold values."""
    spec, session = spec_from(task.origin, task.options), session_for(task.origin, task.log)
    facets: dict[str, Any] = {}
    if task.result and task.result.verdict != "Error":
        assertion = Assertion(assertion=str(spec.expectation), success=task.result.verdict == "Passed")
        facets["dataQualityAssertions"] = DataQualityAssertionsDatasetFacet(assertions=[assertion])
    tables = {table: None for each in spec.sets if not each.file for table in _tables(session.query(each))}
    return OperatorLineage(
        inputs=[InputDataset(namespace, name, inputFacets=dict(facets)) for namespace, name in tables]
    )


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
