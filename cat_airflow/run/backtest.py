"""Replay a table's checks by day on its own past."""

from collections.abc import Iterator, Sequence
from datetime import date
from typing import NamedTuple

from cat_airflow.checks.base.table_test import CheckTest
from cat_airflow.run.table_checks import open_table, subject_of
from cat_airflow.runtime.session import Session, StoppedError, error_text
from cat_airflow.spec.check_findings.base import Finding
from cat_airflow.spec.run_date import RunDate


class Backtest(NamedTuple):
    """What one check would have found on each of some days, or why that is not known."""

    test: CheckTest
    findings: dict[date, Finding]
    error: str = ""


def backtest(
    tests: Sequence[CheckTest], session: Session, run_date: RunDate, days: int, until: date | None = None
) -> Iterator[Backtest]:
    """Replay those of the checks that judge a day by the days before it. None reads or writes the history."""
    for test in tests:
        if not test.check.is_by_days:
            continue
        try:
            with session.limited_to(test.timeout), session.keeping_connections():
                subject = subject_of(test, open_table(test, session), run_date)
                replay = test.check.plan(subject).replay
                assert replay
                findings = dict(replay(days, until and subject.whole_day(until)))
        except (Exception, StoppedError) as error:
            yield Backtest(test, {}, error_text(error, private=test.privacy.hides_data))
        else:
            yield Backtest(test, findings)
