"""The interface between a source and the comparator: columns, and batches of rows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from cat_airflow.reading.columns import Batch, Column, Kind
from cat_airflow.reading.values import Row


@dataclass(frozen=True)
class RowSet:
    columns: Sequence[Column]
    #: None is empty.
    batches: Iterator[Batch]
    #: Waits up to so many seconds, and tells whether the next batch (or the end) has come.
    ready: Callable[[float], bool] = lambda seconds: True

    def decoded(self) -> Iterator[Row]:
        from cat_airflow.reading.arrays import to_rows

        return (row for batch in self.batches for row in to_rows(batch, self.columns))

    def select(self, positions: Sequence[int]) -> "RowSet":
        """The same rows with these columns, in this order."""
        if list(positions) == list(range(len(self.columns))):
            return self
        batches = (batch.select(positions) for batch in self.batches)
        return replace(self, columns=[self.columns[at] for at in positions], batches=batches)

    def beside(self, other: "RowSet") -> "RowSet":
        """Give the same rows, in which a column that can be read in two ways is read as its partner is."""
        columns = list(self.columns)
        for at, (column, partner) in enumerate(zip(self.columns, other.columns, strict=False)):
            if column.separator and partner.kind in (Kind.ANY, Kind.JSON) and not partner.untyped:
                columns[at] = replace(column, kind=Kind.ANY, parse=partial(_members, column.separator))
            elif column.may_be_bytes and partner.kind is Kind.BINARY:
                columns[at] = replace(column, kind=Kind.BINARY, parse=str.encode)
        return replace(self, columns=columns)


def _members(separator: str, text: str) -> tuple[str, ...]:
    return tuple(text.split(separator)) if text else ()
