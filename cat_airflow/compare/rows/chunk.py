"""Some rows of one set, wherever in the set they came from."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from cat_airflow.compare.values.cells import Cells, Indices, Mask
from cat_airflow.compare.values.hashing import Hashes
from cat_airflow.reading.arrays import concatenate, empty_batch, to_rows
from cat_airflow.reading.columns import Batch, Column
from cat_airflow.reading.values import Row

_DECODED_AT_ONCE = 512


@dataclass(frozen=True)
class Chunk:
    columns: Sequence[Column]
    batch: Batch
    #: Each row's place in its set.
    positions: Indices
    #: What a row shares with any possible partner.
    hashes: Hashes

    @staticmethod
    def empty(columns: Sequence[Column]) -> "Chunk":
        return Chunk(columns, empty_batch(columns), np.zeros(0, np.int64), np.zeros(0, np.int64))

    def __len__(self) -> int:
        return len(self.positions)

    @property
    def weight(self) -> int:
        """Its bytes, with those of the arrays that pairing it takes."""
        return int(self.batch.nbytes) + 48 * len(self)

    def cells(self, at: int) -> Cells:
        return Cells(self.batch.column(at), self.columns[at])

    def rows(self) -> list[Row]:
        return to_rows(self.batch, self.columns)

    def take(self, indices: Indices) -> "Chunk":
        return Chunk(self.columns, self.batch.take(pa.array(indices)), self.positions[indices], self.hashes[indices])

    def where(self, mask: Mask) -> "Chunk":
        if mask.all():
            return self
        return self.take(np.flatnonzero(mask)) if mask.any() else Chunk.empty(self.columns)

    def cut(self, start: int, stop: int | None = None) -> "Chunk":
        return Chunk(self.columns, self.batch[start:stop], self.positions[start:stop], self.hashes[start:stop])


def join(chunks: Sequence[Chunk]) -> Chunk:
    """There must be one at least."""
    columns = chunks[0].columns
    return Chunk(
        columns,
        concatenate([chunk.batch for chunk in chunks], columns),
        np.concatenate([chunk.positions for chunk in chunks]),
        np.concatenate([chunk.hashes for chunk in chunks]),
    )


def each_row(chunks: Iterable[Chunk]) -> Iterator[Row]:
    for chunk in chunks:
        for start in range(0, len(chunk), _DECODED_AT_ONCE):
            yield from chunk.cut(start, start + _DECODED_AT_ONCE).rows()
