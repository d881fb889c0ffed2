"""The findings of the checks of a table's columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from cat_airflow.spec.check_findings.base import Finding


class MismatchKind(Enum):
    """A way in which a table's columns can differ from what is expected."""

    MISSING = auto()
    NOT_LISTED = auto()
    FORBIDDEN = auto()
    POSITION = auto()
    KIND = auto()
    TYPE = auto()
    SAME_BUT_FOR_CASE = auto()
    TOO_FEW = auto()
    TOO_MANY = auto()
    OTHER_NUMBER = auto()
    DROPPED = auto()
    ADDED = auto()
    RETYPED = auto()


class Mismatch(NamedTuple):
    """One difference between a table's columns and those that are expected."""

    kind: MismatchKind
    #: The name of the column, or for ``OTHER_NUMBER`` that of the table which is to have as many columns.
    name: str = ""
    #: The position, kind, type or number of columns that the table has, and the one that it is to have.
    found: str | int = ""
    expected: str | int = ""
    #: For ``KIND``: the engine's own name for the column's type.
    type_name: str = ""
    #: For ``MISSING``: the columns that nothing expects, one of which may be the missing one under another name.
    unexpected: Sequence[str] = ()


@dataclass(frozen=True)
class ColumnMismatches(Finding):
    """The columns that are not as a list has them, or as the history has them."""

    mismatches: Sequence[Mismatch]
    #: How many columns were checked.
    columns: int
    is_against_history: bool = False

    @property
    def awaits_acceptance(self) -> bool:
        return self.is_against_history and bool(self.offending)

    @property
    def offending(self) -> int:
        return len(self.mismatches)

    @property
    def measurements(self) -> Mapping[str, float]:
        return {"columns": self.columns, "offending_columns": self.offending}


@dataclass(frozen=True)
class NoEarlierColumns(Finding):
    """A table's columns could not be compared with those of an earlier run."""

    #: How many columns the history has been given for the next run. ``None`` if the history is down.
    saved: int | None

    @property
    def is_inconclusive(self) -> bool:
        return True


@dataclass(frozen=True)
class SchemaMismatches(Finding):
    """What is wrong with the names, the order, the number and the types of a table's columns, taken as a whole."""

    mismatches: Sequence[Mismatch]
    #: How many columns the table has.
    columns: int

    @property
    def offending(self) -> int:
        return int(bool(self.mismatches))

    @property
    def extent(self) -> int:
        return len(self.mismatches)

    @property
    def measurements(self) -> Mapping[str, float]:
        return {"columns": self.columns}
