"""Choose what the database is asked to prove, and fall back to streaming when it cannot."""

from dataclasses import replace

from cat_airflow.compare.layout import Unpaired, lay_out
from cat_airflow.report.cells import harmless
from cat_airflow.run.pushdown import fingerprints
from cat_airflow.run.pushdown.one_connection import balance
from cat_airflow.run.pushdown.remainder import Remainder
from cat_airflow.run.pushdown.sql import CannotProveError, aliases, describe, may_be_renamed, named
from cat_airflow.run.session import Query, Session, explain
from cat_airflow.spec.option_types import Expectation
from cat_airflow.spec.options import Spec


def push_down(spec: Spec, whole: Remainder, session: Session) -> Remainder:
    try:
        remainder = _prove(spec, whole, session)
    except CannotProveError as reason:
        why = str(reason)
    except Exception as error:  # If the user's own query is at fault, streaming will say so.
        why = explain(error, private=spec.private)
    else:
        narrowed = "narrowed the search to the rows that it could not prove equal"
        session.log.info("Pushdown: the database %s.", narrowed if remainder.queries else "did all the work")
        return remainder
    return stream_instead(whole, why, session)


def stream_instead(whole: Remainder, why: str, session: Session) -> Remainder:
    session.log.info("Pushdown: streaming instead, because %s.", harmless(why))
    return whole


def _prove(spec: Spec, whole: Remainder, session: Session) -> Remainder:
    queries = whole.queries
    if spec.expectation in (Expectation.EMPTY, Expectation.NOT_EMPTY):
        raise CannotProveError(f"'{spec.expectation}' leaves the work to the query anyway")
    if not all(query.statement.is_select for query in queries):
        raise CannotProveError("only a SELECT can be put inside another query")
    if any(query.database.engine == "mysql" and ":=" in query.sql for query in queries):
        raise CannotProveError("a query that assigns variables depends on an order that a subquery would lose")
    engines = {query.database.engine for query in queries}
    one_connection = len({(each.conn_id, repr(each.hook_params)) for each in spec.sets}) == 1
    if not one_connection and not (len(engines) == 1 and engines <= set(fingerprints.ENGINES)):
        raise CannotProveError("the sets are neither on one connection, nor both on PostgreSQL or both on MySQL")

    columns = whole.columns or describe(session, queries)
    widths = [len(side) for side in columns]
    if spec.expectation is Expectation.ROW_COUNT:
        return Remainder([], [_count(queries[0], widths[0], session)])
    if any(may_be_renamed(side) for side in columns):
        raise CannotProveError("a query may have two columns of one name")
    layout = lay_out(columns, spec)
    if isinstance(layout, Unpaired):
        return Remainder([], None, columns)
    cells = [[(side[at], f"c{at}") for at in kept] for side, kept in zip(columns, layout.positions, strict=True)]
    for (one, _), (other, _) in zip(*cells, strict=True):
        if one.type_name != other.type_name:
            raise CannotProveError(
                f"column {one.name!r} is {one.type_name} in one set and {other.type_name} in the other"
            )

    # Fingerprints run on two cores and need no sort, but they can only prove a contained set that is the whole.
    if engines <= set(fingerprints.ENGINES) and (spec.expectation is Expectation.SETS_MATCH or not one_connection):
        rest = fingerprints.fingerprint(spec, queries, widths, cells, session)
    else:
        rest = balance(spec, queries, widths, cells, layout.key[0] if layout.key else 0, session)
    if rest.queries and any(layout.tolerances):
        raise CannotProveError("some rows are not identical, and under a tolerance their partners may be anywhere")
    return replace(rest, columns=columns)


def _count(query: Query, width: int, session: Session) -> int:
    # Counting each column makes the database compute it, so that a query that breaks is still an Error.
    # MySQL skips a column that it knows is never NULL, unless a function hides that.
    count = "count(concat({}))" if query.database.engine == "mysql" else "count({})"
    counts = ", ".join(map(count.format, aliases(width)))
    sql = f"with {named('cat_set', query, width)} select count(*), {counts} from cat_set"
    ((counted,),) = session.answers([query._replace(sql=sql)])
    return int(counted[0])
