"""One side of a reconciliation, as its catalog describes it."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from cat_airflow.engines.catalog import Key, KeyKind, Restriction, TableColumn
from cat_airflow.engines.dialect import Dialect
from cat_airflow.engines.engine import Can
from cat_airflow.runtime.session import Session
from cat_airflow.spec.options import SetSpec

#: For more tables than this, one query on the whole schema is quicker than one for each.
_ASKED_ONE_BY_ONE = 3


class Shape(NamedTuple):
    """One table's columns and keys."""

    #: Its schema and its own name.
    full_name: tuple[str, str]
    #: What follows FROM to read its rows.
    sql_name: str
    dialect: Dialect
    columns: dict[str, TableColumn]
    keys: Sequence[Key]
    #: A view has no constraints to lose, and some engines have no keys.
    is_view: bool
    lists_keys: bool

    def identifying_keys(self) -> list[tuple[str, ...]]:
        """Return the primary key, then the unique keys without NULLs."""
        keys = sorted(self.keys, key=lambda key: (key.kind is not KeyKind.PRIMARY, len(key.columns)))
        return [key.columns for key in keys if key.kind is KeyKind.PRIMARY or self._never_repeats(key)]

    def _never_repeats(self, key: Key) -> bool:
        return key.kind is KeyKind.UNIQUE and not any(self.columns[name].nullable for name in key.columns)


class Schema:
    """The tables of one schema."""

    def __init__(self, source: SetSpec, name: str | None, session: Session) -> None:
        database = session.query(source).database
        self._engine = database.engine
        self._catalog = session.catalog(database, f"the {source.side} catalog, on connection {source.conn_id!r}")
        self.side = source.side
        self.name = self._catalog.schema_named(name)
        self.tables = {table.name: table for table in self._catalog.tables(self.name)}
        #: The tables that have a test of their own, and so do not count as rows of a table that they inherit from.
        self.apart: set[str] = set()
        self.restrictions: dict[str, list[Restriction]] = defaultdict(list)
        self._columns: dict[str, dict[str, TableColumn]] = defaultdict(dict)
        self._keys: dict[str, list[Key]] = defaultdict(list)

    @property
    def omits_tables(self) -> bool:
        """Whether the account's grants may keep some tables out of the list."""
        return self._catalog.omits_tables(self.name)

    def read(self, tables: Collection[str]) -> None:
        """Learn the columns, the keys and the restrictions of these tables."""
        asked: Iterable[str | None] = tables if len(tables) <= _ASKED_ONE_BY_ONE else [None]
        for table in asked:
            for column in self._catalog.columns(self.name, table):
                self._columns[column.table][column.name] = column
            for key in self._catalog.keys(self.name, table):
                self._keys[key.table].append(key)
            for restriction in self._catalog.restrictions(self.name, table):
                self.restrictions[restriction.table].append(restriction)

    def parents(self, table: str) -> list[str]:
        """Return the tables of this schema that a table inherits from, however indirectly."""
        found = []
        for schema, parent in self.tables[table].parents:
            if schema == self.name and parent in self.tables:
                found += [parent, *self.parents(parent)]
        return found

    def shape(self, table: str) -> Shape:
        dialect, lists_keys = self._engine.dialect, Can.LIST_KEYS in self._engine.can
        columns = self._columns[table]
        sources = self._sources(self.name, table)
        name = sources[0]
        if len(sources) > 1:
            selected = ", ".join(map(dialect.quote, columns))
            rows = " union all ".join(f"select {selected} from {source}" for source in dict.fromkeys(sources))
            name = f"({rows}) {dialect.quote(table)}"
        return Shape(
            (self.name, table), name, dialect, columns, self._keys[table], self.tables[table].is_view, lists_keys
        )

    def _sources(self, schema: str, table: str) -> list[str]:
        """Return what to read for the rows of a table and of those of its heirs that have no test of their own."""
        dialect = self._engine.dialect
        if schema != self.name or not self._has_heir_apart(table):
            return [dialect.quote(schema, table)]
        sources = [dialect.only(schema, table)]
        for child in self.tables[table].children:
            if child[0] != self.name or child[1] not in self.apart:
                sources += self._sources(*child)
        return sources

    def _has_heir_apart(self, table: str) -> bool:
        children = self.tables[table].children if table in self.tables else ()
        return any(name in self.apart or self._has_heir_apart(name) for schema, name in children if schema == self.name)
