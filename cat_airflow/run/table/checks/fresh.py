"""The check that the newest value of a column is recent."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from math import isfinite
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, Self

import pydantic
from pydantic import PlainValidator

from cat_airflow.message.words import plural, rough_duration
from cat_airflow.reading.values import Value, text_of
from cat_airflow.run.table.check import Offender
from cat_airflow.run.table.field_types import Truth
from cat_airflow.run.table.forms import ByColumn
from cat_airflow.run.table.groups import Per, per_group, per_words
from cat_airflow.run.table.row_check import ColumnCheck
from cat_airflow.run.table.seen import Plan, Scanned, Seen
from cat_airflow.run.table.timeline import Latest, Timeline
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.option_types import WrittenSpan, read_span

if TYPE_CHECKING:
    from cat_airflow.run.table.subject import Subject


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
    options = ("as_of", "time_zone", "per", "warn_after", "future_counts")
    offender = Offender.TABLE

    age: Annotated[timedelta, PlainValidator(_read_age, json_schema_input_type=WrittenSpan)]
    as_of: Annotated[datetime | None, PlainValidator(_read_moment, json_schema_input_type=str)] = pydantic.Field(
        None, description="With Fresh: the moment from which the age is measured. Later values are passed over."
    )
    per: Per = ()
    warn_after: Annotated[timedelta | None, PlainValidator(_read_age, json_schema_input_type=WrittenSpan)] = (
        pydantic.Field(None, description="With Fresh: a lesser age, past which the check is a warning.")
    )
    future_counts: Truth = pydantic.Field(False, description="With Fresh: a value in the future makes it fresh.")

    @pydantic.model_validator(mode="after")
    def _refuse_what_does_not_mix(self) -> Self:
        if (self.warn_after is not None and self.per) or (self.future_counts and self.as_of):
            raise ValueError("Warn after does not go with Per, nor Future counts with As of.")
        return self

    @property
    def claim(self) -> str:
        return f"{self.column} is fresh{per_words(self.per)}"

    def plan(self, subject: "Subject") -> Plan:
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

    def _findings(self, subject: "Subject", timeline: Timeline, newest: _Newest, at: datetime, rows: int) -> Seen:
        latest, most = newest.latest, self.age.total_seconds()
        passed_over = self._passed_over(newest.later)
        if latest is None:
            reason = passed_over or (" It is NULL in every row." if rows else f" {subject.no_rows}")
            return Seen(f"There is no newest {self.column}.{reason}", 1, rows)

        age = max(latest.age_at(at), 0)
        is_stale, limit = age > most, rough_duration(most)
        is_aging = self.warn_after is not None and self.warn_after.total_seconds() < age <= most
        if self.warn_after is not None and is_aging:
            passed_over = f" More than {rough_duration(self.warn_after.total_seconds())} is a warning.{passed_over}"
        start = f"The newest {self.column} is"
        if self.as_of:
            start = f"As of {text_of(self.as_of)}, the newest {self.column} is"
        details = [timeline.zone_remark] if is_stale and timeline.zone_remark else []
        if subject.hides(timeline.field.name) or not isfinite(age):  # The age of a hidden value would give it away.
            summary = f"{start} {'more' if is_stale else 'no more'} than {limit} old.{passed_over}"
            return Seen(summary, int(is_stale), rows, {}, details, only_warns=is_aging)
        summary = f"{start} {rough_duration(age)} old: {latest.text}. Up to {limit} allowed.{passed_over}"
        cells = {"newest": latest.text, "age": rough_duration(age)}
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


def _newest_up_to(subject: "Subject", timeline: Timeline, moment: datetime) -> list[str]:
    """Return the aggregates that ``_read_newest`` reads."""
    limit = timeline.literal(moment)
    return [subject.table.count_if(f"{timeline.cell} > {limit}"), *timeline.latest_where(f"{timeline.cell} <= {limit}")]


def _read_newest(timeline: Timeline, values: Iterator[Value]) -> _Newest:
    later = int(next(values))
    return _Newest(timeline.read_latest(values), later)
