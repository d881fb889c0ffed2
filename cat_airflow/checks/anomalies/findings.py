"""The finding of a watched day: its anomalies, what accounts for its number of rows, and the rows at fault."""

from collections.abc import Mapping, Sequence
from datetime import date
from typing import TYPE_CHECKING

from cat_airflow.checks.anomalies.detection import ScoredSignal, causes_among, score_columns
from cat_airflow.checks.anomalies.profiles import DayProfile
from cat_airflow.checks.anomalies.signals import Signal
from cat_airflow.checks.baseline.band import weeks_before
from cat_airflow.checks.baseline.window import Window
from cat_airflow.engines.dialect import TypeKind
from cat_airflow.engines.predicates import Field
from cat_airflow.spec.check_findings.base import ColumnValue, OffenderSample
from cat_airflow.spec.check_findings.days import Anomaly, DayFinding, Metric, RowGap, WatchedDay
from cat_airflow.spec.limits import Band

if TYPE_CHECKING:
    from cat_airflow.checks.table.subject import Subject

#: The SQL that finds the cells which a metric counts.
_CONDITIONS = {Metric.NULL: "is null", Metric.ZERO: "= 0", Metric.NEGATIVE: "< 0"}
#: A value accounts for a day's missing or extra rows if it has more than this part of them.
_MOST_OF_THE_GAP = 0.6


def finding_of_day(
    subject: "Subject", window: Window, columns: Sequence[Field], profiles: Mapping[date, DayProfile]
) -> DayFinding:
    """Compare the profile of the window's day with those of the days before it."""
    counts = {day: profile.rows for day, profile in profiles.items()}
    if finding := window.without_comparison(counts):
        return finding
    compared = {day: profiles[day] for day in (*window.earlier_days(counts), window.day)}
    scored = score_columns(columns, compared, window.day)
    causes = causes_among(scored)
    rows, band = counts[window.day], window.band_of_rows(counts)

    repeats = [each for each in causes if each.signal.metric is Metric.REPEATS]
    cause_of_rows: Anomaly | RowGap | None = None
    sample, sql = OffenderSample(), ""
    if repeats and rows > band.high:
        cause_of_rows = _anomaly(subject, window, repeats[0])
        sample, sql = _rows_at_fault(subject, window, repeats[0])
    elif not band.holds(rows):
        cause_of_rows = _row_gap(subject, scored, rows, band)
    elif causes:
        sample, sql = _rows_at_fault(subject, window, causes[0])
    return WatchedDay(
        window.named_day,
        rows=rows,
        band=band,
        earlier=[counts[day] for day in weeks_before(window.day, compared)],
        columns=len({each.signal.column.name for each in scored}),
        anomalies=[_anomaly(subject, window, each) for each in causes],
        cause_of_rows=cause_of_rows,
        offenders=sample,
        sql=sql or window.rows_of_the_day.listing,
        selects_the_whole_day=not sql,
    )


def _anomaly(subject: "Subject", window: Window, scored: ScoredSignal) -> Anomaly:
    signal = scored.signal
    return Anomaly(
        column=signal.column.name,
        metric=signal.metric,
        value=scored.today.value,
        rows=scored.today.rows,
        band=scored.band,
        is_rare=scored.is_rare,
        is_withheld=subject.hides(signal.column.name),
        earlier=[signal.readings[day].value for day in weeks_before(window.day, signal.readings)],
        of_value=_value_of(subject, signal) if signal.metric is Metric.VALUE else None,
    )


def _value_of(subject: "Subject", signal: Signal) -> ColumnValue:
    """Return the value whose share of the rows a signal follows, masked if need be."""
    column = signal.column
    if column.kind is TypeKind.BOOLEAN and not subject.hides(column.name):
        return ColumnValue(column.name, True)
    return subject.column_value(column.name, signal.value)


def _row_gap(subject: "Subject", scored: Sequence[ScoredSignal], rows: int, band: Band) -> RowGap | None:
    """Find the value that has a day's missing or extra rows, such that the rows without it are as many as usual."""
    gap = rows - band.usual
    for each in sorted(scored, key=lambda each: each.band.usual):
        signal = each.signal
        if signal.metric is not Metric.VALUE or signal.column.kind is TypeKind.BOOLEAN or not each.is_anomalous:
            continue
        own_gap = each.today.value * each.today.rows - each.band.usual * band.usual
        if own_gap / gap > _MOST_OF_THE_GAP and band.holds(rows - own_gap):
            return RowGap(_value_of(subject, signal), own_gap / gap)
    return None


def _rows_at_fault(subject: "Subject", window: Window, scored: ScoredSignal) -> tuple[OffenderSample, str]:
    """Return a sample of the rows behind an anomaly, and their SQL. Missing or withheld rows have neither."""
    column, metric, today = scored.signal.column, scored.signal.metric, scored.today
    rows, count = window.rows_of_the_day, round(today.value * today.rows)
    if metric is Metric.LEVEL:
        rows, count = rows.filled([column]), today.rows
    elif metric is Metric.VARIETY or today.value < scored.band.low:
        return OffenderSample(), ""
    elif metric is Metric.REPEATS:
        rows = rows.filled([column])
        sample = subject.sampler.of_query(rows.repeated([column]), [column], count, by_value=True)
        return sample, rows.repeating([column])
    elif metric is not Metric.NULL and subject.hides(column.name):
        return OffenderSample(), ""
    elif metric in _CONDITIONS:
        rows = rows.where(f"{column.sql} {_CONDITIONS[metric]}")
    elif scored.has_appeared and column.kind is TypeKind.TEXT:
        predicates = subject.table.predicates
        rows = rows.where(f"{predicates.comparable(column)} = {predicates.literal(scored.signal.value, column)}")
    else:
        return OffenderSample(), ""
    return subject.sampler.of_rows(rows, [column], count), rows.listing
