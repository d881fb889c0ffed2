"""Choose what the database is asked to prove. ``CannotProveError`` says why it is asked nothing.

Two queries on one connection have their rows grouped together, to see whether any group is out of balance. Queries on
two connections are compared by their hashes.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from cat_airflow.compare.columns.layout import Layout, Unpaired, lay_out
from cat_airflow.engines.dialect import CannotProveError, aliases
from cat_airflow.engines.engine import Can
from cat_airflow.reading.columns import Kind
from cat_airflow.run.query.row_hashes import CommonHashing, Hashing, fingerprint, stream_beside_hashes
from cat_airflow.run.query.sides import PLACE, Remainder, Side
from cat_airflow.runtime.session import Query, Session
from cat_airflow.spec.option_types import Expectation
from cat_airflow.spec.options import Parameters
from cat_airflow.spec.query_test import QueryTest

COUNT, FINGERPRINTS, GROUPING = "pushdown count", "pushdown fingerprints", "pushdown grouping"
HASHED_ROWS = "pushdown row hashes"
_MOST_SUSPECTS = 1000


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


def balance(test: QueryTest, sides: Sequence[Side], lead: int, session: Session) -> Remainder:
    """Leaves the rows that it could not prove. ``lead`` is the compared column that narrows them."""
    can_narrow = not test.in_order and all(side.cells[lead][0].kind is Kind.NUMBER for side in sides)
    leads = [side.cells[lead][1] if can_narrow else "0" for side in sides]
    (groups,) = session.answers([_unbalanced(test, sides, leads)], at_most=_MOST_SUSPECTS + 2)

    rows = [sum(int(group[2 + side]) for group in groups) for side in (0, 1)]
    suspects = [group for group in groups if group[0]]
    if not suspects:
        return Remainder([], rows)
    values = [group[1] for group in suspects]
    if not can_narrow or len(values) > _MOST_SUSPECTS or any(type(value) is not int for value in values):
        raise CannotProveError("some rows are not identical, and no whole-number key leads to a few of them")
    listed = ", ".join(map(str, values))
    rest = [side.select(f"select * from cat_set where {leads[at]} in ({listed})") for at, side in enumerate(sides)]
    return Remainder(rest, rows, sizes=[sum(int(group[2 + side]) for group in suspects) for side in (0, 1)])


def _unbalanced(test: QueryTest, sides: Sequence[Side], leads: Sequence[str]) -> Query:
    """A row for each lead value with rows out of balance, and one for all others: (is suspect, value, rows, rows)."""
    dialect = sides[0].query.dialect
    branches = []
    for at, side in enumerate(sides):
        terms = [leads[at], *dialect.exact_terms(side.cells), *([PLACE[1]] if test.in_order else [])]
        listed = ", ".join(f"{term} as t{number}" for number, term in enumerate(terms))
        branches.append(f"select {listed}, {1 - at} as in_first, {at} as in_second from cat_set{at}")
    wrong = {(True, True): "<>", (False, True): "<", (True, False): ">"}[test.expectation.needs_partner]
    identical_rows = f"""
        select t0, sum(in_first) as n1, sum(in_second) as n2 from ({" union all ".join(branches)}) cat_both
        group by {", ".join(f"t{number}" for number in range(len(terms)))}"""
    by_lead = f"""
        select max(case when n1 {wrong} n2 then 1 else 0 end) as is_suspect,
            case when max(case when n1 {wrong} n2 then 1 else 0 end) = 1 then t0 end as suspect,
            sum(n1) as m1, sum(n2) as m2
        from ({identical_rows}) cat_groups group by t0"""
    select = f"select is_suspect, suspect, sum(m1), sum(m2) from ({by_lead}) cat_leads group by is_suspect, suspect"
    subqueries = [side.named(f"cat_set{at}", keep_order=test.in_order) for at, side in enumerate(sides)]
    return sides[0].query._replace(sql=dialect.select(subqueries, select), parameters=_both_parameters(sides))


def _both_parameters(sides: Sequence[Side]) -> Parameters | None:
    first, second = (side.query.parameters or None for side in sides)
    if first == second and not isinstance(first, list):
        return first
    raise CannotProveError("the two queries' parameters cannot be joined. Give both the same named parameters")
