"""SQL around a user's query, whose column names may be repeated, empty or in need of quotes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from cat_airflow.engines.dialect import Cells, Subquery, TypeKind
from cat_airflow.engines.predicates import Field, Predicates
from cat_airflow.reading.columns import Column, Kind
from cat_airflow.runtime.session import Query


@dataclass(frozen=True)
class Side:
    """One set's query, for use inside SQL of ours. There its columns are called c0, c1 and so on."""

    query: Query
    columns: Sequence[Column]
    #: The positions of the columns that are compared.
    compared: Sequence[int] = ()

    @property
    def cells(self) -> Cells:
        return [(self.columns[at], f"c{at}") for at in self.compared]

    @cached_property
    def fields(self) -> list[Field]:
        """The compared columns, for the SQL of predicates."""
        return [self.field(*cell) for cell in self.cells]

    @property
    def predicates(self) -> Predicates:
        return self.query.database.engine.predicates(self.query.dialect)

    def field(self, column: Column, sql: str) -> Field:
        kind = self.query.dialect.type_kind(column.type_name)
        if kind is TypeKind.OTHER and column.kind is Kind.TEXT:  # Such as an enum
            kind = TypeKind.TEXT
        return Field(column.name, sql, kind, column.type_name)

    def named(self, name: str, *, keep_order: bool = False) -> Subquery:
        statement = self.query.statement
        return Subquery(name, statement if keep_order else statement.unordered, self.columns)

    def select(self, select: str, *, name: str = "cat_set", keep_order: bool = False) -> Query:
        """``select`` reads the user's query as the table ``name``."""
        dialect = self.query.dialect
        if self.query.parameters:
            select = dialect.beside_parameters(select)
        return self.query._replace(sql=dialect.select([self.named(name, keep_order=keep_order)], select))


#: A row's place in its set, as one more column to compare.
PLACE = (Column("place", Kind.NUMBER, "int8"), "row_number() over ()")
