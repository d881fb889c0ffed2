"""Run the checks of one table."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from time import monotonic

from cat_airflow.run.session import Session, StoppedError, error_text
from cat_airflow.run.storage import remove
from cat_airflow.run.table.rows import Rows
from cat_airflow.run.table.scan import scan
from cat_airflow.run.table.seen import Plan, Scanned, Seen
from cat_airflow.run.table.showing import shown_check
from cat_airflow.run.table.subject import Subject
from cat_airflow.run.table.table import Table
from cat_airflow.run.table.table_test import CheckTest, TableTest
from cat_airflow.spec.base_test import SettledTest
from cat_airflow.spec.findings import Findings


@dataclass
class CheckRun:
    """One check's part in the run of its table. It ends with what the check saw, or else with an error."""

    test: CheckTest
    seen: Seen | None = None
    error: BaseException | None = None
    seconds: float = 0.0


def run_checks(test: TableTest, session: Session) -> list[Findings]:
    """Return the findings of each of a table's checks."""
    runs = iter(run_together([each for each in test.checks if isinstance(each, CheckTest)], session, test.due))
    found = []
    for each in test.checks:
        found.append(Findings(error=each.error) if isinstance(each, SettledTest) else findings_of(next(runs)))
    return found


def run_together(tests: Sequence[CheckTest], session: Session, due: datetime | None = None) -> list[CheckRun]:
    """Run checks of one table. ``due`` is when their run was due, by default now."""
    checks = [CheckRun(test, test.check.known_outcome) for test in tests]
    run = _TableRun([check for check in checks if not check.seen], due or datetime.now(UTC))
    if tests := [check.test for check in run.checks]:
        with run.step(*range(len(tests))), session.keeping_connections():
            if tests[0].rejects_path:
                remove(tests[0].rejects_path)
            run.plan(open_table(tests[0], session))
            run.scan()
            run.write_rejects()
            run.conclude()
    return checks


def findings_of(run: CheckRun) -> Findings:
    if run.error:
        found = Findings(error=error_text(run.error, private=run.test.privacy.hides_data))
    else:
        assert run.seen
        found = shown_check(run.test, run.seen)
    found.seconds = round(run.seconds, 3)
    return found


def open_table(test: CheckTest, session: Session) -> Table:
    source, name = test.source, test.table
    label = f"the table {'.'.join(name)}, on connection {source.conn_id!r}"
    if source.file:
        name, label = ("data",), f"the {source.conn_id}"
    return Table(session, session.query(source).database, name, label, policy_is_intended=test.policy_is_intended)


class _TableRun:
    """The steps of a table's checks, which are known by their positions. A check ends when one of its steps raises."""

    def __init__(self, checks: Sequence[CheckRun], due: datetime) -> None:
        self.checks = checks
        self._due = due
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
                if not (check.seen or check.error):
                    check.error = error
        own = monotonic() - started - (self._accounted - before)
        self._accounted += own
        for check in checks:
            check.seconds += own / len(checks)

    def plan(self, table: Table) -> None:
        for at, each in enumerate(self.checks):
            check = each.test.check
            with self.step(at):
                subject = self._subjects[at] = Subject(table, each.test, check.time_zone or UTC, self._due)
                _ = subject.sampler  # A wrong name in an option is an Error today, not on the first bad day.
                self._plans[at] = check.plan(subject)
                if self._plans[at].aggregates is not None:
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

    def write_rejects(self) -> None:
        """If their file cannot be written, the checks that count rows are Errors."""
        if not (path := self.checks[0].test.rejects_path) or not self._subjects:
            return
        from cat_airflow.run.table.rejects import Rule, write_rejects

        rules = {}
        for at, plan in self._plans.items():
            if plan.offence and not self.checks[at].error:
                with self.step(at):
                    rules[at] = Rule(self.checks[at].test.name, self._subjects[at].rows, plan.offence())
        with self.step(*rules or range(len(self.checks))):
            write_rejects(next(iter(self._subjects.values())).table, list(rules.values()), path)

    def conclude(self) -> None:
        for at, plan in self._plans.items():
            if not self.checks[at].error:
                with self.step(at):
                    self.checks[at].seen = plan.conclude(self._scanned.get(at, Scanned(0, ())))
