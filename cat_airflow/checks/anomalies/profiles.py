"""The profile of each day of a table: its rows, some aggregates of each column, and the values of short lists."""

import hashlib
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from datetime import date, timedelta
from functools import cached_property
from math import isfinite
from statistics import median
from typing import TYPE_CHECKING

from pydantic import BaseModel

from cat_airflow.checks.baseline.window import Window
from cat_airflow.checks.table.rows import Rows
from cat_airflow.checks.table.timeline import days_between
from cat_airflow.engines.dialect import TypeKind
from cat_airflow.engines.predicates import NUMBERS, Field, InexactError
from cat_airflow.reading.values import text_of
from cat_airflow.spec.in_parts import in_parts

if TYPE_CHECKING:
    from cat_airflow.checks.table.subject import Subject

#: Late rows may still change so many days before the tested one, which are read again each time.
_OPEN_DAYS = 3
#: A list is short if a day usually has no more values than this, and each has some rows.
_SHORT_LIST, _ROWS_PER_VALUE = 30, 3
#: The values of a day with more than these are not read.
_MOST_VALUES = 100
#: It keeps a query under every engine's limit of selected columns.
_COLUMNS_AT_ONCE = 120
_KEY_NAME = re.compile(r"(?i:(^|_)(id|key))$|[a-z]I[dD]$")


@dataclass
class DayProfile:
    """The numbers that were measured of one day's rows."""

    rows: int = 0
    #: For each column, the aggregates that its kind has, by name.
    numbers: dict[str, dict[str, float]] = field(default_factory=dict)
    #: For each short list, the rows of each value.
    values: dict[str, dict[str, int]] = field(default_factory=dict)


class _Note(BaseModel, extra="forbid", defer_build=True):
    """A day as the history keeps it, with the digest of what was measured."""

    of: str
    rows: int
    numbers: dict[str, dict[str, float]]
    values: dict[str, dict[str, int]]


class Profiler:
    """Measures the days of a window. With a history, it reads only those that it has not measured for good."""

    def __init__(self, subject: "Subject", window: Window, fields: Sequence[Field] | None = None) -> None:
        """Plan to measure these fields, or by default each column that is not ignored."""
        fields = subject.sampler.usable if fields is None else fields
        self._subject, self._window, self._table = subject, window, subject.table
        self.fields = [each for each in fields if each.name != window.timeline.field.name]
        self._aggregates = {each.name: dict(self._aggregates_of(each)) for each in self.fields}

    def days(self) -> dict[date, DayProfile]:
        """Return every day of the window, the earliest first."""
        window, days = self._window, self._recalled()
        every = days_between(window.first, window.day)
        unread = days_between(min(set(every) - days.keys()), window.day)
        days |= self._measure(unread)
        self._add_values(unread, days)
        if not self._subject.test.privacy.hides_data:
            self._save(unread, days)
        return {day: days[day] for day in every}

    def _save(self, measured: Sequence[date], days: Mapping[date, DayProfile]) -> None:
        """Save the profiles of the days that are closed: they lie far enough back, and a later day has rows."""
        notes = {}
        for day in measured[: -_OPEN_DAYS - 1]:
            if any(days[later].rows for later in measured if later > day):
                notes[str(day)] = {"of": self._digest, **asdict(days[day])}
        self._subject.state.keep(notes)

    def _recalled(self) -> dict[date, DayProfile]:
        closed = days_between(self._window.first, self._window.day - timedelta(_OPEN_DAYS + 1))
        days = {}
        for topic, note in (self._subject.state.recall_intact(list(map(str, closed)), _Note) or {}).items():
            if note.pop("of", None) == self._digest:
                days[date.fromisoformat(topic)] = DayProfile(**note)
        return days

    @cached_property
    def _digest(self) -> str:
        """A hash of the table and of what is measured. A saved profile is used again only if it has the same."""
        test, source, window = self._subject.test, self._subject.source, self._window
        place = source.conn_id, source.hook_params, self._table.name, window.rows.conditions
        measured = window.timeline.cell, str(self._subject.zone), self._aggregates, test.privacy.hides_data
        return hashlib.sha256(repr((place, measured)).encode(errors="backslashreplace")).hexdigest()[:16]

    def _aggregates_of(self, column: Field) -> Iterator[tuple[str, str]]:
        table, predicates = self._table, self._table.predicates
        yield "filled", table.count_if(f"{column.sql} is not null")
        if table.may_hold(column, TypeKind.TEXT, TypeKind.INTEGER, TypeKind.UUID):
            with suppress(InexactError):
                yield "distinct", predicates.count_distinct.format(predicates.grouping(column)[0])
        if column.kind is TypeKind.BOOLEAN:
            yield "true", table.count_if(f"{column.sql} <> {predicates.dialect.literal(False)}")
        if table.may_hold(column, *NUMBERS) and not (_KEY_NAME.search(column.name) or column.name in table.primary_key):
            size = f"abs({predicates.as_float.format(column.sql)})"
            has_size = f"{column.sql} <> 0"  # A decimal is slow to cast, so it is cast only for its logarithm.
            if column.kind not in (TypeKind.INTEGER, TypeKind.DECIMAL):
                has_size = f"{size} > 0 and {size} < {predicates.huge}"
            elif is_nan := predicates.nan(column):
                has_size += f" and not ({is_nan})"
            logarithm = f"case when {has_size} then {predicates.logarithm.format(size)} end"
            if column.kind is not TypeKind.INTEGER:
                yield "sized", table.count_if(has_size)
            yield "zero", table.count_if(f"{column.sql} = 0")
            yield "negative", table.count_if(f"{column.sql} < 0")
            yield "logarithm", f"avg({logarithm})"
            yield "square", f"avg(power({logarithm}, 2))"

    def _measure(self, unread: Sequence[date]) -> dict[date, DayProfile]:
        window, days = self._window, {day: DayProfile() for day in unread}
        for columns in list(in_parts(self.fields, _COLUMNS_AT_ONCE)) or [[]]:
            wanted = []
            for each in columns:
                wanted += [(each.name, name, sql) for name, sql in self._aggregates[each.name].items()]
            aggregates = [sql for _, _, sql in wanted]
            for day, (rows, *found) in window.timeline.by_day(window.rows, unread[0], unread[-1], (), aggregates):
                days[day].rows = int(rows)
                for (column, name, _), value in zip(wanted, found, strict=True):
                    days[day].numbers.setdefault(column, {"rows": int(rows)})
                    if value is not None and isfinite(value):
                        days[day].numbers[column][name] = float(value)
        return days

    def _add_values(self, unread: Sequence[date], days: Mapping[date, DayProfile]) -> None:
        texts = [each for each in self.fields if self._table.may_hold(each, TypeKind.TEXT)]
        lists = [each for each in texts if self._is_short(each.name, days)]
        number, within = self._window.timeline.numbered(self._window.rows, unread[0], unread[-1])
        measured = [days[day] for day in unread]
        for columns in in_parts(lists, _COLUMNS_AT_ONCE):
            selects = [self._values_query(at, column, number, within, measured) for at, column in enumerate(columns)]
            for at, day, value, rows in self._table.ask_for_groups("\nunion all\n".join(selects)):
                values = measured[int(day)].values.setdefault(columns[int(at)].name, {})
                values[text_of(value)] = values.get(text_of(value), 0) + int(rows)

    def _is_short(self, column: str, days: Mapping[date, DayProfile]) -> bool:
        earlier = [each.numbers[column] for day, each in days.items() if day < self._window.day and each.rows]
        filled = [numbers for numbers in earlier if numbers.get("distinct")]
        if not filled:
            return False
        values, rows = (median(numbers[name] for numbers in filled) for name in ("distinct", "filled"))
        return values <= min(_SHORT_LIST, rows / _ROWS_PER_VALUE)

    def _values_query(self, at: int, column: Field, number: Field, within: Rows, days: Sequence[DayProfile]) -> str:
        """Return a query for the rows of each value of a column on each day. ``number`` gives a row's day, from 0."""
        distinct = [day.numbers.get(column.name, {}).get("distinct", 0) for day in days]
        left_out = ["-1", *(str(place) for place, count in enumerate(distinct) if count > _MOST_VALUES)]
        grouped = within.filled([column]).grouped([number, column])
        value = self._table.predicates.plain_text.format("cat_2")
        return (
            f"select {at} as cat_list, cat_1, {value} as cat_value, cat_rows from ({grouped}) cat_values"
            f" where cat_1 not in ({', '.join(left_out)})"
        )
