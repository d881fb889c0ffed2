"""The statements that put a snapshot into its table."""

from collections.abc import Iterator, Sequence
from itertools import compress

from cat_airflow.engines.predicates import Field
from cat_airflow.engines.side_effects import AutoFill
from cat_airflow.run.publishing.change import CHANGED_MEANWHILE, Change
from cat_airflow.run.publishing.snapshot import NEW
from cat_airflow.spec.check_findings.publishing import RowChanges
from cat_airflow.spec.errors import CatTestError

#: So many levels of a table that refers to itself are written in turn. The rest go at once, in the engine's order.
_MOST_LEVELS = 50


class Write:
    """Rows are deleted and inserted, unless that would cut a reference or lose a value that is not staged.

    If most rows are in the table as they were staged, only the others are written.
    """

    def __init__(self, change: Change, changes: RowChanges) -> None:
        self._change, self._changes, self._snapshot, self._table = change, changes, change.snapshot, change.table
        self._target, self._sql = change.snapshot.target, change.snapshot.writer.publisher
        fills = self._target.fills
        self._self_filled = [each for each in self._snapshot.unwritten if not fills(each.name, AutoFill.GENERATED)]
        self._own_references = [key for key in self._target.referrers if key.child == self._target.name]
        #: Staged rows, among which are all that are changed.
        self._differing_rows = (changes.is_paired and change.differences) or change.snapshot.name
        self._levels = _MOST_LEVELS if self._own_references and self._sql.checks_row_by_row else 0

    def run(self) -> None:
        """Publish the snapshot. Nothing is written if the table has its rows already."""
        changes, change = self._changes, self._change
        if not (changes.added or changes.changed or changes.removed):
            return
        if changes.is_paired and (self._self_filled or self._target.referrers):
            steps = [self._remove, self._alter, self._add]
            for step in reversed(steps) if self._own_references else steps:
                step()
        elif changes.is_paired and change.differences and changes.changed + changes.removed < changes.replaced / 2:
            self._remove()
            self._exchange(change.differences, self._snapshot.written, changes.added)
        else:
            self._delete(change.replaced, changes.replaced)
            self._insert("1 = 1", changes.replaced - changes.removed + changes.added)

    def _remove(self) -> None:
        if count := self._changes.removed:
            self._delete(f"{self._change.where} and not {self._snapshot.has_partner(self._change.key)}", count)

    def _add(self) -> None:
        if count := self._changes.added:
            self._insert(f"not exists (select 1 from {self._table.sql} where {self._change.is_paired})", count)

    def _alter(self) -> None:
        if not self._changes.changed:
            return
        differs = f"{self._change.is_paired} and not {self._change.is_identical(self._snapshot.written)}"
        fields = self._differing(differs)
        unique = {name for columns in self._target.unique_keys for name in columns}
        if unique & {field.name for field in fields} and not self._target.referrers:
            self._put_back(differs)
            return
        staged = [f"{field.sql} = {self._snapshot.cell(field).sql}" for field in fields]
        renewed = [f"{name} = {value}" for name, value in self._renewed()]
        if self._sql.joins_compute_defaults or not renewed:
            self._update([*staged, *renewed], differs)
            return
        updated = self._lastingly(differs)
        self._update(staged, differs)
        self._snapshot.writer.execute(f"update {self._table.sql} set {', '.join(renewed)} where {updated}")

    def _update(self, settings: Sequence[str], differs: str) -> None:
        table, rows = self._table.sql, f"{self._differing_rows} {NEW}"
        update = self._sql.update.format(table=table, settings=", ".join(settings), rows=rows, condition=differs)
        self._require(self._snapshot.writer.execute(update), self._changes.changed)

    def _lastingly(self, differs: str) -> str:
        """Return a condition for the rows that differ now, which still finds them later and is not made a join."""
        snapshot, key = self._snapshot, self._change.key
        own, staged = (", ".join(field.sql for field in side) for side in (map(snapshot.own, key), snapshot.cells(key)))
        keys = snapshot.scratch(f"select {staged} from {self._table.sql}, {self._differing_rows} {NEW} where {differs}")
        return f"{self._change.where} and case when ({own}) in (select * from {keys}) then 1 end = 1"

    def _differing(self, differs: str) -> list[Field]:
        """Return the columns that change in any row. An engine may refuse to set the others, as it does an identity."""
        table, written = self._table, self._snapshot.written
        counts = ", ".join(table.count_if(f"not {self._change.is_identical([field])}") for field in written)
        (found,) = table.ask(f"select {counts} from {table.sql}, {self._differing_rows} {NEW} where {differs}")
        if not any(found):
            raise CatTestError(CHANGED_MEANWHILE)
        return list(compress(written, found))

    def _renewed(self) -> Iterator[tuple[str, str]]:
        """Yield each column in which a changed row gets a value that is not staged, and that value."""
        for field in filter(self._change.renews, self._self_filled):
            if self._target.fills(field.name, AutoFill.STAMPED):
                if local := self._sql.local_default(field, "current_timestamp"):
                    yield field.sql, local
            else:
                default = self._target.defaults.get(field.name, "null")
                yield field.sql, self._sql.local_default(field, default) or self._sql.to_default.format(default)

    def _put_back(self, differs: str) -> None:
        """Take the changed rows out and insert them again. An update could not swap two rows' unique values."""
        snapshot, table = self._snapshot, self._table.sql
        kept = [field for field in self._self_filled if not self._change.renews(field)]
        sources = [*snapshot.cells(snapshot.written), *map(snapshot.own, kept)]
        cells = ", ".join(f"{field.sql} as {snapshot.cell(field, '').sql}" for field in sources)
        rows = snapshot.scratch(f"select {cells} from {table}, {self._differing_rows} {NEW} where {differs}")
        self._exchange(rows, [*snapshot.written, *kept])

    def _exchange(self, rows: str, fields: Sequence[Field], added: int = 0) -> None:
        """Insert the rows of a scratch table in the place of their partners. So many as are added have none."""
        execute, changed = self._snapshot.writer.execute, self._changes.changed
        delete = self._sql.delete.format(table=self._table.sql, rows=f"{rows} {NEW}", condition=self._change.is_paired)
        self._require(execute(delete), changed)
        self._require(execute(self._insertion(rows, fields, "1 = 1")), changed + added)

    def _delete(self, condition: str, count: int) -> None:
        """Of rows that refer to each other, the children go first."""
        table, execute, done = self._table, self._snapshot.writer.execute, 0
        for _ in range(self._levels):
            going, are_childless = f"from {table.sql} where {condition}", []
            for key in self._own_references:
                cells = ", ".join(f"{table.field(name).sql} as cat_{at}" for at, name in enumerate(key.columns))
                parents = self._snapshot.scratch(f"select distinct {cells} {going}")
                to = [self._snapshot.own(table.field(name)).sql for name in key.to_columns]
                pairs = " and ".join(f"{parents}.cat_{at} = {sql}" for at, sql in enumerate(to))
                are_childless.append(f"not exists (select 1 from {parents} where {pairs})")
            level = " and ".join([going, *are_childless])
            if not self._has_rows(level):
                break
            done += execute(f"delete {level}")
        self._require(done + execute(f"delete from {table.sql} where {condition}"), count)

    def _insert(self, condition: str, count: int) -> None:
        """Of rows that refer to each other, the parents come first."""
        snapshot, done = self._snapshot, 0
        for _ in range(self._levels if self._changes.is_paired else 0):
            level = " and ".join([condition, *self._have_their_parents()])
            if not self._has_rows(f"from {snapshot.name} {NEW} where {level}"):
                break
            done += snapshot.writer.execute(self._insertion(snapshot.name, snapshot.written, level))
        done += snapshot.writer.execute(self._insertion(snapshot.name, snapshot.written, condition))
        self._require(done, count)

    def _have_their_parents(self) -> Iterator[str]:
        """Yield the conditions for a staged row that it refers to no row, to itself, or to one that is there."""
        table = self._table
        for key in self._own_references:
            cells, to = (
                self._snapshot.cells(list(map(table.field, key.columns))),
                list(map(table.field, key.to_columns)),
            )
            pairs = list(zip(cells, to, strict=True))
            is_there = " and ".join(f"cat_parent.{field.sql} = {cell.sql}" for cell, field in pairs)
            is_itself = " and ".join(f"{self._snapshot.cell(field).sql} = {cell.sql}" for cell, field in pairs)
            is_null = " or ".join(f"{cell.sql} is null" for cell in cells)
            yield f"({is_null} or {is_itself} or exists (select 1 from {table.sql} cat_parent where {is_there}))"

    def _has_rows(self, source: str) -> bool:
        return bool(self._table.ask(self._table.dialect.limited(f"select 1 as cat_one {source}", 1)))

    def _insertion(self, rows: str, fields: Sequence[Field], condition: str) -> str:
        values = {field.sql: self._snapshot.cell(field).sql for field in fields}
        for field in self._self_filled:
            if local := self._sql.local_default(field, self._target.defaults.get(field.name, "null")):
                values.setdefault(field.sql, local)
        select = f"select {', '.join(values.values())} from {rows} {NEW} where {condition}"
        return self._sql.insert.format(table=self._table.sql, names=", ".join(values), select=select)

    def _require(self, written: int, counted: int) -> None:
        """The rows that are written must be those that were counted and checked."""
        if self._sql.sees_other_writers and written != counted:
            raise CatTestError(CHANGED_MEANWHILE)
