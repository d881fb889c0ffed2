"""Rows in any order are paired by their hashes, to compare two sets or to find the rows of one that lack a parent.

A comparison cancels equal rows as they arrive, and puts the others off until no partner can come.
"""

import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

import numpy as np

from cat_airflow.compare.algorithms.comparison import Comparison
from cat_airflow.compare.columns.layout import Layout
from cat_airflow.compare.rows.chunks import Chunk, Parts, each_row, join
from cat_airflow.compare.rows.cursor import Cursor, skip_equal
from cat_airflow.compare.rows.rules import Rules
from cat_airflow.compare.rows.spill import Workspace
from cat_airflow.compare.values.cells import Mask
from cat_airflow.compare.values.equality import Bucket
from cat_airflow.reading.rowset import RowSet
from cat_airflow.reading.values import Row
from cat_airflow.spec.query_test import QueryTest

#: So many of a set's latest rows are searched for where their key began.
_LATEST_ROWS = 64


class UnorderedPairing:
    def __init__(self, comparison: Comparison, *, may_cancel: bool, keys_adjoin: bool) -> None:
        self._comparison = comparison
        #: Whether the rows of a key come together, since both queries order by it, each in its own collation.
        self._keys_adjoin = keys_adjoin
        self._may_cancel = may_cancel
        self._ended = [False, False]
        self._cancelled = 0

    def run(self) -> bool:
        """Returns whether every row was compared."""
        comparison = self._comparison
        if self._may_cancel and not comparison.rules.key:  # With a key, each row's key is looked at anyway.
            skip_equal(comparison.cursors[0], comparison.cursors[1], comparison.rules)
        while not self._read_more():
            if comparison.put_off.is_empty:
                self._settle_what_is_certain()
                if comparison.tally.full:
                    return False
            if self._may_cancel and not self._keys_adjoin:
                self._cancel_equal_rows()
            if (
                self._holding_is_useless
                or sum(chunk.weight for chunk in comparison.held) > comparison.space.budget // 2
            ):
                self._put_off_held()
        comparison.finish()
        return True

    @property
    def _holding_is_useless(self) -> bool:
        return not (self._may_cancel or self._comparison.put_off.is_empty)

    def _read_more(self) -> bool:
        """From the set that holds fewer rows, since the other's wait for it. Returns whether both have ended."""
        comparison = self._comparison
        waiting = {side: len(comparison.held[side]) for side in (0, 1) if not self._ended[side]}
        for side in [side for side, count in waiting.items() if count == min(waiting.values())]:
            if comparison.cursors[side].has():
                comparison.held[side] = join([comparison.held[side], comparison.read(side)])
            self._ended[side] = not comparison.cursors[side].has()
        return all(self._ended)

    def _cancel_equal_rows(self) -> None:
        comparison = self._comparison
        if all(map(len, comparison.held)):
            before = len(comparison.held[0])
            comparison.held = comparison.pair(comparison.held).without_equal()
            self._cancelled += before - len(comparison.held[0])

    def _put_off_held(self) -> None:
        comparison = self._comparison
        # Where few rows meet their partner in memory, looking for it there is wasted.
        self._may_cancel &= 2 * self._cancelled > sum(map(len, comparison.held))
        self._cancelled, self._keys_adjoin = 0, False
        comparison.put_off_held()

    def _settle_what_is_certain(self) -> None:
        comparison = self._comparison
        if not (self._keys_adjoin or any(self._ended)):
            return
        held = comparison.held
        self._keys_adjoin = self._keys_adjoin and all(map(_bears_out_adjoining, held))
        has_partner = [np.isin(held[side].hashes, held[1 - side].hashes) for side in (0, 1)]
        certain = [~has_partner[side] & self._ended[1 - side] for side in (0, 1)]
        if self._keys_adjoin:
            unfinished = np.concatenate([held[side].hashes[self._may_go_on(side)] for side in (0, 1)])
            for side in (0, 1):
                certain[side] = (certain[side] | has_partner[side]) & ~np.isin(held[side].hashes, unfinished)
        comparison.held = [chunk.where(~mask) for chunk, mask in zip(held, certain, strict=True)]
        comparison.settle([chunk.where(mask) for chunk, mask in zip(held, certain, strict=True)])

    def _may_go_on(self, side: int) -> Mask:
        """The held rows whose key a collation might sort together with the set's latest."""
        chunk = self._comparison.held[side]
        mask = np.zeros(len(chunk), bool)
        if not self._ended[side]:
            keys = [self._roughly(row) for row in chunk.cut(-_LATEST_ROWS).rows()]
            alike = [key == keys[-1] for key in keys]
            mask[:] = all(alike)
            mask[len(chunk) - len(alike) :] = alike
        return mask

    def _roughly(self, row: Row) -> list[Any]:
        rules = self._comparison.rules
        return [_letters(row[at]) if type(row[at]) is str else rules.columns[at].bucket(row[at]) for at in rules.key]


def _letters(text: str) -> str:
    """Without case, accents, spaces and punctuation, which some collations pass over."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", text.casefold())))


def _bears_out_adjoining(chunk: Chunk) -> bool:
    runs = np.count_nonzero(chunk.hashes[1:] != chunk.hashes[:-1]) + 1
    return not len(chunk) or runs == len(np.unique(chunk.hashes))


def orphans(children: RowSet, parents: RowSet, test: QueryTest, space: Workspace) -> Iterator[Row]:
    """Yield the children whose key no parent has. Any number of them may share one parent.

    All of a parent's columns are the key. A child's row starts with as many, and may have more.
    """
    key = tuple(range(len(parents.columns)))
    layout = Layout([], [], key, [Decimal(0)] * len(key), frozenset())
    rules = Rules(children.columns[: len(key)], parents.columns, layout, test)
    parts = Parts([children.columns, parents.columns], space)
    cursors = [Cursor(children), Cursor(parents)]
    while unfinished := [side for side, cursor in enumerate(cursors) if cursor.has()]:
        for side in unfinished:
            batch, positions = cursors[side].take()
            parts.add(side, Chunk(cursors[side].rows.columns, batch, positions, rules.hashes(side, batch, key)))

    for part in parts:
        space.pulse()
        some_children, their_parents = (each_row([side] if isinstance(side, Chunk) else side) for side in part)
        known = set(their_parents)
        by_bucket: dict[Bucket, list[Row]] = defaultdict(list)
        for child in some_children:
            if child[: len(key)] in known:
                continue
            for parent in () if by_bucket else known:  # Only once a value is not found as it is
                by_bucket[rules.key_bucket(parent)].append(parent)
            if not any(rules.same_key(child, parent) for parent in by_bucket.get(rules.key_bucket(child), ())):
                yield child
