"""The check that nothing about a day is unusual."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import pydantic

from cat_airflow.checks.anomalies.findings import finding_of_day
from cat_airflow.checks.anomalies.profiles import Profiler
from cat_airflow.checks.base.check import Check, Offender
from cat_airflow.checks.base.field_types import Day, Name, Names
from cat_airflow.checks.base.forms import Settings
from cat_airflow.checks.baseline.window import Window
from cat_airflow.checks.table.plan import Plan, Scanned
from cat_airflow.engines.predicates import Field
from cat_airflow.spec.check_findings.days import DayFinding

if TYPE_CHECKING:
    from cat_airflow.checks.table.subject import Subject


def _require_regex(text: str) -> str:
    try:
        re.compile(text)
    except re.error as error:
        raise ValueError(f"is no regular expression: {error}.") from None
    return text


class Watch(Check):
    """A day is like those before it: in its rows, and in each column's NULLs, level, values and repeats."""

    key = "Watch"
    form = Settings()
    offender = Offender.TABLE
    column_field = "by"
    severity = "warn"

    by: Name = pydantic.Field(description="A column of dates or timestamps.")
    day: Day = None
    columns: Names = pydantic.Field((), description="The columns to watch. By default, all.")
    except_matching: Annotated[Name, pydantic.AfterValidator(_require_regex)] = pydantic.Field(
        "", description="A regular expression. A column whose name starts with a match is not watched."
    )

    @property
    def about(self) -> Sequence[str]:
        return [self.by]

    @property
    def claim(self) -> str:
        return f"nothing is unusual by {self.by}"

    def plan(self, subject: "Subject") -> Plan:
        window = Window.of(subject, self.by, self.day)
        profiler = Profiler(subject, window, self._watched(subject))

        def conclude(_: Scanned) -> DayFinding:
            return finding_of_day(subject, window, profiler.fields, profiler.days())

        return Plan(conclude, None, unfiltered_column=window.unfiltered_column)

    def _watched(self, subject: "Subject") -> list[Field]:
        fields = list(map(subject.table.field, self.columns)) or subject.sampler.usable
        left_out = self.except_matching
        return [each for each in fields if not (left_out and re.match(left_out, each.name, re.IGNORECASE))]
