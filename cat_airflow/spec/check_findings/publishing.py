"""The findings of a publish: what it did to its table, or why it did nothing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

from cat_airflow.spec.check_findings.base import Finding


class RowChanges(NamedTuple):
    """How many of a table's rows a publish touches."""

    #: The rows that the staged ones take the place of: those of ``where`` or, in a merge, those with their keys.
    replaced: int
    added: int
    changed: int
    removed: int
    rejected: int = 0
    #: Whether a key has paired old rows with new ones. If not, all are removed and added.
    is_paired: bool = False


class Obstacle(Enum):
    """Why nothing was published. Each value is the cause that alerts and acceptances know it by."""

    CHECKS = "a check did not pass"
    UNKNOWN_COLUMNS = "staged has columns that the table lacks"
    MISFITS = "values that the table would not hold as they are"
    OUTSIDE = "staged rows lie outside of where"
    TOUCHES_OUTSIDE = "rows outside of where would be changed"
    NULL_KEY = "a key is NULL"
    REPEATED_KEY = "a key repeats"
    AMBIGUOUS_KEY = "a key repeats in the table"
    REJECTS = "too many rows were rejected"
    EMPTIED = "no rows would be left"
    CASCADE = "other rows refer to rows that would go"
    REFUSED = "the database refused the rows"


@dataclass(frozen=True, kw_only=True)
class Publication(Finding):
    """What became of the staged rows."""

    table: str
    staged: str
    #: ``None`` if it stopped before it could tell.
    changes: RowChanges | None = None
    is_dry_run: bool = False
    rejects_table: str = ""
    #: ``None`` if the rows were published, or would have been.
    obstacle: Obstacle | None = None
    #: How many rows, or checks, are in the way, and the columns, tables or checks that they belong to.
    count: int = 0
    names: Sequence[str] = ()
    #: The database's own words, or the limit that was passed.
    detail: str = ""
    #: How many checks it did not get as far as.
    not_run: int = 0

    @property
    def offending(self) -> int:
        return int(self.obstacle is not None)

    @property
    def extent(self) -> int:
        return self.count

    @property
    def measurements(self) -> Mapping[str, float]:
        if self.obstacle or not (changes := self.changes):
            return {}
        return {name: getattr(changes, name) for name in ("added", "changed", "removed", "rejected")}


@dataclass(frozen=True, kw_only=True)
class LimitedChanges(Finding):
    """The rows that a publish would add, remove and change, beside the most that it may."""

    changes: RowChanges
    #: By the name of a field of ``changes``.
    limits: Mapping[str, int]

    @property
    def excesses(self) -> dict[str, int]:
        counts = self.changes._asdict()
        return {name: counts[name] - most for name, most in self.limits.items() if counts[name] > most}

    @property
    def offending(self) -> int:
        return int(bool(self.excesses))

    @property
    def measurements(self) -> Mapping[str, float]:
        return {name: getattr(self.changes, name) for name in ("added", "changed", "removed")}
