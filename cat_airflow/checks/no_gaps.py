"""The check that no day, or no whole number, is missing from a column."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import date, timedelta
from itertools import islice, pairwise
from typing import TYPE_CHECKING

from cat_airflow.checks.base.check import Offender
from cat_airflow.checks.base.forms import EachColumn
from cat_airflow.checks.base.row_check import ColumnCheck
from cat_airflow.checks.table.plan import Plan, Scanned
from cat_airflow.checks.table.timeline import Timeline
from cat_airflow.engines.dialect import TypeKind
from cat_airflow.engines.predicates import NUMBERS, Field
from cat_airflow.message.words import plural
from cat_airflow.reading.values import DAY
from cat_airflow.spec.check_findings.base import OffenderSample
from cat_airflow.spec.check_findings.rows import Gaps
from cat_airflow.spec.errors import CatTestError

if TYPE_CHECKING:
    from cat_airflow.checks.table.subject import Subject

_MOST_YEARS, _DAYS_AT_ONCE = 100, 256
#: The first and the last of some numbers in a row that are missing.
_Gap = tuple[int, int]


class NoGaps(ColumnCheck):
    """Each of these columns has every day, or every whole number, between its lowest and its highest."""

    key = "No gaps"
    form = EachColumn()
    offender = Offender.TABLE

    @property
    def claim(self) -> str:
        return f"{self.column} has no gaps"

    @property
    def needs_rows(self) -> bool:
        return True

    def plan(self, subject: "Subject") -> Plan:
        field = subject.table.field_or_expression(self.column)
        if field.kind is TypeKind.INTEGER:
            return self._plan_numbers(subject, field)
        if field.kind in NUMBERS:
            raise CatTestError(f"It needs days or whole numbers, and {field.name} is of type {field.type_name}.")
        return self._plan_days(subject, Timeline(subject.table, self.column, subject.zone))

    def _plan_numbers(self, subject: "Subject", field: Field) -> Plan:
        """Plan to count the missing numbers in the scan. The values are read only as far as a sample needs."""
        table = subject.table
        in_order = f"{subject.rows.filled([field]).grouped([field])}\norder by 1"

        def conclude(scanned: Scanned) -> Gaps:
            lowest, highest, distinct, unreadable = scanned.values
            if unreadable:
                raise CatTestError(f"In {plural(int(unreadable), 'row')}, {field.name} is not a whole number.")
            wanted = int(highest) - int(lowest) + 1 if distinct else 0
            gaps: list[_Gap] = []
            if wanted > distinct and not subject.hides(field.name):
                with table.session.read([table.query(in_order)]) as (rows,):
                    gaps = list(islice(_gaps(int(row[0]) for row in rows.decoded()), subject.test.privacy.sample_size))
            finding = _finding(subject, field, "number", wanted, int(distinct), scanned.rows, gaps)
            if not gaps:
                return finding
            before, after = (table.predicates.literal(end, field) for end in (gaps[0][0] - 1, gaps[0][1] + 1))
            return replace(finding, sql=subject.rows.where(f"{field.sql} in ({before}, {after})").listing)

        is_no_number = table.predicates.unreadable(field) or "1 = 0"
        if not table.dialect.enforces_types:
            is_no_number += f" or {field.sql} <> cast({field.sql} as integer)"
        ends = f"min({field.sql})", f"max({field.sql})"
        return Plan(conclude, [*ends, table.predicates.count_distinct.format(field.sql), table.count_if(is_no_number)])

    def _plan_days(self, subject: "Subject", timeline: Timeline) -> Plan:
        def conclude(scanned: Scanned) -> Gaps:
            unreadable, *ends = scanned.values
            timeline.refuse_unreadable(unreadable)
            days = [] if None in ends else list(_days_with_rows(subject, timeline, *map(timeline.seconds_of, ends)))
            wanted = days[-1] - days[0] + 1 if days else 0
            gaps = list(_gaps(days))
            finding = _finding(subject, timeline.field, "day", wanted, len(days), scanned.rows, gaps)
            if not gaps:
                return finding
            before, after = date.fromordinal(gaps[0][0] - 1), date.fromordinal(gaps[0][1] + 1)
            return replace(finding, sql=timeline.within(subject.rows, before, after).listing)

        return Plan(conclude, [timeline.count_unreadable, f"min({timeline.cell})", f"max({timeline.cell})"])


def _days_with_rows(subject: "Subject", timeline: Timeline, earliest: float, latest: float) -> Iterator[int]:
    """Yield the ordinal of each day that has rows, between two moments.

    In the check's zone, a moment may lie on the day before or after its day in UTC, so those days are read too.
    """
    if not (latest - earliest < _MOST_YEARS * 366 * DAY and 3 * DAY < earliest < (date.max.toordinal() - 40_000) * DAY):
        raise CatTestError(f"{timeline.field.name} spans more than the limit of {_MOST_YEARS} years. Give it a Where.")
    last = int(latest // DAY) + 1
    for start in range(int(earliest // DAY) - 1, last + 1, _DAYS_AT_ONCE):
        first = date.fromordinal(start)
        counts = timeline.rows_by_day(subject.rows, first, first + timedelta(min(_DAYS_AT_ONCE - 1, last - start)))
        yield from (day.toordinal() for day, rows in counts.items() if rows)


def _gaps(in_order: Iterable[int]) -> Iterator[_Gap]:
    return ((before + 1, after - 1) for before, after in pairwise(in_order) if after > before + 1)


def _finding(subject: "Subject", field: Field, unit: str, wanted: int, there: int, rows: int, gaps: list[_Gap]) -> Gaps:
    """Return the finding that a column has ``there`` of the ``wanted`` days or numbers, with its gaps as the sample."""
    sample = OffenderSample()
    if wanted != there and not subject.hides(field.name):
        name = date.fromordinal if unit == "day" else int
        cells = [(name(first), name(last), last - first + 1) for first, last in gaps]
        sample = subject.sampler.of_named(["from", "to", "missing"], 0, cells)
    return Gaps(field.name, unit, wanted, there, rows=rows, offenders=sample)
