"""Match rows in any order under the full rules: sort them into groups of possible partners, then pair each group.

Under a tolerance of 1, 10 is near 11 and 11 is near 12, but 10 is not near 12. So {10, 11} matches {11, 12} only if the
two 11s are not paired. A maximum matching is therefore found among rows that differ in nothing but such numbers.
"""

import heapq
from bisect import bisect_left
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from decimal import Decimal
from functools import partial
from itertools import groupby, zip_longest
from operator import itemgetter
from typing import Any

from cat_airflow.compare.rows.rules import Difference, Rules, alone
from cat_airflow.compare.rows.spill import Spool, Workspace, sort
from cat_airflow.compare.values.equality import Tolerance, read_loosely
from cat_airflow.reading.values import NUMBERS, Row
from cat_airflow.spec.errors import CatTestError

_MOST_TRIALS = 20_000_000
_TOO_DENSE = (
    "Too many rows lie within the tolerance of each other to pair them for certain. "
    "Set a key, or give the tolerance per column."
)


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


def leave_unmatched(group: Sequence[Spool], left: Sequence[Spool], rules: Rules, space: Workspace) -> None:
    """Add to ``left`` the rows of each set that a maximum matching leaves over."""
    for cluster in _clusters(group, list(rules.tolerant.items()), space):
        for spool, rows in zip(left, _match(cluster, rules, space), strict=True):
            for row in rows:
                spool.extend([row])


def _number(at: int, row: Row) -> Decimal | int:
    value = read_loosely(row[at]) if type(row[at]) is str else row[at]
    # A short hash may read as 12e456789, which no number is near and which is ruinous to subtract from.
    return value if type(value) in NUMBERS and abs(Decimal(value).adjusted()) < 200_000 else 0


def _clusters(
    group: Sequence[Spool], columns: list[tuple[int, Tolerance]], space: Workspace
) -> Iterator[Sequence[Spool]]:
    """Split the rows wherever a column has a gap that no pair can span."""
    if not columns or not all(group) or max(map(len, group)) == 1:
        yield group
        return
    (at, tolerance), *later = columns

    def labelled(side: int) -> Iterator[tuple[Any, int, Row]]:
        return ((number, side, row) for number, row in sort(space, group[side], partial(_number, at)))

    cluster, last = [Spool(space), Spool(space)], None
    for number, side, row in heapq.merge(labelled(0), labelled(1), key=itemgetter(0)):
        if last is not None and not tolerance.covers(last, number):
            yield from _clusters(cluster, later, space)
            cluster = [Spool(space), Spool(space)]
        cluster[side].extend([row])
        last = number
    yield from _clusters(cluster, later, space)


def _match(cluster: Sequence[Spool], rules: Rules, space: Workspace) -> Sequence[Spool | list[Row]]:
    if not all(cluster):
        return cluster
    if max(map(len, cluster)) == 1:
        return [[], []] if rules.same(*cluster[0], *cluster[1]) else cluster
    left = _match_in_order(cluster, rules, space)
    if not all(left) or _varies_in_one_number(cluster, rules):
        return left
    if sum(spool.weight for spool in cluster) <= max(4 * space.budget, 1 << 20):
        return _match_fully(list(cluster[0]), list(cluster[1]), rules, space)
    # No better matching exists if the rows left over on one side have no possible partner at all.
    for side, few in enumerate(left):
        if len(few) <= 50 and not any(rules.same(row, other) for other in cluster[1 - side] for row in few):
            return left
    raise CatTestError(_TOO_DENSE)


def _match_in_order(cluster: Sequence[Spool], rules: Rules, space: Workspace) -> list[Spool]:
    """Walk both sides in sorted order. The best there is when one side is used up, or one number varies."""

    def order(row: Row) -> tuple[Any, ...]:
        return *(_number(at, row) for at in rules.tolerant), repr(row)

    left = [Spool(space), Spool(space)]
    sides = [sort(space, spool, order) for spool in cluster]
    heads: list[Any] = [next(side, None) for side in sides]
    while any(heads):
        one, other = heads
        if one and other and rules.same(one[1], other[1]):
            heads = [next(side, None) for side in sides]
            continue
        side = 0 if one and (not other or one[0] <= other[0]) else 1
        left[side].extend([heads[side][1]])
        heads[side] = next(sides[side], None)
    return left


def _varies_in_one_number(cluster: Sequence[Spool], rules: Rules) -> bool:
    model = next(iter(cluster[0]))
    varying = set()
    for spool in cluster:
        for row in spool:
            for at, value in enumerate(row):
                if value != model[at]:
                    varying.add(at)
                    if len(varying) > 1 or not {type(value), type(model[at])} <= {int, Decimal}:
                        return False
    return varying <= rules.tolerant.keys()


def _match_fully(ones: list[Row], others: list[Row], rules: Rules, space: Workspace) -> list[list[Row]]:
    """Augmenting paths, breadth first. Candidates come from a window over the column with most distinct numbers."""
    axis = max(rules.tolerant, key=lambda at: len({_number(at, row) for row in others}), default=None)
    if axis is not None:
        others.sort(key=partial(_number, axis))
        numbers = [_number(axis, row) for row in others]

    def window(row: Row) -> range:
        if axis is None:
            return range(len(others))
        centre, covers = _number(axis, row), rules.tolerant[axis].covers
        return range(
            bisect_left(numbers, True, key=lambda number: number >= centre or covers(centre, number)),
            bisect_left(numbers, True, key=lambda number: number > centre and not covers(centre, number)),
        )

    owner: dict[int, int] = {}  # a row of `others` to its partner in `ones`
    partner: dict[int, int] = {}
    trials = 0
    for start in range(len(ones)):
        came_from: dict[int, int] = {}
        queue, free = deque([start]), None
        while queue and free is None:
            space.pulse()
            one = queue.popleft()
            candidates = window(ones[one])
            if (trials := trials + len(candidates)) > _MOST_TRIALS:
                raise CatTestError(_TOO_DENSE)
            for other in sorted(candidates, key=owner.__contains__):  # Free rows first.
                if other not in came_from and rules.same(ones[one], others[other]):
                    came_from[other] = one
                    if other not in owner:
                        free = other
                        break
                    queue.append(owner[other])
        while free is not None:
            one = owner[free] = came_from[free]
            partner[one], free = free, partner.get(one)
    return [
        [row for at, row in enumerate(ones) if at not in partner],
        [row for at, row in enumerate(others) if at not in owner],
    ]
