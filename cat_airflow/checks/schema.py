"""The check of a table's columns by their names, their order, their number and the engine's own types."""

from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Annotated, Self

import pydantic
from pydantic import PlainValidator

from cat_airflow.checks.base.check import Check, Offender, OtherTable
from cat_airflow.checks.base.field_types import Name, Names, Scalar, Truth, read_two_ends
from cat_airflow.checks.base.forms import Settings
from cat_airflow.checks.table.plan import Plan
from cat_airflow.spec.check_findings.columns import Mismatch, MismatchKind, SchemaMismatches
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
    lacks: Names = pydantic.Field((), description="Columns that must not be there. * and ? are wildcards.")
    only: Truth = pydantic.Field(False, description="With Has: no other column may be there.")
    position: int | None = pydantic.Field(
        None, ge=1, description="With Has: the place of the first, from 1. The others follow it in their order."
    )
    types: Names = pydantic.Field((), description="With Has: each is of one of these types, as the engine names them.")
    count: _Ends = pydantic.Field(None, description="The fewest and the most columns. null is an open end.")
    as_many_as: Name = pydantic.Field("", description="A table that has the same number of columns.")
    may_have: Names = pydantic.Field((), description="With Only: more columns that may be there.")
    position_of: dict[str, pydantic.PositiveInt] = pydantic.Field({}, description="For some columns, the place from 1.")
    type_of: dict[str, Annotated[list[str], pydantic.Field(min_length=1)]] = pydantic.Field(
        {}, description="For some columns, their possible types: as information_schema names them, or with a size."
    )
    exact_case: Truth = pydantic.Field(False, description="A name in another letter case is another name.")

    @pydantic.model_validator(mode="after")
    def _require_a_rule(self) -> Self:
        if not self.has and (self.position or self.types or (self.only and not self.may_have)):
            raise ValueError("Only, Position and Types need Has.")
        if not (
            self.has or self.lacks or self.count or self.as_many_as or self.only or self.position_of or self.type_of
        ):
            raise ValueError("needs Has, Lacks, Count, As many as, Position of or Type of.")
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
        mismatches = [*self._mismatches_of_names(names), *self._mismatches_of_number(table)]
        if self.types:
            mismatches += self._mismatches_of_types(table.type_names())
        if self.type_of:
            mismatches += self._mismatches_of_own_types(table.type_names())
        finding = SchemaMismatches(mismatches, len(names))
        return Plan(lambda _: finding, None)

    def _mismatches_of_names(self, names: Sequence[str]) -> Iterator[Mismatch]:
        found, expected = list(map(self._folded, names)), list(map(self._folded, (*self.has, *self.may_have)))
        others = [name for name in names if self._folded(name) not in expected]
        places = [(name, self.position and self.position + at) for at, name in enumerate(self.has)]
        places += self.position_of.items()
        places += [(name, None) for name in self.type_of if name not in self.may_have]
        for name in dict.fromkeys(name for name, _ in places if self._folded(name) not in found):
            yield Mismatch(MismatchKind.MISSING, name, unexpected=others)
        for name, at in places:
            if at and self._folded(name) in found and found[at - 1 : at] != [self._folded(name)]:
                yield Mismatch(MismatchKind.POSITION, name, found.index(self._folded(name)) + 1, at)
        for name in names:
            if any(fnmatchcase(self._folded(name), self._folded(each).replace("[", "[[]")) for each in self.lacks):
                yield Mismatch(MismatchKind.FORBIDDEN, name)
            elif self.only and name in others:
                yield Mismatch(MismatchKind.NOT_LISTED, name)
        if self.only and self.position and len(names) > len(self.has) and not (others or self.may_have):
            yield Mismatch(MismatchKind.SAME_BUT_FOR_CASE)

    def _mismatches_of_number(self, table: "Table") -> Iterator[Mismatch]:
        number, (fewest, most) = len(table.columns), self.count or (None, None)
        if fewest is not None and number < fewest:
            yield Mismatch(MismatchKind.TOO_FEW, found=number, expected=fewest)
        if most is not None and number > most:
            yield Mismatch(MismatchKind.TOO_MANY, found=number, expected=most)
        if self.as_many_as:
            other = table.other(read_table_name(self.as_many_as), None)
            if len(other.columns) != number:
                yield Mismatch(MismatchKind.OTHER_NUMBER, ".".join(other.name), number, len(other.columns))

    def _mismatches_of_types(self, type_names: Mapping[str, Sequence[str]]) -> Iterator[Mismatch]:
        for column, names in type_names.items():
            if _is_among(column, self.has) and not any(_is_among(name, self.types) for name in names):
                yield Mismatch(MismatchKind.TYPE, column, names[0], " or ".join(self.types))

    def _mismatches_of_own_types(self, type_names: Mapping[str, Sequence[str]]) -> Iterator[Mismatch]:
        wanted = {self._folded(name): types for name, types in self.type_of.items()}
        for column, names in type_names.items():
            types, (declared, bare) = wanted.get(self._folded(column)), names[-2:]
            # With no information_schema, the first is the declared type with its size.
            possible = [names[0], bare if "(" in names[0] else "", declared if "(" in declared else ""]
            if types and not set(map(_tight, possible)) & set(map(_tight, types)):
                yield Mismatch(MismatchKind.TYPE, column, possible[-1] or names[0], " or ".join(types))

    def _folded(self, name: str) -> str:
        return name if self.exact_case else name.casefold()


def _tight(type_name: str) -> str:
    return type_name.casefold().replace(" ", "")


def _is_among(name: str, names: Sequence[str]) -> bool:
    return name.casefold() in map(str.casefold, names)
