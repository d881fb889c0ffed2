"""How a test gets its verdict. Each test logs one line with the strategy's name and the reason for it."""

from cat_airflow.engines.dialect import CannotProveError
from cat_airflow.message.cells import harmless
from cat_airflow.run.query.pushdown.plan import push_down
from cat_airflow.run.query.pushdown.remainder import Remainder
from cat_airflow.run.session import Session, explain
from cat_airflow.spec.query_test import QueryTest


def choose(test: QueryTest, whole: Remainder, session: Session) -> Remainder:
    """Let the database do what it can, and return what is left to stream."""
    if not test.pushdown:
        return stream(whole, "pushdown is off", session)
    if test.expectation.two_sets and any(query.time_zone for query in whole.queries):
        return stream(whole, "the database would compare timestamps without their time zones", session)
    try:
        name, reason, remainder = push_down(test, whole, session)
    except CannotProveError as error:
        return stream(whole, str(error), session)
    except Exception as error:  # If the user's own query is at fault, streaming will say so.
        return stream(whole, f"pushdown failed: {explain(error, private=test.privacy.hides_data)}", session)
    done = "narrowed the search to the rows that it could not prove equal" if remainder.queries else "did all the work"
    log(session, name, f"{reason}. The database {done}")
    return remainder


def stream(whole: Remainder, reason: str, session: Session) -> Remainder:
    log(session, "streaming", reason)
    return whole


def log(session: Session, name: str, reason: str) -> None:
    session.log.info("%s", f"Strategy: {name}, because {harmless(reason).removesuffix('.')}.")
