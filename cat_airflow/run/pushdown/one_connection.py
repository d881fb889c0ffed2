"""Both queries on one connection: group their rows together, and see whether any group is out of balance."""

from collections.abc import Sequence

from cat_airflow.reading.rowset import Kind
from cat_airflow.run.pushdown.exact import Cells, exact_terms
from cat_airflow.run.pushdown.remainder import Remainder
from cat_airflow.run.pushdown.sql import CannotProveError, filtered, named
from cat_airflow.run.session import Query, Session
from cat_airflow.spec.options import Parameters, Spec

_MOST_SUSPECTS = 1000
#: Engines that number a subquery's rows in the order of its ORDER BY.
_KEEP_ORDER = ("postgres", "duckdb", "sqlite")


def balance(
    spec: Spec, queries: Sequence[Query], widths: Sequence[int], cells: Sequence[Cells], lead: int, session: Session
) -> Remainder:
    """Leaves the rows that it could not prove. ``lead`` is the compared column that narrows them."""
    engine = queries[0].database.engine
    if spec.in_order and engine not in _KEEP_ORDER:
        raise CannotProveError("this engine does not keep a subquery's order. Set a key or sort_data")
    can_narrow = not spec.in_order and all(side[lead][0].kind is Kind.NUMBER for side in cells)

    tables, branches = [], []
    for side, query in enumerate(queries):
        terms = exact_terms(engine, cells[side]) + (["row_number() over ()"] if spec.in_order else [])
        terms.insert(0, cells[side][lead][1] if can_narrow else "0")
        listed = ", ".join(f"{term} as t{at}" for at, term in enumerate(terms))
        tables.append(named(f"cat_set{side}", query, widths[side], keep_order=spec.in_order))
        branches.append(f"select {listed}, {1 - side} as in_first, {side} as in_second from cat_set{side}")
    wrong = {(True, True): "<>", (False, True): "<", (True, False): ">"}[spec.expectation.needs_partner]
    unbalanced = f"sum(in_first) {wrong} sum(in_second)"
    sql = f"""with {", ".join(tables)}
        select is_suspect, suspect, sum(n1), sum(n2) from (
            select case when {unbalanced} then 1 else 0 end as is_suspect,
                case when {unbalanced} then t0 end as suspect, sum(in_first) as n1, sum(in_second) as n2
            from ({" union all ".join(branches)}) cat_both
            group by {", ".join(f"t{at}" for at in range(len(terms)))}
        ) cat_groups group by is_suspect, suspect"""
    together = queries[0]._replace(sql=sql, parameters=_both_parameters(queries))
    (groups,) = session.answers([together], at_most=_MOST_SUSPECTS + 2)

    rows = [sum(int(group[2 + side]) for group in groups) for side in (0, 1)]
    suspects = [group[1] for group in groups if group[0]]
    if not suspects:
        return Remainder([], rows)
    if not can_narrow or len(suspects) > _MOST_SUSPECTS or any(type(value) is not int for value in suspects):
        raise CannotProveError("some rows are not identical, and no whole-number key leads to a few of them")
    listed = ", ".join(map(str, suspects))
    rest = [
        filtered(query, widths[side], f"{cells[side][lead][1]} in ({listed})") for side, query in enumerate(queries)
    ]
    return Remainder(rest, rows)


def _both_parameters(queries: Sequence[Query]) -> Parameters | None:
    first, second = (query.parameters or None for query in queries)
    if first == second and not isinstance(first, list):
        return first
    raise CannotProveError("the two queries' parameters cannot be joined. Give both the same named parameters")
