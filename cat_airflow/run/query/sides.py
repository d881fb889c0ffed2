"""The two sides of a comparison: our SQL around each query, what is left of it to stream, and its time zone.

A user's query may have column names that are repeated, empty or in need of quotes.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from cat_airflow.compare.columns.layout import Layout
from cat_airflow.compare.columns.zones import in_zone
from cat_airflow.engines.dialect import CannotProveError, Cells, Subquery, TypeKind
from cat_airflow.engines.predicates import Field, Predicates
from cat_airflow.reading.columns import Batch, Column, Kind
from cat_airflow.reading.rowset import RowSet
from cat_airflow.reading.statement import Statement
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
        """Return a query that runs ``select``, in which the table ``name`` stands for the user's query."""
        dialect = self.query.dialect
        if self.query.parameters:
            select = dialect.beside_parameters(select)
        return self.query._replace(sql=dialect.select([self.named(name, keep_order=keep_order)], select))


#: A row's place in its set, as one more column to compare.
PLACE = (Column("place", Kind.NUMBER, "int8"), "row_number() over ()")


@dataclass(frozen=True)
class Remainder:
    """Narrowing runs each query twice: once to find where the sets differ, and once to read the rows there. A query
    need not give the same rows twice. It may take a sample, or its table may change. So the second reading is only
    trusted to explain a failure, and only if it has the size that the first one foretold. A test that allows a lag
    expects change, and reads what differs once more anyway.
    """

    #: None at all if everything is proven.
    queries: Sequence[Query]
    #: The sizes of the whole sets, if the database has counted them.
    rows: list[int] | None = None
    #: The columns of the user's queries, if ``queries`` are not those.
    columns: Sequence[Sequence[Column]] = ()
    #: How many rows each of ``queries`` must return, if they are a second reading.
    sizes: Sequence[int] = ()
    #: The user's own queries, for masks to be followed through. A test without masks needs none.
    statements: Sequence[Statement] = ()

    def restore(self, sets: Sequence[RowSet]) -> Sequence[RowSet]:
        """Give the rows of ``queries``, under the user's column names and held to their sizes."""
        if self.columns:
            sets = list(map(_with_names, sets, self.columns))
        if self.sizes:
            sets = list(map(_with_size, sets, self.sizes))
        return sets

    def sides(self, columns: Sequence[Sequence[Column]], positions: Sequence[Sequence[int]]) -> list[Side]:
        """Give ``queries`` for use inside SQL of ours. A key range's query has the user's columns under other names."""
        if self.columns:
            columns = [[replace(each, name=f"c{at}") for at, each in enumerate(side)] for side in columns]
        return list(map(Side, self.queries, columns, positions))

    @property
    def is_second_reading(self) -> bool:
        return bool(self.sizes)


def _with_names(rows: RowSet, named: Sequence[Column]) -> RowSet:
    columns = [replace(column, name=original.name) for column, original in zip(rows.columns, named, strict=True)]
    return replace(rows, columns=columns)


def _with_size(rows: RowSet, size: int) -> RowSet:
    def batches() -> Iterator[Batch]:
        read = 0
        for batch in rows.batches:
            read += len(batch)
            yield batch
        if read != size:
            raise CannotProveError("the rows changed between the two readings")

    return replace(rows, batches=batches())


def in_their_zones(sets: Sequence[RowSet], queries: Sequence[Query], layout: Layout) -> Sequence[RowSet]:
    """Apply each query's zone to the pairs of columns of which one holds timestamps. Two dates are the same day."""
    if not any(query.time_zone for query in queries):
        return sets
    pairs = []
    for pair in zip(*layout.positions, strict=True):
        sides = zip(sets, queries, pair, strict=True)
        if any(holds_timestamps(query, rows.columns[at]) for rows, query, at in sides):
            pairs.append(pair)

    zoned = []
    for side, (rows, query) in enumerate(zip(sets, queries, strict=True)):
        local = [pair[side] for pair in pairs if not query.dialect.has_zone(rows.columns[pair[side]].type_name)]
        zoned.append(in_zone(rows, local, query.time_zone) if query.time_zone and local else rows)
    return zoned


def holds_timestamps(query: Query, column: Column) -> bool:
    return column.kind is Kind.INSTANT and query.dialect.type_kind(column.type_name) is not TypeKind.DATE
