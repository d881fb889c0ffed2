"""The check that the newest value of a column is recent."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta, tzinfo
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, Self

import pydantic
from pydantic import PlainValidator

from cat_airflow.checks.base.check import Offender
from cat_airflow.checks.base.field_types import Name, Truth
from cat_airflow.checks.base.forms import ByColumn
from cat_airflow.checks.base.groups import Per, per_group, per_words
from cat_airflow.checks.base.row_check import ColumnCheck
from cat_airflow.checks.table.plan import Plan, Scanned, Shortcut
from cat_airflow.checks.table.rows import bracketed
from cat_airflow.checks.table.timeline import Latest, Timeline, as_moment, latest_of
from cat_airflow.reading.values import Temporal, Value, measure, text_of
from cat_airflow.spec.check_findings.base import Finding
from cat_airflow.spec.check_findings.freshness import (
    AssumedZone,
    Cutoff,
    Freshness,
    FutureValues,
    NewestValue,
    NoNewestValue,
)
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.option_types import WrittenSpan, read_span
from cat_airflow.spec.spelling import spelled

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
    options = ("as_of", "time_zone", "per", "warn_after", "future_counts", "whole_days", "cutoff", "newest_from")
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
    whole_days: Truth = pydantic.Field(False, description="With Fresh: the age of a date counts from its day's end.")
    cutoff: Name = pydantic.Field(
        "", description="With Fresh: SQL for the moment that lies the age before now, to go by the database's clock."
    )
    newest_from: Name = pydantic.Field("", description="With Fresh: a query that gives the newest value.")

    @pydantic.model_validator(mode="after")
    def _refuse_what_does_not_mix(self) -> Self:
        if self.warn_after is not None and self.per:
            raise ValueError("Warn after does not go with Per.")
        if self.whole_days and (self.cutoff or self.newest_from):
            raise ValueError("Whole days does not go with Cutoff or Newest from.")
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
            field = subject.table.field_or_expression(self.column)
            plan, order = self._plan_by_cutoff(subject), field.sql
        else:
            timeline = Timeline(subject.table, self.column, subject.zone)
            as_of = self._as_of_in(subject.zone)
            plan = self._plan_as_of(subject, timeline, as_of) if as_of else self._plan_now(subject, timeline)
            field, order = timeline.field, timeline.cell
        newest_first = f"{subject.rows.filled([field]).listing}\norder by {order} desc"

        def conclude(scanned: Scanned) -> Finding:
            finding = plan.conclude(scanned)
            return replace(finding, sql=newest_first) if isinstance(finding, NewestValue) else finding

        return per_group(subject, self.per, Plan(conclude, plan.aggregates))

    def shortcut(self, subject: "Subject") -> Shortcut | None:
        """An index gives the newest value up to now and the later ones, which are all that the plan looks for."""
        table = subject.table
        if self.per or self.cutoff or self.newest_from or not spelled(self.column, table.guarantees.indexed):
            return None
        timeline = Timeline(table, self.column, subject.zone)
        if timeline.field.name not in table.guarantees.indexed:
            return None

        def conclude(rows: int | None) -> Finding | None:
            cell, limit = timeline.cell, timeline.literal(self._as_of_in(subject.zone) or datetime.now(UTC))
            newest = subject.rows.where(f"{cell} <= {limit}").select([f"max({cell}) as {cell}"])
            later = subject.rows.where(f"{cell} > {limit}").select([cell])
            plan = self.plan(subject)
            cells = ", ".join(f"{each} as cat_{at}" for at, each in enumerate(plan.aggregates or ()))
            (values,) = table.ask(f"select {cells} from ({newest}\nunion all {later}) cat_newest")
            finding = replace(plan.conclude(Scanned(0, values)), rows=rows)
            # An alert needs the number of rows, to tell when the table has lost them all.
            return None if finding.offending or finding.is_past_warning_limit else finding

        return Shortcut(conclude)

    def _as_of_in(self, zone: tzinfo) -> datetime | None:
        return self.as_of.replace(tzinfo=self.as_of.tzinfo or zone) if self.as_of else None

    def _plan_as_of(self, subject: "Subject", timeline: Timeline, moment: datetime) -> Plan:
        def conclude(scanned: Scanned) -> Freshness:
            values = iter(scanned.values)
            timeline.refuse_unreadable(next(values))
            newest = _read_newest(timeline, values)
            if self.future_counts and newest.later:
                return FutureValues(column=self.column, as_of=self.as_of, later=newest.later, rows=scanned.rows)
            return self._finding(subject, timeline, newest, moment, scanned.rows)

        return Plan(conclude, [timeline.count_unreadable, *_newest_up_to(subject, timeline, moment)])

    def _plan_now(self, subject: "Subject", timeline: Timeline) -> Plan:
        """Plan to find the newest value up to now, and up to some hours later.

        The second finds rows that arrive before the scan starts, and values that are local times ahead of UTC.
        """
        limit = datetime.now(UTC) + _CLOCK_SKEW
        aggregates = [
            timeline.count_unreadable,
            *_newest_up_to(subject, timeline, limit),
            *_newest_up_to(subject, timeline, limit + _FURTHEST_ZONE),
        ]

        def conclude(scanned: Scanned) -> Freshness:
            now, values = datetime.now(UTC), iter(scanned.values)
            timeline.refuse_unreadable(next(values))
            newest, further = _read_newest(timeline, values), _read_newest(timeline, values)
            if self.future_counts and newest.later:
                return FutureValues(column=self.column, later=newest.later, rows=scanned.rows)
            if further.latest and further.latest.age_at(now + _CLOCK_SKEW) >= 0:
                newest = further
            elif further.latest and further.latest.is_local_time and not self.time_zone:
                raise CatTestError(
                    f"{timeline.field.name} has no time zone, and read as UTC it has a value up to 14 hours ahead. "
                    "It may hold local time. Name its zone with Time zone (time_zone), such as Asia/Tokyo or UTC."
                )
            return self._finding(subject, timeline, newest, now, scanned.rows)

        return Plan(conclude, aggregates)

    def _plan_by_cutoff(self, subject: "Subject") -> Plan:
        """Plan to let the database compare with the cutoff. A timestamp without a zone is on its session's clock."""
        field, cutoff = subject.table.field_or_expression(self.column), bracketed(self.cutoff)

        def conclude(scanned: Scanned) -> Freshness:
            recent, newest, earliest = scanned.values
            if newest is None:
                return NoNewestValue(column=self.column, rows=scanned.rows)
            latest, now = self._latest(newest, UTC), datetime.now(UTC)
            age = self.age.total_seconds() + self._latest(earliest, UTC).seconds - latest.seconds
            if getattr(newest, "tzinfo", None):
                age = latest.age_at(now)
            return NewestValue(
                column=self.column,
                newest=latest.text,
                age=max(age, 0),
                limit=self.age,
                is_withheld=subject.hides(field.name),
                cutoff=Cutoff(text_of(earliest), int(recent or 0)),
                rows=scanned.rows,
            )

        return Plan(conclude, [subject.table.count_if(f"{field.sql} >= {cutoff}"), f"max({field.sql})", cutoff])

    def _of_the_query(self, subject: "Subject") -> Freshness:
        if subject.where:
            raise CatTestError("Where does not reach into Newest from. Put the condition into its query.")
        newest = subject.table.ask_for_value(self.newest_from)
        if newest is None:
            return NoNewestValue(column=self.column, is_from_query=True)
        latest = self._latest(newest, subject.zone)
        age = latest.age_at(datetime.now(UTC))
        if age < -_CLOCK_SKEW.total_seconds() and not self.future_counts:
            return NoNewestValue(column=self.column, later=1, is_from_query=True)
        return NewestValue(
            column=self.column,
            newest=latest.text,
            age=max(age, 0),
            limit=self.age,
            warn_after=self.warn_after,
            is_withheld=subject.hides(f"({self.newest_from})"),
            assumed_zone=AssumedZone(str(subject.zone)) if latest.is_local_time else None,
            is_from_query=True,
        )

    def _latest(self, value: Value, zone: tzinfo) -> Latest:
        moment = as_moment(value)
        if not isinstance(moment, date | Temporal) or measure(moment)[0] != "instant":
            raise CatTestError(f"It needs a date or a timestamp, and the newest {self.column} is neither.")
        has_zone = getattr(moment, "tzinfo", None) is not None
        return latest_of(moment, None if has_zone else zone, is_local_time=not has_zone)

    def _finding(self, subject: "Subject", timeline: Timeline, newest: _Newest, at: datetime, rows: int) -> Freshness:
        """Return the finding of the newest value that the scan found, with its age at the moment ``at``."""
        if newest.latest is None:
            return NoNewestValue(column=self.column, as_of=self.as_of, later=newest.later, rows=rows)
        zone, age = timeline.assumed_zone, newest.latest.age_at(at)
        if self.whole_days and zone and zone.is_of_dates:
            zone, age = zone._replace(is_end_of_day=True), age - timedelta(1, microseconds=-1).total_seconds()
        return NewestValue(
            column=self.column,
            newest=newest.latest.text,
            age=max(age, 0),
            limit=self.age,
            warn_after=self.warn_after,
            as_of=self.as_of,
            later=newest.later,
            is_withheld=subject.hides(timeline.field.name),
            assumed_zone=zone,
            rows=rows,
        )


def _newest_up_to(subject: "Subject", timeline: Timeline, moment: datetime) -> list[str]:
    """Return the aggregates that ``_read_newest`` reads."""
    limit = timeline.literal(moment)
    return [subject.table.count_if(f"{timeline.cell} > {limit}"), *timeline.latest_where(f"{timeline.cell} <= {limit}")]


def _read_newest(timeline: Timeline, values: Iterator[Value]) -> _Newest:
    later = int(next(values))
    return _Newest(timeline.read_latest(values), later)
