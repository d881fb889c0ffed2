"""What a database says about its own tables. An engine gives the SQL; the answers have one form everywhere."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import groupby
from typing import ClassVar

from cat_airflow.engines.dialect import Dialect, TypeKind
from cat_airflow.reading.source import SourceError
from cat_airflow.reading.values import Row, Value
from cat_airflow.spec.errors import CatTestError

_POLICY_ADVICE = (
    "Use an account that sees every row. "
    "If only the rows that this one sees are to be tested, say so with Row level security: intended."
)
_GRANT_ADVICE = "Grant it SELECT on the whole table, or test a view of what it may read."


class TableKind(StrEnum):
    TABLE = "table"
    MATERIALIZED_VIEW = "materialized view"
    VIEW = "view"


@dataclass(frozen=True)
class Table:
    schema: str
    name: str
    kind: TableKind
    #: The schema and the name of each table that this one inherits from directly. A query on those reads its rows too.
    parents: tuple[tuple[str, str], ...] = ()
    #: The same for each table that inherits from this one directly.
    children: tuple[tuple[str, str], ...] = ()

    @property
    def is_view(self) -> bool:
        """A view of either kind has no constraints."""
        return self.kind is not TableKind.TABLE


class Hidden(StrEnum):
    ROWS = "rows"
    COLUMNS = "columns"
    TABLE = "table"


@dataclass(frozen=True)
class Restriction:
    """A restriction is something of a table that the connection's account is not allowed to see."""

    table: str
    hides: Hidden

    @property
    def sentence(self) -> str:
        if self.hides is Hidden.ROWS:
            return f"A policy of row-level security decides which rows of {self.table!r} this account sees."
        if self.hides is Hidden.COLUMNS:
            return f"This account has no grant to read every column of {self.table!r}."
        return f"This account has no grant to read {self.table!r}."


@dataclass(frozen=True)
class TableColumn:
    table: str
    name: str
    #: As the engine writes it.
    type_name: str
    kind: TypeKind
    nullable: bool
    #: The most characters or bytes, if the type sets a limit.
    length: int | None = None
    #: Of a decimal. A time or a timestamp has only a scale: its digits after the second.
    precision: int | None = None
    scale: int | None = None


class KeyKind(StrEnum):
    PRIMARY = "primary"
    UNIQUE = "unique"
    FOREIGN = "foreign"


@dataclass(frozen=True)
class Key:
    table: str
    kind: KeyKind
    columns: tuple[str, ...]
    #: What a foreign key refers to.
    to_schema: str | None = None
    to_table: str | None = None
    to_columns: tuple[str, ...] = ()


@dataclass(frozen=True)
class Guarantees:
    """What an engine vouches for in one table, whatever any session has done."""

    #: Whether a query can stop after a few rows, at less cost than a count of all.
    can_be_probed: bool = False
    #: The columns for which IS NULL is never true.
    not_null: frozenset[str] = frozenset()
    #: The combinations in which no two rows without a NULL are equal, as a check compares them exactly.
    unique: frozenset[frozenset[str]] = frozenset()
    #: The columns of dates or timestamps whose highest value an index gives at once.
    indexed: frozenset[str] = frozenset()


class Catalog:
    """Names are exact, as the catalog spells them. Each method takes one query, for one table or a whole schema.

    In the SQL, ``{schema}`` is the schema's name as a literal, and ``{quoted_schema}`` as a name. The first column
    must be called ``table_name``.
    """

    default_schema_sql: ClassVar[str] = "select current_schema"
    #: The table, and words for its kind that may hold "view" and "materialized". A partitioned table is listed once,
    #: and its parts are not.
    tables_sql: ClassVar[str] = (
        "select table_name, table_type from information_schema.tables where table_schema = {schema}"
    )
    #: The table, "parent" or "child", and the schema and name of that relative. Empty if tables do not inherit here.
    inheritance_sql: ClassVar[str] = ""
    #: The table, and a value of ``Hidden``. Empty if the catalog does not tell.
    restrictions_sql: ClassVar[str] = ""
    #: Whether a name of three parts can be that of a table which this catalog does not list.
    reaches_other_databases: ClassVar[bool] = True
    #: Whether a table can have columns that ``select *`` leaves out.
    star_omits_columns: ClassVar[bool] = False
    #: The table, position, name, type, whether it is nullable, length, precision and scale.
    columns_sql: ClassVar[str] = """
        select table_name, ordinal_position, column_name, data_type,
            case when is_nullable = 'YES' then 1 else 0 end as nullable,
            character_maximum_length, numeric_precision, coalesce(numeric_scale, datetime_precision) as scale
        from information_schema.columns where table_schema = {schema}
    """
    #: A row for each column of a key: the table, the key's name, a word that starts with P, U or F, the position
    #: in the key, the column, and the schema, table and column that it refers to. Empty if there are no keys here.
    keys_sql: ClassVar[str] = ""
    #: For the one table ``{table}``: the name of a field of ``Guarantees``, a key's name, and a column. A key with
    #: NULL for one of its columns proves nothing. Empty if constraints are not enforced here, or that is not known.
    guarantees_sql: ClassVar[str] = ""

    def __init__(self, dialect: Dialect, ask: Callable[[str], list[Row]]) -> None:
        self.dialect = dialect
        self._ask = ask
        self._default_schema = ""

    def default_schema(self) -> str:
        if not self._default_schema:
            ((self._default_schema,),) = self._ask(self.default_schema_sql)
        if not self._default_schema:
            raise CatTestError("The connection has no default schema. Name a schema, or give the connection one.")
        return self._default_schema

    def schema_named(self, given: str | None) -> str:
        """Give a schema's name as it is stored. Snowflake and Oracle keep in capitals what was typed in lower case."""
        if not given:
            return self.default_schema()
        for spelling in dict.fromkeys([given, given.upper(), given.lower()]):
            try:
                if self.tables(spelling):
                    return spelling
            except SourceError as error:  # Where the catalog is part of the schema, a wrong name is an error.
                if not error.blames_query:
                    raise
        return given

    def tables(self, schema: str | None = None) -> list[Table]:
        """List the tables and views of a schema, in the order of their names."""
        schema = schema or self.default_schema()
        relatives = defaultdict(list)
        for name, relation, *relative in sorted(self._rows(self.inheritance_sql, schema)):
            relatives[name, relation].append(tuple(relative))
        tables = []
        for name, words in sorted(self._rows(self.tables_sql, schema)):
            parents, children = tuple(relatives[name, "parent"]), tuple(relatives[name, "child"])
            tables.append(Table(schema, name, _table_kind(words), parents, children))
        return tables

    def restrictions(self, schema: str | None = None, table: str | None = None) -> list[Restriction]:
        """List what policies and grants are known to keep from this account, by table."""
        rows = sorted(self._rows(self.restrictions_sql, schema, table))
        return [Restriction(name, Hidden(hides)) for name, hides in rows]

    def schema_of(self, table: str) -> str | None:
        """Return the schema in which a bare name finds this table, on an engine that searches more than one."""
        return None

    def found_elsewhere(self) -> dict[str, str]:
        """Return the schema of each table that a bare name finds outside of the default schema."""
        return {}

    def omits_tables(self, schema: str | None = None) -> bool:
        """Tell whether the account is known to be shown only those tables that were granted to it one by one."""
        return False

    def select_list(self, schema: str | None, table: str) -> str:
        """Give what follows SELECT to read every column of a table, also those that ``*`` leaves out."""
        if not self.star_omits_columns:
            return "*"
        return ", ".join(self.dialect.quote(column.name) for column in self.columns(schema, table)) or "*"

    def columns(self, schema: str | None = None, table: str | None = None) -> list[TableColumn]:
        """List the columns of one table or of a whole schema, by table and then in the table's own order."""
        rows = sorted(self._rows(self.columns_sql, schema, table), key=lambda row: row[:2])
        return [self.column(row) for row in rows]

    def standard_types(self, name: Sequence[str]) -> dict[str, str]:
        """Give each column's type in the words of ``information_schema``, for a table's name in up to three parts."""
        *within, table = name
        schema = within.pop() if within else self.schema_of(table) or self.default_schema()
        view = ".".join([*map(self.dialect.quote, within), "information_schema.columns"])
        place = f"table_schema = {self.dialect.literal(schema)} and table_name = {self.dialect.literal(table)}"
        return dict(self._ask(f"select column_name, data_type from {view} where {place}"))

    def column(self, row: Row) -> TableColumn:
        table, _, name, type_name, nullable, *sizes = row
        kind = self.dialect.type_kind(type_name)
        if any(size is not None for size in sizes):
            length, precision, scale = map(_size, sizes)
        else:
            length, precision, scale = _sizes(type_name)
        return TableColumn(
            *(table, name, type_name, kind, bool(nullable)),
            length=length if kind in (TypeKind.TEXT, TypeKind.BINARY) else None,
            precision=precision if kind is TypeKind.DECIMAL else None,
            scale=scale if kind in (TypeKind.DECIMAL, TypeKind.TIME, TypeKind.TIMESTAMP) else None,
        )

    def keys(self, schema: str | None = None, table: str | None = None) -> list[Key]:
        """A unique index counts as a key if it covers every row, and only whole columns."""
        rows = sorted(self._rows(self.keys_sql, schema, table), key=lambda row: row[:4])
        keys = []
        for (of_table, _, word), parts in groupby(rows, lambda row: row[:3]):
            *_, columns, to_schemas, to_tables, to_columns = zip(*parts, strict=True)
            kind = next(kind for kind in KeyKind if kind[0] == word[0].lower())
            if None not in columns:
                refers_to = (to_schemas[0], to_tables[0], to_columns) if kind is KeyKind.FOREIGN else ()
                keys.append(Key(of_table, kind, columns, *refers_to))
        return list(dict.fromkeys(keys))

    def guarantees(self, schema: str | None, table: str) -> Guarantees:
        if not self.guarantees_sql:
            return Guarantees()
        schema, literal = schema or self.default_schema(), self.dialect.literal
        names = {"schema": literal(schema), "quoted_schema": self.dialect.quote(schema), "table": literal(table)}
        columns: dict[str, set[Value]] = defaultdict(set)
        keys: dict[Value, set[Value]] = defaultdict(set)
        for what, key, column in self._ask(self.guarantees_sql.format(**names)):
            (keys[key] if what == "unique" else columns[what]).add(column)
        return Guarantees(
            can_be_probed="can_be_probed" in columns,
            not_null=frozenset(columns["not_null"]),
            unique=frozenset(frozenset(key) for key in keys.values() if None not in key),
            indexed=frozenset(columns["indexed"]),
        )

    def _rows(self, template: str, schema: str | None, table: str | None = None) -> list[Row]:
        if not template:
            return []
        schema = schema or self.default_schema()
        sql = template.format(schema=self.dialect.literal(schema), quoted_schema=self.dialect.quote(schema))
        if table is None:
            return self._ask(sql)
        rows = self._ask(f"select * from ({sql}) cat_catalog where table_name = {self.dialect.literal(table)}")
        return [row for row in rows if row[0] == table]  # The catalog's collation may ignore case.


def _table_kind(words: str) -> TableKind:
    if "view" not in words.lower():
        return TableKind.TABLE
    return TableKind.MATERIALIZED_VIEW if "materialized" in words.lower() else TableKind.VIEW


def _size(value: Value) -> int | None:
    return None if value is None or value < 0 else int(value)


def _sizes(type_name: str) -> tuple[int | None, int | None, int | None]:
    """Length, precision and scale as a type such as varchar(9), decimal(9, 2) or timestamp(3) states them."""
    inside = type_name.rpartition("(")[2].partition(")")[0]
    numbers = [int(part) for part in inside.split(",") if part.strip().isdecimal()]
    if not numbers:
        return None, None, None
    return numbers[0], numbers[0], numbers[-1] if len(numbers) > 1 or "time" in type_name.lower() else 0


def refuse_hidden_data(restrictions: Iterable[Restriction], *, policy_is_intended: bool) -> None:
    """Raise ``CatTestError`` if rows or columns are hidden, since a pass would say nothing about them."""
    for restriction in restrictions:
        if restriction.hides is not Hidden.ROWS:
            raise CatTestError(f"{restriction.sentence} {_GRANT_ADVICE}")
        if not policy_is_intended:
            raise CatTestError(f"{restriction.sentence} {_POLICY_ADVICE}")
