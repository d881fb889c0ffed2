"""Collect differences: a sample of those with the lowest keys, the totals, and every one of them for an export."""

import heapq
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from math import inf
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cat_airflow.compare.rows.chunks import Chunk
from cat_airflow.compare.rows.pairing import Found
from cat_airflow.compare.rows.rules import CHANGED, KINDS, Difference, Rules
from cat_airflow.compare.rows.spill import Workspace, sort
from cat_airflow.compare.summary.kept import Kept, differences
from cat_airflow.compare.summary.patterns import LooserRules, Pattern, narrow, narrow_all
from cat_airflow.compare.summary.sieve import RowStatus, Sieve
from cat_airflow.compare.summary.sums import Sums
from cat_airflow.compare.summary.traits import Shared, TraitFinder
from cat_airflow.compare.values.cells import FLOATS, NO_FORM, NUMERIC, Cells, Indices, Mask, Nature, as_numpy, decimals
from cat_airflow.compare.values.equality import ValueRule
from cat_airflow.spec.query_test import QueryTest

Sink = Callable[[Difference], None]


class Tally:
    """Differences come either in the order in which they are shown (``add``), or in any order (``take``)."""

    def __init__(
        self,
        test: QueryTest,
        space: Workspace,
        sink: Sink | None = None,
        rules: Rules | None = None,
        keep: float = 0,
        sieve: Sieve | None = None,
    ) -> None:
        """Up to ``keep`` differences that come in any order stay at hand, for ``kept``. A sink is given them all."""
        self.limit = max(test.privacy.sample_size, 1)
        self.counts = test.counts
        self.most_counted = test.most_counted
        self.sample: list[Difference] = []
        self.changed = 0
        self.alone = [0, 0]
        self.certain = True
        self.by_column: Counter[int] = Counter()
        #: For each column, the patterns that every difference so far has fitted.
        self.patterns: dict[int, list[Pattern]] = {}
        self.looser_rules = LooserRules()
        #: For each set, the columns that are NULL in every row that has no partner.
        self.always_null: list[list[int]] = [[], []]
        self.trait_finder: TraitFinder | None = None
        self.sums: Sums | None = None
        self.sieve = sieve
        #: The first differences that an acceptance does not cover.
        self._new: list[Difference] = []
        self._space = space
        self._sink = sink
        self._most_kept = inf if sink else keep
        self._rules = rules
        self._kept = Kept(space)
        self._first_of_kind: dict[int, Difference] = {}
        self._sort_key: Callable[[Difference], Any] | None = None
        self._come_sorted = False

    @property
    def found(self) -> int:
        return self.changed + sum(self.alone)

    @property
    def count(self) -> int:
        """The differences that are reported. Without totals, those beyond the sample were seen only by chance."""
        return self.found if self.counts or self._sort_key is None else len(self.sample)

    def telling_nulls(self, side: int) -> list[int]:
        """Return the columns that are NULL in every row without a partner, though not in every row of the set."""
        if not self.trait_finder:
            return []
        return [at for at in self.always_null[side] if at in self.trait_finder.filled[side]]

    def traits(self) -> list[Shared]:
        return list(self.trait_finder.traits()) if self.trait_finder and self.certain else []

    @property
    def full(self) -> bool:
        """Tell whether enough differences have been found for the comparison to stop."""
        return self.found >= (self.most_counted if self.counts else self.limit)

    def add(self, together: Sequence[Difference]) -> None:
        """Differences found in one step are shown together, even a little past the limit."""
        together = list(filter(self._is_difference, together))
        if len(self.sample) < self.limit:
            self.sample += [found for found in together if found.first is not None][: self.limit]
            self.sample += [found for found in together if found.first is None][: self.limit]
        for found in together:
            self._first_of_kind.setdefault(found.kind, found)
            self._count(found)
            if self._sink:
                self._sink(found)

    def sort_by(self, key: Callable[[Difference], Any], *, already: bool = False) -> None:
        """Set the order of the differences. ``already`` says that the rows of each chunk come in that order."""
        self._sort_key, self._come_sorted = key, already
        self.sample.sort(key=key)

    def take_each(self, differences: Iterable[Difference]) -> None:
        for found in filter(self._is_difference, differences):
            self._count(found)
            self._offer([found])
            if self.keeps_all:
                self._kept.add(found)

    def take(self, found: Found) -> None:
        assert self._rules
        found = self._without_known(found)
        self._count_changed(found)
        kinds = {CHANGED: found.changed[0]}
        for side, chunk in enumerate(found.alone):
            if self._rules.needs_partner[side]:
                self._count_alone(side, chunk)
                kinds[side] = chunk
        for kind, chunk in kinds.items():
            if len(chunk):
                lowest = np.arange(len(chunk)) if self._come_sorted else lowest_keys(chunk, self._rules, self.limit)
                self._offer(_decode(found, kind, lowest[: self.limit]))
                self._keep(found, kind, chunk)
        self.take_each(found.in_groups)

    @property
    def keeps_all(self) -> bool:
        return self.found <= self._most_kept

    def kept(self) -> Iterator[Difference]:
        """Yield the differences that came in any order, sorted."""
        if self._sort_key:
            yield from (found for _, found in sort(self._space, self._kept, self._sort_key))

    def kept_by_kind(self) -> Iterator[Difference]:
        """Like ``kept``, but only those of one kind are in order. That saves the sort if the sets came in order."""
        return iter(self._kept) if self._kept.in_order else self.kept()

    def finish(self) -> None:
        if self._sink:
            for found in self.kept():
                self._sink(found)
        if self.counts:
            self._show_every_kind()
        self.lead_with_new_rows()

    def lead_with_new_rows(self) -> None:
        """Put the differences that an acceptance does not cover first in the sample."""
        new = sorted(self._new, key=self._sort_key) if self._sort_key else self._new
        others = [found for found in self.sample if found not in new]
        self.sample = [*new, *others][: max(len(self.sample), len(new))]

    def _is_difference(self, found: Difference) -> bool:
        if not (self.sieve and self.sieve.is_open):
            return True
        status = self.sieve.sort(tuple([found.row[at] for at in self.sieve.key]), found.kind)
        if status is RowStatus.NEW and len(self._new) < self.limit:
            self._new.append(found)
        return status is not RowStatus.KNOWN

    def _without_known(self, found: Found) -> Found:
        assert self._rules
        if not (self.sieve and self.sieve.is_open):
            return found
        stays = self._sift(found, CHANGED, found.changed[0])
        cells = {at: mask[stays] for at, mask in found.changed_cells.items() if mask[stays].any()}
        lone = []
        for side, chunk in enumerate(found.alone):
            lone.append(chunk.where(self._sift(found, side, chunk)) if self._rules.needs_partner[side] else chunk)
        return Found([chunk.where(stays) for chunk in found.changed], cells, lone, found.in_groups)

    def _sift(self, found: Found, kind: int, chunk: Chunk) -> Mask:
        """Return which rows of a chunk are differences. Only their keys are decoded."""
        assert self.sieve
        if not len(chunk):
            return np.ones(0, bool)
        keys = zip(*(chunk.cells(at).values() for at in self.sieve.key), strict=True)
        standings = [self.sieve.sort(key, kind) for key in keys]
        new = [at for at, status in enumerate(standings) if status is RowStatus.NEW][: self.limit - len(self._new)]
        if new:
            self._new += _decode(found, kind, np.array(new))
        return np.array([status is not RowStatus.KNOWN for status in standings])

    def _count(self, found: Difference) -> None:
        self.certain &= found.certain
        if self.trait_finder:
            self.trait_finder.add_row(found.kind, found.row)
        if self.sums:
            self.sums.add_difference(found)
        if found.first is None or found.second is None:
            side = found.kind
            suspects = self.always_null[side] if self.alone[side] else range(len(found.row))
            self.always_null[side] = [at for at in suspects if found.row[at] is None]
            self.alone[side] += 1
            return
        self.changed += 1
        self.by_column.update(found.columns)
        for at in found.columns:
            self.looser_rules.see_pair(at, found.first[at], found.second[at])
            if self.counts:
                self.patterns[at] = narrow(self.patterns.get(at), found.first[at], found.second[at])

    def _count_alone(self, side: int, chunk: Chunk) -> None:
        if len(chunk):
            suspects = self.always_null[side] if self.alone[side] else range(len(chunk.columns))
            self.always_null[side] = [at for at in suspects if chunk.batch.column(at).null_count == len(chunk)]
            self.alone[side] += len(chunk)
            if self.sums:
                self.sums.add_alone(side, chunk)

    def _count_changed(self, found: Found) -> None:
        self.changed += len(found.changed[0])
        for at, mask in found.changed_cells.items():
            self.by_column[at] += int(mask.sum())
            has_patterns = self.counts and self.patterns.get(at) != []
            sums = self.sums if self.sums and self.sums.has_a_sum(at) else None
            if not (has_patterns or sums or self.looser_rules.is_open(at)):
                continue
            one, other = (chunk.cells(at).where(mask) for chunk in found.changed)
            self.looser_rules.see_cells(at, one, other)
            if sums:
                sums.add_changed(at, one, other)
            if has_patterns:
                self.patterns[at] = narrow_all(self.patterns.get(at), one, other)

    def _keep(self, found: Found, kind: int, chunk: Chunk) -> None:
        if self.trait_finder:
            self.trait_finder.add(kind, chunk.batch)
        if self.keeps_all:
            self._kept.add_all(found, kind, in_order=self._come_sorted)

    def _offer(self, candidates: Sequence[Difference]) -> None:
        """Keep the lowest, of all and of each kind."""
        key = self._sort_key
        assert key
        lowest = min(candidates, key=key)
        self._first_of_kind[lowest.kind] = min(self._first_of_kind.get(lowest.kind, lowest), lowest, key=key)
        if len(self.sample) < self.limit or key(lowest) < key(self.sample[-1]):
            self.sample = sorted([*self.sample, *candidates], key=key)[: self.limit]

    def _show_every_kind(self) -> None:
        """A kind that the sample lacks takes the place of the last row of a kind that it shows twice."""
        for kind in KINDS:
            shown = Counter(found.kind for found in self.sample)
            if kind in self._first_of_kind and not shown[kind]:
                spare = [at for at, found in enumerate(self.sample) if shown[found.kind] > 1]
                if spare:
                    del self.sample[spare[-1]]
                self.sample.append(self._first_of_kind[kind])
        if self._sort_key:
            self.sample.sort(key=self._sort_key)


def _decode(found: Found, kind: int, indices: Indices) -> list[Difference]:
    chunks = [chunk.take(indices) for chunk in found.of_kind(kind)]
    masks = {at: mask[indices] for at, mask in found.changed_cells.items() if kind == CHANGED}
    return differences(kind, [chunk.batch for chunk in chunks], [chunk.columns for chunk in chunks], masks)


def lowest_keys(chunk: Chunk, rules: Rules, count: int) -> Indices:
    """So many rows that are lowest by ``rules.key_bucket``. Each column is needed only for the rows that still tie."""
    candidates, chosen = np.arange(len(chunk)), []
    for at in rules.key or range(len(rules.columns)):
        if len(candidates) <= count:
            break
        cells = Cells(chunk.batch.column(at).take(candidates), chunk.columns[at])
        lower, tied = _around_the_nth(cells, rules.columns[at], count)
        chosen.append(candidates[lower])
        candidates, count = candidates[tied], count - len(chosen[-1])
    return np.concatenate([*chosen, candidates[:count]])


def _around_the_nth(cells: Cells, rule: ValueRule, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Which cells are lower than the n-th lowest, and which tie with it."""
    with suppress(*NO_FORM):
        if (sortable := _sortable(cells, rule)) is not None:
            ranks = np.where(cells.nulls(), 0, as_numpy(pc.rank(sortable, tiebreaker="min")) + 1)
            nth = np.partition(ranks, count - 1)[count - 1]
            return ranks < nth, ranks == nth
    buckets = list(map(rule.bucket, cells.values()))
    bound = heapq.nsmallest(count, buckets)[-1]
    return np.array([bucket < bound for bucket in buckets]), np.array([bucket == bound for bucket in buckets])


def _sortable(cells: Cells, rule: ValueRule) -> pa.Array | None:
    if cells.nature is Nature.INSTANT:
        return cells.microseconds()
    if cells.nature is Nature.TEXT:
        return None if rule.mixed or rule.ignore_case else cells.array
    if cells.nature not in NUMERIC or rule.tolerance:
        return None
    if cells.nature in FLOATS:
        return pa.array(np.nan_to_num(cells.doubles(), nan=-np.inf, posinf=np.inf, neginf=-np.inf))
    return decimals(cells)[0] if cells.nature is Nature.DECIMAL else cells.integers()
