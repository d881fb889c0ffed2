"""The table that checks are about: its name as the database spells it, and its columns."""

import re
from collections.abc import Sequence
from contextlib import suppress
from copy import copy
from functools import cached_property
from hashlib import sha256

from cat_airflow.checks.table.state import without_dates
from cat_airflow.engines.catalog import Catalog, Guarantees, KeyKind, TableColumn, refuse_hidden_data
from cat_airflow.engines.connections import Database
from cat_airflow.engines.dialect import TypeKind
from cat_airflow.engines.predicates import Field
from cat_airflow.reading.columns import Column, Kind
from cat_airflow.reading.source import SourceError
from cat_airflow.reading.syntax_tree import selects_aggregate
from cat_airflow.reading.values import Row, Value
from cat_airflow.runtime.session import Query, Session
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.options import SetSpec
from cat_airflow.spec.spelling import did_you_mean, spelled
from cat_airflow.spec.tables import TableName

_ALIAS = "cat_table"
_MOST_GROUPS = 250_000


class Table:
    """A table in a database. Making one raises if there is no such table, or if the account sees only part of it.

    ``label`` names it in errors. With ``policy_is_intended``, it is the rows that row-level security lets through.
    With ``exact_names``, a table or a column is found in another letter case only where the engine itself finds it so.
    """

    def __init__(
        self,
        session: Session,
        database: Database,
        name: TableName,
        label: str,
        *,
        policy_is_intended: bool = False,
        exact_names: bool = False,
    ) -> None:
        self.session = session
        self.database = database
        self.dialect = database.engine.dialect
        self.predicates = database.engine.predicates(self.dialect)
        self.name = name
        self._label = label
        self._policy_is_intended = policy_is_intended
        self._exact_names = exact_names
        #: The select list for all of its columns. Some engines leave some out of ``*``.
        self.every_column = "*"
        self._rows_of = ""
        self.columns = self._open()

    def other(self, name: TableName, conn_id: str | None) -> "Table":
        """Open another table of the same database, or of the one that ``conn_id`` names."""
        database, label = self.database, f"the table {'.'.join(name)}"
        if conn_id:
            database = self.session.query(SetSpec("referenced table's", conn_id, "", None, None)).database
            label += f", on connection {conn_id!r}"
        return Table(
            self.session,
            database,
            name,
            label,
            policy_is_intended=self._policy_is_intended,
            exact_names=self._exact_names,
        )

    def by_its_collation(self) -> "Table":
        """Return the same table, with its values compared as the engine's own = compares them."""
        table = copy(self)
        table.predicates = type(self.predicates)(self.dialect, is_exact=False)
        return table

    def with_rows(self, select: str) -> "Table":
        """Return the same table with the rows of a query in place of its own. That has all of its columns, or more."""
        _ = self.fields, self.primary_key
        table = copy(self)
        table.every_column, table._rows_of = ", ".join(field.sql for field in self.fields), select
        return table

    @cached_property
    def identity(self) -> str:
        """A digest that stands for this table of this database, whatever its connection is called.

        It goes by names, so a table that is dropped and built again keeps it. So do the files or the shards of one
        series, whose names differ only in a date.
        """
        schema = None
        with suppress(SourceError, CatTestError):  # Not every source has schemas.
            schema = self._schema or self._catalog.default_schema()
        place = self.database.place if self.database.fingerprint else without_dates(self.database.place)
        names = [place, *self.name[:-2], schema or "", without_dates(self.name[-1])]
        return sha256(ascii(names).encode()).hexdigest()[:32]

    @property
    def sql(self) -> str:
        return self.dialect.quote(*self.name)

    @property
    def full_name(self) -> tuple[str, str]:
        """Its schema and its own name, as the catalog spells them."""
        schema = self._catalog.schema_named(self._schema)
        return schema, self._declared[0].table if self._declared else self.name[-1]

    @property
    def has_other_rows(self) -> bool:
        """Whether ``with_rows`` has put those of a query in place of its own."""
        return bool(self._rows_of)

    @property
    def source(self) -> str:
        """What follows FROM in a query of this table."""
        if self._rows_of:
            return f"({self._rows_of}) {self.qualifier}"
        return f"{self.sql} {_ALIAS}" if self._needs_alias else self.sql

    @property
    def qualifier(self) -> str:
        """What stands before a column's name to tell it from that of another table."""
        return _ALIAS if self._needs_alias else self.dialect.quote(self.name[-1])

    @cached_property
    def _needs_alias(self) -> bool:
        """Whether the table's name would hide a column. Others get no alias, as a ``Where`` may use the name."""
        names = [column.name.casefold() for column in self.columns]
        return self.predicates.table_shadows_column and self.name[-1].casefold() in names

    def count_if(self, condition: str) -> str:
        return self.predicates.count_if.format(condition)

    def query(self, sql: str) -> Query:
        return Query(self.database, sql, None, self._label)

    def ask(self, sql: str) -> list[Row]:
        return self.session.answers([self.query(sql)])[0]

    def ask_for_value(self, sql: str) -> Value:
        """Return the one value of a user's query, or raise."""
        (rows,) = self.session.answers([self.query(sql)], 2)
        if len(rows) != 1 or len(rows[0]) != 1:
            what = "no row" if not rows else "several rows" if len(rows) > 1 else "several columns"
            raise CatTestError(f"The query must return one value, and it returned {what}.")
        return rows[0][0]

    def ask_for_groups(self, sql: str) -> list[Row]:
        """Return the rows of a grouped query, or raise if they are more than are held at once."""
        rows = self.session.answers([self.query(sql)], _MOST_GROUPS + 1)[0]
        if len(rows) > _MOST_GROUPS:
            raise CatTestError(f"There are more groups than the limit of {_MOST_GROUPS:,}, counting each day's apart.")
        return rows

    def may_hold(self, field: Field, *kinds: TypeKind) -> bool:
        """Tell whether a column is of one of these kinds, or has no type and so may hold anything."""
        return field.kind in kinds or (field.kind is TypeKind.OTHER and not self.dialect.enforces_types)

    def is_aggregate(self, sql: str) -> bool | None:
        """Tell whether a user's expression is an aggregate. ``None``: that is not known."""
        return selects_aggregate(self.query(f"select {sql}\nfrom {self.source}").statement)

    def fields_in(self, sql: str) -> list[Field]:
        """Return the columns whose names stand in a user's SQL."""
        return [each for each in self.fields if re.search(rf"(?<!\w){re.escape(each.name)}(?!\w)", sql, re.IGNORECASE)]

    def field_or_expression(self, name: str) -> Field:
        """Return a column or, for SQL in brackets that names none, what that computes."""
        if not re.fullmatch(r"\(.*\)", name, re.DOTALL) or spelled(name, [column.name for column in self.columns]):
            return self.field(name)
        ((column,),) = self.session.describe([self.query(f"select {name} as cat_value from {self.source}")])
        return Field(name, name, self.dialect.type_kind(column.type_name), column.type_name)

    def field(self, name: str) -> Field:
        names = [column.name for column in self.columns]
        found = spelled(name, names)
        # DuckDB renames the second of two columns whose names differ only in letter case.
        if found not in (None, name) and f"{name}_1" in names and self.dialect.name == "duckdb":
            raise CatTestError(f"{name!r} may mean {found!r}, or the column that is now called '{name}_1'. Name one.")
        if found is None or (found != name and self._exact_names and not self._engine_finds(name)):
            listed = ", ".join(names[:40]) + (", …" if len(names) > 40 else "")
            raise CatTestError(f"There is no column {name!r}.{did_you_mean(name, names)} The columns: {listed}.")
        return self.fields[names.index(found)]

    def _engine_finds(self, column: str) -> bool:
        try:
            self.session.describe([self.query(f"select {self.dialect.quote(column)} from {self.source}")])
        except SourceError as error:
            if not error.blames_query:
                raise
            return False
        return True

    @cached_property
    def fields(self) -> list[Field]:
        return self.declared_fields if self.predicates.needs_catalog else self._fields({})

    @cached_property
    def declared_fields(self) -> list[Field]:
        """The table's fields with the types that the catalog declares, where the catalog knows the table."""
        return self._fields({column.name: column.type_name for column in self._declared})

    def type_names(self) -> dict[str, list[str]]:
        """Return the names that the engine has for each column's type: the standard one first, then its own."""
        try:
            standard = self._catalog.standard_types(self.name)
        except SourceError as error:
            if not error.blames_query:  # Not every engine has an information_schema.
                raise
            standard = {}
        names = {}
        for field in self.declared_fields:
            own = [field.type_name, self.dialect.bare_type(field.type_name)]
            names[field.name] = [standard[field.name], *own] if field.name in standard else own
        return names

    @cached_property
    def primary_key(self) -> tuple[str, ...]:
        """The columns of the primary key, or none if the catalog will not tell, since they only order a sample."""
        with suppress(SourceError, CatTestError):
            keys = self._catalog.keys(self._schema, self.name[-1]) if len(self.name) < 3 else []
            return next((key.columns for key in keys if key.kind is KeyKind.PRIMARY), ())
        return ()

    @property
    def guarantees(self) -> Guarantees:
        """What the engine vouches for. That is nothing for the rows of a query."""
        return Guarantees() if self.has_other_rows else self._own_guarantees

    @cached_property
    def _own_guarantees(self) -> Guarantees:
        if len(self.name) > 2 and self._catalog.reaches_other_databases:
            return Guarantees()
        try:
            return self._catalog.guarantees(self._schema, self.name[-1])
        except SourceError as error:
            if not error.blames_query:  # A server may speak an engine's protocol, and lack its catalog.
                raise
            return Guarantees()

    def _fields(self, declared: dict[str, str]) -> list[Field]:
        fields = []
        for column in self.columns:
            type_name = declared.get(column.name, column.type_name)
            kind = self.dialect.type_kind(type_name)
            if kind is TypeKind.OTHER and column.kind is Kind.TEXT and not self.predicates.needs_catalog:
                kind = TypeKind.TEXT  # Such as an enum
            fields.append(Field(column.name, self.dialect.quote(column.name), kind, type_name))
        return fields

    @cached_property
    def _catalog(self) -> Catalog:
        return self.session.catalog(self.database, self._label)

    @property
    def _given_schema(self) -> str | None:
        return self.name[-2] if len(self.name) > 1 else None

    @cached_property
    def _schema(self) -> str | None:
        return self._given_schema or self._catalog.schema_of(self.name[-1])

    @cached_property
    def _declared(self) -> list[TableColumn]:
        if len(self.name) > 2:  # The catalog is that of the connection's own database.
            return []
        if columns := self._catalog.columns(self._schema, self.name[-1]):
            return columns
        name = spelled(self.name[-1], [table.name for table in self._catalog.tables(self._schema)])
        return self._catalog.columns(self._schema, name) if name else []

    def _open(self) -> Sequence[Column]:
        """Find the table by the name that was given, or else in the catalog's letter case, and describe it."""
        try:
            columns = self._describe()
        except SourceError as error:
            if not error.blames_query:
                raise
            given, self.name = self.name, self.name if self._exact_names else self._respelled()
            if self.name == given:
                self._refuse_hidden_data()  # It explains a missing grant better than the server does.
                raise
            columns = self._describe()
        self._refuse_hidden_data()
        if self._catalog.star_omits_columns and self._declared:
            self.every_column = self._catalog.select_list(self._schema, self._declared[0].table)
        return columns if self.every_column == "*" else self._describe()

    def _describe(self) -> Sequence[Column]:
        return self.session.describe([self.query(f"select {self.every_column} from {self.sql}")])[0]

    def _refuse_hidden_data(self) -> None:
        restrictions = self._catalog.restrictions(self._schema, self.name[-1])
        refuse_hidden_data(restrictions, policy_is_intended=self._policy_is_intended)

    def _respelled(self) -> TableName:
        """Return the table's name in the catalog's letter case. Raise if that lists other tables, and none like it."""
        if len(self.name) > 2:  # The catalog is that of the connection's own database.
            return tuple(map(self.dialect.as_stored, self.name))
        with suppress(SourceError):
            schema = self._given_schema and self._catalog.schema_named(self._given_schema)
            if names := [table.name for table in self._catalog.tables(schema)]:
                if name := spelled(self.name[-1], names):
                    return (schema, name) if schema else (name,)
                advice = did_you_mean(self.name[-1], names)
                raise CatTestError(f"{self._label}: There is no such table that it may read.{advice}")
        return self.name
