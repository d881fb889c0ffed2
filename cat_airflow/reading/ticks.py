"""Dates and times that a driver gives as a count of ticks, which is how they keep their nanoseconds."""

from datetime import date, datetime, timedelta

from cat_airflow.reading import parse
from cat_airflow.reading.values import Value

_EPOCH = datetime(1970, 1, 1)


def day(days: int) -> date:
    """So many days after the start of 1970."""
    return _EPOCH.date() + timedelta(days)


def instant(digits: int, ticks: int) -> Value:
    """So many ticks after the start of 1970 in UTC. A second has ``10 ** digits`` of them."""
    seconds, fraction = divmod(ticks, 10**digits)
    if fraction * 10**6 % 10**digits:
        return parse.moment(f"{_EPOCH + timedelta(seconds=seconds)}.{fraction:0{digits}}")
    return _EPOCH + timedelta(seconds=seconds, microseconds=fraction * 10**6 // 10**digits)


def clock(digits: int, ticks: int) -> Value:
    """A time of day, or a duration."""
    seconds, fraction = divmod(abs(ticks), 10**digits)
    whole = f"{'-' * (ticks < 0)}{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
    return parse.span(f"{whole}.{fraction:0{digits}}" if fraction else whole)
