"""The verdict, and the message that explains it. The fixed sentences are CAT's: alert rules know them."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from cat_airflow.compare.columns.layout import Unpaired
from cat_airflow.report.cells import harmless
from cat_airflow.report.table import table
from cat_airflow.report.thresholds import apply_thresholds
from cat_airflow.report.words import plural
from cat_airflow.spec.expectations import Evidence
from cat_airflow.spec.option_types import MatchColumns, Severity
from cat_airflow.spec.options import SIDES, Spec
from cat_airflow.spec.result import Result, Totals
from cat_airflow.spec.unused import idle_options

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
    return worded(spec, Result(verdict="Failed", hints=[hint]), summary, lists)


def failed(spec: Spec, summary: str) -> Result:
    """A failure that no rows are needed to explain."""
    return worded(spec, Result(verdict="Failed"), summary, [])


def judge(spec: Spec, found: Result, faults: Sequence[str] = ()) -> Result:
    """Give findings their verdict and message. ``faults`` in the tables' structure fail it whatever the rows."""
    wanted = spec.expectation.rule.wanted_rows(found.first_rows or 0, found.second_rows or 0)
    standing = apply_thresholds(spec, found.differences, wanted)
    shortage = _too_few_rows(spec, found)
    only_warns = standing.only_warns and not shortage
    limit = standing.quiet if only_warns else standing.allowed
    evidence = Evidence(found.first_rows or 0, found.differences, limit, found.complete, spec.expected_row_count)
    holds, summary = spec.expectation.rule.judge(evidence)
    summary += standing.remark()
    details = list(_details(spec, found)) if found.differences else []

    if holds and shortage:
        holds, summary = False, shortage
    elif holds and spec.expectation.two_sets and not found.differences:
        summary += f" {_rows_compared(found)}"
    if faults:
        holds = only_warns = False
        summary = " ".join(["The tables do NOT match.", *faults, "In the shared columns:", _uncapitalised(summary)])
    judged = found.model_copy(update={"verdict": "Passed" if holds else "Failed", "only_warns": only_warns})
    return worded(spec, judged, summary, details)


def worded(spec: Spec, result: Result, summary: str, details: Sequence[str]) -> Result:
    """The result with its message, and with what its options say about a failure."""
    result = result.model_copy()
    lines = list(details)
    if result.blocks and spec.severity is Severity.WARN:
        result.only_warns = True
    elif result.blocks and spec.accepted_until:
        if datetime.now(UTC).date() <= spec.accepted_until:
            result.only_warns, result.accepted_until = True, spec.accepted_until
            summary += f" Accepted until {spec.accepted_until}."
        else:
            lines.append(f"A failure was accepted until {spec.accepted_until}. That day has passed.")
    result.warnings = list(dict.fromkeys([*result.warnings, *idle_options(spec)]))
    lines += [f"Warning: {warning}" for warning in result.warnings]
    lines += [f"Hint: {hint}" for hint in result.hints]
    result.below_sample = lines if result.sample else []
    result.message = "\n".join([summary, *([table(result.sample)] if result.sample else []), *lines])
    return result


def _uncapitalised(sentence: str) -> str:
    return sentence[:1].lower() + sentence[1:]


def _too_few_rows(spec: Spec, found: Result) -> str:
    if not spec.expectation.two_sets:
        return ""
    counts = (found.first_rows or 0, found.second_rows or 0)
    short = [
        f"the {side} set has {count}" for side, count in zip(SIDES, counts, strict=True) if count < spec.minimum_rows
    ]
    if not short:
        return ""
    fact = " and ".join(short) if any(counts) else "both sets are empty"
    return f"Too few rows: {fact}. Minimum rows (minimum_rows) asks for at least {spec.minimum_rows} in each."


def _rows_compared(found: Result) -> str:
    first, second = found.first_rows, found.second_rows
    if not (first and second):
        empty = "both sets are" if first == second else f"the {'second' if first else 'first'} set is"
        return f"0 rows compared: {empty} empty."
    if first == second:
        return f"{plural(first, 'row')} compared."
    return f"Rows compared: {first} of the first set, {second} of the second."


def _details(spec: Spec, found: Result) -> Iterator[str]:
    """The lines below the sample."""
    two_sets = spec.expectation.two_sets
    if not found.sample:
        yield from NO_DATA.split("\n")
    shown = sum(row.mark != ">" for row in found.sample.rows) if found.sample else 0
    if 0 < shown < found.differences:
        yield f"The sample shows {shown} of {plural(found.differences, 'difference' if two_sets else 'row')}."
    if found.complete or found.totals:
        yield _COMPLETE if two_sets else _COMPLETE_ONE_SET
    else:
        yield _INCOMPLETE
    if spec.expectation.rule.reminder:
        yield spec.expectation.rule.reminder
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
    yield from totals.where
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
