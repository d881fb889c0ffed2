"""``sets match`` without a key: walk both sets in step, and look ahead to get back in step after a difference."""

import math
from collections import defaultdict
from collections.abc import Sequence
from decimal import Decimal
from itertools import islice, product
from typing import Any

from cat_airflow.compare.rows.cursor import Cursor, skip_equal
from cat_airflow.compare.rows.rules import Difference, Rules, alone
from cat_airflow.compare.rows.spill import Workspace, weigh
from cat_airflow.compare.summary.tally import Tally
from cat_airflow.compare.values.equality import Tolerance, ValueRule
from cat_airflow.reading.values import EXACT, Row, Value

_MOST_CANDIDATES = 64
#: Numbers under a tolerance are filed on a grid over so many columns, whose squares are so many tolerances wide.
_GRID_COLUMNS, _SQUARE = 8, 37
#: How far a comparison that counts every difference looks ahead, memory permitting.
COUNTING_WINDOW = 50_000
#: How far ahead of each cursor two equal rows lie.
Match = tuple[int, int]


class WindowIndex:
    def __init__(self, rules: Rules) -> None:
        self.rows: list[Row] = []
        self.weight = 0
        self._rules = rules
        self._alike: dict[Any, list[int]] = defaultdict(list)
        self._first_seen: dict[Row, int] = {}

    def add_and_find(self, row: Row, others: "WindowIndex") -> int | None:
        """Add a row, and return the place of its first equal among the others."""
        bucket = self._rules.row_bucket(row)
        squares = [_squares(row[at], each) for at, each in islice(self._rules.tolerant.items(), _GRID_COLUMNS)]
        self._alike[bucket, tuple(own for own, *_ in squares)].append(len(self.rows))
        self._first_seen.setdefault(row, len(self.rows))
        self.rows.append(row)
        self.weight += weigh([row])

        candidates = {others._first_seen[row]} if row in others._first_seen else set()
        for square in product(*map(set, squares)):
            # Of a crowd, try the likeliest: the first and the latest.
            alike = others._alike.get((bucket, square), [])
            candidates.update(alike[:_MOST_CANDIDATES], alike[-_MOST_CANDIDATES:])
        return next((at for at in sorted(candidates) if self._rules.same(row, others.rows[at])), None)


def _squares(value: Value, tolerance: Tolerance) -> list[Any]:
    """A value's own square, then those of the farthest numbers that are near it."""
    kind, *rest = ValueRule().bucket(value)
    if kind != "number" or not (number := Decimal(rest[0])).is_finite() or abs(number.adjusted()) > 300:
        return [None]
    if not tolerance.percent:
        width, reach = EXACT.multiply(tolerance.amount, _SQUARE), tolerance.amount
        return [EXACT.divide_int(EXACT.add(number, step), width) for step in (0, -reach, reach)]
    if not number:
        return [None]
    size, ratio = math.log(abs(number)), math.log1p(tolerance.amount / 100) + 1e-9
    return [(size + step) // (_SQUARE * ratio) for step in (0, -ratio, ratio)]


def compare_in_order(cursors: Sequence[Cursor], rules: Rules, tally: Tally, space: Workspace) -> bool:
    """Returns whether every row was compared."""
    first, second = cursors
    while not tally.full:
        skip_equal(first, second, rules)
        one, other = first.row(), second.row()
        if one is None and other is None:
            break
        if one is None or other is None:
            side = int(one is None)
            tally.add([alone(side, one or other or ())])
            cursors[side].passed += 1
        elif tally.limit == 1 and not tally.counts:
            tally.add([Difference(one, other, rules.differing(one, other))])
            first.passed += 1
            second.passed += 1
        else:
            tally.add(_get_back_in_step(cursors, rules, tally, space))
    return tally.certain and not first.has() and not second.has()


def _get_back_in_step(cursors: Sequence[Cursor], rules: Rules, tally: Tally, space: Workspace) -> list[Difference]:
    """Move past the nearest pair of equal rows, or else past the window, and return the rows passed over."""
    windows = [WindowIndex(rules), WindowIndex(rules)]
    match, reach = _nearest_match(cursors, windows, tally, space)
    if match:
        passed_over = [window.rows[:at] for window, at in zip(windows, match, strict=True)]
        other_has_none = [True, True]
    else:
        passed_over = [window.rows[:reach] for window in windows]
        other_has_none = [not cursors[other].has(len(windows[other].rows) + 1) for other in (1, 0)]
    for cursor, rows in zip(cursors, passed_over, strict=True):
        cursor.passed += len(rows) + bool(match)
    return [alone(side, row, certain=other_has_none[side]) for side in (0, 1) for row in passed_over[side]]


def _nearest_match(
    cursors: Sequence[Cursor], windows: Sequence[WindowIndex], tally: Tally, space: Workspace
) -> tuple[Match | None, int]:
    """Fill the windows until no nearer match can come. Returns the match, and how far the search was allowed to go."""
    reach = COUNTING_WINDOW if tally.counts else tally.limit
    matches: list[Match] = []
    for ahead in range(reach + 1):
        if matches and ahead > sum(matches[0]):
            break
        rows = {side: row for side, cursor in enumerate(cursors) if (row := cursor.row(ahead)) is not None}
        if not rows:
            break
        for side, row in rows.items():
            if (there := windows[side].add_and_find(row, windows[1 - side])) is not None:
                matches.append((there, ahead) if side else (ahead, there))
        matches = sorted(matches, key=lambda match: (sum(match), match))[:1]
        if ahead >= tally.limit and sum(window.weight for window in windows) > 2 * space.budget:
            reach = ahead
            break
    return (matches[0] if matches else None), reach
