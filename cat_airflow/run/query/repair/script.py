"""The text of a script: its changes in order, and the checks that undo them all if one would go wrong."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from decimal import Decimal
from typing import IO

from cat_airflow.compare.rows.spill import Workspace
from cat_airflow.engines.changes import Changes
from cat_airflow.engines.side_effects import AutoFill
from cat_airflow.message.cells import harmless
from cat_airflow.reading.values import Row
from cat_airflow.run.query.repair.change import Change, with_values
from cat_airflow.run.query.repair.dependencies import Dependencies, joined
from cat_airflow.run.query.repair.order import Order
from cat_airflow.run.query.repair.table_repair import TableRepair
from cat_airflow.run.query.repair.target import RefusedError
from cat_airflow.runtime.storage import whole_file
from cat_airflow.spec.query_test import QueryTest

_OPENING = "-- Written by cat-airflow, and not run. A row that has changed since the test read it is left alone.\n"


def write_script(own: TableRepair, compare: Callable[[QueryTest], TableRepair], space: Workspace) -> list[str]:
    """Write the script of a test, and return hints about it. ``compare`` gives the changes of another table."""
    assert own.test.repair_path
    dependencies, sql = Dependencies(own, compare), own.target.changes
    repairs = [each for each in dependencies.repairs if each.changes]
    if not (sql.begin or sql.foretells_refusals) and len(own.changes) > 1:
        raise RefusedError(
            f"{own.target.engine.title} has no transaction for several statements, so one that fails would leave the "
            "table half mended."
        )
    order = Order(dependencies.repairs, dependencies.all)
    with whole_file(own.test.repair_path) as file:
        file.write(_OPENING.encode())
        script = _Script(file, sql)
        script.write(sql.begin)
        for repair in repairs:
            script.check_the_catalog(repair)
        for repair, change in order.changes(space):
            script.change(repair, change)
        for repair in repairs:
            script.check_generated_columns(repair)
        for repair in repairs:
            script.write(_advanced_sequences(repair))
        script.write(each.format(checks=script.checks) for each in sql.commit)
        file.write(sql.ending.encode())
    others = harmless(", ".join(each.target.title for each in repairs if each is not own))
    return [f"The script also mends {others}, since foreign keys tie their rows to this table's."] if others else []


class _Script:
    def __init__(self, file: IO[bytes], sql: Changes) -> None:
        self.checks = 0
        self._file = file
        self._sql = sql

    def write(self, statements: Iterable[str]) -> None:
        self._file.write("".join([f"{statement};\n" for statement in statements]).encode())

    def _fail_if(self, condition: str, why: str) -> None:
        if self._sql.fail_if:
            self.checks += 1
            self.write([self._sql.check(condition, why)])

    def check_the_catalog(self, repair: TableRepair) -> None:
        """Write a check for triggers and foreign keys that the script's account is shown and the test's was not."""
        side_effects = repair.target.side_effects
        if not side_effects.referrers_sql:
            return
        verbs = ", ".join(f"'{verb}'" for verb in ["any", *sorted(repair.verbs)])
        obstacles = side_effects.sql(side_effects.obstacles_sql)
        condition = f"EXISTS (SELECT 1 FROM ({obstacles}) cat_obstacles WHERE verb IN ({verbs}))"
        if repair.verbs != {"insert"}:
            known = sum(len(key.columns) for key in repair.target.incoming)
            condition += f" OR ({side_effects.sql(side_effects.referrers_sql)}) > {known}"
        self._fail_if(condition, "the test did not see a trigger or a foreign key")

    def change(self, repair: TableRepair, change: Change) -> None:
        if change.old is None:
            assert change.new
            self._insert(repair, change.new)
            return
        self._check_for_children(repair, change)
        old, columns = change.old, [at for at in change.columns if at not in repair.generated]
        if change.new and change.respelled and (around := self._sql.around_respelling):
            self.write(around[:1])
            self._alter(repair, old, change.new, change.respelled)
            self.write(around[1:])
            old = with_values(old, [(at, change.new[at]) for at in change.respelled])
            columns = [at for at in columns if at not in change.respelled]
        if columns or change.new is None:
            self._alter(repair, old, change.new, columns)

    def _insert(self, repair: TableRepair, new: Row) -> None:
        """It adds nothing if the key has come meanwhile, so that the script can be run twice."""
        target = repair.target
        row = repair.assigned(new, [at for at in range(len(new)) if at not in repair.generated])
        is_absent = f"(SELECT count(*) FROM {target.rows_sql} WHERE {repair.holds(new, repair.key)}) = 0"
        statements = [self._sql.insert(target.sql, row, is_absent)]
        if self._sql.around_identity and any(target.fills(field, AutoFill.IDENTITY) for field, _ in row):
            before, after = (each.format(table=target.sql) for each in self._sql.around_identity)
            statements = [before, *statements, after]
        self.write(statements)
        if self._sql.outlives_errors:
            self._fail_if(is_absent, "an INSERT failed")

    def _alter(self, repair: TableRepair, old: Row, new: Row | None, columns: Sequence[int]) -> None:
        """Update or delete a row that still is as it was seen."""
        target, condition = repair.target, repair.holds(old, repair.identifying)
        if new is None:
            self.write([self._sql.delete(target.rows_sql, condition)])
        else:
            settings = repair.assigned(new, columns)
            kept = [field for field in repair.stamped if all(field.name != given.name for given, _ in settings)]
            self.write([self._sql.update(target.rows_sql, settings, condition, kept)])
        if self._sql.outlives_errors:
            self._fail_if(f"EXISTS (SELECT 1 FROM {target.rows_sql} WHERE {condition})", "a statement failed")

    def _check_for_children(self, repair: TableRepair, change: Change) -> None:
        """No row may refer to a value when it goes, or a cascade would change that row too."""
        assert change.old
        for key in repair.target.incoming:
            if repair.vacates(change, key):
                condition = repair.holds(change.old, repair.identifying, "cat_row")
                if key.child == key.parent and change.new is None:
                    is_itself = repair.holds(change.old, repair.key, "cat_child")
                    condition += f" AND CASE WHEN {is_itself} THEN 0 ELSE 1 END = 1"
                referrers = f"EXISTS (SELECT 1 FROM {joined(repair, key)} WHERE {condition})"
                self._fail_if(referrers, "a row refers to a value that was to go")

    def check_generated_columns(self, repair: TableRepair) -> None:
        """Write checks that each generated column has come out right, which only the server can know."""
        for change in repair.changes if repair.generated else ():
            if change.new:
                is_mended = repair.holds(change.new, repair.identifying)
                is_right = repair.holds(change.new, sorted(repair.generated))
                condition = f"{is_mended} AND CASE WHEN {is_right} THEN 0 ELSE 1 END = 1"
                wrong = f"EXISTS (SELECT 1 FROM {repair.target.rows_sql} WHERE {condition})"
                self._fail_if(wrong, "a generated column would still differ")


def _advanced_sequences(repair: TableRepair) -> Iterator[str]:
    """Yield what keeps each sequence from giving out a number that the script has used."""
    sql = repair.target.changes
    for at, field in enumerate(repair.fields):
        if not (name := repair.target.auto_fills.get((field.name, AutoFill.SEQUENCE))):
            continue
        ends: tuple[int, ...] = ()
        for change in repair.changes:
            if change.new and at in change.columns and isinstance(value := change.new[at], int | Decimal):
                ends = min((*ends, int(value))), max((*ends, int(value)))
        for statement in sql.advance_sequence if ends else ():
            yield statement.format(
                name=name, literal=sql.dialect.literal(name, for_script=True), lowest=ends[0], highest=ends[1]
            )
