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

#: An earlier value, such as 0001-01-01, stands for an unknown day.
FIRST_DAY = date(1000, 1, 1)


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

    def last_day(self, rows: Rows, until: date) -> date | None:
        """Return the last day that has rows, up to this one."""
        _, latest = self._days_around(rows.where(f"{self.cell} < {self._midnight(until + timedelta(1))}"))
        if latest == date.min:
            return None
        counts = self.rows_by_day(rows, latest - timedelta(2), min(latest, until))
        return max((day for day, count in counts.items() if count), default=None)

    def rows_by_day(self, rows: Rows, first: date, last: date) -> dict[date, int]:
        """Count the rows of each day from the first to the last, in one query."""
        counts = dict.fromkeys(days_between(first, last), 0)
        return counts | {day: int(count) for day, (count,) in self.by_day(rows, first, last)}

    def by_day(
        self, rows: Rows, first: date, last: date, fields: Sequence[Field] = (), aggregates: Sequence[str] = ()
    ) -> Iterator[tuple[date, Row]]:
        """Yield each day that has rows, with each combination of the fields, its number of rows and its aggregates."""
        number, within = self.numbered(rows, first, last)
        # An index on the column is in the order of its own values, and of no expression.
        by_its_own = {number: self.cell} if self.field.kind is TypeKind.DATE and self._days_since else {}
        for at, *row in self._table.ask_for_groups(within.grouped([number, *fields], *aggregates, by=by_its_own)):
            self.refuse_unreadable(row[len(fields)] if at < 0 else 0)
            yield first + timedelta(int(at)), tuple(row)

    def spans_with_rows(self, rows: Rows, first: date, last: date, longest: int) -> Iterator[tuple[date, date]]:
        """Yield the ends of spans of days that hold all rows from the first day to the last, the latest span first.

        Empty years are passed over, but the last day is always in a span.
        """
        end, is_the_latest = last, True
        while end >= first:
            earliest, latest = self._days_around(rows.where(f"{self.cell} < {self._midnight(end + timedelta(1))}"))
            if not is_the_latest and (end := min(end, latest)) < first:
                return
            start = max(first, min(earliest, end), end - timedelta(longest - 1))
            yield start, end
            if start <= earliest:
                return
            end, is_the_latest = start - timedelta(1), False

    def _days_around(self, rows: Rows) -> tuple[date, date]:
        """Return a day that is not after any of some rows, and one that is not before any."""
        ((lowest, highest),) = self._table.ask(
            rows.select([f"min({self.cell}) as cat_1", f"max({self.cell}) as cat_2"])
        )
        if lowest is None:
            return date.max, date.min
        # In the check's zone, a moment may lie on the day before or after its day in UTC.
        earliest, latest = self._ordinal_of(lowest) - 1, self._ordinal_of(highest) + 1
        return date.fromordinal(max(earliest, 1)), date.fromordinal(latest)

    def _ordinal_of(self, value: Value) -> int:
        return int(max(self.seconds_of(value), DAY) // DAY)

    def outside(self, spans: Sequence[tuple[date, date]]) -> str:
        """Return a condition that an index can serve, for all rows but those of these spans of days, in order."""
        ends = [self._midnight(day) for first, last in spans for day in (first, last + timedelta(1))]
        terms = [f"{self.cell} is null", f"{self.cell} < {ends[0]}"]
        for start, end in zip(ends[1::2], ends[2::2], strict=False):
            terms.append(f"{self.cell} >= {start} and {self.cell} < {end}")
        return f"({' or '.join([*terms, f'{self.cell} >= {ends[-1]}'])})"

    def within(self, rows: Rows, first: date, last: date) -> Rows:
        """Return the rows of the days from the first to the last."""
        start, end = self._midnight(first), self._midnight(last + timedelta(1))
        return rows.where(f"{self.cell} >= {start} and {self.cell} < {end}")

    def numbered(self, rows: Rows, first: date, last: date) -> tuple[Field, Rows]:
        """Return a row's day, counted from the first, and the rows up to the last. An unreadable value has day -1."""
        start, end = self._midnight(first), self._midnight(last + timedelta(1))
        is_within = f"{self.cell} >= {start} and {self.cell} < {end}"
        within = rows.where(f"({is_within} or {self._unreadable})" if self._unreadable else is_within)
        if self._days_since:
            return Field("day", self._days_since.format(self.cell, start), TypeKind.INTEGER, ""), within

        # It compares with midnights, because a cast to a date would be in the session's time zone.
        midnights = list(map(self._midnight, days_between(first, last)))
        found = position_among(self.cell, midnights, list(map(str, range(len(midnights)))))
        return Field("day", f"case when {self.cell} < {end} then {found} else -1 end", TypeKind.INTEGER, ""), within

    @property
    def _days_since(self) -> str:
        """The engine's own subtraction of days, or nothing if it would not be exact for this column and zone."""
        if self.field.kind is TypeKind.DATE:
            return self._table.predicates.days_since
        return self._table.predicates.days_since_in_utc if str(self._zone) == "UTC" else ""

    def _midnight(self, day: date) -> str:
        return literals.read(self._table, self.field, [day.isoformat()], self._zone)[0].sql


def position_among(cell: str, starts: Sequence[str], answers: Sequence[str]) -> str:
    """Return SQL that searches ranges by halves, and gives the answer of the last one to start at a value or before."""
    half = len(answers) // 2
    if not half:
        return answers[0]
    earlier, later = position_among(cell, starts, answers[:half]), position_among(cell, starts[half:], answers[half:])
    return f"case when {cell} < {starts[half]} then {earlier} else {later} end"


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
