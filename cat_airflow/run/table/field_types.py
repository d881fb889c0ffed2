"""The types of field that several checks have. Each reads the text that was typed, and has a JSON Schema."""

from datetime import date
from decimal import Decimal
from typing import Annotated, Any

from pydantic import Field, PlainValidator

from cat_airflow.run.table.forms import read_names
from cat_airflow.spec.option_types import read_amount, read_day

#: What a file may hold where one value is meant. The loader hands it on as text.
Scalar = str | float | bool | None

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


Name = Annotated[str, PlainValidator(_read_name, json_schema_input_type=Scalar)]
Names = Annotated[tuple[str, ...], PlainValidator(read_names, json_schema_input_type=Scalar | list[Scalar])]
Truth = Annotated[bool, PlainValidator(_read_truth, json_schema_input_type=bool)]
#: A number of percent, written like 30%.
Share = Annotated[Decimal, PlainValidator(_read_share, json_schema_input_type=Annotated[str, Field(pattern="%$")])]
Day = Annotated[
    date | None,
    PlainValidator(read_day, json_schema_input_type=str),
    Field(description="By default, the last whole day before the run was due."),
]
