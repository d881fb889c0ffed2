"""The differences that are needed after a comparison. They wait as Arrow batches, which are cheap to store."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import compress

import numpy as np

from cat_airflow.compare.rows.chunks import packed, unpacked
from cat_airflow.compare.rows.pairing import Found
from cat_airflow.compare.rows.rules import CHANGED, Difference, alone
from cat_airflow.compare.rows.spill import Spool, Workspace
from cat_airflow.compare.values.cells import Cells, Mask
from cat_airflow.reading.arrays import to_rows
from cat_airflow.reading.columns import Batch, Column

_DECODED_AT_ONCE = 512


class Kept:
    def __init__(self, space: Workspace) -> None:
        #: Whether those of each kind came in the order of their keys.
        self.in_order = True
        self._pieces = Spool(space, share=16)
        self._singles = Spool(space, share=16)
        self._columns: dict[int, list[Sequence[Column]]] = {}

    def add(self, found: Difference) -> None:
        self.in_order = False
        self._singles.extend([found])

    def add_all(self, found: Found, kind: int, *, in_order: bool) -> None:
        self.in_order &= in_order
        chunks = found.of_kind(kind)
        self._columns[kind] = [chunk.columns for chunk in chunks]
        for start in range(0, len(chunks[0]), _DECODED_AT_ONCE):
            some = slice(start, start + _DECODED_AT_ONCE)
            batches = [packed(chunk.batch[some]) for chunk in chunks]
            masks = {at: mask[some].copy() for at, mask in found.changed_cells.items() if kind == CHANGED}
            self._pieces.extend([(kind, batches, masks)], sum(map(len, batches)) + _DECODED_AT_ONCE * len(masks))

    def __iter__(self) -> Iterator[Difference]:
        for kind, batches, masks in self._pieces:
            yield from differences(kind, list(map(unpacked, batches)), self._columns[kind], masks)
        yield from self._singles


def differences(
    kind: int, batches: Sequence[Batch], columns: Sequence[Sequence[Column]], masks: Mapping[int, Mask]
) -> list[Difference]:
    """Decode rows of one kind. Changed rows come as two batches, and with a mask for each column that differs."""
    if kind != CHANGED:
        return [alone(kind, row) for row in to_rows(batches[0], columns[0])]
    firsts, seconds = [], []
    sides = [map(Cells, batch.columns, each) for batch, each in zip(batches, columns, strict=True)]
    for one, other in zip(*sides, strict=True):
        firsts.append(one.values())
        is_same = one.is_printed and one.column.parse is other.column.parse and one.array.equals(other.array)
        seconds.append(firsts[-1] if is_same else other.values())
    places = sorted(masks)
    changed = [tuple(compress(places, row)) for row in np.column_stack([masks[at] for at in places]).tolist()]
    return list(map(Difference, zip(*firsts, strict=True), zip(*seconds, strict=True), changed))
