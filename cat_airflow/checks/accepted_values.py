"""The check that a column holds only the values of a list."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import PlainValidator

from cat_airflow.checks.base.field_types import Collation, CollationOption, Scalar
from cat_airflow.checks.base.forms import ByColumn
from cat_airflow.checks.base.row_check import ColumnCheck, Offence, RowCheck
from cat_airflow.checks.base.rules import MOST_IN_ONE_LIST
from cat_airflow.checks.table import literals
from cat_airflow.engines.dialect import TypeKind
from cat_airflow.engines.predicates import Field
from cat_airflow.message.words import some_of
from cat_airflow.spec.check_findings.rows import Limit
from cat_airflow.spec.in_parts import in_parts

if TYPE_CHECKING:
    from cat_airflow.checks.table.subject import Subject


def _read_values(value: Any) -> tuple[str, ...]:
    values = [item for item in value if item is not None] if isinstance(value, list) else []
    if not values or not all(isinstance(item, str) for item in values):
        raise ValueError("must be a list of values, such as [open, paid].")
    return tuple(values)


class AcceptedValues(RowCheck, ColumnCheck):
    """Each column holds only the values that are listed for it."""

    key = "Accepted values"
    form = ByColumn("values")
    options = ("collation",)

    values: Annotated[tuple[str, ...], PlainValidator(_read_values, json_schema_input_type=list[Scalar])]
    collation: CollationOption = Collation.EXACT

    @property
    def claim(self) -> str:
        return f"{self.column} has an accepted value"

    def offence(self, subject: "Subject") -> Offence:
        field = subject.table.field(self.column)
        if self.collation is Collation.EXACT:
            condition = is_outside(subject, field, self.values)
        else:  # The engine reads each text as a value of the column.
            lists = in_parts(map(subject.table.dialect.literal, self.values), MOST_IN_ONE_LIST)
            condition = " and ".join(f"{field.sql} not in ({', '.join(each)})" for each in lists)
            condition = f"({field.sql} is not null and {condition})"
        label = f"a value of {field.name} that is not accepted"
        return Offence(condition, [field], label, Limit(some_of(self.values), "Accepted"))


def is_outside(subject: "Subject", field: Field, listed: Sequence[str]) -> str:
    """Return SQL that is true for a value which is not NULL and is not in the list."""
    table = subject.table
    if field.kind is TypeKind.OTHER:
        field = literals.as_its_values(table, field, listed)
    cell = table.predicates.comparable(field)
    terms = [f"{field.sql} is not null"]  # Some engines hold that NULL is not in a list.

    texts = list(listed)
    empty_is_null = table.predicates.empty_text_is_null and field.kind is TypeKind.TEXT
    if empty_is_null:  # With a NULL in the list, NOT IN would be true of no row.
        texts = [text for text in texts if text]
        terms += [f"{cell} is not null"] if "" in listed else []

    values = literals.read(table, field, texts, subject.zone)
    for possible in in_parts((value.sql for value in values if value.nearest == value.wanted), MOST_IN_ONE_LIST):
        outside = f"{cell} not in ({', '.join(possible)})"
        terms.append(f"({outside} or {cell} is null)" if empty_is_null else outside)
    return literals.or_unordered(table, field, " and ".join(terms))
