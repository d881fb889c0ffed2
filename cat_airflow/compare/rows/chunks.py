"""A chunk is some rows of one set. Chunks that wait past the memory budget go to disk, in parts by their hash."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa

from cat_airflow.compare.rows.spill import Workspace
from cat_airflow.compare.values.cells import Cells, Hashes, Indices, Mask
from cat_airflow.reading.arrays import concatenate, empty_batch, to_rows
from cat_airflow.reading.columns import Batch, Column
from cat_airflow.reading.values import Row

_DECODED_AT_ONCE = 512
#: More parts would save the largest sets a second pass, and cost all others more than that.
BITS = 6
#: Small parts are handed over together, up to this share of the room.
_TOGETHER = 16
#: Rows that are sorted into parts at once: few enough for the processor's cache, and still many for each part.
_SORTED_AT_ONCE = 16_000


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
        """Return the bytes of memory that the chunk takes, with those of the arrays that are needed to pair it."""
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


class Stored:
    """Chunks of one set, on disk."""

    def __init__(self, columns: Sequence[Column], space: Workspace) -> None:
        self.weight = 0
        #: The lowest and the highest of each chunk's hashes, for as long as all are one.
        self.hashes: set[int] = set()
        self._columns = columns
        self._space = space
        self._places: list[tuple[int, int]] = []

    def add(self, chunk: Chunk) -> None:
        if len(chunk):
            self._places.append(self._space.write((packed(chunk.batch), chunk.positions, chunk.hashes)))
            self.weight += self._places[-1][1] + 32 * len(chunk)
            if len(self.hashes) < 2:
                self.hashes |= {int(chunk.hashes.min()), int(chunk.hashes.max())}

    def __iter__(self) -> Iterator[Chunk]:
        for place in self._places:
            batch, positions, hashes = self._space.read(*place)
            yield Chunk(self._columns, unpacked(batch), positions, hashes)


def packed(batch: Batch) -> bytes:
    """Pickle is slower, and would take with a slice all that it was cut from."""
    return b"".join([batch.schema.serialize(), batch.serialize()])


def unpacked(batch: bytes) -> Batch:
    return pa.ipc.open_stream(batch).read_next_batch()


class Parts:
    def __init__(self, sets: Sequence[Sequence[Column]], space: Workspace, depth: int = 0) -> None:
        self._sets = sets
        self._space = space
        self._depth = depth
        self._room = 2 * space.budget
        self._waiting: list[list[Chunk]] = [[], []]
        self._weight = 0
        self._stored: list[list[Stored]] = []

    @property
    def is_empty(self) -> bool:
        return not (self._weight or self._stored)

    def add(self, side: int, chunk: Chunk) -> None:
        if len(chunk):
            self._waiting[side].append(chunk)
            self._weight += chunk.weight
            if self._weight > self._room:
                self._flush()

    def _flush(self) -> None:
        self._stored = self._stored or [[Stored(side, self._space) for side in self._sets] for _ in range(1 << BITS)]
        for side in (0, 1):
            pieces: dict[int, list[Chunk]] = defaultdict(list)
            waiting, self._waiting[side] = deque(self._waiting[side]), []
            while waiting:
                for number, piece in self._by_part(_next_rows(waiting)):
                    pieces[number].append(piece)
            for number, together in pieces.items():
                self._stored[number][side].add(join(together))
        self._weight = 0

    def _by_part(self, chunk: Chunk) -> Iterator[tuple[int, Chunk]]:
        numbers = (chunk.hashes >> (self._depth * BITS) & ((1 << BITS) - 1)).astype(np.uint8)
        in_order = chunk.take(np.argsort(numbers, kind="stable"))
        ends = np.cumsum(np.bincount(numbers)).tolist()
        for number, (start, end) in enumerate(pairwise([0, *ends])):
            if start < end:
                yield number, in_order.cut(start, end)

    def _whole(self, side: int, chunks: Sequence[Chunk]) -> Chunk:
        return join([Chunk.empty(self._sets[side]), *chunks])

    def __iter__(self) -> Iterator[list[Chunk] | tuple[Stored, Stored]]:
        """Both sets' rows of some hashes at a time. The rows of one hash stay on disk if they do not fit in memory."""
        if not self._stored:
            waiting, self._waiting = self._waiting, [[], []]
            yield [self._whole(side, waiting.pop(0)) for side in (0, 1)]
            return
        self._flush()
        small: list[list[Stored]] = []
        weight = 0
        for first, second in self._stored:
            own_weight = first.weight + second.weight
            if small and weight + own_weight > self._room // _TOGETHER:
                yield self._load(small)
                small, weight = [], 0
            if own_weight > self._room:
                yield from self._split(first, second)
            elif own_weight:
                small.append([first, second])
                weight += own_weight
        if small:
            yield self._load(small)

    def _load(self, parts: Sequence[Sequence[Stored]]) -> list[Chunk]:
        return [self._whole(side, [chunk for part in parts for chunk in part[side]]) for side in (0, 1)]

    def _split(self, first: Stored, second: Stored) -> Iterator[list[Chunk] | tuple[Stored, Stored]]:
        if len(first.hashes | second.hashes) == 1:
            yield first, second
            return
        deeper = Parts(self._sets, self._space, self._depth + 1)
        for side, stored in enumerate((first, second)):
            for chunk in stored:
                deeper.add(side, chunk)
        yield from deeper


def _next_rows(waiting: deque[Chunk]) -> Chunk:
    chunks, rows = [], 0
    while waiting and rows < _SORTED_AT_ONCE:
        chunks.append(waiting.popleft())
        rows += len(chunks[-1])
    return join(chunks)
