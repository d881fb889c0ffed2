"""The offences of a test that does not pass, and the few words that a headline has for them.

A cause is worded the same on every night that has it, since alerts and acceptances compare causes by their text.
"""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from decimal import Decimal
from functools import singledispatch
from itertools import compress
from typing import NamedTuple

from cat_airflow.message.cells import fit_to_show
from cat_airflow.message.checks.closed_days import closed_days
from cat_airflow.message.checks.watch import METRICS
from cat_airflow.message.words import listed, plural, some_rows
from cat_airflow.spec.assessment import Assessment
from cat_airflow.spec.base_test import BaseTest
from cat_airflow.spec.check_findings import columns, days, freshness, measures, publishing, rows
from cat_airflow.spec.check_findings.base import Finding, Groups, SkippedRule
from cat_airflow.spec.check_findings.closed_days import ChangedDay, ClosedDays
from cat_airflow.spec.expectations import RowCount
from cat_airflow.spec.findings import Findings
from cat_airflow.spec.limits import Band, Condition
from cat_airflow.spec.query_test import QueryTest
from cat_airflow.spec.result import NO_ROWS, Offence

#: More groups than this are one cause together.
_MOST_GROUPS = 1000
#: Past so many changes of a column on a day, a cause is a column on all days together.
_MOST_CHANGES = 5000


class Found(NamedTuple):
    """An offence, with its words for a headline. Those hold counts and names, but no value from the data."""

    cause: str
    size: float | Decimal = 1
    #: By default, the cause.
    headline: str = ""
    is_an_age: bool = False


def offences_of(test: BaseTest, found: Findings, assessment: Assessment) -> tuple[list[Offence], str]:
    """Return the offences of a test that does not pass, and the words for the first of them."""
    every = [Found(fault) for fault in (*test.faults, *found.faults)]
    day = ""
    if found.check:
        finding = found.check.finding
        day = _on_the_day(finding) if isinstance(finding, days.DayFinding) else ""
        if finding.offending or finding.is_past_warning_limit or finding.is_inconclusive:
            every += _of_check(finding)
    elif isinstance(test, QueryTest):
        every += _of_queries(test, found, assessment)
    counts = [count for count in (found.first_rows, found.second_rows) if count is not None]
    if assessment.has_too_few_rows:
        every.append(Found("too few rows", test.policy.minimum_rows - min(counts)))
    if counts and not min(counts) and (assessment.has_too_few_rows or not found.differences):
        every.insert(len(test.faults) + len(found.faults), Found(NO_ROWS, 1, NO_ROWS + day))

    every = every or [Found("it cannot tell whether the data is right")]
    return _as_offences(every), fit_to_show(every[0].headline or every[0].cause).rstrip(".")


def offences_of_check(finding: Finding) -> list[Offence]:
    return _as_offences(_of_check(finding))


def _as_offences(every: Iterable[Found]) -> list[Offence]:
    offences = {}
    for each in every:
        cause = fit_to_show(each.cause)
        size = each.size if isinstance(each.size, int) else min(float(f"{each.size:.6g}"), sys.float_info.max)
        offences[cause] = Offence(cause=cause, size=size, is_an_age=each.is_an_age)
    return list(offences.values())


def _of_queries(test: QueryTest, found: Findings, assessment: Assessment) -> Iterator[Found]:
    if test.expected_row_count and test.expectation.rule.only_counts:
        yield from _row_count(test.expected_row_count, found.first_rows or 0)
    if found.differences > assessment.most_that_pass:
        count = some_rows(found.differences) if found.complete else f"at least {some_rows(found.differences)}"
        if not test.expectation.two_sets:
            yield Found("rows that should not exist", found.differences, f"{count} where none should be")
            return
        headline = f"{count} {'differs' if found.differences == 1 else 'differ'}"
        if not (totals := found.totals):
            yield Found("rows that differ", found.differences, headline)
            return
        sizes = {f"rows changed in {column.name}": column.differences for column in totals.columns}
        sizes = sizes or {"changed rows": totals.changed}
        alone = {
            "rows only in the first set": totals.only_in_first,
            "rows only in the second set": totals.only_in_second,
        }
        sizes.update(compress(alone.items(), test.expectation.needs_partner))
        yield from (Found(cause, size, headline) for cause, size in sizes.items() if size)
    if found.settling and found.settling.restless:
        yield Found("keys that never settled", found.settling.restless)


def _row_count(expected: RowCount, count: int) -> Iterator[Found]:
    if expected.low is not None and count < expected.low:
        yield Found("too few rows", expected.low - count)
    elif expected.high is not None and count > expected.high:
        yield Found("too many rows", count - expected.high)


def _outside(band: Band, value: float) -> float:
    return max(band.low - value, value - band.high, 0)


def _broken_condition(finding: rows.ExceptionCount | measures.AgainstCondition) -> Condition:
    return finding.condition if finding.offending else finding.warn_unless or finding.condition


def _from_the_nearest_limit(condition: Condition, value: Decimal) -> Decimal:
    return min(abs(value - limit) for terms in condition.choices for _, limit in terms)


@singledispatch
def _of_check(finding: Finding) -> Iterator[Found]:
    """Yield the offences of a check. A kind of finding with no rule of its own has one, which is the check."""
    if finding.is_inconclusive:
        yield Found("there is nothing earlier to judge by")
    else:
        yield Found("the rule is broken", finding.extent or finding.offending)


@_of_check.register
def _skipped(finding: SkippedRule) -> Iterator[Found]:
    yield Found("a rule was not checked")


@_of_check.register
def _counted(finding: rows.CountedRows) -> Iterator[Found]:
    have = f"{some_rows(finding.count)} {'has' if finding.count == 1 else 'have'}"
    if isinstance(finding, rows.OffendingRows):
        headline = f"{have} {finding.label}"
    elif isinstance(finding, rows.RepeatedRows):
        headline = f"{have} a repeated {listed(finding.columns)}"
    elif isinstance(finding, rows.Orphans):
        headline = f"{have} no partner in {finding.other_table}"
    elif isinstance(finding, rows.UnmatchedRows):
        headline = f"{have} no equal in the table or in {finding.other_table}"
    else:
        headline = f"{some_rows(finding.count)} where none should be"
    yield Found("rows that break the rule", finding.count, headline)


@_of_check.register
def _table_size(finding: rows.TableSize) -> Iterator[Found]:
    yield from _row_count(finding.expected, finding.rows or 0)


@_of_check.register
def _exception_count(finding: rows.ExceptionCount) -> Iterator[Found]:
    size = _from_the_nearest_limit(_broken_condition(finding), finding.number)
    yield Found("a number of exceptions that is not allowed", size, next(_of_check(finding.counted)).headline)


@_of_check.register
def _gaps(finding: rows.Gaps) -> Iterator[Found]:
    yield Found("gaps", finding.extent, f"{plural(finding.extent, finding.unit)} missing from {finding.column}")


@_of_check.register
def _mismatches(finding: columns.ColumnMismatches | columns.SchemaMismatches) -> Iterator[Found]:
    headline = f"{plural(len(finding.mismatches), 'difference')} in its columns"
    for mismatch in finding.mismatches:
        what = mismatch.kind.name.lower().replace("_", " ")
        yield Found(f"column {mismatch.name}: {what}" if mismatch.name else f"columns: {what}", 1, headline)


@_of_check.register
def _freshness(finding: freshness.Freshness) -> Iterator[Found]:
    if not isinstance(finding, freshness.NewestValue):
        yield Found(f"{finding.column} has no value that counts")
        return
    limit = finding.limit if finding.offending else finding.warn_after or finding.limit
    size = max(finding.age - limit.total_seconds(), 1) if finding.shows_age else 1
    yield Found(f"{finding.column} is too old", size, is_an_age=True)


@_of_check.register
def _measure(finding: measures.MeasureFinding) -> Iterator[Found]:
    name, value, is_withheld, _ = finding.measured
    if finding.is_inconclusive and not finding.offending:
        yield Found("there is nothing earlier to judge by")
    elif value is None:
        yield Found("the measure is no number", 1, f"{name} is no number")
    else:
        size = 1 if is_withheld else _measure_outside(finding, value)
        yield Found("the measure is not as expected", size, f"{name} is not as expected")


def _measure_outside(finding: measures.MeasureFinding, value: Decimal) -> float | Decimal:
    """Return how far a measure lies outside of what is allowed."""
    if isinstance(finding, measures.AgainstRange):
        return min(abs(value - end) for end in (finding.low, finding.high) if end is not None)
    if isinstance(finding, measures.AgainstCondition):
        return _from_the_nearest_limit(_broken_condition(finding), value)
    if isinstance(finding, measures.AgainstBaseline):
        return _outside(finding.band, float(value))
    if isinstance(finding, measures.AgainstValue) and finding.expected is not None:
        margin = finding.margin.around(finding.expected) if finding.margin else 0
        return max(abs(value - finding.expected) - margin, Decimal(0))
    return 1


def _on_the_day(finding: days.DayFinding) -> str:
    return f" on {finding.day}" if finding.day else ""


@_of_check.register
def _empty_day(finding: days.EmptyDay) -> Iterator[Found]:
    yield Found(f"no rows{_on_the_day(finding)}")


@_of_check.register
def _volume(finding: days.DailyVolume) -> Iterator[Found]:
    count = finding.rows or 0
    cause = "too many rows" if count > finding.median else "too few rows"
    percent = 100 * abs(count - finding.median) / finding.median - float(finding.within) if finding.median else count
    yield Found(cause, max(percent, 0), cause + _on_the_day(finding))


@_of_check.register
def _watched_day(finding: days.WatchedDay) -> Iterator[Found]:
    day, count = _on_the_day(finding), finding.rows or 0
    if not finding.has_usual_rows:
        yield Found(f"too {'many' if count > finding.band.high else 'few'} rows{day}", _outside(finding.band, count))
    if finding.copy:
        yield Found(f"an earlier day's rows again{day}")
    for anomaly in finding.anomalies:
        what = "repeats" if anomaly.metric is days.Metric.REPEATS else f"an unusual {METRICS[anomaly.metric].noun}"
        if anomaly.is_withheld and anomaly.metric not in (days.Metric.REPEATS, days.Metric.NULL):
            what = "unusual values"
        headline = f"{anomaly.column} has {what}{day}" if anomaly.column else f"repeated rows{day}"
        of_value = anomaly.of_value
        value = f" ({of_value.value})" if of_value and not (of_value.is_withheld or anomaly.is_withheld) else ""
        yield Found(headline + value, 1 if anomaly.is_withheld else _outside(anomaly.band, anomaly.value), headline)


@_of_check.register
def _publication(finding: publishing.Publication) -> Iterator[Found]:
    assert finding.obstacle
    yield Found(finding.obstacle.value, finding.count or 1, f"nothing was published: {finding.obstacle.value}")


@_of_check.register
def _limited_changes(finding: publishing.LimitedChanges) -> Iterator[Found]:
    for name, excess in finding.excesses.items():
        yield Found(f"too many rows {name}", excess, f"{some_rows(getattr(finding.changes, name))} would be {name}")


@_of_check.register
def _groups(finding: Groups) -> Iterator[Found]:
    by = listed(finding.columns)
    headline = f"{plural(finding.extent, 'group')} by {by} {'breaks' if finding.extent == 1 else 'break'} the rule"
    if not finding.offending_groups:
        yield Found("there is nothing earlier to judge by" if finding.groups else f"there is no group by {by}")
    elif finding.has_withheld_keys or finding.extent > _MOST_GROUPS:
        yield Found("groups that break the rule", finding.extent, headline)
    else:
        for key, group in finding.offending_groups.items():
            name = ", ".join("NULL" if value is None else value[:100] for value in key)
            for each in _of_check(group):
                yield each._replace(cause=f"{by} {name}: {each.cause}", headline=headline)
            if group.rows == 0:
                yield Found(f"{by} {name}: {NO_ROWS}", 1, headline)


@_of_check.register
def _closed_days(finding: ClosedDays) -> Iterator[Found]:
    if finding.is_inconclusive:
        yield Found("there is nothing earlier to judge by")
    yield from (Found(f"column {name}: dropped") for name in finding.dropped_columns)
    changes = [(day.day, what, size) for day in finding.changed for what, size in _of_a_closed_day(day)]
    headline = f"{closed_days(len(finding.changed))} changed"
    if len(changes) <= _MOST_CHANGES and all(day for day, _, _ in changes):
        headline = f"the closed day {changes[0][0]} changed" if len(finding.changed) == 1 else headline
        yield from (Found(f"{what} on {day}", size, headline) for day, what, size in changes)
    else:
        for what, count in Counter(what for _, what, _ in changes).items():
            yield Found(f"{what} on closed days", count, headline)


def _of_a_closed_day(day: ChangedDay) -> Iterator[tuple[str, float | Decimal]]:
    if day.rows != day.rows_before:
        yield f"rows {'added' if day.rows > day.rows_before else 'lost'}", abs(day.rows - day.rows_before)
    elif not day.columns:
        yield "values swapped between rows", 1
    for name, sums in day.columns:
        yield f"{name} changed", abs(sums[1] - sums[0]) if sums else 1
