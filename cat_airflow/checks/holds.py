"""The check that a condition in SQL is never false."""

from typing import TYPE_CHECKING, Annotated, Any

from pydantic import PlainValidator

from cat_airflow.checks.base.field_types import Scalar
from cat_airflow.checks.base.forms import OneValue
from cat_airflow.checks.base.row_check import Offence, RowCheck
from cat_airflow.checks.table.rows import bracketed
from cat_airflow.spec.errors import CatTestError

if TYPE_CHECKING:
    from cat_airflow.checks.table.subject import Subject


def _read_condition(value: Any) -> str:
    if not (isinstance(value, str) and value.strip()):
        raise ValueError("must be one condition in SQL, such as shipped_at >= ordered_at.")
    return value


class Holds(RowCheck):
    """This condition in SQL is false for no row."""

    key = "Holds"
    form = OneValue("condition")
    sql_fields = ("condition",)

    condition: Annotated[str, PlainValidator(_read_condition, json_schema_input_type=Scalar)]

    @property
    def claim(self) -> str:
        return "the condition holds"

    @property
    def open_claim(self) -> str:
        return " ".join(self.condition.split())

    def offence(self, subject: "Subject") -> Offence:
        if subject.table.is_aggregate(self.condition):
            raise CatTestError("Holds is about each row, and this has an aggregate. Use Measure: {Of: …, Between: …}.")
        named = subject.table.fields_in(self.condition)
        return Offence(f"not {bracketed(self.condition)}", named, "values for which the condition is false")
