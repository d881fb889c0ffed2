"""Rows that wait for the end of both sets. Past the memory budget they go to disk, in parts by their hash."""

from collections.abc import Iterator, Sequence

import numpy as np

from cat_airflow.compare.chunk import Chunk, join
from cat_airflow.compare.spill import Workspace
from cat_airflow.reading.rowset import Column

BITS = 7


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
            self._places.append(self._space.write((chunk.batch, chunk.positions, chunk.hashes)))
            self.weight += self._places[-1][1] + 32 * len(chunk)
            if len(self.hashes) < 2:
                self.hashes |= {int(chunk.hashes.min()), int(chunk.hashes.max())}

    def __iter__(self) -> Iterator[Chunk]:
        return (Chunk(self._columns, *self._space.read(*place)) for place in self._places)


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
            chunk, self._waiting[side] = self._whole(side, self._waiting[side]), []
            numbers = (chunk.hashes >> (self._depth * BITS) & ((1 << BITS) - 1)).astype(np.uint8)
            ends = np.cumsum(np.bincount(numbers, minlength=1 << BITS))
            for part, indices in zip(self._stored, np.split(np.argsort(numbers, kind="stable"), ends), strict=False):
                if len(indices):
                    part[side].add(chunk.take(indices))
        self._weight = 0

    def _whole(self, side: int, chunks: Sequence[Chunk]) -> Chunk:
        return join([Chunk.empty(self._sets[side]), *chunks])

    def __iter__(self) -> Iterator[list[Chunk] | tuple[Stored, Stored]]:
        """Both sets' rows of some hashes at a time. The rows of one hash stay on disk if they do not fit in memory."""
        if not self._stored:
            waiting, self._waiting = self._waiting, [[], []]
            yield [self._whole(side, waiting.pop(0)) for side in (0, 1)]
            return
        self._flush()
        for first, second in self._stored:
            if first.weight + second.weight > self._room:
                yield from self._split(first, second)
            elif first.weight or second.weight:
                yield [self._whole(0, list(first)), self._whole(1, list(second))]

    def _split(self, first: Stored, second: Stored) -> Iterator[list[Chunk] | tuple[Stored, Stored]]:
        if len(first.hashes | second.hashes) == 1:
            yield first, second
            return
        deeper = Parts(self._sets, self._space, self._depth + 1)
        for side, stored in enumerate((first, second)):
            for chunk in stored:
                deeper.add(side, chunk)
        yield from deeper
