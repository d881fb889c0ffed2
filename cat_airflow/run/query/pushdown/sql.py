"""SQL around a user's query, whose column names may be repeated, empty or in need of quotes."""

from collections.abc import Sequence
from typing import NamedTuple

from cat_airflow.engines.dialect import Cells, Subquery
from cat_airflow.reading.columns import Column, Kind
from cat_airflow.run.session import Query


class Side(NamedTuple):
    """One set's query, for use inside SQL of ours. There its columns are called c0, c1 and so on."""

    query: Query
    columns: Sequence[Column]
    #: The positions of the columns that are compared.
    compared: Sequence[int] = ()

    @property
    def cells(self) -> Cells:
        return [(self.columns[at], f"c{at}") for at in self.compared]

    def named(self, name: str, *, keep_order: bool = False) -> Subquery:
        statement = self.query.statement
        return Subquery(name, statement if keep_order else statement.unordered, self.columns)

    def select(self, select: str, *, name: str = "cat_set", keep_order: bool = False) -> Query:
        """``select`` reads the user's query as the table ``name``."""
        sql = self.query.dialect.select([self.named(name, keep_order=keep_order)], select)
        return self.query._replace(sql=sql)


#: A row's place in its set, as one more column to compare.
PLACE = (Column("place", Kind.NUMBER, "int8"), "row_number() over ()")
