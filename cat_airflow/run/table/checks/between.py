"""The check that a column stays within a range."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any

import pydantic
from pydantic import PlainValidator

from cat_airflow.engines.dialect import TypeKind
from cat_airflow.engines.predicates import NUMBERS, Field, InexactError
from cat_airflow.run.table import literals
from cat_airflow.run.table.field_types import Scalar, Truth, read_two_ends
from cat_airflow.run.table.forms import ByColumn
from cat_airflow.run.table.row_check import ColumnCheck, Offence, RowCheck
from cat_airflow.spec.errors import CatTestError

if TYPE_CHECKING:
    from cat_airflow.run.table.subject import Subject


_Ends = tuple[str | None, str | None]


def _read_ends(value: Any) -> _Ends:
    return read_two_ends(value, str)


_TwoValues = Annotated[list[Scalar], pydantic.Field(min_length=2, max_length=2)]


class Between(RowCheck, ColumnCheck):
    """Each column lies between its two ends, which are inside. null is an open end."""

    key = "Between"
    form = ByColumn("ends")
    options = ("strict",)

    ends: Annotated[_Ends, PlainValidator(_read_ends, json_schema_input_type=_TwoValues)]
    strict: Truth = pydantic.Field(False, description="With Between: the ends themselves are outside.")

    @property
    def claim(self) -> str:
        return f"{self.column} is in range"

    def offence(self, subject: "Subject") -> Offence:
        table, (low, high) = subject.table, self.ends
        texts = [end for end in self.ends if end is not None]
        declared = table.field(self.column)
        field = literals.as_its_values(table, declared, texts)
        _require_order(subject, field, texts)
        cell, values = table.predicates.comparable(field), literals.read(table, field, texts, subject.zone)

        # Where the column cannot hold an end, its nearest value may lie outside of the range.
        terms, expected = [], []
        if low is not None:
            is_outside = values[0].nearest < values[0].wanted or (self.strict and values[0].nearest == values[0].wanted)
            terms.append(f"{cell} {'<=' if is_outside else '<'} {values[0].sql}")
            expected.append(f"{'above' if self.strict else 'at least'} {low}")
        if high is not None:
            end = values[-1]
            is_outside = end.nearest > end.wanted or (self.strict and end.nearest == end.wanted)
            terms.append(f"{cell} {'>=' if is_outside else '>'} {end.sql}")
            expected.append(f"{'below' if self.strict else 'at most'} {high}")
        condition = literals.or_unordered(table, field, " or ".join(terms))
        return Offence(condition, [declared], f"{field.name} out of range", f"Expected: {' and '.join(expected)}")


def _require_order(subject: "Subject", field: Field, ends: Sequence[str]) -> None:
    """Raise unless the column sorts as its ends suggest."""
    is_text, meant = field.kind is TypeKind.TEXT, literals.kind_of(ends)
    if is_text and meant is not TypeKind.TEXT:
        what = "numbers" if meant in NUMBERS else "dates"
        raise CatTestError(f"{field.name} is text, which does not sort as {what} do. Cast it in a Holds check.")
    if field.kind in (TypeKind.UUID, TypeKind.BINARY) or (is_text and not subject.table.predicates.orders_text):
        raise InexactError(f"sort values of type {field.type_name}")
