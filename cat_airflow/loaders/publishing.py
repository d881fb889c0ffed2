"""The checks of a publish: the one that stands for the publish itself, and those that a file has for its table."""

from collections import defaultdict

from cat_airflow.checks.base.check import Check, Offender
from cat_airflow.checks.base.table_test import CheckTest, TableTest
from cat_airflow.loaders.draft import Draft
from cat_airflow.loaders.entries.checks import for_table
from cat_airflow.loaders.sources.data_source import DataSource
from cat_airflow.loaders.suite import Suite
from cat_airflow.loaders.text.placeholders import from_environment
from cat_airflow.spec.base_test import BaseTest
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.option_types import read_columns
from cat_airflow.spec.options import Block
from cat_airflow.spec.spelling import matches
from cat_airflow.spec.tables import TableName, read_table_name

#: An entry of ``Checks`` that takes a table's options as any other does, and then becomes the publish itself.
STAND_IN = {"row_count": "1..", "severity": "error", "test_case": "publish"}


class IsPublished(Check):
    """The staged rows are in the table."""

    offender = Offender.TABLE
    reads_rows = False

    @property
    def claim(self) -> str:
        return "is published"


def as_a_publish(own: TableTest, from_a_file: list[BaseTest]) -> TableTest:
    """Return a table's test, whose first check is the stand-in, with the checks of a file. Their masks add up."""
    first, *checks = own.checks
    if not isinstance(first, CheckTest):
        return own
    everything = [*own.checks, *from_a_file]
    masks = tuple(dict.fromkeys(mask for each in everything for mask in each.privacy.masks))
    fewest = min(each.privacy.sample_size for each in everything if isinstance(each, CheckTest))

    def placed(test: BaseTest) -> BaseTest:
        if not isinstance(test, CheckTest):
            return test
        privacy = test.privacy.model_copy(update={"mask_if_present": masks})
        if not fewest:
            privacy = privacy.model_copy(update={"maximum_errors_logged": 0})
        return test.model_copy(update={"privacy": privacy, "source": first.source, "table": first.table})

    name = f"{own.name}: {IsPublished().claim}"
    publish = {
        "check": IsPublished(),
        "name": name,
        "identity": name,
        "labels": first.labels and first.labels.model_copy(update={"name": name, "test_case": ""}),
        "provenance": first.provenance._replace(expectation="publish"),
    }
    every = [first.model_copy(update=publish), *checks, *from_a_file]
    return own.model_copy(update={"checks": tuple(map(placed, every))})


def entries_for(table: TableName, conn_id: str, suite: Suite) -> list[Draft]:
    """Return a suite's entries for a table, and point their data source at its connection. Raises if it has none."""
    by_source: dict[str, list[Draft]] = defaultdict(list)
    for draft in suite.drafts:
        values = draft.properties.values
        if draft.block is Block.TABLE and "table" in values and _is_named(table, draft):
            entry = for_table(draft, table) if draft.has_table_pattern else draft
            by_source[str(from_environment(values.get("first_conn_id")))].append(entry)

    def is_ours(name: str) -> bool:
        source = suite.sources.get(name.casefold())
        return conn_id in (name, source and source.connection_id)

    names = [name for name in by_source if is_ours(name)] or list(by_source)
    if not names:
        raise CatTestError(f"{suite.path.name} has no checks for a table {'.'.join(table)}.")
    if len(names) > 1 and not is_ours(names[0]):
        raise CatTestError(f"{suite.path.name} has that table in {' and in '.join(names)}, and none is {conn_id}.")
    for name in (*names, conn_id):
        suite.sources[name.casefold()] = DataSource(name=name, connection_id=conn_id)
    return [draft for name in names for draft in by_source[name]]


def _is_named(table: TableName, draft: Draft) -> bool:
    """Tell whether an entry's name or pattern is that of a table, as far as both have parts."""
    values = draft.properties.values
    written = read_table_name(from_environment(values["table"]))
    left_out = read_columns(values.get("except_") or ())
    if matches(table[-1], left_out) or matches(".".join(table[-2:]), left_out):
        return False
    return all(matches(part, [pattern]) for part, pattern in zip(table[::-1], written[::-1], strict=False))
