"""``Incremental``: the days of a table that a check of rows must read tonight, and what it then remembers of them."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from itertools import groupby
from math import ceil
from typing import NamedTuple

from pydantic import BaseModel

from cat_airflow.checks.base.table_test import CheckTest
from cat_airflow.checks.table.day_keys import timeline_of_days
from cat_airflow.checks.table.plan import Plan
from cat_airflow.checks.table.rows import Rows
from cat_airflow.checks.table.subject import Subject
from cat_airflow.checks.table.timeline import Timeline
from cat_airflow.runtime.lag import reads_the_clock
from cat_airflow.spec.check_findings.base import DaysRead, Finding
from cat_airflow.spec.digests import digest
from cat_airflow.spec.incremental import OPEN_DAYS
from cat_airflow.spec.spelling import matches

_TOPIC = "incremental"
#: It keeps a filter short. Past it, the shortest spans of days that could be left out are read.
_MOST_SPANS = 100
_DAYS_AT_ONCE = 1100


class Passed(NamedTuple):
    """A day in which a check found no offender."""

    rows: int
    #: The tested day of the run that last read it.
    read_on: date


class _Note(BaseModel, defer_build=True):
    #: A digest of the table, its columns and the check.
    of: str
    #: Each day that has passed with its rows and when it was read. Days are ordinals.
    days: list[tuple[int, int, int]]


@dataclass(frozen=True, eq=False)
class TableDays:
    """The rows of each day of a table, which checks with the same ``Where`` share."""

    timeline: Timeline
    rows: Rows
    counts: Mapping[date, int]
    today: date

    @classmethod
    def of(cls, subject: Subject, by: str) -> "TableDays":
        timeline, today = timeline_of_days(subject.table, by, subject.zone), subject.tested_day
        return cls(timeline, subject.rows, _counts(timeline, subject.rows, today), today)

    def skippable(self, passed: Mapping[date, Passed], recheck: int) -> set[date]:
        """Return the days that have passed and have as many rows, less the last and those whose turn it is."""
        days = sorted(self.counts)
        closed = [day for day in days[:-OPEN_DAYS] if (self.today - day).days >= OPEN_DAYS]
        same = [day for day in closed if day in passed and passed[day].rows == self.counts[day]]
        same.sort(key=lambda day: passed[day].read_on)
        read_today = sum(passed[day].read_on >= self.today for day in same)
        turns = max(ceil(len(same) / recheck) - read_today, 0)
        return {day for day in same[turns:] if (self.today - passed[day].read_on).days < recheck}

    def all_rows(self) -> int:
        """Count the rows of all days, and those of none. An index finds the few that lack a day or lie ahead."""
        table, others = self.rows.table, self.rows.where(self.timeline.outside([(min(self.counts), self.today)]))
        return sum(self.counts.values()) + int(table.ask(others.select([table.dialect.count_all]))[0][0])

    def spans(self, skipped: Collection[date]) -> list[tuple[date, date]]:
        """Return the ends of the runs of these days, between which no other day has rows."""
        runs = [list(run) for is_skipped, run in groupby(sorted(self.counts), skipped.__contains__) if is_skipped]
        return sorted((run[0], run[-1]) for run in sorted(runs, key=len)[-_MOST_SPANS:])


def _counts(timeline: Timeline, rows: Rows, last: date) -> dict[date, int]:
    counts: dict[date, int] = {}
    for start, end in timeline.spans_with_rows(rows, date(1900, 1, 1), last, _DAYS_AT_ONCE):
        counts.update((day, int(count)) for day, (count,) in timeline.by_day(rows, start, end))
    return counts


def obstacle_of(test: CheckTest, subject: Subject) -> str:
    """Say why a row that has passed could offend now though it has not changed, if it could."""
    assert test.incremental
    sql = f"{test.where} {test.incremental.by} {test.check.reads}"
    if not test.check.can_skip_days or test.check.has_among or re.search(r"(?i)\bselect\b", sql):
        return "other rows have a part in its verdict"
    if reads_the_clock(f"{sql} {getattr(test.check, 'rule', '')}"):  # A rule may have a value such as 'today'.
        return "its SQL reads the clock"
    by = [test.incremental.by, *(field.name for field in subject.table.fields_in(test.incremental.by))]
    return "its days are masked" if any(matches(name, test.privacy.masks) for name in by) else ""


class Increment:
    """One check's part in an incremental run."""

    def __init__(self, test: CheckTest, subject: Subject, days: TableDays) -> None:
        assert test.incremental
        self._test, self._whole, self.days = test, subject, days
        table = subject.table
        columns = [(field.name, field.type_name) for field in table.declared_fields]
        place = table.database.place, table.name[-1], test.source.file
        rule = {name: value for name, value in test.check if name != "holidays"}
        self._digest = digest(place, columns, test.where, test.incremental.by, test.check.key, rule)
        note = (subject.state.recall_intact([_TOPIC], _Note) or {}).get(_TOPIC)
        self._passed: dict[date, Passed] = {}
        for day, rows, read_on in note["days"] if note and note["of"] == self._digest else ():
            self._passed[date.fromordinal(day)] = Passed(rows, date.fromordinal(read_on))
        #: The days that it would not read if it were alone.
        self.skippable = days.skippable(self._passed, test.incremental.recheck)
        self._skipped: set[date] = set()
        self._changed = subject.rows

    def narrowed(self, spans: Sequence[tuple[date, date]]) -> Subject:
        """Return the check's subject without the rows that cannot offend if those of these spans have not changed."""
        if not spans:
            return self._whole
        self._skipped = {day for day in self.skippable if any(first <= day <= last for first, last in spans)}
        self._changed = self._whole.rows.where(self.days.timeline.outside(spans))
        return replace(self._whole, unproved=self._test.check.rows_to_judge(self._whole, self._changed))

    def concluded(self, subject: Subject, plan: Plan, finding: Finding) -> tuple[Finding, DaysRead]:
        """Remember the days that have passed, and return the finding as one of all of the table's rows."""
        counts = self.days.counts
        offending = self._offending_days(subject, plan) if finding.offending else set()
        passed = {day: self._passed[day] for day in self._skipped - offending}
        passed |= {day: Passed(counts[day], self.days.today) for day in counts.keys() - self._skipped - offending}
        days = [(day.toordinal(), rows, read_on.toordinal()) for day, (rows, read_on) in sorted(passed.items())]
        subject.state.keep({_TOPIC: {"of": self._digest, "days": days}})

        unread = sum(counts[day] for day in self._skipped)
        read = (finding.rows or 0) if subject.rows == self._changed else self.days.all_rows() - unread
        return replace(finding, rows=read + unread), DaysRead(len(counts) - len(self._skipped), len(counts), read)

    def _offending_days(self, subject: Subject, plan: Plan) -> set[date]:
        assert plan.offence
        table, flag = subject.table, f"case when ({plan.offence()}\n) then 1 else 0 end as cat_offends"
        flagged = table.with_rows(subject.rows.select([*(field.sql for field in table.fields), flag]))
        return set(_counts(self.days.timeline, Rows(flagged, ("cat_offends = 1",)), self.days.today))
