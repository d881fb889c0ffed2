"""The table that a script is to change, what its database does by itself then, and the rows that a query hides."""

import re
from collections.abc import Collection, Sequence
from functools import cached_property
from itertools import islice

from cat_airflow.checks.table.table import Table
from cat_airflow.compare.sets import Outcome
from cat_airflow.engines.catalog import Catalog, Hidden, KeyKind, TableColumn
from cat_airflow.engines.predicates import Field
from cat_airflow.engines.side_effects import AutoFill, ForeignKey, FullName, SideEffects
from cat_airflow.message.cells import harmless
from cat_airflow.reading.columns import Column
from cat_airflow.reading.syntax_tree import PlainSelect, as_plain_select
from cat_airflow.runtime.key_filter import KEYS_AT_ONCE, key_filter
from cat_airflow.runtime.session import Query, Session
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.options import SIDES
from cat_airflow.spec.spelling import spelled
from cat_airflow.spec.tables import TableName

#: What would end a script's line, or the quotes around a check.
_BREAKS_A_LINE = re.compile(r"[\x00-\x1f]|\$cat\$")


class RefusedError(CatTestError):
    """No script could be trusted to mend the table and touch nothing else. ``why`` ends a sentence."""

    def __init__(self, why: str) -> None:
        super().__init__(f"The sets differ, but Repair path is refused: {harmless(why)}")


class Target:
    """The table that a plain SELECT reads. Making one raises if there is no such table."""

    def __init__(self, select: PlainSelect, query: Query, session: Session) -> None:
        self.select = select
        self.title = ".".join(select.table)
        label = f"the table to repair, {self.title}"
        self.table = Table(session, query.database, select.table, label, policy_is_intended=True)
        self.engine = query.database.engine
        self.changes = self.engine.changes(self.table.predicates)
        self._catalog = session.catalog(query.database, label)

    @cached_property
    def name(self) -> FullName:
        *above, given = self.table.name
        schema = self._catalog.schema_named(above[-1] if above else self._catalog.schema_of(given))
        return schema, spelled(given, self._tables_of(schema)) or given

    def _tables_of(self, schema: str) -> list[str]:
        given = self.table.name[-1]
        return [given] if self._catalog.columns(schema, given) else [each.name for each in self._catalog.tables(schema)]

    @cached_property
    def sql(self) -> str:
        """The name has its schema where the search path of whoever runs the script could lead elsewhere."""
        is_searched = len(self.table.name) == 1 and self._catalog.schema_of(self.table.name[0])
        return self.table.dialect.quote(*self.name) if is_searched else self.table.sql

    @cached_property
    def rows_sql(self) -> str:
        """Return the SQL that names the rows that were compared, as it stands after FROM or UPDATE."""
        return f"ONLY {self.sql}" if self.select.is_only else self.sql

    @cached_property
    def columns(self) -> dict[str, TableColumn]:
        return {column.name: column for column in self._catalog.columns(*self.name)}

    def field(self, name: str) -> Field:
        """Return a column with the type that it was declared with."""
        found = spelled(name, self.columns)
        if found is None:
            raise RefusedError(f"the catalog lists no column {name!r} of {self.title}, so its type is not known.")
        column = self.columns[found]
        return Field(found, self.table.dialect.quote(found), column.kind, column.type_name)

    @cached_property
    def side_effects(self) -> SideEffects:
        if not self.changes.side_effects:
            raise RefusedError(f"there is no known way to ask {self.engine.title} for a table's triggers and keys.")
        return self.changes.side_effects(self.table.dialect, self.table.ask, self.name)

    @cached_property
    def auto_fills(self) -> dict[tuple[str, AutoFill], str]:
        return self.side_effects.auto_fills()

    def fills(self, field: Field, filling: AutoFill) -> bool:
        return (field.name, filling) in self.auto_fills

    @cached_property
    def _foreign_keys(self) -> list[ForeignKey]:
        return self.side_effects.foreign_keys()

    @cached_property
    def incoming(self) -> list[ForeignKey]:
        return [key for key in self._foreign_keys if key.parent == self.name]

    @cached_property
    def outgoing(self) -> list[ForeignKey]:
        return [key for key in self._foreign_keys if key.child == self.name]

    @cached_property
    def unique_keys(self) -> list[tuple[str, ...]]:
        return [key.columns for key in self._catalog.keys(*self.name) if key.kind is not KeyKind.FOREIGN]

    def refuse_hidden_workings(self) -> None:
        """Raise unless the catalog describes the table, and the account sees all of it."""
        if len(self.table.name) > 2 and not self.side_effects.is_in(self.table.name[0]):
            raise RefusedError(f"{self.title} is not in the connection's own database, whose catalog is all it sees.")
        if any(each.name == self.name[1] and each.is_view for each in self._catalog.tables(self.name[0])):
            raise RefusedError(f"{self.title} is a view. Compare and mend the table behind it.")
        if self.select.is_only and self.side_effects.is_partitioned():
            raise RefusedError(f"ONLY selects no row of the partitioned table {self.title}, whatever is inserted.")
        if hides_rows(self._catalog, self.name):
            raise RefusedError(f"row-level security hides rows of {self.title}. Use an account that sees every row.")
        referrers = [part for key in self.incoming for part in (*key.child, *key.columns)]
        if any(map(_BREAKS_A_LINE.search, [*self.name, *self.columns, *referrers])):
            raise RefusedError(f"a name in or around {self.title} holds a character that would break a line of SQL.")

    def refuse_obstacles(self, verbs: Collection[str]) -> None:
        """Raise if statements with these verbs could do more or less than they say, or could not be undone."""
        for what, verb in self.side_effects.obstacles():
            if verb == "any" or verb in verbs:
                raise RefusedError(f"{self.title} {what}, so a script could not be sure to do all and only its work.")


def hides_rows(catalog: Catalog, name: TableName) -> bool:
    """Tell whether row-level security applies to a table, in any letter case that its name may stand for."""
    spellings = dict.fromkeys([name, tuple(map(catalog.dialect.as_stored, name))]) if catalog.restrictions_sql else ()
    for *above, table in spellings:
        schema = above[-1] if above else catalog.schema_of(table)
        if any(each.hides is Hidden.ROWS for each in catalog.restrictions(schema, table)):
            return True
    return False


def refuse_filtered_partners(
    outcome: Outcome, side: int, query: Query, columns: Sequence[Column], session: Session
) -> None:
    """Raise if the one table that a set's query filters holds a key that the set lacks.

    A row may seem to be missing only because a changed value has taken it out of its query's condition. A repair would
    then delete a row that the source still has, or insert one that the copy has already.
    """
    select, layout, rules = as_plain_select(query.statement), outcome.layout, outcome.rules
    if not (select and rules) or select.is_whole:
        return
    origins = [select.origin(columns[layout.positions[side][at]].name) for at in layout.key]
    if None in origins:
        return

    table = Table(session, query.database, select.table, f"the {SIDES[side]} table", policy_is_intended=True)
    fields = [table.field(str(name)) for name in origins]
    absent = (found.row for found in outcome.tally.kept() if found[side] is None)
    while rows := list(islice(absent, KEYS_AT_ONCE)):
        keys = list(map(rules.key_of, rows))
        condition = key_filter(table.predicates, fields, keys) or "1 = 1"
        source = f"ONLY {table.source}" if select.is_only else table.source
        lookup = table.query(f"select {', '.join(field.sql for field in fields)} from {source} where {condition}")
        with session.read([lookup]) as (held,):
            wanted = set(map(rules.key_bucket, rows))
            is_there = any(rules.key_bucket(rules.row_with_key(key)) in wanted for key in held.decoded())
        if is_there:
            raise RefusedError(
                f"a row that the {SIDES[side]} set lacks is in its table, "
                "and only the query's condition leaves it out. Filter by columns that never change."
            )
