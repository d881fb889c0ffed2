"""What a check is given, and what it asks of the table's scan."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property
from typing import NamedTuple

from cat_airflow.compare.columns.layout import Layout, lay_out
from cat_airflow.reading.values import Row
from cat_airflow.run.checks.subject import Rows, Table
from cat_airflow.spec.options import Spec
from cat_airflow.spec.result import Result
from cat_airflow.spec.spelling import matches


class Scanned(NamedTuple):
    #: How many rows the table's Where selects.
    rows: int
    #: The values of a plan's aggregates.
    values: Row


class Plan(NamedTuple):
    conclude: Callable[[Scanned], Result]
    #: To be computed in the one scan. ``None``: it needs no scan, not even for the number of rows.
    aggregates: Sequence[str] | None = ()


@dataclass(frozen=True)
class Setting:
    """The rows that a check is about, and its options."""

    rows: Rows
    spec: Spec
    #: The options that it has only from a file's defaults, which are meant for other tables too.
    inherited: frozenset[str]
    #: Those of its masks that come from there.
    spare_masks: tuple[str, ...]

    @property
    def table(self) -> Table:
        return self.rows.table

    @cached_property
    def layout(self) -> Layout:
        """Of the whole table. Raises for an option that names a column which it lacks."""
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
