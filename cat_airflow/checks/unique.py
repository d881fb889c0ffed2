"""The check that a column, or a combination of columns, never repeats."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import pydantic
from pydantic import PlainValidator

from cat_airflow.checks.base.check import Check
from cat_airflow.checks.base.field_types import Collation, CollationOption, Names
from cat_airflow.checks.base.forms import OneValue
from cat_airflow.checks.table.plan import Plan, Scanned
from cat_airflow.message.words import listed
from cat_airflow.spec.check_findings.rows import RepeatedRows
from cat_airflow.spec.spelling import Choice

if TYPE_CHECKING:
    from cat_airflow.checks.table.subject import Subject


class Nulls(Choice):
    """Whether one NULL repeats another."""

    DISTINCT = "distinct"
    EQUAL = "equal"


class Unique(Check):
    """This column, or this one combination of columns, never repeats."""

    key = "Unique"
    form = OneValue("columns")
    options = ("nulls", "collation")

    columns: Names
    nulls: Annotated[Nulls, PlainValidator(Nulls.read, json_schema_input_type=str)] = pydantic.Field(
        Nulls.DISTINCT, description="With Unique: equal makes NULL repeat like any value."
    )
    collation: CollationOption = Collation.EXACT

    @property
    def about(self) -> Sequence[str]:
        return self.columns

    @property
    def claim(self) -> str:
        return f"{listed(self.columns)} is unique"

    def plan(self, subject: "Subject") -> Plan:
        subject = self.collation.applied_to(subject)
        table = subject.table
        fields = list(map(table.field, self.columns))
        required = fields if self.nulls is Nulls.DISTINCT else []
        filled = subject.rows.filled(required)

        # One statement gives the count and the total, so both are of the same moment.
        is_filled = " and ".join(f"{field.sql} is not null" for field in required) or "1 = 1"
        groups = subject.rows.grouped(fields, f"{table.count_if(is_filled)} as cat_filled")
        totals = (
            f"select {table.count_if('cat_filled > 1')} as cat_values,"
            " sum(case when cat_filled > 1 then cat_filled else 0 end) as cat_repeated,"
            f" sum(cat_rows) as cat_all from ({groups}) cat_groups"
        )

        def conclude(_: Scanned) -> RepeatedRows:
            values, count, rows = (int(number or 0) for number in table.ask(totals)[0])
            sample = subject.sampler.of_repeats(filled, fields, count, values)
            return RepeatedRows(count, self.columns, values, rows=rows, offenders=sample, sql=filled.repeating(fields))

        def offence() -> str:
            alike = ", ".join(table.predicates.grouping(field)[0] for field in fields)
            selected = f"count(case when {subject.rows.condition} then 1 end)"
            return f"{is_filled} and {selected} over (partition by {alike}) > 1"

        return Plan(conclude, None, offence)
