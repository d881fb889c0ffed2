"""The words for the findings of queries. The fixed sentences are CAT's: alert rules know them."""

from collections.abc import Iterator

from cat_airflow.compare.columns.layout import Unpaired
from cat_airflow.message.cells import fit_to_show, harmless
from cat_airflow.message.lag import what_never_settled, what_settled
from cat_airflow.message.thresholds import Standing, Wording
from cat_airflow.message.traits import where_they_lie
from cat_airflow.message.words import plural
from cat_airflow.spec.expectations import Evidence
from cat_airflow.spec.findings import Findings
from cat_airflow.spec.option_types import MatchColumns
from cat_airflow.spec.options import SIDES
from cat_airflow.spec.query_test import QueryTest
from cat_airflow.spec.result import Totals

NO_DATA = (
    "MaximumErrorsLogged is set to 0. Data related to the found problem is intentionally missing here.\n"
    "Raise the MaximumErrorsLogged to 1 or higher, if security and compliance rules allow you to have data in logs."
)
_INCOMPLETE = (
    "The scan was not complete. There may be also other errors. Raise MaximumErrorsLogged setting if necessary."
)
_COMPLETE = "CAT scanned both sets completely - there are no other differences."
_COMPLETE_ONE_SET = "CAT scanned the set completely - there are no other rows."
_MOST_COLUMNS_LISTED = 100


def unpaired_columns(test: QueryTest, columns: Unpaired) -> Findings:
    sides = (columns.first, columns.second)
    if test.match_columns is MatchColumns.BY_NAME:
        fault = f"The sets do NOT match. {plural(sum(map(len, sides)), 'column')} without a partner."
        heading = "Only in the {} set"
    else:
        fault = f"The sets do NOT match. The first has {plural(len(sides[0]), 'column')}, the second {len(sides[1])}."
        heading = "Columns of the {} set"
    lists = []
    for side, names in zip(SIDES, sides, strict=True):
        if names:
            lists.append(f"{heading.format(side)}: {fit_to_show(', '.join(names))}")
    hint = "Select the same columns in both queries, or leave some out with Ignore columns (ignore_columns)."
    return Findings(faults=[fault], details=lists, hints=[hint])


def bare_aggregate(test: QueryTest) -> str:
    return (
        "An aggregate such as count(*) returns one row even when it counts none, and so does a SELECT with no FROM. "
        f"'{test.expectation}' looks at the rows, not at what is in them. Select the rows themselves, or add a HAVING."
    )


def word_comparison(test: QueryTest, found: Findings, standing: Standing) -> Wording:
    """Hold the findings of queries to their expectation."""
    shortage = _too_few_rows(test, found)
    only_warns = standing.only_warns and not shortage
    limit = standing.quiet if only_warns else standing.allowed
    evidence = Evidence(found.first_rows or 0, found.differences, limit, found.complete, test.expected_row_count)
    holds, summary = test.expectation.rule.judge(evidence)
    summary += standing.remark()
    if holds and shortage:
        holds, summary = False, shortage
    elif holds and test.expectation.two_sets and not found.differences:
        summary += f" {_rows_compared(found)}"
    wording = Wording(summary, list(_details(test, found)) if found.differences else [], holds, only_warns)
    return _with_the_lag(wording, test, found) if found.settling else wording


def _with_the_lag(wording: Wording, test: QueryTest, found: Findings) -> Wording:
    """A key that never settled may or may not be wrong, so the test neither passes nor fails its task."""
    assert found.settling and test.allowed_lag
    settled = what_settled(found.settling, test.allowed_lag, others_differ=bool(found.differences))
    if found.settling.restless and wording.passes:
        summary = f"It is not known whether the sets agree: {what_never_settled(found.settling)}"
        others = f"Apart from that: {wording.summary}"
        return Wording(summary, list(filter(None, [others, settled, *wording.details])), passes=False, only_warns=True)
    if not found.differences:
        return wording._replace(summary=f"{wording.summary} {settled}".strip())
    restless = [what_never_settled(found.settling)] if found.settling.restless else []
    return wording._replace(details=[*wording.details, settled, *restless])


def _too_few_rows(test: QueryTest, found: Findings) -> str:
    if not test.expectation.two_sets:
        return ""
    counts = (found.first_rows or 0, found.second_rows or 0)
    short = [
        f"the {side} set has {count}"
        for side, count in zip(SIDES, counts, strict=True)
        if count < test.policy.minimum_rows
    ]
    if not short:
        return ""
    fact = " and ".join(short) if any(counts) else "both sets are empty"
    return f"Too few rows: {fact}. Minimum rows (minimum_rows) asks for at least {test.policy.minimum_rows} in each."


def _rows_compared(found: Findings) -> str:
    first, second = found.first_rows, found.second_rows
    if not (first and second):
        empty = "both sets are" if first == second else f"the {'second' if first else 'first'} set is"
        return f"0 rows compared: {empty} empty."
    if first == second:
        return f"{plural(first, 'row')} compared."
    return f"Rows compared: {first} of the first set, {second} of the second."


def _details(test: QueryTest, found: Findings) -> Iterator[str]:
    """Yield the lines below the sample."""
    two_sets = test.expectation.two_sets
    if not found.sample:
        yield from NO_DATA.split("\n")
    shown = sum(row.mark != ">" for row in found.sample.rows) if found.sample else 0
    if 0 < shown < found.differences:
        yield f"The sample shows {shown} of {plural(found.differences, 'difference' if two_sets else 'row')}."
    if found.complete or found.totals:
        yield _COMPLETE if two_sets else _COMPLETE_ONE_SET
    else:
        yield _INCOMPLETE
    if test.expectation.rule.reminder:
        yield test.expectation.rule.reminder
    if found.totals:
        yield from _totals(found, found.totals)
    if test.differences_path:
        yield f"Every difference is in {harmless(test.differences_path)}"
    if test.repair_path:
        yield f"The statements that would mend the second table are in {harmless(test.repair_path)}. None was run."


def _totals(found: Findings, totals: Totals) -> Iterator[str]:
    yield f"Rows: {found.first_rows} in the first set, {found.second_rows} in the second."
    yield (
        f"Of these: {totals.equal} equal, {totals.changed} changed, "
        f"{totals.only_in_first} only in the first, {totals.only_in_second} only in the second."
    )
    for side, count, names in zip(
        SIDES, (totals.only_in_first, totals.only_in_second), totals.always_null, strict=True
    ):
        if names and count > 1:
            yield f"NULL in every row that is only in the {side}: {', '.join(names[:_MOST_COLUMNS_LISTED])}."
    yield from where_they_lie(found)
    if not totals.exact:
        yield "The sets lost step for longer than the look-ahead, so some rows counted as missing may have a partner."
    if totals.columns:
        yield "Differences per column:"
    for column in totals.columns[:_MOST_COLUMNS_LISTED]:
        # Any two numbers are some factor apart.
        patterns = [pattern.text for pattern in column.patterns if pattern.kind != "factor" or column.differences > 1]
        yield f"  {column.name}: {column.differences}{f' ({patterns[0]})' if patterns else ''}"
    if len(totals.columns) > _MOST_COLUMNS_LISTED:
        yield f"  and {plural(len(totals.columns) - _MOST_COLUMNS_LISTED, 'more column')}"
