"""The findings of the check of an aggregate."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from enum import Enum, auto
from typing import NamedTuple

from cat_airflow.spec.check_findings.base import Finding
from cat_airflow.spec.limits import Band, Condition, Margin

#: An aggregate's value. NULL, NaN and infinity are all ``None``.
Number = Decimal | None


class Measured(NamedTuple):
    """An aggregate with its value."""

    #: Its SQL on one line, or what it is called where that cannot be shown.
    name: str
    value: Number
    is_withheld: bool
    #: Whether it has no value because it is NULL.
    is_null: bool = False


class OtherSource(NamedTuple):
    """The table that gives the value which an aggregate must equal, and its connection if that is another."""

    table: str
    conn_id: str


@dataclass(frozen=True)
class MeasureFinding(Finding):
    """An aggregate's value. One that is no finite number always offends, and a subclass says which others do."""

    measured: Measured
    #: The day whose rows it was computed of, if a column of days chose them.
    day: date | None = field(default=None, kw_only=True)

    def admits(self, value: Decimal) -> bool:
        """Tell whether a value lies within the check's limits."""
        return True

    @property
    def limits(self) -> Mapping[str, Number]:
        """The numbers that the value is held to, by their names in charts."""
        return {}

    @property
    def offending(self) -> int:
        value = self.measured.value
        return int(value is None or not self.admits(value))

    @property
    def measurements(self) -> Mapping[str, float]:
        if self.measured.value is None or self.measured.is_withheld:
            return {}
        numbers = {"value": self.measured.value, **self.limits}
        return {name: float(number) for name, number in numbers.items() if number is not None}


@dataclass(frozen=True)
class AgainstRange(MeasureFinding):
    """An aggregate beside a range, whose ends are inside. ``None`` is an open end."""

    low: Number
    high: Number

    def admits(self, value: Decimal) -> bool:
        return (self.low is None or value >= self.low) and (self.high is None or value <= self.high)


@dataclass(frozen=True)
class AgainstCondition(MeasureFinding):
    """An aggregate beside a condition such as ``> 0 and < 100``."""

    condition: Condition
    #: A second one. A value that meets only the first is a warning.
    warn_unless: Condition | None = None
    #: Whether NULL is only a warning.
    null_warns: bool = False

    def admits(self, value: Decimal) -> bool:
        return self.condition.holds(value)

    @property
    def offending(self) -> int:
        return 0 if self.null_warns and self.measured.is_null else super().offending

    @property
    def is_past_warning_limit(self) -> bool:
        value = self.measured.value
        if self.offending:
            return False
        return value is None or bool(self.warn_unless and not self.warn_unless.holds(value))


@dataclass(frozen=True)
class AgainstValue(MeasureFinding):
    """An aggregate beside the value that it must equal."""

    expected: Number
    margin: Margin | None
    source: OtherSource | None = None

    def admits(self, value: Decimal) -> bool:
        if self.expected is None:
            return False
        if value == self.expected:
            return True
        return self.margin is not None and abs(value - self.expected) <= self.margin.around(self.expected)

    @property
    def limits(self) -> Mapping[str, Number]:
        return {"expected": self.expected}


@dataclass(frozen=True, kw_only=True)
class OneSidedGroup(AgainstValue):
    """A group that has rows in only one of the two tables whose aggregates must be equal."""

    is_in_own_table: bool

    def admits(self, value: Decimal) -> bool:
        return False


@dataclass(frozen=True)
class AgainstBaseline(MeasureFinding):
    """An aggregate of one day beside the band that is usual for it."""

    band: Band
    #: Its values on the same weekday in the weeks before, the latest first. A withheld day is ``None``.
    earlier: Sequence[tuple[date | None, float]]
    #: The width that was asked for, in place of the one that the past gives.
    margin: Margin | None = None

    @property
    def unnoticed_factors(self) -> Mapping[str, float]:
        return {self.measured.name: self.band.widest_factor}

    def admits(self, value: Decimal) -> bool:
        return self.band.holds(float(value))

    @property
    def limits(self) -> Mapping[str, Number]:
        return {"usual_low": Decimal(f"{self.band.low:.6g}"), "usual_high": Decimal(f"{self.band.high:.6g}")}


class NoBaseline(Enum):
    """Why an aggregate was not compared with its values on earlier days."""

    HISTORY_IS_DOWN = auto()
    HOLIDAY = auto()
    TOO_FEW_DAYS = auto()
    TOO_FEW_VALUES = auto()


@dataclass(frozen=True)
class WithoutBaseline(MeasureFinding):
    """An aggregate of one day that was not compared with earlier days."""

    reason: NoBaseline
    #: For ``TOO_FEW_DAYS``: how far back the history goes.
    days: int = 0

    @property
    def is_inconclusive(self) -> bool:
        return self.reason is not NoBaseline.HOLIDAY
