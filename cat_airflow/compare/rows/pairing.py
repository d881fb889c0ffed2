"""Pair the rows of two chunks by their hashes, a column at a time."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from cat_airflow.compare.rows.chunks import Chunk, each_row
from cat_airflow.compare.rows.matching import find_differences
from cat_airflow.compare.rows.rules import CHANGED, Difference, Rules
from cat_airflow.compare.rows.spill import Workspace
from cat_airflow.compare.values.cells import Hashes, Indices, Mask
from cat_airflow.reading.arrays import PICKLED


@dataclass(frozen=True)
class Found:
    """The differences among some rows."""

    #: For each set, its side of the changed rows.
    changed: Sequence[Chunk]
    #: For each column that differs in some changed row, in which ones.
    changed_cells: dict[int, Mask]
    #: For each set, the rows without a partner, also where they need none.
    alone: Sequence[Chunk]
    #: Those among rows that share a key with others.
    in_groups: Iterable[Difference] = ()

    def of_kind(self, kind: int) -> Sequence[Chunk]:
        """Return both sides of the changed rows, or the rows that are alone in one set."""
        return self.changed if kind == CHANGED else [self.alone[kind]]


class Pairs:
    """The n-th row with some hash in one chunk, beside the n-th row with that hash in the other."""

    def __init__(self, chunks: Sequence[Chunk], rules: Rules) -> None:
        self.chunks = chunks
        both = min(map(len, chunks))
        if np.array_equal(chunks[0].hashes[:both], chunks[1].hashes[:both]):
            self.indices: Sequence[Indices] = [np.arange(both)] * 2
            self.paired = [chunk.cut(0, both) for chunk in chunks]
        else:
            self.indices = _by_hash_and_occurrence(chunks[0].hashes, chunks[1].hashes)
            is_whole = len(self.indices[0]) == len(chunks[0])  # The first chunk's rows keep their order.
            self.paired = [chunks[0] if is_whole else chunks[0].take(self.indices[0]), chunks[1].take(self.indices[1])]
        first, second = (chunk.batch for chunk in self.paired)
        masks = ((at, rules.differing_cells(first, second, at)) for at in range(len(rules.columns)) if len(first))
        self.differing = {at: mask for at, mask in masks if mask.any()}
        self.unequal = self.differ_in(self.differing)

    def differ_in(self, columns: Iterable[int]) -> Mask:
        masks = (self.differing[at] for at in columns if at in self.differing)
        return reduce(np.logical_or, masks, np.zeros(len(self.indices[0]), bool))

    def outside(self, side: int, pairs: Mask) -> Mask:
        """The rows of one chunk that are in none of these pairs."""
        mask = np.ones(len(self.chunks[side]), bool)
        mask[self.indices[side][pairs]] = False
        return mask

    def without_equal(self) -> list[Chunk]:
        return [chunk.where(self.outside(side, ~self.unequal)) for side, chunk in enumerate(self.chunks)]

    @property
    def cross(self) -> bool:
        """Tell whether some equal rows come in another order in the second set than in the first."""
        first, second = (chunk.positions[~self.unequal] for chunk in self.paired)
        return bool((np.diff(second[np.argsort(first, kind="stable")]) < 0).any())


def _by_hash_and_occurrence(first: Hashes, second: Hashes) -> list[Indices]:
    first_order, second_order = _in_order(first), _in_order(second)
    first, second = first[first_order], second[second_order]
    partners = np.full(len(first), -1)
    if np.array_equal(first, second):
        partners[first_order] = second_order
    else:
        occurrence = np.arange(len(first)) - np.searchsorted(first, first)
        wanted = np.searchsorted(second, first) + occurrence
        exists = wanted < np.searchsorted(second, first, side="right")
        partners[first_order[exists]] = second_order[wanted[exists]]
    paired = np.flatnonzero(partners >= 0)
    return [paired, partners[paired]]


def _in_order(hashes: Hashes) -> Indices:
    """A stable sort takes several times as long, and is only needed where a hash repeats."""
    order = np.argsort(hashes)
    return order if np.diff(hashes[order]).all() else np.argsort(hashes, kind="stable")


def settle(pairs: Pairs, rules: Rules, space: Workspace) -> Found | None:
    """The differences between two chunks that hold all rows of their hashes. ``None`` if every row has its equal."""
    left = [pairs.outside(side, ~pairs.unequal) for side in (0, 1)]
    if not (left[0].any() or left[1].any()):
        return None
    crowded = _crowded_hashes(pairs)
    in_groups = [np.isin(chunk.hashes, crowded) for chunk in pairs.chunks]
    is_changed = pairs.unequal & ~pairs.differ_in(rules.key) & ~in_groups[0][pairs.indices[0]] & bool(rules.key)
    groups = [chunk.where(mask) for chunk, mask in zip(pairs.chunks, in_groups, strict=True)]
    return Found(
        changed=[chunk.where(is_changed) for chunk in pairs.paired],
        changed_cells={at: mask[is_changed] for at, mask in pairs.differing.items() if mask[is_changed].any()},
        alone=[
            chunk.where(left[side] & pairs.outside(side, is_changed) & ~in_groups[side])
            for side, chunk in enumerate(pairs.chunks)
        ],
        in_groups=_match_groups(groups, rules, space) if len(crowded) else (),
    )


def _crowded_hashes(pairs: Pairs) -> Hashes:
    """The hashes of groups in which another choice of partners might leave fewer rows over."""
    repeated = []
    for chunk in pairs.chunks:
        hashes = np.sort(chunk.hashes)
        repeated.append(hashes[1:][hashes[1:] == hashes[:-1]])
    # Where all pairs are equal, one side of the group is used up, and no choice does better.
    unequal = pairs.paired[0].hashes[pairs.unequal]
    return np.unique(unequal[np.isin(unequal, np.concatenate(repeated))])


def _match_groups(groups: Sequence[Chunk], rules: Rules, space: Workspace) -> Iterable[Difference]:
    mixed = any(chunk.batch.column(at).type == PICKLED for chunk in groups for at in rules.untyped)
    if not (rules.tolerant or mixed):
        groups = Pairs([by_whole_row(side, chunk, rules) for side, chunk in enumerate(groups)], rules).without_equal()
    return find_differences([each_row([chunk]) for chunk in groups], rules, space)


def by_whole_row(side: int, chunk: Chunk, rules: Rules) -> Chunk:
    return replace(chunk, hashes=rules.hashes(side, chunk.batch, range(len(rules.columns))))
