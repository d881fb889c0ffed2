"""Choose what the database is asked to prove. ``CannotProveError`` says why it is asked nothing."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from cat_airflow.compare.columns.layout import Layout, Unpaired, lay_out
from cat_airflow.engines.dialect import CannotProveError, aliases
from cat_airflow.engines.engine import Can
from cat_airflow.run.query.pushdown.fingerprints import fingerprint
from cat_airflow.run.query.pushdown.hashed_rows import stream_beside_hashes
from cat_airflow.run.query.pushdown.hashing import CommonHashing, Hashing
from cat_airflow.run.query.pushdown.one_connection import balance
from cat_airflow.run.query.remainder import Remainder
from cat_airflow.run.query.side import Side
from cat_airflow.runtime.session import Session
from cat_airflow.spec.option_types import Expectation
from cat_airflow.spec.query_test import QueryTest

COUNT, FINGERPRINTS, GROUPING = "pushdown count", "pushdown fingerprints", "pushdown grouping"
HASHED_ROWS = "pushdown row hashes"


class Pushed(NamedTuple):
    strategy: str
    reason: str
    remainder: Remainder


def push_down(test: QueryTest, whole: Remainder, session: Session) -> Pushed:
    queries = whole.queries
    if test.expectation in (Expectation.EMPTY, Expectation.NOT_EMPTY):
        raise CannotProveError(f"'{test.expectation}' leaves the work to the query anyway")
    for query in queries:
        query.dialect.refuse_nesting(query.statement)
    # A key range's query has the user's columns under other names.
    columns = whole.columns or session.describe(queries)
    if test.expectation is Expectation.ROW_COUNT:
        return Pushed(COUNT, "a count needs no rows", Remainder([], [_count(whole.sides(columns, [()])[0], session)]))
    layout = lay_out(columns, test, whole.statements)
    if isinstance(layout, Unpaired):
        return Pushed(FINGERPRINTS, "the sets' columns do not pair", Remainder([], None, columns))
    pushed = _prove(test, whole.sides(columns, layout.positions), layout, session)
    if pushed.remainder.queries and any(layout.tolerances):
        raise CannotProveError("some rows are not identical, and under a tolerance their partners may be anywhere")
    return pushed._replace(remainder=replace(pushed.remainder, columns=columns))


def _prove(test: QueryTest, sides: Sequence[Side], layout: Layout, session: Session) -> Pushed:
    """Take the engine's own way if it has one, since that is quicker and knows all of its types."""
    engines = [side.query.database.engine for side in sides]
    for engine in engines:
        if test.in_order and Can.NUMBER_ROWS not in engine.can:
            raise CannotProveError(f"{engine.title} does not keep a subquery's order. Set a key or sort_data")
    caveats = dict.fromkeys(f". Mind that {engine.pushdown_caveat}" for engine in engines if engine.pushdown_caveat)
    try:
        strategy, reason = _own_way(test, sides)
    except CannotProveError as obstacle:
        if engines[0] is engines[1] and not engines[0].common_forms:
            raise
        hashing = CommonHashing(sides, layout.key)
        reason = f"{obstacle}, so the rows are hashed as text"
        if unhashed := [str(at + 1) for at in range(len(layout.names[0])) if at not in hashing.hashed]:
            reason += f". Streamed beside the hashes, for want of an exact common form: column {', '.join(unhashed)}"
            return Pushed(HASHED_ROWS, reason, stream_beside_hashes(test, hashing, layout, session))
        return Pushed(FINGERPRINTS, "".join([reason, *caveats]), fingerprint(test, hashing, session))
    if strategy == FINGERPRINTS:
        rest = fingerprint(test, Hashing(sides, layout.key), session)
    else:
        rest = balance(test, sides, layout.key[0] if layout.key else 0, session)
    return Pushed(strategy, "".join([reason, *caveats]), rest)


def _own_way(test: QueryTest, sides: Sequence[Side]) -> tuple[str, str]:
    """Return the name of a strategy of the one engine that both sets are on, and the reason for it."""
    engine, other = (side.query.database.engine for side in sides)
    if other is not engine:
        raise CannotProveError(f"the sets are on {engine.title} and {other.title}")
    _refuse_unlike_types(sides)
    one_connection = len({(each.conn_id, repr(each.hook_params)) for each in test.sets}) == 1
    can_group = one_connection and Can.GROUP_EXACTLY in engine.can
    if Can.FINGERPRINT in engine.can or can_group:
        engine.dialect.exact_terms(sides[0].cells)  # This raises for a type that it has no exact form of.
    # Fingerprints run on two cores and need no sort, but they can only prove a contained set that is the whole.
    if Can.FINGERPRINT in engine.can and (test.expectation is Expectation.SETS_MATCH or not can_group):
        return FINGERPRINTS, f"both sets are on {engine.title}"
    if can_group:
        return GROUPING, "both sets are on one connection"
    where = "two connections" if Can.GROUP_EXACTLY in engine.can else "it"
    raise CannotProveError(f"{engine.title} has no way of its own to compare sets exactly on {where}")


def _refuse_unlike_types(sides: Sequence[Side]) -> None:
    dialect = sides[0].query.dialect
    for at, ((one, _), (other, _)) in enumerate(zip(*(side.cells for side in sides), strict=True), start=1):
        if dialect.proof_type(one) != dialect.proof_type(other):
            # By position, and without what stands in brackets: the data may have made a name or an enum's labels.
            first, second = (dialect.bare_type(column.type_name) for column in (one, other))
            second = f"another {second}" if first == second else second
            raise CannotProveError(f"column {at} is {first} in one set and {second} in the other")


def _count(side: Side, session: Session) -> int:
    counts = ", ".join(map(side.query.dialect.count_column.format, aliases(side.columns)))
    ((counted,),) = session.answers([side.select(f"select {side.query.dialect.count_all}, {counts} from cat_set")])
    return int(counted[0])
