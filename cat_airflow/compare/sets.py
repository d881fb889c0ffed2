"""Compare two sets with the algorithm that the options and the queries call for."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import zip_longest

from cat_airflow.compare.cursor import Cursor
from cat_airflow.compare.groups import find_differences
from cat_airflow.compare.layout import Layout
from cat_airflow.compare.merge import Merge, OutOfOrderError, shared_order
from cat_airflow.compare.pool import Pool
from cat_airflow.compare.rules import Difference, Rules, alone
from cat_airflow.compare.spill import Spool, Workspace
from cat_airflow.compare.tally import Tally
from cat_airflow.compare.watches import KeyWatch, MixWatch
from cat_airflow.compare.window import compare_in_order
from cat_airflow.reading.rowset import Kind, RowSet
from cat_airflow.reading.values import Row
from cat_airflow.spec.options import Spec

_ROWS_FOR_HINTS = 200


class Caution(Enum):
    NONE = auto()
    #: The ORDER BY promised an order that the rows did not keep.
    DISTRUST_ORDER = auto()
    #: With a tolerance or mixed types, pairing rows as they arrive may take the one partner that another row needs.
    PAIR_AT_THE_END = auto()


class AnotherPassError(Exception):
    """A shortcut turned out to be unsound for these rows. Read them again, with more caution."""

    def __init__(self, caution: Caution) -> None:
        self.caution = caution


@dataclass
class Outcome:
    layout: Layout
    tally: Tally
    rows: list[int]
    complete: bool
    watches: Sequence[KeyWatch] = ()
    orders_differ: bool = False
    #: Rows of each set that had arrived when the comparison stopped.
    in_hand: list[list[Row]] = field(default_factory=list)
    rules: Rules | None = None


def compare_sets(
    sets: Sequence[RowSet],
    layout: Layout,
    spec: Spec,
    space: Workspace,
    sink: Callable[[Difference], None] = lambda difference: None,
    caution: Caution = Caution.NONE,
) -> Outcome:
    sets = _comparable([rows.select(positions) for rows, positions in zip(sets, layout.positions, strict=True)])
    rules = Rules(sets[0].columns, sets[1].columns, layout, spec)
    watches = [KeyWatch(rows, layout.key, spec.ignore_case) for rows in sets]
    mixes = [MixWatch(rows) for rows in sets]
    # Rows that pair by their place have no key to watch, and no choice of partner.
    cursors = list(map(Cursor, sets) if spec.in_order else map(Cursor, sets, watches, mixes))
    order = shared_order(sets[0].columns, sets[1].columns, layout.key) if caution is Caution.NONE else None

    def check_and_sink(difference: Difference) -> None:
        keys_unique = layout.key and not any(watch.repeat for watch in watches) and (order or not spec.sort_data)
        is_sound = keys_unique or spec.in_order or caution is Caution.PAIR_AT_THE_END
        if not is_sound and (rules.tolerant or any(mix.found for mix in mixes)):
            raise AnotherPassError(Caution.PAIR_AT_THE_END)
        sink(difference)

    tally = Tally(spec, check_and_sink)
    complete, orders_differ = None, False
    if spec.in_order:
        complete = compare_in_order(cursors, rules, tally, space)
    elif caution is Caution.PAIR_AT_THE_END:
        complete = tally.take(find_differences(_read_whole(cursors, space), rules, space))
    elif order:
        merge = Merge(cursors, order, rules, tally, space)
        try:
            complete = merge.run()
        except OutOfOrderError:
            if merge.begun:
                raise AnotherPassError(Caution.DISTRUST_ORDER) from None
            order = None
    if complete is None:
        pool = Pool(cursors, watches, rules, tally, space, trust_keys=not spec.sort_data)
        complete, orders_differ = pool.run(), pool.orders_differ
    rows = [cursor.passed for cursor in cursors]
    in_hand = [cursor.in_hand(_ROWS_FOR_HINTS) for cursor in cursors]
    return Outcome(layout, tally, rows, complete, watches, orders_differ, in_hand, rules)


def list_rows(rows: RowSet, layout: Layout, spec: Spec, sink: Callable[[Difference], None]) -> Outcome:
    """``set is empty``: every row is a difference."""
    cursor, tally = Cursor(rows.select(layout.positions[0])), Tally(spec, sink)
    while tally.count < tally.limit or spec.differences_path:
        if (row := cursor.row()) is None:
            break
        tally.add([alone(0, row)])
        cursor.at += 1
    if spec.counts_all:
        cursor.drain()
        tally.alone[0] = cursor.passed
    return Outcome(layout, tally, [cursor.passed], complete=not cursor.has())


def _comparable(sets: Sequence[RowSet]) -> Sequence[RowSet]:
    """Leave both sets as lines if identical lines are equal rows. The text 007 and the number 007 are not."""
    first, second = sets
    alike = all(
        one.kind is other.kind and (one.kind is not Kind.ANY or one.type_name == other.type_name)
        for one, other in zip(first.columns, second.columns, strict=True)
    )
    return sets if first.in_lines and second.in_lines and alike else [first.decoded(), second.decoded()]


def _read_whole(cursors: Sequence[Cursor], space: Workspace) -> list[Iterator[Row]]:
    spools = [Spool(space), Spool(space)]
    for batches in zip_longest(*(cursor.rest() for cursor in cursors), fillvalue=()):
        for spool, batch in zip(spools, batches, strict=True):
            spool.extend(list(batch))
    return [map(cursor.decode, spool) for cursor, spool in zip(cursors, spools, strict=True)]
