"""The checks of a publish, each on the rows that it is about."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from datetime import date
from typing import Any

from cat_airflow.checks.base.table_test import CheckTest
from cat_airflow.checks.changes import Changes
from cat_airflow.checks.table.state import SavedState
from cat_airflow.checks.table.table import Table
from cat_airflow.checks.unique import Nulls, Unique
from cat_airflow.run.judge import judge
from cat_airflow.run.publishing.change import Change
from cat_airflow.run.publishing.snapshot import NEW, ROW
from cat_airflow.run.table_checks import CheckRun, findings_of, run_on
from cat_airflow.spec.check_findings.publishing import RowChanges
from cat_airflow.spec.option_types import Severity
from cat_airflow.spec.run_date import RunDate
from cat_airflow.spec.spelling import spelled

_NOT_COUNTED = RowChanges(0, 0, 0, 0)


class Audit:
    """Checks of rows run on the snapshot, before anything is written. The others run on the table as it then is."""

    def __init__(self, change: Change, tests: Sequence[CheckTest], run_date: RunDate) -> None:
        self._change, self._snapshot, self._table, self._run_date = change, change.snapshot, change.table, run_date
        self._notes: list[Callable[[], None]] = []
        self._tests = [test.model_copy(update={"state": _Pending(test.state, self._notes)}) for test in tests]
        #: By each check's position, once it has run.
        self.runs: dict[int, CheckRun] = {}

    @property
    def blocking(self) -> list[CheckRun]:
        return [run for _, run in sorted(self.runs.items()) if judge(run.test, findings_of(run)).blocks]

    def _needs_the_written_table(self, test: CheckTest) -> bool:
        """Tell whether a check reads a column that only the write fills, or names the table in SQL or as a parent."""
        own, sql = self._table.name[-1], test.check.reads
        named = {field.name for field in self._table.fields_in(f"{sql} {test.where} {' '.join(test.check.about)}")}
        reads_itself = re.search(rf"(?is)\bselect\b.*(?<!\w){re.escape(own)}(?!\w)", f"{sql} {test.where}")
        parents = [other.name[-1].casefold() for other in test.check.other_tables if other.name]
        unwritten = {field.name for field in self._snapshot.unwritten}
        return bool(named & unwritten or reads_itself or own.casefold() in parents)

    def of_staged_rows(self) -> None:
        """Run the checks of rows on the snapshot, and ``Unique`` on that and the rows that stay."""
        early = {at: test for at, test in enumerate(self._tests) if not self._needs_the_written_table(test)}
        staged = self._snapshot.rows.table
        self._run(staged, [at for at, test in early.items() if test.check.judges_rows_alone])
        for at, test in early.items():
            if isinstance(test.check, Unique):
                self._run(self._with_rivals(test.check), [at])

    def _with_rivals(self, check: Unique) -> Table:
        """Return the staged rows, and those that stay and may have the same values. Those have the number 0."""
        snapshot, table, change = self._snapshot, self._table, self._change
        fields = [table.field(name) for name in check.columns if spelled(name, [each.name for each in table.fields])]
        replaces_all = change.replaced == "1 = 1" or (change.is_a_merge and fields == change.key)
        if replaces_all or not fields or change.brings_no_new(fields):
            return snapshot.rows.table
        cells = ", ".join(field.sql for field in snapshot.fields)
        condition = snapshot.has_partner(fields, nulls_are_equal=check.nulls is Nulls.EQUAL)
        if not change.is_a_merge:
            condition += f" and {change.is_outside}"
        rivals = snapshot.scratch(f"select {cells}, 0 as {ROW} from {table.sql} where {condition}")
        if change.is_a_merge:  # MySQL reads a scratch table only once in a statement.
            pairs = " and ".join(f"{rivals}.{field.sql} = {snapshot.cell(field).sql}" for field in change.key)
            partners = f"select 1 from {snapshot.name} {NEW} where {pairs}"
            snapshot.writer.execute(f"delete from {rivals} where exists ({partners})")
        return table.with_rows(f"{snapshot.select()} union all select * from {rivals}")

    def of_changes(self, changes: RowChanges) -> None:
        self._run(self._table, [at for at, test in enumerate(self._tests) if isinstance(test.check, Changes)], changes)

    def of_the_written_table(self) -> None:
        """Run all checks that are left: those of rows on the published rows, and the others on the whole."""
        left = {at: test for at, test in enumerate(self._tests) if at not in self.runs}
        of_rows = [at for at, test in left.items() if test.check.judges_rows_alone]
        self._run(self._change.published.table, of_rows)
        self._run(self._table, [at for at in left if at not in of_rows])

    def _run(self, table: Table, positions: Sequence[int], changes: RowChanges = _NOT_COUNTED) -> None:
        if positions:
            runs = run_on(table, [self._tests[at] for at in positions], self._run_date, changes)
            self.runs.update(zip(positions, runs, strict=True))
            for run in runs:
                if run.finding:
                    run.finding = replace(run.finding, sql=self._lasting(run.finding.sql, table))

    def _lasting(self, sql: str, table: Table) -> str:
        """Return SQL that finds the same rows after the publish has ended, or nothing if none can."""
        staged = self._snapshot.staged
        columns = self._table.fields_in(sql.replace(table.source, "").replace(table.every_column, ""))
        if table.source != self._snapshot.rows.table.source or not self._snapshot.is_all_staged(columns):
            return ""
        sql = sql.replace(table.source, f"{staged.sql} {table.qualifier}")
        return sql.replace(f"select {table.every_column}", "select *", 1)

    def again_without(self, rejected: Sequence[CheckRun], rejects_table: str) -> None:
        """Check the rows that are left. A check whose rows were rejected keeps its finding, as a warning."""
        first_runs = dict(self.runs)
        self.of_staged_rows()
        still_blocking = self.blocking
        for at, run in first_runs.items():
            if any(run is each for each in rejected) and not any(self.runs[at] is each for each in still_blocking):
                policy = run.test.policy.model_copy(update={"severity": Severity.WARN})
                remark = f"{run.test.remark} Such rows go to {rejects_table}.".strip()
                test = run.test.model_copy(update={"policy": policy, "remark": remark, "warns_by_default": True})
                self.runs[at] = replace(run, test=test)

    def keep_notes(self) -> None:
        """Let the history have what the checks have noted, now that it is true of the table."""
        for keep in self._notes:
            keep()


class _Pending(SavedState):
    """A check's notes, of which the new ones are held back until the table is published."""

    def __init__(self, state: SavedState, pending: list[Callable[[], None]]) -> None:
        self._state, self._pending = state, pending

    def about(self, described: Callable[[], object]) -> SavedState:
        return _Pending(self._state.about(described), self._pending)

    def require(self) -> None:
        self._state.require()

    def accepted_days(self) -> frozenset[date]:
        return self._state.accepted_days()

    def recall(self, topics: Collection[str]) -> dict[str, Any] | None:
        return self._state.recall(topics)

    def pass_over(self, topics: Collection[str]) -> None:
        self._state.pass_over(topics)

    def keep(self, notes: Mapping[str, Any]) -> None:
        self._state.recall(())  # It finds out whose notes they are, for which it needs the connection.
        self._pending.append(lambda: self._state.keep(notes))
