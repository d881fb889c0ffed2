"""Run the checks of one table. The operator, the suites and the command line all come through here."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from time import monotonic
from typing import Any, NamedTuple

from cat_airflow.report.provenance import fit_to_show, with_provenance
from cat_airflow.run.checks import row_checks, samples, table_checks
from cat_airflow.run.checks.plan import Plan, Scanned, Setting
from cat_airflow.run.checks.references import references
from cat_airflow.run.checks.scan import scan
from cat_airflow.run.checks.subject import Rows, Table, bracketed
from cat_airflow.run.runner import failure
from cat_airflow.run.session import Session, StoppedError
from cat_airflow.spec import checks
from cat_airflow.spec.checks import ALL_ROWS, Check, TableName
from cat_airflow.spec.options import Spec
from cat_airflow.spec.result import Result

_PLANNERS: dict[type[Check], Callable[[Any, Setting], Plan]] = {
    checks.NotNull: row_checks.not_null,
    checks.AcceptedValues: row_checks.accepted_values,
    checks.Between: row_checks.between,
    checks.Pattern: row_checks.pattern,
    checks.Holds: row_checks.holds,
    checks.Unique: row_checks.unique,
    checks.References: references,
    checks.CountOfRows: table_checks.row_count,
    checks.Fresh: table_checks.fresh,
    checks.Volume: table_checks.volume,
    checks.Columns: table_checks.columns,
}


class CheckTest(NamedTuple):
    check: Check
    #: Its set is where the table lies, and its query is the Where.
    spec: Spec
    #: The options that it has only from a file's defaults.
    inherited: frozenset[str] = frozenset()
    spare_masks: tuple[str, ...] = ()


def run_checks(name: TableName, tests: Sequence[CheckTest], session: Session) -> list[Result]:
    """A result for each test, in their order. They all have one connection, or one file."""
    run = _TableRun(tests)
    with run.step(*range(len(tests))):
        run.plan(_open(name, tests[0].spec, session))
        run.scan()
        run.conclude()
    return list(map(run.result, range(len(tests))))


def _open(name: TableName, spec: Spec, session: Session) -> Table:
    (origin,) = spec.sets
    label = f"the {origin.conn_id}" if origin.file else f"the table {'.'.join(name)}, on connection {origin.conn_id!r}"
    return Table(session, session.query(origin).database, ("data",) if origin.file else name, label)


class _TableRun:
    """Tests are known by their positions. Each has its verdict as soon as one of its steps raises."""

    def __init__(self, tests: Sequence[CheckTest]) -> None:
        self._tests = tests
        self._plans: dict[int, Plan] = {}
        self._scans: dict[Rows, list[int]] = defaultdict(list)
        self._scanned: dict[int, Scanned] = {}
        self._results: dict[int, Result] = {}
        self._seconds = [0.0] * len(tests)
        self._accounted = 0.0

    @contextmanager
    def step(self, *positions: int) -> Iterator[None]:
        """Work for these tests. They share its time, less that of the steps within it."""
        started, before = monotonic(), self._accounted
        try:
            yield
        except (Exception, StoppedError) as error:
            for at in positions:
                self._results.setdefault(at, failure(error, private=self._tests[at].spec.private))
        own = monotonic() - started - (self._accounted - before)
        self._accounted += own
        for at in positions:
            self._seconds[at] += own / len(positions)

    def plan(self, table: Table) -> None:
        for at, (check, spec, inherited, spare_masks) in enumerate(self._tests):
            with self.step(at):
                where = spec.sets[0].query
                rows = Rows(table, () if where == ALL_ROWS else (bracketed(where),))
                setting = Setting(rows, spec, inherited, spare_masks)
                _ = setting.layout, samples.key_of(setting)  # A wrong name is an Error today, not on the first bad day.
                self._plans[at] = _PLANNERS[type(check)](check, setting)
                if self._plans[at].aggregates is not None:
                    self._scans[setting.rows].append(at)

    def scan(self) -> None:
        for rows, positions in self._scans.items():
            with self.step(*positions):
                outcomes = scan(rows, [self._plans[at].aggregates or () for at in positions])
                for at, outcome in zip(positions, outcomes, strict=True):
                    if isinstance(outcome, Scanned):
                        self._scanned[at] = outcome
                    else:
                        self._results[at] = failure(outcome, private=self._tests[at].spec.private)

    def conclude(self) -> None:
        for at in sorted(self._plans.keys() - self._results.keys()):
            with self.step(at):
                self._results[at] = self._plans[at].conclude(self._scanned.get(at, Scanned(0, ())))

    def result(self, at: int) -> Result:
        check, spec, *_ = self._tests[at]
        result = with_provenance(spec, self._results[at])
        elsewhere = [fit_to_show(check.conn_id)] if isinstance(check, checks.References) and check.conn_id else []
        about = {"expectation": check.kind, "origins": result.origins + elsewhere}
        return result.model_copy(update={**about, "seconds": round(self._seconds[at], 3)})
