"""``sets match`` without a key: walk both sets in step, and look ahead to get back in step after a difference."""

from collections import defaultdict
from collections.abc import Sequence

from cat_airflow.compare.cursor import Cursor, skip_equal
from cat_airflow.compare.equality import Bucket
from cat_airflow.compare.rules import Difference, Rules, alone
from cat_airflow.compare.spill import Workspace
from cat_airflow.compare.tally import Tally
from cat_airflow.reading.rowset import weigh
from cat_airflow.reading.values import Row

#: How far a comparison that counts every difference looks ahead, memory permitting.
COUNTING_WINDOW = 50_000
_MOST_CANDIDATES = 64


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
            cursors[side].at += 1
        elif tally.limit == 1 and not tally.counts_all:
            tally.add([Difference(one, other, rules.differing(one, other))])
            first.at += 1
            second.at += 1
        else:
            tally.add(_get_back_in_step(cursors, rules, tally, space))
    return tally.certain and not first.has() and not second.has()


def _get_back_in_step(cursors: Sequence[Cursor], rules: Rules, tally: Tally, space: Workspace) -> list[Difference]:
    """Move past the nearest pair of equal rows, or else past the window, and return the rows passed over."""
    reach = COUNTING_WINDOW if tally.counts_all else tally.limit
    windows: list[list[Row]] = [[], []]
    seen: list[dict[Bucket, list[int]]] = [defaultdict(list), defaultdict(list)]
    first_seen: list[dict[Row, int]] = [{}, {}]
    best: tuple[int, int] | None = None
    weight = 0
    for ahead in range(reach + 1):
        rows = [cursor.row(ahead) for cursor in cursors]
        if rows == [None, None] or (best and ahead > sum(best)):
            break
        for side, row in enumerate(rows):
            if row is None:
                continue
            windows[side].append(row)
            weight += weigh([row])
            bucket = rules.row_bucket(row)
            seen[side][bucket].append(ahead)
            first_seen[side].setdefault(row, ahead)
            # Under a tolerance a bucket may hold every row. Try the likeliest: the first, the latest, an identical one.
            alike, twin = seen[1 - side].get(bucket, []), first_seen[1 - side].get(row)
            for there in sorted({*alike[:_MOST_CANDIDATES], *alike[-_MOST_CANDIDATES:], *([twin] if twin else [])}):
                match = (there, ahead) if side else (ahead, there)
                if best and (sum(match), match) >= (sum(best), best):
                    break
                if rules.same(row, windows[1 - side][there]):
                    best = match
        if weight > 2 * space.budget and ahead >= tally.limit:
            reach = ahead
            break

    if best:
        passed_over = [window[:at] for window, at in zip(windows, best, strict=True)]
        ended = [True, True]
    else:
        passed_over = [window[:reach] for window in windows]
        ended = [not cursor.has(len(window) + 1) for cursor, window in zip(cursors, windows, strict=True)]
    for cursor, skipped in zip(cursors, passed_over, strict=True):
        cursor.at += len(skipped) + bool(best)
    return [alone(side, row, certain=ended[1 - side]) for side in (0, 1) for row in passed_over[side]]
