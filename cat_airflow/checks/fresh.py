"""The check that the newest value of a column is recent."""

from collections.abc import Iterator
from datetime import UTC, date, datetime, timedelta, tzinfo
from math import isfinite
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, Self

import pydantic
from pydantic import PlainValidator

from cat_airflow.checks.base.check import Offender
from cat_airflow.checks.base.field_types import Name, Truth
from cat_airflow.checks.base.forms import ByColumn
from cat_airflow.checks.base.groups import Per, per_group, per_words
from cat_airflow.checks.base.row_check import ColumnCheck
from cat_airflow.checks.table.plan import Plan, Scanned, Seen
from cat_airflow.checks.table.rows import bracketed
from cat_airflow.checks.table.timeline import Latest, Timeline, as_moment, latest_of
from cat_airflow.message.words import plural, rough_duration
from cat_airflow.reading.values import Temporal, Value, measure, text_of
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.option_types import WrittenSpan, read_span

if TYPE_CHECKING:
    from cat_airflow.checks.table.subject import Subject


#: A value may lie so far ahead and still count, because no two clocks agree.
_CLOCK_SKEW = timedelta(minutes=5)
#: No local time is further ahead of UTC.
_FURTHEST_ZONE = timedelta(hours=14)


def _read_age(value: Any) -> timedelta:
    return read_span(value, "an age", "90m, 26h or 2d")


def _read_moment(value: Any) -> datetime:
    try:
        return datetime.fromisoformat(str(value).strip())
    except ValueError:
        raise ValueError(f"{value!r} is not a moment. Write it like 2031-03-14 or 2031-03-14 09:30:00.") from None


class _Newest(NamedTuple):
    """The newest value up to some moment, and how many rows have a later one."""

    latest: Latest | None
    later: int


class Fresh(ColumnCheck):
    """The newest value of each column is no older than its age, such as 90m, 26h or 2d."""

    key = "Fresh"
    form = ByColumn("age")
    options = ("as_of", "time_zone", "per", "warn_after", "future_counts", "cutoff", "newest_from")
    offender = Offender.TABLE
    sql_fields = ("cutoff", "newest_from")

    age: Annotated[timedelta, PlainValidator(_read_age, json_schema_input_type=WrittenSpan)]
    as_of: Annotated[datetime | None, PlainValidator(_read_moment, json_schema_input_type=str)] = pydantic.Field(
        None, description="With Fresh: the moment from which the age is measured. Later values are passed over."
    )
    per: Per = ()
    warn_after: Annotated[timedelta | None, PlainValidator(_read_age, json_schema_input_type=WrittenSpan)] = (
        pydantic.Field(None, description="With Fresh: a lesser age, past which the check is a warning.")
    )
    future_counts: Truth = pydantic.Field(False, description="With Fresh: a value in the future makes it fresh.")
    cutoff: Name = pydantic.Field(
        "", description="With Fresh: SQL for the moment that lies the age before now, to go by the database's clock."
    )
    newest_from: Name = pydantic.Field("", description="With Fresh: a query that gives the newest value.")

    @pydantic.model_validator(mode="after")
    def _refuse_what_does_not_mix(self) -> Self:
        if (self.warn_after is not None and self.per) or (self.future_counts and self.as_of):
            raise ValueError("Warn after does not go with Per, nor Future counts with As of.")
        if self.cutoff and (self.as_of or self.warn_after is not None or self.newest_from):
            raise ValueError("Cutoff does not go with As of, Warn after or Newest from.")
        if self.newest_from and (self.as_of or self.per):
            raise ValueError("Newest from does not go with As of or Per.")
        return self

    @property
    def claim(self) -> str:
        return f"{self.column} is fresh{per_words(self.per)}"

    def plan(self, subject: "Subject") -> Plan:
        if self.newest_from:
            return Plan(lambda _: self._of_the_query(subject), None)
        if self.cutoff:
            return per_group(subject, self.per, self._plan_by_cutoff(subject))
        timeline = Timeline(subject.table, self.column, subject.zone)
        plan = self._plan_as_of(subject, timeline, self.as_of) if self.as_of else self._plan_now(subject, timeline)
        return per_group(subject, self.per, plan)

    def _plan_as_of(self, subject: "Subject", timeline: Timeline, as_of: datetime) -> Plan:
        moment = as_of if as_of.tzinfo else as_of.replace(tzinfo=subject.zone)

        def conclude(scanned: Scanned) -> Seen:
            values = iter(scanned.values)
            timeline.refuse_unreadable(next(values))
            return self._findings(subject, timeline, _read_newest(timeline, values), moment, scanned.rows)

        return Plan(conclude, [timeline.count_unreadable, *_newest_up_to(subject, timeline, moment)])

    def _plan_now(self, subject: "Subject", timeline: Timeline) -> Plan:
        """Look up to now, and some hours further: for rows that come before the scan starts, and for local times."""
        limit = datetime.now(UTC) + _CLOCK_SKEW
        aggregates = [
            timeline.count_unreadable,
            *_newest_up_to(subject, timeline, limit),
            *_newest_up_to(subject, timeline, limit + _FURTHEST_ZONE),
        ]

        def conclude(scanned: Scanned) -> Seen:
            now, values = datetime.now(UTC), iter(scanned.values)
            timeline.refuse_unreadable(next(values))
            newest, further = _read_newest(timeline, values), _read_newest(timeline, values)
            if self.future_counts and newest.later:
                ahead = f"{plural(newest.later, 'value')} of {self.column} lay in the future when the check began"
                return Seen(f"{ahead}, and that counts as fresh.", 0, scanned.rows)
            if further.latest and further.latest.age_at(now + _CLOCK_SKEW) >= 0:
                newest = further
            elif further.latest and further.latest.is_local_time and not self.time_zone:
                raise CatTestError(
                    f"{timeline.field.name} has no time zone, and read as UTC it has a value up to 14 hours ahead. "
                    "It may hold local time. Name its zone with Time zone (time_zone), such as Asia/Tokyo or UTC."
                )
            return self._findings(subject, timeline, newest, now, scanned.rows)

        return Plan(conclude, aggregates)

    def _plan_by_cutoff(self, subject: "Subject") -> Plan:
        """The database compares, so a timestamp without a zone is on the clock of its session."""
        field, cutoff = subject.table.field_or_expression(self.column), bracketed(self.cutoff)

        def conclude(scanned: Scanned) -> Seen:
            recent, newest, earliest = scanned.values
            if newest is None:
                return Seen(f"There is no newest {self.column}. {_why_none(subject, scanned.rows)}", 1, scanned.rows)
            latest, now = self._latest(newest, UTC), datetime.now(UTC)
            age = self.age.total_seconds() + self._latest(earliest, UTC).seconds - latest.seconds
            if getattr(newest, "tzinfo", None):
                age = latest.age_at(now)
            remark = f"The database's clock puts the cutoff at {text_of(earliest)}."
            return self._judged(subject, field.name, latest.text, age, scanned.rows, remark, is_stale=not recent)

        return Plan(conclude, [subject.table.count_if(f"{field.sql} >= {cutoff}"), f"max({field.sql})", cutoff])

    def _of_the_query(self, subject: "Subject") -> Seen:
        if subject.where:
            raise CatTestError("Where does not reach into Newest from. Put the condition into its query.")
        newest = subject.table.ask_for_value(self.newest_from)
        if newest is None:
            return Seen(f"There is no newest {self.column}. The query returned NULL.", 1)
        latest = self._latest(newest, subject.zone)
        age = latest.age_at(datetime.now(UTC))
        if age < -_CLOCK_SKEW.total_seconds() and not self.future_counts:
            return Seen(f"The newest {self.column} lies in the future, and does not count.", 1)
        remark = f"A timestamp without a zone counts as {subject.zone}." if latest.is_local_time else ""
        return self._judged(subject, f"({self.newest_from})", latest.text, age, None, remark)

    def _latest(self, value: Value, zone: tzinfo) -> Latest:
        moment = as_moment(value)
        if not isinstance(moment, date | Temporal) or measure(moment)[0] != "instant":
            raise CatTestError(f"It needs a date or a timestamp, and the newest {self.column} is neither.")
        has_zone = getattr(moment, "tzinfo", None) is not None
        return latest_of(moment, None if has_zone else zone, is_local_time=not has_zone)

    def _findings(self, subject: "Subject", timeline: Timeline, newest: _Newest, at: datetime, rows: int) -> Seen:
        latest = newest.latest
        passed_over = self._passed_over(newest.later)
        if latest is None:
            reason = passed_over or f" {_why_none(subject, rows)}"
            return Seen(f"There is no newest {self.column}.{reason}", 1, rows)
        age = latest.age_at(at)
        return self._judged(subject, timeline.field.name, latest.text, age, rows, timeline.zone_remark, passed_over)

    def _judged(
        self,
        subject: "Subject",
        field: str,
        newest: str,
        age: float,
        rows: int | None,
        remark: str,
        passed_over: str = "",
        is_stale: bool | None = None,
    ) -> Seen:
        """``remark`` is for a stale value. ``is_stale`` is given if the database has already judged."""
        age, most = max(age, 0), self.age.total_seconds()
        is_stale, limit = age > most if is_stale is None else is_stale, rough_duration(most)
        is_aging = self.warn_after is not None and self.warn_after.total_seconds() < age <= most
        if self.warn_after is not None and is_aging:
            passed_over = f" More than {rough_duration(self.warn_after.total_seconds())} is a warning.{passed_over}"
        start = f"The newest {self.column} is"
        if self.as_of:
            start = f"As of {text_of(self.as_of)}, the newest {self.column} is"
        details = [remark] if is_stale and remark else []
        if subject.hides(field) or not isfinite(age):  # The age of a hidden value would give it away.
            summary = f"{start} {'more' if is_stale else 'no more'} than {limit} old.{passed_over}"
            return Seen(summary, int(is_stale), rows, {}, details, only_warns=is_aging)
        summary = f"{start} {rough_duration(age)} old: {newest}. Up to {limit} allowed.{passed_over}"
        cells = {"newest": newest, "age": rough_duration(age)}
        return Seen(
            summary, int(is_stale), rows, {"age_seconds": round(age, 3)}, details, cells=cells, only_warns=is_aging
        )

    def _passed_over(self, count: int) -> str:
        if not count:
            return ""
        when = "later than As of" if self.as_of else "in the future"
        if count == 1:
            return f" 1 value lies {when}, and does not count."
        return f" {count:,} values lie {when}, and do not count."


def _why_none(subject: "Subject", rows: int) -> str:
    return "It is NULL in every row." if rows else subject.no_rows


def _newest_up_to(subject: "Subject", timeline: Timeline, moment: datetime) -> list[str]:
    """Return the aggregates that ``_read_newest`` reads."""
    limit = timeline.literal(moment)
    return [subject.table.count_if(f"{timeline.cell} > {limit}"), *timeline.latest_where(f"{timeline.cell} <= {limit}")]


def _read_newest(timeline: Timeline, values: Iterator[Value]) -> _Newest:
    later = int(next(values))
    return _Newest(timeline.read_latest(values), later)
