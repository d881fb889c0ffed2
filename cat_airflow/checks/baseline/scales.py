"""The kinds of value that have a usual band. Each says how it changes, and how far chance alone can move it."""

from dataclasses import dataclass
from math import asin, cbrt, exp, log, pi, sin, sqrt
from typing import NamedTuple


class Reading(NamedTuple):
    """One day's value, and the number of rows that it rests on."""

    value: float
    rows: int


class Scale:
    """A number that changes by adding."""

    #: A smaller change is never worth an alert.
    least_change = 0.05

    def flattened(self, reading: Reading) -> float:
        """Return a value on the scale where its changes add up."""
        return reading.value

    def restored(self, flat: float) -> float:
        return flat

    def leeway(self, usual: float, rows: int, deviations: float) -> tuple[float, float]:
        """Return the values that are too close to the usual one to matter, or to be told from chance."""
        margin = abs(usual) * self.least_change
        return usual - margin, usual + margin


@dataclass(frozen=True)
class Size(Scale):
    """A positive number that changes by a factor. ``spread`` is the deviation of its logarithm from row to row."""

    spread: float = 0.0
    least_change: float = Scale.least_change

    def flattened(self, reading: Reading) -> float:
        return log(reading.value)

    def restored(self, flat: float) -> float:
        return exp(min(flat, 700))

    def leeway(self, usual: float, rows: int, deviations: float) -> tuple[float, float]:
        factor = max(1 + self.least_change, self.restored(deviations * self.spread / sqrt(max(rows, 1))))
        return usual / factor, usual * factor


@dataclass(frozen=True)
class Count(Scale):
    """A number of rows."""

    least_change: float = 0.15
    #: Whether it is the same nearly every day, so that chance has no part in it.
    is_steady: bool = False

    def flattened(self, reading: Reading) -> float:
        return log(reading.value + 0.5)

    def restored(self, flat: float) -> float:
        return max(exp(min(flat, 40)) - 0.5, 0)

    def leeway(self, usual: float, rows: int, deviations: float) -> tuple[float, float]:
        low, high = (usual, usual) if self.is_steady else _by_chance(usual, deviations)
        return min(low, usual / (1 + self.least_change)), max(high, usual * (1 + self.least_change))


@dataclass(frozen=True)
class Share(Scale):
    """A part of some rows, from 0 to 1. A small share moves in bursts, which its cube root evens out."""

    #: Whether it is usually most of the rows, so that the rest is the small share.
    is_most: bool = False
    #: As an angle. It lets 0% become 0.6%, 1% become 3%, and 50% become 58%.
    least_change = 0.08

    def flattened(self, reading: Reading) -> float:
        return -cbrt(1 - reading.value) if self.is_most else cbrt(reading.value)

    def restored(self, flat: float) -> float:
        small = min(max(-flat if self.is_most else flat, 0), 1) ** 3
        return 1 - small if self.is_most else small

    def leeway(self, usual: float, rows: int, deviations: float) -> tuple[float, float]:
        if usual > 0.5:
            low, high = self.leeway(1 - usual, rows, deviations)
            return 1 - high, 1 - low
        low, high = _by_chance(usual * rows, deviations * sqrt(1 - usual))
        angle = asin(sqrt(usual))
        least, most = sin(max(angle - self.least_change, 0)) ** 2, sin(min(angle + self.least_change, pi / 2)) ** 2
        return min(low / rows, least), min(max(high / rows, most), 1)


def _by_chance(mean: float, deviations: float) -> tuple[float, float]:
    """Return the ends of a count of independent events. To the power of 2/3, such a count is close to normal."""
    mean = max(mean, 0.5)
    reach = deviations * 2 / (3 * sqrt(mean))
    return max(mean * max(1 - reach, 0) ** 1.5 - 1, 0), mean * (1 + reach) ** 1.5 + 0.5
