"""Run the checks of one table."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from datetime import UTC
from time import monotonic

from cat_airflow.checks.base.check import Offender
from cat_airflow.checks.base.table_test import CheckTest, TableTest
from cat_airflow.checks.table.plan import Plan, Scanned, Shortcut
from cat_airflow.checks.table.rows import Rows
from cat_airflow.checks.table.scan import scan
from cat_airflow.checks.table.shortcuts import take_all
from cat_airflow.checks.table.sifting import sift
from cat_airflow.checks.table.subject import Subject
from cat_airflow.checks.table.table import Table
from cat_airflow.compare.columns.masks import may_be_a_row
from cat_airflow.message.checks.outcome import sample_warnings
from cat_airflow.run.increments import Increment, TableDays, obstacle_of
from cat_airflow.run.query.run import run_query
from cat_airflow.run.query.sides import Remainder
from cat_airflow.runtime.session import Session, StoppedError, error_text
from cat_airflow.runtime.storage import remove
from cat_airflow.spec.base_test import SettledTest
from cat_airflow.spec.check_findings.base import CheckOutcome, DaysRead, Finding
from cat_airflow.spec.check_findings.publishing import RowChanges
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.findings import Findings, Sifted
from cat_airflow.spec.incremental import Incremental
from cat_airflow.spec.query_test import QueryTest
from cat_airflow.spec.run_date import RunDate
from cat_airflow.spec.spelling import spelled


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
    days_read: DaysRead | None = None
    sifted: Sifted = field(default_factory=Sifted)
    #: The rows that it is about, and what gives the SQL that is true for each of them that offends.
    rule: tuple[Rows, Callable[[], str]] | None = None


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


def run_on(table: Table, tests: Sequence[CheckTest], run_date: RunDate, changes: RowChanges) -> list[CheckRun]:
    """Run checks on a table that a publish has opened."""
    checks = [CheckRun(test, test.check.known_finding) for test in tests]
    run = _TableRun([check for check in checks if check.finding is None], run_date, changes)
    with run.step(*range(len(run.checks))) if run.checks else nullcontext():
        run.plan(table)
        run.scan()
        run.conclude()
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
        has_among=test.check.has_among,
        unfiltered_column=run.unfiltered_column,
        days_read=run.days_read,
        stands_for_data="" if test.source.has_connection else "file" if test.source.file else "frame",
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
    if run.days_read and not run.days_read.obstacle:
        found.measurements |= {"days_read": run.days_read.days, "rows_read": run.days_read.rows}
    found.measurements.update(finding.measurements)
    return found


def subject_of(test: CheckTest, table: Table, run_date: RunDate, changes: RowChanges | None = None) -> Subject:
    """Return what a check is given to run on its table."""

    def run_listing(listing: QueryTest) -> Findings:
        return run_query(listing, table.session, Remainder([table.query(listing.sets[0].query)]))

    def described() -> object:
        check = test.check
        rows = (test.lasting_where, str(check.time_zone or UTC)) if check.reads_rows else ()
        return table.identity, rows, check.key, list(check.measured)

    return Subject(
        table=table,
        test=test.offenders,
        where=test.where,
        typed=test.typed,
        inherited=test.inherited,
        state=test.state.about(described),
        zone=test.check.time_zone or UTC,
        holidays=test.check.holidays,
        run_date=run_date,
        run_listing=run_listing,
        changes=changes,
        incremental=None if changes else _incremental(test, table),  # A publish judges rows that are not there yet.
    )


def open_table(test: CheckTest, session: Session) -> Table:
    """Find and describe the table, or the file, that a check is about."""
    source, name = test.source, test.table
    label = f"the table {'.'.join(name)}, on connection {source.conn_id!r}"
    if not source.has_connection:
        name, label = ("data",), f"the {source.conn_id}" if source.file else "the frame"
    database = session.query(source).database
    return Table(
        session, database, name, label, policy_is_intended=test.policy_is_intended, exact_names=test.exact_names
    )


def _incremental(test: CheckTest, table: Table) -> Incremental | None:
    """Return a check's ``Incremental``. One from defaults is for the tables that have its column."""
    if not (test.incremental and "incremental" in test.inherited):
        return test.incremental
    by = test.incremental.by
    has_it = spelled(by, [field.name for field in table.fields]) or (by.startswith("(") and table.fields_in(by))
    return test.incremental if has_it else None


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

    def __init__(self, checks: Sequence[CheckRun], run_date: RunDate, changes: RowChanges | None = None) -> None:
        self.checks = checks
        self._changes = changes
        self._run_date = run_date
        self._plans: dict[int, Plan] = {}
        self._shortcuts: dict[int, Shortcut] = {}
        self._subjects: dict[int, Subject] = {}
        self._scans: dict[Rows, list[int]] = defaultdict(list)
        self._scanned: dict[int, Scanned] = {}
        self._increments: dict[int, Increment] = {}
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
                subject = self._subjects[at] = subject_of(each.test, table, self._run_date, self._changes)
                _ = subject.sampler  # A wrong name in an option is an Error today, not on the first bad day.
                each.withholds_sql = subject.withholds_sql
                if shortcut := each.test.check.shortcut(subject):
                    self._shortcuts[at] = shortcut
        self._leave_out_what_has_passed()
        for at, each in self._running():
            with self.step(at):
                subject = self._subjects[at]
                plan = self._plans[at] = each.test.check.plan(subject)
                each.unfiltered_column = plan.unfiltered_column
                each.rule = (subject.rows, plan.offence) if plan.offence else None
                if plan.aggregates is not None:
                    self._scans[subject.rows].append(at)

    def _running(self) -> list[tuple[int, CheckRun]]:
        return [(at, each) for at, each in enumerate(self.checks) if not each.error]

    def _leave_out_what_has_passed(self) -> None:
        """Narrow the checks with ``Incremental``. Those that share a scan leave out only what all of them can."""
        tables: dict[Hashable, TableDays] = {}
        together: dict[Hashable, list[int]] = defaultdict(list)
        for at, each in self._running():
            with self.step(at):
                test, subject = each.test, self._subjects[at]
                if not (subject.incremental and test.check.reads_rows and test.check.offender is Offender.ROW):
                    continue
                subject.state.require()
                if at in self._shortcuts:  # A constraint proves it for all days.
                    continue
                if obstacle := obstacle_of(test, subject):
                    each.days_read = DaysRead(0, 0, 0, obstacle)
                    continue
                if (same := (subject.rows, subject.incremental.by, subject.zone)) not in tables:
                    tables[same] = TableDays.of(subject, subject.incremental.by)
                self._increments[at] = Increment(test, subject, tables[same])
                together[same if test.check.judges_rows_alone else at].append(at)
        for positions in together.values():
            increments = [self._increments[at] for at in positions]
            spans = increments[0].days.spans(set.intersection(*(each.skippable for each in increments)))
            for at, increment in zip(positions, increments, strict=True):
                with self.step(at):
                    self._subjects[at] = increment.narrowed(spans)

    def scan(self) -> None:
        """Scan the rows, unless all checks that would share a scan can do without."""
        for rows, positions in self._scans.items():
            with self.step(*positions):
                if self._take_shortcuts(rows, positions):
                    continue
                outcomes = scan(rows, [self._plans[at].aggregates or () for at in positions])
                for at, outcome in zip(positions, outcomes, strict=True):
                    if isinstance(outcome, Scanned):
                        self._scanned[at] = outcome
                    else:
                        self.checks[at].error = outcome

    def _take_shortcuts(self, rows: Rows, positions: Sequence[int]) -> bool:
        """Give all of these checks their findings, or none of them."""
        if not self._shortcuts.keys() >= set(positions):
            return False
        counts = (self._scanned[at].rows for at in self._scans.get(rows, ()) if at in self._scanned)
        findings = take_all(rows, [self._shortcuts[at] for at in positions], next(counts, None))
        for at, finding in zip(positions, findings or (), strict=False):
            self.checks[at].finding = finding
        return bool(findings)

    def write_rejects(self, path: str) -> None:
        """Write the file only if it can be whole. If writing fails, the checks that count rows are Errors."""
        from cat_airflow.checks.table.rejects import Rule, write_rejects

        counting = [at for at, each in enumerate(self.checks) if each.test.check.offender is Offender.ROW]
        rules = {}
        for at in counting:
            if not self.checks[at].error and (rule := self.checks[at].rule):
                with self.step(at):
                    rules[at] = Rule(self.checks[at].test.name, rule[0], rule[1]())
        if counting and not any(self.checks[at].error for at in counting):
            with self.step(*rules or counting):
                write_rejects(self._subjects[counting[0]].table, list(rules.values()), path)

    def conclude(self) -> None:
        for at, plan in self._plans.items():
            if not (self.checks[at].error or self.checks[at].finding):
                with self.step(at):
                    if plan.aggregates is None and self._take_shortcuts(self._subjects[at].rows, [at]):
                        continue
                    finding = plan.conclude(self._scanned.get(at, Scanned(0, ())))
                    if increment := self._increments.get(at):
                        finding, self.checks[at].days_read = increment.concluded(self._subjects[at], plan, finding)
                    self.checks[at].finding, self.checks[at].sifted = sift(self._subjects[at], plan, finding)
