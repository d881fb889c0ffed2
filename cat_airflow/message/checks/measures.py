"""The words for the findings of the check of an aggregate."""

from collections.abc import Mapping

from cat_airflow.message.checks.base import HISTORY_IS_DOWN, Context, describe, expected, group_cells
from cat_airflow.message.checks.days import LASTING_CHANGE, from_to, step_sentence, too_few_days
from cat_airflow.message.words import Wording, rounded
from cat_airflow.reading.values import Value, text_of
from cat_airflow.spec.check_findings.measures import (
    AgainstBaseline,
    AgainstCondition,
    AgainstRange,
    AgainstValue,
    MeasureFinding,
    NoBaseline,
    OneSidedGroup,
    OtherSource,
    WithoutBaseline,
)


def _summary(finding: MeasureFinding, rule: str) -> str:
    """Give an aggregate's value and then ``rule``, which says what was expected. Both are left out if withheld."""
    name, value, is_withheld, _ = finding.measured
    if value is None:
        summary = f"{name} is NULL, or is no finite number."
        return summary if is_withheld else f"{summary} {rule}"
    if is_withheld:
        return f"{name} is {'not as' if finding.offending or finding.is_past_warning_limit else 'as'} expected."
    return f"{name} is {text_of(value)}. {rule}"


@describe.register
def _value_alone(finding: MeasureFinding, context: Context) -> Wording:
    return Wording(_summary(finding, ""))


@describe.register
def _against_range(finding: AgainstRange, context: Context) -> Wording:
    ends = []
    if finding.low is not None:
        ends.append(f"at least {text_of(finding.low)}")
    if finding.high is not None:
        ends.append(f"at most {text_of(finding.high)}")
    return Wording(_summary(finding, f"Expected: {' and '.join(ends)}."))


@describe.register
def _against_condition(finding: AgainstCondition, context: Context) -> Wording:
    return Wording(_summary(finding, expected(finding.condition, finding.warn_unless)))


@describe.register
def _against_value(finding: AgainstValue, context: Context) -> Wording:
    value, source = finding.measured.value, _from(finding.source)
    if finding.expected is None:
        return Wording(_summary(finding, f"The value to equal{source} is NULL, or is no finite number."))
    within = f", within {finding.margin}" if finding.margin else ""
    rule = f"Expected: {text_of(finding.expected)}{source}{within}."
    if value is not None and finding.offending:
        rule += f" The difference is {text_of(value - finding.expected)}."
    return Wording(_summary(finding, rule))


@describe.register
def _one_sided_group(finding: OneSidedGroup, context: Context) -> Wording:
    if finding.is_in_own_table:
        return Wording("It has rows only here.")
    return Wording(f"It has rows only in the table{_from(finding.source)}.")


@describe.register
def _against_baseline(finding: AgainstBaseline, context: Context) -> Wording:
    band, is_withheld = finding.band, finding.measured.is_withheld
    rule = f"It is usually {from_to(*map(rounded, band.seen))}."
    if finding.margin or not (finding.offending or band.seen[0] <= float(finding.measured.value or 0) <= band.seen[1]):
        rule += f" {from_to(rounded(band.low), rounded(band.high))} would pass."
    summary = _summary(finding, rule)
    if not finding.offending and band.step:
        summary += f" {step_sentence('It', band.step, None if is_withheld else rounded, is_dated=bool(finding.day))}"
    if not finding.offending or is_withheld:
        return Wording(summary)
    details = ["The same weekday in the weeks before:"]
    for day, value in finding.earlier:
        details.append(f"  {day}: {rounded(value)}" if day else f"  {rounded(value)}")
    return Wording(summary, [*details, LASTING_CHANGE])


@describe.register
def _without_baseline(finding: WithoutBaseline, context: Context) -> Wording:
    reasons = {
        NoBaseline.HISTORY_IS_DOWN: HISTORY_IS_DOWN,
        NoBaseline.HOLIDAY: "It is a holiday, so it is not compared.",
        NoBaseline.TOO_FEW_DAYS: too_few_days(finding.days),
        NoBaseline.TOO_FEW_VALUES: "It has too few earlier values to judge by.",
    }
    return Wording(_summary(finding, reasons[finding.reason]))


@group_cells.register
def _cells(finding: MeasureFinding) -> Mapping[str, Value]:
    if finding.measured.value is None:
        return {"value": None}
    return {} if finding.measured.is_withheld else {"value": finding.measured.value, **finding.limits}


@group_cells.register
def _cells_of_one_side(finding: OneSidedGroup) -> Mapping[str, Value]:
    return {} if finding.measured.is_withheld else {"value": finding.measured.value, **finding.limits}


def _from(source: OtherSource | None) -> str:
    if source is None:
        return ""
    return f" from {source.table} on {source.conn_id}" if source.conn_id else f" from {source.table}"
