"""Rows in no promised order: pair them as they arrive, hold the unpaired ones, and spill when those are too many."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest
from typing import NamedTuple

from cat_airflow.compare.cursor import Cursor, skip_equal
from cat_airflow.compare.equality import Bucket
from cat_airflow.compare.groups import find_differences
from cat_airflow.compare.identical import Canceller
from cat_airflow.compare.rules import Difference, Rules
from cat_airflow.compare.spill import Spool, Workspace
from cat_airflow.compare.tally import Tally
from cat_airflow.compare.watches import KeyWatch
from cat_airflow.reading.rowset import Raw, weigh
from cat_airflow.reading.values import Row

_MOST_CANDIDATES = 64


class _Held(NamedTuple):
    row: Row
    raw: Raw
    position: int
    weight: int


class Pool:
    def __init__(
        self,
        cursors: Sequence[Cursor],
        watches: Sequence[KeyWatch],
        rules: Rules,
        tally: Tally,
        space: Workspace,
        *,
        trust_keys: bool,
    ) -> None:
        self.orders_differ = False
        self._cursors = cursors
        self._watches = watches
        self._rules = rules
        self._tally = tally
        self._space = space
        #: Whether a changed row is a difference at once. If its key repeats, a better partner may still come.
        self._trust_keys = trust_keys and bool(rules.key)
        self._may_stop = not tally.counts_all
        self._held: dict[Bucket, tuple[list[_Held], list[_Held]]] = {}
        self._count = [0, 0]
        self._changed = 0
        self._weight = 0
        self._crowded = False
        self._last_paired = [-1, -1]

    def run(self) -> bool:
        """Returns whether every row was compared."""
        first, second = self._cursors
        while self._weight <= self._space.budget and not self._crowded:
            if skip_equal(first, second, self._rules):
                self._last_paired = [first.passed - 1, second.passed - 1]
            heads = [first.row(), second.row()]
            if heads == [None, None] or not any(
                needs and (heads[side] is not None or self._count[side])
                for side, needs in enumerate(self._rules.needs_partner)
            ):
                first.drain()
                second.drain()
                return self._tally.take(self._held_differences())
            self._step(heads)
            if self._may_stop and self._stop_early(ended=[head is None for head in heads]):
                return False
        return self._tally.take(self._spill())

    def _step(self, heads: list[Row | None]) -> None:
        """Take the row that lets its set catch up with the other, or else one row of each."""
        rows = [(side, row, self._rules.key_bucket(row)) for side, row in enumerate(heads) if row is not None]
        awaited = [entry for entry in rows if entry[2] in self._held and self._held[entry[2]][1 - entry[0]]]
        for side, row, bucket in awaited or rows:
            if awaited or len(rows) == 2 or self._rules.needs_partner[side]:
                self._take(side, row, bucket)
            self._cursors[side].at += 1

    def _take(self, side: int, row: Row, bucket: Bucket) -> None:
        cursor = self._cursors[side]
        group = self._held.setdefault(bucket, ([], []))
        own, others = group[side], group[1 - side]
        self._changed -= min(map(len, group))
        match = next((at for at, held in enumerate(others[:_MOST_CANDIDATES]) if self._rules.same(row, held.row)), None)
        if match is None:
            self._crowded |= len(others) > _MOST_CANDIDATES
            own.append(_Held(row, cursor.batch[cursor.at], cursor.passed, 2 * weigh([row]) + 500))
            self._count[side] += 1
            self._weight += own[-1].weight
        else:
            partner = others.pop(match)
            self._count[1 - side] -= 1
            self._weight -= partner.weight
            self.orders_differ |= partner.position < self._last_paired[1 - side]
            self._last_paired[side], self._last_paired[1 - side] = cursor.passed, partner.position
        self._changed += min(map(len, group))
        if not own and not others:
            del self._held[bucket]

    def _stop_early(self, ended: list[bool]) -> bool:
        """Report the held rows that are differences for certain, if they are enough."""
        if self._changed and not self._trust_keys:
            return False
        waiting = ended.index(False)
        sure = self._count[waiting] if any(ended) and self._rules.needs_partner[waiting] else self._changed
        if sure < self._tally.limit or not any(cursor.has() for cursor in self._cursors):
            return False
        if self._changed:
            for cursor in self._cursors:
                cursor.look_ahead()
            if any(watch.repeat for watch in self._watches):
                self._trust_keys = False
                return False
        certain = [
            found
            for found in self._held_differences()
            if (found.first is not None and found.second is not None) or ended[found.second is None]
        ]
        self._may_stop = False
        if len(certain) < self._tally.limit:
            return False
        self._tally.take(certain)
        return True

    def _held_rows(self, side: int) -> list[_Held]:
        return [held for group in self._held.values() for held in group[side]]

    def _held_differences(self) -> Iterator[Difference]:
        sets = [[held.row for held in self._held_rows(side)] for side in (0, 1)]
        return find_differences(sets, self._rules, self._space)

    def _spill(self) -> Iterator[Difference]:
        """Read both sets to the end, cancel the identical rows on disk, and match what remains."""
        canceller = Canceller(self._space)
        # If the oldest held row of each set turns up later in the other, the two have changed places.
        oldest = []
        for side in (0, 1):
            raws = [held.raw for held in self._held_rows(side)]
            canceller.add(side, raws)
            oldest.append(raws[:1])
        self._held.clear()
        crossed = [self.orders_differ] * 2
        for batches in zip_longest(*(cursor.rest() for cursor in self._cursors), fillvalue=()):
            for side, batch in enumerate(map(list, batches)):
                canceller.add(side, batch)
                crossed[side] = crossed[side] or any(raw in batch for raw in oldest[1 - side])
        self.orders_differ = all(crossed)
        return find_differences(self._decode(canceller.remainder()), self._rules, self._space)

    def _decode(self, left: Sequence[Spool]) -> list[Iterable[Row]]:
        sets: list[Iterable[Row]] = [map(cursor.decode, rows) for cursor, rows in zip(self._cursors, left, strict=True)]
        if not all(self._rules.needs_partner):
            # Of a containing set, only possible partners are worth sorting.
            spare = self._rules.needs_partner.index(False)
            if left[1 - spare].weight <= self._space.budget // 8:
                sets[1 - spare] = list(sets[1 - spare])
                wanted = set(map(self._rules.key_bucket, sets[1 - spare]))
                sets[spare] = filter(lambda row: self._rules.key_bucket(row) in wanted, sets[spare] if wanted else ())
        return sets
