"""Choose what the database is asked to prove. ``CannotProveError`` says why it is asked nothing."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from cat_airflow.compare.columns.layout import Unpaired, lay_out
from cat_airflow.engines.dialect import CannotProveError, aliases
from cat_airflow.engines.engine import Can, Engine
from cat_airflow.run.query.pushdown.fingerprints import fingerprint
from cat_airflow.run.query.pushdown.one_connection import balance
from cat_airflow.run.query.pushdown.remainder import Remainder
from cat_airflow.run.query.pushdown.sql import Side
from cat_airflow.run.session import Session
from cat_airflow.spec.option_types import Expectation
from cat_airflow.spec.query_test import QueryTest

COUNT, FINGERPRINTS, GROUPING = "pushdown count", "pushdown fingerprints", "pushdown grouping"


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
    strategy, reason = _choose(test, [query.database.engine for query in queries])

    # A key range's query has the user's columns under other names.
    columns = whole.columns or session.describe(queries)
    own_columns = [[replace(each, name=f"c{at}") for at, each in enumerate(side)] for side in whole.columns] or columns
    if strategy == COUNT:
        return Pushed(strategy, reason, Remainder([], [_count(Side(queries[0], own_columns[0]), session)]))
    layout = lay_out(columns, test, whole.statements)
    if isinstance(layout, Unpaired):
        return Pushed(strategy, reason, Remainder([], None, columns))
    sides = list(map(Side, queries, own_columns, layout.positions))
    _refuse_unlike_types(sides)

    if strategy == FINGERPRINTS:
        rest = fingerprint(test, sides, session)
    else:
        rest = balance(test, sides, layout.key[0] if layout.key else 0, session)
    if rest.queries and any(layout.tolerances):
        raise CannotProveError("some rows are not identical, and under a tolerance their partners may be anywhere")
    return Pushed(strategy, reason, replace(rest, columns=columns))


def _choose(test: QueryTest, engines: Sequence[Engine]) -> tuple[str, str]:
    """Return a strategy's name, and the reason for it."""
    engine = engines[0]
    if test.expectation is Expectation.ROW_COUNT:
        return COUNT, "a count needs no rows"
    if engines[1] is not engine:
        raise CannotProveError("the sets are on different engines")
    if test.in_order and Can.NUMBER_ROWS not in engine.can:
        raise CannotProveError(f"{engine.title} does not keep a subquery's order. Set a key or sort_data")
    caveat = f". Mind that {engine.pushdown_caveat}" if engine.pushdown_caveat else ""
    one_connection = len({(each.conn_id, repr(each.hook_params)) for each in test.sets}) == 1
    can_group = one_connection and Can.GROUP_EXACTLY in engine.can
    # Fingerprints run on two cores and need no sort, but they can only prove a contained set that is the whole.
    if Can.FINGERPRINT in engine.can and (test.expectation is Expectation.SETS_MATCH or not can_group):
        return FINGERPRINTS, f"both sets are on {engine.title}{caveat}"
    if can_group:
        return GROUPING, f"both sets are on one connection{caveat}"
    where = "two connections" if Can.GROUP_EXACTLY in engine.can else "it"
    raise CannotProveError(f"{engine.title} has no known way to compare sets exactly on {where}")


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
