"""The check that a column stays within a range."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime, timedelta
from typing import TYPE_CHECKING, Annotated, Any

import pydantic
from pydantic import PlainValidator

from cat_airflow.checks.base.field_types import Scalar, Truth, read_two_ends
from cat_airflow.checks.base.forms import ByColumn
from cat_airflow.checks.base.row_check import ColumnCheck, Offence, RowCheck
from cat_airflow.checks.table import literals
from cat_airflow.engines.dialect import TypeKind
from cat_airflow.engines.predicates import NUMBERS, Field, InexactError
from cat_airflow.spec.check_findings.rows import Limit
from cat_airflow.spec.errors import CatTestError

if TYPE_CHECKING:
    from cat_airflow.checks.table.subject import Subject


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
        literals.read(table, field, texts, subject.zone)  # It tells by its number which end does not suit the column.
        cell, terms, expected = table.predicates.comparable(field), [], []

        # Where the column cannot hold an end, its nearest value may lie outside of the range.
        if low is not None:
            start, is_open = _end(subject, field, low, is_open=self.strict, is_end_of_day=self.strict)
            is_outside = start.nearest < start.wanted or (is_open and start.nearest == start.wanted)
            terms.append(f"{cell} {'<=' if is_outside else '<'} {start.sql}")
            expected.append(f"{'above' if self.strict else 'at least'} {low}")
        if high is not None:
            end, is_open = _end(subject, field, high, is_open=self.strict, is_end_of_day=not self.strict)
            is_outside = end.nearest > end.wanted or (is_open and end.nearest == end.wanted)
            terms.append(f"{cell} {'>=' if is_outside else '>'} {end.sql}")
            expected.append(f"{'below' if self.strict else 'at most'} {high}")
        condition = literals.or_unordered(table, field, " or ".join(terms))
        return Offence(condition, [declared], f"{field.name} out of range", Limit(" and ".join(expected)))


def _end(
    subject: "Subject", field: Field, text: str, *, is_open: bool, is_end_of_day: bool
) -> tuple[literals.Literal, bool]:
    """Return an end of a range, and whether that value itself is outside.

    A date stands for its whole day. Where the range goes by the end of that day, the next midnight is the limit.
    """
    if is_end_of_day and field.kind is TypeKind.TIMESTAMP:
        with suppress(ValueError):
            day = date.fromisoformat(text)
            if day == date.max:
                text = datetime.max.isoformat()
            else:
                text, is_open = (day + timedelta(1)).isoformat(), not is_open
    return literals.read(subject.table, field, [text], subject.zone)[0], is_open


def _require_order(subject: "Subject", field: Field, ends: Sequence[str]) -> None:
    """Raise unless the column sorts as its ends suggest."""
    is_text, meant = field.kind is TypeKind.TEXT, literals.kind_of(ends)
    if is_text and meant is not TypeKind.TEXT:
        what = "numbers" if meant in NUMBERS else "dates"
        raise CatTestError(f"{field.name} is text, which does not sort as {what} do. Cast it in a Holds check.")
    if field.kind in (TypeKind.UUID, TypeKind.BINARY) or (is_text and not subject.table.predicates.orders_text):
        raise InexactError(f"sort values of type {field.type_name}")
