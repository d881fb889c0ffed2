"""The tests that a task used to run, and has no more."""

from collections.abc import Callable

from cat_airflow.history.records import KnownTest, Place
from cat_airflow.history.schema import TRIES
from cat_airflow.history.store import History
from cat_airflow.spec.result import Result

#: A test that its task has gone on without for so many tries is no news, even to a channel that was never told.
_TRIES_OF_NEWS = 30


def vanished(history: History, place: Place, scope: str, is_missing: Callable[[KnownTest], bool]) -> list[Result]:
    """Return a warning for each test of a scope that ran lately, though for no later date, and is missing now."""
    known = [test for test in history.tests([place.dag_id], scope) if not test.stands_for_all]
    missing = [test for test in known if test.latest.tested_at <= place.tested_at and is_missing(test)]
    if not missing:
        return []
    newest = max(known, key=lambda test: test.latest.tested_at)
    tries = history.tries(TRIES.c.test_id == newest.id, most=_TRIES_OF_NEWS)
    if len(tries) == _TRIES_OF_NEWS:
        missing = [test for test in missing if test.latest.tested_at >= tries[-1].tested_at]
    return list(map(_stand_in, sorted(missing, key=lambda test: test.name)))


def _stand_in(test: KnownTest) -> Result:
    last = test.latest
    lines = [
        f"This test is gone. It last ran for {last.tested_at:%Y-%m-%d}, and its status was {last.status}.",
        "Its table may have been dropped or renamed, or the test was taken out.",
    ]
    if last.status != "Passed":
        lines.append(f"It has not recovered: {last.summary}")
    return Result(
        verdict="Failed",
        only_warns=True,
        warns_by_default=True,
        is_gone=True,
        message="\n".join(lines),
        name=test.name,
        test_id=test.id,
        labels=test.labels,
        started_at=last.ran_at,
    )
