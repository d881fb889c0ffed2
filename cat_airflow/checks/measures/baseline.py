"""A measure that must be as it usually is."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from decimal import Decimal
from typing import TYPE_CHECKING, Annotated

from pydantic import AllowInfNan, BaseModel

from cat_airflow.checks.base.groups import Key, key_of, of_groups, put
from cat_airflow.checks.baseline.band import FEWEST_DAYS, PAST_DAYS, SETTLING, WEEK, Band, deviations_for, usual_band
from cat_airflow.checks.baseline.scales import Reading, Scale, Size
from cat_airflow.checks.baseline.window import Window, too_little_past
from cat_airflow.checks.measures.aggregate import Aggregate, Number
from cat_airflow.checks.measures.settings import Margin, Usual
from cat_airflow.checks.table.plan import Plan, Scanned, Seen
from cat_airflow.checks.table.state import HISTORY_IS_DOWN
from cat_airflow.checks.table.timeline import days_between
from cat_airflow.message.words import rounded
from cat_airflow.spec.errors import CatTestError

if TYPE_CHECKING:
    from cat_airflow.checks.table.subject import Subject

#: For each day that has rows, their number and the measure.
Series = Mapping[date, tuple[int, Number]]


class _Note(BaseModel, defer_build=True):
    """A day's measure as the history keeps it."""

    value: Annotated[Decimal, AllowInfNan()]
    rows: int


def plan_usual(subject: "Subject", of: str, per: Sequence[str], usual: Usual, margin: Margin | None) -> Plan:
    judge = _Judge(subject, Aggregate.of(subject, subject.table, of), margin, subject.whole_day(usual.day))
    if usual.by:
        window = Window.of(subject, usual.by, usual.day)
        return Plan(lambda _: judge.by_the_table(window, per), None)
    if judge.aggregate.is_hidden:
        raise CatTestError("Usual without By keeps its value in the history, and this test withholds that. Give By.")
    subject.test.state.require()
    return Plan(judge.by_the_history, [judge.aggregate.sql])


@dataclass(frozen=True)
class _Judge:
    """Holds one day's measure to those of the days before."""

    subject: "Subject"
    aggregate: Aggregate
    margin: Margin | None
    day: date

    def by_the_history(self, scanned: Scanned) -> Seen:
        value, past = self.aggregate.read(scanned.values[0]), self.subject.test.state
        earlier = days_between(self.day - timedelta(PAST_DAYS), self.day - timedelta(1))
        notes = past.recall_intact(list(map(str, earlier)), _Note)
        if value is None:
            return self.aggregate.seen(value, scanned.rows, holds=False, rule="")
        past.keep({str(self.day): {"value": str(value), "rows": scanned.rows}})
        opening, holidays = (
            self.aggregate.seen(value, scanned.rows, holds=True, rule=""),
            self.subject.test.check.holidays,
        )
        if notes is None:
            return replace(opening, summary=opening.summary + HISTORY_IS_DOWN, lacks_past=True)
        if self.day in holidays:
            return replace(opening, summary=f"{opening.summary}It is a holiday, so it is not compared.")
        series = {date.fromisoformat(day): (note["rows"], Decimal(note["value"])) for day, note in notes.items()}
        age = (self.day - min(series, default=self.day)).days
        if age < FEWEST_DAYS:
            return replace(
                too_little_past(opening.summary.strip(), age, scanned.rows), measurements=opening.measurements
            )
        return self._compare({**series, self.day: (scanned.rows, value)}, 1)

    def by_the_table(self, window: Window, per: Sequence[str]) -> Seen:
        fields = list(map(self.subject.table.field, per))
        groups: dict[Key, dict[date, tuple[int, Number]]] = defaultdict(dict)
        counts = Counter[date]()
        for day, row in window.timeline.by_day(window.rows, window.first, self.day, fields, [self.aggregate.sql]):
            put(groups[key_of(fields, row, self.subject.zone)], day, (int(row[-2]), self.aggregate.read(row[-1])))
            counts[day] += int(row[-2])
        seen = window.unjudged(counts)
        if not seen:
            judged = {key: self._of_series(window, series, len(groups)) for key, series in groups.items()}
            seen = of_groups(self.subject, fields, judged) if per else judged[()]
        return replace(seen, details=[*seen.details, *window.remarks])

    def _of_series(self, window: Window, series: Series, judged: int) -> Seen:
        if self.day in series:
            return self._compare(series, judged, names_days=not window.is_hidden)
        counts = {day: rows for day, (rows, _) in series.items()}
        if window.has_stopped(counts):
            return Seen(f"{window.name} has no rows. Earlier weeks had some on most days.", 1, 0)
        if window.band_of_rows(counts, judged).low > 0:
            return Seen(f"{window.name} has no rows, and {window.weekdays} usually have some.", 1, 0)
        return Seen(f"{window.name} has no rows, which is usual for {window.weekdays}.", 0, 0)

    def _compare(self, series: Series, judged: int, *, names_days: bool = True) -> Seen:
        (rows, value), past = series[self.day], {}
        for day, (count, earlier) in sorted(series.items()):
            if day < self.day and earlier is not None and day not in self.subject.test.check.holidays:
                past[day] = Reading(float(earlier), count)
        if len(past) < 3:
            seen = self.aggregate.seen(value, rows, holds=True, rule="It has too few earlier values to judge by.")
            return replace(seen, lacks_past=True)
        band = self._band(past, rows, judged)
        holds = value is not None and band.holds(float(value))
        rule = f"It is usually {rounded(band.low)} to {rounded(band.high)}."
        ends = {"usual_low": Decimal(f"{band.low:.6g}"), "usual_high": Decimal(f"{band.high:.6g}")}
        seen = self.aggregate.seen(value, rows, holds=holds, rule=rule, others=ends)
        if holds or self.aggregate.is_hidden:
            return seen
        weeks = [day for day in reversed(past) if (self.day - day).days % WEEK == 0]
        values = [f"  {f'{day}: ' if names_days else ''}{rounded(past[day].value)}" for day in weeks]
        return replace(seen, details=["The same weekday in the weeks before:", *values, SETTLING])

    def _band(self, past: Mapping[date, Reading], rows: int, judged: int) -> Band:
        scale = Size() if all(reading.value > 0 for reading in past.values()) else Scale()
        band = usual_band(past, self.day, rows, scale, deviations_for(judged))
        if not self.margin:
            return band
        reach = float(self.margin.around(Decimal(band.usual))) + abs(band.usual) * 1e-12  # What floats have lost
        return Band(band.usual - reach, band.usual, band.usual + reach)
