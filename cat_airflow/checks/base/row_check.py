"""What the checks that count offending rows share."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from cat_airflow.checks.base.check import Check, OtherTable
from cat_airflow.checks.base.field_types import Name, Names
from cat_airflow.checks.table.plan import Plan, Scanned, Shortcut
from cat_airflow.engines.dialect import TypeKind
from cat_airflow.engines.predicates import Field
from cat_airflow.spec.check_findings.rows import Limit, OffendingRows, Proved
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.tables import read_table_name

if TYPE_CHECKING:
    from cat_airflow.checks.table.subject import Subject
    from cat_airflow.checks.table.table import Table


class Offence(NamedTuple):
    """What makes one row offend."""

    #: SQL that is true for such a row.
    condition: str
    #: The columns that a sample shows first.
    fields: Sequence[Field]
    #: What such a row has, as in "no email".
    label: str
    #: What was expected in its place. It is withheld if one of the fields is.
    limit: Limit | None = None


class RowCheck(Check):
    """A check that each row passes or offends by itself. It is counted in the table's one scan."""

    judges_rows_alone = can_skip_days = True

    def offence(self, subject: "Subject") -> Offence:
        """Say what makes a row of the subject offend."""
        raise NotImplementedError

    def plan(self, subject: "Subject") -> Plan:
        offence = self.offence(subject)
        offenders = subject.rows.where(offence.condition)
        is_hidden = any(subject.hides(field.name) for field in offence.fields)
        limit = None if is_hidden else offence.limit

        def conclude(scanned: Scanned) -> OffendingRows:
            count = int(scanned.values[0])
            sample = subject.sampler.of_rows(offenders, offence.fields, count)
            return OffendingRows(
                count, offence.label, limit, rows=scanned.rows, offenders=sample, sql=offenders.listing
            )

        return Plan(conclude, [subject.table.count_if(offence.condition)], lambda: offence.condition)


class ColumnCheck(Check):
    """A check of one column, which the forms ``EachColumn`` and ``ByColumn`` name."""

    column_field = "column"

    column: Name

    @property
    def about(self) -> Sequence[str]:
        return [self.column]


class TwoTableCheck(Check):
    """A check that compares some ``columns`` of its table with the rows of another ``table``."""

    if TYPE_CHECKING:  # Each subclass declares these fields itself, with its own descriptions and defaults.
        columns: Names
        table: Name

    @property
    def about(self) -> Sequence[str]:
        return self.columns

    @property
    def other_conn_id(self) -> str:
        """The connection of the other table, if that lies in another database."""
        return ""

    @property
    def other_tables(self) -> Sequence[OtherTable]:
        return [OtherTable.named(self.table, self.other_conn_id)] if self.table else []

    @property
    def other_name(self) -> str:
        """The other table's name as a message gives it, or "the query" where a query stands in for a table."""
        return ".".join(self.other_tables[0].name) if self.table else "the query"

    def open_other(self, subject: "Subject") -> "Table":
        """Find and describe the other table, or raise."""
        return subject.table.other(read_table_name(self.table), self.other_conn_id)


def proved_by(subject: "Subject", constraint: str) -> Shortcut | None:
    """Return the shortcut of a check that no row can break, unless it has a file to write or to hold its rows to."""
    if subject.test.known_rows or subject.test.differences_path:
        return None
    return Shortcut(lambda rows: Proved(0, constraint, rows=rows), subject.test.policy.minimum_rows)


def text_field(subject: "Subject", column: str, what: str) -> Field:
    """Return a column that holds text or UUIDs, or raise an error which says that ``what`` needs text."""
    field = subject.table.field(column)
    if not subject.table.may_hold(field, TypeKind.TEXT, TypeKind.UUID):
        advice = "Test its text with Holds, or in a file source with All varchar."
        raise CatTestError(f"{what} needs text, and {field.name} is of type {field.type_name}. {advice}")
    return field
