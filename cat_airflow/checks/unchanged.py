"""The check that the past of a table stays as it was."""

from collections.abc import Sequence
from datetime import timedelta
from typing import TYPE_CHECKING, Annotated, Any

import pydantic
from pydantic import PlainValidator

from cat_airflow.checks.base.check import Check, Offender
from cat_airflow.checks.base.field_types import Day, Name
from cat_airflow.checks.base.forms import Settings
from cat_airflow.checks.table.dated_where import without_choice_of_days
from cat_airflow.checks.table.day_keys import timeline_of_days
from cat_airflow.checks.table.plan import Plan
from cat_airflow.checks.table.timeline import FIRST_DAY
from cat_airflow.spec.option_types import WrittenSpan, read_span

if TYPE_CHECKING:
    from cat_airflow.checks.table.subject import Subject

_LONGEST = timedelta(36_600)


def _read_days(value: Any) -> timedelta:
    span = read_span(value, "a number of days", "3d or 2w")
    if span % timedelta(1) or span > _LONGEST:
        raise ValueError("must be whole days, such as 3d or 2w, and at most 100 years.")
    return span


_AS_DAYS = PlainValidator(_read_days, json_schema_input_type=WrittenSpan)


class Unchanged(Check):
    """A day that is closed keeps the rows that it had. It needs the history."""

    key = "Unchanged"
    form = Settings()
    offender = Offender.TABLE
    column_field = "by"

    by: Name = pydantic.Field(description="Dates, timestamps, numbers like 20250131, ISO text, or SQL in brackets.")
    after: Annotated[timedelta, _AS_DAYS] = pydantic.Field(
        timedelta(3), description="A day is closed once it lies more than this before the tested day. 3d by default."
    )
    until: Annotated[timedelta | None, _AS_DAYS] = pydantic.Field(
        None, description="A day that lies more than this before the tested day is no longer read. By default all are."
    )
    day: Day = None

    @pydantic.model_validator(mode="after")
    def _require_some_days(self) -> "Unchanged":
        if isinstance(self.until, timedelta) and isinstance(self.after, timedelta) and self.until <= self.after:
            raise ValueError("Until must be longer than After.")
        return self

    @property
    def about(self) -> Sequence[str]:
        return [self.by]

    @property
    def claim(self) -> str:
        return f"closed days by {self.by} are unchanged"

    def plan(self, subject: "Subject") -> Plan:
        from cat_airflow.checks.closed_days.audit import audit

        subject.state.require()
        timeline, day = timeline_of_days(subject.table, self.by, subject.zone), subject.whole_day(self.day)
        rows, unfiltered = without_choice_of_days(subject.table, subject.where, timeline)
        first = max(day - self.until, FIRST_DAY) if self.until else FIRST_DAY
        last = day - self.after - timedelta(1)
        return Plan(lambda _: audit(subject, timeline, rows, first, last), None, unfiltered_column=unfiltered)
