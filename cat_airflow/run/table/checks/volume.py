"""The check that a day has about as many rows as the days before it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date, timedelta
from decimal import Decimal
from statistics import median
from typing import TYPE_CHECKING, Annotated, Any

import pydantic
from pydantic import PlainValidator

from cat_airflow.message.words import percent, plural, some_rows
from cat_airflow.run.table.check import Check, Offender
from cat_airflow.run.table.field_types import Name, Share
from cat_airflow.run.table.forms import Settings
from cat_airflow.run.table.rows import Rows, bracketed
from cat_airflow.run.table.seen import Plan, Scanned, Seen
from cat_airflow.run.table.timeline import Timeline
from cat_airflow.run.table.where import without_column
from cat_airflow.spec.option_types import read_day

if TYPE_CHECKING:
    from cat_airflow.run.table.subject import Subject


_MOST_DAYS = 366
_WEEK = 7


def _read_days(value: Any) -> int:
    if not (re.fullmatch("[0-9]{1,3}", str(value)) and 1 <= int(value) <= _MOST_DAYS):
        raise ValueError(f"must be a whole number from 1 to {_MOST_DAYS}.")
    return int(value)


class Volume(Check):
    """A day has about as many rows as the same weekday had before it."""

    key = "Volume"
    form = Settings()
    offender = Offender.TABLE

    by: Name = pydantic.Field(description="A column of dates or timestamps.")
    day: Annotated[date | None, PlainValidator(read_day, json_schema_input_type=str)] = pydantic.Field(
        None, description="By default, the last whole day before the run was due."
    )
    days: Annotated[int, PlainValidator(_read_days, json_schema_input_type=int)] = pydantic.Field(
        28, description="How many days before it give the median. 28 by default."
    )
    within: Share = pydantic.Field(Decimal(30), description="A share of the median. 30% by default.")

    @property
    def about(self) -> Sequence[str]:
        return [self.by]

    @property
    def claim(self) -> str:
        return f"volume by {self.by} is usual"

    def plan(self, subject: "Subject") -> Plan:
        timeline, day = Timeline(subject, self.by), self.day or subject.last_whole_day
        conditions, is_cut = without_column(subject.where, timeline.field.name, subject.table.dialect.name)
        rows = Rows(subject.table, tuple(map(bracketed, conditions)))

        def conclude(_: Scanned) -> Seen:
            counts = timeline.rows_by_day(rows, day - timedelta(self.days), day)
            findings = self._findings(subject, day, counts, is_hidden=subject.hides(timeline.field.name))
            if not is_cut:
                return findings
            remark = f"The parts of Where that name {self.by} were not applied, since it counts other days too."
            return replace(findings, details=[*findings.details, remark])

        return Plan(conclude, None)

    def _findings(self, subject: "Subject", day: date, counts: Mapping[date, int], *, is_hidden: bool) -> Seen:
        days = self._days_of_history(day, counts)
        step = _WEEK if days >= _WEEK else 1
        compared = [day - timedelta(back) for back in range(step, days + 1, step)]
        rows, usual = counts[day], median(counts[each] for each in compared)
        measurements = {"median_rows": usual}
        name = "The day" if is_hidden else str(day)

        quiet_days = _empty_days_before(day, counts)
        # An empty day is usual only for a weekday that has none, in a table that is still being loaded.
        if not rows and not usual and (step == 1 or quiet_days >= _WEEK):
            also = f" Nor had the {plural(quiet_days, 'day')} before it." if quiet_days else ""
            summary = f"{name} has no rows.{also} There is no usual volume to go by."
            return Seen(summary, 1, rows, measurements)

        gap = abs(rows - Decimal(usual))
        is_unusual = gap * 100 > self.within * Decimal(usual)
        unit = "day" if step == 1 else "week"
        period = f"over the {plural(len(compared), unit)} before"
        if step == _WEEK:
            period = f"on the same weekday {period}"
        baseline = f"the median of {usual:,.1f}".removesuffix(".0")
        summary = f"{name} has {some_rows(rows)}, {_distance(rows, usual)} {baseline} {period}."
        summary += f" Up to {self.within:f}% allowed."
        details = []
        if is_unusual and not is_hidden:
            details.append(f"Rows of the days before, in {subject.zone}:")
            details += [f"  {each}: {counts[each]:,}" for each in reversed(compared[:_WEEK])]
        return Seen(summary, int(is_unusual), rows, measurements, details)

    def _days_of_history(self, day: date, counts: Mapping[date, int]) -> int:
        """Return ``Days``, or fewer if the rows begin only after a week or more of them, as those of a new table do."""
        first = min((each for each, rows in counts.items() if rows), default=day)
        since = (day - first).days
        return since if 0 < since <= self.days - _WEEK else self.days


def _empty_days_before(day: date, counts: Mapping[date, int]) -> int:
    empty = 0
    while counts.get(day - timedelta(empty + 1)) == 0:
        empty += 1
    return empty


def _distance(rows: int, usual: float) -> str:
    if rows == usual:
        return "which is"
    side = "above" if rows > usual else "below"
    return f"{percent(abs(rows - usual), usual)} {side}" if usual else side
