"""Run the checks of one table. The operator, the suites and the command line all come through here."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from time import monotonic
from typing import NamedTuple

from cat_airflow.run.session import Session, StoppedError
from cat_airflow.run.table.check import Check
from cat_airflow.run.table.findings import Findings, Plan, Scanned
from cat_airflow.run.table.rows import Rows
from cat_airflow.run.table.scan import scan
from cat_airflow.run.table.subject import Subject
from cat_airflow.run.table.table import Table
from cat_airflow.spec.options import Spec
from cat_airflow.spec.tables import TableName


class CheckTest(NamedTuple):
    """A check with the options of its test."""

    check: Check
    #: Its set is where the table lies, and its query is the Where.
    spec: Spec
    #: The options that it has only from a file's defaults.
    inherited: frozenset[str] = frozenset()
    spare_masks: tuple[str, ...] = ()


@dataclass
class CheckRun:
    """One check's part in the run of its table. It ends with findings, or else with an error."""

    test: CheckTest
    findings: Findings | None = None
    error: BaseException | None = None
    seconds: float = 0.0


def run_checks(
    name: TableName,
    tests: Sequence[CheckTest],
    session: Session,
    *,
    due: datetime | None = None,
    policy_is_intended: bool = False,
) -> list[CheckRun]:
    """Run checks that all have one connection, or one file. ``due`` is when their run was due, by default now."""
    run = _TableRun(tests, due or datetime.now(UTC))
    with run.step(*range(len(tests))), session.keeping_connections():
        run.plan(_open(name, tests[0].spec, session, policy_is_intended))
        run.scan()
        run.conclude()
    return run.checks


def _open(name: TableName, spec: Spec, session: Session, policy_is_intended: bool) -> Table:
    (origin,) = spec.sets
    label = f"the table {'.'.join(name)}, on connection {origin.conn_id!r}"
    if origin.file:
        name, label = ("data",), f"the {origin.conn_id}"
    return Table(session, session.query(origin).database, name, label, policy_is_intended=policy_is_intended)


class _TableRun:
    """The steps of a table's checks, which are known by their positions. A check ends when one of its steps raises."""

    def __init__(self, tests: Sequence[CheckTest], due: datetime) -> None:
        self.checks = list(map(CheckRun, tests))
        self._due = due
        self._plans: dict[int, Plan] = {}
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
                if not (check.findings or check.error):
                    check.error = error
        own = monotonic() - started - (self._accounted - before)
        self._accounted += own
        for check in checks:
            check.seconds += own / len(checks)

    def plan(self, table: Table) -> None:
        for at, each in enumerate(self.checks):
            check, spec, inherited, spare_masks = each.test
            with self.step(at):
                subject = Subject(table, spec, check.time_zone or UTC, self._due, inherited, spare_masks)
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

    def conclude(self) -> None:
        for at, plan in self._plans.items():
            if not self.checks[at].error:
                with self.step(at):
                    self.checks[at].findings = plan.conclude(self._scanned.get(at, Scanned(0, ())))
