"""Columns whose values spell a day: whole numbers such as 20250131, and ISO text."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date, datetime, timedelta, tzinfo
from typing import TYPE_CHECKING

from cat_airflow.checks.table.rows import Rows
from cat_airflow.checks.table.timeline import Timeline, days_between, position_among
from cat_airflow.engines.dialect import TypeKind
from cat_airflow.engines.predicates import INSTANTS, Field
from cat_airflow.message.words import plural
from cat_airflow.reading.values import Value
from cat_airflow.spec.errors import CatTestError

if TYPE_CHECKING:
    from cat_airflow.checks.table.table import Table

_ADVICE = "Mend that, or give By as SQL in brackets that makes a date or NULL of every value."


def timeline_of_days(table: "Table", name: str, zone: tzinfo) -> Timeline:
    """Return the timeline of a check's ``By``, or raise if values of its type cannot name days."""
    field = table.field_or_expression(name)
    if not table.dialect.enforces_types and field.kind not in (TypeKind.INTEGER, TypeKind.FLOAT):
        first_value = table.ask(table.dialect.limited(Rows(table).filled([field]).select([field.sql]), 1))
        if not (first_value and type(first_value[0][0]) is int):
            return Timeline(table, name, zone)
        field = replace(field, kind=TypeKind.INTEGER)
    if field.kind in (TypeKind.INTEGER, TypeKind.DECIMAL):
        return _NumberKeys(table, field, zone)
    if field.kind is TypeKind.TEXT:
        return _TextKeys(table, field, zone)
    if field.kind not in INSTANTS:
        raise CatTestError(
            "It needs a date, a timestamp, a whole number such as 20250131 or ISO text, "
            f"and {field.name} is of type {field.type_name}."
        )
    return Timeline(table, name, zone)


class _Keys(Timeline):
    """A column that sorts as its days do. It is only compared with literals, so that an index on it serves."""

    #: What each value must be.
    _wanted: str

    def __init__(self, table: "Table", field: Field, zone: tzinfo) -> None:
        self._table, self._zone, self.field, self.cell = table, zone, field, field.sql

    def refuse_unreadable(self, count: int) -> None:
        if count:
            raise CatTestError(f"In {plural(int(count), 'row')}, {self.field.name} is not {self._wanted}. {_ADVICE}")

    def numbered(self, rows: Rows, first: date, last: date) -> tuple[Field, Rows]:
        keys = list(map(self._midnight, days_between(first, last + timedelta(1))))
        is_within = f"{self.cell} >= {keys[0]} and {self.cell} < {keys[-1]}"
        numbers = []
        for number, day in enumerate(days_between(first, last)):
            numbers.append(f"case when {self._is_of(day)} then {number} else -1 end")
        found = self._unless_malformed(position_among(self.cell, keys, numbers))
        within = rows.where(f"({' or '.join([is_within, *self._strays(last)])})")
        return Field("day", found, TypeKind.INTEGER, ""), within

    def _ordinal_of(self, value: Value) -> int:
        try:
            return self._day_of(value).toordinal()
        except ValueError:
            raise CatTestError(f"In some row, {self.field.name} is not {self._wanted}. {_ADVICE}") from None

    def _day_of(self, value: Value) -> date:
        raise NotImplementedError

    def _is_of(self, day: date) -> str:
        """Return the condition that a value spells this day."""
        raise NotImplementedError

    def _strays(self, last: date) -> Sequence[str]:
        """Return conditions for the values that are no day, wherever they sort. An index can serve each."""
        raise NotImplementedError

    def _unless_malformed(self, number: str) -> str:
        return number


class _NumberKeys(_Keys):
    """Whole numbers such as 20250131. Like NULL, 0 and those below it lie in no day: they stand for an unknown one."""

    _wanted = "a day written like 20250131"

    def _midnight(self, day: date) -> str:
        return str(day.year * 10_000 + day.month * 100 + day.day)

    def _day_of(self, value: Value) -> date:
        return date.fromisoformat(str(int(value))) if value > 0 else date.min

    def _is_of(self, day: date) -> str:
        return f"{self.cell} = {self._midnight(day)}"

    def _strays(self, last: date) -> Sequence[str]:
        # SQLite sorts text after every number.
        return [f"{self.cell} > 0 and {self.cell} < 10000101", f"{self.cell} > 99999999"]


class _TextKeys(_Keys):
    """ISO dates, with or without a time of day. One with an offset is readable only where that is the check's own."""

    _wanted = "an ISO date, or an ISO timestamp without an offset from the check's time zone"

    def _midnight(self, day: date) -> str:
        return f"'{day}'"

    def _day_of(self, value: Value) -> date:
        return date.fromisoformat(value[:10])

    def _is_of(self, day: date) -> str:
        text = self._table.predicates.text(self.field)
        return f"{text} like '{day}' or {text} like '{day}T__:__%' or {text} like '{day} __:__%'"

    def _strays(self, last: date) -> Sequence[str]:
        cell = self.cell
        after_its_year = f"{cell} > '{last.year}-12-32' and {cell} < '{last.year + 1}'"
        return [f"({cell} < '2000' or {cell} > '2100' or {after_its_year}) and {cell} not like '____-__-__%'"]

    def _unless_malformed(self, number: str) -> str:
        text = self._table.predicates.text(self.field)
        has_offset = " or ".join(f"{text} like '____-__-__%{mark}%'" for mark in "+-Zz")
        if not any(self._zone.utcoffset(datetime(2025, month, 1)) for month in (1, 7)):
            is_utc = " or ".join(f"{text} like '%{offset}'" for offset in ("Z", "+00", "+0000", "+00:00"))
            has_offset = f"({has_offset}) and not ({is_utc})"
        return f"case when {has_offset} then -1 else {number} end"
