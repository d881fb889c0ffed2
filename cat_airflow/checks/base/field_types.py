"""The types of field that several checks have. Each reads the text that was typed, and has a JSON Schema."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import date
from decimal import Decimal, InvalidOperation
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

from pydantic import Field, PlainValidator

from cat_airflow.checks.base.forms import read_names
from cat_airflow.spec.option_types import read_amount, read_day
from cat_airflow.spec.spelling import Choice

if TYPE_CHECKING:
    from cat_airflow.checks.table.subject import Subject

#: What a file may hold where one value is meant. The loader hands it on as text.
Scalar = str | float | bool | None
End = TypeVar("End")

_TRUTHS = {"true": True, "yes": True, "false": False, "no": False}


def _read_name(value: Any) -> str:
    if not (isinstance(value, str) and value):
        raise ValueError("must be one name.")
    return value


def _read_truth(value: Any) -> bool:
    if str(value).lower() not in _TRUTHS:
        raise ValueError("must be true or false.")
    return _TRUTHS[value.lower()]


def _read_share(value: Any) -> Decimal:
    if not str(value).endswith("%"):
        raise ValueError(f"{value!r} is not a share. Write it like 30%.")
    return read_amount(value[:-1])


def _read_fraction(value: Any) -> Decimal:
    if (fraction := read_amount(value)) > 1:
        raise ValueError("must be a number from 0 to 1.")
    return fraction


def read_two_ends(value: Any, read: Callable[[str], End]) -> tuple[End | None, End | None]:
    """Read the ends of a range, of which one may be open. Ends that are numbers must be in order."""
    is_pair = isinstance(value, list) and len(value) == 2 and all(isinstance(end, str | None) for end in value)
    if not is_pair or value == [None, None]:
        raise ValueError("must be two ends, such as [0, 100]. One of them may be null.")
    low, high = (None if end is None else read(end) for end in value)
    with suppress(InvalidOperation):
        if Decimal(str(low)) > Decimal(str(high)):
            raise ValueError("the range starts above its end.")
    return low, high


Name = Annotated[str, PlainValidator(_read_name, json_schema_input_type=Scalar)]
Names = Annotated[tuple[str, ...], PlainValidator(read_names, json_schema_input_type=Scalar | list[Scalar])]
Truth = Annotated[bool, PlainValidator(_read_truth, json_schema_input_type=bool)]
#: A number of percent, written like 30%.
Share = Annotated[Decimal, PlainValidator(_read_share, json_schema_input_type=Annotated[str, Field(pattern="%$")])]
Fraction = Annotated[Decimal | None, PlainValidator(_read_fraction, json_schema_input_type=Scalar)]
Day = Annotated[
    date | None,
    PlainValidator(read_day, json_schema_input_type=str),
    Field(description="By default the tested day, as in {{ tested_day }}."),
]


class Collation(Choice):
    """Whether text must be identical to be equal, or need only be equal by the engine's own =."""

    EXACT = "exact"
    ENGINE = "engine"

    def applied_to(self, subject: "Subject") -> "Subject":
        """Return the subject of a check with a table whose values are compared in this way."""
        return subject if self is Collation.EXACT else replace(subject, table=subject.table.by_its_collation())


CollationOption = Annotated[
    Collation,
    PlainValidator(Collation.read, json_schema_input_type=str),
    Field(description="engine compares text as the engine's own = does, which may pass over letter case."),
]
