"""The limits that a check can set for one number: a condition, a margin around a value, or a usual band."""

import operator
import re
from datetime import date
from decimal import Decimal
from math import inf
from typing import Annotated, Any, NamedTuple

from pydantic import PlainValidator

_SIGNS = {
    "=": (operator.eq, "exactly"),
    "!=": (operator.ne, "not"),
    "<": (operator.lt, "below"),
    "<=": (operator.le, "at most"),
    ">": (operator.gt, "above"),
    ">=": (operator.ge, "at least"),
}
_TERM = re.compile(r"\s*([<>!]=|[<>=])\s*(-?\d+(?:\.\d+)?(?:e[-+]?\d{1,3})?)\s*(%?)\s*", re.ASCII | re.IGNORECASE)


class Condition(NamedTuple):
    """A condition on one number, such as ``> 0 and < 100``."""

    #: It holds if all terms of one of these do. A term is a sign and a number.
    choices: tuple[tuple[tuple[str, Decimal], ...], ...]
    #: Whether its numbers are percent.
    is_share: bool

    def holds(self, number: Decimal) -> bool:
        return any(all(_SIGNS[sign][0](number, limit) for sign, limit in terms) for terms in self.choices)

    def sql(self, number: str) -> str:
        """Return it as SQL about an expression."""
        choices = []
        for terms in self.choices:
            choices.append(" and ".join(f"{number} {sign.replace('!=', '<>')} {limit:f}" for sign, limit in terms))
        return " or ".join(choices)

    def __str__(self) -> str:
        unit = "%" * self.is_share
        worded = []
        for terms in self.choices:
            worded.append(" and ".join(f"{_SIGNS[sign][1]} {limit:f}{unit}" for sign, limit in terms))
        return " or ".join(worded)


def read_condition(value: Any) -> Condition:
    """Read terms such as ``< 5`` that are joined by "and" and "or", or raise ``ValueError``."""
    choices, units = [], set()
    for choice in str(value).split(" or "):
        terms = []
        for written in choice.split(" and "):
            if not (term := _TERM.fullmatch(written)):
                raise ValueError(f"{value!r} is not a condition. Write it like '< 100', '!= 0' or '> 0 and < 5'.")
            terms.append((term[1], Decimal(term[2])))
            units.add(term[3])
        choices.append(tuple(terms))
    if len(units) > 1:
        raise ValueError("either all of its numbers are shares, or none is.")
    return Condition(tuple(choices), "%" in units)


ConditionSetting = Annotated[Condition, PlainValidator(read_condition, json_schema_input_type=str)]


class Margin(NamedTuple):
    """How far a value may be from another: an amount, or a number of percent of the other."""

    amount: Decimal
    is_share: bool

    def around(self, value: Decimal) -> Decimal:
        return abs(value) * self.amount / 100 if self.is_share else self.amount

    def __str__(self) -> str:
        return f"{self.amount:f}{'%' if self.is_share else ''}"


class Step(NamedTuple):
    """A change of level that has lasted, and so is taken as usual."""

    since: date
    before: float
    after: float


class Band(NamedTuple):
    """The values that pass for usual, and the likeliest among them."""

    low: float
    usual: float
    high: float
    #: The lowest and the highest value of comparable earlier days. Only these are ever called usual in a message.
    seen: tuple[float, float] = (0, 0)
    #: Set if the tested day's value is usual only by a recent change of level.
    step: Step | None = None

    @property
    def widest_factor(self) -> float:
        """By what factor a value may lie from the usual one."""
        nearest, furthest = sorted((abs(self.low), abs(self.high)))
        if self.low <= 0 <= self.high:
            return inf
        return max(furthest / abs(self.usual), abs(self.usual) / nearest)

    def holds(self, value: float) -> bool:
        return self.low <= value <= self.high
