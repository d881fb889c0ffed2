"""Measure the days of a table. With a history, a day is measured again only if its rows have changed."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import date
from functools import cached_property

from pydantic import BaseModel

from cat_airflow.checks.anomalies import measuring
from cat_airflow.checks.anomalies.profiles import SAMPLE_ROWS, DayProfile
from cat_airflow.checks.anomalies.sampling import cell_of, samples_of
from cat_airflow.checks.baseline.window import Window
from cat_airflow.checks.table.hashing import row_hash
from cat_airflow.checks.table.subject import Subject
from cat_airflow.checks.table.timeline import days_between
from cat_airflow.engines.dialect import TypeKind
from cat_airflow.engines.predicates import Field, InexactError
from cat_airflow.spec.digests import digest
from cat_airflow.spec.in_parts import in_parts
from cat_airflow.spec.incremental import OPEN_DAYS

#: It keeps a query of aggregates under every engine's limit of selected columns.
_COLUMNS_AT_ONCE = 120
#: It changes with any change in how a day is measured, so that no profile of another release is used.
_METHOD = 3


class _Note(BaseModel, defer_build=True):
    """A day as the history keeps it. Those of 0.3 have no profile that is of use."""

    #: A digest of the day's rows, and of what was measured.
    of: str
    profile: DayProfile | None = None
    #: A digest of which rows were measured how, and the tested day of the last run that wrote this.
    basis: str = ""
    hashed_on: date | None = None


class Profiler:
    """Measures these fields of a window's rows."""

    def __init__(self, subject: Subject, window: Window, fields: Sequence[Field]) -> None:
        self._subject, self._window, self._table = subject, window, subject.table
        self.fields = [each for each in fields if each.name != window.timeline.field.name]
        self._readable = {each.name for each in self.fields if cell_of(self._table, each)}

    def days(self, first: date, last: date) -> dict[date, DayProfile]:
        """Return every day from the first to the last."""
        every = days_between(first, last)
        notes = self._recalled(every) if self._fingerprint else {}
        days = self._not_due(notes, first, last)
        counts, digests = self._hashed([day for day in every if day not in days], is_all=not days)
        same = {day: notes[day].profile for day in digests.keys() & notes.keys() if notes[day].of == digests[day]}
        measured = self._measure({day: rows for day, rows in counts.items() if day not in same})
        fresh = (same | measured) if self._subject.incremental else measured
        kept = {}
        for day in fresh.keys() & digests.keys():
            note = _Note(of=digests[day], profile=fresh[day], basis=self._basis, hashed_on=self._window.day)
            kept[str(day)] = note.model_dump(mode="json")
        self._subject.state.keep(kept)
        return {day: days.get(day) or same.get(day) or measured.get(day) or DayProfile() for day in every}

    def _not_due(self, notes: Mapping[date, _Note], first: date, last: date) -> dict[date, DayProfile]:
        """Under ``Incremental``: return the profiles of closed days that have as many rows, until it is their turn."""
        window, incremental, days = self._window, self._subject.incremental, {}
        if not (incremental and notes):
            return {}
        for day, rows in window.timeline.rows_by_day(window.rows, first, last).items():
            note, age = notes.get(day), (window.day - day).days
            if note and note.profile and note.hashed_on and (note.profile.rows, note.basis) == (rows, self._basis):
                is_due = not age % incremental.recheck or (window.day - note.hashed_on).days >= incremental.recheck
                if age >= OPEN_DAYS and not is_due:
                    days[day] = note.profile
        return days

    def _hashed(self, days: Sequence[date], *, is_all: bool) -> tuple[dict[date, int], dict[date, str]]:
        """Return the rows of each of these days that has any, and the digest of those that can be hashed."""
        window, counts, digests = self._window, {}, {}
        if is_all:  # Only this refuses a value that is no day.
            found = window.timeline.by_day(window.rows, days[0], days[-1], (), self._fingerprint)
        else:
            found = window.by_day(days, self._fingerprint)
        for day, (rows, *hashes) in found:
            counts[day] = int(rows)
            if hashes and None not in hashes:
                digests[day] = digest(_METHOD, self.fields, str(self._subject.zone), int(rows), *map(int, hashes))
        return counts, digests

    @cached_property
    def _basis(self) -> str:
        """What must be the same for a day to be taken on trust: what is measured, and of which rows."""
        place = self._table.database.place, self._table.name[-1], self._subject.source.file
        return digest(_METHOD, self.fields, place, self._window.rows.conditions)

    @cached_property
    def _fingerprint(self) -> list[str]:
        """The aggregate that changes with any of a day's rows. There is none if no profile could be kept."""
        if not self._subject.state.is_kept or self._subject.test.privacy.hides_data:
            return []
        fields = [each for each in self.fields if each.name in self._readable]
        if self._window.timeline.field.kind is TypeKind.TIMESTAMP or not fields:
            fields.append(self._window.timeline.field)
        filled = [f"count({each.sql})" for each in self.fields if each.name not in self._readable]
        hashes = row_hash(self._table, fields, _METHOD)
        return [self._table.dialect.hash_sum.format(hashes), *filled] if hashes else []

    def _recalled(self, days: Sequence[date]) -> dict[date, _Note]:
        notes = self._subject.state.recall_intact(list(map(str, days)), _Note) or {}
        return {date.fromisoformat(topic): _Note(**note) for topic, note in notes.items() if note.get("profile")}

    def _measure(self, counts: Mapping[date, int]) -> dict[date, DayProfile]:
        days = {}
        for day, repeated, moments, columns in samples_of(self._window, self.fields, counts):
            days[day] = DayProfile(rows=counts[day], sampled=len(moments.array), repeated=repeated)
            if self._window.timeline.field.kind is TypeKind.TIMESTAMP:
                days[day].hours = measuring.hours_of(moments, self._subject.zone)
            for field, cells in zip(self.fields, columns, strict=True):
                has_values = field.name in self._readable
                days[day].columns[field.name] = measuring.profile_of(field, cells, day, has_values=has_values)
        if large := {day: profile for day, profile in days.items() if profile.rows > SAMPLE_ROWS}:
            for fields in in_parts(self.fields, _COLUMNS_AT_ONCE):
                self._count_exactly(fields, large)
        return days

    def _count_exactly(self, fields: Sequence[Field], days: Mapping[date, DayProfile]) -> None:
        """Count the NULLs and the different values among all rows of the days that were sampled."""
        table, aggregates = self._table, []
        for field in fields:
            distinct = "0"
            has_many = any(profile.columns[field.name].values is None for profile in days.values())
            if has_many and table.may_hold(field, TypeKind.TEXT, TypeKind.INTEGER, TypeKind.UUID):
                with suppress(InexactError):
                    distinct = table.predicates.count_distinct.format(table.predicates.grouping(field)[0])
            aggregates += [table.count_if(f"{field.sql} is not null"), distinct]
        for day, (rows, *counts) in self._window.by_day(days, aggregates):
            for field, filled, values in zip(fields, counts[::2], counts[1::2], strict=True):
                profile = days[day].columns[field.name]
                exact = measuring.of_counts(int(rows), int(filled), int(values) if profile.values is None else 0)
                profile.readings |= {metric.name: reading for metric, reading in exact}
