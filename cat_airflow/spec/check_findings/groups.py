"""The findings of a check that is run for each group of a table's rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from cat_airflow.spec.check_findings.base import ColumnValue, Finding

#: A group's values, as text that is the same from every engine.
Key = tuple[str | None, ...]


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

    @property
    def offending(self) -> int:
        return int(bool(self.offending_groups) or not self.groups)

    @property
    def extent(self) -> int:
        return len(self.offending_groups)

    @property
    def is_inconclusive(self) -> bool:
        return bool(self.inconclusive_groups) and not self.offending_groups

    @property
    def measurements(self) -> Mapping[str, float]:
        return {"groups": self.groups, "offending_groups": self.extent} if self.groups else {}
