"""The check that a column holds none of the values of a list."""

import json
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import PlainValidator

from cat_airflow.checks.accepted_values import is_outside
from cat_airflow.checks.base.field_types import Scalar
from cat_airflow.checks.base.forms import ByColumn
from cat_airflow.checks.base.row_check import ColumnCheck, Offence, RowCheck
from cat_airflow.engines.dialect import TypeKind
from cat_airflow.engines.predicates import Field, InexactError
from cat_airflow.message.words import some_of
from cat_airflow.spec.check_findings.rows import Limit
from cat_airflow.spec.errors import CatTestError

if TYPE_CHECKING:
    from cat_airflow.checks.table.subject import Subject


def _read_values(value: Any) -> tuple[str | None, ...]:
    if not (isinstance(value, list) and value and all(isinstance(item, str | None) for item in value)):
        raise ValueError("must be a list of values, such as [null, '', N/A].")
    return tuple(value)


class ForbiddenValues(RowCheck, ColumnCheck):
    """Each column holds none of the values that are listed for it. null may be one of them."""

    key = "Forbidden values"
    form = ByColumn("values")

    values: Annotated[tuple[str | None, ...], PlainValidator(_read_values, json_schema_input_type=list[Scalar])]

    @property
    def claim(self) -> str:
        return f"{self.column} has no forbidden value"

    def offence(self, subject: "Subject") -> Offence:
        field = subject.table.field(self.column)
        terms = [f"{field.sql} is null"] if None in self.values else []
        cell, values = field, [value for value in self.values if value is not None]
        if field.kind is TypeKind.JSON and (as_text := subject.table.predicates.json_text):
            cell = Field(field.name, as_text.format(field.sql), TypeKind.TEXT, "text")
            values += [json.dumps(value, ensure_ascii=False) for value in values]
        for value in values:
            # A value that the column cannot hold, such as N/A for a number, is in no row.
            try:
                terms.append(f"({field.sql} is not null and not {is_outside(subject, cell, [value])})")
            except InexactError:
                if value or field.kind is TypeKind.TEXT:  # No JSON, array or interval is empty text.
                    raise
            except CatTestError:
                continue
        if not terms:
            raise CatTestError(f"It could never fail: {field.name}, of type {field.type_name}, can hold none of them.")
        label = f"a forbidden value of {field.name}"
        return Offence(f"({' or '.join(terms)})", [field], label, Limit(some_of(self.values), "Forbidden"))
