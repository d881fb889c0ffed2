"""The findings of the checks that compare one day of a table with the days before it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from enum import Enum, IntEnum, auto
from math import ceil, floor
from typing import NamedTuple

from cat_airflow.spec.check_findings.base import ColumnValue, Finding
from cat_airflow.spec.limits import Band, Step

#: How many days a table or a history must go back for a day to be compared with them.
FEWEST_DAYS = 21


@dataclass(frozen=True)
class DayFinding(Finding):
    """What was measured of the tested day."""

    #: ``None`` if the column of days is withheld.
    day: date | None


def _part_above(fewest: float, usual: float) -> float | None:
    return max(1 - max(ceil(fewest), 0) / usual, 0) if usual >= 1 else None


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


@dataclass(frozen=True)
class NothingTrusted(DayFinding):
    """Nearly all days before the tested one offended, and none was accepted, so none can say what is usual."""

    @property
    def offending(self) -> int:
        return 1


class EarlierDays(Enum):
    """What the days before a day without rows were like."""

    EMPTY_WEEK = auto()
    ONE_DAY_IN_THE_WEEK = auto()
    HOLIDAYS_HAD_ROWS = auto()
    MOST_DAYS_HAD_ROWS = auto()
    WEEKDAY_HAS_ROWS = auto()
    WEEKDAY_IS_EMPTY = auto()
    LOAD_IS_DUE = auto()
    BETWEEN_LOADS = auto()


@dataclass(frozen=True)
class EmptyDay(DayFinding):
    """The tested day has no rows, which offends unless such days usually have none."""

    earlier: EarlierDays

    @property
    def offending(self) -> int:
        return int(self.earlier not in (EarlierDays.WEEKDAY_IS_EMPTY, EarlierDays.BETWEEN_LOADS))


class Period(Enum):
    """Which earlier days give a volume's median: each of the last, the same weekday, or those of rare loads."""

    DAYS = auto()
    WEEKS = auto()
    LOADS = auto()


@dataclass(frozen=True, kw_only=True)
class DailyVolume(DayFinding):
    """The tested day's number of rows, beside the median of some earlier days."""

    median: float
    #: How many percent of the median it may be away from it.
    within: Decimal
    #: The days that gave the median with their rows, the latest first.
    compared: Sequence[tuple[date, int]]
    period: Period
    #: How many days in a row before the tested one have no rows either.
    empty_days: int
    zone: str
    #: What the table's own past allows besides, unless ``within`` was asked for.
    band: Band | None = None

    @property
    def is_within(self) -> bool:
        return abs((self.rows or 0) - Decimal(self.median)) * 100 <= self.within * Decimal(self.median)

    @property
    def offending(self) -> int:
        return int(not (self.is_within or (self.band and self.band.holds(self.rows or 0))))

    @property
    def unnoticed_loss(self) -> float | None:
        fewest = self.median * (1 - float(self.within) / 100)
        return _part_above(min(fewest, self.band.low) if self.band else fewest, self.median)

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

    REPEATED_ROWS = auto()
    NULL = auto()
    NO_NUMBER = auto()
    EPOCH = auto()
    EMPTY = auto()
    RARE_VALUE = auto()
    VALUE = auto()
    ZERO = auto()
    COMMONEST = auto()
    REPEATS = auto()
    VARIETY = auto()
    NEGATIVE = auto()
    LEVEL = auto()
    WHOLE = auto()
    PADDED = auto()
    NOT_ASCII = auto()
    LETTERS = auto()
    LOWER_CASE = auto()
    UPPER_CASE = auto()
    DIGITS = auto()
    PUNCTUATION = auto()
    LENGTH = auto()
    HOURS = auto()
    ROWS_PER_VALUE = auto()
    #: The share of timestamps that lie after their row's day. It is not judged, but tells that they come late.
    LATER = auto()

    @property
    def is_a_share(self) -> bool:
        return self not in (Metric.VARIETY, Metric.LEVEL, Metric.LENGTH, Metric.ROWS_PER_VALUE)


def accounts_for_rows(are_too_many: bool) -> tuple[Metric, ...]:
    """Return the metrics whose anomaly tells why a day has too many rows, or else too few."""
    return (Metric.REPEATS, Metric.REPEATED_ROWS) if are_too_many else (Metric.HOURS,)


class GroupLevel(NamedTuple):
    """The one group of rows whose numbers have changed their level, and by what factor."""

    of_value: ColumnValue
    factor: float


@dataclass(frozen=True, kw_only=True)
class Anomaly:
    """One metric of one column, or of whole rows, that lies outside of its usual band on the tested day."""

    column: str
    metric: Metric
    #: A share of ``rows``, or else a size.
    value: float
    rows: int
    band: Band
    #: Whether ``rows`` are a sample of the day's.
    is_estimate: bool
    #: Whether the column's values are withheld.
    is_withheld: bool
    #: Its values on the same weekday in the weeks before, the latest first.
    earlier: Sequence[float]
    #: How many days in a row before the tested one were like it.
    lasts: int = 0
    #: The value, or the hours, whose share it is.
    of_value: ColumnValue | None = None
    group: GroupLevel | None = None


class Copy(NamedTuple):
    """An earlier day that has as many rows as the tested one, and the same values in these columns."""

    day: date | None
    columns: Sequence[str]


class SignalStep(NamedTuple):
    """A change in one metric of a column that has lasted."""

    column: str
    metric: Metric
    step: Step
    is_withheld: bool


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
    #: The greatest comes first.
    anomalies: Sequence[Anomaly]
    gap: RowGap | None = None
    copy: Copy | None = None
    steps: Sequence[SignalStep] = ()
    #: The columns that were not judged, because they seem to be filled in some days later.
    young_columns: Sequence[str] = ()
    #: The band of each column's level.
    levels: Mapping[str, Band] = field(default_factory=dict)
    #: Whether its SQL is for all of the day's rows, since none of them is at fault by itself.
    selects_the_whole_day: bool = False

    @property
    def unnoticed_factors(self) -> Mapping[str, float]:
        return {column: band.widest_factor for column, band in self.levels.items()}

    @property
    def cause_of_rows(self) -> Anomaly | None:
        """The anomaly that accounts for an unusual number of rows, if one does."""
        metrics = () if self.has_usual_rows else accounts_for_rows((self.rows or 0) > self.band.high)
        return next((each for each in self.anomalies[:1] if each.metric in metrics), None)

    @property
    def has_usual_rows(self) -> bool:
        return self.band.holds(self.rows or 0)

    @property
    def offending(self) -> int:
        return int(bool(self.anomalies or self.copy) or not self.has_usual_rows)

    @property
    def unnoticed_loss(self) -> float | None:
        return _part_above(self.band.low, self.band.usual)

    @property
    def measurements(self) -> Mapping[str, float]:
        return {"usual_low": ceil(self.band.low), "usual_high": floor(self.band.high)}
