"""The statements that change a table's rows, for a script that a person runs. We never run them."""

import re
from collections.abc import Sequence
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import ClassVar
from uuid import UUID

from cat_airflow.engines.dialect import TypeKind
from cat_airflow.engines.predicates import Field, Predicates
from cat_airflow.reading.values import NAN, NUMBERS, TEMPORALS, Bits, Json, Temporal, Value, text_of
from cat_airflow.spec.errors import CatTestError

#: Columns, each with a value.
Assigned = Sequence[tuple[Field, Value]]

#: What a client that runs a script may take for the end of a line, for a template or for a variable of its own.
_MISREAD = re.compile(r"[\x00-\x1f\x7f\x85\u2028\u2029]|\{(?=[{%#])|\$(?=[({])|&(?=\w)|;")
_WITHOUT_OFFSET = re.compile(r"(\+00(:?00)?|Z| UTC)$")


class Changes:
    """Standard SQL. Each statement is one line, whatever its values hold."""

    #: What opens and closes a transaction. Empty if the engine has none.
    begin: ClassVar[Sequence[str]] = ("BEGIN",)
    commit: ClassVar[Sequence[str]] = ("COMMIT",)
    update_sql: ClassVar[str] = "UPDATE {table} SET {settings} WHERE {condition}"
    delete_sql: ClassVar[str] = "DELETE FROM {table} WHERE {condition}"
    #: What lets an INSERT give a value to a column that numbers its rows by itself.
    overriding: ClassVar[str] = ""
    #: What follows the cells of a SELECT of one row that has a WHERE.
    one_row: ClassVar[str] = ""
    #: A value of the column's type ``{1}``, from the literal of its text ``{0}``.
    typed: ClassVar[str] = "cast({0} as {1})"
    #: NULL for a column of the type ``{0}``.
    null: ClassVar[str] = "NULL"
    #: What follows a time in UTC, in the text of a timestamp with a zone.
    utc: ClassVar[str] = "+00:00"
    #: The character of a code point, and an array of some items. Empty: the engine has no arrays.
    character: ClassVar[str] = "chr({0})"
    array: ClassVar[str] = ""
    #: JSON from the literal of its text, and what makes two such values comparable.
    json: ClassVar[str] = ""
    json_text: ClassVar[str] = "{0}"

    def __init__(self, predicates: Predicates) -> None:
        self.predicates = predicates
        self.dialect = predicates.dialect

    def insert(self, table: str, row: Assigned, key: Assigned) -> str:
        """It adds nothing if the key has come meanwhile, so that the script can be run twice."""
        names = ", ".join(field.sql for field, _ in row)
        values = ", ".join(self.value(value, field) for field, value in row)
        is_absent = f"(SELECT count(*) FROM {table} WHERE {self._holds_all(key)}) = 0"
        return f"INSERT INTO {table} ({names}){self.overriding} SELECT {values}{self.one_row} WHERE {is_absent}"

    def update(self, table: str, new: Assigned, seen: Assigned) -> str:
        settings = ", ".join(f"{field.sql} = {self.value(value, field)}" for field, value in new)
        return self.update_sql.format(table=table, settings=settings, condition=self._holds_all(seen))

    def delete(self, table: str, seen: Assigned) -> str:
        return self.delete_sql.format(table=table, condition=self._holds_all(seen))

    def _holds_all(self, cells: Assigned) -> str:
        return " AND ".join(self.holds(value, field) for field, value in cells)

    def holds(self, value: Value, field: Field) -> str:
        """Return a condition that is true only where the column holds exactly this value, which was read from it."""
        if value is None:
            return f"{field.sql} IS NULL"
        if value is NAN and (is_nan := self.predicates.nan(field)):
            return is_nan
        written = self.value(value, field)
        if field.kind is TypeKind.JSON:
            return f"{self.json_text.format(field.sql)} = {self.json_text.format(written)}"
        if field.kind is TypeKind.TEXT and isinstance(value, str):
            return self.holds_text(written, field)
        return f"{field.sql} = {written}"

    def holds_text(self, written: str, field: Field) -> str:
        """The engine's own = may pass over letter case, but it can use an index."""
        predicates = self.predicates
        exact = (
            f"{predicates.comparable(field)} = {(predicates.exact_literal or predicates.exact_text).format(written)}"
        )
        return " AND ".join(dict.fromkeys([f"{field.sql} = {written}", exact]))

    def value(self, value: Value, field: Field) -> str:
        """Return SQL for a value of any engine, as it is to be stored in this column."""
        if value is None:
            return self.null.format(field.type_name)
        if isinstance(value, bytes):
            return self.dialect.literal(value)
        if field.kind is TypeKind.TEXT:  # With no cast, which would cut a text that is too long.
            return self.text(text_of(value))
        if field.kind is TypeKind.JSON and self.json:
            return self.json.format(self.text(text_of(value)))
        if isinstance(value, tuple) and field.kind is not TypeKind.JSON and self.array:
            return self.typed.format(self._array(value, field), field.type_name)
        if type(value) in NUMBERS and Decimal(value).is_finite() and (number := self.number(value, field)):
            return number
        return self.typed.format(self.text(self.spelled(value, field)), field.type_name)

    def number(self, value: int | Decimal, field: Field) -> str:
        """Return the literal of a finite number, or nothing if the column takes it as text."""
        if field.kind is TypeKind.BOOLEAN and value in (0, 1):
            return self.predicates.literal(bool(value), field)
        if field.kind is TypeKind.FLOAT:
            double = self.predicates.literal(float(value), field)
            return f"cast({double} as {field.type_name})" if self.dialect.is_single(field.type_name) else double
        if field.kind is TypeKind.INTEGER and value == int(value):
            return self.dialect.literal(int(value))
        return self.predicates.literal(Decimal(value), field) if field.kind is TypeKind.DECIMAL else ""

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
        return text + self.utc * self.dialect.has_zone(field.type_name)

    def _array(self, items: tuple[Value, ...], field: Field) -> str:
        written = []
        for item in items:
            if isinstance(item, tuple):
                written.append(self._array(item, field))
            else:
                written.append("NULL" if item is None else self.text(self.spelled(item, field)))
        return self.array.format(", ".join(written))

    def text(self, value: str) -> str:
        """A character that a client might misread is written as its number, and put in its place by the server."""
        mark = "~"
        while mark in value:
            mark += "^"
        written = self.dialect.literal(_MISREAD.sub(lambda found: f"<{mark}{ord(found[0])}>", value))
        for code in sorted(set(map(ord, _MISREAD.findall(value)))):
            written = f"replace({written}, '<{mark}{code}>', {self.character.format(code)})"
        return written
