"""A draft is a test as a loader gives it: layers of options that are checked, but still hold their templates."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

from cat_airflow.loaders.properties import Properties
from cat_airflow.loaders.selection import Selection
from cat_airflow.loaders.sources.data_source import DataSource
from cat_airflow.loaders.text.placeholders import names_in
from cat_airflow.loaders.written_check import WrittenCheck
from cat_airflow.spec.options import Block
from cat_airflow.spec.privacy import hides_data
from cat_airflow.spec.profile import Profile
from cat_airflow.spec.result import Labels
from cat_airflow.spec.tables import TableName


@dataclass(frozen=True)
class Listing:
    """A query whose rows are definitions. It runs when the tests do."""

    source: DataSource | str = field(repr=False)
    query: str = field(repr=False)


@dataclass(frozen=True, eq=False, repr=False)
class UnreadTable:
    """A table's entry that is read only when its checks are needed, so that a DAG of thousands parses quickly."""

    #: Under the keys that the docs use. Each entry of its ``Checks`` is one test.
    entry: Mapping[str, Any]
    read: Callable[[Mapping[str, Any]], "Draft"]

    @cached_property
    def draft(self) -> "Draft":
        return self.read(self.entry)

    def part(self, positions: Sequence[int]) -> Self:
        """Return the table with only these checks. They are read with the others, whose masks hold for them too."""
        checks = [self.entry["Checks"][at] for at in positions]
        return replace(self, entry={**self.entry, "Checks": checks}, read=self._read_part)

    def _read_part(self, entry: Mapping[str, Any]) -> "Draft":
        pairs = zip(self.entry["Checks"], self.draft.checks, strict=True)
        return replace(self.draft, checks=tuple(check for written, check in pairs if written in entry["Checks"]))

    def narrowed(self, selection: Selection, table_tags: list[str]) -> Self | None:
        """Return the table with only the checks that a filter takes, or ``None`` if it takes none."""
        taken = []
        for at, check in enumerate(self.entry["Checks"]):
            if "Name" in check:
                labels = Labels(name=check["Name"], tags=check.get("Tags", table_tags))
            else:
                labels = self.draft.checks[at].profile.labels
            if selection.takes(labels):
                taken.append(check)
        return replace(self, entry={**self.entry, "Checks": taken}) if taken else None


@dataclass(frozen=True, eq=False, repr=False)
class Draft:
    """A test of queries, a table, one of its checks, a reconciliation, or one of its overrides."""

    block: Block
    properties: Properties
    profile: Profile
    #: In its suite's file, if it stands there
    line: int = 0
    #: For tests that the rows of a query define. The properties are then the defaults that they get.
    listing: Listing | None = None
    #: For a reconciliation, by the table's name
    overrides: Mapping[str, "Draft"] = field(default_factory=dict)
    #: For a table: its checks, or else the entry that has them.
    checks: tuple["Draft", ...] = ()
    unread: UnreadTable | None = None
    #: For a table: what its checks must still be narrowed by, once their patterns have given them names.
    selection: Selection = field(default_factory=Selection)
    #: For a table and its checks: the table that their pattern has selected. It is a name, and never a template.
    table: TableName = ()
    #: For a check
    check: WrittenCheck | None = None

    def __repr__(self) -> str:
        """Airflow may store this text, so it holds no property."""
        return f"Draft({self.block.name})"

    @property
    def title(self) -> str:
        return self.profile.title

    @property
    def labels(self) -> Labels | None:
        """The labels of its result. A test with no name has none, and a check with no Suite has its table for one."""
        if self.check:
            return self.profile.labels_in(self.profile.suite or self.check.table_name)
        return self.profile.labels if self.profile.name else None

    def renamed(self, name: str) -> Self:
        return replace(self, profile=self.profile.model_copy(update={"name": name}))

    @property
    def parts(self) -> Sequence["Draft"]:
        """The drafts that get a result each, as far as the file tells."""
        if self.unread:
            return self.unread.draft.parts
        return self.checks if self.block is Block.TABLE else (self,)

    @property
    def hides_data(self) -> bool:
        return bool(self.check and self.check.shared_masks) or hides_data(self.properties.values)

    @property
    def has_table_pattern(self) -> bool:
        """Whether its tables have yet to be looked up. A star within double quotes or a template is no wildcard."""
        written = self.properties.values.get("table")
        if self.table or not isinstance(written, str):
            return False
        return "*" in re.sub(r'"[^"]*"|\{[{%].*?[}%]\}', "", written)

    @property
    def is_listed(self) -> bool:
        """Whether it stands for tests that only the rows of a query, or a catalog's tables, can tell."""
        return bool(self.listing or self.profile.metadata or self.has_table_pattern)

    @property
    def has_open_labels(self) -> bool:
        """Whether only running it tells if a filter takes any of its tests."""
        return self.is_listed or self.block is Block.RECONCILIATION

    @property
    def data_sources(self) -> list[str]:
        """The names of the connections and data sources that it reads, as they are written."""
        names = [str(value) for name, value in self.properties.values.items() if name.endswith("conn_id")]
        for part in self.checks:
            assert part.check
            names += [other.conn_id for other in part.check.read().other_tables if other.conn_id]
        return names

    def narrowed(self, selection: Selection) -> Self | None:
        """Return the part of the draft that a filter may take. A label that is not yet known counts as a match."""
        if self.listing or (self.unread and not str(selection)):
            return self
        if self.unread:
            unread = self.unread.narrowed(selection, self.profile.tags)
            return replace(self, unread=unread) if unread else None
        if self.block is Block.TABLE:
            checks = tuple(check for check in self.checks if check.narrowed(selection))
            return replace(self, checks=checks, selection=selection) if checks else None
        any_tag, any_name = False, self.has_open_labels
        if self.profile.metadata:
            any_tag, any_name = bool(names_in(self.profile.labels.tags)), bool(names_in(self.title))
        drafts: list[Draft] = [self, *self.overrides.values()]
        for draft in drafts:
            if selection.takes(draft.profile.labels, any_tag=any_tag, any_name=any_name):
                return self
        return None
