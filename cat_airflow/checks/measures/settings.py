"""The settings of a ``Measure``, as a user writes them."""

from decimal import Decimal, InvalidOperation
from typing import Annotated, Any

import pydantic
from pydantic import PlainValidator

from cat_airflow.checks.base.check import Check
from cat_airflow.checks.base.field_types import Day, Name, Names, Scalar, read_two_ends
from cat_airflow.checks.base.forms import Settings
from cat_airflow.spec.limits import Margin
from cat_airflow.spec.option_types import read_amount

Ends = tuple[Decimal | None, Decimal | None]


class Counterpart(Check):
    """The value that a measure must equal. What it leaves out is the same as the measure's, except for ``Where``."""

    form = Settings()

    conn_id: Name = pydantic.Field("", alias="Data source")
    table: Name = ""
    of: Name = ""
    where: Name = ""
    per: Names = ()


class Usual(Check):
    """Where the earlier values of a measure are found: in the table by a column of days, or else in the history."""

    form = Settings()

    by: Name = ""
    day: Day = None


def _read_number(value: Any) -> Decimal:
    try:
        number = Decimal(str(value))
    except InvalidOperation:
        raise ValueError(f"{value!r} is not a number.") from None
    read_amount(number.copy_abs())
    return number


def _read_ends(value: Any) -> Ends:
    return read_two_ends(value, _read_number)


def _read_margin(value: Any) -> Margin:
    text = str(value).strip()
    return Margin(read_amount(text.removesuffix("%")), text.endswith("%"))


def _read_equals(value: Any) -> Counterpart | Decimal:
    return Counterpart.read(value, {}) if isinstance(value, dict) else _read_number(value)


def _read_usual(value: Any) -> Usual:
    return Usual.read({} if str(value).lower() in ("true", "yes") else value, {})


_Mapping = dict[str, Scalar | list[Scalar]]
BetweenSetting = Annotated[Ends | None, PlainValidator(_read_ends, json_schema_input_type=list[Scalar])]
WithinSetting = Annotated[Margin | None, PlainValidator(_read_margin, json_schema_input_type=Scalar)]
EqualsSetting = Annotated[
    Counterpart | Decimal | None, PlainValidator(_read_equals, json_schema_input_type=Scalar | _Mapping)
]
UsualSetting = Annotated[Usual | None, PlainValidator(_read_usual, json_schema_input_type=bool | _Mapping)]
