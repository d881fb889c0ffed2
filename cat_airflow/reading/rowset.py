"""The interface between a source and the comparator: columns, and batches of rows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Any, TypeAlias

from cat_airflow.reading.values import Row, Value

#: An Arrow record batch, as ``arrays`` describes it. Engines are imported while a DAG is parsed, and Arrow is not.
Batch: TypeAlias = Any
Parser = Callable[[str], Value]


class Kind(Enum):
    NUMBER = auto()
    TEXT = auto()
    INSTANT = auto()
    CLOCK = auto()
    UUID = auto()
    JSON = auto()
    BINARY = auto()
    ANY = auto()  # Only the values tell.


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind = Kind.ANY
    type_name: str = ""
    #: Makes the value of a cell that arrives as text.
    parse: Parser = str
    #: The column's place in the query's ORDER BY, and whether it descends.
    order: tuple[int, bool] | None = None
    #: Whether each value has a type of its own.
    untyped: bool = False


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
