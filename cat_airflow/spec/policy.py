"""The options that decide a verdict."""

from datetime import date
from decimal import Decimal
from typing import Annotated

from pydantic import Field, PlainValidator

from cat_airflow.spec.option_types import Allowance, Severity, read_allowance, read_day
from cat_airflow.spec.options import Options

_AS_ALLOWANCE = PlainValidator(read_allowance, json_schema_input_type=int | str)


class Policy(Options):
    """How much may be wrong before a test fails, and whether its failure fails its task."""

    allowed_differences: Annotated[Allowance, _AS_ALLOWANCE] = Field(
        Allowance(Decimal(0), percent=False), description="Differences that still pass: 5, or a share such as 0.1%."
    )
    warn_above: Annotated[Allowance | None, _AS_ALLOWANCE] = Field(
        None, description="More differences than this, yet no more than are allowed, fail as a warning."
    )
    minimum_rows: int = Field(0, ge=0, description="A comparison fails if either set has fewer rows.")
    severity: Annotated[Severity, PlainValidator(Severity.read, json_schema_input_type=str)] = Field(
        Severity.ERROR, description="error, or warn to report a failure and let the task succeed."
    )
    accepted_until: Annotated[date | None, PlainValidator(read_day, json_schema_input_type=str)] = Field(
        None, description="Through this day, in UTC, a failure is only a warning."
    )
    accepted_up_to: int | None = Field(None, ge=0, description="The most differences that Accepted until covers.")

    def covers(self, day: date, differences: int) -> bool:
        """Tell whether a failure with so many differences is accepted on that day."""
        if self.accepted_until is None or day > self.accepted_until:
            return False
        return self.accepted_up_to is None or differences <= self.accepted_up_to
