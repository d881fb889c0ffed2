"""The check that two tables of one database have the same distinct rows, as the engine compares them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Self

import pydantic

from cat_airflow.checks.base.field_types import Name, Names
from cat_airflow.checks.base.forms import Settings
from cat_airflow.checks.base.row_check import TwoTableCheck
from cat_airflow.checks.no_rows import rows_of_query
from cat_airflow.checks.table.plan import Plan, Scanned
from cat_airflow.engines.dialect import TypeKind
from cat_airflow.engines.predicates import Field
from cat_airflow.spec.check_findings.rows import UnmatchedRows
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.spelling import matches

if TYPE_CHECKING:
    from cat_airflow.checks.table.subject import Subject
    from cat_airflow.checks.table.table import Table


class SameRows(TwoTableCheck):
    """The table has the same distinct rows as another of its database. The engine converts types, as in a UNION."""

    key = "Same rows"
    form = Settings()
    sql_fields = ("query", "fractions")

    table: Name = pydantic.Field("", description="The other table.")
    query: Name = pydantic.Field("", description="In place of Table: a query of the other rows.")
    columns: Names = pydantic.Field((), description="The columns to compare. By default all, which both must have.")
    leave_out: Names = pydantic.Field((), description="Columns that are not compared, and that either may lack.")
    fractions: Name = pydantic.Field(
        "", description="SQL to compare in place of each decimal or float, such as round({column}, 2)."
    )

    @pydantic.model_validator(mode="after")
    def _require_one_other(self) -> Self:
        if bool(self.table) == bool(self.query):
            raise ValueError("needs Table, or else Query.")
        if self.columns and self.leave_out:
            raise ValueError("Columns does not go with Leave out.")
        return self

    @property
    def claim(self) -> str:
        return f"the rows are those of {self.other_name}"

    def plan(self, subject: "Subject") -> Plan:
        table = subject.table
        other = f"({self.query}\n) cat_other"
        if self.table:
            named = self.open_other(subject)
            if subject.is_own(named, "") and not subject.where:
                raise CatTestError("It could never fail, since it compares the table with itself.")
            other = named.sql
        fields = list(map(table.field, self.columns)) or self._shared_fields(table, other)
        query = self._unmatched(subject, fields, other)

        def conclude(_: Scanned) -> UnmatchedRows:
            key = subject.sampler.row_key
            if not (key and set(key) <= set(fields)):  # The rows are distinct, so each is its own key.
                key = fields
            found = rows_of_query(subject, query, ["1", *(str(fields.index(field) + 2) for field in key)])
            return UnmatchedRows(
                found.count,
                found.hints,
                found.sifted,
                other_table=self.other_name,
                offenders=found.offenders,
                sql=found.sql,
            )

        return Plan(conclude, None)

    def _shared_fields(self, table: "Table", other: str) -> list[Field]:
        """Return the fields that are not left out, or raise if the two sides do not have the same."""
        (theirs,) = table.session.describe([table.query(f"select * from {other}")])
        fields = [field for field in table.fields if not matches(field.name, self.leave_out)]
        own = {field.name.casefold() for field in fields}
        others = {column.name.casefold() for column in theirs if not matches(column.name, self.leave_out)}
        if own != others:
            alone = ", ".join(sorted(own ^ others))
            raise CatTestError(f"Only one of the table and {self.other_name} has these columns: {alone}.")
        if not fields:
            raise CatTestError("Leave out leaves no column to compare.")
        return fields

    def _unmatched(self, subject: "Subject", fields: Sequence[Field], other: str) -> str:
        """Return a query for each distinct row that only one side has. Text is compared exactly."""
        predicates, cells, shown, terms = subject.table.predicates, [], [], []
        for field in fields:
            is_rounded = self.fractions and field.kind in (TypeKind.DECIMAL, TypeKind.FLOAT)
            cells.append(f"{self.fractions.replace('{column}', field.sql)} as {field.sql}" if is_rounded else field.sql)
            grouping = predicates.grouping(field) if field.kind is TypeKind.TEXT else [field.sql]
            shown.append(f"{grouping[-1]} as {field.sql}")
            terms += grouping
        own = subject.rows.select(["1 as cat_side", *cells])
        theirs = f"select 2 as cat_side, {', '.join(cells)} from {other}"
        return (
            f"select case when min(cat_side) = 1 then 'this table' else 'the other' end as only_in, {', '.join(shown)}"
            f"\nfrom ({own}\nunion all {theirs}) cat_both"
            f"\ngroup by {', '.join(terms)} having min(cat_side) = max(cat_side)"
        )
