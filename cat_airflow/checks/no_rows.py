"""The check that a query returns nothing."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

import pydantic

from cat_airflow.checks.base.check import Check
from cat_airflow.checks.base.field_types import Name, Truth
from cat_airflow.checks.base.forms import OneValue
from cat_airflow.checks.table.plan import Plan, Scanned
from cat_airflow.spec.check_findings.base import OffenderSample
from cat_airflow.spec.check_findings.rows import QueryRows
from cat_airflow.spec.personal_names import suggests_personal
from cat_airflow.spec.privacy import MASK, Privacy
from cat_airflow.spec.result import Sample

if TYPE_CHECKING:
    from cat_airflow.checks.table.subject import Subject


class NoRows(Check):
    """This query returns no row. It runs where the table lies, and in the table's task."""

    key = "No rows"
    form = OneValue("query")
    options = ("table_mark",)
    reads_rows = False
    sql_fields = ("query",)

    query: Name
    table_mark: Truth = pydantic.Field(False, description="With No rows: {table} in the query stands for the table.")

    @property
    def claim(self) -> str:
        return "the query returns no row"

    def plan(self, subject: "Subject") -> Plan:
        from cat_airflow.checks.measures.query import MarkedQuery

        def conclude(_: Scanned) -> QueryRows:
            query = MarkedQuery(subject.table, "", "", {}).filled(self.query) if self.table_mark else self.query
            return rows_of_query(subject, query, [field.name for field in subject.sampler.row_key])

        return Plan(conclude, None)


def rows_of_query(subject: "Subject", query: str, key: Sequence[str]) -> QueryRows:
    """Count the rows that a query returns in the database of the subject's table, and take a sample of them.

    An acceptance tells the rows apart by the columns of ``key``, if the query has them.
    """
    from cat_airflow.checks.table.samples import with_columns

    options = subject.test
    listing = subject.listing(
        query,
        policy=options.policy,
        privacy=_privacy_of_query(subject),
        pushdown=options.pushdown,
        differences_path=options.differences_path,
        log_number_of_errors=True,
        key=tuple(key) if options.row_memory else (),
        row_memory=options.row_memory,
    )
    found = subject.run_listing(listing)
    sample = with_columns(found.sample, _columns_to_show(query, found.sample))
    return QueryRows(
        found.differences,
        found.hints,
        found.sifted,
        offenders=OffenderSample(sample),
        sql=query.strip().removesuffix(";"),
    )


def _privacy_of_query(subject: "Subject") -> Privacy:
    """Return the table's privacy for a query, which need not select the columns that the table's masks name."""
    privacy = subject.test.privacy
    masked_columns = [subject.table.columns[at].name for at in subject.layout.masked]
    return Privacy.model_construct(
        maximum_errors_logged=privacy.maximum_errors_logged,
        maximum_sample_column_length=privacy.maximum_sample_column_length,
        mask_if_present=(*privacy.masks, *masked_columns),
        withheld_values=privacy.withheld_values,
    )


def _columns_to_show(query: str, sample: Sample | None) -> list[int]:
    """Leave out the personal columns that only a ``*`` has brought in, unless they are masked."""
    if sample is None:
        return []
    positions = []
    for at, name in enumerate(sample.first_columns):
        is_named = re.search(rf"(?<!\w){re.escape(name)}(?!\w)", query, re.IGNORECASE)
        if is_named or not suggests_personal(name) or all(row.cells[at] == MASK for row in sample.rows):
            positions.append(at)
    return positions
