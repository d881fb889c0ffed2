"""What a snapshot changes in its table: which rows it may touch, and how many it does."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from cat_airflow.checks.table.rows import Rows, bracketed
from cat_airflow.engines.predicates import Field
from cat_airflow.engines.side_effects import AutoFill, ForeignKey
from cat_airflow.run.publishing.snapshot import NEW, ROW, Snapshot
from cat_airflow.spec.check_findings.publishing import Obstacle, RowChanges
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.publishing import Mode, Order

CHANGED_MEANWHILE = "Somebody else changed the table, or one that where reads, during the publish. A retry is safe."
#: The column of the differences that is NULL for a row whose key the table lacks.
_PARTNER = "cat_partner"


class Blocked(NamedTuple):
    """What keeps rows from being published, and those rows."""

    obstacle: Obstacle
    number: int
    names: Sequence[str] = ()
    rows: Rows | None = None
    fields: Sequence[Field] = ()
    detail: str = ""


def number_of(rows: Rows) -> int:
    return int(rows.table.ask(rows.select([rows.table.dialect.count_all]))[0][0])


class Change:
    """Old rows are paired with new ones by ``key``, or else by the table's own key if all of that is staged."""

    def __init__(self, snapshot: Snapshot, order: Order, key: Sequence[Field]) -> None:
        self.snapshot, self.table, self._target = snapshot, snapshot.table, snapshot.target
        self._sql, self.is_a_merge = snapshot.writer.publisher, order.mode is Mode.MERGE
        self.where = bracketed(order.where) if order.where else "1 = 1"
        written = {field.name for field in snapshot.written}
        if lacking := [field.name for field in key if field.name not in written]:
            if self.is_a_merge:
                raise CatTestError(f"The key {', '.join(lacking)} is not among the staged columns that can be written.")
            key = ()
        own = next((names for names in self._target.unique_keys[:1] if set(names) <= written), ())
        self.key = list(key or map(self.table.field, own))
        if self.is_a_merge and not self.key:
            raise CatTestError("A merge needs a key, and the table has none that is staged. Give key.")
        #: Whether the engine itself sees to it that no two rows of the table have one key.
        self._is_enforced = any(set(names) <= {field.name for field in self.key} for names in self._target.unique_keys)
        if not self._is_enforced:
            snapshot.writer.execute(*self._sql.hash_joins)
        # A where that reads other tables must select the same rows as it did when the staged ones were copied.
        may_drift = self._sql.sees_other_writers and re.search(r"(?i)\bselect\b", self.where) and not self.is_a_merge
        self._selected = number_of(self._own_rows(self.where)) if may_drift else None
        #: The scratch table that ``find_differences`` has made last, or nothing.
        self.differences = ""

    @property
    def replaced(self) -> str:
        """The condition on the table for the rows that the staged ones take the place of."""
        return self.snapshot.has_partner(self.key) if self.is_a_merge else self.where

    def _own_rows(self, *conditions: str) -> Rows:
        """Return rows of the table. It is read through a subquery, since a check may give it an alias."""
        select = f"select {self.table.every_column} from {self.table.sql} where {' and '.join(conditions)}"
        return Rows(self.table.with_rows(select))

    @property
    def published(self) -> Rows:
        """The staged rows in the table, once they are there."""
        return self._own_rows(self.replaced)

    def outside(self) -> Blocked | None:
        """Find the staged rows that ``where`` does not select, if that can be told before they are written."""
        named = {field.name for field in self.table.fields_in(self.where)}
        if self.where == "1 = 1" or named & {field.name for field in self.snapshot.unwritten}:
            return None
        rows = self.snapshot.rows.where(self.is_outside)
        count = number_of(rows)
        return Blocked(Obstacle.OUTSIDE, count, (), rows, self.table.fields_in(self.where)) if count else None

    @property
    def is_outside(self) -> str:
        return f"case when {self.where} then 0 else 1 end = 1"

    def unsound_key(self) -> Blocked | None:
        """Find the rows whose key does not name one row."""
        names, staged = [field.name for field in self.key], self.snapshot.rows
        nulls = staged.where(f"({' or '.join(f'{field.sql} is null' for field in self.key)})")
        if count := number_of(nulls):
            return Blocked(Obstacle.NULL_KEY, count, names, nulls, self.key)
        suspects = {Obstacle.REPEATED_KEY: staged}
        if not self._is_enforced:
            suspects[Obstacle.AMBIGUOUS_KEY] = self._own_rows(self.replaced).filled(self.key)
        for obstacle, rows in suspects.items():
            by_its_own = Rows(rows.table.by_its_collation(), rows.conditions)
            groups = by_its_own.grouped(self.key)
            ((count,),) = self.table.ask(f"select sum(cat_rows) from ({groups}) cat_keys where cat_rows > 1")
            if count:
                repeats = self.table.with_rows(by_its_own.repeating(self.key, is_sorted=False))
                return Blocked(obstacle, int(count), names, Rows(repeats), self.key)
        return None

    def measure(self) -> RowChanges | Blocked:
        """Count what would change. Only a merge is blocked by its key: a replace then goes without one."""
        unsound = self.unsound_key() if self.key else None
        if unsound and self.is_a_merge:
            return unsound
        if self.is_a_merge and self.where != "1 = 1":
            strangers = self._own_rows(self.replaced, self.is_outside)
            if count := number_of(strangers):
                return Blocked(Obstacle.TOUCHES_OUTSIDE, count, (), strangers, self.key)
        new, old = number_of(self.snapshot.rows), 0 if self.is_a_merge else self._old
        if self._selected not in (None, old):
            raise CatTestError(CHANGED_MEANWHILE)
        if unsound or not self.key:
            return RowChanges(old, 0, 0, 0) if old == new and not self._differs() else RowChanges(old, new, 0, old)
        added, changed = self._count_differences(new)
        paired = new - added
        old = paired if self.is_a_merge else old
        return RowChanges(old, added, changed, old - paired, is_paired=True)

    @cached_property
    def _old(self) -> int:
        return number_of(self._own_rows(self.where))

    def _count_differences(self, new: int) -> tuple[int, int]:
        """Count the staged rows that have no partner in the table, and those whose partner has other values."""
        table, count_all = self.table, self.table.dialect.count_all
        if self.differences:
            ((differing, changed),) = table.ask(f"select {count_all}, count({_PARTNER}) from {self.differences}")
            return int(differing - changed), int(changed)
        differs = table.count_if(f"not {self.is_identical(self.snapshot.written)}")
        pairs = f"{table.sql}, {self.snapshot.name} {NEW} where {self.is_paired}"
        ((paired, changed),) = table.ask(f"select {count_all}, {differs} from {pairs}")
        return new - int(paired), int(changed)

    def find_differences(self) -> None:
        """Copy the staged rows that the table lacks or has otherwise into a scratch table.

        There is none without an index that finds each row's partner, and none if there is no row to replace.
        """
        if not self._is_enforced or not (self.is_a_merge or self._old):
            return
        snapshot, first = self.snapshot, self.snapshot.own(self.key[0]).sql
        cells = [ROW, *(field.sql for field in snapshot.cells(snapshot.fields))]
        self.differences = snapshot.scratch(
            f"select {NEW}.{', '.join(cells)}, case when {first} is not null then 1 end as {_PARTNER}"
            f" from {snapshot.name} {NEW} left join {self._own_rows(self.where).table.source}"
            f" on {snapshot.pairing(self.key)} where {first} is null or not {self.is_identical(snapshot.written)}"
        )

    def brings_no_new(self, fields: Sequence[Field]) -> bool:
        """Tell whether each staged row's values in these fields are known to be those of a replaced row alone."""
        if not {field.name for field in self.key} <= {field.name for field in fields} or not self.differences:
            return False
        added = f"select 1 as cat_one from {self.differences} where {_PARTNER} is null"
        return not self.table.ask(self.table.dialect.limited(added, 1))

    @cached_property
    def is_paired(self) -> str:
        return f"{self.snapshot.pairing(self.key)} and {self.where}"

    def is_identical(self, fields: Sequence[Field]) -> str:
        """Return the condition that a row of the table and a staged one have the very same values in these fields."""
        return self._sql.identical(list(map(self.snapshot.own, fields)), self.snapshot.cells(fields))

    def _differs(self) -> bool:
        """Tell whether the staged rows are not just the old ones, in the columns that are written."""
        written = self.snapshot.written
        names, terms = (", ".join(each) for each in ([field.sql for field in written], map(self._sql.exactly, written)))
        old = self._own_rows(self.where).select([names, "-1 as cat_side"])
        both = f"{old} union all {self.snapshot.rows.select([names, '1'])}"
        unequal = f"select 1 as cat_one from ({both}) cat_both group by {terms} having sum(cat_side) <> 0"
        return bool(self.table.ask(self.table.dialect.limited(unequal, 1)))

    def cascade(self, changes: RowChanges) -> Blocked | None:
        """Find the rows that refer to a row which would go, or whose values they refer to would change."""
        for key in self._target.referrers if changes.removed or changes.changed else ():
            to = list(map(self.table.field, key.to_columns))
            cells = ", ".join(f"{field.sql} as cat_{at}" for at, field in enumerate(to))
            losing = f"from {self.table.sql} where {self._loses(to, changes)}"
            if self._sql.lock_rows:
                self.table.ask(self._sql.lock_rows.format(rows=losing))
            gone = self.snapshot.scratch(f"select {cells} {losing}")
            quoted = map(self.table.dialect.quote, key.columns)
            pairs = " and ".join(f"cat_gone.cat_{at} = cat_child.{name}" for at, name in enumerate(quoted))
            for source in self._children(key):
                children = f"{source} cat_child where exists (select 1 from {gone} cat_gone where {pairs})"
                if count := self.table.ask(f"select {self.table.dialect.count_all} from {children}")[0][0]:
                    return Blocked(Obstacle.CASCADE, int(count), [".".join(key.child)])
        return None

    def _children(self, key: ForeignKey) -> list[str]:
        """Return where the rows lie that could refer to others once the table is published."""
        if key.child != self._target.name:
            return [self.table.dialect.quote(*key.child)]
        staying = self._own_rows(f"case when {self.replaced} then 0 else 1 end = 1")
        return [f"({staying.listing})", f"({self.snapshot.select()})"]

    def _loses(self, to: Sequence[Field], changes: RowChanges) -> str:
        """Return the condition on the table for the rows that would not keep their values in these fields."""
        if not changes.is_paired:
            return self.where
        snapshot = self.snapshot
        names = {field.name for field in to if self.renews(field)}
        written = [field for field in snapshot.written if field.name in {each.name for each in to}]
        if names & {field.name for field in snapshot.unwritten}:  # It may be computed anew whenever its row changes.
            written = snapshot.written
        same = self.is_identical(written) if written else "1 = 1"
        partners = f"select 1 from {snapshot.name} {NEW} where {snapshot.pairing(self.key)}"
        if self.is_a_merge:
            return f"exists ({partners} and not ({same}))"
        return f"{self.where} and not exists ({partners} and {same})"

    def renews(self, field: Field) -> bool:
        """Tell whether a changed row may get another value in a column that is not staged."""
        ways = set(self._target.ways_of(field.name))
        return bool(ways & {AutoFill.GENERATED, AutoFill.STAMPED}) or not (self.is_a_merge or ways)

    def stray_rows(self) -> int:
        """Once the rows are written: count the staged ones that are not among those which ``where`` selects."""
        inside = self._own_rows(self.replaced, self.where) if self.is_a_merge else self.published
        return number_of(self.snapshot.rows) - number_of(inside)

    def advanced_sequences(self) -> Iterator[str]:
        """Yield what keeps each sequence from giving out a number that was staged."""
        changes = self.table.database.engine.changes
        for field in self.snapshot.written:
            if name := self._target.auto_fills.get((field.name, AutoFill.SEQUENCE)):
                ends = self.snapshot.rows.select([f"min({field.sql})", f"max({field.sql})"])
                ((lowest, highest),) = self.table.ask(ends)
                literal = self.table.dialect.literal(name)
                for sql in changes.advance_sequence if isinstance(highest, int) else ():
                    yield sql.format(name=name, literal=literal, lowest=lowest, highest=highest)
