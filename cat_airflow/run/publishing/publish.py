"""One publish from its start to its results."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from itertools import compress
from time import monotonic

from cat_airflow.checks.base.table_test import CheckTest, TableTest
from cat_airflow.checks.table.rows import Rows
from cat_airflow.checks.table.table import Table
from cat_airflow.engines.connections import Database
from cat_airflow.message.checks.publishing import nothing_published
from cat_airflow.reading.source import SourceError, has_code
from cat_airflow.run.judge import judge
from cat_airflow.run.publishing.audit import Audit
from cat_airflow.run.publishing.change import Blocked, Change, number_of
from cat_airflow.run.publishing.guard import Guard
from cat_airflow.run.publishing.rejects import Rejects
from cat_airflow.run.publishing.snapshot import Snapshot
from cat_airflow.run.publishing.target import Target, is_missing
from cat_airflow.run.publishing.write import Write
from cat_airflow.run.steps import with_their_tables
from cat_airflow.run.table_checks import CheckRun, findings_of, subject_of
from cat_airflow.runtime.session import Session, StoppedError, error_text
from cat_airflow.runtime.writer import Writer
from cat_airflow.spec.base_test import BaseTest, SettledTest
from cat_airflow.spec.check_findings.base import OffenderSample
from cat_airflow.spec.check_findings.publishing import Obstacle, Publication, RowChanges
from cat_airflow.spec.digests import digest
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.findings import Findings
from cat_airflow.spec.publishing import Mode, Order
from cat_airflow.spec.result import ERROR_OPENING, Result


def publish(test: TableTest, order: Order, session: Session) -> list[tuple[BaseTest, Result]]:
    """Publish if all is well. The first of a table's checks stands for the publish itself, and gets its result.

    Returns each test that was run, with its result.
    """
    own, *checks = test.checks
    if not isinstance(own, CheckTest):
        return [(own, _said_first(judge(own, Findings(error=getattr(own, "error", ""))), "Nothing was published."))]
    session.work_for(own.name)
    run = _Publish(own, order, session)
    started_at, started = datetime.now(UTC), monotonic()
    try:
        with session.limited_to(test.timeout):
            run.attempt(checks, test)
    except _BlockedError as blocked:
        run.finding = blocked.finding
    except (Exception, StoppedError) as error:
        run.error = error
    found = run.findings(checks)
    found[0][1].seconds = round(monotonic() - started, 3)
    tests, findings = zip(*found, strict=True)
    with_their_tables(test.model_copy(update={"checks": tests}), findings, session, started_at)
    results = list(map(judge, tests, findings))
    results[0] = _said_first(results[0], run.opening)
    return list(zip(tests, results, strict=True))


def _said_first(result: Result, opening: str) -> Result:
    """Start an Error with what became of the table."""
    if result.verdict != "Error":
        return result
    return result.model_copy(update={"message": f"{opening} {result.message.removeprefix(ERROR_OPENING)}"})


class _BlockedError(Exception):
    def __init__(self, finding: Publication) -> None:
        self.finding = finding


class _Publish:
    """The steps of a publish. Each raises ``_BlockedError`` if the rows are at fault."""

    def __init__(self, test: CheckTest, order: Order, session: Session) -> None:
        self._test, self._order, self._session = test, order, session
        self.finding = Publication(
            table=".".join(test.table),
            staged=".".join(order.staged),
            is_dry_run=order.dry_run,
            rejects_table=".".join(order.rejects_table),
        )
        self.error: BaseException | None = None
        #: What an Error starts with.
        self.opening = nothing_published(self.finding.table)
        self._audit: Audit | None = None

    def findings(self, checks: Sequence[BaseTest]) -> list[tuple[BaseTest, Findings]]:
        """Return the findings of the publish itself, and then those of each check that has any."""
        found: list[tuple[BaseTest, Findings]] = []
        found += [(each, Findings(error=each.error)) for each in checks if isinstance(each, SettledTest)]
        found += [(run.test, findings_of(run)) for _, run in sorted(self._audit.runs.items() if self._audit else ())]
        finding, test = replace(self.finding, not_run=len(checks) - len(found)), self._test
        if finding.obstacle is not Obstacle.EMPTIED:  # No other obstacle gives way to an acceptance.
            test = test.model_copy(update={"policy": test.policy.model_copy(update={"accepted_until": None})})
        return [(test, findings_of(CheckRun(test, finding, self.error))), *found]

    def attempt(self, checks: Sequence[BaseTest], test: TableTest) -> None:
        if broken := [each.name for each in checks if isinstance(each, SettledTest)]:
            raise CatTestError(f"A check cannot run: {broken[0]}.")
        with self._writer() as writer:
            snapshot = self._snapshot(writer)
            self._subject = subject_of(self._test, snapshot.table, test.run_date)
            change = Change(snapshot, self._order, self._subject.sampler.key)
            rejects = Rejects(snapshot, self._order.rejects_table) if self._order.rejects_table else None
            self._audit = audit = Audit(change, [each for each in checks if isinstance(each, CheckTest)], test.run_date)
            self._take(snapshot, change)
            self._guard = Guard(change, self._order)
            audit.of_staged_rows()
            if rejects:
                self._reject(rejects, audit, change)
            changes = self._measure(change, audit, rejects.count if rejects else 0)
            self._write(writer, change, changes, rejects)
            audit.of_the_written_table()
            self._require_passes(audit)
            self._guard.before_the_commit()
            self._commit(writer, change)
        if not self._order.dry_run:
            audit.keep_notes()

    @contextmanager
    def _writer(self) -> Iterator[Writer]:
        """Within the block, all queries on the table's database run on the connection that writes."""
        session, source = self._session, self._test.source
        database = session.query(source).database
        engine = database.engine
        if not engine.publisher:
            refusal = f"There is no known way to change a table all at once on {engine.title}."
            raise CatTestError(f"{refusal} {engine.why_no_publisher}".strip())
        label, resolve = f"the publish, on connection {source.conn_id!r}", session.resolve
        with Writer(session, database, engine.publisher(engine.predicates(engine.dialect)), label) as writer:

            def lent_if_the_same(found: Database) -> Database:
                return writer.database if found.place == database.place else found

            session.resolve = lambda *named: lent_if_the_same(resolve(*named))
            try:
                writer.execute(*writer.publisher.settings)
                yield writer
            finally:
                session.resolve = resolve

    def _snapshot(self, writer: Writer) -> Snapshot:
        """Open both tables, and wait until no other publisher has this one."""
        test, order = self._test, self._order

        def opened(name: tuple[str, ...]) -> Table:
            label = f"the table {'.'.join(name)}, on connection {test.source.conn_id!r}"
            return Table(self._session, writer.database, name, label, exact_names=test.exact_names)

        staged = opened(order.staged)
        if is_missing(staged, test.table):
            create = f"create table {staged.dialect.quote(*test.table)} as select * from {staged.sql} where 1 = 0;"
            raise CatTestError(f"There is no such table. To make it like the staged one:\n{create}")
        target = Target(opened(test.table), writer)
        if target.name == staged.full_name:
            raise CatTestError("staged is the table itself, so its readers have seen its rows already.")
        lock = staged.dialect.literal(f"cat-airflow {digest(*target.name)}")
        writer.execute(*(sql.format(table=target.table.sql, lock=lock) for sql in writer.publisher.begin))
        return Snapshot(writer, target, staged, fills_defaults=order.mode is Mode.REPLACE)

    def _take(self, snapshot: Snapshot, change: Change) -> None:
        """Copy the staged rows, and see that the table can hold them as they are."""
        if snapshot.unknown:
            self._block(Blocked(Obstacle.UNKNOWN_COLUMNS, len(snapshot.unknown), snapshot.unknown))
        with self._refusals(snapshot.writer):
            snapshot.take()
            table, misfits = snapshot.table, snapshot.misfits()
            is_any = " or ".join(misfits.values())
            counts = [table.count_if(condition) for condition in (is_any, *misfits.values())] if misfits else []
            rows, *of_each = table.ask(f"select {', '.join(counts)} from {snapshot.name}")[0] if counts else (0,)
        if rows:
            fields = list(compress(misfits, of_each))
            names = [f"{field.name} ({field.type_name})" for field in fields]
            fields = [table.field(field.name) for field in fields]
            offenders = Rows(table.with_rows(snapshot.select(is_any, as_staged=True)))
            self._block(Blocked(Obstacle.MISFITS, int(rows), names, offenders, fields))
        if change.key:
            snapshot.index(change.key)
        self._block(change.outside())
        change.find_differences()

    def _reject(self, rejects: Rejects, audit: Audit, change: Change) -> None:
        blocking, staged = audit.blocking, number_of(change.snapshot.rows)
        if not blocking or not all(map(rejects.can_take, blocking)):
            return
        rejects.take_out(blocking)
        change.find_differences()
        if rejects.count > (most := self._order.allowed_rejects.of(staged)):
            self._block(Blocked(Obstacle.REJECTS, rejects.count, detail=f"{most:,}"))
        audit.again_without(blocking, self.finding.rejects_table)

    def _measure(self, change: Change, audit: Audit, rejected: int) -> RowChanges:
        """Count what would change, and see that nothing known so far speaks against it."""
        changes = change.measure()
        if isinstance(changes, Blocked):
            self._block(changes)
        assert isinstance(changes, RowChanges)
        self.finding = replace(self.finding, changes=changes._replace(rejected=rejected))
        if changes.is_paired or not audit.blocking:
            audit.of_changes(changes)
        self._require_passes(audit)
        if changes.removed and changes.removed == changes.replaced and not changes.added:
            emptied = replace(self.finding, obstacle=Obstacle.EMPTIED, count=changes.removed)
            if judge(self._test, findings_of(CheckRun(self._test, emptied))).blocks:
                raise _BlockedError(emptied)
        return changes

    def _write(self, writer: Writer, change: Change, changes: RowChanges, rejects: Rejects | None) -> None:
        is_kept = rejects and not self._order.dry_run
        writer.execute(*(rejects.create() if rejects and is_kept else ()), *writer.publisher.around_changes[0])
        self._block(change.cascade(changes))
        with self._refusals(writer):
            Write(change, changes).run()
            self._guard.after_the_write(changes, has_rejects=bool(rejects and rejects.count))
            writer.execute(*(rejects.statements() if rejects and is_kept else ()))
        if strays := change.stray_rows():
            self._block(Blocked(Obstacle.OUTSIDE, abs(strays)))

    def _commit(self, writer: Writer, change: Change) -> None:
        with self._refusals(writer):
            writer.execute(*writer.publisher.around_changes[1])
        if self._order.dry_run:
            return
        writer.execute(*change.advanced_sequences())
        self.opening = f"It is not known whether the rows were published to {self.finding.table}. A retry is safe."
        with self._refusals(writer):
            writer.execute(writer.publisher.commit)
        self.opening = f"Published to {self.finding.table}. After that:"

    def _require_passes(self, audit: Audit) -> None:
        blocking = audit.blocking
        if failed := [run.test.name for run in blocking if not run.error]:
            self._block(Blocked(Obstacle.CHECKS, len(failed), failed))
        if blocking:
            raise CatTestError(f"A check is an Error: {blocking[0].test.name}.")

    @contextmanager
    def _refusals(self, writer: Writer) -> Iterator[None]:
        """A broken constraint is the fault of the rows, and no retry would mend it."""
        try:
            yield
        except SourceError as failure:
            if not has_code(failure.error, writer.publisher.refusals):
                raise
            words = error_text(failure.error, private=self._test.privacy.hides_data)
            self._block(Blocked(Obstacle.REFUSED, 0, detail=" ".join(words.split())))

    def _block(self, blocked: Blocked | None) -> None:
        if blocked:
            obstacle, count, names, rows, fields, detail = blocked
            sample = self._subject.sampler.of_rows(rows, fields, count) if rows else OffenderSample()
            finding = replace(
                self.finding, obstacle=obstacle, count=count, names=names, detail=detail, offenders=sample
            )
            raise _BlockedError(finding)
