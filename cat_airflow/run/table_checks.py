"""Run the checks of one table."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC
from time import monotonic

from cat_airflow.checks.base.check import Offender
from cat_airflow.checks.base.table_test import CheckTest, TableTest
from cat_airflow.checks.table.plan import Plan, Scanned
from cat_airflow.checks.table.rows import Rows
from cat_airflow.checks.table.scan import scan
from cat_airflow.checks.table.sifting import sift
from cat_airflow.checks.table.subject import Subject
from cat_airflow.checks.table.table import Table
from cat_airflow.compare.columns.masks import may_be_a_row
from cat_airflow.message.checks.outcome import sample_warnings
from cat_airflow.run.query.run import run_query
from cat_airflow.run.query.sides import Remainder
from cat_airflow.runtime.session import Session, StoppedError, error_text
from cat_airflow.runtime.storage import remove
from cat_airflow.spec.base_test import SettledTest
from cat_airflow.spec.check_findings.base import CheckOutcome, Finding
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.findings import Findings, Sifted
from cat_airflow.spec.query_test import QueryTest
from cat_airflow.spec.run_date import RunDate


@dataclass
class CheckRun:
    """One check's part in the run of its table. It ends with what the check found, or else with an error."""

    test: CheckTest
    finding: Finding | None = None
    error: BaseException | None = None
    seconds: float = 0.0
    withholds_sql: bool = True
    #: The column of days whose conditions in ``Where`` the check did not apply.
    unfiltered_column: str = ""
    sifted: Sifted = field(default_factory=Sifted)


def run_checks(test: TableTest, session: Session) -> list[Findings]:
    """Return the findings of each of a table's checks."""
    compiled = [each for each in test.checks if isinstance(each, CheckTest)]
    runs = iter(run_together(compiled, session, test.run_date, is_whole=len(compiled) == len(test.checks)))
    found = []
    for each in test.checks:
        found.append(Findings(error=each.error) if isinstance(each, SettledTest) else findings_of(next(runs)))
    return found


def run_together(
    tests: Sequence[CheckTest], session: Session, run_date: RunDate | None = None, *, is_whole: bool = True
) -> list[CheckRun]:
    """Run checks of one table, by default as of now. ``is_whole`` says that no other check of it is an Error."""
    checks = [CheckRun(test, test.check.known_finding) for test in tests]
    run = _TableRun([check for check in checks if check.finding is None], run_date or RunDate())
    if not run.checks:
        return checks
    first = run.checks[0].test
    with run.step(*range(len(run.checks))), session.keeping_connections():
        if first.rejects_path:
            remove(first.rejects_path)
        run.plan(open_table(first, session))
        run.scan()
        run.conclude()
        if first.rejects_path and is_whole:
            run.write_rejects(first.rejects_path)
    return checks


def findings_of(run: CheckRun) -> Findings:
    """Return what one check found, or its error, in the form that the judge takes from every kind of test."""
    test, finding, seconds = run.test, run.finding, round(run.seconds, 3)
    if run.error:
        return Findings(error=error_text(run.error, private=test.privacy.hides_data), seconds=seconds)
    assert finding
    outcome = CheckOutcome(
        finding=finding,
        counts_rows=test.check.offender is Offender.ROW,
        is_of_the_table=test.check.offender is Offender.TABLE,
        has_where=bool(test.where),
        unfiltered_column=run.unfiltered_column,
        is_of_a_file=bool(test.source.file),
        withholds_sql=run.withholds_sql,
        differences_path=test.differences_path,
        remark=test.remark,
    )
    found = Findings(
        check=outcome,
        first_rows=finding.rows,
        differences=outcome.differences,
        complete=True,
        sample=finding.offenders.sample,
        sifted=run.sifted,
        warnings=sample_warnings(finding.offenders),
        seconds=seconds,
    )
    if finding.rows is not None:
        found.measurements["rows"] = finding.rows
    found.measurements.update(finding.measurements)
    return found


def subject_of(test: CheckTest, table: Table, run_date: RunDate) -> Subject:
    """Return what a check is given to run on its table."""

    def run_listing(listing: QueryTest) -> Findings:
        return run_query(listing, table.session, Remainder([table.query(listing.sets[0].query)]))

    return Subject(
        table=table,
        test=test.offenders,
        where=test.where,
        typed=test.typed,
        inherited=test.inherited,
        state=test.state,
        zone=test.check.time_zone or UTC,
        holidays=test.check.holidays,
        run_date=run_date,
        run_listing=run_listing,
    )


def open_table(test: CheckTest, session: Session) -> Table:
    """Find and describe the table, or the file, that a check is about."""
    source, name = test.source, test.table
    label = f"the table {'.'.join(name)}, on connection {source.conn_id!r}"
    if source.file:
        name, label = ("data",), f"the {source.conn_id}"
    database = session.query(source).database
    return Table(
        session, database, name, label, policy_is_intended=test.policy_is_intended, exact_names=test.exact_names
    )


def _refuse_lost_header(table: Table, tests: Sequence[CheckTest]) -> None:
    """Raise before a check lists the names of columns that may be withheld values."""
    hiding = [test for test in tests if test.privacy.hides_data]
    naming = [test for test in hiding if test.check.about or test.check.offender is Offender.COLUMN]
    if naming and may_be_a_row(table.columns, " ".join(test.typed for test in tests), naming[0].privacy.masks):
        raise CatTestError(
            "The table has none of the columns that its checks name. If it is a file, its header may be missing."
        )


class _TableRun:
    """The steps of a table's checks, which are known by their positions. A check ends when one of its steps raises."""

    def __init__(self, checks: Sequence[CheckRun], run_date: RunDate) -> None:
        self.checks = checks
        self._run_date = run_date
        self._plans: dict[int, Plan] = {}
        self._subjects: dict[int, Subject] = {}
        self._scans: dict[Rows, list[int]] = defaultdict(list)
        self._scanned: dict[int, Scanned] = {}
        self._accounted = 0.0

    @contextmanager
    def step(self, *positions: int) -> Iterator[None]:
        """Work for these checks. They share its time, less that of the steps within it."""
        started, before = monotonic(), self._accounted
        checks = [self.checks[at] for at in positions]
        try:
            yield
        except (Exception, StoppedError) as error:
            for check in checks:
                check.error = check.error or error
        own = monotonic() - started - (self._accounted - before)
        self._accounted += own
        for check in checks:
            check.seconds += own / len(checks)

    def plan(self, table: Table) -> None:
        _refuse_lost_header(table, [each.test for each in self.checks])
        for at, each in enumerate(self.checks):
            with self.step(at):
                subject = self._subjects[at] = subject_of(each.test, table, self._run_date)
                _ = subject.sampler  # A wrong name in an option is an Error today, not on the first bad day.
                each.withholds_sql = subject.withholds_sql
                plan = self._plans[at] = each.test.check.plan(subject)
                each.unfiltered_column = plan.unfiltered_column
                if plan.aggregates is not None:
                    self._scans[subject.rows].append(at)

    def scan(self) -> None:
        for rows, positions in self._scans.items():
            with self.step(*positions):
                outcomes = scan(rows, [self._plans[at].aggregates or () for at in positions])
                for at, outcome in zip(positions, outcomes, strict=True):
                    if isinstance(outcome, Scanned):
                        self._scanned[at] = outcome
                    else:
                        self.checks[at].error = outcome

    def write_rejects(self, path: str) -> None:
        """Write the file only if it can be whole. If writing fails, the checks that count rows are Errors."""
        from cat_airflow.checks.table.rejects import Rule, write_rejects

        counting = [at for at, each in enumerate(self.checks) if each.test.check.offender is Offender.ROW]
        rules = {}
        for at in counting:
            if not self.checks[at].error and (offence := self._plans[at].offence):
                with self.step(at):
                    rules[at] = Rule(self.checks[at].test.name, self._subjects[at].rows, offence())
        if counting and not any(self.checks[at].error for at in counting):
            with self.step(*rules or counting):
                write_rejects(self._subjects[counting[0]].table, list(rules.values()), path)

    def conclude(self) -> None:
        for at, plan in self._plans.items():
            if not self.checks[at].error:
                with self.step(at):
                    finding = plan.conclude(self._scanned.get(at, Scanned(0, ())))
                    self.checks[at].finding, self.checks[at].sifted = sift(self._subjects[at], plan, finding)
