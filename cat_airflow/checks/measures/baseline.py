"""A measure that is compared with its baseline: its own values on earlier days, from the table or the history."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from decimal import Decimal
from typing import TYPE_CHECKING, Annotated

from pydantic import AllowInfNan, BaseModel

from cat_airflow.checks.base.groups import key_of, of_groups, put
from cat_airflow.checks.baseline.band import (
    FEWEST_READINGS,
    PAST_DAYS,
    Occasion,
    deviations_for,
    usual_band,
    weeks_before,
)
from cat_airflow.checks.baseline.doubts import note_verdict, occasion_of, trusts_too_few
from cat_airflow.checks.baseline.loads import RareLoads
from cat_airflow.checks.baseline.scales import Reading, Scale, Size
from cat_airflow.checks.baseline.window import Window
from cat_airflow.checks.measures.aggregate import Aggregate
from cat_airflow.checks.measures.settings import Usual
from cat_airflow.checks.table.plan import Plan, Scanned
from cat_airflow.checks.table.timeline import days_between
from cat_airflow.spec.check_findings.base import Finding, Key
from cat_airflow.spec.check_findings.days import FEWEST_DAYS, EarlierDays, EmptyDay, NothingTrusted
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


def plan_usual(
    subject: "Subject", aggregate: Aggregate, per: Sequence[str], usual: Usual, margin: Margin | None
) -> Plan:
    """Plan to compare an aggregate on the tested day with its values on the days before."""
    baseline = _Baseline(subject, aggregate, margin)
    day = subject.whole_day(usual.day)
    if usual.by:
        return Window.of(subject, usual.by, day).plan(subject, lambda windows, _: baseline.by_the_table(windows, per))
    if baseline.aggregate.is_hidden:
        raise CatTestError("Usual without By keeps its value in the history, and this test withholds that. Give By.")
    subject.state.require()

    def conclude(scanned: Scanned) -> Finding:
        finding = baseline.by_the_history(scanned, occasion_of(subject, day))
        note_verdict(subject, day, finding)
        return finding

    return Plan(conclude, [baseline.aggregate.sql])


@dataclass(frozen=True)
class _Baseline:
    """Reads an aggregate's values on the days before the tested one, and finds the band that is usual for that day."""

    subject: "Subject"
    aggregate: Aggregate
    margin: Margin | None

    def by_the_history(self, scanned: Scanned, occasion: Occasion) -> Finding:
        """Compare the value of the whole table with those that earlier runs saved, and save it for later ones."""
        measured, rows, state = self.aggregate.read(scanned.values[0]), scanned.rows, self.subject.state
        day = occasion.day
        earlier = days_between(day - timedelta(PAST_DAYS), day - timedelta(1))
        notes = state.recall_intact(list(map(str, earlier)), _Note)
        if measured.value is None:
            return MeasureFinding(measured, rows=rows)
        state.keep({str(day): {"value": str(measured.value), "rows": rows}})
        if notes is None:
            return WithoutBaseline(measured, NoBaseline.HISTORY_IS_DOWN, rows=rows)
        if day in self.subject.holidays:
            return WithoutBaseline(measured, NoBaseline.HOLIDAY, rows=rows)
        series = {date.fromisoformat(topic): (note["rows"], Decimal(note["value"])) for topic, note in notes.items()}
        age = (day - min(series, default=day)).days
        if age < FEWEST_DAYS:
            return WithoutBaseline(measured, NoBaseline.TOO_FEW_DAYS, age, rows=rows)
        if trusts_too_few(occasion):
            return NothingTrusted(day, rows=rows)
        return replace(self._compare({**series, day: (rows, measured.value)}, occasion, 1), day=day)

    def by_the_table(self, windows: Sequence[Window], per: Sequence[str]) -> Iterator[Finding]:
        """Compute the value of each day of the windows, and compare each tested day's with those before it."""
        fields, (timeline, rows) = list(map(self.subject.table.field, per)), (windows[0].timeline, windows[0].rows)
        groups: dict[Key, dict[date, tuple[int, Number]]] = defaultdict(dict)
        counts = Counter[date]()
        for day, row in timeline.by_day(rows, windows[0].first, windows[-1].day, fields, [self.aggregate.sql]):
            count, value = int(row[-2]), self.aggregate.read(row[-1]).value
            put(groups[key_of(fields, row, self.subject.zone)], day, (count, value))
            counts[day] += count
        for window in windows:
            if finding := window.without_comparison(window.own(counts)):
                yield finding
                continue
            own = {key: some for key, series in groups.items() if (some := window.own(series))}
            findings = {key: self._of_series(window, series, len(own)) for key, series in own.items()}
            yield of_groups(self.subject, fields, findings, window.rows_of_the_day) if per else findings[()]

    def _of_series(self, window: Window, series: Series, groups: int) -> Finding:
        """Return the finding of one of so many groups, which may have no rows on the tested day."""
        counts = {day: rows for day, (rows, _) in series.items()}
        is_rare = RareLoads.of(counts) is not None
        if window.day in series:
            finding = self._compare(series, window.occasion, groups, names_days=not window.is_hidden, is_rare=is_rare)
            return replace(finding, day=window.named_day)
        if window.has_stopped(counts):
            earlier = EarlierDays.MOST_DAYS_HAD_ROWS
        elif not is_rare and window.band_of_rows(counts, groups).low > 0:
            earlier = EarlierDays.WEEKDAY_HAS_ROWS
        else:
            earlier = EarlierDays.WEEKDAY_IS_EMPTY
        return EmptyDay(window.named_day, earlier, rows=0)

    def _compare(
        self, series: Series, occasion: Occasion, groups: int, *, names_days: bool = True, is_rare: bool = False
    ) -> MeasureFinding:
        rows, value = series[occasion.day]
        measured = Measured(self.aggregate.name, value, self.aggregate.is_hidden)
        readings = {}
        for day, (count, earlier) in sorted(series.items()):
            if day < occasion.day and earlier is not None and day not in self.subject.holidays:
                readings[day] = Reading(float(earlier), count)
        if len(readings) < FEWEST_READINGS - is_rare:
            return WithoutBaseline(measured, NoBaseline.TOO_FEW_VALUES, rows=rows)
        same_weekday = []
        for day in weeks_before(occasion.day, readings):
            same_weekday.append((day if names_days else None, readings[day].value))
        band = self._band(readings, occasion, Reading(float(value or 0), rows), groups)
        return AgainstBaseline(measured, band, same_weekday, self.margin, rows=rows)

    def _band(self, earlier: Mapping[date, Reading], occasion: Occasion, today: Reading, groups: int) -> Band:
        scale = Size() if all(reading.value > 0 for reading in earlier.values()) else Scale()
        band = usual_band(earlier, occasion, today, scale, deviations_for(groups))
        if not self.margin:
            return band
        reach = float(self.margin.around(Decimal(band.usual))) + abs(band.usual) * 1e-12  # What floats have lost
        return Band(band.usual - reach, band.usual, band.usual + reach, band.seen)
