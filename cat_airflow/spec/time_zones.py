"""A time zone as a user names it."""

from datetime import UTC, tzinfo
from typing import Annotated, Any
from zoneinfo import ZoneInfo, available_timezones

from pydantic import PlainValidator

from cat_airflow.spec.spelling import did_you_mean


def read_time_zone(value: Any) -> ZoneInfo:
    """Look up a name such as ``Asia/Tokyo``. Raises ``ValueError``."""
    try:
        return ZoneInfo(str(value).strip())
    except (KeyError, ValueError, OSError):
        advice = did_you_mean(str(value), available_timezones()) or " Give a name such as Asia/Tokyo."
        raise ValueError(f"{value!r} is not a time zone.{advice}") from None


def zone_or_utc(value: Any) -> tzinfo:
    """Look up a name that may be missing or wrong. A wrong one is reported where its option is read."""
    try:
        return read_time_zone(value) if value else UTC
    except ValueError:
        return UTC


TimeZone = Annotated[ZoneInfo | None, PlainValidator(read_time_zone, json_schema_input_type=str)]
