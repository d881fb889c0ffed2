"""A script of statements that would make the second table equal the first. It is written, and never run."""

import shutil
import tempfile
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, date, datetime, time

from cat_airflow.compare.rows.rules import CHANGED, ONLY_IN_FIRST, ONLY_IN_SECOND, Difference
from cat_airflow.compare.sets import Outcome
from cat_airflow.compare.values.equality import align
from cat_airflow.engines.changes import Assigned
from cat_airflow.engines.dialect import TypeKind
from cat_airflow.engines.predicates import INSTANTS, NUMBERS, Field
from cat_airflow.message.shown import shown_keys
from cat_airflow.message.words import plural
from cat_airflow.reading.columns import Column
from cat_airflow.reading.syntax_tree import as_plain_select
from cat_airflow.reading.values import Row, Temporal, Value
from cat_airflow.run.query.filtered_partners import refuse_filtered_partners
from cat_airflow.run.session import Query, Session
from cat_airflow.run.storage import remove, whole_file
from cat_airflow.run.table.table import Table
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.options import SIDES
from cat_airflow.spec.query_test import QueryTest

_OPENING = "-- Written by cat-airflow, and not run. A row that has changed since the test read it is left alone.\n"
#: Rows go before others come, so that a unique value is free when it is needed.
_IN_TURN = (ONLY_IN_SECOND, CHANGED, ONLY_IN_FIRST)
#: For each kind of column, a value that text is read like.
_MODELS: dict[TypeKind, Value] = {
    **dict.fromkeys(NUMBERS, 0),
    **dict.fromkeys(INSTANTS, date.min),
    TypeKind.BOOLEAN: False,
}


class Repair:
    """The mending of a test's second table. Making one raises if there is no such table."""

    def __init__(self, test: QueryTest, queries: Sequence[Query], session: Session) -> None:
        assert test.repair_path
        remove(test.repair_path)
        if any(each.statement.may_vary for each in queries):
            raise CatTestError(
                "Repair path does not go with a limit or a sample: the rows that those leave out would seem to be "
                "missing. Select the rows by a condition."
            )
        query = queries[1]
        name, select = ".".join(test.repair_table), as_plain_select(query.statement)
        if not select or ".".join(select.table).casefold() != name.casefold():
            raise CatTestError(
                f"Repair path needs a second query that reads from {name} alone, under that name and with no join. "
                "Otherwise the statements could change rows that were never compared."
            )
        label = f"the table to repair, {name}"
        self._select = select
        self._test = test
        self._queries = queries
        self._table = Table(session, query.database, test.repair_table, label, policy_is_intended=True)
        self._changes = query.database.engine.changes(self._table.predicates)

    def write(self, outcome: Outcome, columns: Sequence[Sequence[Column]]) -> None:
        """``columns`` are those of each query. The tally has kept every difference."""
        assert self._test.repair_path
        fields = self._fields([columns[1][at] for at in outcome.layout.positions[1]])
        self._refuse_repeats(outcome)
        if outcome.tally.found and not self._select.is_whole:
            self._refuse_repeats_outside([fields[at] for at in outcome.layout.key])
            for side, query in enumerate(self._queries):
                refuse_filtered_partners(outcome, side, query, columns[side], self._table.session)
        with whole_file(self._test.repair_path) as script, ExitStack() as stack:
            parts = {kind: stack.enter_context(tempfile.TemporaryFile(prefix="cat-airflow-")) for kind in _IN_TURN}
            for found in outcome.tally.kept():
                parts[found.kind].write(_lines([self._statement(found, fields, outcome.layout.key)]))
            script.write(_OPENING.encode() + _lines(self._changes.begin))
            for part in parts.values():
                part.seek(0)
                shutil.copyfileobj(part, script)
            script.write(_lines(self._changes.commit))

    def _fields(self, columns: Sequence[Column]) -> list[Field]:
        """Return the table's column behind each of the query's, with the type that it was declared with."""
        table, fields = self._table, []
        for column in columns:
            origin = self._select.origin(column.name)
            if origin is None:
                raise CatTestError(
                    f"Repair path needs a second query that selects the table's own columns, and {column.name!r} is "
                    "none. Compute it in the first query, or leave it out with Ignore columns (ignore_columns)."
                )
            field = table.field(origin)
            declared = table.declared_fields[table.fields.index(field)]
            fields.append(replace(field, type_name=declared.type_name))
        return fields

    def _refuse_repeats(self, outcome: Outcome) -> None:
        for side, watch in zip(SIDES, outcome.watches, strict=True):
            if watch.repeat is not None and outcome.tally.found:
                example = "".join(f", such as {key}" for key in shown_keys(self._test, outcome.layout, [watch.repeat]))
                raise CatTestError(
                    f"The sets have {plural(outcome.tally.found, 'difference')}, but Repair path is refused: the "
                    f"{side} set has a repeated key{example}, so a statement could not tell its row from another."
                )

    def _refuse_repeats_outside(self, key: Sequence[Field]) -> None:
        """A statement finds its row by the key, and knows nothing of the query's condition."""
        table, names = self._table, ", ".join(field.sql for field in key)
        repeats = f"select 1 as cat_one from {table.sql} group by {names} having {table.dialect.count_all} > 1"
        if table.ask(table.dialect.limited(repeats, 1)):
            raise CatTestError(
                "The sets differ, but Repair path is refused: the key repeats among rows of the table that the second "
                "query leaves out, so a statement could change those too. Add the columns of its condition to the key."
            )

    def _statement(self, found: Difference, fields: Sequence[Field], key: Sequence[int]) -> str:
        changes, table = self._changes, self._table.sql
        every = [*key, *(at for at in range(len(fields)) if at not in key)]
        if found.second is None:
            new = [self._wanted(found.row, fields, positions) for positions in (range(len(fields)), key)]
            return changes.insert(table, *new)
        seen = [(fields[at], self._as_stored(found.second[at], fields[at])) for at in every]
        if found.first is None:
            return changes.delete(table, seen)
        return changes.update(table, self._wanted(found.first, fields, found.columns), seen)

    def _wanted(self, row: Row, fields: Sequence[Field], positions: Iterable[int]) -> Assigned:
        """Return values of the first set as the table is to hold them."""
        cells = []
        for at in positions:
            field, value = fields[at], row[at]
            if isinstance(value, str) and self._table.dialect.enforces_types:
                value = (
                    value.encode() if field.kind is TypeKind.BINARY else align(value, _MODELS.get(field.kind, ""))[0]
                )
            cells.append((field, self._as_stored(value, field)))
        return cells

    def _as_stored(self, value: Value, field: Field) -> Value:
        """Turn an instant into the time on the second set's clock, if it has one."""
        zone = self._queries[1].time_zone
        if not zone or self._table.dialect.has_zone(field.type_name):
            return value
        if isinstance(value, Temporal) and value.scale == "instant" and value.seconds.is_finite():
            raise CatTestError(
                f"With a time zone, a time for the column {field.name} cannot be written as SQL exactly."
            )
        if not isinstance(value, datetime):
            return value
        local = value.replace(tzinfo=value.tzinfo or UTC).astimezone(zone).replace(tzinfo=None)
        return local.date() if field.kind is TypeKind.DATE and local.time() == time() else local


def _lines(statements: Iterable[str]) -> bytes:
    return "".join(f"{statement};\n" for statement in statements).encode()
