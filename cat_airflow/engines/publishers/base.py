"""The SQL with which an engine takes a snapshot of staged rows, and puts them into a table in one transaction."""

import re
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

from cat_airflow.engines.dialect import TypeKind
from cat_airflow.engines.predicates import Field, Predicates
from cat_airflow.engines.side_effects import FullName
from cat_airflow.reading.values import Row
from cat_airflow.spec.tables import TableName

#: What a default holds, outside of its quotes, if it may give another value each time or names a column.
_VOLATILE = re.compile(r"\b(?!cast\b)\w+\s*\(|\b(current_|local)(date|time|user)|\bnext value\b|`", re.IGNORECASE)
_QUOTED_OR_CAST = re.compile(r"'(?:[^']|'')*'|::[\w ]+(\([\d, ]+\))?|\bas \w+\([\d, ]+\)", re.IGNORECASE)


class Publisher:
    """Standard SQL. ``{table}`` is the table's name as SQL, and ``{lock}`` the literal of a short name for it."""

    #: What sets a new connection up.
    settings: ClassVar[Sequence[str]] = ()
    #: What lets it join rows that no index finds, if it does not by itself.
    hash_joins: ClassVar[Sequence[str]] = ()
    #: What ends any transaction that looking at the catalog has left, starts ours, and keeps other publishers out.
    begin: ClassVar[Sequence[str]] = ("begin",)
    #: What stands right before the first change, and right before ``commit``. The second fails if the server has
    #: ended the transaction between the two, as it may after a deadlock or an error.
    around_changes: ClassVar[tuple[Sequence[str], Sequence[str]]] = (("savepoint cat_1",), ("release savepoint cat_1",))
    commit: ClassVar[str] = "commit"
    #: What stands before and after each query of a check, so that it can neither write nor spoil the transaction.
    around_reading: ClassVar[tuple[Sequence[str], Sequence[str]]] = ((), ())
    #: A pattern for the codes of an error which says only that somebody else has the database for now.
    busy: ClassVar[str] = "(?!)"
    #: The same for an error which says that the rows break a constraint, or do not fit a type.
    refusals: ClassVar[str] = r"IntegrityError|DataError|2[23]\w{3}"

    #: Whether a primary or unique key in the catalog is a fact.
    enforces_keys: ClassVar[bool] = True
    #: Whether a foreign key is checked after each row, and not at the end of a statement.
    checks_row_by_row: ClassVar[bool] = False
    #: Whether a statement sees what others have committed since the transaction began. Its rows are then counted.
    sees_other_writers: ClassVar[bool] = False
    #: For an engine whose ``begin`` cannot keep other writers out: a hash of the cells ``{0}`` of all rows.
    fingerprint: ClassVar[str] = ""
    #: Whether a value may be staged for a column that draws from a sequence.
    advances_sequences: ClassVar[bool] = True
    #: Whether a check may run nothing but SELECT, because a procedure could write or commit.
    takes_only_selects: ClassVar[bool] = False
    #: An instant as the time in UTC, for an engine that converts between the two in the session's zone.
    in_utc: ClassVar[str] = ""

    #: A table that only this connection sees, and that goes with it.
    scratch: ClassVar[str] = "create temporary table {name} as {select}"
    #: What lets rows of a scratch table be found by some columns. Empty: the engine joins well without.
    index: ClassVar[str] = ""
    #: A query that keeps others from referring to some ``{rows}``, where a cascade would reach their new children.
    lock_rows: ClassVar[str] = ""
    #: A column ``{0}`` as what gives a scratch table's column its type, and not its default.
    without_default: ClassVar[str] = "{0}"
    #: What fills a snapshot. It must turn a value that does not fit into another, or else raise.
    take_snapshot: ClassVar[Sequence[str]] = ("insert into {name} {select}",)
    #: A value ``{0}`` as the type ``{1}`` would hold it.
    converted: ClassVar[str] = "cast({0} as {1})"
    #: A value of the type for text of any length.
    any_text: ClassVar[str] = "cast(null as text)"
    #: A text ``{0}`` from its character number ``{1}`` on.
    text_from: ClassVar[str] = "substr({0}, {1})"
    #: Another number for each row.
    row_number: ClassVar[str] = "row_number() over ()"
    #: True if two values are equal, or both NULL.
    equal: ClassVar[str] = "{0} is not distinct from {1}"
    #: The name of each column that has a default, and that default's SQL. It is filled in as ``SideEffects.sql`` does.
    defaults_sql: ClassVar[str] = """
        select column_name, column_default from information_schema.columns
        where table_schema = {schema} and table_name = {table} and column_default is not null
    """
    insert: ClassVar[str] = "insert into {table} ({names}) {select}"
    delete: ClassVar[str] = "delete from {table} where exists (select 1 from {rows} where {condition})"
    update: ClassVar[str] = "update {table} set {settings} from {rows} where {condition}"
    #: Whether that can give a column a default that is computed. If not, an UPDATE of the table alone follows it.
    joins_compute_defaults: ClassVar[bool] = True
    #: What gives a column its default in an UPDATE. ``{0}`` is that default's SQL.
    to_default: ClassVar[str] = "default"

    def __init__(self, predicates: Predicates) -> None:
        self.predicates = predicates
        self.dialect = predicates.dialect

    def close(self, connection: Any) -> None:
        """End a connection, and with it all that it has not committed. This must not wait for a server."""
        connection.close()

    def obstacle(self, name: FullName, ask: Callable[[str], list[Row]]) -> str:
        """Return why this table cannot be published to, in words that follow its name."""
        return ""

    def new_table_name(self, name: TableName) -> TableName:
        """Return the exact name under which a table that a user has named is made."""
        return name

    def is_constant(self, default: str) -> bool:
        """Tell whether a column's default is the same for every row and at any time."""
        return not _VOLATILE.search(_QUOTED_OR_CAST.sub("", default))

    def collations(self, table: str, fields: Sequence[Field], ask: Callable[[str], list[Row]]) -> dict[str, str]:
        """Return the COLLATE clause of each column whose copy in a scratch table would not have it."""
        return {}

    def local_default(self, column: Field, default: str) -> str:
        """Return what a default gives in other sessions, if it would give something else in ours."""
        return ""

    def may_change(self, staged: Field, column: Field) -> bool:
        """Tell whether a column could hold another value than the staged one that it is given."""
        return staged.type_name != column.type_name

    def convert(self, value: Field, to: Field) -> str:
        return self.converted.format(value.sql, to.type_name)

    def keeps(self, stored: Field, given: Field) -> str:
        """Return a condition that is true where a stored value is the given one, of another type. Neither is NULL."""
        back = Field("", self.convert(stored, given), given.kind, given.type_name)
        if given.kind in (TypeKind.TEXT, TypeKind.JSON, TypeKind.OTHER):
            return self.identical([back], [given])
        zoned = [each for each in (stored, given) if self.dialect.has_zone(each.type_name)]
        if self.in_utc and len(zoned) == 1 and {stored.kind, given.kind} <= {TypeKind.DATE, TypeKind.TIMESTAMP}:
            # The checks take a time without a zone for UTC.
            times = (self.in_utc.format(each.sql) if each in zoned else each.sql for each in (stored, given))
            return " = ".join(times)
        return f"{back.sql} = {given.sql}"

    def identical(self, ours: Sequence[Field], theirs: Sequence[Field]) -> str:
        """Return a condition that is true where two rows of like types have the very same values, and never NULL."""
        terms = map(self.equal.format, map(self.exactly, ours), map(self.exactly, theirs))
        return f"({' and '.join(terms)})"

    def exactly(self, field: Field) -> str:
        """Return a cell in a form that is equal only if identical, and that rows can be grouped by."""
        return self.predicates.exact_text.format(field.sql) if field.kind is TypeKind.TEXT else field.sql

    def index_part(self, field: Field) -> str:
        return field.sql
