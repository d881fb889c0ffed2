"""What the two ways of pairing rows by their hashes share: the rows in hand, and those that wait for the end."""

from collections.abc import Sequence
from itertools import zip_longest

from cat_airflow.compare.rows.chunks import Chunk, Parts, Stored, each_row
from cat_airflow.compare.rows.cursor import Cursor
from cat_airflow.compare.rows.key_warnings import KeyWarnings
from cat_airflow.compare.rows.matching import find_differences
from cat_airflow.compare.rows.pairing import Pairs, by_whole_row, settle
from cat_airflow.compare.rows.rules import Rules
from cat_airflow.compare.rows.spill import Workspace
from cat_airflow.compare.summary.tally import Tally


class Comparison:
    def __init__(
        self,
        cursors: Sequence[Cursor],
        rules: Rules,
        tally: Tally,
        space: Workspace,
        *,
        finds_every_repeat: bool = False,
    ) -> None:
        self.cursors = cursors
        self.rules = rules
        self.tally = tally
        self.space = space
        self.watches = [KeyWarnings(rules, space if finds_every_repeat else None) for _ in cursors]
        self._sets = [cursor.rows.columns for cursor in cursors]
        #: Rows that have been read, and whose partners may still come.
        self.held = list(map(Chunk.empty, self._sets))
        self.put_off = Parts(self._sets, space)
        #: The columns that make a row's hash.
        self.hashed: Sequence[int] = rules.identifying
        self.orders_differ = False
        #: How many rows of each set count as compared, if that is fewer than were read.
        self.stopped_at: list[int] | None = None

    def read(self, side: int) -> Chunk:
        """Return all rows of one set that have arrived and were not yet read."""
        batch, positions = self.cursors[side].take()
        chunk = Chunk(self._sets[side], batch, positions, self.rules.hashes(side, batch, self.hashed))
        self.watches[side].follow(chunk)
        return chunk

    def pair(self, chunks: Sequence[Chunk], *, watch_order: bool = True) -> Pairs:
        pairs = Pairs(chunks, self.rules)
        self.orders_differ = self.orders_differ or (watch_order and pairs.cross)
        return pairs

    def settle(self, chunks: Sequence[Chunk], *, watch_order: bool = True) -> bool:
        """Count the differences among rows that have no partner elsewhere. Returns whether all had their equal."""
        if not any(map(len, chunks)):
            return True
        found = settle(self.pair(chunks, watch_order=watch_order), self.rules, self.space)
        if found:
            self.tally.take(found)
        return found is None

    def put_off_held(self) -> None:
        for side, chunk in enumerate(self.held):
            self.put_off.add(side, chunk)
        self.held = list(map(Chunk.empty, self._sets))

    def finish(self, *, watch_order: bool = True) -> None:
        """Once both sets have ended, settle all that is left."""
        self.put_off_held()
        for part in self.put_off:
            self.space.pulse()
            if isinstance(part, tuple):
                self._settle_crowd(part)
                continue
            for watch, chunk in zip(self.watches, part, strict=True):
                watch.review(chunk)
            self.settle(part, watch_order=watch_order)

    def _settle_crowd(self, crowd: Sequence[Stored]) -> None:
        """More rows share one hash than fit in memory."""
        if self.rules.chains:
            crowd = self._without_equal(crowd)
        self.tally.take_each(find_differences([each_row(stored) for stored in crowd], self.rules, self.space))

    def _without_equal(self, crowd: Sequence[Stored]) -> list[Stored]:
        parts = Parts(self._sets, self.space)
        for side, stored in enumerate(crowd):
            for chunk in stored:
                parts.add(side, by_whole_row(side, chunk, self.rules))
        left = [Stored(columns, self.space) for columns in self._sets]
        for part in parts:
            # What is still too large is copies of one row, of which any will do as a partner.
            for pieces in zip_longest(*part) if isinstance(part, tuple) else [part]:
                chunks = [piece or Chunk.empty(columns) for piece, columns in zip(pieces, self._sets, strict=True)]
                for stored, chunk in zip(left, Pairs(chunks, self.rules).without_equal(), strict=True):
                    stored.add(chunk)
        return left
