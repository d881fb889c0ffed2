"""The check that a number goes in steps."""

from decimal import Decimal
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import PlainValidator

from cat_airflow.checks.base.field_types import Scalar
from cat_airflow.checks.base.forms import ByColumn
from cat_airflow.checks.base.row_check import ColumnCheck, Offence, RowCheck
from cat_airflow.checks.table import literals
from cat_airflow.engines.dialect import TypeKind
from cat_airflow.engines.predicates import NUMBERS
from cat_airflow.spec.check_findings.rows import Limit
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.option_types import read_amount

if TYPE_CHECKING:
    from cat_airflow.checks.table.subject import Subject


def _read_step(value: Any) -> Decimal:
    if not (step := read_amount(value)):
        raise ValueError("must be above 0.")
    return step


class MultipleOf(RowCheck, ColumnCheck):
    """Each value of a column is a whole multiple of its step, such as 5 or 0.01."""

    key = "Multiple of"
    form = ByColumn("step")

    step: Annotated[Decimal, PlainValidator(_read_step, json_schema_input_type=Scalar)]

    @property
    def claim(self) -> str:
        return f"{self.column} is a multiple of its step"

    def offence(self, subject: "Subject") -> Offence:
        table, predicates = subject.table, subject.table.predicates
        field = literals.as_its_values(table, table.field(self.column), ["0"])
        if field.kind not in NUMBERS:
            raise CatTestError(f"It needs a number, and {field.name} is of type {field.type_name}.")
        is_whole = field.kind is TypeKind.INTEGER and self.step == int(self.step)
        if is_whole or (field.kind is not TypeKind.FLOAT and table.dialect.enforces_types):
            condition = f"{predicates.remainder.format(field.sql, predicates.literal(self.step, field))} <> 0"
        else:  # A float is as near to a multiple as its digits allow.
            steps = f"({predicates.as_float.format(field.sql)} / {predicates.literal(float(self.step), field)})"
            slack = "2e-7" if table.dialect.is_single(field.type_name) else "1e-15"
            condition = f"abs({steps} - {predicates.rounded.format(steps)}) > {slack} * abs({steps})"
        label = f"a value of {field.name} that is no multiple of its step"
        return Offence(
            literals.or_unordered(table, field, condition), [field], label, Limit(f"{self.step:f}", "The step")
        )
