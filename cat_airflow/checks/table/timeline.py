"""A column of dates or timestamps, read in a check's time zone."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date, datetime, timedelta, tzinfo
from typing import TYPE_CHECKING, NamedTuple

from cat_airflow.checks.table import literals
from cat_airflow.checks.table.rows import Rows
from cat_airflow.engines.dialect import TypeKind
from cat_airflow.engines.predicates import INSTANTS, Field
from cat_airflow.message.words import plural
from cat_airflow.reading import parse
from cat_airflow.reading.values import DAY, Row, Value, measure, text_of
from cat_airflow.spec.check_findings.freshness import AssumedZone
from cat_airflow.spec.errors import CatTestError

if TYPE_CHECKING:
    from cat_airflow.checks.table.table import Table


class Latest(NamedTuple):
    """The latest of some values of a column."""

    text: str
    #: Its instant, on the scale of ``measure``.
    seconds: float
    #: Whether it is a timestamp without a zone.
    is_local_time: bool

    def age_at(self, moment: datetime) -> float:
        return float(measure(moment)[1]) - self.seconds


class Timeline:
    """A column of dates or timestamps. Raises for a column of any other type."""

    def __init__(self, table: "Table", name: str, zone: tzinfo) -> None:
        self._table = table
        self._zone = zone
        declared = table.field_or_expression(name)
        self._holds_dates = declared.kind is TypeKind.DATE
        self.field = literals.as_its_values(table, declared, [date.min.isoformat()])
        if self.field.kind not in INSTANTS:
            raise CatTestError(f"It needs a date or a timestamp, and {declared.name} is of type {declared.type_name}.")
        #: The SQL that is to be compared with a ``literal``.
        self.cell = table.predicates.comparable(self.field)
        self._unreadable = table.predicates.unreadable(self.field)
        self._zonings = table.predicates.zonings(self.field)

    def literal(self, moment: datetime) -> str:
        """Write an instant as the column would hold it. For a column of dates, that is the day in which it lies."""
        return literals.read(self._table, self.field, [moment.isoformat()], self._zone)[0].sql

    @property
    def assumed_zone(self) -> AssumedZone | None:
        """The zone in which the column's values are read, if it can hold values that have none."""
        if self._holds_dates or not all(zoning.has_zone for zoning in self._zonings):
            return AssumedZone(str(self._zone), is_of_dates=self._holds_dates)
        return None

    @property
    def count_unreadable(self) -> str:
        """The aggregate whose value ``refuse_unreadable`` takes."""
        return self._table.count_if(self._unreadable or "1 = 0")

    def refuse_unreadable(self, count: int) -> None:
        if count:
            raise CatTestError(
                f"In {plural(int(count), 'row')}, {self.field.name} is not a valid ISO date or timestamp."
            )

    def latest_where(self, condition: str) -> list[str]:
        """Return the aggregates from whose values ``read_latest`` tells the latest value that meets a condition."""
        aggregates = []
        for zoning in self._zonings:
            both = " and ".join(filter(None, [condition, zoning.condition]))
            aggregates.append(f"max(case when {both} then {self.cell} end)")
        return aggregates

    def read_latest(self, values: Iterator[Value]) -> Latest | None:
        """Take the values of ``latest_where`` off the iterator."""
        found = []
        for zoning in self._zonings:
            value = next(values)
            if value is not None:
                found.append(self._latest(value, has_zone=zoning.has_zone))
        return max(found, key=lambda latest: latest.seconds, default=None)

    def seconds_of(self, value: Value) -> float:
        """Return a value of ``cell`` on the scale of ``measure``. Without a zone, it counts as UTC."""
        scale, seconds = measure(as_moment(value))
        self.refuse_unreadable(int(scale != "instant"))
        return float(seconds)

    def _latest(self, value: Value, *, has_zone: bool) -> Latest:
        self.seconds_of(value)  # It raises for a value that is no moment.
        zone = None if has_zone else self._zone
        return latest_of(as_moment(value), zone, is_local_time=not (has_zone or self._holds_dates))

    def rows_by_day(self, rows: Rows, first: date, last: date) -> dict[date, int]:
        """Count the rows of each day from the first to the last, in one query."""
        counts = dict.fromkeys(days_between(first, last), 0)
        return counts | {day: int(count) for day, (count,) in self.by_day(rows, first, last)}

    def by_day(
        self, rows: Rows, first: date, last: date, fields: Sequence[Field] = (), aggregates: Sequence[str] = ()
    ) -> Iterator[tuple[date, Row]]:
        """Yield each day that has rows, with each combination of the fields, its number of rows and its aggregates."""
        number, within = self.numbered(rows, first, last)
        for at, *row in self._table.ask_for_groups(within.grouped([number, *fields], *aggregates)):
            self.refuse_unreadable(row[len(fields)] if at < 0 else 0)
            yield first + timedelta(int(at)), tuple(row)

    def within(self, rows: Rows, first: date, last: date) -> Rows:
        """Return the rows of the days from the first to the last."""
        start, end = self._midnight(first), self._midnight(last + timedelta(1))
        return rows.where(f"{self.cell} >= {start} and {self.cell} < {end}")

    def numbered(self, rows: Rows, first: date, last: date) -> tuple[Field, Rows]:
        """Return a row's day, counted from the first, and the rows up to the last. An unreadable value has day -1."""
        midnights = list(map(self._midnight, days_between(first, last + timedelta(1))))
        is_within = f"{self.cell} >= {midnights[0]} and {self.cell} < {midnights[-1]}"
        within = rows.where(f"({is_within} or {self._unreadable})" if self._unreadable else is_within)

        def search(low: int, high: int) -> str:
            """It compares with midnights, because a cast to a date would be in the session's time zone."""
            middle = (low + high) // 2
            if middle == low:
                return str(low)
            earlier, later = search(low, middle), search(middle, high)
            return f"case when {self.cell} < {midnights[middle]} then {earlier} else {later} end"

        number = f"case when {self.cell} < {midnights[-1]} then {search(0, len(midnights) - 1)} else -1 end"
        return Field("day", number, TypeKind.INTEGER, ""), within

    def _midnight(self, day: date) -> str:
        return literals.read(self._table, self.field, [day.isoformat()], self._zone)[0].sql


def latest_of(moment: Value, zone: tzinfo | None, *, is_local_time: bool) -> Latest:
    """Place a date or a timestamp in time. ``zone`` is that of its clock, if it is no instant already."""
    instant = float(measure(moment)[1])
    if zone:
        with suppress(OverflowError):  # Beyond Python's years, a few hours make no difference.
            on_the_clock = datetime.min + timedelta(seconds=instant - DAY)
            instant -= (zone.utcoffset(on_the_clock) or timedelta()).total_seconds()
    return Latest(text_of(moment), instant, is_local_time)


def as_moment(value: Value) -> Value:
    """Read a date or a timestamp that an engine gives as text."""
    return parse.moment(value.rstrip("0").rstrip(".") if "." in value else value) if type(value) is str else value


def days_between(first: date, last: date) -> list[date]:
    """Return the days from the first to the last, with both."""
    return [first + timedelta(later) for later in range((last - first).days + 1)]
