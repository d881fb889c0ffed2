"""The option by which a table's checks of rows read only the days that need it."""

from collections.abc import Mapping
from datetime import timedelta
from typing import Annotated, Any, NamedTuple

from pydantic import PlainValidator

from cat_airflow.spec.option_types import read_span
from cat_airflow.spec.spelling import did_you_mean, squash

#: So many last days are read on every run.
OPEN_DAYS = 3
_LONGEST_RECHECK = 3660


class Incremental(NamedTuple):
    """The column of days, and within how many days each day is read again."""

    by: str
    recheck: int = 30


def _read(value: Any) -> Incremental | None:
    if isinstance(value, Incremental):
        return value
    if str(value).lower() in ("false", "no"):  # For one table under defaults
        return None
    if not isinstance(value, Mapping):
        raise ValueError("must be a mapping such as {By: day, Recheck: 30d}.")
    given = {squash(str(key)): item for key, item in value.items()}
    for key in value:
        if squash(str(key)) not in Incremental._fields:
            raise ValueError(f"{key!r} is not a known key.{did_you_mean(str(key), ['By', 'Recheck'])}")
    if not (isinstance(by := given.get("by"), str) and by.strip()):
        raise ValueError("needs By, the column of days.")
    if "recheck" not in given:
        return Incremental(by.strip())
    recheck = read_span(given["recheck"], "a Recheck", "7d or 30d")
    if recheck % timedelta(1) or not 1 <= recheck.days <= _LONGEST_RECHECK:
        raise ValueError(f"Recheck must be 1 to {_LONGEST_RECHECK} whole days, such as 30d.")
    return Incremental(by.strip(), recheck.days)


IncrementalSetting = Annotated[
    Incremental | None, PlainValidator(_read, json_schema_input_type=dict[str, str | int] | bool)
]
