"""The values that a source may hand on.

They are hashable, and ``==`` between two of them proves them equal. It does not prove the reverse: see
``compare.values.equality``. That is why there is no ``float`` here, whose ``==`` goes by its binary expansion.
"""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import MAX_EMAX, MAX_PREC, MIN_EMIN, Context, Decimal
from enum import Enum
from operator import length_hint
from struct import Struct
from typing import Any, TypeAlias
from uuid import UUID

#: Adds, subtracts and multiplies without rounding.
EXACT = Context(prec=MAX_PREC, Emax=MAX_EMAX, Emin=MIN_EMIN)
DAY = 86400


class Special(Enum):
    NAN = "NaN"


NAN = Special.NAN


@dataclass(frozen=True, slots=True)
class Json:
    text: str

    def __length_hint__(self) -> int:
        return len(self.text)


@dataclass(frozen=True, slots=True)
class Temporal:
    """A date, time or interval that Python's types cannot hold: nanoseconds, months, infinity, a year BC."""

    scale: str  # "instant", "clock", or the name of a scale that only values of the same sort share
    seconds: Decimal
    text: str


@dataclass(frozen=True, slots=True)
class Bits:
    """A bit string. Its length counts."""

    digits: str

    def __length_hint__(self) -> int:
        return len(self.digits)


@dataclass(frozen=True, slots=True)
class Range:
    """An end that is ``None`` is open."""

    lower: "Value"
    upper: "Value"
    #: "[)", "[]", "(]" or "()", or "empty" for a range that holds nothing.
    brackets: str


EMPTY_RANGE = Range(None, None, "empty")


@dataclass(frozen=True, slots=True)
class Members:
    """A struct's fields by name, or a map's values by key. Their order does not count."""

    pairs: tuple[tuple["Value", "Value"], ...]

    @classmethod
    def of(cls, pairs: Iterable[tuple["Value", "Value"]]) -> "Members":
        return cls(tuple(sorted(pairs, key=lambda pair: text_of(pair[0]))))

    def __length_hint__(self) -> int:
        return _size(self.pairs)


def _size(value: "Value") -> int:
    return 70 + (sum(map(_size, value)) if type(value) is tuple else length_hint(value))


#: None, bool, int, Decimal, NAN, str, bytes, date, datetime, time, timedelta, Temporal, UUID, Json, Bits, Range,
#: Members, or a tuple of them. A tuple is an array, or a struct whose fields have no names.
Value: TypeAlias = Any
Row: TypeAlias = tuple[Value, ...]

NUMBERS = frozenset({int, Decimal, bool})
TEMPORALS = frozenset({date, datetime, time, timedelta, Temporal})
#: Python types that are values as they are.
PLAIN = frozenset(
    {type(None), bool, int, str, bytes, date, timedelta, UUID, Json, Temporal, Special, Bits, Range, Members}
)

_SINGLE = Struct("f")


def from_float(number: float) -> Value:
    return NAN if number != number else Decimal(float.__repr__(number))


def from_single(number: float) -> Value:
    """The shortest decimal that a single-precision float stands for: 19.99, not 19.989999771118164."""
    stored = _SINGLE.pack(number)
    (single,) = _SINGLE.unpack(stored)
    for digits in range(1 if abs(single) < 1e-37 else 6, 10):
        short = float(f"{single:.{digits}g}")
        if _SINGLE.pack(short) == stored:
            return from_float(short)
    return from_float(single)


def from_python(value: Any) -> Value:
    """Convert an object that a DB-API driver returned into one of our values."""
    if type(value) in PLAIN:
        return value
    if isinstance(value, float):
        return from_float(value)
    if isinstance(value, Decimal):
        return NAN if value.is_nan() else value
    if isinstance(value, datetime):
        # Two times in one zone are == by their clocks, even in the hour that the zone repeats.
        moment = datetime.combine(value.date(), value.timetz())
        return moment.astimezone(UTC) if moment.tzinfo else moment
    if isinstance(value, time):
        return value
    if isinstance(value, bytes | bytearray | memoryview):
        return bytes(value)
    if isinstance(value, list | tuple):
        return tuple(map(from_python, value))
    if isinstance(value, Mapping):
        return Json(json_text(value))
    if hasattr(value, "tolist"):  # NumPy's arrays and scalars, and array.array
        return from_python(value.tolist())
    return str(value)


def measure(value: Value) -> tuple[str, int | Decimal]:
    """A date, time or interval as exact seconds on its scale. Without a zone it is UTC."""
    if isinstance(value, Temporal):
        return value.scale, value.seconds
    if isinstance(value, timedelta):
        return "clock", _seconds(value.days * DAY + value.seconds, value.microseconds)
    if type(value) is date:
        return "instant", value.toordinal() * DAY
    offset = value.utcoffset()
    clock = value.hour * 3600 + value.minute * 60 + value.second - (int(offset.total_seconds()) if offset else 0)
    if isinstance(value, time):
        return "clock", _seconds(clock % DAY, value.microsecond)
    return "instant", _seconds(value.toordinal() * DAY + clock, value.microsecond)


def _seconds(whole: int, microseconds: int) -> int | Decimal:
    return EXACT.scaleb(whole * 1_000_000 + microseconds, -6) if microseconds else whole


def text_of(value: Value) -> str:
    """The whole value as plain text. Dates are ISO."""
    if isinstance(value, str):
        return value
    if value is None:
        return "NULL"
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, Decimal):
        return f"{value:f}" if abs(value.adjusted()) < 70 else str(value)
    if isinstance(value, Json | Temporal):
        return value.text
    if isinstance(value, bytes):
        return f"0x{value.hex()}"
    if isinstance(value, Bits):
        return f"b'{value.digits}'"
    if isinstance(value, Range):
        ends = ",".join("" if end is None else text_of(end) for end in (value.lower, value.upper))
        return "empty" if value == EMPTY_RANGE else ends.join(value.brackets)
    if isinstance(value, tuple | Members):
        return json_text(value)
    if isinstance(value, timedelta):
        minutes, seconds = divmod(abs(value) // timedelta(seconds=1), 60)
        fraction = f".{abs(value).microseconds:06}" if value.microseconds else ""
        return f"{'-' if value < timedelta(0) else ''}{minutes // 60:02}:{minutes % 60:02}:{seconds:02}{fraction}"
    return "NaN" if value is NAN else str(value)


def json_text(node: Any) -> str:
    """A structure as JSON with sorted keys. ``json.dumps`` would round its decimals."""
    if isinstance(node, Mapping | Members):
        pairs = node.pairs if isinstance(node, Members) else node.items()
        members = sorted((json_text(text_of(name)), json_text(item)) for name, item in pairs)
        return "{" + ", ".join(f"{name}: {item}" for name, item in members) + "}"
    if isinstance(node, list | tuple):
        return "[" + ", ".join(map(json_text, node)) + "]"
    value = from_python(node)
    if value is None:
        return "null"
    if type(value) in NUMBERS or type(value) in (Json, Special, tuple):
        return text_of(value)
    return json.dumps(text_of(value), ensure_ascii=False)
