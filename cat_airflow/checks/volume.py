"""The check that a day has about as many rows as the days before it."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from datetime import date, timedelta
from decimal import Decimal
from statistics import median
from typing import TYPE_CHECKING, Annotated, Any

import pydantic
from pydantic import PlainValidator

from cat_airflow.checks.base.check import Check, Offender
from cat_airflow.checks.base.field_types import Day, Name, Share
from cat_airflow.checks.base.forms import Settings
from cat_airflow.checks.base.groups import Per, key_of, of_groups, per_words
from cat_airflow.checks.baseline.band import WEEK
from cat_airflow.checks.baseline.window import Window
from cat_airflow.checks.table.plan import Plan, Scanned
from cat_airflow.checks.table.timeline import days_between
from cat_airflow.spec.check_findings.base import Finding, Key
from cat_airflow.spec.check_findings.days import DailyVolume, NoVolume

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

        def conclude(_: Scanned) -> Finding:
            whole = Counter(dict.fromkeys(days, 0))
            groups: dict[Key, dict[date, int]] = defaultdict(lambda: dict.fromkeys(days, 0))
            for day, row in window.timeline.by_day(window.rows, days[0], window.day, fields):
                groups[key_of(fields, row, subject.zone)][day] += int(row[-1])
                whole[day] += int(row[-1])
            volume = self.volume_of(subject, window, whole)
            if whole[window.day] and not volume.median:
                window.refuse_filtered_baseline(whole, days[0])
            if window.day in self.holidays:
                return _on_holiday(window, volume)
            if fields:
                volumes = {key: self.volume_of(subject, window, groups[key]) for key in groups}
                return of_groups(subject, fields, volumes, window.rows_of_the_day)
            return volume

        return Plan(conclude, None, unfiltered_column=window.unfiltered_column)

    def volume_of(self, subject: "Subject", window: Window, counts: Mapping[date, int]) -> DailyVolume:
        """Return the rows of the window's day beside the median of the days before, given the rows of each day."""
        day = window.day
        days = self._days_of_history(window, counts)
        step = WEEK if days >= WEEK else 1
        compared = [day - timedelta(back) for back in range(step, days + 1, step)]
        compared = [each for each in compared if each not in self.holidays] or compared
        rows, usual = counts[day], median(counts[each] for each in compared)

        empty_days = _empty_days_before(day, counts)
        # An empty day is usual only for a weekday that has none, in a table that is still being loaded.
        is_dead = not rows and not usual and (step == 1 or empty_days >= WEEK or window.has_stopped(counts))
        kind = NoVolume if is_dead else DailyVolume
        return kind(
            window.named_day,
            rows=rows,
            median=usual,
            within=self.within,
            compared=[(each, counts[each]) for each in compared],
            is_weekly=step == WEEK,
            empty_days=empty_days,
            zone=str(subject.zone),
        )

    def _days_of_history(self, window: Window, counts: Mapping[date, int]) -> int:
        """Return ``Days``, or fewer if the rows begin only after a week or more of them, as those of a new table do."""
        since = (window.day - window.start_of(counts)).days
        return since if 0 < since <= self.days - WEEK else self.days


def _empty_days_before(day: date, counts: Mapping[date, int]) -> int:
    empty = 0
    while counts.get(day - timedelta(empty + 1)) == 0:
        empty += 1
    return empty


def _on_holiday(window: Window, volume: DailyVolume) -> Finding:
    """Return the finding of a holiday, on which only a table with no rows at all can offend."""
    if not volume.rows:
        counts = window.timeline.rows_by_day(window.rows, window.first, window.day)
        if dead := window.if_dead(counts):
            return dead
    return window.on_holiday(volume.rows or 0, is_busy=bool(volume.offending))
