"""Both queries on one connection: group their rows together, and see whether any group is out of balance."""

from collections.abc import Sequence

from cat_airflow.engines.dialect import CannotProveError
from cat_airflow.reading.columns import Kind
from cat_airflow.run.query.remainder import Remainder
from cat_airflow.run.query.side import PLACE, Side
from cat_airflow.runtime.session import Query, Session
from cat_airflow.spec.options import Parameters
from cat_airflow.spec.query_test import QueryTest

_MOST_SUSPECTS = 1000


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
