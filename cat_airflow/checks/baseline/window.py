"""A tested day with the weeks before it, and the rules about them that hold whatever is measured."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from itertools import pairwise
from statistics import median
from typing import TYPE_CHECKING, TypeVar

from cat_airflow.checks.baseline.band import PAST_DAYS, WEEK, Occasion, deviations_for, is_steady, usual_band
from cat_airflow.checks.baseline.doubts import note_verdict, occasion_of, trusts_too_few
from cat_airflow.checks.baseline.loads import RareLoads
from cat_airflow.checks.baseline.scales import Count, Reading
from cat_airflow.checks.table.dated_where import columns_named, hidden_past, parts_in, reach_of, rows_of, sorted_parts
from cat_airflow.checks.table.day_keys import timeline_of_days
from cat_airflow.checks.table.plan import Plan, Scanned
from cat_airflow.checks.table.rows import Rows
from cat_airflow.checks.table.timeline import Timeline, days_between
from cat_airflow.engines.predicates import Field
from cat_airflow.reading.values import Row
from cat_airflow.spec.check_findings.base import Finding
from cat_airflow.spec.check_findings.days import (
    FEWEST_DAYS,
    DayFinding,
    EarlierDays,
    EmptyDay,
    Holiday,
    NothingTrusted,
    ShortBaseline,
)
from cat_airflow.spec.holidays import Calendar
from cat_airflow.spec.in_parts import in_parts
from cat_airflow.spec.limits import Band

if TYPE_CHECKING:
    from cat_airflow.checks.table.subject import Subject

_HOLIDAYS_COMPARED, _WORKING_DAYS = 3, 5
#: Many take the day before or after a holiday off, so its rows may be this much further from the usual.
_BESIDE_A_HOLIDAY = 0.6
#: The rows of each day. One that is missing has none.
Counts = Mapping[date, int]
Item = TypeVar("Item")
#: Reads a table once for windows of days in a row, and gives each one's finding. With true, it reads rows to show.
Judge = Callable[[Sequence["Window"], bool], Iterable[Finding]]


@dataclass(frozen=True)
class Window:
    """The days that a check reads. Its rows are those of ``Where``, less the parts that name the column of days."""

    timeline: Timeline
    rows: Rows
    #: The same, with no condition on any other column of dates either.
    rows_of_any_time: Rows
    occasion: Occasion
    holidays: Calendar
    #: Whether no day may be named.
    is_hidden: bool
    #: The column of days, if ``Where`` has conditions on it that are not applied.
    unfiltered_column: str

    @property
    def day(self) -> date:
        return self.occasion.day

    @property
    def rows_of_the_day(self) -> Rows:
        return self.timeline.within(self.rows, self.day, self.day)

    @classmethod
    def of(cls, subject: "Subject", by: str, day: date | None, width: float = 1.0) -> "Window":
        """Return the window that ends with ``day``, or by default with the tested day, by the column ``by``."""
        table, day = subject.table, subject.whole_day(day)
        timeline = timeline_of_days(table, by, subject.zone)
        on_days, dated, timeless = sorted_parts(table, subject.where, timeline)
        parts, kept = [*on_days, *dated, *timeless], [*dated, *timeless]
        if dated:
            reach = reach_of(dated, timeline, rows_of(table, timeless), day - timedelta(PAST_DAYS), day)
            if reach.only_hides_the_past:
                kept = timeless
            elif reach.hides_earlier_days and (day - reach.start).days < FEWEST_DAYS:
                raise hidden_past(timeline)
        return cls(
            timeline,
            rows=subject.rows if kept == parts else rows_of(table, kept),
            rows_of_any_time=subject.rows if timeless == parts else rows_of(table, timeless),
            occasion=Occasion(day, width=width),
            holidays=subject.holidays,
            is_hidden=subject.hides(timeline.field.name),
            unfiltered_column=columns_named(table, [part for part in parts if part not in kept]),
        )

    def plan(self, subject: "Subject", judge: "Judge") -> Plan:
        """Return the plan of a check that judges this window's day, and can be replayed on the days before it."""

        def conclude(_: Scanned) -> Finding:
            (finding,) = judge([replace(self, occasion=occasion_of(subject, self.day, self.occasion.width))], True)
            note_verdict(subject, self.day, finding)
            return finding

        def replay(days: int, until: date | None) -> Iterator[tuple[date, Finding]]:
            last = until or self.timeline.last_day(self.rows, self.day) or self.day
            tested = days_between(last - timedelta(days - 1), last)
            windows = [replace(self, occasion=self.occasion._replace(day=day)) for day in tested]
            return zip(tested, judge(windows, False), strict=True)

        return Plan(conclude, None, unfiltered_column=self.unfiltered_column, replay=replay)

    def numbered(self, days: Collection[date]) -> tuple[Field, Rows]:
        """Return a row's day, counted from the first of these days, and the rows of these days."""
        first, last = min(days), max(days)
        number, within = self.timeline.numbered(self.rows, first, last)
        gaps = [(day + timedelta(1), later - timedelta(1)) for day, later in pairwise(sorted(days))]
        if gaps := [(start, end) for start, end in gaps if start <= end]:
            within = within.where(self.timeline.outside(gaps))
        return number, within

    def by_day(self, days: Collection[date], aggregates: Sequence[str]) -> Iterator[tuple[date, Row]]:
        """Yield each of these days that has rows, with their number and its aggregates."""
        (number, within), first = self.numbered(days), min(days)
        for at, *row in self.rows.table.ask_for_groups(within.grouped([number], *aggregates)):
            yield first + timedelta(int(at)), tuple(row)

    def own(self, by_day: Mapping[date, Item]) -> dict[date, Item]:
        """Return what belongs to the days of this window."""
        return {day: item for day, item in by_day.items() if self.first <= day <= self.day}

    @property
    def first(self) -> date:
        return self.day - timedelta(PAST_DAYS)

    @property
    def named_day(self) -> date | None:
        """The tested day for a finding to name, or ``None`` if the column of days is withheld."""
        return None if self.is_hidden else self.day

    def start_of(self, counts: Counts) -> date:
        """Return the first day that has rows, or else the tested one. A few backdated rows do not count."""
        filled = {day: counts[day] for day in sorted(counts) if counts[day]}
        strays, half_a_day = 0, median(filled.values() or [0]) / 2
        for day, rows in filled.items():
            strays += rows
            if strays >= half_a_day or counts.get(day + timedelta(1)):
                return day
        return self.day

    def earlier_days(self, counts: Counts) -> list[date]:
        """Return the days to judge by: those since the first row, less holidays, or else those of rare loads."""
        if loads := RareLoads.of(counts):
            return [day for day in loads.days if day < self.day]
        start = self.start_of(counts)
        return [day for day in days_between(start, self.day - timedelta(1)) if day not in self.holidays]

    def band_of_rows(self, counts: Counts, values: int = 1) -> Band:
        """Return the usual number of rows of the tested day. The band is wider if many ``values`` are compared."""
        earlier = {day: counts.get(day, 0) for day in self.earlier_days(counts)}
        if not earlier:
            return Band(0, 0, 0)
        is_beside_a_holiday = any(self.day + timedelta(step) in self.holidays for step in (-1, 1))
        least_change = _BESIDE_A_HOLIDAY if is_beside_a_holiday else Count.least_change
        readings, today = {day: Reading(rows, rows) for day, rows in earlier.items()}, counts.get(self.day, 0)
        scale = Count(least_change, is_steady(earlier, self.day))
        return usual_band(readings, self.occasion, Reading(today, today), scale, deviations_for(values))

    def without_comparison(self, counts: Counts) -> DayFinding | None:
        """Return the finding of a day that cannot be compared: the table is dead or too new, or it is a holiday."""
        rows = counts.get(self.day, 0)
        if empty := self.if_idle(counts):
            return empty
        if self.day in self.holidays:
            return self.on_holiday(rows, is_busy=self.band_of_rows(counts).low > 0)
        age = (self.day - self.start_of(counts)).days
        if age < FEWEST_DAYS or len(self.earlier_days(counts)) < (2 if RareLoads.of(counts) else WEEK):
            self.refuse_filtered_baseline(counts, self.first)
            return ShortBaseline(self.named_day, age, rows=rows)
        return NothingTrusted(self.named_day, rows=rows) if trusts_too_few(self.occasion) else None

    def if_idle(self, counts: Counts) -> EmptyDay | None:
        """Return the finding of a day between two rare loads, or of a table that is loaded no more."""
        if not counts.get(self.day) and (loads := RareLoads.of(counts)):
            earlier = EarlierDays.LOAD_IS_DUE if loads.is_due(self.day) else EarlierDays.BETWEEN_LOADS
            return EmptyDay(self.named_day, earlier, rows=0)
        if not any(counts.get(self.day - timedelta(ago)) for ago in range(WEEK + 1)):
            return EmptyDay(self.named_day, EarlierDays.EMPTY_WEEK, rows=0)
        if self.has_stopped(counts):
            return EmptyDay(self.named_day, EarlierDays.ONE_DAY_IN_THE_WEEK, rows=0)
        return None

    def has_stopped(self, counts: Counts) -> bool:
        """Tell whether rows that once came on most days of a week are gone, but for one stray load at most."""
        if counts.get(self.day):
            return False
        weeks = list(in_parts(reversed(days_between(self.first, self.day - timedelta(1))), WEEK))
        lately = sum(bool(counts.get(day)) or day in self.holidays for day in weeks[0])
        at_best = max(sum(bool(counts.get(day)) for day in week) for week in weeks)
        return lately <= 1 and at_best >= _WORKING_DAYS

    def refuse_filtered_baseline(self, counts: Counts, first: date) -> None:
        """Raise if the rows seem to begin after the day ``first`` only because of a condition on another date."""
        start, table = self.start_of(counts), self.rows.table
        if start <= first or not self.rows.conditions:
            return
        is_filtered = self.rows != self.rows_of_any_time and any(
            self.timeline.rows_by_day(self.rows_of_any_time, first, start - timedelta(1)).values()
        )
        if not is_filtered and start == self.day:  # A key that does not look like a date, such as a load's number
            parts = parts_in(table, self.rows.condition)
            for part in parts:
                others = rows_of(table, [each for each in parts if each != part])
                is_filtered |= reach_of([part], self.timeline, others, first, start).only_hides_the_past
        if is_filtered:
            raise hidden_past(self.timeline)

    def on_holiday(self, rows: int, *, is_busy: bool) -> DayFinding:
        """Return the finding of a holiday. ``is_busy`` says that an ordinary day of its weekday has rows."""
        if not rows and is_busy and self._earlier_holidays_had_rows():
            return EmptyDay(self.named_day, EarlierDays.HOLIDAYS_HAD_ROWS, rows=0)
        return Holiday(self.named_day, rows=rows)

    def _earlier_holidays_had_rows(self) -> bool:
        year = days_between(self.day - timedelta(366), self.day - timedelta(1))
        latest = [day for day in year if day in self.holidays][-_HOLIDAYS_COMPARED:]
        with_rows = [day for day in latest if self.timeline.rows_by_day(self.rows, day, day)[day]]
        return 2 * len(with_rows) > len(latest)
