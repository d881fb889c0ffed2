"""What is left to stream, once the database has done its part.

Narrowing runs each query twice: once to find where the sets differ, and once to read the rows there. A query need not
give the same rows twice. It may take a sample, or its table may change. So the second reading is only trusted to
explain a failure, and only if it has the size that the first one foretold. A test that allows a lag expects change, and
reads what differs once more anyway.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from cat_airflow.engines.dialect import CannotProveError
from cat_airflow.reading.columns import Batch, Column
from cat_airflow.reading.rowset import RowSet
from cat_airflow.reading.statement import Statement
from cat_airflow.run.query.side import Side
from cat_airflow.runtime.session import Query


@dataclass(frozen=True)
class Remainder:
    #: None at all if everything is proven.
    queries: Sequence[Query]
    #: The sizes of the whole sets, if the database has counted them.
    rows: list[int] | None = None
    #: The columns of the user's queries, if ``queries`` are not those.
    columns: Sequence[Sequence[Column]] = ()
    #: How many rows each of ``queries`` must return, if they are a second reading.
    sizes: Sequence[int] = ()
    #: The user's own queries, for masks to be followed through. A test without masks needs none.
    statements: Sequence[Statement] = ()

    def restore(self, sets: Sequence[RowSet]) -> Sequence[RowSet]:
        """Give the rows of ``queries``, under the user's column names and held to their sizes."""
        if self.columns:
            sets = list(map(_with_names, sets, self.columns))
        if self.sizes:
            sets = list(map(_with_size, sets, self.sizes))
        return sets

    def sides(self, columns: Sequence[Sequence[Column]], positions: Sequence[Sequence[int]]) -> list[Side]:
        """Give ``queries`` for use inside SQL of ours. A key range's query has the user's columns under other names."""
        if self.columns:
            columns = [[replace(each, name=f"c{at}") for at, each in enumerate(side)] for side in columns]
        return list(map(Side, self.queries, columns, positions))

    @property
    def is_second_reading(self) -> bool:
        return bool(self.sizes)


def _with_names(rows: RowSet, named: Sequence[Column]) -> RowSet:
    columns = [replace(column, name=original.name) for column, original in zip(rows.columns, named, strict=True)]
    return replace(rows, columns=columns)


def _with_size(rows: RowSet, size: int) -> RowSet:
    def batches() -> Iterator[Batch]:
        read = 0
        for batch in rows.batches:
            read += len(batch)
            yield batch
        if read != size:
            raise CannotProveError("the rows changed between the two readings")

    return replace(rows, batches=batches())
