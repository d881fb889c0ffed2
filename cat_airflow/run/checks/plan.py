"""What a check is given, and what it asks of the table's scan."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property
from typing import NamedTuple

from cat_airflow.compare.layout import Layout, lay_out
from cat_airflow.reading.values import Row
from cat_airflow.run.checks.subject import Rows, Table
from cat_airflow.spec.options import Spec
from cat_airflow.spec.result import Result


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

    @property
    def table(self) -> Table:
        return self.rows.table

    @cached_property
    def layout(self) -> Layout:
        """Of the whole table. Raises for an option that names a column which it lacks."""
        names = [column.name for column in self.table.columns]
        for_this_table = {
            option: tuple(name for name in getattr(self.spec, option) if name.isdigit() or _is_near(name, names))
            for option in self.inherited & {"mask_columns", "ignore_columns"}
        }
        spec = self.spec.model_copy(update=for_this_table)
        everything = lay_out([self.table.columns], spec.model_copy(update={"ignore_columns": ()}))
        shown = lay_out([self.table.columns], spec)
        assert isinstance(everything, Layout) and isinstance(shown, Layout)
        return replace(everything, positions=shown.positions)

    def hides(self, name: str) -> bool:
        masked = [self.table.columns[at].name for at in self.layout.masked]
        return not self.spec.sample_size or name in masked


def _is_near(name: str, names: Sequence[str]) -> bool:
    """A mask that misses a column by a slip is an error, or the slip would show what it was to hide."""
    return bool(get_close_matches(name.casefold(), [each.casefold() for each in names], n=1, cutoff=0.8))
