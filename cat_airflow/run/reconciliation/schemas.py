"""The two sides of a reconciliation as their catalogs describe them, and which table is whose partner."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from cat_airflow.engines.catalog import Key, KeyKind, Restriction, TableColumn, TableKind
from cat_airflow.engines.dialect import Dialect
from cat_airflow.engines.engine import Can
from cat_airflow.runtime.session import Session
from cat_airflow.spec.options import SetSpec
from cat_airflow.spec.pairing import pair_by_name
from cat_airflow.spec.reconciliation import Reconciliation
from cat_airflow.spec.spelling import did_you_mean, matches, spelled_like

#: For more tables than this, one query on the whole schema is quicker than one for each.
_ASKED_ONE_BY_ONE = 3
_AMBIGUOUS = "More than one table differs from it in letter case or underscores alone. Give it a Second table."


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
        """Tell whether the account's grants may keep some tables out of the list."""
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


class Pair(NamedTuple):
    """A table on one side or on both, or a name that matches none. Each pair becomes one test."""

    name: str
    first: str | None = None
    second: str | None = None
    #: Its name among the overrides
    override: str | None = None
    error: str = ""


class Pairs:
    """The tables of two schemas, paired."""

    def __init__(self, test: Reconciliation, first: Schema, second: Schema) -> None:
        self._test, self._first, self._second = test, first, second
        self._overrides = {table: name for name in test.overrides for table in spelled_like(name, first.tables)}
        self._partners, self._ambiguous = self._pair()
        #: How many plain views a lone ``*`` did not take.
        self.views_left_out = 0
        self.taken: list[Pair] = []
        for pair in self._all():
            if self._is_named(pair.first or pair.second or "", also_by_star=not self._is_plain_view(pair)):
                self.taken.append(pair)
            elif self._is_named(pair.first or pair.second or "", also_by_star=True):
                self.views_left_out += 1
        self._fold_in_heirs()
        self.taken += self._idle_names()

    def _pair(self) -> tuple[dict[str, str], tuple[list[str], list[str]]]:
        renamed = {}
        for table, name in self._overrides.items():
            if wanted := self._test.overrides[name].second_table:
                renamed[table] = next(iter(spelled_like(wanted, self._second.tables)), wanted)
        first = {name: name for name in self._first.tables if name not in renamed}
        second = {name: name for name in self._second.tables if name not in renamed.values()}
        partners, ambiguous = pair_by_name(first, second)
        return partners | {old: new for old, new in renamed.items() if new in self._second.tables}, ambiguous

    def _all(self) -> Iterator[Pair]:
        for name in self._first.tables:
            error = _AMBIGUOUS if name in self._ambiguous[0] else ""
            yield Pair(name, name, self._partners.get(name), self._overrides.get(name), error)
        spoken_for = {*self._partners.values(), *self._ambiguous[1]}
        for name in self._second.tables:
            if name not in spoken_for:
                yield Pair(f"{name} (second)" if name in self._first.tables else name, None, name)

    def _is_plain_view(self, pair: Pair) -> bool:
        sides = ((self._first, pair.first), (self._second, pair.second))
        return all(schema.tables[name].kind is TableKind.VIEW for schema, name in sides if name)

    def _is_named(self, name: str, *, also_by_star: bool) -> bool:
        patterns = [pattern for pattern in self._test.tables if also_by_star or pattern != "*"]
        return matches(name, patterns) and not matches(name, self._test.except_)

    def _fold_in_heirs(self) -> None:
        """A table with a partner is no part of one that it inherits from. One without is, and gets no test."""
        self._first.apart, self._second.apart = set(self._partners), set(self._partners.values())
        compared = [pair for pair in self.taken if pair.first and pair.second]
        firsts, seconds = {pair.first for pair in compared}, {pair.second for pair in compared}
        kept = []
        for pair in self.taken:
            if pair.first and not (pair.second or pair.override or pair.error):
                is_folded = not firsts.isdisjoint(self._first.parents(pair.first))
            else:
                is_folded = not pair.first and not seconds.isdisjoint(self._second.parents(pair.second or ""))
            if not is_folded:
                kept.append(pair)
        self.taken = kept

    def _idle_names(self) -> Iterator[Pair]:
        """What selects nothing must not pass for having found nothing wrong."""
        every = [*self._first.tables, *self._second.tables]
        taken = {name for pair in self.taken for name in (pair.first, pair.second) if name}
        folded = {name for side in (self._first, self._second) for name, table in side.tables.items() if table.parents}
        schemas = f"{self._first.name!r} or {self._second.name!r}"
        for pattern in self._test.tables:
            if not any(matches(name, [pattern]) for name in taken | folded if self._is_named(name, also_by_star=True)):
                advice = did_you_mean(pattern, every)
                yield Pair(pattern, error=f"Tables: {pattern!r} selects no table in the schema {schemas}.{advice}")
        for name in self._test.overrides:
            if name not in self._overrides.values():
                advice = did_you_mean(name, self._first.tables)
                yield Pair(f"Overrides: {name}", error=f"The first side has no table {name!r}.{advice}")
