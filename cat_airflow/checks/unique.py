"""The check that a column, or a combination of columns, never repeats."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import pydantic
from pydantic import PlainValidator

from cat_airflow.checks.base.check import Check
from cat_airflow.checks.base.field_types import Collation, CollationOption, Names
from cat_airflow.checks.base.forms import OneValue
from cat_airflow.checks.base.row_check import proved_by
from cat_airflow.checks.base.rules import Among
from cat_airflow.checks.table.plan import Plan, Scanned, Shortcut
from cat_airflow.checks.table.rows import bracketed
from cat_airflow.checks.table.value_ranges import covering_ranges
from cat_airflow.engines.dialect import TypeKind
from cat_airflow.engines.predicates import Field
from cat_airflow.message.words import listed
from cat_airflow.spec.check_findings.rows import RepeatedRows
from cat_airflow.spec.spelling import Choice

if TYPE_CHECKING:
    from cat_airflow.checks.table.rows import Rows
    from cat_airflow.checks.table.subject import Subject


class Nulls(Choice):
    """Whether one NULL repeats another."""

    DISTINCT = "distinct"
    EQUAL = "equal"


class Unique(Check):
    """This column, or this one combination of columns, never repeats."""

    key = "Unique"
    form = OneValue("columns")
    options = ("nulls", "collation", "among")
    can_skip_days = True

    columns: Names
    nulls: Annotated[Nulls, PlainValidator(Nulls.read, json_schema_input_type=str)] = pydantic.Field(
        Nulls.DISTINCT, description="With Unique: equal makes NULL repeat like any value."
    )
    collation: CollationOption = Collation.EXACT
    among: Among = None

    @property
    def about(self) -> Sequence[str]:
        return self.columns

    @property
    def claim(self) -> str:
        return f"{listed(self.columns)} is unique"

    def rows_to_judge(self, subject: "Subject", changed: "Rows") -> str:
        """Those that have a value of the changed rows. The engine's own = finds them all, and can use an index."""
        table, predicates = subject.table, subject.table.predicates
        fields = list(map(table.field, self.columns))
        if len(fields) == 1 and (ranges := covering_ranges(changed, fields[0])):
            is_alike = ranges
        elif predicates.correlates:
            cells = [f"{field.sql} as cat_{at}" for at, field in enumerate(fields)]
            pairs = [f"cat_changed.cat_{at} = {field.of(table.qualifier).sql}" for at, field in enumerate(fields)]
            is_alike = f"exists (select 1 from ({changed.select(cells)}) cat_changed where {' and '.join(pairs)})"
        else:
            terms = self.collation.applied_to(subject).table.predicates.grouping
            members = ", ".join(predicates.member.format(terms(field)[0]) for field in fields)
            is_alike = f"({members}) in ({changed.filled(fields).select([members])})"
        with_nulls = [f"{field.sql} is null" for field in fields if self.nulls is Nulls.EQUAL]
        return f"({' or '.join([*with_nulls, is_alike])})"

    def shortcut(self, subject: "Subject") -> Shortcut | None:
        fields, guarantees = list(map(subject.table.field, self.columns)), subject.table.guarantees
        names = frozenset(field.name for field in fields)
        if self.among or names not in guarantees.unique:
            return None
        if self.nulls is Nulls.EQUAL and not names <= guarantees.not_null:
            return None
        if self.collation is Collation.ENGINE and any(field.kind is TypeKind.TEXT for field in fields):
            return None  # A key may tell apart what the column's own collation does not.
        return proved_by(subject, f"a unique key on {listed([field.name for field in fields])}")

    def plan(self, subject: "Subject") -> Plan:
        subject = self.collation.applied_to(subject)
        table, among = subject.table, self.among.sql(subject.table) if self.among else ""
        if among:
            subject = replace(subject, where=f"{bracketed(subject.where)} and {among}" if subject.where else among)
        fields = list(map(table.field, self.columns))
        required = fields if self.nulls is Nulls.DISTINCT else []
        filled = subject.rows.filled(required)

        # One statement gives the count and the total, so both are of the same moment.
        is_filled = " and ".join(f"{field.sql} is not null" for field in required) or "1 = 1"
        groups = subject.rows.grouped(fields, f"{table.count_if(is_filled)} as cat_filled")
        totals = (
            f"select {table.count_if('cat_filled > 1')} as cat_values,"
            " sum(case when cat_filled > 1 then cat_filled else 0 end) as cat_repeated,"
            f" sum(cat_rows) as cat_all from ({groups}) cat_groups"
        )

        def conclude(_: Scanned) -> RepeatedRows:
            values, count, rows = 0, 0, self._rows_if_none_repeats(subject.rows, fields)
            if rows is None:
                values, count, rows = (int(number or 0) for number in table.ask(totals)[0])
            sample = subject.sampler.of_repeats(filled, fields, count, values)
            return RepeatedRows(count, self.columns, values, rows=rows, offenders=sample, sql=filled.repeating(fields))

        def offence() -> str:
            alike = ", ".join(table.predicates.grouping(field)[0] for field in fields)
            selected = f"count(case when {subject.rows.condition} then 1 end)"
            return " and ".join(filter(None, [among, is_filled, f"{selected} over (partition by {alike}) > 1"]))

        return Plan(conclude, None, offence)

    def _rows_if_none_repeats(self, rows: "Rows", fields: Sequence[Field]) -> int | None:
        """Return the number of rows, if a query that is cheaper than their grouping shows that no value repeats."""
        table, predicates, field = rows.table, rows.table.predicates, fields[0]
        is_collated = field.kind is TypeKind.TEXT and not predicates.is_exact
        if len(fields) > 1 or is_collated or field.kind not in predicates.quickly_distinct:
            return None
        distinct = predicates.count_distinct.format(predicates.grouping(field)[0])
        cells = [table.dialect.count_all, table.count_if(f"{field.sql} is null"), distinct]
        (counts,) = table.ask(rows.select(f"{cell} as cat_{at}" for at, cell in enumerate(cells)))
        count, nulls, values = map(int, counts)
        nulls_repeat = self.nulls is Nulls.EQUAL and nulls > 1
        return count if values + nulls == count and not nulls_repeat else None
