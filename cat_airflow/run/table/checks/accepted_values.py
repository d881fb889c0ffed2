"""The check that a column holds only the values of a list."""

from typing import TYPE_CHECKING, Annotated, Any

from pydantic import PlainValidator

from cat_airflow.engines.dialect import TypeKind
from cat_airflow.engines.predicates import Field
from cat_airflow.run.table import literals
from cat_airflow.run.table.field_types import Scalar
from cat_airflow.run.table.forms import ByColumn
from cat_airflow.run.table.row_check import ColumnCheck, Offence, RowCheck

if TYPE_CHECKING:
    from cat_airflow.run.table.subject import Subject


_MOST_IN_ONE_LIST = 1000  # Oracle's limit
_MOST_NAMED = 20


def _read_values(value: Any) -> tuple[str, ...]:
    values = [item for item in value if item is not None] if isinstance(value, list) else []
    if not values or not all(isinstance(item, str) for item in values):
        raise ValueError("must be a list of values, such as [open, paid].")
    return tuple(values)


class AcceptedValues(RowCheck, ColumnCheck):
    """Each column holds only the values that are listed for it."""

    key = "Accepted values"
    form = ByColumn("values")

    values: Annotated[tuple[str, ...], PlainValidator(_read_values, json_schema_input_type=list[Scalar])]

    @property
    def claim(self) -> str:
        return f"{self.column} has an accepted value"

    def offence(self, subject: "Subject") -> Offence:
        field = subject.table.field(self.column)
        expected = f"Accepted: {', '.join(map(repr, self.values[:_MOST_NAMED]))}"
        if len(self.values) > _MOST_NAMED:
            expected += f" and {len(self.values) - _MOST_NAMED} more"
        what = f"a value of {field.name} that is not accepted"
        return Offence(self._is_outside(subject, field), [field], what, expected)

    def _is_outside(self, subject: "Subject", field: Field) -> str:
        table = subject.table
        if field.kind is TypeKind.OTHER:
            field = literals.as_its_values(table, field, self.values)
        cell = table.predicates.comparable(field)
        terms = [f"{field.sql} is not null"]  # Some engines hold that NULL is not in a list.

        texts = list(self.values)
        empty_is_null = table.predicates.empty_text_is_null and field.kind is TypeKind.TEXT
        if empty_is_null:  # With a NULL in the list, NOT IN would be true of no row.
            texts = [text for text in texts if text]
            terms += [f"{cell} is not null"] if "" in self.values else []

        values = literals.read(table, field, texts, subject.zone)
        possible = [value.sql for value in values if value.nearest == value.wanted]
        for start in range(0, len(possible), _MOST_IN_ONE_LIST):
            outside = f"{cell} not in ({', '.join(possible[start : start + _MOST_IN_ONE_LIST])})"
            terms.append(f"({outside} or {cell} is null)" if empty_is_null else outside)
        return literals.or_unordered(table, field, " and ".join(terms))
