"""The check that a day has about as many rows as the days before it."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date, timedelta
from decimal import Decimal
from statistics import median
from typing import TYPE_CHECKING, Annotated, Any

import pydantic
from pydantic import PlainValidator

from cat_airflow.checks.base.check import Check, Offender
from cat_airflow.checks.base.field_types import Day, Name, Share
from cat_airflow.checks.base.forms import Settings
from cat_airflow.checks.base.groups import Key, Per, key_of, of_groups, per_words
from cat_airflow.checks.baseline.band import WEEK
from cat_airflow.checks.baseline.window import Window
from cat_airflow.checks.table.plan import Plan, Scanned, Seen
from cat_airflow.checks.table.timeline import days_between
from cat_airflow.message.words import percent, plural, some_rows

if TYPE_CHECKING:
    from cat_airflow.checks.table.subject import Subject


_MOST_DAYS = 366


def _read_days(value: Any) -> int:
    if not (re.fullmatch("[0-9]{1,3}", str(value)) and 1 <= int(value) <= _MOST_DAYS):
        raise ValueError(f"must be a whole number from 1 to {_MOST_DAYS}.")
    return int(value)


class Volume(Check):
    """A day has about as many rows as the same weekday had before it."""

    key = "Volume"
    form = Settings()
    options = ("per",)
    offender = Offender.TABLE
    column_field = "by"

    by: Name = pydantic.Field(description="A column of dates or timestamps.")
    day: Day = None
    days: Annotated[int, PlainValidator(_read_days, json_schema_input_type=int)] = pydantic.Field(
        28, description="How many days before it give the median. 28 by default."
    )
    within: Share = pydantic.Field(Decimal(30), description="A share of the median. 30% by default.")
    per: Per = ()

    @property
    def about(self) -> Sequence[str]:
        return [self.by]

    @property
    def claim(self) -> str:
        return f"volume by {self.by}{per_words(self.per)} is usual"

    def plan(self, subject: "Subject") -> Plan:
        window, fields = Window.of(subject, self.by, self.day), list(map(subject.table.field, self.per))
        days = days_between(window.day - timedelta(self.days), window.day)

        def conclude(_: Scanned) -> Seen:
            whole = Counter(dict.fromkeys(days, 0))
            groups: dict[Key, dict[date, int]] = defaultdict(lambda: dict.fromkeys(days, 0))
            for day, row in window.timeline.by_day(window.rows, days[0], window.day, fields):
                groups[key_of(fields, row, subject.zone)][day] += int(row[-1])
                whole[day] += int(row[-1])
            seen = self.findings(subject, window, whole)
            if whole[window.day] and not seen.measurements["median_rows"]:
                window.refuse_hidden_past(whole, days[0])
            if window.day in self.holidays:
                dead = None
                if not whole[window.day]:
                    dead = window.if_dead(window.timeline.rows_by_day(window.rows, window.first, window.day))
                seen = dead or window.on_holiday(whole[window.day], is_busy=bool(seen.offending))
            elif fields:
                seen = of_groups(subject, fields, {key: self.findings(subject, window, groups[key]) for key in groups})
            return replace(seen, details=[*seen.details, *window.remarks])

        return Plan(conclude, None)

    def findings(self, subject: "Subject", window: Window, counts: Mapping[date, int]) -> Seen:
        day = window.day
        days = self._days_of_history(window, counts)
        step = WEEK if days >= WEEK else 1
        compared = [day - timedelta(back) for back in range(step, days + 1, step)]
        compared = [each for each in compared if each not in self.holidays] or compared
        rows, usual = counts[day], median(counts[each] for each in compared)
        name, measurements, cells = window.name, {"median_rows": usual}, {"median": Decimal(usual)}

        quiet_days = _empty_days_before(day, counts)
        # An empty day is usual only for a weekday that has none, in a table that is still being loaded.
        if not rows and not usual and (step == 1 or quiet_days >= WEEK or window.has_stopped(counts)):
            also = f" Nor had the {plural(quiet_days, 'day')} before it." if quiet_days else ""
            summary = f"{name} has no rows.{also} There is no usual volume to go by."
            return Seen(summary, 1, rows, measurements, cells=cells)

        gap = abs(rows - Decimal(usual))
        is_unusual = gap * 100 > self.within * Decimal(usual)
        unit = "day" if step == 1 else "week"
        period = f"over the {plural(len(compared), unit)} before"
        if step == WEEK:
            period = f"on the same weekday {period}"
        baseline = f"the median of {usual:,.1f}".removesuffix(".0")
        summary = f"{name} has {some_rows(rows)}, {_distance(rows, usual)} {baseline} {period}."
        summary += f" Up to {self.within:f}% allowed."
        details = []
        if is_unusual and not window.is_hidden:
            details.append(f"Rows of the days before, in {subject.zone}:")
            details += [f"  {each}: {counts[each]:,}" for each in reversed(compared[:WEEK])]
        return Seen(summary, int(is_unusual), rows, measurements, details, cells=cells)

    def _days_of_history(self, window: Window, counts: Mapping[date, int]) -> int:
        """Return ``Days``, or fewer if the rows begin only after a week or more of them, as those of a new table do."""
        since = (window.day - window.start_of(counts)).days
        return since if 0 < since <= self.days - WEEK else self.days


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
