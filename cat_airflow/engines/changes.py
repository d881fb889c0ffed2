"""The statements that change a table's rows, for a script that a person runs. We never run them.

A column may round, cut or pad a value without a word, so ``Changes.stored`` foretells what it will hold.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from functools import partial
from types import NoneType
from typing import Any, ClassVar
from uuid import UUID

from cat_airflow.engines.catalog import TableColumn
from cat_airflow.engines.dialect import TypeKind
from cat_airflow.engines.predicates import Field, Predicates
from cat_airflow.engines.side_effects import SideEffects
from cat_airflow.reading.values import (
    DAY,
    EXACT,
    NAN,
    NUMBERS,
    TEMPORALS,
    Bits,
    Json,
    Temporal,
    Value,
    from_float,
    from_single,
    measure,
    text_of,
)
from cat_airflow.spec.errors import CatTestError

#: Columns, each with SQL for its value.
Assigned = Sequence[tuple[Field, str]]
#: It makes SQL of any value of one Python type.
Writer = Callable[[Any], str]
_WITHOUT_OFFSET = re.compile(r"(\+00(:?00)?|Z| UTC)$")
_NUMBERS = (TypeKind.INTEGER, TypeKind.DECIMAL, TypeKind.FLOAT, TypeKind.BOOLEAN)
_TIMES = (TypeKind.DATE, TypeKind.TIME, TypeKind.TIMESTAMP)
_UUID_LENGTH, _LARGEST_SINGLE = 36, 3.4028235e38
#: No engine keeps more digits than PostgreSQL does.
_MOST_DIGITS = 131_072
#: For each kind of column, a value that text is read like before it is stored there.
MODELS: dict[TypeKind, Value] = {
    **dict.fromkeys((TypeKind.INTEGER, TypeKind.DECIMAL, TypeKind.FLOAT), 0),
    TypeKind.DATE: date.min,
    TypeKind.TIMESTAMP: datetime.min,
    TypeKind.TIME: time.min,
    TypeKind.BOOLEAN: False,
    TypeKind.UUID: UUID(int=0),
}


class Changes:
    """Standard SQL. Each statement is one line, whatever its values hold."""

    #: ``None``: nothing is known of what the engine does when rows change, so it gets no script.
    side_effects: ClassVar[type[SideEffects] | None] = None
    #: What opens and closes a transaction that one failed statement undoes. Empty if the engine has none. In
    #: ``commit``, ``{checks}`` is the number of the script's checks.
    begin: ClassVar[Sequence[str]] = ("BEGIN",)
    commit: ClassVar[Sequence[str]] = ("COMMIT",)
    #: What follows the last statement.
    ending: ClassVar[str] = ""
    #: Whether the side_effects and a cast of each value foretell every refusal, so that a script needs no transaction.
    foretells_refusals: ClassVar[bool] = False
    #: Whether a row may go, or get another value in an index, in the transaction that takes the references to it away.
    frees_referenced_rows: ClassVar[bool] = True
    #: A check: it keeps the script from committing if ``{condition}`` is true. ``{why}`` is a literal.
    fail_if: ClassVar[str] = ""
    #: Whether a client may go on after a statement has failed, and commit the others. Then a check follows each
    #: statement, and ``commit`` counts the checks that have passed.
    outlives_errors: ClassVar[bool] = False
    #: A condition that no longer holds once the server has ended the transaction by itself.
    in_transaction: ClassVar[str] = ""
    insert_sql: ClassVar[str] = "INSERT INTO {table} ({names}) SELECT {values} WHERE {condition}"
    update_sql: ClassVar[str] = "UPDATE {table} SET {settings} WHERE {condition}"
    delete_sql: ClassVar[str] = "DELETE FROM {table} WHERE {condition}"
    #: What stands before and after an INSERT that gives a value to an identity column of ``{table}``.
    around_identity: ClassVar[tuple[str, str] | None] = None
    #: The same for an UPDATE of a referenced value to one that is equal by its collation.
    around_respelling: ClassVar[tuple[str, str] | None] = None
    #: Moves the sequence ``{name}``, or ``{literal}``, past the ``{lowest}`` and ``{highest}`` values that were given.
    advance_sequence: ClassVar[Sequence[str]] = ()
    #: What follows the cells of a SELECT of one row.
    one_row: ClassVar[str] = ""
    #: A value of the column's type ``{1}``, from the literal of its text ``{0}``.
    typed: ClassVar[str] = "cast({0} as {1})"
    #: NULL for a column of the type ``{0}``.
    null: ClassVar[str] = "NULL"
    #: What follows a time in UTC, in the text of a timestamp with a zone.
    utc: ClassVar[str] = "+00:00"
    #: An array of some items. Empty: the engine has no arrays.
    array: ClassVar[str] = ""
    #: JSON from the literal of its text, and what makes two such values comparable.
    json: ClassVar[str] = ""
    json_text: ClassVar[str] = "{0}"
    #: By patterns for types whose catalog does not tell: the digits that they keep after the second.
    second_digits: ClassVar[Mapping[str, int]] = {}
    #: Patterns for types with their sizes: decimals that round nothing, and those that round in a way of their own.
    unlimited_types: ClassVar[str] = "(?!)"
    odd_types: ClassVar[str] = "(?!)"

    def __init__(self, predicates: Predicates) -> None:
        self.predicates = predicates
        self.dialect = predicates.dialect
        self._storers: dict[tuple[str, str], Callable[[Value], Value]] = {}

    def insert(self, table: str, row: Assigned, condition: str) -> str:
        names = ", ".join([field.sql for field, _ in row])
        values = ", ".join([value for _, value in row]) + self.one_row
        return self.insert_sql.format(table=table, names=names, values=values, condition=self._while_open(condition))

    def update(self, table: str, new: Assigned, condition: str, kept: Sequence[Field] = ()) -> str:
        """``kept`` are columns that would change if they were not set."""
        settings = [f"{field.sql} = {value}" for field, value in new]
        settings += [f"{field.sql} = {field.sql}" for field in kept]
        return self.update_sql.format(table=table, settings=", ".join(settings), condition=self._while_open(condition))

    def delete(self, table: str, condition: str) -> str:
        return self.delete_sql.format(table=table, condition=self._while_open(condition))

    def _while_open(self, condition: str) -> str:
        return f"{condition} AND {self.in_transaction}" if self.in_transaction else condition

    def check(self, condition: str, why: str) -> str:
        return self.fail_if.format(condition=condition, why=self.dialect.literal(f"Nothing was changed: {why}"))

    def stored(self, value: Value, column: TableColumn) -> Value:
        """Return what the column holds once it is given a value that is not NULL. Raises ``UnfitError``."""
        known = column.name, column.type_name
        if known not in self._storers:
            self._storers[known] = self._storer(column)
        return self._storers[known](value)

    def _storer(self, column: TableColumn) -> Callable[[Value], Value]:
        kind, bare = column.kind, self.dialect.bare_type(column.type_name)
        if kind is TypeKind.TEXT:
            is_padded = bool(re.fullmatch(f"{self.predicates.padded_types}|bpchar", bare))
            empty = None if self.predicates.empty_text_is_null else ""
            return lambda value: as_text(value, column, is_padded=is_padded) or empty
        if kind in _NUMBERS:
            is_single = kind is TypeKind.FLOAT and self.dialect.is_single(column.type_name)
            return lambda value: as_number(value, column, is_single=is_single)
        if kind in _TIMES:
            digits = self._second_digits(column)
            return lambda value: as_time(value, column, digits)
        if kind is TypeKind.JSON:
            return lambda value: Json(text_of(value))
        if kind is TypeKind.OTHER:
            return lambda value: value
        return lambda value: _as_bytes_or_uuid(value, column, is_padded=bare == "binary")

    def _second_digits(self, column: TableColumn) -> int | None:
        bare = self.dialect.bare_type(column.type_name)
        usual = (digits for pattern, digits in self.second_digits.items() if re.fullmatch(pattern, bare))
        return next(usual, None) if column.scale is None else column.scale

    def is_understood(self, column: TableColumn) -> bool:
        """Tell whether ``stored`` and ``holds`` are sure for this column. For any other, the server is asked."""
        if re.fullmatch(self.odd_types, column.type_name.lower()):
            return False
        if column.kind is TypeKind.DECIMAL:
            return column.scale is not None or bool(re.fullmatch(self.unlimited_types, column.type_name.lower()))
        if column.kind is TypeKind.TIMESTAMP:
            return self._second_digits(column) is not None
        return column.kind not in (TypeKind.OTHER, TypeKind.TIME, TypeKind.JSON)

    def as_assigned(self, value: Value, field: Field) -> str:
        """Return SQL for what the column would make of a value, or nothing if no expression tells."""
        return "" if self.typed == "{0}" else f"cast({self.value(value, field)} as {field.type_name})"

    def equals(self, written: str, field: Field, value_type: type) -> str:
        """Return a condition that is true only where the column holds exactly a value that was read from it."""
        if field.kind is TypeKind.JSON:
            return f"{self.json_text.format(field.sql)} = {self.json_text.format(written)}"
        if field.kind is TypeKind.TEXT and issubclass(value_type, str):
            return self.holds_text(written, field)
        return f"{field.sql} = {written}"

    def condition_writer(self, field: Field, value_type: type) -> Writer:
        """Return what writes ``equals`` for the values of one type, and its like for NULL and NaN."""
        if value_type is NoneType:
            return lambda _: f"{field.sql} IS NULL"
        write = self.writer(field, value_type)
        around = self.equals("\0", field, value_type).split("\0")  # No name holds that character.
        if value_type is type(NAN) and (is_nan := self.predicates.nan(field)):
            return lambda value: is_nan if value is NAN else write(value).join(around)
        return lambda value: write(value).join(around)

    def holds_text(self, written: str, field: Field) -> str:
        """Compare text both exactly and by the engine's own =, which may ignore letter case but can use an index."""
        indexed = f"{field.sql} = {written}"
        exact = f"{self.predicates.comparable(field)} = {self.predicates.as_exact_text(written)}"
        return indexed if exact == indexed else f"{indexed} AND {exact}"

    def value(self, value: Value, field: Field) -> str:
        """Return SQL for a value of any engine, as it is to be stored in this column."""
        return self.writer(field, type(value))(value)

    def writer(self, field: Field, value_type: type) -> Writer:
        """Return what writes each ``value`` of one type. All that the types decide is decided here, once."""
        text = self.dialect.script_text
        if value_type is NoneType:
            return lambda _: self.null.format(field.type_name)
        if (value_type is int and field.kind is TypeKind.INTEGER) or issubclass(value_type, bytes):
            return self.dialect.literal
        if field.kind is TypeKind.TEXT:  # With no cast, which would cut a text that is too long.
            return text if value_type is str else lambda value: text(text_of(value))
        if field.kind is TypeKind.JSON and self.json:
            return lambda value: self.json.format(text(text_of(value)))
        if issubclass(value_type, tuple) and field.kind is not TypeKind.JSON and self.array:
            return lambda value: self.typed.format(self._array(value, field), field.type_name)
        spell, around = self._speller(field, value_type), self.typed.format("\0", field.type_name).split("\0")

        def typed(value: Value) -> str:
            return text(spell(value)).join(around)

        if value_type not in NUMBERS:
            return typed
        number = self.number_writer(field)
        if value_type is Decimal:
            return lambda value: (value.is_finite() and number(value)) or typed(value)
        return lambda value: number(value) or typed(value)

    def number_writer(self, field: Field) -> Writer:
        """Return what writes the literal of a finite number, or nothing if the column takes it as text."""
        dialect = self.dialect
        if field.kind is TypeKind.BOOLEAN:
            return lambda value: dialect.booleans[bool(value)] if value in (0, 1) else ""
        if field.kind is TypeKind.FLOAT and dialect.is_single(field.type_name):
            return lambda value: f"cast({dialect.double(float(value))} as {field.type_name})"
        if field.kind is TypeKind.FLOAT:
            return lambda value: dialect.double(float(value))
        if field.kind is TypeKind.INTEGER:
            return lambda value: dialect.literal(int(value)) if value == int(value) else ""
        if field.kind is TypeKind.DECIMAL:
            return lambda value: dialect.decimal(Decimal(value), field.type_name)
        return lambda _: ""

    def _speller(self, field: Field, value_type: type) -> Writer:
        """Return ``spelled`` for one type. A date or a timestamp in a column of its own kind is as Python prints it."""
        if value_type is date and field.kind is TypeKind.DATE:
            return date.isoformat
        if value_type is datetime and field.kind is TypeKind.TIMESTAMP:
            zone = self.utc if self.dialect.has_zone(field.type_name) else ""
            return lambda value: self.spelled(value, field) if value.tzinfo else value.isoformat(" ") + zone
        return partial(self.spelled, field=field)

    def spelled(self, value: Value, field: Field) -> str:
        """Return the text from which the engine makes a value of the column's type."""
        if type(value) in TEMPORALS:
            return self._spelled_time(value, field)
        if isinstance(value, Bits):
            return value.digits
        if isinstance(value, bool):
            return str(int(value))
        if value is NAN or field.kind is TypeKind.JSON or isinstance(value, str | int | Decimal | UUID | Json):
            return text_of(value)
        raise CatTestError(
            f"A value for the column {field.name}, of type {field.type_name}, cannot be written as SQL exactly. "
            "Leave the column out with Ignore columns (ignore_columns)."
        )

    def _spelled_time(self, value: date | time | timedelta | Temporal, field: Field) -> str:
        if isinstance(value, datetime) and value.tzinfo:
            value = value.astimezone(UTC).replace(tzinfo=None)
        text = text_of(value)
        if field.kind is TypeKind.DATE:
            return text.removesuffix(" 00:00:00")
        if field.kind is not TypeKind.TIMESTAMP or not text[:1].isdigit():  # Such as infinity
            return text
        text = f"{text} 00:00:00" if type(value) is date else _WITHOUT_OFFSET.sub("", text)
        if re.search(r":\d\d(\.\d+)? ?[-+A-Za-z]", text):
            raise CatTestError(f"A timestamp for the column {field.name} cannot be written as SQL exactly.")
        return text + self.utc if self.dialect.has_zone(field.type_name) else text

    def _array(self, items: tuple[Value, ...], field: Field) -> str:
        written = []
        for item in items:
            if isinstance(item, tuple):
                written.append(self._array(item, field))
            else:
                written.append("NULL" if item is None else self.dialect.script_text(self.spelled(item, field)))
        return self.array.format(", ".join(written))


class ByType(dict[type, Writer]):
    """The writers of one column, of which each is made when a value of its type first comes."""

    def __init__(self, make: Callable[[Field, type], Writer], field: Field) -> None:
        self._make = partial(make, field)

    def __missing__(self, value_type: type) -> Writer:
        return self.setdefault(value_type, self._make(value_type))


class UnfitError(Exception):
    """A column cannot hold a value, nor anything like it."""


def as_text(value: Value, column: TableColumn, *, is_padded: bool) -> str:
    """A server refuses text that is too long, unless all that it must cut is spaces."""
    if isinstance(value, UUID) and (column.length or _UUID_LENGTH) < _UUID_LENGTH:
        return value.hex
    text = text_of(value)
    if column.length and not text[column.length :].strip(" "):
        text = text[: column.length]
    return text.rstrip(" ") if is_padded else text


def _as_bytes_or_uuid(value: Value, column: TableColumn, *, is_padded: bool) -> Value:
    if not isinstance(value, UUID if column.kind is TypeKind.UUID else bytes):
        raise UnfitError
    return value.ljust(column.length or 0, b"\0") if isinstance(value, bytes) and is_padded else value


def as_number(value: Value, column: TableColumn, *, is_single: bool) -> Value:
    if type(value) is int and column.kind is TypeKind.INTEGER:
        return value
    if isinstance(value, Bits) and value.digits:
        value = int(value.digits, 2)
    if type(value) not in NUMBERS and value is not NAN:
        raise UnfitError
    if value is NAN or not Decimal(value).is_finite():
        return value
    if abs(Decimal(value).adjusted()) > _MOST_DIGITS:
        raise UnfitError
    if column.kind is TypeKind.FLOAT:
        double = float(Decimal(value))
        if is_single and abs(double) > _LARGEST_SINGLE:
            raise UnfitError
        return from_single(double) if is_single else from_float(double)
    if column.kind is not TypeKind.DECIMAL:
        return value if isinstance(value, int) else round(value)
    if column.scale is None or isinstance(value, int) or value.as_tuple().exponent >= -column.scale:
        return value
    return value.quantize(Decimal(1).scaleb(-column.scale), context=EXACT)


def as_time(value: Value, column: TableColumn, digits: int | None) -> Value:
    """``digits`` are those that the column keeps after the second, if they are known."""
    if type(value) not in TEMPORALS:
        raise UnfitError
    if type(value) is datetime and column.kind is TypeKind.TIMESTAMP and (digits is None or digits >= 6):
        return value
    scale, seconds = measure(value)
    if (scale == "clock") != (column.kind is TypeKind.TIME):
        raise UnfitError
    if isinstance(seconds, Decimal) and not seconds.is_finite():
        return value
    if column.kind is TypeKind.DATE and seconds % DAY:
        raise UnfitError
    if digits is not None and EXACT.remainder(EXACT.scaleb(seconds, digits), 1):
        raise UnfitError
    return value
