"""What a check is given when it runs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta, tzinfo
from difflib import get_close_matches
from functools import cached_property

from cat_airflow.compare.columns.layout import Layout, lay_out
from cat_airflow.engines.predicates import Field
from cat_airflow.run.table.rows import Rows, bracketed
from cat_airflow.run.table.samples import Sampler
from cat_airflow.run.table.table import Table
from cat_airflow.spec.options import Spec
from cat_airflow.spec.spelling import matches, spelled
from cat_airflow.spec.tables import ALL_ROWS


@dataclass(frozen=True)
class Subject:
    """The rows that a check is about, with its test's options and the time of its run."""

    table: Table
    spec: Spec
    #: The zone of timestamps that have none, and in which days begin.
    zone: tzinfo
    #: When the run was due.
    due: datetime
    #: The options that it has only from a file's defaults, which are meant for other tables too.
    inherited: frozenset[str]
    #: Those of its masks that come from there.
    spare_masks: tuple[str, ...]

    @property
    def where(self) -> str:
        """The user's condition, or nothing."""
        where = self.spec.sets[0].query
        return "" if where == ALL_ROWS else where

    @property
    def rows(self) -> Rows:
        return Rows(self.table, (bracketed(self.where),) if self.where else ())

    @property
    def no_rows(self) -> str:
        """The sentence for when there are none."""
        return "The table has no rows that Where selects." if self.where else "The table has no rows."

    @property
    def last_whole_day(self) -> date:
        return self.due.astimezone(self.zone).date() - timedelta(1)

    @cached_property
    def sampler(self) -> Sampler:
        """What reads the offenders to show. Raises for an option that names a column which the table lacks."""
        usable = [self.table.fields[at] for at in self.layout.positions[0]]
        return Sampler(self.table, self.spec, self._key(), usable, self.hides)

    def _key(self) -> list[Field]:
        """Return the fields of the Key. One from a file's defaults is only for the tables that have it."""
        by_position = {str(at): field.name for at, field in enumerate(self.table.fields, start=1)}
        names = [by_position.get(name, name) for name in self.spec.key]
        if "key" in self.inherited and not all(spelled(name, by_position.values()) for name in names):
            return []
        return list(map(self.table.field, names))

    @cached_property
    def layout(self) -> Layout:
        """Which of the table's columns are shown, and which are masked."""
        names = [column.name for column in self.table.columns]
        spare_ignored = self.spec.ignore_columns if "ignore_columns" in self.inherited else ()
        spec = self.spec.model_copy(
            update={
                "mask_columns": _among(names, self.spec.mask_columns, self.spare_masks),
                "ignore_columns": _among(names, self.spec.ignore_columns, spare_ignored),
            }
        )
        everything = lay_out([self.table.columns], spec.model_copy(update={"ignore_columns": ()}))
        shown = lay_out([self.table.columns], spec)
        assert isinstance(everything, Layout) and isinstance(shown, Layout)
        return replace(everything, positions=shown.positions)

    def hides(self, name: str) -> bool:
        masked = [self.table.columns[at].name for at in self.layout.masked]
        return not self.spec.sample_size or name in masked


def _among(columns: Sequence[str], wanted: Sequence[str], spare: Sequence[str]) -> tuple[str, ...]:
    """With patterns spelled out, and without the ``spare`` names that are meant for other tables."""
    names: list[str] = []
    for name in wanted:
        found = [column for column in columns if matches(column, [name])] if {"*", "?"} & set(name) else []
        is_for_this_table = name not in spare or name.isdigit() or _is_near(name, columns)
        names += found or [name] * is_for_this_table
    return tuple(names)


def _is_near(name: str, names: Sequence[str]) -> bool:
    """A mask that misses a column by a slip is an error, or the slip would show what it was to hide."""
    return bool(get_close_matches(name.casefold(), [each.casefold() for each in names], n=1, cutoff=0.8))
