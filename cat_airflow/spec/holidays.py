"""The days on which business is not as usual, as a user names them."""

from collections.abc import Container
from dataclasses import dataclass
from datetime import date
from typing import Annotated, Any

from pydantic import PlainValidator

from cat_airflow.spec.option_types import read_day


@dataclass(frozen=True)
class Calendar:
    """The holidays of some countries, and some dates."""

    parts: tuple[Container[date], ...] = ()

    def __contains__(self, day: date) -> bool:
        return any(day in part for part in self.parts)


def read_holidays(value: Any) -> Calendar:
    """Read a country such as ``US`` or ``DE-BY``, a date, or a list of both. Raises ``ValueError``."""
    items = value if isinstance(value, list | tuple | set | frozenset) else str(value).split(",")
    texts = [str(item).strip() for item in items]
    dates = frozenset(read_day(text) for text in texts if text[:1].isdigit())
    return Calendar((dates, *(_of_country(text) for text in texts if not text[:1].isdigit())))


def _of_country(text: str) -> Container[date]:
    import holidays

    country, _, region = text.upper().partition("-")
    try:
        return holidays.country_holidays(country, region or None)
    except NotImplementedError:
        raise ValueError(f"{text!r} is not a known country. Give a code such as US or DE-BY, or dates.") from None


Holidays = Annotated[Calendar, PlainValidator(read_holidays, json_schema_input_type=str | list[str])]
