"""A measure that is compared with its baseline: its own values on earlier days, from the table or the history."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from decimal import Decimal
from typing import TYPE_CHECKING, Annotated

from pydantic import AllowInfNan, BaseModel

from cat_airflow.checks.base.groups import key_of, of_groups, put
from cat_airflow.checks.baseline.band import PAST_DAYS, deviations_for, usual_band, weeks_before
from cat_airflow.checks.baseline.scales import Reading, Scale, Size
from cat_airflow.checks.baseline.window import Window
from cat_airflow.checks.measures.aggregate import Aggregate
from cat_airflow.checks.measures.settings import Usual
from cat_airflow.checks.table.plan import Plan, Scanned
from cat_airflow.checks.table.timeline import days_between
from cat_airflow.spec.check_findings.base import Finding, Key
from cat_airflow.spec.check_findings.days import FEWEST_DAYS, EarlierDays, EmptyDay
from cat_airflow.spec.check_findings.measures import (
    AgainstBaseline,
    Measured,
    MeasureFinding,
    NoBaseline,
    Number,
    WithoutBaseline,
)
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.limits import Band, Margin

if TYPE_CHECKING:
    from cat_airflow.checks.table.subject import Subject

#: For each day that has rows, their number and the measure.
Series = Mapping[date, tuple[int, Number]]


class _Note(BaseModel, defer_build=True):
    """A day's measure as the history keeps it."""

    value: Annotated[Decimal, AllowInfNan()]
    rows: int


def plan_usual(subject: "Subject", of: str, per: Sequence[str], usual: Usual, margin: Margin | None) -> Plan:
    """Plan to compare the aggregate ``of`` on the tested day with its values on the days before."""
    baseline = _Baseline(subject, Aggregate.of(subject, subject.table, of), margin, subject.whole_day(usual.day))
    if usual.by:
        window = Window.of(subject, usual.by, usual.day)
        return Plan(lambda _: baseline.by_the_table(window, per), None, unfiltered_column=window.unfiltered_column)
    if baseline.aggregate.is_hidden:
        raise CatTestError("Usual without By keeps its value in the history, and this test withholds that. Give By.")
    subject.state.require()
    return Plan(baseline.by_the_history, [baseline.aggregate.sql])


@dataclass(frozen=True)
class _Baseline:
    """Reads an aggregate's values on the days before the tested one, and finds the band that is usual for that day."""

    subject: "Subject"
    aggregate: Aggregate
    margin: Margin | None
    day: date

    def by_the_history(self, scanned: Scanned) -> MeasureFinding:
        """Compare the value of the whole table with those that earlier runs saved, and save it for later ones."""
        measured, rows, state = self.aggregate.read(scanned.values[0]), scanned.rows, self.subject.state
        earlier = days_between(self.day - timedelta(PAST_DAYS), self.day - timedelta(1))
        notes = state.recall_intact(list(map(str, earlier)), _Note)
        if measured.value is None:
            return MeasureFinding(measured, rows=rows)
        state.keep({str(self.day): {"value": str(measured.value), "rows": rows}})
        if notes is None:
            return WithoutBaseline(measured, NoBaseline.HISTORY_IS_DOWN, rows=rows)
        if self.day in self.subject.holidays:
            return WithoutBaseline(measured, NoBaseline.HOLIDAY, rows=rows)
        series = {date.fromisoformat(day): (note["rows"], Decimal(note["value"])) for day, note in notes.items()}
        age = (self.day - min(series, default=self.day)).days
        if age < FEWEST_DAYS:
            return WithoutBaseline(measured, NoBaseline.TOO_FEW_DAYS, age, rows=rows)
        return self._compare({**series, self.day: (rows, measured.value)}, 1)

    def by_the_table(self, window: Window, per: Sequence[str]) -> Finding:
        """Compute the value of each day of the window, and compare the tested day's with the others."""
        fields = list(map(self.subject.table.field, per))
        groups: dict[Key, dict[date, tuple[int, Number]]] = defaultdict(dict)
        counts = Counter[date]()
        for day, row in window.timeline.by_day(window.rows, window.first, self.day, fields, [self.aggregate.sql]):
            rows, value = int(row[-2]), self.aggregate.read(row[-1]).value
            put(groups[key_of(fields, row, self.subject.zone)], day, (rows, value))
            counts[day] += rows
        if finding := window.without_comparison(counts):
            return finding
        findings = {key: self._of_series(window, series, len(groups)) for key, series in groups.items()}
        return of_groups(self.subject, fields, findings, window.rows_of_the_day) if per else findings[()]

    def _of_series(self, window: Window, series: Series, groups: int) -> Finding:
        """Return the finding of one of so many groups, which may have no rows on the tested day."""
        if self.day in series:
            return self._compare(series, groups, names_days=not window.is_hidden)
        counts = {day: rows for day, (rows, _) in series.items()}
        if window.has_stopped(counts):
            earlier = EarlierDays.MOST_DAYS_HAD_ROWS
        elif window.band_of_rows(counts, groups).low > 0:
            earlier = EarlierDays.WEEKDAY_HAS_ROWS
        else:
            earlier = EarlierDays.WEEKDAY_IS_EMPTY
        return EmptyDay(window.named_day, earlier, rows=0)

    def _compare(self, series: Series, groups: int, *, names_days: bool = True) -> MeasureFinding:
        rows, value = series[self.day]
        measured = Measured(self.aggregate.name, value, self.aggregate.is_hidden)
        readings = {}
        for day, (count, earlier) in sorted(series.items()):
            if day < self.day and earlier is not None and day not in self.subject.holidays:
                readings[day] = Reading(float(earlier), count)
        if len(readings) < 3:
            return WithoutBaseline(measured, NoBaseline.TOO_FEW_VALUES, rows=rows)
        same_weekday = []
        for day in weeks_before(self.day, readings):
            same_weekday.append((day if names_days else None, readings[day].value))
        return AgainstBaseline(measured, self._band(readings, rows, groups), same_weekday, rows=rows)

    def _band(self, earlier: Mapping[date, Reading], rows: int, groups: int) -> Band:
        scale = Size() if all(reading.value > 0 for reading in earlier.values()) else Scale()
        band = usual_band(earlier, self.day, rows, scale, deviations_for(groups))
        if not self.margin:
            return band
        reach = float(self.margin.around(Decimal(band.usual))) + abs(band.usual) * 1e-12  # What floats have lost
        return Band(band.usual - reach, band.usual, band.usual + reach)
