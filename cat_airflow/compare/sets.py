"""Compare two sets in the way that the options and the queries call for."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import Enum
from functools import partial

from cat_airflow.compare.algorithms.comparison import Comparison
from cat_airflow.compare.algorithms.ordered import (
    CrowdedKeyError,
    Order,
    OrderedPairing,
    OutOfOrderError,
    UnrankedError,
    can_rank,
    promised_order,
)
from cat_airflow.compare.algorithms.unordered import UnorderedPairing
from cat_airflow.compare.algorithms.window import compare_in_order
from cat_airflow.compare.columns.layout import Layout
from cat_airflow.compare.rows.cursor import Cursor
from cat_airflow.compare.rows.key_warnings import KeyWarnings
from cat_airflow.compare.rows.rules import Rules, alone
from cat_airflow.compare.rows.spill import Workspace
from cat_airflow.compare.summary.sieve import Sieve
from cat_airflow.compare.summary.sums import Sums
from cat_airflow.compare.summary.tally import Sink, Tally
from cat_airflow.compare.summary.traits import Shared, TraitFinder
from cat_airflow.reading.rowset import RowSet
from cat_airflow.reading.values import Row
from cat_airflow.spec.query_test import QueryTest

_ROWS_FOR_HINTS = 200


class Caution(Enum):
    """A shortcut that is not to be taken, and why."""

    NONE = ""
    DISTRUST_ORDER = "the rows are not in the order that their ORDER BY promises"
    PAIR_AT_THE_END = "with a tolerance and no key, the first partner found may be the one that another row needs"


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
    watches: Sequence[KeyWarnings] = ()
    orders_differ: bool = False
    #: Rows of each set that had arrived when the comparison stopped.
    in_hand: list[list[Row]] = field(default_factory=list)
    rules: Rules | None = None
    #: What the differences of each kind share.
    traits: Sequence[Shared] = ()

    @property
    def stopped_counting(self) -> bool:
        """Whether it counted past its sample, and then stopped at the most that it counts."""
        return self.tally.counts and self.tally.full and not self.complete


def aligned(sets: Sequence[RowSet], layout: Layout) -> list[RowSet]:
    """Give the compared columns of two sets, each in its partner's place and read as its partner is."""
    first, second = (rows.select(positions) for rows, positions in zip(sets, layout.positions, strict=True))
    return [first.beside(second), second.beside(first)]


def compare_sets(
    sets: Sequence[RowSet],
    layout: Layout,
    test: QueryTest,
    space: Workspace,
    sink: Sink | None = None,
    caution: Caution = Caution.NONE,
    announce: Callable[[str], None] = lambda way: None,
    keep: float = 0,
    sieve: Sieve | None = None,
) -> Outcome:
    """Compare two sets of rows by the algorithm that suits the test, and return what differs.

    ``announce`` is told how the rows are paired, and why. The tally keeps up to ``keep`` differences.
    """
    sets = aligned(sets, layout)
    rules = Rules(sets[0].columns, sets[1].columns, layout, test)
    tally = Tally(test, space, sink, rules, keep, sieve)
    cursors = list(map(Cursor, sets))
    if test.counts and test.privacy.sample_size:
        tally.sums = Sums.of_amounts([rows.columns for rows in sets], layout)
    if test.counts_all and test.privacy.sample_size:
        tally.trait_finder = TraitFinder([rows.columns for rows in sets], rules, layout.masked, space)
        cursors = [Cursor(rows, partial(tally.trait_finder.count, side)) for side, rows in enumerate(sets)]
    if test.in_order:
        announce("by their place, since there is no key and no sort_data")
        complete = compare_in_order(cursors, rules, tally, space)
        tally.finish()
        in_hand = [cursor.in_hand(_ROWS_FOR_HINTS if tally.found else 0) for cursor in cursors]
        rows = [cursor.passed for cursor in cursors]
        return Outcome(layout, tally, rows, complete, in_hand=in_hand, rules=rules, traits=tally.traits())

    comparison = Comparison(cursors, rules, tally, space, finds_every_repeat=bool(test.repair_path))
    tally.sort_by(lambda difference: rules.key_bucket(difference.row))
    order = promised_order(sets[0].columns, sets[1].columns, layout.key) if caution is Caution.NONE else []
    read_all = _pair(comparison, order, caution, announce)
    tally.finish()
    rows = comparison.stopped_at or [cursor.passed for cursor in cursors]
    complete = read_all and tally.count == tally.found
    for watch in comparison.watches:
        watch.finish()
    watches, traits = comparison.watches, tally.traits()
    return Outcome(layout, tally, rows, complete, watches, comparison.orders_differ, rules=rules, traits=traits)


def _pair(comparison: Comparison, order: Order, caution: Caution, announce: Callable[[str], None]) -> bool:
    rules = comparison.rules
    if can_rank(order, *(cursor.rows.columns for cursor in comparison.cursors)):
        announce("in the order of their key, since both queries order by it")
        return _pair_by_rank(comparison, order)
    if rules.tolerant and not rules.key and caution is Caution.NONE:
        announce("by their values, since their order does not count")
        return _pair_hopefully(comparison)
    if rules.key:
        why = "engines sort such a key differently" if order else "the queries do not both order by it"
        announce(f"by their key in any order, since {caution.value or why}")
    else:
        announce("by their values, since their order does not count")
    return UnorderedPairing(comparison, may_cancel=rules.chains, keys_adjoin=bool(order)).run()


def _pair_by_rank(comparison: Comparison, order: Order) -> bool:
    ordered, keys_adjoin = OrderedPairing(comparison, order), False
    try:
        return ordered.run()
    except CrowdedKeyError:
        pass
    except (OutOfOrderError, UnrankedError) as reason:
        if ordered.relied_on_order:
            raise AnotherPassError(Caution.DISTRUST_ORDER) from None
        keys_adjoin = isinstance(reason, UnrankedError)  # Such as text on SQLite, whose columns have no type
    comparison.tally.sort_by(lambda difference: comparison.rules.key_bucket(difference.row))
    return UnorderedPairing(comparison, may_cancel=comparison.rules.chains, keys_adjoin=keys_adjoin).run()


def _pair_hopefully(comparison: Comparison) -> bool:
    """Pair rows that are in step or identical. That proves a match quickly, but a row left over proves nothing."""
    comparison.hashed = range(len(comparison.rules.columns))
    comparison.tally.counts = False  # Any difference ends this pass.
    UnorderedPairing(comparison, may_cancel=True, keys_adjoin=False).run()
    if comparison.tally.found:
        raise AnotherPassError(Caution.PAIR_AT_THE_END)
    return True


def list_rows(
    rows: RowSet,
    layout: Layout,
    test: QueryTest,
    space: Workspace,
    sink: Sink | None = None,
    sieve: Sieve | None = None,
) -> Outcome:
    """Count every row of one set as a difference, as the expectation ``set is empty`` does."""
    cursor, tally = Cursor(rows.select(layout.positions[0])), Tally(test, space, sink, sieve=sieve)
    while tally.count < tally.limit or sink or (sieve and sieve.is_open and not tally.full):
        if (row := cursor.row()) is None:
            break
        tally.add([alone(0, row)])
        cursor.passed += 1
    tally.lead_with_new_rows()
    unseen = 0
    while tally.found + unseen < tally.most_counted and cursor.has():
        unseen += len(cursor.take()[0])
    beyond = int(max(unseen - max(tally.most_counted - tally.found, 0), 0))
    tally.alone[0] += unseen - beyond
    return Outcome(layout, tally, [cursor.passed - beyond], complete=not (beyond or cursor.has()))
