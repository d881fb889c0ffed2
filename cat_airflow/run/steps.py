"""Plan, run and conclude a test of any kind. Both executors call these, and nothing below them."""

from collections.abc import Sequence
from datetime import UTC, datetime
from time import monotonic

from cat_airflow.checks.base.table_test import TableTest
from cat_airflow.run.judge import judge
from cat_airflow.run.query.merge import merge_ranges
from cat_airflow.run.query.ranges import plan_ranges, run_range, with_part_files
from cat_airflow.run.query.run import run_query
from cat_airflow.run.reconciliation.plan import plan_tables
from cat_airflow.run.table_checks import run_checks
from cat_airflow.run.tables_read import resolved_tables
from cat_airflow.run.units import Request, Unit
from cat_airflow.runtime.session import Session, StoppedError, error_text
from cat_airflow.spec.base_test import BaseTest, SettledTest
from cat_airflow.spec.findings import Findings
from cat_airflow.spec.query_test import QueryTest
from cat_airflow.spec.reconciliation import Reconciliation
from cat_airflow.spec.result import Result


def plan(test: BaseTest, session: Session, request: Request) -> list[Unit]:
    """Return a test's units. One that cannot be planned has a single unit, which is settled as an Error."""
    session.work_for(test.name)
    try:
        with session.limited_to(test.timeout):
            if isinstance(test, Reconciliation):
                return plan_tables(test, session, request)
            if isinstance(test, QueryTest) and request.splits and test.partitions > 1:
                return plan_ranges(Unit(test), session)
    except (Exception, StoppedError) as error:
        return [Unit(test.settled(error_text(error, private=test.privacy.hides_data)))]
    return [Unit(test)]


def run(unit: Unit, session: Session) -> list[Findings]:
    """Return the findings for each of the parts of a unit's test. Any trouble is among them, and is not raised."""
    started_at, started = datetime.now(UTC), monotonic()
    test = unit.test
    session.work_for(test.name)
    try:
        with session.limited_to(test.timeout):
            found = _look(unit, session)
    except (Exception, StoppedError) as error:
        found = [Findings(error=error_text(error, private=part.privacy.hides_data)) for part in test.parts]
    with_their_tables(test, found, session, started_at)
    if len(found) == 1:
        found[0].seconds = round(monotonic() - started, 3)
    return found


def with_their_tables(test: BaseTest, found: Sequence[Findings], session: Session, started_at: datetime) -> None:
    """Note in the findings of each of a test's parts which tables it has read, when, and at what cost."""
    tables = resolved_tables(test, session, may_ask=not all(findings.error for findings in found))
    cost = session.cost.model_copy(update={"shared_by": len(found)})
    for findings, own_tables in zip(found, tables, strict=True):
        findings.resolved_tables = own_tables
        findings.tables = list(dict.fromkeys(table.name for table in own_tables))
        findings.started_at, findings.cost = started_at, cost


def _look(unit: Unit, session: Session) -> list[Findings]:
    test = unit.test
    if isinstance(test, SettledTest):
        return [Findings(error=test.error)]
    if isinstance(test, TableTest):
        return run_checks(test, session)
    assert isinstance(test, QueryTest)
    if test.given or test.expected_rows or test.unit_test:
        from cat_airflow.run.fixtures.run import run_with_fixtures  # It loads DuckDB.

        return [run_with_fixtures(test, session)]
    if unit.key_range is None:
        return [run_query(test, session)]
    return [run_range(test, unit.key_range, unit.part, session)]


def run_and_judge(unit: Unit, session: Session) -> list[Result]:
    """Return a result for each of the parts of a unit's test."""
    return list(map(judge, unit.test.parts, run(unit, session)))


def merge_and_judge(test: BaseTest, ranges: Sequence[Findings]) -> Result:
    """Return the result of a test whose key ranges ran apart."""
    if not isinstance(test, QueryTest):  # It could be split then, and cannot be run now.
        return judge(test, Findings(error=getattr(test, "error", "")))
    return judge(with_part_files(test, "*"), merge_ranges(test, ranges))
