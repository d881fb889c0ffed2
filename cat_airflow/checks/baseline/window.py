"""A tested day with the weeks before it, and the rules about them that hold whatever is measured."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from typing import TYPE_CHECKING

from cat_airflow.checks.baseline.band import FEWEST_DAYS, PAST_DAYS, WEEK, Band, deviations_for, is_steady, usual_band
from cat_airflow.checks.baseline.scales import Count, Reading
from cat_airflow.checks.table.plan import Seen
from cat_airflow.checks.table.rows import Rows, bracketed
from cat_airflow.checks.table.timeline import Timeline, days_between
from cat_airflow.checks.table.where import Part, parts_of
from cat_airflow.engines.predicates import INSTANTS
from cat_airflow.message.words import plural, some_rows
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.holidays import Calendar
from cat_airflow.spec.in_parts import in_parts

if TYPE_CHECKING:
    from cat_airflow.checks.table.subject import Subject

_WEEKDAYS = ("Mondays", "Tuesdays", "Wednesdays", "Thursdays", "Fridays", "Saturdays", "Sundays")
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
    #: What the reader is to know about its rows.
    remarks: Sequence[str]

    @classmethod
    def of(cls, subject: "Subject", by: str, day: date | None) -> "Window":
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

        remarks = [f"The parts of Where that name {by} were not applied, since it counts other days too."]
        return cls(
            timeline,
            rows=rows_of(kept),
            rows_of_any_time=rows_of(timeless),
            day=subject.whole_day(day),
            holidays=subject.test.check.holidays,
            is_hidden=subject.hides(timeline.field.name),
            remarks=remarks if kept != parts else [],
        )

    @property
    def first(self) -> date:
        return self.day - timedelta(PAST_DAYS)

    @property
    def name(self) -> str:
        return "The day" if self.is_hidden else str(self.day)

    @property
    def weekdays(self) -> str:
        return "such days" if self.is_hidden else _WEEKDAYS[self.day.weekday()]

    def start_of(self, counts: Counts) -> date:
        """Return the first day that has rows, or else the tested one."""
        return min((day for day, rows in counts.items() if rows), default=self.day)

    def earlier_days(self, counts: Counts) -> list[date]:
        """Return the days to judge by: those since the first row, less holidays."""
        start = self.start_of(counts)
        return [day for day in days_between(start, self.day - timedelta(1)) if day not in self.holidays]

    def band_of_rows(self, counts: Counts, values: int = 1) -> Band:
        """``values`` is how many are judged beside these."""
        past = {day: Reading(counts.get(day, 0), counts.get(day, 0)) for day in self.earlier_days(counts)}
        if not past:
            return Band(0, 0, 0)
        is_beside_a_holiday = any(self.day + timedelta(step) in self.holidays for step in (-1, 1))
        scale = Count(_BESIDE_A_HOLIDAY if is_beside_a_holiday else Count.least_change, is_steady(past, self.day))
        return usual_band(past, self.day, counts.get(self.day, 0), scale, deviations_for(values))

    def unjudged(self, counts: Counts) -> Seen | None:
        """Return what there is to say if the day is not to be compared with earlier ones."""
        rows = counts.get(self.day, 0)
        if dead := self.if_dead(counts):
            return dead
        if self.day in self.holidays:
            return self.on_holiday(rows, is_busy=self.band_of_rows(counts).low > 0)
        age = (self.day - self.start_of(counts)).days
        if age < FEWEST_DAYS or len(self.earlier_days(counts)) < WEEK:
            self.refuse_hidden_past(counts, self.first)
            return too_little_past(f"{self.name} has {some_rows(rows)}.", age, rows)
        return None

    def if_dead(self, counts: Counts) -> Seen | None:
        """Return the failure of a table that is no longer loaded, which never becomes usual."""
        if not any(counts.get(self.day - timedelta(ago)) for ago in range(WEEK + 1)):
            return Seen(f"{self.name} has no rows, and nor has the week before it.", 1, 0)
        if self.has_stopped(counts):
            return Seen(f"{self.name} has no rows, and only one day of the week before it has some.", 1, 0)
        return None

    def has_stopped(self, counts: Counts) -> bool:
        """Tell whether rows that once came on most days of a week are gone, but for one stray load at most."""
        if counts.get(self.day):
            return False
        weeks = list(in_parts(reversed(days_between(self.first, self.day - timedelta(1))), WEEK))
        lately = sum(bool(counts.get(day)) or day in self.holidays for day in weeks[0])
        at_best = max(sum(bool(counts.get(day)) for day in week) for week in weeks)
        return lately <= 1 and at_best >= _WORKING_DAYS

    def refuse_hidden_past(self, counts: Counts, first: date) -> None:
        """Raise if the rows seem to begin after the day ``first`` only because of a condition on another date."""
        start = self.start_of(counts)
        if self.rows == self.rows_of_any_time or start <= first:
            return
        if any(self.timeline.rows_by_day(self.rows_of_any_time, first, start - timedelta(1)).values()):
            raise CatTestError(
                f"Where has a condition on another date than {self.timeline.field.name}, which hides the earlier days. "
                "Make that column the By, or give the check a Where of its own."
            )

    def on_holiday(self, rows: int, *, is_busy: bool) -> Seen:
        """``is_busy``: an ordinary day of its weekday has rows."""
        if not rows and is_busy and self._earlier_holidays_had_rows():
            return Seen(f"{self.name} has no rows. It is a holiday, but earlier holidays had some.", 1, 0)
        return Seen(f"{self.name} has {some_rows(rows)}. It is a holiday, so that is all that is checked.", 0, rows)

    def _earlier_holidays_had_rows(self) -> bool:
        year = days_between(self.day - timedelta(366), self.day - timedelta(1))
        latest = [day for day in year if day in self.holidays][-_HOLIDAYS_COMPARED:]
        with_rows = [day for day in latest if self.timeline.rows_by_day(self.rows, day, day)[day]]
        return 2 * len(with_rows) > len(latest)


def too_little_past(opening: str, days: int, rows: int | None) -> Seen:
    summary = f"{opening} There is too little past to judge by: {plural(days, 'day')}, and it needs {FEWEST_DAYS}."
    return Seen(summary, 0, rows, lacks_past=True)
