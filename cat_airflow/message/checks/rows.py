"""The words for the findings of the checks that count rows."""

from cat_airflow.message.checks.base import Context, describe, expected
from cat_airflow.message.comparison import row_count_summary, what_settled
from cat_airflow.message.words import Wording, is_or_are, listed, percent, plural, some_rows
from cat_airflow.spec.check_findings.rows import (
    CountedRows,
    EnoughRows,
    ExceptionCount,
    Gaps,
    OffendingRows,
    Orphans,
    Proved,
    QueryRows,
    RepeatedRows,
    TableSize,
    UnmatchedRows,
)


def _share_of_rows(finding: CountedRows, label: str, remark: str, context: Context) -> Wording:
    """Say how many of the checked rows have what ``label`` names. The remark is made only if some have."""
    count, rows = finding.count, finding.rows or 0
    if count:
        verb = "has" if count == 1 else "have"
        summary = f"{count:,} of {some_rows(rows)} ({percent(count, rows)}) {verb} {label}."
        return Wording(summary, [remark] if remark else [])
    if rows:
        return Wording(f"{some_rows(rows)} checked, and none breaks the rule.")
    return Wording(f"{context.no_rows} None was checked.")


@describe.register
def _offending_rows(finding: OffendingRows, context: Context) -> Wording:
    remark = f"{finding.limit.label}: {finding.limit.value}" if finding.limit else ""
    return _share_of_rows(finding, finding.label, remark, context)


@describe.register
def _proved(finding: Proved, context: Context) -> Wording:
    if finding.rows == 0:
        return _share_of_rows(finding, "", "", context)
    return Wording(f"No row can break the rule, since the database enforces {finding.constraint}.")


@describe.register
def _repeated_rows(finding: RepeatedRows, context: Context) -> Wording:
    remark = f"{is_or_are(finding.values, 'value')} repeated."
    return _share_of_rows(finding, f"a repeated {listed(finding.columns)}", remark, context)


@describe.register
def _orphans(finding: Orphans, context: Context) -> Wording:
    label = f"a value of {listed(finding.columns)} that is not in {finding.other_table}"
    remark = "" if finding.values is None else f"{is_or_are(finding.values, 'value')} missing there."
    summary, details = _share_of_rows(finding, label, remark, context)
    if not finding.lag:
        return Wording(summary, details)
    lag, settling = finding.lag
    settled = what_settled(settling, lag, "value", others_differ=bool(finding.count))
    if finding.count:
        return Wording(summary, [*details, settled])
    return Wording(f"{summary} {settled}".strip())


@describe.register
def _query_rows(finding: QueryRows, context: Context) -> Wording:
    if finding.count:
        return Wording(f"No row was expected, but the query returned {some_rows(finding.count)}.", finding.hints)
    return Wording("The query returned no row.", finding.hints)


@describe.register
def _unmatched_rows(finding: UnmatchedRows, context: Context) -> Wording:
    if finding.count:
        summary = f"{is_or_are(finding.count, 'distinct row')} in only one of the table and {finding.other_table}."
    else:
        summary = f"The table has the same distinct rows as {finding.other_table}."
    return Wording(summary, finding.hints)


@describe.register
def _table_size(finding: TableSize, context: Context) -> Wording:
    summary = row_count_summary(finding.expected, finding.rows or 0)
    return Wording(summary if finding.rows else f"{summary} {context.no_rows}")


@describe.register
def _enough_rows(finding: EnoughRows, context: Context) -> Wording:
    return Wording(f"The expected row count of at least {finding.fewest} was reached. The total was not counted.")


@describe.register
def _exception_count(finding: ExceptionCount, context: Context) -> Wording:
    summary, details = describe(finding.counted, context)
    if finding.counted.extent:  # The condition is on the number of values, which its details give.
        summary, details = f"{summary} {' '.join(details)}", []
    if finding.is_share_of_values and finding.counted.extent:
        summary += f" That is {finding.number:f}% of the number of rows."
    is_wrong = finding.offending or finding.is_past_warning_limit
    return Wording(f"{summary} {expected(finding.condition, finding.warn_unless)}", details if is_wrong else [])


@describe.register
def _gaps(finding: Gaps, context: Context) -> Wording:
    column, wanted = finding.column, finding.wanted
    if not wanted:
        return Wording(f"{column} is NULL in every row." if finding.rows else context.no_rows)
    if not finding.extent:
        return Wording(f"{column} has all {plural(wanted, finding.unit)} from its lowest to its highest.")
    missing = is_or_are(finding.extent, finding.unit)
    return Wording(f"{missing} missing from {column}, of {wanted:,} from its lowest to its highest.")
