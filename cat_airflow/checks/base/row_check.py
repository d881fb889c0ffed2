"""What the checks that count offending rows share."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from cat_airflow.checks.base.check import Check
from cat_airflow.checks.base.field_types import Name
from cat_airflow.checks.table.plan import Plan, Scanned, Seen, Shown
from cat_airflow.engines.dialect import TypeKind
from cat_airflow.engines.predicates import Field
from cat_airflow.message.words import percent, some_rows
from cat_airflow.spec.errors import CatTestError

if TYPE_CHECKING:
    from cat_airflow.checks.table.subject import Subject


class Offence(NamedTuple):
    """What makes one row offend."""

    #: SQL that is true for such a row.
    condition: str
    #: The columns that a sample shows first.
    fields: Sequence[Field]
    #: What such a row has, as in "no email".
    what: str
    #: A line on what was expected. It is withheld if one of the fields is.
    expected: str = ""


class RowCheck(Check):
    """A check that each row passes or offends by itself. It is counted in the table's one scan."""

    def offence(self, subject: "Subject") -> Offence:
        raise NotImplementedError

    def plan(self, subject: "Subject") -> Plan:
        offence = self.offence(subject)
        offenders = subject.rows.where(offence.condition)
        is_hidden = any(subject.hides(field.name) for field in offence.fields)
        remark = "" if is_hidden else offence.expected

        def conclude(scanned: Scanned) -> Seen:
            count = int(scanned.values[0])
            shown = subject.sampler.of_rows(offenders, offence.fields, count)
            return rows_found(subject, count, scanned.rows, offence.what, shown, sql=offenders.listing, remark=remark)

        return Plan(conclude, [subject.table.count_if(offence.condition)], lambda: offence.condition)


class ColumnCheck(Check):
    """A check of one column, which the forms ``EachColumn`` and ``ByColumn`` name."""

    column_field = "column"

    column: Name

    @property
    def about(self) -> Sequence[str]:
        return [self.column]


def text_field(subject: "Subject", column: str, what: str) -> Field:
    """Return a column that holds text or UUIDs, or raise. ``what`` needs it to."""
    field = subject.table.field(column)
    if not subject.table.may_hold(field, TypeKind.TEXT, TypeKind.UUID):
        advice = "Test its text with Holds, or in a file source with All varchar."
        raise CatTestError(f"{what} needs text, and {field.name} is of type {field.type_name}. {advice}")
    return field


def rows_found(
    subject: "Subject", count: int, rows: int, what: str, shown: Shown, *, sql: str = "", remark: str = ""
) -> Seen:
    """Word the findings that ``count`` of so many ``rows`` have ``what``."""
    if count:
        summary = f"{count:,} of {some_rows(rows)} ({percent(count, rows)}) {'has' if count == 1 else 'have'} {what}."
    elif rows:
        summary = f"{some_rows(rows)} checked, and none breaks the rule."
    else:
        summary = f"{subject.no_rows} None was checked."
    details = [remark] if count and remark else []
    return Seen(summary, count, rows, {"offending_rows": count}, details, shown, sql)
