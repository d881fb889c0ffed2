"""Text becomes values: both what engines print and what users keep in text columns. Bad text raises ``ValueError``.

The readers of PostgreSQL's arrays, records, ranges and maps take the parsers of their parts.
"""

import json
import re
from collections.abc import Callable, Sequence
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any
from uuid import UUID

from cat_airflow.reading.values import (
    DAY,
    EMPTY_RANGE,
    EXACT,
    NAN,
    Members,
    Range,
    Temporal,
    Value,
    from_float,
    from_single,
)

_FLAGS = re.ASCII | re.IGNORECASE
_NUMBER = re.compile(r"[+-]?(?:(?:(?:0|[1-9]\d*)(?:\.\d*)?|\.\d+)(?:e[+-]?\d{1,4})?|inf(?:inity)?)|nan", _FLAGS)
_UUID = re.compile(r"[\da-f]{8}(-?)[\da-f]{4}\1[\da-f]{4}\1[\da-f]{4}\1[\da-f]{12}", _FLAGS)
_CLOCK = r"(?P<hour>\d{1,12}):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:\.\d+)?))?"
_ZONE = r"(?P<zone> ?(?:z|utc|(?P<sign>[+-])(?P<zh>\d\d)(?::?(?P<zm>\d\d)(?::(?P<zs>\d\d))?)?))?"
_MOMENT = re.compile(
    rf"(?P<year>\d{{4,7}})-(?P<month>\d\d)-(?P<day>\d\d)(?P<bc> \(bc\))?(?:[t ]{_CLOCK}{_ZONE})?(?P<bc2> bc)?", _FLAGS
)
_COMMON_MOMENT = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d:\d\d(?:\.\d{1,6})?(?:\+00)?)?", re.ASCII)
_SPAN = re.compile(
    r"(?=.)(?:(?P<years>[+-]?\d+) years? ?)?(?:(?P<months>[+-]?\d+) mon(?:th)?s? ?)?(?:(?P<days>[+-]?\d+) days? ?)?"
    rf"(?:(?P<minus>[+-])?{_CLOCK}{_ZONE})?",
    _FLAGS,
)
_DAYS_IN_400_YEARS = 146097
BOOLEANS = {"true": True, "t": True, "false": False, "f": False}
Parser = Callable[[str], Value]
_QUOTED = r'"(?:[^"\\]|\\.|"")*"'
_END = rf'{_QUOTED}|[^,"()\[\]]*'
_ARRAY_TOKEN = re.compile(rf"[{{}}]|{_QUOTED}|[^,{{}}]+", re.DOTALL)
_FIELD = re.compile(rf"[(,]({_QUOTED}|[^,)]*)", re.DOTALL)
_RANGE = re.compile(rf"([\[(])({_END}),({_END})([\])])", re.DOTALL)
_ENTRY = re.compile(rf"({_QUOTED})=>({_QUOTED}|NULL)", re.DOTALL)
_ESCAPE = re.compile(r'\\(.)|"(")', re.DOTALL)


def number(text: str) -> Value:
    """A number as a person would accept it: ``007`` is a code, and ``1_000`` or `` 7`` is text."""
    if not _NUMBER.fullmatch(text):
        raise ValueError("not a number")
    return decimal(text)


def decimal(text: str) -> Value:
    value = Decimal(text)
    return NAN if value.is_nan() else value


def double(text: str) -> Value:
    return from_float(float(text))


def single(text: str) -> Value:
    return from_single(float(text))


def boolean(text: str) -> Value:
    truth = BOOLEANS.get(text.lower())
    return number(text) if truth is None else truth


def flag(text: str) -> bool:
    """A boolean as an engine prints it."""
    return text in ("1", "t", "true")


def uuid(text: str) -> UUID:
    if not _UUID.fullmatch(text):
        raise ValueError("not a UUID")
    return UUID(text)


def moment(text: str) -> Value:
    """A date or a timestamp."""
    if _COMMON_MOMENT.fullmatch(text):
        try:
            return date.fromisoformat(text) if len(text) == 10 else datetime.fromisoformat(text)
        except ValueError:
            pass
    if text.lower() in ("infinity", "-infinity"):
        return Temporal("instant", Decimal(text), text)
    parts = _MOMENT.fullmatch(text)
    if not parts or int(parts["hour"] or 0) > 24:
        raise ValueError("not a date")
    year = 1 - int(parts["year"]) if parts["bc"] or parts["bc2"] else int(parts["year"])
    cycles, year_in_cycle = divmod(year - 1, 400)
    seconds = EXACT.subtract(_clock_seconds(parts), _zone_seconds(parts))
    try:
        days = date(year_in_cycle + 1, int(parts["month"]), int(parts["day"])).toordinal()
    except ValueError:  # MySQL stores 0000-00-00, 2031-00-00 and 2031-02-31.
        return Temporal(f"invalid {text[:10]}", seconds, text)
    return Temporal("instant", EXACT.add((days + cycles * _DAYS_IN_400_YEARS) * DAY, seconds), text)


def span(text: str) -> Value:
    """A time of day or an interval. A month is not a number of days, so it makes a scale of its own."""
    parts = _SPAN.fullmatch(text)
    if not parts:
        if text.lower() in ("infinity", "-infinity"):
            return Temporal("clock", Decimal(text), text)
        raise ValueError("not a time")
    if len(text) == 8 and text[2] == ":" == text[5] and "00" <= text[:2] < "24":
        return time.fromisoformat(text)
    seconds = _clock_seconds(parts)
    if parts["zone"]:
        seconds = EXACT.remainder(EXACT.add(seconds, DAY - _zone_seconds(parts)), DAY)
    seconds = EXACT.add(int(parts["days"] or 0) * DAY, seconds.copy_negate() if parts["minus"] == "-" else seconds)
    months = int(parts["years"] or 0) * 12 + int(parts["months"] or 0)
    return Temporal(f"{months} months" if months else "clock", seconds, text)


def sql_interval(text: str) -> Value:
    """An interval in the standard's form: years and months as 1-2, or days and a time as 3 04:05:06.7."""
    sign, unsigned = "-" * text.startswith("-"), text.lstrip("+-")
    if " " in unsigned:
        days, clock = unsigned.split()
        return span(f"{sign}{int(days)} days {sign}{clock}")
    years, months = map(int, unsigned.split("-"))
    return span(f"{sign}{years} years {sign}{months} months")


def signed_moment(text: str) -> Value:
    """A date or a timestamp whose year may have a sign, as in ISO 8601, where the year 0 is 1 BC."""
    if not text.startswith("-"):
        return moment(text.removeprefix("+"))
    year, rest = text[1:].split("-", 1)
    return moment(f"{int(year) + 1:04}-{rest} BC")


def temporal(text: str) -> Value:
    try:
        return moment(text)
    except ValueError:
        return span(text)


def _clock_seconds(parts: re.Match[str]) -> Decimal:
    return EXACT.add(int(parts["hour"] or 0) * 3600 + int(parts["minute"] or 0) * 60, Decimal(parts["second"] or 0))


def _zone_seconds(parts: re.Match[str]) -> int:
    seconds = int(parts["zh"] or 0) * 3600 + int(parts["zm"] or 0) * 60 + int(parts["zs"] or 0)
    return -seconds if parts["sign"] == "-" else seconds


def json_structure(text: str) -> Any:
    """Dicts, lists and scalars, with every number exact."""
    try:
        return json.loads(text, parse_float=Decimal, parse_int=Decimal, parse_constant=decimal)
    except (RecursionError, ArithmeticError):
        raise ValueError("JSON beyond what can be read") from None


def array_of(parse_item: Parser, text: str) -> Value:
    open_arrays: list[list[Value]] = [[]]
    for token in _ARRAY_TOKEN.findall(text, text.index("{")):
        if token == "{":
            open_arrays.append([])
        elif token == "}":
            finished = tuple(open_arrays.pop())
            open_arrays[-1].append(finished)
        else:
            open_arrays[-1].append(_part(parse_item, token, null="NULL"))
    return open_arrays[0][0]


def record_of(fields: Sequence[tuple[str, Parser]], text: str) -> Members:
    tokens = _FIELD.findall(text) if fields else []
    return Members.of((name, _part(parse, token)) for (name, parse), token in zip(fields, tokens, strict=True))


def range_of(parse_end: Parser, text: str) -> Range:
    if text == "empty":
        return EMPTY_RANGE
    if not (parts := _RANGE.fullmatch(text)):
        raise ValueError("not a range")
    return Range(_part(parse_end, parts[2]), _part(parse_end, parts[3]), parts[1] + parts[4])


def ranges_of(parse_range: Parser, text: str) -> Value:
    return tuple(parse_range(found[0]) for found in _RANGE.finditer(text))


def text_map(text: str) -> Members:
    return Members.of((_part(str, key), _part(str, item, null="NULL")) for key, item in _ENTRY.findall(text))


def _part(parse: Parser, token: str, null: str = "") -> Value:
    if token.startswith('"'):
        return parse(_ESCAPE.sub(lambda match: match[1] or match[2], token[1:-1]))
    return None if token == null else parse(token)
