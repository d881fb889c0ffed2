"""The table that is published to, and what its catalog says of it."""

from contextlib import suppress
from functools import cached_property

from cat_airflow.checks.table.table import Table
from cat_airflow.engines.catalog import KeyKind
from cat_airflow.engines.side_effects import AutoFill, ForeignKey
from cat_airflow.reading.source import SourceError
from cat_airflow.runtime.writer import Writer
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.spelling import spelled
from cat_airflow.spec.tables import TableName


def is_missing(beside: Table, name: TableName) -> bool:
    """Tell whether the catalog lists no such table, in the database of another one."""
    catalog = beside.session.catalog(beside.database)
    with suppress(SourceError):
        schema = catalog.schema_named(name[-2] if len(name) > 1 else catalog.schema_of(name[-1]))
        return not spelled(name[-1], [table.name for table in catalog.tables(schema)])
    return False


class Target:
    """A table that will be written. Making one raises if a write could do more than it says, or not be undone."""

    def __init__(self, table: Table, writer: Writer) -> None:
        self.table, self.title, self._publisher = table, ".".join(table.name), writer.publisher
        self.name = table.full_name
        side_effects = table.database.engine.changes.side_effects
        assert side_effects
        self._effects = side_effects(table.dialect, table.ask, self.name)
        self._catalog = table.session.catalog(table.database)
        if reason := self._obstacle():
            raise CatTestError(f"{self.title} {reason}.")
        self.auto_fills = self._effects.auto_fills()

    def _obstacle(self) -> str:
        if len(self.table.name) > 2 and not self._effects.is_in(self.table.name[0]):
            return "lies in another database than the connection's own"
        listed = [each for each in self._catalog.tables(self.name[0]) if each.name == self.name[1]]
        if any(each.is_view for each in listed):
            return "is a view. Publish to the table behind it"
        if any(each.children for each in listed) and not self._effects.is_partitioned():
            return "has tables that inherit from it, whose rows would be replaced too"
        for what, verb in self._effects.obstacles():
            return what if verb == "any" else f"{what}, which could change what was checked, or another table"
        return self._publisher.obstacle(self.name, self.table.ask)

    def fills(self, column: str, way: AutoFill) -> bool:
        return (column, way) in self.auto_fills

    def ways_of(self, column: str) -> list[AutoFill]:
        """Return the ways in which a column gets values of its own."""
        return [way for name, way in self.auto_fills if name == column and way is not AutoFill.FIXED]

    @cached_property
    def defaults(self) -> dict[str, str]:
        return dict(self.table.ask(self._effects.sql(self._publisher.defaults_sql)))

    def constant_default(self, column: str) -> str | None:
        """Return the SQL of the value that a column gets if it is given none, if that is known beforehand."""
        default = self.defaults.get(column, "null")
        return default if self._publisher.is_constant(default) and not self.ways_of(column) else None

    @cached_property
    def unique_keys(self) -> list[tuple[str, ...]]:
        """The keys that the engine itself enforces, the primary one first."""
        keys = sorted(self._catalog.keys(*self.name), key=lambda key: key.kind is not KeyKind.PRIMARY)
        return [key.columns for key in keys if key.kind is not KeyKind.FOREIGN and self._publisher.enforces_keys]

    @cached_property
    def referrers(self) -> list[ForeignKey]:
        return [key for key in self._effects.foreign_keys() if key.parent == self.name]
