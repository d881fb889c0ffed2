"""The interface between a source and the comparator: columns, and batches of rows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import partial
from itertools import chain
from operator import itemgetter, length_hint
from typing import Any, TypeAlias

from cat_airflow.reading import lines
from cat_airflow.reading.values import Row

#: A row before decoding: a line of text or a ``Row``. Two raw rows that are ``==`` are equal.
Raw: TypeAlias = Any
Batch: TypeAlias = list[Raw]


class Kind(Enum):
    """Identical cells of two columns of one kind are equal values."""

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
    parse: lines.Parser = str
    #: The column's place in the query's ORDER BY, and whether it descends.
    order: tuple[int, bool] | None = None
    #: Whether each value has a type of its own.
    untyped: bool = False


@dataclass(frozen=True)
class RowSet:
    columns: Sequence[Column]
    batches: Iterator[Batch]
    in_lines: bool = False
    #: Waits up to so many seconds, and tells whether the next batch (or the end) has come.
    ready: Callable[[float], bool] = lambda seconds: True

    def decoder(self, only: Sequence[int] | None = None) -> Callable[[Raw], Row]:
        """With ``only``, the cells at other positions may be left undecoded, or left out."""
        parsers = [column.parse for column in self.columns]
        if only is not None:
            parsers = [parsers[at] if at in only else str for at in range(max(only) + 1)]
        return partial(lines.decode, parsers) if self.in_lines else tuple

    def decoded(self) -> "RowSet":
        if not self.in_lines:
            return self
        decode = self.decoder()
        return replace(self, batches=(list(map(decode, batch)) for batch in self.batches), in_lines=False)

    def select(self, positions: Sequence[int]) -> "RowSet":
        """The same rows with these columns, in this order."""
        if list(positions) == list(range(len(self.columns))):
            return self
        pick = picker(positions)
        if self.in_lines:
            batches: Iterator[Batch] = (["\t".join(pick(line.split("\t"))) for line in batch] for batch in self.batches)
        else:
            batches = (list(map(pick, batch)) for batch in self.batches)
        return replace(self, columns=pick(self.columns), batches=batches)


def picker(positions: Sequence[int]) -> Callable[[Sequence[Any]], tuple[Any, ...]]:
    """Like ``itemgetter``, but a tuple for any number of positions."""
    if len(positions) > 1:
        return itemgetter(*positions)
    return lambda row: tuple([row[position] for position in positions])


def weigh(batch: Sequence[Raw]) -> int:
    """Roughly the bytes of memory that these rows take."""
    if not batch:
        return 0
    if isinstance(batch[0], str):
        return sum(map(len, batch)) + 60 * len(batch)
    cells = list(chain.from_iterable(batch))
    arrays = [cell for cell in cells if type(cell) is tuple] if tuple in map(type, cells) else []
    return sum(map(length_hint, cells)) + 70 * (len(cells) + len(batch)) + weigh(arrays)
