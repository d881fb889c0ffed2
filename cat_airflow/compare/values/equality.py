"""When two values are equal."""

from collections.abc import Callable, Collection
from contextlib import suppress
from decimal import Decimal
from functools import partial
from typing import Any, NamedTuple
from uuid import UUID

from cat_airflow.reading import parse
from cat_airflow.reading.values import (
    EMPTY_RANGE,
    EXACT,
    NAN,
    NUMBERS,
    TEMPORALS,
    Bits,
    Json,
    Members,
    Range,
    Special,
    Value,
    json_text,
    measure,
)

#: Hashable and sortable. Equal values have the same bucket; the same bucket proves nothing.
Bucket = tuple[Any, ...]
Pairs = Collection[tuple[Value, Any]]

#: JSON holds any other type as a string.
_JSON_SCALARS: dict[type, str] = {bool: "boolean", int: "number", Decimal: "number"}


class Tolerance(NamedTuple):
    amount: Decimal
    percent: bool

    def covers(self, one: Decimal | int, other: Decimal | int) -> bool:
        gap = EXACT.abs(EXACT.subtract(one, other)) if one != other else Decimal(0)
        if not gap.is_finite():
            return False
        if not (self.percent and gap):
            return gap <= self.amount
        return EXACT.multiply(gap, 100) <= EXACT.multiply(self.amount, min(EXACT.abs(one), EXACT.abs(other)))


class ValueRule(NamedTuple):
    """The rule for one pair of columns."""

    ignore_case: bool = False
    tolerance: Tolerance | None = None
    #: Whether text may meet another type here. If not, it never needs reading.
    mixed: bool = True

    def equal(self, one: Value, other: Value) -> bool:
        if one == other:
            return True
        if one is None or other is None:
            return False
        if type(one) is str and type(other) is str:
            return self.ignore_case and one.casefold() == other.casefold()
        one, other = align(one, other)
        types = {type(one), type(other)}
        if types <= NUMBERS:
            return one == other or bool(self.tolerance and bool not in types and self.tolerance.covers(one, other))
        if types <= TEMPORALS:
            return measure(one) == measure(other)
        if types == {tuple}:
            return len(one) == len(other) and all(map(self.equal, one, other))
        if types == {Range}:
            return bool(one.brackets == other.brackets) and self.equal(
                (one.lower, one.upper), (other.lower, other.upper)
            )
        if types == {Members}:
            return self._same_members(one.pairs, other.pairs, self.equal)
        with suppress(ValueError):
            if types == {Json}:
                return _same_json(parse.json_structure(one.text), parse.json_structure(other.text))
            if types == {Json, Members}:
                members, document = (one, other) if type(one) is Members else (other, one)
                return self._same_as_json(members, parse.json_structure(document.text))
        return bool(one == other)

    def _same_members(self, one: Pairs, other: Pairs, same: Callable[[Any, Any], bool]) -> bool:
        """Each member needs a partner of its own. No tolerance applies to a name or a key."""
        names = ValueRule(self.ignore_case)
        unpaired: dict[Bucket, list[tuple[Value, Any]]] = {}
        for name, item in other:
            unpaired.setdefault(names.bucket(name), []).append((name, item))
        for name, item in one:
            candidates = unpaired.get(names.bucket(name), [])
            partners = (at for at, pair in enumerate(candidates) if names.equal(name, pair[0]) and same(item, pair[1]))
            if (at := next(partners, None)) is None:
                return False
            del candidates[at]
        return len(one) == len(other)

    def _same_as_json(self, value: Value, node: Any) -> bool:
        """A part of a struct or a map against a part of a document, in which neither true nor "1" is 1."""
        if type(value) is Json:
            return _same_json(parse.json_structure(value.text), node)
        if type(node) is dict:
            return type(value) is Members and self._same_members(value.pairs, node.items(), self._same_as_json)
        if type(node) is list:
            return type(value) is tuple and len(value) == len(node) and all(map(self._same_as_json, value, node))
        return _JSON_SCALARS.get(type(value)) == _JSON_SCALARS.get(type(node)) and self.equal(value, node)

    def bucket(self, value: Value) -> Bucket:
        kind = type(value)
        if kind is str:
            reading = read_loosely(value) if self.mixed else value
            if type(reading) is not str:
                return self.bucket(reading)
            folded = value.casefold() if self.ignore_case else value
            return ("text", folded) if folded == value else self.bucket(folded)
        if kind in NUMBERS:
            return ("number", 0 if self.tolerance else value)
        if kind in TEMPORALS:
            scale, seconds = measure(value)
            # The text 'infinity' may stand for a number or a date.
            return self.bucket(seconds) if isinstance(seconds, Decimal) and seconds.is_infinite() else (scale, seconds)
        if kind is UUID:
            with suppress(ValueError):  # Without its hyphens, the text of a UUID may read as a number too.
                return self.bucket(parse.number(value.hex))
        if kind is Json:
            try:
                return self.bucket(parse.json_structure(value.text))
            except ValueError:
                return ("text", value.text)
        if kind is tuple or kind is list:
            return ("array", *map(self.bucket, value))
        if kind is dict or kind is Members:
            pairs = value.items() if kind is dict else value.pairs
            return ("object", *sorted((self.bucket(name), self.bucket(item)) for name, item in pairs))
        if kind is Range:  # As an array, because the text [1,5] may stand for either.
            return self.bucket("empty" if value == EMPTY_RANGE else (value.lower, value.upper))
        if kind is Bits:
            return self.bucket(int(value.digits or "0", 2))
        return (kind.__name__,) if value is None or value is NAN else (kind.__name__, value)


def align(one: Value, other: Value) -> tuple[Value, Value]:
    """Read text, and JSON, as the type of the value that it meets. What does not read stays as it is."""
    return read_as(one, other), read_as(other, one)


def _array(text: str) -> Value:
    items = parse.json_structure(text)
    if not isinstance(items, list):
        raise ValueError("not an array")
    return _elements(items)


def _elements(node: Any) -> Value:
    if isinstance(node, list):
        return tuple(map(_elements, node))
    return Json(json_text(node)) if isinstance(node, dict) else node


_READERS: dict[type, Callable[[str], Value]] = {
    **dict.fromkeys((int, Decimal, Special), parse.number),
    **dict.fromkeys(TEMPORALS, parse.temporal),
    bool: parse.boolean,
    UUID: parse.uuid,
    Json: Json,
    tuple: _array,
    Members: Json,
    Range: partial(parse.range_of, str),
}


def read_as(value: Value, model: Value) -> Value:
    """Return the first of the two values that ``align`` gives."""
    if type(value) not in (str, Json, Bits):
        return value
    if type(value) is Bits and value.digits and type(model) in NUMBERS:  # BIT(n) is how MySQL keeps flags.
        return int(value.digits, 2)
    if type(value) is str and type(model) is Bits and len(model.digits) == 1 and value in ("0", "1"):
        return Bits(value)
    with suppress(ValueError):
        if type(value) is str and type(model) in _READERS:
            return _READERS[type(model)](value)
        if type(value) is Json and type(model) in (int, Decimal, tuple):
            return _READERS[type(model)](value.text.strip())
    return value


def read_loosely(text: str) -> Any:
    """Whatever other type this text could be read as, or else the text."""
    start = text.lstrip()[:1]
    if start.isalpha() and len(text.strip()) not in (1, 3, 4, 5, 8, 32, 36):  # t, NaN, null, false, Infinity, a UUID
        return text
    for read in (parse.boolean, parse.temporal, parse.uuid, parse.json_structure, _READERS[Range]):
        with suppress(ValueError):
            reading = read(text)
            return Json(text) if type(reading) is str else text if reading == EMPTY_RANGE else reading
    return text


def _same_json(one: Any, other: Any) -> bool:
    if type(one) is not type(other):
        return False
    if isinstance(one, dict):
        return one.keys() == other.keys() and all(_same_json(item, other[name]) for name, item in one.items())
    if isinstance(one, list):
        return len(one) == len(other) and all(map(_same_json, one, other))
    return bool(one == other)
