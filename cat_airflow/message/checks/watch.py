"""The words for what ``Watch`` found on a day."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from cat_airflow.message.checks.base import Context, describe
from cat_airflow.message.checks.days import (
    LASTING_CHANGE,
    day_name,
    from_to,
    has_rows,
    step_sentence,
    weekdays,
    what_rows_hide,
    whole,
)
from cat_airflow.message.words import Wording, percent, plural, rounded, some_rows
from cat_airflow.spec.check_findings.days import Anomaly, Copy, Metric, SignalStep, WatchedDay
from cat_airflow.spec.privacy import MASK

_MOST_ANOMALIES, _MOST_NAMES, _MOST_STEPS = 5, 20, 3
#: A value that accounts for more than this part of the missing or extra rows is said to have all of them.
_NEARLY_ALL = 0.85


class MetricWords(NamedTuple):
    """How a metric is spoken of."""

    #: What it is called, as in "an unusual share of NULLs".
    noun: str
    #: What is said of each cell that it counts, if it counts cells in some state.
    state: str = ""


METRICS = {
    Metric.REPEATS: MetricWords("share of repeats"),
    Metric.REPEATED_ROWS: MetricWords("share of repeated rows"),
    Metric.NULL: MetricWords("share of NULLs", "is NULL"),
    Metric.NO_NUMBER: MetricWords("share of NaN", "is no finite number"),
    Metric.EPOCH: MetricWords("share of times in 1970", "lies at the start of 1970"),
    Metric.EMPTY: MetricWords("share of empty text", "is empty"),
    Metric.RARE_VALUE: MetricWords("share of a value"),
    Metric.VALUE: MetricWords("share of a value"),
    Metric.ZERO: MetricWords("share of zeros", "is 0"),
    Metric.COMMONEST: MetricWords("share of its commonest value"),
    Metric.VARIETY: MetricWords("number of values"),
    Metric.NEGATIVE: MetricWords("share of negatives", "is negative"),
    Metric.LEVEL: MetricWords("level"),
    Metric.WHOLE: MetricWords("share of whole numbers", "is a whole number"),
    Metric.PADDED: MetricWords("share of padded text", "starts or ends with a space"),
    Metric.NOT_ASCII: MetricWords("share of text beyond ASCII", "has characters beyond ASCII"),
    Metric.LETTERS: MetricWords("share of text with letters", "has letters"),
    Metric.LOWER_CASE: MetricWords("share of text in lower case", "has letters in lower case"),
    Metric.UPPER_CASE: MetricWords("share of text in upper case", "has letters in upper case"),
    Metric.DIGITS: MetricWords("share of text with digits", "has digits"),
    Metric.PUNCTUATION: MetricWords("share of text with punctuation", "has punctuation"),
    Metric.LENGTH: MetricWords("length"),
    Metric.HOURS: MetricWords("share of some hours"),
    Metric.ROWS_PER_VALUE: MetricWords("number of rows for each value"),
}


@describe.register
def _watched_day(finding: WatchedDay, context: Context) -> Wording:
    if not finding.offending:
        return Wording(_usual(finding))
    if not finding.has_usual_rows:
        summary, details = _unusual_rows(finding, context)
    elif finding.copy:
        summary = f"{day_name(finding)} is not usual. {_copy(finding, finding.copy)}"
        details = _also(finding.anomalies, context)
    else:
        summary, details = _unusual_columns(finding, context)
    return Wording(summary, [*details, LASTING_CHANGE])


def _usual(finding: WatchedDay) -> str:
    """Say what was seen to be usual, what is usual only by a change that lasted, and what could not be seen."""
    verb = "is" if finding.columns == 1 else "are"
    also = f", and so {verb} its {plural(finding.columns, 'column')}" if finding.columns else ""
    summary = f"{has_rows(finding)}, which is usual{also}.{what_rows_hide(finding, finding.band)}"
    for step in finding.steps[:_MOST_STEPS]:
        summary += f" {_step(step, is_dated=bool(finding.day))}"
    if young := finding.young_columns:
        summary += f" Not judged, since rows seem to get their value some days later: {_names(young)}."
    return summary


def _step(found: SignalStep, *, is_dated: bool) -> str:
    what = f"The {METRICS[found.metric].noun}" + (f" in {found.column}" if found.column else "")
    if found.is_withheld:
        what = f"Something in {found.column}"
    return step_sentence(what, found.step, None if found.is_withheld else _shown(found.metric), is_dated=is_dated)


def _copy(finding: WatchedDay, copy: Copy) -> str:
    earlier = copy.day or "an earlier day"
    return f"It seems to be {earlier} loaded again: it has as many rows, and the same values in {_names(copy.columns)}."


def _unusual_rows(finding: WatchedDay, context: Context) -> Wording:
    rows = some_rows(finding.rows) if finding.rows else "no rows"
    such_days = weekdays(finding) if finding.earlier else "earlier days"
    summary = f"{day_name(finding)} has {rows}, where {such_days} have {from_to(*map(whole, finding.band.seen))}."
    others = finding.anomalies
    if finding.gap:
        part = "All" if finding.gap.share > _NEARLY_ALL else "Most"
        state = "extra" if (finding.rows or 0) > finding.band.usual else "missing"
        summary += f" {part} that are {state} have {context.equality(finding.gap.of_value)}."
    elif finding.cause_of_rows:
        summary, others = f"{summary} {_sentence(finding.cause_of_rows, context)}", others[1:]
    copy = [f"Also: {_copy(finding, finding.copy)}"] if finding.copy else []
    weeks = _earlier_weeks(finding, "Rows", list(map(whole, finding.earlier)))
    return Wording(summary, [*copy, *_also(others, context), *weeks])


def _unusual_columns(finding: WatchedDay, context: Context) -> Wording:
    first, *rest = finding.anomalies
    null_as_often, others = [], []
    for anomaly in rest:
        if anomaly.metric is Metric.NULL is first.metric and (anomaly.value, anomaly.rows) == (first.value, first.rows):
            null_as_often.append(anomaly.column)
        else:
            others.append(anomaly)
    details = [f"Also NULL in as many rows: {_names(null_as_often)}."] if null_as_often else []
    details += _also(others, context)
    if first.metric.is_a_share or not first.is_withheld:
        what = "That share" if first.metric.is_a_share else f"Its {METRICS[first.metric].noun}"
        details += _earlier_weeks(finding, what, list(map(_shown(first.metric), first.earlier)))
    if first.lasts:
        details.append(f"It was so on the {f'{first.lasts} days' if first.lasts > 1 else 'day'} before it too.")
    if first.lasts > 1 and first.metric in (Metric.NULL, Metric.RARE_VALUE):
        details.append(f"If rows get their {first.column} days later, set Day to an older day, or ignore the column.")
    return Wording(f"{day_name(finding)} is not usual. {_sentence(first, context)}", details)


def _also(anomalies: Sequence[Anomaly], context: Context) -> list[str]:
    lines = [f"Also: {_sentence(anomaly, context)}" for anomaly in anomalies[:_MOST_ANOMALIES]]
    if rest := anomalies[_MOST_ANOMALIES:]:
        lines.append(f"Also unusual: {_names([anomaly.column or 'repeated rows' for anomaly in rest])}.")
    return lines


def _sentence(anomaly: Anomaly, context: Context) -> str:
    return _of_a_share(anomaly, context) if anomaly.metric.is_a_share else _of_a_size(anomaly, context)


def _of_a_size(anomaly: Anomaly, context: Context) -> str:
    column, metric, value, band = anomaly.column, anomaly.metric, anomaly.value, anomaly.band
    usual = f"and usually {from_to(*map(_shown(metric), band.seen))}"
    if metric is Metric.VARIETY:
        return f"{column} has {plural(round(value), 'different value')}, {usual}."
    if metric is Metric.ROWS_PER_VALUE:
        return f"Rows may be missing: there are {rounded(value)} for each {column}, {usual}."
    where = f" where {context.equality(anomaly.group.of_value)}" if anomaly.group else ""
    if anomaly.is_withheld:
        return f"{column} is {'above' if value > band.high else 'below'} its usual {METRICS[metric].noun}{where}."
    if metric is Metric.LENGTH:
        return f"{column} typically has {rounded(value)} characters, {usual}."
    if anomaly.group:
        return f"{column} is about {rounded(anomaly.group.factor, 2)} times its usual level{where}, and only there."
    return f"{column} is {rounded(value / band.usual, 2)} times its usual level: typically {rounded(value)}, {usual}."


def _of_a_share(anomaly: Anomaly, context: Context) -> str:
    column, metric, of_value = anomaly.column, anomaly.metric, anomaly.of_value
    count = round(anomaly.value * anomaly.rows)
    rows = f"{some_rows(count)} ({_share(anomaly.value)})" if count else "no row"
    if anomaly.is_estimate:
        rows = f"{count:,} of {anomaly.rows:,} sampled rows ({_share(anomaly.value)})"
    usual = from_to(*map(_share, anomaly.band.seen)) if anomaly.band.seen[1] else "none"
    starting, has = rows[0].upper() + rows[1:], "has" if count < 2 and not anomaly.is_estimate else "have"
    if metric is Metric.REPEATS:
        return f"{column} repeats in {rows}, and usually {'does not' if usual == 'none' else f'in {usual}'}."
    if metric is Metric.REPEATED_ROWS:
        return f"{starting} {has} the same values as an earlier row of that day, and usually {usual}."
    if metric is Metric.HOURS and of_value:
        return f"{starting} {has} a {column} from {of_value.value or MASK}, and usually {usual}."
    if metric is Metric.COMMONEST:
        equality = context.equality(of_value) if of_value else f"the same {column}"
        return f"{starting} {has} {equality}, and its commonest value usually has {usual}."
    if metric is Metric.RARE_VALUE and of_value and usual != "none":
        return f"{starting} {has} {context.equality(of_value)}, and a rare value usually has {usual}."
    if of_value:
        return f"{starting} {has} {context.equality(of_value)}, and usually {usual}{'' if count else ' do'}."
    # That a withheld cell is NULL may be told, as Not null does.
    state = f"is {MASK}" if anomaly.is_withheld and metric is not Metric.NULL else METRICS[metric].state
    return f"{column} {state} in {rows}, and usually in {usual}."


def _earlier_weeks(finding: WatchedDay, what: str, values: Sequence[str]) -> list[str]:
    return [f"{what} on {weekdays(finding)} before, the latest first: {'; '.join(values)}."] if values else []


def _shown(metric: Metric) -> Callable[[float], str]:
    return _share if metric.is_a_share else whole if metric is Metric.VARIETY else rounded


def _share(value: float) -> str:
    return percent(value * 100, 100) if value else "0%"


def _names(columns: Sequence[str]) -> str:
    names = list(dict.fromkeys(columns))
    return ", ".join(names[:_MOST_NAMES]) + (", …" if names[_MOST_NAMES:] else "")
