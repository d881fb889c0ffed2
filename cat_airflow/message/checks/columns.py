"""The words for the findings of the checks of a table's columns."""

from typing import assert_never

from cat_airflow.message.checks.base import HISTORY_IS_DOWN, Context, describe
from cat_airflow.message.words import Wording, is_or_are, plural
from cat_airflow.spec.check_findings.columns import (
    ColumnMismatches,
    Mismatch,
    MismatchKind,
    NoEarlierColumns,
    SchemaMismatches,
)
from cat_airflow.spec.spelling import did_you_mean


@describe.register
def _column_mismatches(finding: ColumnMismatches, context: Context) -> Wording:
    rule = "as before" if finding.is_against_history else "as listed"
    sentences = [_sentence(mismatch) for mismatch in finding.mismatches]
    if not sentences:
        return Wording(f"The columns are {rule}. {finding.columns} checked.")
    summary = f"{is_or_are(len(sentences), 'column')} not {rule}."
    if len(sentences) == 1:
        return Wording(f"{summary} {sentences[0]}")
    return Wording(summary, [f"  {sentence}" for sentence in sentences])


@describe.register
def _no_earlier_columns(finding: NoEarlierColumns, context: Context) -> Wording:
    if finding.saved is None:
        return Wording(HISTORY_IS_DOWN)
    return Wording(f"The history now has its {plural(finding.saved, 'column')}. It needs one more run to compare them.")


@describe.register
def _schema_mismatches(finding: SchemaMismatches, context: Context) -> Wording:
    if not finding.mismatches:
        return Wording(f"The schema is as expected. The table has {plural(finding.columns, 'column')}.")
    first, *others = map(_sentence, finding.mismatches)
    return Wording(f"The schema is not as expected. {first}", [f"  {sentence}" for sentence in others])


def _sentence(mismatch: Mismatch) -> str:
    name, found, expected = mismatch.name, mismatch.found, mismatch.expected
    match mismatch.kind:
        case MismatchKind.MISSING:
            return f"{name} is missing.{did_you_mean(name, mismatch.unexpected)}"
        case MismatchKind.NOT_LISTED:
            return f"{name} is not listed."
        case MismatchKind.FORBIDDEN:
            return f"{name} must not be there."
        case MismatchKind.POSITION:
            return f"{name} is column {found}, not {expected}."
        case MismatchKind.KIND:
            return f"{name} is {found} ({mismatch.type_name or 'no type'}), not {expected}."
        case MismatchKind.TYPE:
            return f"{name} is of type {found or 'none'}, not {expected}."
        case MismatchKind.SAME_BUT_FOR_CASE:
            return "Two columns differ only in letter case."
        case MismatchKind.TOO_FEW:
            return f"It has {plural(int(found), 'column')}, and needs at least {expected}."
        case MismatchKind.TOO_MANY:
            return f"It has {plural(int(found), 'column')}, and may have at most {expected}."
        case MismatchKind.OTHER_NUMBER:
            return f"It has {plural(int(found), 'column')}, and {name} has {expected}."
        case MismatchKind.DROPPED:
            return f"{name} was dropped."
        case MismatchKind.ADDED:
            return f"{name} was added, as {found or 'no type'}."
        case MismatchKind.RETYPED:
            return f"{name} is {found or 'no type'}, and was {expected or 'no type'}."
    assert_never(mismatch.kind)
