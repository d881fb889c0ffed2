"""What is left to stream, once the database has done its part."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from cat_airflow.reading.rowset import Batch, Column, RowSet
from cat_airflow.run.pushdown.sql import CannotProveError
from cat_airflow.run.session import Query


@dataclass(frozen=True)
class Remainder:
    #: None at all if everything is proven.
    queries: Sequence[Query]
    #: The sizes of the whole sets, if the database has counted them.
    rows: list[int] | None = None
    #: The columns of the user's queries, if ``queries`` are not those.
    columns: Sequence[Sequence[Column]] = ()
    #: How many rows each of ``queries`` must return. A row that hashes differently the second time would go missing.
    sizes: Sequence[int] = ()

    def restore(self, sets: Sequence[RowSet]) -> Sequence[RowSet]:
        """The rows of ``queries`` under the user's column names."""
        restored = []
        for side, rows in enumerate(sets):
            if self.columns:
                pairs = zip(rows.columns, self.columns[side], strict=True)
                rows = replace(rows, columns=[replace(new, name=old.name) for new, old in pairs])
            restored.append(replace(rows, batches=_counted(rows.batches, self.sizes[side])) if self.sizes else rows)
        return restored


def _counted(batches: Iterator[Batch], expected: int) -> Iterator[Batch]:
    for batch in batches:
        expected -= len(batch)
        yield batch
    if expected:
        raise CannotProveError("the rows changed between the two readings")
