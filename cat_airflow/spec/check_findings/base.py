"""What all findings have in common, and the findings that any check may have, such as those of its groups."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import NamedTuple

from cat_airflow.spec.result import Sample

#: A group's values, as text that is the same from every engine.
Key = tuple[str | None, ...]


class OffenderSample(NamedTuple):
    """Some of the rows, values or groups that break a check. Their cells are masked already."""

    sample: Sample | None = None
    #: Whether a row of the sample is a value with its number of rows.
    by_value: bool = False
    #: The database's error, if the sample could not be read.
    error: str = ""


class ColumnValue(NamedTuple):
    """A column with one of its values, such as the value that names a group. A withheld value is left out."""

    column: str
    value: str | bool | None
    is_withheld: bool = False


@dataclass(frozen=True, kw_only=True)
class Finding:
    """What one check measured. It is never stored: only its measurements, its sample and its words are."""

    #: How many rows the check looked at, if it looks at rows.
    rows: int | None = None
    offenders: OffenderSample = field(default_factory=OffenderSample)
    #: A query that selects every offending row, if one query can.
    sql: str = ""

    @property
    def offending(self) -> int:
        """How many rows or columns lie outside of the check's limits. For the table as a whole it is 1 or 0."""
        return 0

    @property
    def extent(self) -> int:
        """How many groups or distinct values lie outside of the limits, if the check counts any."""
        return 0

    @property
    def is_inconclusive(self) -> bool:
        """Whether there was nothing to hold the data to, as when a baseline is still too short."""
        return False

    @property
    def awaits_acceptance(self) -> bool:
        """Whether the data differs from what the history keeps, which only an acceptance replaces."""
        return False

    @property
    def is_past_warning_limit(self) -> bool:
        """Whether the value lies within the check's limit, but beyond a stricter one that is set for warnings."""
        return False

    @property
    def unnoticed_loss(self) -> float | None:
        """The greatest part of the usual rows that could be missing and still pass, if it judges their number so."""
        return None

    @property
    def unnoticed_factors(self) -> Mapping[str, float]:
        """For each number whose usual level it judges: the greatest factor by which that could move and still pass."""
        return {}

    @property
    def judged_day(self) -> date | None:
        """The day of the table that it is about, if its kind has a ``day`` and the column of days may be shown."""
        return getattr(self, "day", None)

    @property
    def measurements(self) -> Mapping[str, float]:
        """The numbers for charts, besides ``rows``. They are stored, so a withheld value is never among them."""
        return {}


@dataclass(frozen=True)
class SkippedRule(Finding):
    """A rule that nothing here can run, with the reason that its suite gives."""

    reason: str

    @property
    def is_inconclusive(self) -> bool:
        return True


@dataclass(frozen=True)
class LostGroup(Finding):
    """A group that most earlier runs saw, and that has no rows now."""

    @property
    def offending(self) -> int:
        return 1


@dataclass(frozen=True, kw_only=True)
class Groups(Finding):
    """The findings of all groups together. A table with no group at all offends too."""

    #: The columns whose values make a group.
    columns: Sequence[str]
    groups: int
    inconclusive_groups: int
    #: The finding of each group that offends, in the order in which they are listed. The keys are not masked.
    offending_groups: Mapping[Key, Finding]
    #: The masked values of the first of those, or nothing if the test shows no data.
    first_group: Sequence[ColumnValue] = ()
    #: Whether some value in the key of a group that offends must not be shown.
    has_withheld_keys: bool = False
    #: The day that each group was judged on, if it is a check by days.
    day: date | None = None
    #: The group of the median size, which stands for all in what a check can see.
    typical_group: Finding | None = None

    @property
    def unnoticed_loss(self) -> float | None:
        return self.typical_group.unnoticed_loss if self.typical_group else None

    @property
    def unnoticed_factors(self) -> Mapping[str, float]:
        return self.typical_group.unnoticed_factors if self.typical_group else {}

    @property
    def offending(self) -> int:
        return int(bool(self.offending_groups) or not self.groups)

    @property
    def extent(self) -> int:
        return len(self.offending_groups)

    @property
    def awaits_acceptance(self) -> bool:
        return any(isinstance(each, LostGroup) for each in self.offending_groups.values())

    @property
    def is_inconclusive(self) -> bool:
        return bool(self.inconclusive_groups) and not self.offending_groups

    @property
    def measurements(self) -> Mapping[str, float]:
        return {"groups": self.groups, "offending_groups": self.extent} if self.groups else {}


class DaysRead(NamedTuple):
    """How much of a table a check has read under ``Incremental``. The days that it left out had passed before."""

    days: int
    of_days: int
    rows: int
    #: Why it could leave none out, if it never can.
    obstacle: str = ""


@dataclass(frozen=True, kw_only=True)
class CheckOutcome:
    """A check's finding, with the circumstances of its run that a reader must be told."""

    finding: Finding
    #: Whether the check counts offending rows, as opposed to columns or to the table as a whole.
    counts_rows: bool
    #: Whether the check is about the table as a whole, and so has no differences that could be allowed.
    is_of_the_table: bool
    has_where: bool = False
    has_among: bool = False
    #: The column of days whose conditions in ``Where`` were not applied, because earlier days were read too.
    unfiltered_column: str = ""
    days_read: DaysRead | None = None
    #: "file" or "frame", if that is what the check's SQL calls data.
    stands_for_data: str = ""
    #: Whether the finding's SQL could quote a value that the test withholds.
    withholds_sql: bool = True
    differences_path: str | None = None
    #: What the test's author wants at the end of the result's first line.
    remark: str = ""

    @property
    def is_breach_of_the_table(self) -> bool:
        """Whether the table as a whole lies outside of the check's limits."""
        return self.is_of_the_table and bool(self.finding.offending)

    @property
    def differences(self) -> int:
        """The offending rows or columns, or for the table as a whole the offending groups or values."""
        return self.finding.extent if self.is_breach_of_the_table else self.finding.offending
