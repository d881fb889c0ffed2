"""What a database does by itself when a table's rows change: its triggers, foreign keys and self-filling columns."""

from collections.abc import Callable
from enum import StrEnum, auto
from itertools import groupby
from typing import ClassVar, NamedTuple

from cat_airflow.engines.dialect import Dialect
from cat_airflow.reading.values import Row

#: A table's schema and its own name, as the catalog spells them.
FullName = tuple[str, str]


class AutoFill(StrEnum):
    """A way in which a column gets its values other than by being given them."""

    #: It is computed from other columns, and takes no value.
    GENERATED = auto()
    #: Its default is drawn from a sequence, which does not notice a value that is given.
    SEQUENCE = auto()
    #: It takes a value only while the session allows that.
    IDENTITY = auto()
    #: It puts a value of its own in the place of NULL.
    REPLACES_NULL = auto()
    #: It takes the time of each update that does not set it.
    STAMPED = auto()
    #: It cannot be updated.
    FIXED = auto()


class ForeignKey(NamedTuple):
    child: FullName
    columns: tuple[str, ...]
    parent: FullName
    to_columns: tuple[str, ...]
    is_deferrable: bool
    #: Whether it acts when the parent's value becomes another that is equal by its collation.
    follows_spelling: bool


class SideEffects:
    """Asks the catalog for one table's triggers, foreign keys and columns that fill themselves.

    This base class is for an engine that has none of them. In the SQL, ``{schema}`` and ``{table}`` are literals, and
    ``{quoted_schema}`` is a name.
    """

    database_sql: ClassVar[str] = "select current_database()"
    #: The name and the text of each view. This one is not about a table.
    views_sql: ClassVar[str] = """
        select table_name, view_definition from information_schema.views
        where lower(table_schema) not in ('information_schema', 'sys', 'mysql', 'pg_catalog')
    """
    #: ``what`` keeps a statement from doing just what it says, in words that follow the table's name, and the
    #: ``verb`` of such statements: insert, update, delete or any.
    obstacles_sql: ClassVar[str] = ""
    #: For an engine that has ONLY: a row if all of the table's rows lie in its partitions.
    partitioned_sql: ClassVar[str] = ""
    #: A column, a value of ``AutoFill``, and for a sequence its name as SQL.
    auto_fills_sql: ClassVar[str] = ""
    #: A row for each column of each foreign key from or to the table: the key's name, the position in it, the child's
    #: schema, table and column, the parent's, and the two flags of ``ForeignKey``.
    foreign_keys_sql: ClassVar[str] = ""
    #: For a catalog that hides some things from an account that only reads: how many columns of foreign keys refer to
    #: the table. A script then asks again, as the account that runs it.
    referrers_sql: ClassVar[str] = ""

    def __init__(self, dialect: Dialect, ask: Callable[[str], list[Row]], name: FullName) -> None:
        self._dialect = dialect
        self._ask = ask
        self._name = name

    def is_in(self, database: str) -> bool:
        """Tell whether this is the connection's own database, the only one that its catalog describes."""
        ((own,),) = self._ask(self.database_sql)
        return str(own).casefold() == database.casefold()

    def is_partitioned(self) -> bool:
        return bool(self._rows(self.partitioned_sql))

    def obstacles(self) -> list[Row]:
        return self._rows(self.obstacles_sql)

    def auto_fills(self) -> dict[tuple[str, AutoFill], str]:
        return {(column, AutoFill(filling)): detail for column, filling, detail in self._rows(self.auto_fills_sql)}

    def foreign_keys(self) -> list[ForeignKey]:
        keys = []
        rows = sorted(self._rows(self.foreign_keys_sql), key=lambda row: (row[2:4], row[:2]))
        for _, parts in groupby(rows, lambda row: (row[2:4], row[0])):
            first, *others = parts
            columns, to_columns = (tuple(row[at] for row in (first, *others)) for at in (4, 7))
            child, parent = (first[2], first[3]), (first[5], first[6])
            keys.append(ForeignKey(child, columns, parent, to_columns, bool(first[8]), bool(first[9])))
        return keys

    def sql(self, template: str) -> str:
        """Fill in one of the queries, on one line."""
        schema, table = map(self._dialect.literal, self._name)
        one_line = " ".join(template.split())
        return one_line.format(schema=schema, table=table, quoted_schema=self._dialect.quote(self._name[0]))

    def _rows(self, template: str) -> list[Row]:
        return self._ask(self.sql(template)) if template else []
