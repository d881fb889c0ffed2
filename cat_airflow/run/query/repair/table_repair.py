"""The changes that would make one table equal the first set, and the reasons to make none."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import islice

from cat_airflow.compare.rows.rules import Difference
from cat_airflow.compare.rows.spill import Workspace
from cat_airflow.compare.sets import Outcome
from cat_airflow.engines.changes import Assigned, ByType
from cat_airflow.engines.dialect import TypeKind
from cat_airflow.engines.predicates import Field
from cat_airflow.engines.side_effects import AutoFill, ForeignKey
from cat_airflow.message.sample import masked_keys
from cat_airflow.reading.columns import Column
from cat_airflow.reading.source import SourceError
from cat_airflow.reading.syntax_tree import as_plain_select, tables_in
from cat_airflow.reading.values import Row
from cat_airflow.run.query.repair.change import (
    ASKED_AT_ONCE,
    Change,
    ColumnValues,
    StoredChanges,
    exact_form,
    loose_form,
    picked,
    with_values,
)
from cat_airflow.run.query.repair.target import RefusedError, Target, hides_rows, refuse_filtered_partners
from cat_airflow.runtime.session import Session
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.in_parts import in_parts
from cat_airflow.spec.options import SIDES
from cat_airflow.spec.query_test import QueryTest


class TableRepair:
    """The repair of a test's second table. Making one raises if the second query is not one of that table."""

    def __init__(self, test: QueryTest, session: Session, space: Workspace) -> None:
        self._queries = [session.query(each) for each in test.sets]
        if any(each.statement.may_vary for each in self._queries):
            raise CatTestError(
                "Repair path does not go with a limit or a sample: the rows that those leave out would seem to be "
                "missing. Select the rows by a condition."
            )
        name, select = ".".join(test.repair_table), as_plain_select(self._queries[1].statement)
        if not select or ".".join(select.table).casefold() != name.casefold():
            raise CatTestError(
                f"Repair path needs a second query that reads from {name} alone, under that name and with no join. "
                "Otherwise the statements could change rows that were never compared."
            )
        self.test = test
        self.target = Target(select, self._queries[1], session)
        self.is_compared = False
        self.changes = StoredChanges(space)
        #: The compared columns, and the positions of the key among them.
        self.fields: list[Field] = []
        self.key: Sequence[int] = ()
        self._cells: list[ColumnValues] = []
        #: By the name that a statement gives to the table, if any.
        self._conditions: dict[str, list[ByType]] = {}
        self._session, self._space = session, space

    def take(self, outcome: Outcome, columns: Sequence[Sequence[Column]]) -> None:
        """Turn differences into changes. ``columns`` are those of each query, and the tally has kept every one."""
        origins = [self._origin(columns[1][at]) for at in outcome.layout.positions[1]]
        self.is_compared, self.changes = True, StoredChanges(self._space)
        if not outcome.tally.found:
            return
        assert outcome.rules
        with self._session.keeping_connections():
            self.target.refuse_hidden_workings()
            self.fields, self.key = list(map(self.target.field, origins)), outcome.layout.key
            self._refuse_doubtful_differences(outcome, columns)
            zone, rules = self._queries[1].time_zone, outcome.rules.columns
            self._cells = [ColumnValues(self.target, *each, zone) for each in zip(self.fields, rules, strict=True)]
            for change in self._with_respellings(outcome):
                self._refuse_unwritable(change)
                self.changes.add(change)
            self.target.refuse_obstacles(self.verbs)
            for cells in self._cells:
                cells.prove()
            self._refuse_rows_not_found()
            self._refuse_rows_left_out()

    @property
    def verbs(self) -> set[str]:
        return set(self.changes.by_verb)

    def _origin(self, column: Column) -> str:
        origin = self.target.select.origin(column.name)
        if origin is None:
            raise CatTestError(
                f"Repair path needs a second query that selects the table's own columns, and {column.name!r} is "
                "none. Compute it in the first query, or leave it out with Ignore columns (ignore_columns)."
            )
        return origin

    def positions(self, names: Sequence[str]) -> tuple[int, ...]:
        """Return where those of these columns stand that are compared."""
        return tuple(self._places[name] for name in names if name in self._places)

    @cached_property
    def _places(self) -> dict[str, int]:
        return {field.name: at for at, field in enumerate(self.fields)}

    @cached_property
    def generated(self) -> frozenset[int]:
        return frozenset(at for at, field in enumerate(self.fields) if self.target.fills(field, AutoFill.GENERATED))

    @cached_property
    def identifying(self) -> list[int]:
        """The columns by which a statement finds its row: the key, and then all that take a value."""
        return [*self.key, *(at for at in range(len(self.fields)) if at not in self.key and at not in self.generated)]

    def assigned(self, row: Row, positions: Sequence[int]) -> Assigned:
        return [(self.fields[at], self._writers[at][type(row[at])](row[at])) for at in positions]

    def holds(self, row: Row, positions: Sequence[int], table: str = "") -> str:
        """Return a condition that is true only where these columns hold exactly the row's values."""
        if table not in self._conditions:
            fields = [field.of(table) if table else field for field in self.fields]
            self._conditions[table] = [ByType(self.target.changes.condition_writer, field) for field in fields]
        writers = self._conditions[table]
        return " AND ".join([writers[at][type(row[at])](row[at]) for at in positions])

    @cached_property
    def _writers(self) -> list[ByType]:
        return [ByType(self.target.changes.writer, field) for field in self.fields]

    @cached_property
    def stamped(self) -> list[Field]:
        """The columns that an update changes unless it sets them."""
        return [self.target.field(name) for name, way in self.target.auto_fills if way is AutoFill.STAMPED]

    def vacates(self, change: Change, key: ForeignKey) -> bool:
        """Tell whether a change may take away the value that rows refer to by this key."""
        if change.old is None or change.new is None:
            return change.new is None
        changed = set(change.columns) - set(() if key.follows_spelling else change.respelled)
        uncompared = [name for name in key.to_columns if name not in self._places]
        may_be_computed_anew = any((name, AutoFill.GENERATED) in self.target.auto_fills for name in uncompared)
        indexed = [key.to_columns]
        if not self.target.changes.frees_referenced_rows:  # It updates such a row by deleting and inserting it.
            indexed += [*self.target.unique_keys, *(each.columns for each in self.target.outgoing)]
        return may_be_computed_anew or any(changed.intersection(self.positions(names)) for names in indexed)

    def _change(self, found: Difference) -> Change:
        old = found.second
        if old and self._queries[1].time_zone:
            old = tuple(map(ColumnValues.seen, self._cells, old))
        if found.first is None:
            return Change(old, None)
        if old is None:
            return Change(
                None, tuple(map(ColumnValues.wanted, self._cells, found.first)), tuple(range(len(self.fields)))
            )
        new = with_values(old, [(at, self._cells[at].wanted(found.first[at])) for at in found.columns])
        return Change(old, new, found.columns)

    def _with_respellings(self, outcome: Outcome) -> Iterator[Change]:
        """To the server, a key that differs only as its collation allows is the same row's, which must stay."""
        texts = {at for at, field in enumerate(self.fields) if field.kind is TypeKind.TEXT}
        referenced = {at for key in self.target.incoming for at in self.positions(key.to_columns)}
        texts &= referenced.union(self.key)
        gone: dict[Hashable, Change] = {}
        if not texts.isdisjoint(self.key) and all(outcome.tally.alone):
            come = {hash(self._loose_key(found)) for found in outcome.tally.kept() if found.second is None}
            for found in outcome.tally.kept():
                if found.first is None and hash(self._loose_key(found)) in come:
                    gone.setdefault(self._loose_key(found), self._change(found))
        paired = {exact_form(picked(change.old or (), self.key)) for change in gone.values()}
        candidates = []
        for found in outcome.tally.kept_by_kind():
            change = self._change(found)
            if change.new is None and paired and exact_form(picked(change.old or (), self.key)) in paired:
                continue
            if change.old is None and gone and (partner := gone.pop(self._loose_key(found), None)):
                change = _as_update(partner, change)
            if change.old and change.new and texts:
                alike = [at for at in texts if loose_form([change.old[at]]) == loose_form([change.new[at]])]
                change = change._replace(respelled=tuple(at for at in change.columns if at in alike))
            if change.respelled:
                candidates.append(change)
            else:
                yield change
        yield from gone.values()
        for some in in_parts(candidates, ASKED_AT_ONCE):
            yield from self._confirmed(some)

    def _loose_key(self, found: Difference) -> Hashable:
        return loose_form(picked(found.row, self.key))

    def _confirmed(self, candidates: Sequence[Change]) -> Iterator[Change]:
        """Ask the server whether it takes the two spellings for equal. If not, they are other values, or other rows."""
        conditions = []
        for old, new, _, respelled in candidates:
            assert old and new
            same = [f"{field.sql} = {written}" for field, written in self.assigned(new, respelled)]
            conditions.append(" AND ".join([self.holds(old, self.key), *same]))
        equal: set[Hashable] = set()
        try:
            equal = self._keys_where(conditions)
        except SourceError as error:  # Such as text that the column's character set does not have
            if not error.blames_query:
                raise
        for change in candidates:
            if exact_form(picked(change.old or (), self.key)) in equal:
                yield change
            elif set(change.columns).isdisjoint(self.key):
                yield change._replace(respelled=())
            else:
                yield Change(change.old, None)
                yield Change(None, change.new, tuple(range(len(self.fields))))

    def _keys_where(self, conditions: Sequence[str]) -> set[Hashable]:
        names = ", ".join(self.fields[at].sql for at in self.key)
        rows = self.target.table.ask(f"select {names} from {self.target.rows_sql} where ({') or ('.join(conditions)})")
        return set(map(exact_form, rows))

    def _refuse_unwritable(self, change: Change) -> None:
        target = self.target
        if change.new is None or not target.auto_fills:
            return
        given = [self.fields[at] for at in change.columns if at not in self.generated]
        if len(given) < len(change.columns) and not (given and target.changes.fail_if):
            name = self.fields[min(self.generated.intersection(change.columns))].name
            raise RefusedError(
                f"the column {name} of {target.title} is generated, and no statement can give it the first set's "
                "value. Leave it out with Ignore columns (ignore_columns)."
            )
        for field in given:
            if change.old and target.fills(field, AutoFill.FIXED):
                raise RefusedError(f"the server does not let the column {field.name} of {target.title} be updated.")
            if target.fills(field, AutoFill.SEQUENCE) and not target.changes.advance_sequence:
                raise RefusedError(
                    f"a sequence numbers the column {field.name} of {target.title}. A script cannot move it on "
                    f"{target.engine.title}, so it would give out the new rows' numbers again."
                )

    def _refuse_doubtful_differences(self, outcome: Outcome, columns: Sequence[Sequence[Column]]) -> None:
        """Raise if a row could not be told from another, or may only seem to be missing."""
        if len({field.name for field in self.fields}) < len(self.fields):
            raise RefusedError("the second query selects one column twice.")
        for which, watch in zip(SIDES, outcome.watches, strict=True):
            if watch.repeat is not None:
                example = "".join(f", such as {key}" for key in masked_keys(self.test, outcome.layout, [watch.repeat]))
                raise RefusedError(
                    f"the {which} set has a repeated key{example}, so a statement could not tell its row from another."
                )
        first = self._queries[0]
        for name in tables_in(first.statement) if outcome.tally.alone[1] else ():
            if hides_rows(self._session.catalog(first.database), name):
                raise RefusedError(
                    f"row-level security hides rows of {'.'.join(name)} from the first query, and the script would "
                    "delete them from the copy. Use an account that sees every row."
                )
        if not self.target.select.is_whole:
            self._refuse_repeats_outside()
            for side, query in enumerate(self._queries):
                refuse_filtered_partners(outcome, side, query, columns[side], self._session)

    def _refuse_repeats_outside(self) -> None:
        """A statement finds its row by the key, and knows nothing of the query's condition."""
        table, names = self.target.table, ", ".join(self.fields[at].sql for at in self.key)
        repeats = f"select 1 as cat_one from {self.target.rows_sql} group by {names}"
        if table.ask(table.dialect.limited(f"{repeats} having {table.dialect.count_all} > 1", 1)):
            raise RefusedError(
                "the key repeats among rows of the table that the second query leaves out, so a statement could "
                "change those too. Add the columns of its condition to the key."
            )

    def _refuse_rows_not_found(self) -> None:
        """A statement that misses its row would take it for one that has changed since, and pass over it."""
        if all(cells.is_understood for cells in self._cells):
            return
        for rows in _in_batches(change.old for change in self.changes):
            found = self._keys_where([self.holds(row, self.identifying) for row in rows])
            if len(found) < len(rows):
                raise RefusedError(
                    f"a statement would not find its row of {self.target.title}. Either that has changed since it was "
                    "read, or it has a value that cannot be written as SQL exactly."
                )

    def _refuse_rows_left_out(self) -> None:
        """Raise if a mended row would not be among those that the second query selects."""
        target, select = self.target, self.target.select
        if select.condition is None:
            return
        first = as_plain_select(self._queries[0].statement)
        is_same = first and (first.condition, self._queries[0].parameters) == (
            select.condition,
            self._queries[1].parameters,
        )
        names = {node.name for node in select.condition.walk() if node.key == "column"}
        used = [field for field in target.table.fields if field.name.casefold() in map(str.casefold, names)]
        if uncompared := [field.name for field in used if field.name not in self._places]:
            if "insert" in self.verbs:
                raise RefusedError(
                    f"the second query's condition reads the column {uncompared[0]}, which is not compared, so a new "
                    "row might not meet it. Select that column in both queries."
                )
            used = [field for field in used if field.name in self._places]
        positions = self.positions([field.name for field in used])
        if is_same or not any(set(change.columns) & set(positions) for change in self.changes):
            return
        for rows in _in_batches(change.new for change in self.changes):
            if self._count_selected(rows, positions) != len(rows):
                raise RefusedError(
                    "a mended row might not meet the second query's condition, and would then still be missing. Give "
                    "both queries the same condition."
                )

    def _count_selected(self, rows: Sequence[Row], positions: Sequence[int]) -> int | None:
        changes, select = self.target.changes, self.target.select
        selects = []
        for row in rows:
            cells = [
                f"{changes.as_assigned(row[at], field) or written} as {field.sql}"
                for at, (field, written) in zip(positions, self.assigned(row, positions), strict=True)
            ]
            selects.append(f"select {', '.join(cells)}{changes.one_row}")
        source = f"({' union all '.join(selects)}) {changes.dialect.quote(select.alias)}"
        with suppress(SourceError):
            condition = select.condition.sql(changes.dialect.name)
            return int(self.target.table.ask(f"select count(*) from {source} where {condition}")[0][0])
        return None


def _in_batches(states: Iterable[Row | None]) -> Iterator[list[Row]]:
    rows = filter(None, states)
    while batch := list(islice(rows, ASKED_AT_ONCE)):
        yield batch


def _as_update(deletion: Change, insertion: Change) -> Change:
    assert deletion.old and insertion.new
    changed = [at for at in insertion.columns if exact_form([deletion.old[at]]) != exact_form([insertion.new[at]])]
    return Change(deletion.old, insertion.new, tuple(changed))
