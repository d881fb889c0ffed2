"""The findings of the checks that compare one day of a table with the days before it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from enum import Enum, IntEnum, auto
from math import ceil, floor
from typing import NamedTuple

from cat_airflow.spec.check_findings.base import ColumnValue, Finding
from cat_airflow.spec.limits import Band

#: How many days a table or a history must go back for a day to be compared with them.
FEWEST_DAYS = 21


@dataclass(frozen=True)
class DayFinding(Finding):
    """What was measured of the tested day."""

    #: ``None`` if the column of days is withheld.
    day: date | None


@dataclass(frozen=True)
class Holiday(DayFinding):
    """The tested day is a holiday, of which only the rows were counted."""


@dataclass(frozen=True)
class ShortBaseline(DayFinding):
    """The table has too few days before the tested one to compare it with."""

    days: int

    @property
    def is_inconclusive(self) -> bool:
        return True


class EarlierDays(Enum):
    """What the days before a day without rows were like."""

    EMPTY_WEEK = auto()
    ONE_DAY_IN_THE_WEEK = auto()
    HOLIDAYS_HAD_ROWS = auto()
    MOST_DAYS_HAD_ROWS = auto()
    WEEKDAY_HAS_ROWS = auto()
    WEEKDAY_IS_EMPTY = auto()


@dataclass(frozen=True)
class EmptyDay(DayFinding):
    """The tested day has no rows, which offends unless its weekday usually has none."""

    earlier: EarlierDays

    @property
    def offending(self) -> int:
        return int(self.earlier is not EarlierDays.WEEKDAY_IS_EMPTY)


@dataclass(frozen=True, kw_only=True)
class DailyVolume(DayFinding):
    """The tested day's number of rows, beside the median of some earlier days."""

    median: float
    #: How many percent of the median it may be away from it.
    within: Decimal
    #: The days that gave the median with their rows, the latest first.
    compared: Sequence[tuple[date, int]]
    #: Whether those are the same weekday of earlier weeks, as opposed to each of the last days.
    is_weekly: bool
    #: How many days in a row before the tested one have no rows either.
    empty_days: int
    zone: str

    @property
    def offending(self) -> int:
        gap = abs((self.rows or 0) - Decimal(self.median))
        return int(gap * 100 > self.within * Decimal(self.median))

    @property
    def measurements(self) -> Mapping[str, float]:
        return {"median_rows": self.median}


@dataclass(frozen=True, kw_only=True)
class NoVolume(DailyVolume):
    """Neither the tested day nor most days before it have rows, so the table seems to be loaded no more."""

    @property
    def offending(self) -> int:
        return 1


class Metric(IntEnum):
    """What is watched of a column. A lower one is more likely to be a cause, and a higher one a symptom."""

    REPEATS = 1
    NULL = 2
    NO_NUMBER = 3
    VARIETY = 4
    VALUE = 5
    ZERO = 6
    NEGATIVE = 7
    LEVEL = 8


@dataclass(frozen=True, kw_only=True)
class Anomaly:
    """One metric of one column that lies outside of its usual band on the tested day."""

    column: str
    metric: Metric
    #: A share of ``rows``, or else the level or the number of distinct values.
    value: float
    rows: int
    band: Band
    #: Whether it was above 0 on hardly any earlier day.
    is_rare: bool
    #: Whether the column's values are withheld.
    is_withheld: bool
    #: Its values on the same weekday in the weeks before, the latest first.
    earlier: Sequence[float]
    #: For ``Metric.VALUE``: the value whose share it is.
    of_value: ColumnValue | None = None


class RowGap(NamedTuple):
    """The value that a day's missing or extra rows have, and the part of those rows that it accounts for."""

    of_value: ColumnValue
    share: float


@dataclass(frozen=True, kw_only=True)
class WatchedDay(DayFinding):
    """The tested day's number of rows beside their usual band, and the anomalies in its columns."""

    band: Band
    #: The rows on the same weekday in the weeks before, the latest first.
    earlier: Sequence[int]
    #: How many columns were compared.
    columns: int
    #: The likeliest cause comes first.
    anomalies: Sequence[Anomaly]
    #: What accounts for an unusual number of rows, if anything does: repeats in a column, or the rows of one value.
    cause_of_rows: Anomaly | RowGap | None = None
    #: Whether its SQL is for all of the day's rows, since none of them is at fault by itself.
    selects_the_whole_day: bool = False

    @property
    def has_usual_rows(self) -> bool:
        return self.band.holds(self.rows or 0)

    @property
    def offending(self) -> int:
        return int(bool(self.anomalies) or not self.has_usual_rows)

    @property
    def measurements(self) -> Mapping[str, float]:
        return {"usual_low": ceil(self.band.low), "usual_high": floor(self.band.high)}
