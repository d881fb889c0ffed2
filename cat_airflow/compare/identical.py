"""Cancel identical rows between two sets in any order, without decoding them."""

from collections import Counter
from collections.abc import Iterable, Sequence

from cat_airflow.compare.spill import Spool, Workspace
from cat_airflow.reading.rowset import Batch, weigh

_BITS = 8
_PARTS = 1 << _BITS


class Canceller:
    """Splits rows into parts by their hash, so that identical rows meet in a part that fits in memory."""

    def __init__(self, space: Workspace, depth: int = 0) -> None:
        self._space = space
        self._depth = depth
        self._parts = [[Spool(space, share=2 * _PARTS) for _ in range(_PARTS)] for _ in range(2)]

    def add(self, side: int, batch: Batch) -> None:
        shift, mask = self._depth * _BITS, _PARTS - 1
        pieces: list[Batch] = [[] for _ in range(_PARTS)]
        for row in batch:
            pieces[hash(row) >> shift & mask].append(row)
        row_weight = weigh(batch) // max(len(batch), 1)
        for part, piece in zip(self._parts[side], pieces, strict=True):
            if piece:
                part.extend(piece, row_weight * len(piece))

    def remainder(self, left: Sequence[Spool] | None = None) -> Sequence[Spool]:
        """For each set, the rows that have no identical partner."""
        left = left or [Spool(self._space), Spool(self._space)]
        whole = sum(part.weight for parts in self._parts for part in parts)
        for pair in zip(*self._parts, strict=True):
            weight = sum(part.weight for part in pair)
            # A part that did not shrink is copies of one row, which a counter holds once.
            if weight > 2 * self._space.budget and weight < whole:
                deeper = Canceller(self._space, self._depth + 1)
                for side, part in enumerate(pair):
                    for batch in part.batches():
                        deeper.add(side, batch)
                deeper.remainder(left)
            elif weight:
                _subtract(pair, left)
        return left


def _subtract(pair: Iterable[Spool], left: Sequence[Spool]) -> None:
    first, second = map(Counter, pair)
    if dict.__eq__(first, second):
        return
    for row in {row for row, _ in first.items() ^ second.items()}:
        surplus = first[row] - second[row]
        for _ in range(abs(surplus)):
            left[surplus < 0].extend([row])
