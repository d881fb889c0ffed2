"""How a test gets its verdict. Each test logs one line with the strategy's name and the reason for it."""

from cat_airflow.engines.dialect import CannotProveError
from cat_airflow.run.query.pushdown import HASHED_ROWS, push_down
from cat_airflow.run.query.sides import Remainder
from cat_airflow.runtime.session import Session, explain
from cat_airflow.spec.query_test import QueryTest

_WORTH_SAVING_SECONDS = 2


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
    if name == HASHED_ROWS and not remainder.queries:
        done = "hashed the other columns"
    session.log_strategy(name, f"{reason}. The database {done}")
    return remainder


def suggest_pushdown(test: QueryTest, streamed: Remainder, session: Session) -> None:
    """Call it when both sets have just been streamed."""
    idle, seconds = session.idle_seconds
    engines = [query.database.engine for query in streamed.queries]
    would_serve = all(engine.common_forms for engine in engines) and not any(each.time_zone for each in test.sets)
    if would_serve and not test.pushdown and seconds >= _WORTH_SAVING_SECONDS and idle > seconds / 2:
        session.log.info(
            "%s",
            f"While the rows came in, {idle:.1f} of {seconds:.1f} seconds went by waiting for them. If the network "
            "is the cause, try Pushdown (pushdown=True), which moves hashes in place of rows.",
        )


def stream(whole: Remainder, reason: str, session: Session) -> Remainder:
    session.log_strategy("streaming", reason)
    return whole
