"""SQL around a user's query, whose column names may be repeated, empty or in need of quotes."""

from collections.abc import Sequence

from cat_airflow.reading.rowset import Column
from cat_airflow.run.session import Query, Session


class CannotProveError(Exception):
    """Its text says why the rows are streamed instead."""


def describe(session: Session, queries: Sequence[Query]) -> list[Sequence[Column]]:
    """The queries' columns, without running them."""
    empty = [query._replace(sql=f"select * from {query.statement.unordered} cat_set where 1 = 0") for query in queries]
    with session.read(empty) as sets:
        return [rows.columns for rows in sets]


def aliases(width: int) -> list[str]:
    return [f"c{at}" for at in range(width)]


def named(name: str, query: Query, width: int, *, keep_order: bool = False) -> str:
    """A common table expression that calls the query's columns c0, c1 and so on."""
    statement = query.statement
    return f"{name} ({', '.join(aliases(width))}) as {statement.nested if keep_order else statement.unordered}"


def filtered(query: Query, width: int, condition: str, order: Sequence[int] = ()) -> Query:
    name = "cat_range" if order else "cat_set"  # A key range may be filtered again.
    order_by = f" order by {', '.join(f'c{at}' for at in order)}" if order else ""
    return query._replace(sql=f"with {named(name, query, width)} select * from {name} where {condition}{order_by}")


def may_be_renamed(columns: Sequence[Column]) -> bool:
    """Inside a subquery, SQLite calls the second v "v:1" and DuckDB "v_1", which would escape a key or a mask."""
    names = {column.name.casefold() for column in columns}
    return any(f"{name}{suffix}" in names for name in names for suffix in (":1", "_1"))
