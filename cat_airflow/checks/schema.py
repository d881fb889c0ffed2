"""The check of a table's columns by their names, their order, their number and the engine's own types."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Self

import pydantic
from pydantic import PlainValidator

from cat_airflow.checks.base.check import Check, Offender, OtherTable
from cat_airflow.checks.base.field_types import Name, Names, Scalar, Truth, read_two_ends
from cat_airflow.checks.base.forms import Settings
from cat_airflow.checks.table.plan import Plan, Seen
from cat_airflow.message.words import plural
from cat_airflow.spec.spelling import did_you_mean
from cat_airflow.spec.tables import read_table_name

if TYPE_CHECKING:
    from cat_airflow.checks.table.subject import Subject
    from cat_airflow.checks.table.table import Table

_Ends = Annotated[
    tuple[int | None, int | None] | None,
    PlainValidator(lambda value: read_two_ends(value, int), json_schema_input_type=list[Scalar]),
]


class Schema(Check):
    """The table has or lacks some columns, in any letter case, and has them in some order, number or type."""

    key = "Schema"
    form = Settings()
    offender = Offender.TABLE
    reads_rows = False

    has: Names = pydantic.Field((), description="Columns that must be there.")
    lacks: Names = pydantic.Field((), description="Columns that must not be there.")
    only: Truth = pydantic.Field(False, description="With Has: no other column may be there.")
    position: int | None = pydantic.Field(
        None, ge=1, description="With Has: the place of the first, from 1. The others follow it in their order."
    )
    types: Names = pydantic.Field((), description="With Has: each is of one of these types, as the engine names them.")
    count: _Ends = pydantic.Field(None, description="The fewest and the most columns. null is an open end.")
    as_many_as: Name = pydantic.Field("", description="A table that has the same number of columns.")

    @pydantic.model_validator(mode="after")
    def _require_a_rule(self) -> Self:
        if not self.has and (self.only or self.position or self.types):
            raise ValueError("Only, Position and Types need Has.")
        if not (self.has or self.lacks or self.count or self.as_many_as):
            raise ValueError("needs Has, Lacks, Count or As many as.")
        return self

    @property
    def about(self) -> Sequence[str]:
        return self.has

    @property
    def other_tables(self) -> Sequence[OtherTable]:
        return [OtherTable.named(self.as_many_as, "")] if self.as_many_as else []

    @property
    def claim(self) -> str:
        return "the schema is as expected"

    def plan(self, subject: "Subject") -> Plan:
        table = subject.table
        names = [column.name for column in table.columns]
        faults = [*self._faults_of_names(names), *self._faults_of_number(table)]
        if self.types:
            faults += self._faults_of_types(table.type_names())
        if faults:
            summary, details = f"The schema is not as expected. {faults[0]}", [f"  {fault}" for fault in faults[1:]]
        else:
            summary, details = f"The schema is as expected. The table has {plural(len(names), 'column')}.", []
        seen = Seen(summary, int(bool(faults)), None, {"columns": len(names)}, details, extent=len(faults))
        return Plan(lambda _: seen, None)

    def _faults_of_names(self, names: Sequence[str]) -> Iterator[str]:
        found = [name.casefold() for name in names]
        others = [name for name in names if not _is_among(name, self.has)]
        for at, name in enumerate(self.has, start=self.position or 1):
            if name.casefold() not in found:
                yield f"{name} is missing.{did_you_mean(name, others)}"
            elif self.position and found[at - 1 : at] != [name.casefold()]:
                yield f"{name} is column {found.index(name.casefold()) + 1}, not {at}."
        for name in names:
            if _is_among(name, self.lacks):
                yield f"{name} must not be there."
            elif self.only and name in others:
                yield f"{name} is not listed."
        if self.only and self.position and len(names) > len(self.has) and not others:
            yield "Two columns differ only in letter case."

    def _faults_of_number(self, table: "Table") -> Iterator[str]:
        number, (fewest, most) = len(table.columns), self.count or (None, None)
        if fewest is not None and number < fewest:
            yield f"It has {plural(number, 'column')}, and needs at least {fewest}."
        if most is not None and number > most:
            yield f"It has {plural(number, 'column')}, and may have at most {most}."
        if self.as_many_as:
            other = table.other(read_table_name(self.as_many_as), None)
            if len(other.columns) != number:
                yield f"It has {plural(number, 'column')}, and {'.'.join(other.name)} has {len(other.columns)}."

    def _faults_of_types(self, type_names: Mapping[str, Sequence[str]]) -> Iterator[str]:
        for column, names in type_names.items():
            if _is_among(column, self.has) and not any(_is_among(name, self.types) for name in names):
                yield f"{column} is of type {names[0] or 'none'}, not {' or '.join(self.types)}."


def _is_among(name: str, names: Sequence[str]) -> bool:
    return name.casefold() in map(str.casefold, names)
