"""The verdict, and the message that explains it. The fixed sentences are CAT's: alert rules know them."""

from collections.abc import Iterator

from cat_airflow.compare.layout import Unpaired
from cat_airflow.report.cells import harmless
from cat_airflow.report.findings import plural
from cat_airflow.report.table import table
from cat_airflow.spec.option_types import Expectation, MatchColumns, RowCount
from cat_airflow.spec.options import SIDES, Spec
from cat_airflow.spec.result import Result, Totals

_NO_DATA = (
    "MaximumErrorsLogged is set to 0. Data related to the found problem is intentionally missing here.\n"
    "Raise the MaximumErrorsLogged to 1 or higher, if security and compliance rules allow you to have data in logs."
)
_INCOMPLETE = (
    "The scan was not complete. There may be also other errors. Raise MaximumErrorsLogged setting if necessary."
)
_COMPLETE = "CAT scanned both sets completely - there are no other differences."
_COMPLETE_ONE_SET = "CAT scanned the set completely - there are no other rows."
_MOST_COLUMNS_LISTED = 100


def error(text: str) -> Result:
    return Result(verdict="Error", message=f"Error when executing the test: {harmless(text, keep_lines=True)}")


def unpaired_columns(spec: Spec, columns: Unpaired) -> Result:
    sides = (columns.first, columns.second)
    if spec.match_columns is MatchColumns.BY_NAME:
        summary = f"The sets do NOT match. {plural(sum(map(len, sides)), 'column')} without a partner."
        heading = "Only in the {} set"
    else:
        summary = f"The sets do NOT match. The first has {plural(len(sides[0]), 'column')}, the second {len(sides[1])}."
        heading = "Columns of the {} set"
    lists = [
        f"{heading.format(side)}: {harmless(', '.join(names))}"
        for side, names in zip(SIDES, sides, strict=True)
        if names
    ]
    hint = "Select the same columns in both queries, or leave some out with Ignore columns (ignore_columns)."
    return Result(verdict="Failed", message="\n".join([summary, *lists, f"Hint: {hint}"]), hints=[hint])


def judge(spec: Spec, found: Result) -> Result:
    """Give findings their verdict and message."""
    rows = found.first_rows or 0
    allowed = spec.allowed_differences.of(max(rows, found.second_rows or 0))
    if spec.expectation is Expectation.NOT_EMPTY:
        passed = rows > 0
        lines = [
            "The set is not empty."
            if passed
            else "At least one row was expected but the query didn't return any results."
        ]
    elif spec.expected_row_count:
        passed = spec.expected_row_count.holds(rows)
        verb = "matched" if passed else "did not match"
        lines = [f"The expected row count {_range(spec.expected_row_count)} {verb} the actual row count {rows}."]
    else:
        passed = found.differences <= allowed
        lines = [_summary(spec, found, allowed), *(_details(spec, found) if found.differences else ())]
    lines += [f"Warning: {warning}" for warning in found.warnings]
    lines += [f"Hint: {hint}" for hint in found.hints]
    return found.model_copy(update={"verdict": "Passed" if passed else "Failed", "message": "\n".join(lines)})


def _range(count: RowCount) -> str:
    if count.low == count.high:
        return str(count.low)
    if count.low is None or count.high is None:
        return f"of at most {count.high}" if count.low is None else f"of at least {count.low}"
    return f"of {count.low} to {count.high}"


def _summary(spec: Spec, found: Result, allowed: int) -> str:
    count = found.differences
    allowance = f" Up to {allowed} allowed." if spec.allowed_differences.amount else ""
    if spec.expectation is Expectation.EMPTY:
        if not count:
            return "The set is empty."
        exist = f"{'exactly' if found.complete else 'at least'} {plural(count, 'row')} exist{'s' * (count == 1)}"
        opening = "The set is close enough to empty:" if count <= allowed else "No row was expected, but"
        return f"{opening} {exist}.{allowance}"
    if not count:
        return "The sets match." if spec.expectation is Expectation.SETS_MATCH else f"The {_containment(spec)}."
    opening = "The sets are close enough." if count <= allowed else "The sets do NOT match."
    return f"{opening} {plural(count, 'difference')} found.{allowance}"


def _containment(spec: Spec) -> str:
    whole, part = SIDES if spec.expectation is Expectation.CONTAINS else SIDES[::-1]
    return f"{whole} set contains every row of the {part}"


def _details(spec: Spec, found: Result) -> Iterator[str]:
    two_sets = spec.expectation.two_sets
    yield table(found.sample) if found.sample else _NO_DATA
    shown = sum(row.mark != ">" for row in found.sample.rows) if found.sample else 0
    if 0 < shown < found.differences:
        yield f"The sample shows {shown} of {plural(found.differences, 'difference' if two_sets else 'row')}."
    if found.complete or found.totals:
        yield _COMPLETE if two_sets else _COMPLETE_ONE_SET
    else:
        yield _INCOMPLETE
    if two_sets and spec.expectation is not Expectation.SETS_MATCH:
        yield f"Expected: the {_containment(spec)}. A repeated row counts each time."
    if found.totals:
        yield from _totals(found, found.totals)
    if spec.differences_path:
        yield f"Every difference is in {harmless(spec.differences_path)}"


def _totals(found: Result, totals: Totals) -> Iterator[str]:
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
