"""The check of how many characters a text has."""

from typing import TYPE_CHECKING, Annotated, Any

from pydantic import PlainValidator

from cat_airflow.checks.base.field_types import Scalar
from cat_airflow.checks.base.forms import ByColumn
from cat_airflow.checks.base.row_check import ColumnCheck, Offence, RowCheck, text_field
from cat_airflow.spec.check_findings.rows import Limit
from cat_airflow.spec.expectations import RowCount
from cat_airflow.spec.option_types import read_row_count

if TYPE_CHECKING:
    from cat_airflow.checks.table.subject import Subject


def _read_lengths(value: Any) -> RowCount:
    try:
        return read_row_count(value)
    except ValueError:
        raise ValueError("must be a number of characters, or the fewest and the most, such as [3, 14].") from None


class Length(RowCheck, ColumnCheck):
    """Each value of a column has so many characters, or a number between two ends. null is an open end."""

    key = "Length"
    form = ByColumn("lengths")

    lengths: Annotated[RowCount, PlainValidator(_read_lengths, json_schema_input_type=Scalar | list[Scalar])]

    @property
    def claim(self) -> str:
        return f"{self.column} has the right length"

    def offence(self, subject: "Subject") -> Offence:
        field, (fewest, most) = text_field(subject, self.column, "A length"), self.lengths
        length = subject.table.predicates.length(field)
        terms, expected = [f"{length} < {fewest or 0}"], [f"at least {fewest}"] if fewest else []
        if most is not None:
            terms.append(f"{length} > {most}")
            expected.append(f"at most {most}")
        label = f"a value of {field.name} that is too short or too long"
        return Offence(f"({' or '.join(terms)})", [field], label, Limit(f"{' and '.join(expected)} characters"))
