"""The check that nothing about a day is unusual."""

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Annotated, Any

import pydantic

from cat_airflow.checks.base.day_check import DayCheck
from cat_airflow.checks.base.field_types import Name, Names
from cat_airflow.checks.baseline.window import Window
from cat_airflow.checks.table.plan import Plan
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


#: By how much each sensitivity stretches the bands.
WIDTHS = {"low": 1.5, "normal": 1.0, "high": 0.7}


def _read_sensitivity(value: Any) -> str:
    if (word := str(value).strip().lower()) not in WIDTHS:
        raise ValueError("must be low, normal or high.")
    return word


class Watch(DayCheck):
    """A day is like those before it: in its rows, and in each column's NULLs, level, values, form and repeats."""

    key = "Watch"
    severity = "warn"

    sensitivity: Annotated[str, pydantic.PlainValidator(_read_sensitivity, json_schema_input_type=str)] = (
        pydantic.Field(
            "normal", description="low, normal or high. A higher one sees smaller changes, and alarms more often."
        )
    )
    columns: Names = pydantic.Field((), description="The columns to watch. By default, all.")
    except_matching: Annotated[Name, pydantic.AfterValidator(_require_regex)] = pydantic.Field(
        "", description="A regular expression. A column whose name starts with a match is not watched."
    )

    @property
    def claim(self) -> str:
        return f"nothing is unusual by {self.by}"

    def plan(self, subject: "Subject") -> Plan:
        from cat_airflow.checks.anomalies.explaining import Explainer
        from cat_airflow.checks.anomalies.findings import judge_day
        from cat_airflow.checks.anomalies.profiler import Profiler

        tested = Window.of(subject, self.by, self.day, WIDTHS[self.sensitivity])
        profiler = Profiler(subject, tested, self._watched(subject))

        def judge(windows: Sequence[Window], explains: bool) -> Iterator[DayFinding]:
            days, fields = profiler.days(windows[0].first, windows[-1].day), profiler.fields
            for window in windows:
                judged = judge_day(subject, window, fields, window.own(days))
                yield Explainer(subject, window, fields, days).explained(judged) if explains else judged.finding

        return tested.plan(subject, judge)

    def _watched(self, subject: "Subject") -> list[Field]:
        fields = list(map(subject.table.field, self.columns)) or subject.sampler.usable
        left_out = self.except_matching
        return [each for each in fields if not (left_out and re.match(left_out, each.name, re.IGNORECASE))]
