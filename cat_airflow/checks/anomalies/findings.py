"""The finding of a watched day: its anomalies, and what accounts for its number of rows."""

from collections.abc import Mapping, Sequence
from datetime import date
from typing import NamedTuple

from cat_airflow.checks.anomalies.detection import (
    ScoredSignal,
    causes_among,
    copy_among,
    fills_in_later,
    is_of_a_young_day,
    score,
)
from cat_airflow.checks.anomalies.profiles import DayProfile
from cat_airflow.checks.anomalies.signals import signals_of, signals_of_rows
from cat_airflow.checks.baseline.band import FEWEST_READINGS, weeks_before
from cat_airflow.checks.baseline.window import Window
from cat_airflow.checks.table.subject import Subject
from cat_airflow.engines.dialect import TypeKind
from cat_airflow.engines.predicates import Field
from cat_airflow.spec.check_findings.base import ColumnValue
from cat_airflow.spec.check_findings.days import (
    Anomaly,
    Copy,
    DayFinding,
    Metric,
    RowGap,
    SignalStep,
    WatchedDay,
    accounts_for_rows,
)
from cat_airflow.spec.limits import Band

#: A value accounts for a day's missing or extra rows if it has more than this part of them.
_MOST_OF_THE_GAP = 0.6
_OF_VALUES = (Metric.VALUE, Metric.RARE_VALUE)
_OF_ONE_VALUE = (Metric.NULL, Metric.NO_NUMBER, Metric.EMPTY, Metric.ZERO, Metric.EPOCH, Metric.RARE_VALUE)
#: These are counted among all rows, even of a day that is sampled.
_EXACT = (Metric.NULL, Metric.REPEATS, Metric.VARIETY, Metric.ROWS_PER_VALUE)


class Judged(NamedTuple):
    """A day's finding, with the signal behind each of its anomalies."""

    finding: DayFinding
    causes: Sequence[ScoredSignal] = ()


def judge_day(subject: Subject, window: Window, fields: Sequence[Field], profiles: Mapping[date, DayProfile]) -> Judged:
    """Compare the profile of the window's day with those of the days before it. No row is read."""
    counts = {day: profile.rows for day, profile in profiles.items()}
    if finding := window.without_comparison(counts):
        return Judged(finding)
    days = {day: profiles[day] for day in (*window.earlier_days(counts), window.day)}
    signals = list(signals_of_rows(days, window.timeline.field))
    for field in fields:
        signals += signals_of(field, days, window.day, is_key=field.name in subject.table.primary_key)
    scored = score(signals, window.occasion, min(FEWEST_READINGS, len(days) - 1))
    unusual = [each for each in scored if each.side]
    greatest = {each.name: each for each in reversed(causes_among(unusual))}
    young = [name for name, each in greatest.items() if fills_in_later(each, days, window.occasion)]
    faults = [each for each in unusual if not (each.name in young and is_of_a_young_day(each, days, window.occasion))]
    if len(fields) == 1 and any(each.signal.metric in _OF_ONE_VALUE and each.side > 0 for each in unusual):
        faults = [each for each in faults if each.signal.metric is not Metric.REPEATED_ROWS]  # A row is its one cell.
    causes = causes_among(faults)

    rows, band, gap = counts[window.day], window.band_of_rows(counts), None
    if not band.holds(rows):
        gap, causes = _account_for_rows(subject, unusual, causes, rows, band)
    anomalies = [_anomaly(subject, each, days[window.day], window.day) for each in causes]
    copy = copy_among(profiles, window.day, fields)
    finding = WatchedDay(
        window.named_day,
        rows=rows,
        band=band,
        earlier=[counts[day] for day in weeks_before(window.day, days)],
        columns=len({each.name for each in scored} & {field.name for field in fields} - set(young)),
        anomalies=anomalies,
        gap=gap,
        copy=copy and Copy(None if window.is_hidden else copy.day, copy.columns),
        steps=[_step(subject, each) for each in causes_among([each for each in scored if each.band.step])],
        young_columns=young,
        levels={each.name: each.band for each in scored if each.signal.metric is Metric.LEVEL},
        sql=window.rows_of_the_day.listing,
        selects_the_whole_day=True,
    )
    return Judged(finding, causes)


def _step(subject: Subject, scored: ScoredSignal) -> SignalStep:
    assert scored.band.step
    return SignalStep(scored.name, scored.signal.metric, scored.band.step, subject.hides(scored.name))


def _anomaly(subject: Subject, scored: ScoredSignal, profile: DayProfile, day: date) -> Anomaly:
    signal = scored.signal
    return Anomaly(
        column=scored.name,
        metric=signal.metric,
        value=scored.today.value,
        rows=scored.today.rows,
        band=scored.band,
        is_estimate=profile.sampled < profile.rows and signal.metric not in _EXACT,
        is_withheld=bool(signal.column) and subject.hides(scored.name),
        earlier=[signal.readings[each].value for each in weeks_before(day, signal.readings)],
        lasts=len(scored.days_like_today(day)),
        of_value=None if signal.value is None else value_of(subject, signal.column, signal.value),
    )


def value_of(subject: Subject, column: Field | None, value: str) -> ColumnValue:
    """Return a value as a profile names it, masked if need be."""
    assert column
    if column.kind is TypeKind.BOOLEAN and value in ("true", "false") and not subject.hides(column.name):
        return ColumnValue(column.name, value == "true")
    return subject.column_value(column.name, value)


def _account_for_rows(
    subject: Subject, unusual: Sequence[ScoredSignal], causes: Sequence[ScoredSignal], rows: int, band: Band
) -> tuple[RowGap | None, list[ScoredSignal]]:
    """Find what accounts for too few or too many rows: the rows of one value, or else the first cause returned."""
    causes = [each for each in causes if each.signal.metric is not Metric.ROWS_PER_VALUE]
    wanted = accounts_for_rows(rows > band.high)
    for cause in causes:
        if cause.signal.metric in wanted:
            return None, [cause, *(each for each in causes if each.signal.metric not in wanted)]
    gap = rows - band.usual
    for each in sorted(unusual, key=lambda each: each.band.usual):
        own_gap = each.today.value * rows - each.band.usual * band.usual
        if each.signal.metric in _OF_VALUES and own_gap / gap > _MOST_OF_THE_GAP and band.holds(rows - own_gap):
            others = [cause for cause in causes if (cause.name, cause.signal.metric in _OF_VALUES) != (each.name, True)]
            return RowGap(value_of(subject, each.signal.column, each.signal.value or ""), own_gap / gap), others
    return None, list(causes)
