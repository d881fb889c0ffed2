"""The check that a day has about as many rows as the days before it."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import date, timedelta
from decimal import Decimal
from statistics import median
from typing import TYPE_CHECKING, Annotated, Any

import pydantic
from pydantic import PlainValidator

from cat_airflow.checks.base.day_check import DayCheck
from cat_airflow.checks.base.field_types import Share
from cat_airflow.checks.base.groups import Per, key_of, of_groups, per_words
from cat_airflow.checks.baseline.band import WEEK, weeks_before
from cat_airflow.checks.baseline.doubts import trusts_too_few
from cat_airflow.checks.baseline.loads import RareLoads
from cat_airflow.checks.baseline.window import Counts, Window
from cat_airflow.checks.table.plan import Plan
from cat_airflow.checks.table.timeline import days_between
from cat_airflow.engines.predicates import Field
from cat_airflow.spec.check_findings.base import Finding, Key
from cat_airflow.spec.check_findings.days import DailyVolume, DayFinding, NothingTrusted, NoVolume, Period

if TYPE_CHECKING:
    from cat_airflow.checks.table.subject import Subject


_MOST_DAYS = 366


def _read_days(value: Any) -> int:
    if not (re.fullmatch("[0-9]{1,3}", str(value)) and 1 <= int(value) <= _MOST_DAYS):
        raise ValueError(f"must be a whole number from 1 to {_MOST_DAYS}.")
    return int(value)


class Volume(DayCheck):
    """A day has about as many rows as the same weekday had before it."""

    key = "Volume"
    options = ("per",)

    days: Annotated[int, PlainValidator(_read_days, json_schema_input_type=int)] = pydantic.Field(
        28, description="How many days before it give the median. 28 by default."
    )
    within: Share = pydantic.Field(
        Decimal(30), description="A share of the median. By default 30%, or more if the table's days vary more."
    )
    per: Per = ()

    @property
    def claim(self) -> str:
        return f"volume by {self.by}{per_words(self.per)} is usual"

    def plan(self, subject: "Subject") -> Plan:
        tested, fields = Window.of(subject, self.by, self.day), list(map(subject.table.field, self.per))

        def judge(windows: Sequence[Window], explains: bool) -> Iterator[Finding]:
            groups: dict[Key, Counter[date]] = defaultdict(Counter)
            for day, row in tested.timeline.by_day(tested.rows, self._first(windows[0]), windows[-1].day, fields):
                groups[key_of(fields, row, subject.zone)][day] += int(row[-1])
            for window in windows:
                days = days_between(self._first(window), window.day)
                own = {key: {day: counts[day] for day in days} for key, counts in groups.items()}
                whole = {day: sum(counts[day] for counts in own.values()) for day in days}
                yield self._finding(subject, window, whole, own, fields)

        return tested.plan(subject, judge)

    def _first(self, window: Window) -> date:
        return min(window.first, window.day - timedelta(self.days))

    def _finding(
        self, subject: "Subject", window: Window, whole: Counts, groups: Mapping[Key, Counts], fields: Sequence[Field]
    ) -> Finding:
        volume, since = self.volume_of(subject, window, whole), window.day - timedelta(self.days)
        if isinstance(volume, DailyVolume) and volume.rows and not volume.median:
            window.refuse_filtered_baseline(whole, since)
        if window.day in self.holidays:
            idle = window.if_idle(window.own(whole))
            return idle or window.on_holiday(volume.rows or 0, is_busy=bool(volume.offending))
        if trusts_too_few(window.occasion):
            return NothingTrusted(window.named_day, rows=volume.rows)
        if not fields:
            return volume
        present = {key: counts for key, counts in groups.items() if any(counts[day] for day in counts if day >= since)}
        volumes = {key: self.volume_of(subject, window, counts, len(present)) for key, counts in present.items()}
        return of_groups(subject, fields, volumes, window.rows_of_the_day)

    def volume_of(self, subject: "Subject", window: Window, counts: Counts, groups: int = 1) -> DayFinding:
        """Return the rows of the window's day beside the median of the days before, given the rows of each day."""
        day, rows, recent = window.day, counts[window.day], window.own(counts)
        loads = RareLoads.of(recent)
        if loads and (idle := window.if_idle(recent)):
            return idle
        days = self._days_of_history(window, counts)
        step = WEEK if days >= WEEK else 1
        compared = [day - timedelta(back) for back in range(step, days + 1, step)]
        compared = [each for each in compared if each not in self.holidays] or compared
        if loads:
            compared = window.earlier_days(recent)[::-1]
        band = window.band_of_rows(recent, groups)
        trusted = [each for each in counts if each not in window.occasion.doubted or band.holds(counts[each])]
        compared = [each for each in compared if each in trusted] or weeks_before(day, trusted) or compared
        usual = median(counts[each] for each in compared)

        empty_days = _empty_days_before(day, counts, self.days)
        # An empty day is usual only for a weekday that has none, in a table that is still being loaded.
        is_dead = not rows and not usual and (step == 1 or empty_days >= WEEK or window.has_stopped(counts))
        kind = NoVolume if is_dead else DailyVolume
        return kind(
            window.named_day,
            rows=rows,
            median=usual,
            within=self.within,
            compared=[(each, counts[each]) for each in compared],
            period=Period.LOADS if loads else Period.WEEKS if step == WEEK else Period.DAYS,
            empty_days=empty_days,
            zone=str(subject.zone),
            band=None if "within" in self.model_fields_set or window.if_idle(recent) else band,
        )

    def _days_of_history(self, window: Window, counts: Counts) -> int:
        """Return ``Days``, or fewer if the rows begin only after a week or more of them, as those of a new table do."""
        since = (window.day - window.start_of(counts)).days
        return since if 0 < since <= self.days - WEEK else self.days


def _empty_days_before(day: date, counts: Counts, most: int) -> int:
    empty = 0
    while empty < most and counts.get(day - timedelta(empty + 1)) == 0:
        empty += 1
    return empty
