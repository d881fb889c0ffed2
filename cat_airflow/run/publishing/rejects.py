"""The staged rows that break a check of rows, and go to a table of their own while the rest is published."""

from collections.abc import Sequence

from cat_airflow.checks.unique import Unique
from cat_airflow.run.publishing.snapshot import ROW, Snapshot
from cat_airflow.run.publishing.target import Target, is_missing
from cat_airflow.run.table_checks import CheckRun
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.tables import TableName

BROKEN = "broken_checks"


class Rejects:
    """Making one raises if its table is there, and could not take the rows in the same transaction."""

    def __init__(self, snapshot: Snapshot, name: TableName) -> None:
        self._snapshot, self._table, self._name = snapshot, snapshot.table, name
        self._sql, self._rejected = snapshot.writer.publisher, ""
        self.count = 0
        if BROKEN in [field.name.casefold() for field in snapshot.fields]:
            raise CatTestError(f"The table has a column {BROKEN}, which rejects_table needs for itself.")
        self._is_missing = is_missing(self._table, name)
        self._target_sql = self._table.dialect.quote(*self._sql.new_table_name(name))
        if not self._is_missing:
            target = Target(self._table.other(name, None), snapshot.writer)
            if target.name in (snapshot.target.name, snapshot.staged.full_name):
                raise CatTestError("rejects_table must be a table of its own.")
            self._target_sql = target.table.sql
            for column in (*(field.name for field in snapshot.written), BROKEN):
                target.table.field(column)

    @staticmethod
    def can_take(run: CheckRun) -> bool:
        """Tell whether SQL finds the rows that break a check. It does not if they were compared with far ones."""
        try:
            return bool(not run.error and run.rule and run.rule[1]())
        except CatTestError:
            return False

    def take_out(self, runs: Sequence[CheckRun]) -> None:
        """Move the rows that break these checks out of the snapshot."""
        snapshot, dialect, names = self._snapshot, self._table.dialect, "''"
        for run in runs:
            offenders = snapshot.scratch(self._offenders(run))
            name = dialect.literal(f", {run.test.name}")
            if_broken = f"case when {ROW} in (select {ROW} from {offenders}) then {name} else '' end"
            names = dialect.joined.format(names, if_broken)
        flagged = f"select cat_rows.*, {names} as cat_names from ({snapshot.select()}) cat_rows"
        self._rejected = snapshot.scratch(f"select * from ({flagged}) cat_flagged where cat_names <> ''")
        snapshot.writer.execute(f"delete from {snapshot.name} where {ROW} in (select {ROW} from {self._rejected})")
        self.count = int(self._table.ask(f"select {dialect.count_all} from {self._rejected}")[0][0])

    def _offenders(self, run: CheckRun) -> str:
        """Return a query for the numbers of the rows that break a check. One of several identical rows does not."""
        assert run.rule
        rows, offence = run.rule
        cells, condition = [ROW, f"case when ({offence()}\n) then 1 else 0 end as cat_offends"], "cat_offends = 1"
        if isinstance(check := run.test.check, Unique):
            table = rows.table
            alike = ", ".join(table.predicates.grouping(table.field(name))[0] for name in check.columns)
            identical = ", ".join([f"sign({ROW})", *map(self._sql.exactly, self._snapshot.written)])
            # MariaDB miscomputes an expression of several windows, so each is a column of its own.
            cells += [
                f"count(*) over (partition by {alike}) as cat_alike",
                f"count(*) over (partition by {identical}) as cat_identical",
                f"row_number() over (partition by {alike} order by {ROW}) as cat_copy",
            ]
            condition += " and (cat_alike > cat_identical or cat_copy > 1)"
        return f"select {ROW} from ({rows.select(cells)}) cat_flagged where {condition}"

    def create(self) -> list[str]:
        """Return what makes the table, if it is missing. On MySQL that commits, so it must come before any change."""
        columns = ", ".join(field.sql for field in self._snapshot.written)
        select = (
            f"select {columns}, {self._sql.any_text} as {BROKEN} from ({self._snapshot.select()}) cat_rows where 1 = 0"
        )
        return [f"create table if not exists {self._target_sql} as {select}"] if self._is_missing else []

    def statements(self) -> list[str]:
        """Return what adds the rejected rows to their table, less those that an earlier try has put there."""
        if not self.count:
            return []
        written = self._snapshot.written
        columns = ", ".join(field.sql for field in written)
        names = self._sql.text_from.format("cat_names", 3)
        both = (
            f"select {columns}, {names} as {BROKEN}, 0 as cat_is_old from {self._rejected}"
            f" union all select {columns}, {BROKEN}, 1 from {self._target_sql}"
        )
        identical = ", ".join([*map(self._sql.exactly, written), BROKEN])
        numbered = (
            f"select cat_both.*, sum(cat_is_old) over (partition by {identical}) as cat_had,"
            f" row_number() over (partition by {identical} order by cat_is_old) as cat_copy from ({both}) cat_both"
        )
        select = (
            f"select {columns}, {BROKEN} from ({numbered}) cat_numbered where cat_is_old = 0 and cat_copy > cat_had"
        )
        return [self._sql.insert.format(table=self._target_sql, names=f"{columns}, {BROKEN}", select=select)]
