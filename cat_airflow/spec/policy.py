"""The options that decide a verdict."""

from datetime import date
from decimal import Decimal
from typing import Annotated

from pydantic import Field, PlainValidator

from cat_airflow.spec.option_types import Allowance, Severity, read_allowance, read_day
from cat_airflow.spec.options import Block, Option, Options

_AS_ALLOWANCE = PlainValidator(read_allowance, json_schema_input_type=int | str)


class Policy(Options):
    """How much may be wrong before a test fails, and whether its failure fails its task."""

    allowed_differences: Annotated[
        Allowance,
        _AS_ALLOWANCE,
        Option("Differences that still pass: 5, or a share such as 0.1%.", Block.EVERYWHERE, python="int | str"),
    ] = Allowance(Decimal(0), percent=False)
    warn_above: Annotated[
        Allowance | None,
        _AS_ALLOWANCE,
        Option(
            "More differences than this, yet no more than are allowed, fail as a warning.",
            Block.EVERYWHERE,
            python="int | str",
        ),
    ] = None
    minimum_rows: Annotated[
        int, Field(ge=0), Option("The test fails if a set, or the checked table, has fewer rows.", Block.EVERYWHERE)
    ] = 0
    severity: Annotated[
        Severity,
        PlainValidator(Severity.read, json_schema_input_type=str),
        Option("error, or warn to report a failure and let the task succeed.", Block.EVERYWHERE),
    ] = Severity.ERROR
    accepted_until: Annotated[
        date | None,
        PlainValidator(read_day, json_schema_input_type=str),
        Option("Through this day, in UTC, a failure is only a warning.", Block.EVERYWHERE, python="date | str"),
    ] = None
    accepted_up_to: Annotated[
        int | None, Field(ge=0), Option("The most differences that Accepted until covers.", Block.EVERYWHERE)
    ] = None

    def covers(self, day: date, differences: int) -> bool:
        """Tell whether a failure with so many differences is accepted on that day."""
        if self.accepted_until is None or day > self.accepted_until:
            return False
        return self.accepted_up_to is None or differences <= self.accepted_up_to
