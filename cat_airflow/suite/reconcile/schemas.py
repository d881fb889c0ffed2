"""One side of a reconciliation, as its catalog describes it."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from cat_airflow.engines.catalog import Key, KeyKind, TableColumn
from cat_airflow.engines.dialect import Dialect
from cat_airflow.engines.engine import Can
from cat_airflow.run.session import Session
from cat_airflow.spec.options import SetSpec

#: For more tables than this, one query on the whole schema is quicker than one for each.
_ASKED_ONE_BY_ONE = 3


class Shape(NamedTuple):
    """One table."""

    #: Quoted, with its schema
    sql_name: str
    dialect: Dialect
    columns: dict[str, TableColumn]
    keys: Sequence[Key]
    #: A view has no constraints to lose, and some engines have no keys.
    is_view: bool
    lists_keys: bool

    def identifying_keys(self) -> list[tuple[str, ...]]:
        """The primary key, then the unique keys without NULLs."""
        keys = sorted(self.keys, key=lambda key: (key.kind is not KeyKind.PRIMARY, len(key.columns)))
        return [key.columns for key in keys if key.kind is KeyKind.PRIMARY or self._never_repeats(key)]

    def _never_repeats(self, key: Key) -> bool:
        return key.kind is KeyKind.UNIQUE and not any(self.columns[name].nullable for name in key.columns)


class Schema:
    def __init__(self, source: SetSpec, name: str | None, session: Session) -> None:
        database = session.query(source).database
        self._engine = database.engine
        self._catalog = session.catalog(database, f"the {source.side} catalog, on connection {source.conn_id!r}")
        self.name = name or self._catalog.default_schema()
        #: Each table, and whether it is a view
        self.tables = {table.name: table.is_view for table in self._catalog.tables(self.name)}
        self._columns: dict[str, dict[str, TableColumn]] = defaultdict(dict)
        self._keys: dict[str, list[Key]] = defaultdict(list)

    def read(self, tables: Collection[str]) -> None:
        """Learn the columns and the keys of these tables."""
        asked: Iterable[str | None] = tables if len(tables) <= _ASKED_ONE_BY_ONE else [None]
        for table in asked:
            for column in self._catalog.columns(self.name, table):
                self._columns[column.table][column.name] = column
            for key in self._catalog.keys(self.name, table):
                self._keys[key.table].append(key)

    def shape(self, table: str) -> Shape:
        dialect, lists_keys = self._engine.dialect, Can.LIST_KEYS in self._engine.can
        name = dialect.quote(self.name, table)
        return Shape(name, dialect, self._columns[table], self._keys[table], self.tables[table], lists_keys)
