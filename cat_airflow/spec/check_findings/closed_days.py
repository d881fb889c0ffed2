"""The findings of the check that closed days do not change."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import NamedTuple

from cat_airflow.spec.check_findings.base import Finding


class ChangedColumn(NamedTuple):
    """A column that has other values on a day than it had."""

    name: str
    #: Its sum then and now, if it holds numbers that may be shown and that sum has moved.
    sums: tuple[Decimal, Decimal] | None = None


class ChangedDay(NamedTuple):
    """A closed day that is not as it was. One that has appeared had no rows, and one that has gone has none."""

    #: ``None`` if the column of days is withheld.
    day: date | None
    rows_before: int
    rows: int
    columns: Sequence[ChangedColumn] = ()
    #: Whether each column has the values that it had, but in other rows. It was then one of ``columns``, if any.
    is_swap: bool = False


@dataclass(frozen=True, kw_only=True)
class ClosedDays(Finding):
    """The closed days of a table beside what the history has kept of them."""

    #: The last day that is closed.
    through: date
    #: How many days were compared, and how many were kept for the first time.
    compared: int = 0
    added: int = 0
    #: The earliest first
    changed: Sequence[ChangedDay] = ()
    dropped_columns: Sequence[str] = ()
    #: Whether some of what was kept could not be read, so that days went uncompared.
    is_damaged: bool = False

    @property
    def offending(self) -> int:
        return int(bool(self.extent))

    @property
    def extent(self) -> int:
        return len(self.changed) + len(self.dropped_columns)

    @property
    def awaits_acceptance(self) -> bool:
        return bool(self.offending)

    @property
    def is_inconclusive(self) -> bool:
        return not self.offending and (self.is_damaged or not self.compared)

    @property
    def measurements(self) -> Mapping[str, float]:
        return {"closed_days": self.compared + self.added, "changed_days": len(self.changed)}


@dataclass(frozen=True)
class NothingKept(Finding):
    """The history is down, so no day could be compared."""

    @property
    def is_inconclusive(self) -> bool:
        return True
