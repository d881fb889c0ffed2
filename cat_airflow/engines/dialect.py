"""The SQL that we write for an engine.

Every name is written by ``Dialect.quote`` and every value by ``Dialect.literal``, so a user's names and values stay
text. An engine says how it spells each kind of value, and nothing else in the package spells one.
"""

import re
from collections.abc import Mapping, Sequence
from datetime import UTC, date, datetime, time
from decimal import Decimal
from enum import StrEnum, auto
from functools import lru_cache
from math import isfinite
from typing import Any, ClassVar, NamedTuple

from cat_airflow.reading.columns import Column, Kind
from cat_airflow.reading.statement import Statement
from cat_airflow.reading.tokens import Syntax, load_sqlglot
from cat_airflow.spec.errors import CatTestError

#: Columns, each with the SQL that selects it.
Cells = Sequence[tuple[Column, str]]
#: What a client that runs a script may take for the end of a line, for a template or for a variable of its own.
MISREAD = re.compile(r"([\x00-\x1f\x7f\x85\u2028\u2029;]|\{(?=[{%#])|\$(?=[({]|cat\$)|&(?=[\w{])|<(?=%))")
_NOT_FINITE = "NaN and infinity cannot be written as SQL."


class CannotProveError(Exception):
    """The database cannot be left to compare these rows. The text says why."""


class TypeKind(StrEnum):
    """What a column's type is, in words that hold on every engine."""

    INTEGER = auto()
    DECIMAL = auto()
    FLOAT = auto()
    TEXT = auto()
    BOOLEAN = auto()
    DATE = auto()
    TIME = auto()
    TIMESTAMP = auto()
    JSON = auto()
    UUID = auto()
    BINARY = auto()
    OTHER = auto()


_USUAL_TYPES = {
    TypeKind.INTEGER: r"u?(tiny|small|medium|big|huge)?int(eger|\d*)( unsigned)?( zerofill)?",
    TypeKind.DECIMAL: r"((big)?numeric|number|decimal\d*|(small)?money)( unsigned)?( zerofill)?",
    TypeKind.FLOAT: r"(real|float\d*|double( precision)?|binary_(float|double))( unsigned)?",
    TypeKind.TEXT: r"n?(var)?char2?|character( varying)?|bpchar|(tiny|medium|long|n|ci)?text|n?clob|string|enum\d*",
    TypeKind.BOOLEAN: r"bool(ean)?",
    TypeKind.DATE: r"date(32)?",
    TypeKind.TIME: r"time(tz|_ns|64| with(out)? time zone)?",
    TypeKind.TIMESTAMP: r"timestamp.*|(small)?datetime(2|64|offset)?",
    TypeKind.JSON: r"jsonb?",
    TypeKind.UUID: r"uuid|uniqueidentifier",
    TypeKind.BINARY: r"(var)?binary|(tiny|medium|long)?blob|byte[as]|varbyte|raw|image",
}
_INTEGER_BITS = {"tiny": 8, "small": 16, "medium": 24, "big": 64, "huge": 128}
#: In Snowflake and Oracle every integer is a NUMBER without a scale.
_WHOLE_NUMBER = re.compile(r"NUMBER\((\d+), 0\)")


class Subquery(NamedTuple):
    """A user's query under a name of ours. Its columns are called c0, c1 and so on, whatever it calls them."""

    name: str
    statement: Statement
    columns: Sequence[Column]


class Dialect:
    """Standard SQL. An engine overrides what it says in another way."""

    #: The driver's placeholders: for a list of parameters, and for a mapping, where it takes one.
    placeholders: ClassVar[tuple[str, str | None]] = ("?", None)
    #: Whether a driver whose placeholder is %s wants every other % doubled, in a query that has parameters.
    doubles_percent: ClassVar[bool] = True
    #: Patterns for the names of types that mean something else here than they usually do, or only exist here.
    own_types: ClassVar[Mapping[TypeKind, str]] = {}
    #: The types that also stand for another kind, since the engine has no type of that one.
    second_kinds: ClassVar[Mapping[str, TypeKind]] = {}
    #: Patterns for the names of types of whole numbers whose name does not tell their lowest and highest value.
    own_ranges: ClassVar[Mapping[str, tuple[float, float]]] = {}
    #: A pattern for the names of floats of 32 bits.
    single_floats: ClassVar[str] = r"real|float(4|32)|binary_float"
    #: Whether a column's declared type limits what it holds.
    enforces_types: ClassVar[bool] = True
    #: Whether a common table expression may name its columns in a list.
    lists_columns: ClassVar[bool] = True
    #: Whether a WITH may stand inside of a common table expression.
    nests_with: ClassVar[bool] = True
    #: Literals, around the ISO text. A timestamp is in UTC.
    date_literal: ClassVar[str] = "date '{}'"
    time_literal: ClassVar[str] = "time '{}'"
    timestamp_literal: ClassVar[str] = "timestamp '{}'"
    #: For a column whose type matches ``zoned_types``, where a plain timestamp would be in the session's zone.
    zoned_literal: ClassVar[str] = ""
    zoned_types: ClassVar[str] = ""
    #: A pattern for the names of timestamps that stand for an instant, besides ``zoned_types``.
    instant_types: ClassVar[str] = r"timestamptz|timestamp +with (local )?time zone|datetimeoffset"
    #: Around the digits of a whole number that does not fit in 64 bits.
    huge_integer_literal: ClassVar[str] = "{}"
    #: Around the hexadecimal digits.
    bytes_literal: ClassVar[str] = "x'{}'"
    #: Around the literal of a UUID's text, for a column that does not take the text itself.
    uuid_literal: ClassVar[str] = ""
    #: Whether CAST takes each name that the engine describes a type by.
    casts_to_any_type: ClassVar[bool] = False
    #: The literals of false and true.
    booleans: ClassVar[tuple[str, str]] = ("false", "true")
    #: A pattern for what does not stay as it is inside quotes. Text that holds it is written as for a script.
    unquotable: ClassVar[str] = ""
    #: The character of a code point, and two texts as one.
    character: ClassVar[str] = "chr({0})"
    joined: ClassVar[str] = "({0} || {1})"
    count_all: ClassVar[str] = "count(*)"
    #: Whether a bare ``*`` may be followed by more cells.
    takes_cells_after_star: ClassVar[bool] = True
    #: Makes the database compute a column, so that a query that breaks has no count.
    count_column: ClassVar[str] = "count({})"
    #: Expressions that are equal only for identical text, whatever the collation.
    exact_text: ClassVar[Sequence[str]] = ()
    #: The sum of whole numbers of 64 bits, which must not overflow.
    hash_sum: ClassVar[str] = "sum({})"
    #: Ends a subquery, so that its hash is computed once for each row however often it is used.
    hash_once: ClassVar[str] = ""
    #: A number from 0 to 1 that each row draws anew. Empty if there is none.
    chance: ClassVar[str] = ""
    #: Around a procedure's name and its arguments, and the schema that a name without one is in. Empty: no procedures.
    procedure_call: ClassVar[str] = ""
    procedure_schema: ClassVar[str] = ""

    def __init__(self, syntax: Syntax) -> None:
        self.syntax = syntax
        #: sqlglot's name for it.
        self.name = syntax.dialect

    def quote(self, *parts: str | None) -> str:
        """Write a name exactly as it is spelled, with its schema before it if one is given."""
        exp = load_sqlglot(self.name).exp
        return ".".join(exp.to_identifier(_sendable(part), quoted=True).sql(self.name) for part in parts if part)

    def as_stored(self, name: str) -> str:
        """Give the name that the engine would make of this one, if it were written without quotes."""
        sqlglot = load_sqlglot(self.name)
        bare = sqlglot.exp.to_identifier(name, quoted=False)
        return str(sqlglot.Dialect.get_or_raise(self.name).normalize_identifier(bare).name)

    def only(self, schema: str | None, table: str) -> str:
        """Give what follows FROM to read a table without the rows of those that inherit from it."""
        return self.quote(schema, table)

    def literal(self, value: Any, type_name: str = "", *, for_script: bool = False) -> str:
        """Write a value as SQL that the engine reads back as exactly that value.

        ``type_name`` is the type of the column that the value will meet, if there is one. ``for_script`` is for SQL
        that a person runs in a client, which may misread characters that a driver passes on as they are.
        """
        if type(value) is int:
            return str(value) if 0 <= value < 2**63 else self._digits(Decimal(value))
        if isinstance(value, str):
            if for_script or (self.unquotable and re.search(self.unquotable, _sendable(value))):
                written = self.script_text(value)
            else:
                written = self.text(_sendable(value))
            if self.uuid_literal and type_name and self.type_kind(type_name) is TypeKind.UUID:
                return self.uuid_literal.format(written)
            return written
        if value is None:
            return "NULL"
        if isinstance(value, bool):
            return self.booleans[value]
        if isinstance(value, float):
            return self.double(value)
        if isinstance(value, int | Decimal):
            if not Decimal(value).is_finite():
                raise CatTestError(_NOT_FINITE)
            return self.decimal(Decimal(value), type_name)
        if isinstance(value, date | time):
            return self._moment(value, type_name)
        if isinstance(value, bytes):
            return self.bytes_literal.format(value.hex())
        return self.literal(str(value), type_name, for_script=for_script)

    def text(self, value: str) -> str:
        """Spell text for ``literal``, as one string in quotes."""
        if value.isprintable() and "'" not in value and "\\" not in value:  # No engine escapes anything in it.
            return f"'{value}'"
        return str(load_sqlglot(self.name).exp.Literal.string(value).sql(self.name))

    def script_text(self, value: str) -> str:
        """Spell text for ``literal`` on one line, with each character that a client might misread as its number."""
        if not MISREAD.search(value):
            return self.text(value)
        pieces = []
        for at, part in enumerate(MISREAD.split(value)):
            if at % 2:
                pieces.append(self.character.format(ord(part)))
            elif part:
                pieces.append(self.text(part))
        return self._join(pieces)

    def _join(self, pieces: Sequence[str]) -> str:
        """Join texts by halves, since parsers limit how deep an expression may be."""
        half = len(pieces) // 2
        return self.joined.format(self._join(pieces[:half]), self._join(pieces[half:])) if half else pieces[0]

    def double(self, value: float) -> str:
        """Spell a float for ``literal``. With an exponent it is no decimal, which an engine might round its own way."""
        if not isfinite(value):
            raise CatTestError(_NOT_FINITE)
        digits = repr(value)
        return digits if "e" in digits else f"{digits}e0"

    def decimal(self, value: Decimal, type_name: str) -> str:
        """Spell a finite decimal for ``literal``, in a form that keeps all of its digits."""
        return self._digits(value)

    def _digits(self, number: Decimal) -> str:
        digits = f"{number:f}"
        if "." not in digits and not -(2**63) <= number < 2**63:
            digits = self.huge_integer_literal.format(digits)
        return f"({digits})" if number.is_signed() else digits  # Two minus signs would open a comment.

    def _moment(self, value: date | time, type_name: str) -> str:
        if isinstance(value, time):
            return self.time_literal.format(value.isoformat())
        if not isinstance(value, datetime):
            return self.date_literal.format(value.isoformat())
        in_utc = value.astimezone(UTC).replace(tzinfo=None) if value.tzinfo else value
        has_zone = self.zoned_types and re.fullmatch(self.zoned_types, self.bare_type(type_name))
        return (self.zoned_literal if has_zone else self.timestamp_literal).format(in_utc.isoformat(" "))

    def midnight(self, day: date, column: Column) -> str:
        """Write the start of a day in UTC, as a literal to compare with a column of dates or of timestamps."""
        is_date = self.type_kind(column.type_name) is TypeKind.DATE
        return self.literal(day if is_date else datetime.combine(day, time()), column.type_name)

    def placeholder(self, name: str | None = None) -> str:
        positional, named = self.placeholders
        if name is None:
            return positional
        if named is None:
            raise CatTestError("This engine's driver takes parameters as a list, not by name.")
        return named.format(name)

    def beside_parameters(self, sql: str) -> str:
        """Escape SQL of ours, so that it can be part of a query that has parameters."""
        return sql.replace("%", "%%") if self.doubles_percent and self.placeholders[0] == "%s" else sql

    def limited(self, select: str, rows: int) -> str:
        """A SELECT of ours that has no limit yet, held to so many rows."""
        return f"{select}\nlimit {rows:d}"

    def type_kind(self, type_name: str) -> TypeKind:
        """Return the kind of a type, by the name that a query's description or the catalog gives it."""
        if _WHOLE_NUMBER.fullmatch(type_name):
            return TypeKind.INTEGER
        bare = self.bare_type(type_name)
        patterns = [*self.own_types.items(), (TypeKind.OTHER, r".*\]"), *_USUAL_TYPES.items()]
        return next((kind for kind, pattern in patterns if re.fullmatch(pattern, bare)), TypeKind.OTHER)

    def has_zone(self, type_name: str) -> bool:
        """Tell whether the timestamps of a type are instants, and not times on some local clock."""
        patterns = filter(None, [self.instant_types, self.zoned_types])
        return any(re.fullmatch(pattern, self.bare_type(type_name)) for pattern in patterns)

    def is_single(self, type_name: str) -> bool:
        """Tell whether a type of floats has 32 bits."""
        return bool(re.fullmatch(self.single_floats, self.bare_type(type_name)))

    def integer_range(self, type_name: str) -> tuple[float, float]:
        """Give the lowest and the highest value of a type of whole numbers."""
        bare = self.bare_type(type_name)
        for pattern, ends in self.own_ranges.items():
            if re.fullmatch(pattern, bare):
                return ends
        if whole := _WHOLE_NUMBER.fullmatch(type_name):
            return 1 - 10 ** int(whole[1]), 10 ** int(whole[1]) - 1
        bits = 32
        for word, size in _INTEGER_BITS.items():
            if word in bare:
                bits = size
        if stated := re.search(r"int(\d+)", bare):
            bits = int(stated[1])
        if bare.startswith("u") or "unsigned" in bare:
            return 0, 2**bits - 1
        return -(2 ** (bits - 1)), 2 ** (bits - 1) - 1

    def bare_type(self, type_name: str) -> str:
        """Return a type's name in lower case, without its length or its parts."""
        return _bare_type(type_name)

    def select(self, subqueries: Sequence[Subquery], select: str) -> str:
        """A SELECT of ours that reads from users' queries. Their text stays as it was written."""
        return f"with {', '.join(map(self._table_expression, subqueries))} {select}"

    def _table_expression(self, subquery: Subquery) -> str:
        name, statement, columns = subquery
        lifted, sql = ("", statement.sql) if self.nests_with else statement.split_with()
        before = f"{lifted}\n, " if lifted else ""
        if self.lists_columns:
            return f"{before}{name} ({', '.join(aliases(columns))}) as ({sql}\n)"
        cells = [f"cat_query.{self.quote(column.name)} as c{at}" for at, column in enumerate(columns)]
        return f"{before}{name} as (select {', '.join(cells)} from ({sql}\n) cat_query)"

    def refuse_nesting(self, statement: Statement) -> None:
        """Raise ``CannotProveError`` if the query would give other rows from inside another one."""
        if not statement.is_select:
            raise CannotProveError("only a SELECT can be put inside another query")

    def proof_type(self, column: Column) -> str:
        """Two columns' exact terms and hashes can only be compared if this is the same for both."""
        return column.type_name

    def exact_terms(self, cells: Cells) -> list[str]:
        """Expressions to group by, so that only identical rows fall together.

        A database's own ``=`` will not do. It may ignore letter case and trailing spaces, or take a month for 30 days.
        """
        return [term.format(name) for column, name in cells for term in self.exact_column(column)]

    def exact_column(self, column: Column) -> Sequence[str]:
        if column.kind in (Kind.NUMBER, Kind.INSTANT):
            return ["{}"]
        if column.kind is Kind.TEXT and self.exact_text:
            return self.exact_text
        raise no_exact_form(column)

    def row_hash(self, cells: Cells, seed: int) -> str:
        """An integer of at least 60 bits that depends on the seed and on all of a row. NULL if it cannot be had."""
        raise CannotProveError("this engine has no known way to hash a row")

    def own_row_hash(self, cells: Cells, seed: int) -> str:
        """A ``row_hash`` that is only ever compared with one from the same table, which may make it cheaper."""
        return self.row_hash(cells, seed)


@lru_cache(maxsize=1024)
def _bare_type(type_name: str) -> str:
    return re.sub(r"\(.*\)", "", type_name, flags=re.DOTALL).strip().lower()


def aliases(columns: Sequence[Column]) -> list[str]:
    return [f"c{at}" for at in range(len(columns))]


def no_exact_form(column: Column) -> CannotProveError:
    return CannotProveError(f"this engine has no known way to compare a column of type {column.type_name} exactly")


def _sendable(text: str) -> str:
    if "\0" in text:  # Some drivers end the query there.
        raise CatTestError("A name or a value in SQL cannot hold a NUL character.")
    return text
