"""The loads of a table that gets its rows only every few weeks."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import pairwise

from cat_airflow.checks.baseline.band import WEEK

#: One load may take so many days in a row, and a monthly one may come so many days late for a weekend.
_LONGEST_LOAD = _GRACE_DAYS = 3
_SHORTEST_MONTH, _FRIDAY = 28, 4


@dataclass(frozen=True)
class RareLoads:
    """The days with rows of such a table, up to and with the tested one."""

    days: tuple[date, ...]

    @classmethod
    def of(cls, counts: Mapping[date, int]) -> "RareLoads | None":
        """Return the loads if there are several, and more than a week lies between each and the next."""
        days = sorted(day for day, rows in counts.items() if rows)
        starts = [day for at, day in enumerate(days) if not at or (day - days[at - 1]).days > WEEK]
        is_rare = all(any(0 <= (day - start).days < _LONGEST_LOAD for start in starts) for day in days)
        return cls(tuple(days)) if is_rare and len(starts) > 1 else None

    @property
    def interval(self) -> int:
        """The longest time from one load to the next, in days."""
        return max((later - earlier).days for earlier, later in pairwise(self.days))

    def is_due(self, day: date) -> bool:
        """Tell whether a load should have come by the end of a day that has none."""
        waited = (day - self.days[-1]).days
        if self.interval < _SHORTEST_MONTH:
            return waited >= self.interval
        loads_at_weekends = any(each.weekday() > _FRIDAY for each in self.days)
        is_its_day = len({each.day for each in (day, *self.days)}) == 1 or all(map(_ends_a_month, (day, *self.days)))
        if is_its_day and (day.weekday() <= _FRIDAY or loads_at_weekends):
            return True
        return waited > max(self.interval, _SHORTEST_MONTH + _GRACE_DAYS) + _GRACE_DAYS


def _ends_a_month(day: date) -> bool:
    return (day + timedelta(1)).day == 1
