"""The check that each row has a partner in another table."""

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Self

import pydantic

from cat_airflow.engines.dialect import TypeKind
from cat_airflow.engines.predicates import Field, InexactError
from cat_airflow.message.words import is_or_are
from cat_airflow.reading.failures import SourceError
from cat_airflow.reading.rowset import RowSet
from cat_airflow.reading.values import Row
from cat_airflow.run.table.check import Check, OtherTable, listed
from cat_airflow.run.table.field_types import Name, Names
from cat_airflow.run.table.forms import Settings
from cat_airflow.run.table.row_check import rows_found
from cat_airflow.run.table.rows import Rows
from cat_airflow.run.table.seen import Plan, Scanned, Seen
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.tables import read_table_name

if TYPE_CHECKING:
    from cat_airflow.reading.columns import Batch
    from cat_airflow.run.table.subject import Subject
    from cat_airflow.run.table.table import Table

_EXACT_NUMBERS = {TypeKind.INTEGER, TypeKind.DECIMAL}


def _require_table_name(text: str) -> str:
    read_table_name(text)
    return text


class References(Check):
    """Each row has a partner in another table."""

    key = "References"
    form = Settings()

    columns: Names = pydantic.Field(description="The columns of this table.")
    table: Annotated[Name, pydantic.AfterValidator(_require_table_name)] = pydantic.Field(
        description="The other table."
    )
    to: Names = pydantic.Field((), description="The columns of the other table. By default, the same names.")
    conn_id: Name = pydantic.Field("", alias="Data source", description="If the other table lies in another database.")

    @pydantic.model_validator(mode="after")
    def _require_pairs(self) -> Self:
        if self.to and len(self.to) != len(self.columns):
            raise ValueError("Columns and To must list the same number of columns.")
        return self

    @property
    def about(self) -> Sequence[str]:
        return self.columns

    @property
    def other_tables(self) -> Sequence[OtherTable]:
        return [OtherTable.named(self.table, self.conn_id)]

    @property
    def claim(self) -> str:
        return f"{listed(self.columns)} references {'.'.join(self.other_tables[0].name)}"

    def plan(self, subject: "Subject") -> Plan:
        parent = subject.table.other(read_table_name(self.table), self.conn_id)
        search = _Search(self, subject, parent)
        return Plan(search.conclude, None, search.offence)


class _Search:
    """The search for rows without a partner: by the database where it compares exactly, else by the comparator.

    Either way one statement gives both their count and the total, so that the two are of the same moment.
    """

    def __init__(self, check: References, subject: "Subject", parent: "Table") -> None:
        self._subject = subject
        self._child = subject.table
        self._parent = parent
        self._is_elsewhere = bool(check.conn_id)
        self._columns = list(map(self._child.field, check.columns))
        self._to = list(map(parent.field, check.to or check.columns))
        self._what = f"a value of {listed(check.columns)} that is not in {'.'.join(check.other_tables[0].name)}"

    @property
    def _why_not_joined(self) -> str:
        if self._is_elsewhere:
            return "the tables lie in two databases"
        return "" if all(map(_are_alike, self._columns, self._to)) else "the columns' types differ"

    def offence(self) -> str:
        if reason := self._why_not_joined:
            advice = "Give the check a table's entry of its own, and a Differences path."
            raise CatTestError(f"Its rows cannot go to Rejects path, since {reason}. {advice}")
        return " and ".join([*(f"{field.sql} is not null" for field in self._columns), self._has_no_partner()])

    def conclude(self, _: Scanned) -> Seen:
        from cat_airflow.run.query import strategy
        from cat_airflow.run.session import explain

        try:
            if not (reason := self._why_not_joined):
                return self._in_the_database()
        except (InexactError, SourceError) as error:  # Such as two collations that do not mix
            if isinstance(error, SourceError) and not error.blames_query:
                raise
            cause = explain(error, private=self._subject.test.privacy.hides_data)
            reason = f"the database could not join the tables: {cause}"
        strategy.log(self._child.session, "streaming", reason)
        return self._through_the_comparator()

    def _in_the_database(self) -> Seen:
        subject, count_all = self._subject, self._child.dialect.count_all
        offenders = subject.rows.filled(self._columns).where(self._has_no_partner())
        counts = (
            f"select cat_orphans, cat_rows from ({offenders.select([f'{count_all} as cat_orphans'])}) cat_some"
            f" cross join ({subject.rows.select([f'{count_all} as cat_rows'])}) cat_all"
        )
        count, rows = map(int, self._child.ask(counts)[0])
        shown = subject.sampler.of_rows(offenders, self._columns, count)
        return rows_found(subject, count, rows, self._what, shown, sql=offenders.listing)

    def _has_no_partner(self) -> str:
        predicates = self._child.predicates
        if not predicates.correlates:
            parents = Rows(self._parent).filled(self._to).select([self._members(self._to)])
            return f"({self._members(self._columns)}) not in ({parents})"
        terms = []
        for column, to in zip(self._columns, self._to, strict=True):
            theirs, ours = to.of("cat_parent"), column.of(self._child.qualifier)
            if predicates.joins_by_index:
                terms.append(f"{theirs.sql} = {ours.sql}")
            terms.append(f"{predicates.comparable(theirs)} = {predicates.comparable(ours)}")
        return f"not exists (select 1 from {self._parent.sql} cat_parent where {' and '.join(dict.fromkeys(terms))})"

    def _members(self, fields: Sequence[Field]) -> str:
        predicates = self._child.predicates
        return ", ".join(predicates.member.format(predicates.grouping(field)[0]) for field in fields)

    def _through_the_comparator(self) -> Seen:
        from cat_airflow.compare.algorithms.orphans import orphans
        from cat_airflow.compare.rows.spill import Workspace

        subject, session = self._subject, self._child.session
        try:
            children, is_grouped = subject.rows.grouped(self._columns), True
        except InexactError:
            children, is_grouped = subject.rows.select([*(each.sql for each in self._columns), "1 as cat_rows"]), False
        parents = Rows(self._parent).filled(self._to).select(field.sql for field in self._to)
        queries = [self._child.query(children), self._parent.query(parents)]

        counts = _Counts()
        with session.read(queries) as (child_set, parent_set), closing(Workspace(session.pulse)) as space:
            child_set = replace(child_set, batches=counts.of_all(child_set))
            found = counts.of_orphans(orphans(child_set, parent_set, subject.test.offenders, space))
            shown = subject.sampler.of_values(found, self._columns, by_value=True)
            deque(found, 0)
        remark = f"{is_or_are(counts.values, 'value')} missing there." if is_grouped else ""
        return rows_found(subject, counts.orphans, counts.rows, self._what, shown, remark=remark)


class _Counts:
    """Counts that are taken while the child's values stream by. Each value ends with its number of rows."""

    def __init__(self) -> None:
        self.rows = self.orphans = self.values = 0

    def of_all(self, children: RowSet) -> Iterator["Batch"]:
        from cat_airflow.reading.arrays import to_values

        for batch in children.batches:
            self.rows += sum(map(int, to_values(batch.columns[-1], children.columns[-1])))
            yield batch

    def of_orphans(self, found: Iterator[Row]) -> Iterator[Row]:
        for row in found:
            if None not in row:
                self.values += 1
                self.orphans += int(row[-1])
                yield row


def _are_alike(one: Field, other: Field) -> bool:
    """Floats of two widths, or timestamps with and without a zone, are converted as the engine sees fit."""
    if one.kind in (TypeKind.FLOAT, TypeKind.TIMESTAMP, TypeKind.TIME):
        return one.type_name == other.type_name
    return one.kind is other.kind or {one.kind, other.kind} == _EXACT_NUMBERS
