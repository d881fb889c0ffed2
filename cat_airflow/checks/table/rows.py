"""Some rows of a table, and the queries that read them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from cat_airflow.engines.predicates import Field

if TYPE_CHECKING:
    from cat_airflow.checks.table.table import Table


@dataclass(frozen=True)
class Rows:
    """The rows of a table that meet all of some conditions."""

    table: "Table"
    conditions: tuple[str, ...] = ()

    def where(self, *conditions: str) -> "Rows":
        return replace(self, conditions=(*self.conditions, *conditions))

    def filled(self, fields: Sequence[Field]) -> "Rows":
        """Leave out the rows that have a NULL in one of the fields."""
        return self.where(*(f"{field.sql} is not null" for field in fields))

    @property
    def condition(self) -> str:
        """The SQL that is true for these rows."""
        return " and ".join(self.conditions) or "1 = 1"

    def select(self, cells: Iterable[str]) -> str:
        sql = f"select {', '.join(cells)} from {self.table.source}"
        if self.conditions:
            sql += "\nwhere " + "\n  and ".join(self.conditions)
        return sql

    @property
    def listing(self) -> str:
        """The query that shows these rows with all of their columns."""
        return self.select([self.table.every_column])

    def grouped(self, fields: Sequence[Field], *aggregates: str, by: Mapping[Field, str] = {}) -> str:
        """Return a query for each combination of the fields, then its number of rows, then the aggregates.

        ``by`` gives for some fields what to group by in their place.
        """
        cells, terms = [], []
        for position, field in enumerate(fields, start=1):
            grouping = self.table.predicates.grouping(field)
            cells.append(f"{grouping[-1]} as cat_{position}")
            terms += [by[field]] if field in by else grouping
        select = self.select([*cells, f"{self.table.dialect.count_all} as cat_rows", *aggregates])
        return f"{select}\ngroup by {', '.join(terms)}"

    def repeated(self, fields: Sequence[Field]) -> str:
        """Return a query for each combination that several rows have, with their number. The most frequent is first."""
        return f"{self.grouped(fields)}\nhaving {self.table.dialect.count_all} > 1\norder by {len(fields) + 1} desc"

    def repeating(self, fields: Sequence[Field], shown: Sequence[Field] = (), *, is_sorted: bool = True) -> str:
        """Return a query for each row whose combination another has too, with all its columns or those ``shown``."""
        table = self.table
        alike = ", ".join(table.predicates.grouping(field)[0] for field in fields)
        cells = [field.sql for field in shown or table.fields]
        if not shown and table.dialect.takes_cells_after_star:
            cells = [table.every_column]
        counted = self.select([*cells, f"{table.dialect.count_all} over (partition by {alike}) as cat_rows"])
        order = ", ".join(field.sql for field in dict.fromkeys([*fields, *shown]))
        outer = ", ".join(cells) if shown else "*"
        repeats = f"select {outer} from (\n{counted}\n) cat_repeats\nwhere cat_rows > 1"
        return f"{repeats}\norder by {order}" if is_sorted else repeats


def bracketed(condition: str) -> str:
    """Make one term of a user's SQL, which may end in a comment."""
    text = condition.strip()
    if any(mark in text for mark in ("--", "#", "//")):
        text += "\n"
    return f"({text})"
