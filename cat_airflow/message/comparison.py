"""The words for the findings of queries. The fixed sentences are CAT's: alert rules know them."""

from collections.abc import Iterator
from datetime import timedelta
from itertools import compress

from cat_airflow.compare.columns.layout import Unpaired
from cat_airflow.message.cells import fit_to_show, harmless
from cat_airflow.message.sums import how_the_sums_move
from cat_airflow.message.traits import where_they_lie
from cat_airflow.message.words import Wording, exact_duration, plural, threshold_remark
from cat_airflow.spec.assessment import Assessment
from cat_airflow.spec.expectations import Expectation, RowCount
from cat_airflow.spec.findings import Findings, Settling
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
_STOPPED_COUNTING = (
    "The scan was not complete. There may be also other errors. "
    "To count them all, set Log number of errors (log_number_of_errors=True)."
)
_COMPLETE = "CAT scanned both sets completely - there are no other differences."
_COMPLETE_ONE_SET = "CAT scanned the set completely - there are no other rows."
_MOST_COLUMNS_LISTED = 100
#: What each expectation of containment claims. A failure repeats it, since its summary does not tell.
_CONTAINMENTS = {
    Expectation.CONTAINS: "first set contains every row of the second",
    Expectation.SECOND_CONTAINS_FIRST: "second set contains every row of the first",
}


def unpaired_columns(test: QueryTest, columns: Unpaired) -> Findings:
    """Return the findings of two sets whose columns do not pair, so that no row was compared."""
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
    """Explain why a query that always returns one row does not suit an expectation about its rows."""
    return (
        "An aggregate such as count(*) returns one row even when it counts none, and so does a SELECT with no FROM. "
        f"'{test.expectation}' looks at the rows, not at what is in them. Select the rows themselves, or add a HAVING."
    )


def word_comparison(test: QueryTest, found: Findings, assessment: Assessment) -> Wording:
    """Return the words for what the one or two queries of a test returned."""
    if assessment.has_too_few_rows and found.differences <= assessment.most_allowed:
        summary = _too_few_rows(test, found)
    else:
        summary = _summary(test, found, assessment) + threshold_remark(test.policy, assessment)
    details = list(_details(test, found)) if found.differences else []
    if details and test.expected_rows:
        details.insert(0, "The first set is what the query returned, and the second is what was expected.")
    if not found.settling:
        return Wording(summary, details)

    assert test.allowed_lag
    settled = what_settled(found.settling, test.allowed_lag, others_differ=bool(found.differences))
    restless = _what_never_settled(found.settling)
    if restless and assessment.is_within_thresholds and not assessment.has_too_few_rows:
        lines = [f"Apart from that: {summary}", settled, *details]
        return Wording(f"It is not known whether the sets agree: {restless}", list(filter(None, lines)))
    if not found.differences:
        return Wording(f"{summary} {settled}".strip())
    return Wording(summary, [*details, settled, restless] if restless else [*details, settled])


def _summary(test: QueryTest, found: Findings, assessment: Assessment) -> str:
    expectation, differences = test.expectation, found.differences
    if expectation is Expectation.ROW_COUNT:
        assert test.expected_row_count
        return row_count_summary(test.expected_row_count, found.first_rows or 0)
    if expectation is Expectation.NOT_EMPTY:
        if found.first_rows:
            return "The set is not empty."
        return "At least one row was expected but the query didn't return any results."
    if expectation is Expectation.EMPTY:
        if not differences:
            return "The set is empty."
        opening = "The set is close enough to empty:" if assessment.is_within_thresholds else "No row was expected, but"
        rows_exist = "1 row exists" if differences == 1 else f"{differences} rows exist"
        return f"{opening} {'exactly' if found.complete else 'at least'} {rows_exist}."
    if not differences:
        return f"The {_CONTAINMENTS.get(expectation, 'sets match')}. {_rows_compared(found)}"
    opening = "The sets are close enough." if assessment.is_within_thresholds else "The sets do NOT match."
    return f"{opening} {plural(differences, 'difference')} found."


def row_count_summary(expected: RowCount, rows: int) -> str:
    """Say whether a number of rows lies in the range that was expected."""
    low, high = expected
    if low == high:
        wanted = str(low)
    elif low is None:
        wanted = f"of at most {high}"
    elif high is None:
        wanted = f"of at least {low}"
    else:
        wanted = f"of {low} to {high}"
    verb = "matched" if expected.holds(rows) else "did not match"
    return f"The expected row count {wanted} {verb} the actual row count {rows}."


def what_settled(settling: Settling, lag: timedelta, noun: str = "key", *, others_differ: bool) -> str:
    """Say how many keys differed at first and were equal within the allowed lag. There may be nothing to say."""
    allowed = f"The allowed lag is {exact_duration(lag.total_seconds())}."
    if settling.was_skipped:
        return f"Too many {noun}s differ for a lag to explain, so they were counted without waiting."
    if settling.settled:
        counted = plural(settling.settled, f"other {noun}" if others_differ else noun)
        return f"{counted} differed at first, and settled. {allowed}"
    return f"No {noun} settled. {allowed}" if others_differ else ""


def _what_never_settled(settling: Settling) -> str:
    """Say how many keys were neither seen equal nor seen to differ for a whole lag, if there are any."""
    if not settling.restless:
        return ""
    examples = f" (for example {'; '.join(settling.examples)})" if settling.examples else ""
    fates = []
    if settling.restless > settling.lost:
        fates.append("kept changing in the first set")
    if settling.lost:
        fates.append("left both sets, whose rows may depend on the time")
    was = "was" if settling.restless == 1 else "were"
    return f"{plural(settling.restless, 'key')}{examples} {' or '.join(fates)}, and {was} never seen equal."


def _too_few_rows(test: QueryTest, found: Findings) -> str:
    counts, minimum = (found.first_rows or 0, found.second_rows or 0), test.policy.minimum_rows
    short = []
    for side, count in zip(SIDES, counts, strict=True):
        if count < minimum:
            short.append(f"the {side} set has {count}")
    fact = " and ".join(short) if any(counts) else "both sets are empty"
    return f"Too few rows: {fact}. Minimum rows (minimum_rows) asks for at least {minimum} in each."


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
    if found.stopped_counting:
        yield _STOPPED_COUNTING
    elif found.complete or found.totals:
        yield _COMPLETE if two_sets else _COMPLETE_ONE_SET
    else:
        yield _INCOMPLETE
    if claim := _CONTAINMENTS.get(test.expectation):
        yield f"Expected: the {claim}. A repeated row counts each time."
    if found.totals:
        yield from _totals(test, found, found.totals)
    if test.differences_path:
        yield f"Every difference is in {harmless(test.differences_path)}"
    if test.repair_path:
        yield f"The statements that would mend the second table are in {harmless(test.repair_path)}. None was run."


def _totals(test: QueryTest, found: Findings, totals: Totals) -> Iterator[str]:
    changed = f"{totals.changed} changed"
    alone = [f"{totals.only_in_first} only in the first", f"{totals.only_in_second} only in the second"]
    if found.stopped_counting:
        yield f"Of the differences found: {', '.join([changed, *compress(alone, test.expectation.needs_partner)])}."
    else:
        yield f"Rows: {found.first_rows} in the first set, {found.second_rows} in the second."
        known = [f"{found.sifted.known.remaining} known"] if found.sifted.known else []
        yield f"Of these: {', '.join([f'{totals.equal} equal', changed, *alone, *known])}."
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
    if not found.stopped_counting:
        yield from how_the_sums_move(totals)
