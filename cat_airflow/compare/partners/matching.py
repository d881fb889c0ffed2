"""Match rows in any order under the full rules: sort them into groups of possible partners, then pair each group."""

import heapq
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby, zip_longest
from operator import itemgetter
from typing import Any

from cat_airflow.compare.partners.near import leave_unmatched
from cat_airflow.compare.rows.rules import Difference, Rules, alone
from cat_airflow.compare.rows.spill import Spool, Workspace, sort
from cat_airflow.reading.values import Row


def find_differences(sets: Sequence[Iterable[Row]], rules: Rules, space: Workspace) -> Iterator[Difference]:
    """The differences between two whole sets, in the order of their keys."""
    for group in _grouped(sets, rules.key_bucket, space):
        yield from group_differences(group, rules, space)


def group_differences(group: Sequence[Spool], rules: Rules, space: Workspace) -> Iterator[Difference]:
    """The differences among rows that share a key."""
    if all(group) and max(map(len, group)) > 1:
        left = [Spool(space), Spool(space)]
        for alike in _grouped(group, rules.row_bucket, space) if rules.key else [group]:
            leave_unmatched(alike, left, rules, space)
        group = left
    for one, other in zip_longest(*group):
        if one is not None and other is not None:
            columns = rules.differing(one, other)
            if not columns:
                continue
            if rules.same_key(one, other):
                yield Difference(one, other, columns)
                continue
        for side, row in enumerate((one, other)):
            if row is not None and rules.needs_partner[side]:
                yield alone(side, row)


def _grouped(sets: Sequence[Iterable[Row]], key: Callable[[Row], Any], space: Workspace) -> Iterator[list[Spool]]:
    def labelled(side: int) -> Iterator[tuple[Any, int, Row]]:
        return ((bucket, side, row) for bucket, row in sort(space, sets[side], key))

    for _, entries in groupby(heapq.merge(labelled(0), labelled(1), key=itemgetter(0)), key=itemgetter(0)):
        group = [Spool(space), Spool(space)]
        for _, side, row in entries:
            group[side].extend([row])
        yield group
