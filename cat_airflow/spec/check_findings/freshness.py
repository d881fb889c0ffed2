"""The findings of the check that a column's newest value is recent."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from math import isfinite
from typing import NamedTuple

from cat_airflow.spec.check_findings.base import Finding


class AssumedZone(NamedTuple):
    """The time zone in which values that have none were read."""

    name: str
    is_of_dates: bool = False
    is_end_of_day: bool = False


class Cutoff(NamedTuple):
    """The earliest moment that counts as fresh by the database's own clock, and how many rows reach it."""

    moment: str
    recent_rows: int


@dataclass(frozen=True, kw_only=True)
class Freshness(Finding):
    """What was read of a column whose newest value is to be recent."""

    column: str
    #: The moment from which ages are measured, if it is not now.
    as_of: datetime | None = None
    #: How many values lie after that moment.
    later: int = 0
    #: Whether a query of the user's gave the newest value, in place of the table's rows.
    is_from_query: bool = False


@dataclass(frozen=True, kw_only=True)
class NoNewestValue(Freshness):
    """The column has no value that counts: it is NULL, or there are no rows, or all values lie in the future."""

    @property
    def offending(self) -> int:
        return 1


@dataclass(frozen=True, kw_only=True)
class FutureValues(Freshness):
    """The column has values in the future, and the check counts those as fresh."""


@dataclass(frozen=True, kw_only=True)
class NewestValue(Freshness):
    """The column's newest value and its age, beside the age that is allowed."""

    newest: str
    #: In seconds, and never below 0.
    age: float
    limit: timedelta
    warn_after: timedelta | None = None
    is_withheld: bool = False
    assumed_zone: AssumedZone | None = None
    cutoff: Cutoff | None = None

    @property
    def offending(self) -> int:
        if self.cutoff:
            return int(not self.cutoff.recent_rows)
        return int(self.age > self.limit.total_seconds())

    @property
    def is_past_warning_limit(self) -> bool:
        if self.warn_after is None:
            return False
        return self.warn_after.total_seconds() < self.age <= self.limit.total_seconds()

    @property
    def shows_age(self) -> bool:
        """Whether the age may be told. That of a withheld value would give the value away."""
        return not self.is_withheld and isfinite(self.age)

    @property
    def measurements(self) -> Mapping[str, float]:
        return {"age_seconds": round(self.age, 3)} if self.shows_age else {}
