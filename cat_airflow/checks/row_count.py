"""The check of how many rows a table has."""

from typing import TYPE_CHECKING, Annotated

from pydantic import PlainValidator

from cat_airflow.checks.base.check import Check, Offender
from cat_airflow.checks.base.field_types import Scalar
from cat_airflow.checks.base.forms import OneValue
from cat_airflow.checks.base.groups import Per, per_group, per_words
from cat_airflow.checks.table.plan import Plan, Scanned, Shortcut
from cat_airflow.spec.check_findings.rows import EnoughRows, TableSize
from cat_airflow.spec.expectations import RowCount
from cat_airflow.spec.option_types import read_row_count

if TYPE_CHECKING:
    from cat_airflow.checks.table.subject import Subject


_Written = Scalar | list[Scalar] | dict[str, Scalar]


class CountOfRows(Check):
    """The number of rows is this, or lies in a range such as 1.. or 10..20."""

    key = "Row count"
    form = OneValue("expected")
    options = ("per",)
    offender = Offender.TABLE

    expected: Annotated[RowCount, PlainValidator(read_row_count, json_schema_input_type=_Written)]
    per: Per = ()

    @property
    def claim(self) -> str:
        return f"row count{per_words(self.per)} is as expected"

    def shortcut(self, subject: "Subject") -> Shortcut | None:
        low, high = self.expected
        if self.per or low is None or high is not None or not subject.table.guarantees.can_be_probed:
            return None
        return Shortcut(lambda rows: EnoughRows(low) if rows is None else TableSize(self.expected, rows=rows), low)

    def plan(self, subject: "Subject") -> Plan:
        def conclude(scanned: Scanned) -> TableSize:
            return TableSize(self.expected, rows=scanned.rows)

        return per_group(subject, self.per, Plan(conclude))
