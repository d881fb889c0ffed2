"""A tested day with the weeks before it, and the rules about them that hold whatever is measured."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from typing import TYPE_CHECKING

from cat_airflow.checks.baseline.band import PAST_DAYS, WEEK, deviations_for, is_steady, usual_band
from cat_airflow.checks.baseline.scales import Count, Reading
from cat_airflow.checks.table.rows import Rows, bracketed
from cat_airflow.checks.table.timeline import Timeline, days_between
from cat_airflow.checks.table.where import Part, parts_of
from cat_airflow.engines.predicates import INSTANTS
from cat_airflow.spec.check_findings.days import FEWEST_DAYS, DayFinding, EarlierDays, EmptyDay, Holiday, ShortBaseline
from cat_airflow.spec.errors import CatTestError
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


@dataclass(frozen=True)
class Window:
    """The days that a check reads. Its rows are those of ``Where``, less the parts that name the column of days."""

    timeline: Timeline
    rows: Rows
    #: The same, with no condition on any other column of dates either.
    rows_of_any_time: Rows
    day: date
    holidays: Calendar
    #: Whether no day may be named.
    is_hidden: bool
    #: The column of days, if ``Where`` has conditions on it that are not applied.
    unfiltered_column: str

    @property
    def rows_of_the_day(self) -> Rows:
        return self.timeline.within(self.rows, self.day, self.day)

    @classmethod
    def of(cls, subject: "Subject", by: str, day: date | None) -> "Window":
        """Return the window that ends with ``day``, or by default with the tested day, by the column ``by``."""
        timeline = Timeline(subject.table, by, subject.zone)
        table, own = subject.table, timeline.field.name.casefold()
        parts = parts_of(subject.where, [field.name for field in table.fields], table.dialect.name)
        of_time = {own, *(field.name.casefold() for field in table.fields if field.kind in INSTANTS)}
        for part in parts:
            if own in part.columns and not part.columns <= of_time:
                raise CatTestError(
                    f"A part of Where names {by} together with other columns, so it does not fit the earlier days. "
                    f"Join the condition on {by} to the rest by AND."
                )
        kept = [part for part in parts if own not in part.columns]
        timeless = [part for part in kept if part.columns.isdisjoint(of_time)]

        def rows_of(some: Sequence[Part]) -> Rows:
            return subject.rows if some == parts else Rows(table, tuple(bracketed(part.text) for part in some))

        return cls(
            timeline,
            rows=rows_of(kept),
            rows_of_any_time=rows_of(timeless),
            day=subject.whole_day(day),
            holidays=subject.holidays,
            is_hidden=subject.hides(timeline.field.name),
            unfiltered_column=by if kept != parts else "",
        )

    @property
    def first(self) -> date:
        return self.day - timedelta(PAST_DAYS)

    @property
    def named_day(self) -> date | None:
        """The tested day for a finding to name, or ``None`` if the column of days is withheld."""
        return None if self.is_hidden else self.day

    def start_of(self, counts: Counts) -> date:
        """Return the first day that has rows, or else the tested one."""
        return min((day for day, rows in counts.items() if rows), default=self.day)

    def earlier_days(self, counts: Counts) -> list[date]:
        """Return the days to judge by: those since the first row, less holidays."""
        start = self.start_of(counts)
        return [day for day in days_between(start, self.day - timedelta(1)) if day not in self.holidays]

    def band_of_rows(self, counts: Counts, values: int = 1) -> Band:
        """Return the usual number of rows of the tested day. The band is wider if many ``values`` are compared."""
        baseline = {day: Reading(counts.get(day, 0), counts.get(day, 0)) for day in self.earlier_days(counts)}
        if not baseline:
            return Band(0, 0, 0)
        is_beside_a_holiday = any(self.day + timedelta(step) in self.holidays for step in (-1, 1))
        scale = Count(_BESIDE_A_HOLIDAY if is_beside_a_holiday else Count.least_change, is_steady(baseline, self.day))
        return usual_band(baseline, self.day, counts.get(self.day, 0), scale, deviations_for(values))

    def without_comparison(self, counts: Counts) -> DayFinding | None:
        """Return the finding of a day that cannot be compared: the table is dead or too new, or it is a holiday."""
        rows = counts.get(self.day, 0)
        if dead := self.if_dead(counts):
            return dead
        if self.day in self.holidays:
            return self.on_holiday(rows, is_busy=self.band_of_rows(counts).low > 0)
        age = (self.day - self.start_of(counts)).days
        if age < FEWEST_DAYS or len(self.earlier_days(counts)) < WEEK:
            self.refuse_filtered_baseline(counts, self.first)
            return ShortBaseline(self.named_day, age, rows=rows)
        return None

    def if_dead(self, counts: Counts) -> EmptyDay | None:
        """Return the finding of a table that is no longer loaded, which never becomes usual."""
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
        start = self.start_of(counts)
        if self.rows == self.rows_of_any_time or start <= first:
            return
        if any(self.timeline.rows_by_day(self.rows_of_any_time, first, start - timedelta(1)).values()):
            raise CatTestError(
                f"Where has a condition on another date than {self.timeline.field.name}, which hides the earlier days. "
                "Make that column the By, or give the check a Where of its own."
            )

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
