"""The table that checks are about: its name as the database spells it, and its columns."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

from cat_airflow.engines.catalog import Catalog, KeyKind, TableColumn
from cat_airflow.engines.connections import Database
from cat_airflow.engines.dialect import TypeKind
from cat_airflow.engines.predicates import Field
from cat_airflow.reading.columns import Column, Kind
from cat_airflow.reading.reader import SourceError
from cat_airflow.reading.values import Row
from cat_airflow.run.session import Query, Session
from cat_airflow.spec.checks import TableName
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.spelling import did_you_mean, spelled_like


class Table:
    """``label`` names it in errors. Raises if there is no such table."""

    def __init__(self, session: Session, database: Database, name: TableName, label: str) -> None:
        self.session = session
        self.database = database
        self.dialect = database.engine.dialect
        self.predicates = database.engine.predicates(self.dialect)
        self.name = name
        self._label = label
        self.columns = self._describe()

    @property
    def sql(self) -> str:
        return self.dialect.quote(*self.name)

    def query(self, sql: str) -> Query:
        return Query(self.database, sql, None, self._label)

    def ask(self, sql: str) -> list[Row]:
        return self.session.answers([self.query(sql)])[0]

    def field(self, name: str) -> Field:
        names = [column.name for column in self.columns]
        if (found := spelled(name, names)) is None:
            listed = ", ".join(names[:40]) + (", …" if len(names) > 40 else "")
            raise CatTestError(f"There is no column {name!r}.{did_you_mean(name, names)} The columns: {listed}.")
        return self.fields[names.index(found)]

    @cached_property
    def fields(self) -> list[Field]:
        return self.declared_fields if self.predicates.needs_catalog else self._fields({})

    @cached_property
    def declared_fields(self) -> list[Field]:
        """With the types that the catalog gives, where it knows the table."""
        return self._fields({column.name: column.type_name for column in self._declared})

    @cached_property
    def primary_key(self) -> tuple[str, ...]:
        """It only orders a sample, so a catalog that will not tell is no error."""
        with suppress(SourceError, CatTestError):
            keys = self._catalog.keys(self._schema, self.name[-1]) if len(self.name) < 3 else []
            return next((key.columns for key in keys if key.kind is KeyKind.PRIMARY), ())
        return ()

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
    def _schema(self) -> str | None:
        return self.name[-2] if len(self.name) > 1 else None

    @cached_property
    def _declared(self) -> list[TableColumn]:
        if len(self.name) > 2:  # The catalog is that of the connection's own database.
            return []
        if columns := self._catalog.columns(self._schema, self.name[-1]):
            return columns
        name = spelled(self.name[-1], [table.name for table in self._catalog.tables(self._schema)])
        return self._catalog.columns(self._schema, name) if name else []

    def _describe(self) -> Sequence[Column]:
        try:
            return self.session.describe([self.query(f"select * from {self.sql}")])[0]
        except SourceError as error:
            if not error.started or (name := self._respelled()) == self.name:
                raise
        self.name = name
        return self.session.describe([self.query(f"select * from {self.sql}")])[0]

    def _respelled(self) -> TableName:
        """The name in the letter case that the catalog has. Raises if it lists other tables, and none like it."""
        schemas = [self._schema, self._schema.lower(), self._schema.upper()] if self._schema else [None]
        for schema in dict.fromkeys(schemas) if len(self.name) < 3 else ():
            with suppress(SourceError):
                if names := [table.name for table in self._catalog.tables(schema)]:
                    if name := spelled(self.name[-1], names):
                        return (schema, name) if schema else (name,)
                    advice = did_you_mean(self.name[-1], names)
                    raise CatTestError(f"{self._label}: There is no such table that it may read.{advice}")
        return self.name


def spelled(name: str, names: Iterable[str]) -> str | None:
    """The name as it is, or else the only one that differs from it in letter case."""
    alike = spelled_like(name, list(names))
    return alike[0] if len(alike) == 1 else None


@dataclass(frozen=True)
class Rows:
    """Some rows of a table."""

    table: Table
    conditions: tuple[str, ...] = ()

    def where(self, *conditions: str) -> "Rows":
        return replace(self, conditions=(*self.conditions, *conditions))

    def select(self, cells: Iterable[str]) -> str:
        where = "\nwhere " + "\n  and ".join(self.conditions) if self.conditions else ""
        return f"select {', '.join(cells)} from {self.table.sql}{where}"


def bracketed(condition: str) -> str:
    """A user's SQL as one term. It may end in a comment."""
    text = condition.strip()
    return f"({text}\n)" if any(mark in text for mark in ("--", "#", "//")) else f"({text})"
