"""The words for the findings of the checks that compare one day of a table with the days before it."""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from math import ceil, floor

from cat_airflow.message.checks.base import Context, describe, group_cells
from cat_airflow.message.words import Wording, percent, plural, rounded, some_rows
from cat_airflow.reading.values import Value
from cat_airflow.spec.check_findings.days import (
    FEWEST_DAYS,
    Anomaly,
    DailyVolume,
    DayFinding,
    EarlierDays,
    EmptyDay,
    Holiday,
    Metric,
    NoVolume,
    RowGap,
    ShortBaseline,
    WatchedDay,
)
from cat_airflow.spec.privacy import MASK

LASTING_CHANGE = "A change that lasts becomes usual after about 11 days."
_WEEKDAYS = ("Mondays", "Tuesdays", "Wednesdays", "Thursdays", "Fridays", "Saturdays", "Sundays")
_MOST_DAYS_LISTED, _MOST_ANOMALIES, _MOST_NAMES = 7, 5, 20
#: A value that accounts for more than this part of the missing or extra rows is said to have all of them.
_NEARLY_ALL = 0.85
#: What a cell is said to be, for the metrics that count cells in some state.
_STATES = {Metric.NULL: "NULL", Metric.ZERO: "0", Metric.NEGATIVE: "negative", Metric.NO_NUMBER: "no finite number"}


def too_few_days(days: int) -> str:
    """Say that a table or a history goes back too few days for a baseline."""
    return f"There is too little past to judge by: {plural(days, 'day')}, and it needs {FEWEST_DAYS}."


def _name(finding: DayFinding) -> str:
    return str(finding.day) if finding.day else "The day"


def _weekdays(finding: DayFinding) -> str:
    return _WEEKDAYS[finding.day.weekday()] if finding.day else "such days"


def _has_rows(finding: DayFinding) -> str:
    return f"{_name(finding)} has {some_rows(finding.rows or 0)}"


@describe.register
def _holiday(finding: Holiday, context: Context) -> Wording:
    return Wording(f"{_has_rows(finding)}. It is a holiday, so that is all that is checked.")


@describe.register
def _short_baseline(finding: ShortBaseline, context: Context) -> Wording:
    return Wording(f"{_has_rows(finding)}. {too_few_days(finding.days)}")


@describe.register
def _empty_day(finding: EmptyDay, context: Context) -> Wording:
    endings = {
        EarlierDays.EMPTY_WEEK: ", and nor has the week before it.",
        EarlierDays.ONE_DAY_IN_THE_WEEK: ", and only one day of the week before it has some.",
        EarlierDays.HOLIDAYS_HAD_ROWS: ". It is a holiday, but earlier holidays had some.",
        EarlierDays.MOST_DAYS_HAD_ROWS: ". Earlier weeks had some on most days.",
        EarlierDays.WEEKDAY_HAS_ROWS: f", and {_weekdays(finding)} usually have some.",
        EarlierDays.WEEKDAY_IS_EMPTY: f", which is usual for {_weekdays(finding)}.",
    }
    return Wording(f"{_name(finding)} has no rows{endings[finding.earlier]}")


@describe.register
def _daily_volume(finding: DailyVolume, context: Context) -> Wording:
    if finding.is_weekly:
        period = f"on the same weekday over the {plural(len(finding.compared), 'week')} before"
    else:
        period = f"over the {plural(len(finding.compared), 'day')} before"
    baseline = f"the median of {finding.median:,.1f}".removesuffix(".0")
    distance = _distance(finding.rows or 0, finding.median)
    summary = f"{_has_rows(finding)}, {distance} {baseline} {period}. Up to {finding.within:f}% allowed."
    if not (finding.offending and finding.day):
        return Wording(summary)
    details = [f"Rows of the days before, in {finding.zone}:"]
    for day, rows in reversed(finding.compared[:_MOST_DAYS_LISTED]):
        details.append(f"  {day}: {rows:,}")
    return Wording(summary, details)


def _distance(rows: int, median: float) -> str:
    if rows == median:
        return "which is"
    side = "above" if rows > median else "below"
    return f"{percent(abs(rows - median), median)} {side}" if median else side


@describe.register
def _no_volume(finding: NoVolume, context: Context) -> Wording:
    also = f" Nor had the {plural(finding.empty_days, 'day')} before it." if finding.empty_days else ""
    return Wording(f"{_name(finding)} has no rows.{also} There is no usual volume to go by.")


@group_cells.register
def _cells(finding: DailyVolume) -> Mapping[str, Value]:
    return {"median": Decimal(finding.median)}


@describe.register
def _watched_day(finding: WatchedDay, context: Context) -> Wording:
    if not finding.offending:
        verb = "is" if finding.columns == 1 else "are"
        also = f", and so {verb} its {plural(finding.columns, 'column')}" if finding.columns else ""
        return Wording(f"{_has_rows(finding)}, which is usual{also}.")
    if finding.has_usual_rows:
        summary, details = _unusual_columns(finding, context)
    else:
        summary, details = _unusual_rows(finding, context)
    return Wording(summary, [*details, LASTING_CHANGE])


def _unusual_rows(finding: WatchedDay, context: Context) -> Wording:
    usual = f"{ceil(finding.band.low):,} to {floor(finding.band.high):,}"
    rows = some_rows(finding.rows) if finding.rows else "no rows"
    summary = f"{_name(finding)} has {rows}, where {_weekdays(finding)} have {usual}."
    weeks = _earlier_weeks(finding, "Rows", [f"{count:,}" for count in finding.earlier])
    cause = finding.cause_of_rows
    if isinstance(cause, RowGap):
        part = "All" if cause.share > _NEARLY_ALL else "Most"
        state = "extra" if (finding.rows or 0) > finding.band.usual else "missing"
        return Wording(f"{summary} {part} that are {state} have {context.equality(cause.of_value)}.", weeks)
    others = finding.anomalies
    if cause:
        summary += f" {_sentence(cause, context)}"
        others = [anomaly for anomaly in others if anomaly.metric is not cause.metric]
    return Wording(summary, [*_also(others, context), *weeks])


def _unusual_columns(finding: WatchedDay, context: Context) -> Wording:
    first, *rest = finding.anomalies
    null_as_often, others = [], []
    for anomaly in rest:
        if anomaly.metric is Metric.NULL and (anomaly.value, anomaly.rows) == (first.value, first.rows):
            null_as_often.append(anomaly)
        else:
            others.append(anomaly)
    details = [f"Also NULL in as many rows: {_names(null_as_often)}."] if null_as_often else []
    details += _also(others, context)
    if first.metric not in (Metric.LEVEL, Metric.VARIETY):
        details += _earlier_weeks(finding, "That share", [_share(value) for value in first.earlier])
    elif first.metric is Metric.LEVEL and not first.is_withheld:
        details += _earlier_weeks(finding, "Its level", [rounded(value) for value in first.earlier])
    return Wording(f"{_name(finding)} is not usual. {_sentence(first, context)}", details)


def _also(anomalies: Sequence[Anomaly], context: Context) -> list[str]:
    lines = [f"Also: {_sentence(anomaly, context)}" for anomaly in anomalies[:_MOST_ANOMALIES]]
    if anomalies[_MOST_ANOMALIES:]:
        lines.append(f"Also unusual: {_names(anomalies[_MOST_ANOMALIES:])}.")
    return lines


def _sentence(anomaly: Anomaly, context: Context) -> str:
    column, value, band = anomaly.column, anomaly.value, anomaly.band
    if anomaly.metric is Metric.LEVEL:
        if anomaly.is_withheld:
            return f"{column} is {'above' if value > band.high else 'below'} its usual level."
        times = f"{column} is {rounded(value / band.usual, 2)} times its usual level"
        return f"{times}: typically {rounded(value)}, and usually {rounded(band.low)} to {rounded(band.high)}."
    if anomaly.metric is Metric.VARIETY:
        return f"{column} has {plural(round(value), 'different value')}, and usually {band.usual:,.0f}."

    count = round(value * anomaly.rows)
    rows = f"{some_rows(count)} ({_share(value)})"
    if anomaly.metric is Metric.REPEATS:
        return f"{column} repeats in {rows}, and usually does not."
    usual = _usual_share(anomaly)
    if anomaly.of_value is None:
        # That a withheld cell is NULL may be told, as Not null does.
        state = MASK if anomaly.is_withheld and anomaly.metric is not Metric.NULL else _STATES[anomaly.metric]
        return f"{column} is {state} in {rows}, and usually in {usual}."
    equality = context.equality(anomaly.of_value)
    if not value:
        return f"No row has {equality}, and usually {usual} do."
    return f"{rows} {'has' if count == 1 else 'have'} {equality}, and usually {usual}."


def _usual_share(anomaly: Anomaly) -> str:
    if anomaly.is_rare:
        return "none"
    return "hardly any" if anomaly.band.usual * anomaly.rows < 1 else _share(anomaly.band.usual)


def _earlier_weeks(finding: DayFinding, what: str, values: Sequence[str]) -> list[str]:
    return [f"{what} on {_weekdays(finding)} before, the latest first: {'; '.join(values)}."] if values else []


def _share(value: float) -> str:
    return percent(value * 100, 100) if value else "0%"


def _names(anomalies: Sequence[Anomaly]) -> str:
    names = list(dict.fromkeys(anomaly.column for anomaly in anomalies))
    return ", ".join(names[:_MOST_NAMES]) + (", …" if names[_MOST_NAMES:] else "")
