"""Dates and times that a driver gives as a count of ticks, which is how they keep their nanoseconds."""

from datetime import date, datetime, timedelta

from cat_airflow.reading import parse
from cat_airflow.reading.values import Value

_EPOCH = datetime(1970, 1, 1)
_FIRST_SECOND, _LAST_SECOND = -62_135_596_800, 253_402_300_799
_SECONDS_IN_400_YEARS = 146_097 * 86_400


def day(days: int) -> date:
    """So many days after the start of 1970."""
    return _EPOCH.date() + timedelta(days)


def instant(digits: int, ticks: int) -> Value:
    """So many ticks after the start of 1970 in UTC. A second has ``10 ** digits`` of them."""
    seconds, fraction = divmod(ticks, 10**digits)
    if not _FIRST_SECOND <= seconds <= _LAST_SECOND:
        return _far_instant(seconds, f"{fraction:0{digits}}")
    if fraction * 10**6 % 10**digits:
        return parse.moment(f"{_EPOCH + timedelta(seconds=seconds)}.{fraction:0{digits}}")
    return _EPOCH + timedelta(seconds=seconds, microseconds=fraction * 10**6 // 10**digits)


def _far_instant(seconds: int, fraction: str) -> Value:
    """Python has no such year, and the calendar repeats every 400."""
    cycles, rest = divmod(seconds, _SECONDS_IN_400_YEARS)
    alike = _EPOCH + timedelta(seconds=rest)
    year = alike.year + 400 * cycles
    return parse.signed_moment(f"{'-' * (year < 1)}{abs(year):04}-{alike:%m-%d %H:%M:%S}.{fraction}")


def clock(digits: int, ticks: int) -> Value:
    """A time of day, or a duration."""
    seconds, fraction = divmod(abs(ticks), 10**digits)
    whole = f"{'-' * (ticks < 0)}{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
    return parse.span(f"{whole}.{fraction:0{digits}}" if fraction else whole)
