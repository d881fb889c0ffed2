"""The kinds of value that have a usual band. Each says how it changes, and how far chance alone can move it."""

from dataclasses import dataclass
from math import asin, cbrt, exp, inf, log, pi, sin, sqrt
from typing import ClassVar, NamedTuple

#: Fewer rows than these may all be alike by chance.
_MANY_ROWS = 30

#: It lets a share go from 1% to 15%, from 10% to 34%, and from 30% to 59%.
_FAR_ANGLE = 0.3


class Reading(NamedTuple):
    """One day's value, and the number of rows that it rests on."""

    value: float
    rows: int


class Scale:
    """A number that changes by adding."""

    #: A smaller change is never worth an alert.
    least_change = 0.05
    #: A value may go this many times as far from its level as it has gone twice.
    beyond_the_seen: ClassVar[float] = 3.0
    #: Whether it is steadier where it rests on more rows.
    is_an_average: ClassVar[bool] = True
    #: Lost rows are the commonest fault and the hardest to see, so what shows them has less room below than above.
    downwards: ClassVar[float] = 1.0

    def flattened(self, reading: Reading) -> float:
        """Return a value on the scale where its changes add up."""
        return reading.value

    def restored(self, flat: float) -> float:
        return flat

    def is_an_outage(self, reading: Reading) -> bool:
        """Tell whether a day went as far as a day can, as it does when a load or a whole column fails."""
        return False

    def far_beyond(self, value: float, side: int) -> float:
        """Return what no band passes, however wide, if this is the furthest value on that side that was seen."""
        return side * inf

    def leeway(self, usual: float, rows: int, deviations: float, width: float) -> tuple[float, float]:
        """Return the values that are too close to the usual one to matter, or to be told from chance."""
        margin = abs(usual) * self.least_change * width
        return usual - margin, usual + margin


@dataclass(frozen=True)
class Size(Scale):
    """A positive number that changes by a factor. ``spread`` is the deviation of its logarithm from row to row."""

    spread: float = 0.0
    least_change: float = Scale.least_change

    def flattened(self, reading: Reading) -> float:
        return log(max(reading.value, 1e-300))

    def restored(self, flat: float) -> float:
        return exp(min(flat, 700))

    def leeway(self, usual: float, rows: int, deviations: float, width: float) -> tuple[float, float]:
        factor = max(1 + self.least_change * width, self.restored(deviations * self.spread / sqrt(max(rows, 1))))
        return usual / factor, usual * factor


@dataclass(frozen=True)
class RowsPerValue(Size):
    """A size that falls with the rows that are lost, so that fewer rows do not excuse it."""

    beyond_the_seen, is_an_average, downwards = 1.2, False, 0.8


@dataclass(frozen=True)
class Count(Scale):
    """A number of rows."""

    least_change: float = 0.15
    #: Whether it is the same nearly every day, so that chance has no part in it.
    is_steady: bool = False
    beyond_the_seen, is_an_average, downwards = 1.2, False, 0.8

    def flattened(self, reading: Reading) -> float:
        return log(reading.value + 0.5)

    def restored(self, flat: float) -> float:
        return max(exp(min(flat, 40)) - 0.5, 0)

    def is_an_outage(self, reading: Reading) -> bool:
        return not reading.value

    def leeway(self, usual: float, rows: int, deviations: float, width: float) -> tuple[float, float]:
        factor = 1 + self.least_change * width
        low, high = (usual, usual) if self.is_steady else _by_chance(usual, deviations)
        return min(low, usual / factor), max(high, usual * factor)


@dataclass(frozen=True)
class Share(Scale):
    """A part of some rows, from 0 to 1. A small share moves in bursts, which its cube root evens out."""

    #: Whether it is usually most of the rows, so that the rest is the small share.
    is_most: bool = False
    #: As an angle. It lets 0% become 0.6%, 1% become 3%, and 50% become 58%.
    least_change: float = 0.08
    beyond_the_seen = 1.5

    def flattened(self, reading: Reading) -> float:
        return -cbrt(1 - reading.value) if self.is_most else cbrt(reading.value)

    def restored(self, flat: float) -> float:
        small = min(max(-flat if self.is_most else flat, 0), 1) ** 3
        return 1 - small if self.is_most else small

    def is_an_outage(self, reading: Reading) -> bool:
        return reading.rows >= _MANY_ROWS and reading.value == (0 if self.is_most else 1)

    def far_beyond(self, value: float, side: int) -> float:
        """On the scale of cube roots, a few deviations of a share that comes in bursts would reach to all rows."""
        return sin(min(max(asin(sqrt(value)) + side * _FAR_ANGLE, 0), pi / 2)) ** 2

    def leeway(self, usual: float, rows: int, deviations: float, width: float) -> tuple[float, float]:
        if usual > 0.5:
            low, high = self.leeway(1 - usual, rows, deviations, width)
            return 1 - high, 1 - low
        low, high = _by_chance(usual * rows, deviations * sqrt(1 - usual))
        angle, change = asin(sqrt(usual)), self.least_change * width
        least, most = sin(max(angle - change, 0)) ** 2, sin(min(angle + change, pi / 2)) ** 2
        return min(low / rows, least), min(max(high / rows, most), 1)


def _by_chance(mean: float, deviations: float) -> tuple[float, float]:
    """Return the ends of a count of independent events. To the power of 2/3, such a count is close to normal."""
    mean = max(mean, 0.5)
    reach = deviations * 2 / (3 * sqrt(mean))
    return max(mean * max(1 - reach, 0) ** 1.5 - 1, 0), mean * (1 + reach) ** 1.5 + 0.5
