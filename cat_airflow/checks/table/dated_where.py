"""The parts of a ``Where`` that choose days, which a check by days must not hold the earlier days to."""

import re
from collections.abc import Sequence
from datetime import date
from typing import TYPE_CHECKING, NamedTuple

from cat_airflow.checks.table.rows import Rows, bracketed
from cat_airflow.checks.table.state import without_dates
from cat_airflow.checks.table.timeline import Timeline
from cat_airflow.checks.table.where import Part, parts_of
from cat_airflow.engines.predicates import INSTANTS
from cat_airflow.spec.errors import CatTestError

if TYPE_CHECKING:
    from cat_airflow.checks.table.table import Table

_NAME_OF_A_PERIOD = re.compile(
    r"(.*_)?(y|yr|yyyy|m|mm|d|dd|ds|dt|(date|day|week|month|quarter|year|period)(key|id)?)(_.*)?"
)


def parts_in(table: "Table", where: str) -> list[Part]:
    return parts_of(where, [field.name for field in table.fields], table.dialect.name)


def rows_of(table: "Table", parts: Sequence[Part]) -> Rows:
    return Rows(table, tuple(bracketed(part.text) for part in parts))


def _columns_of_days(table: "Table", timeline: Timeline) -> set[str]:
    """Return the names, in lower case, of the column of days or of those that its SQL makes the day of."""
    name = timeline.field.name
    if any(field.name == name for field in table.fields):
        return {name.casefold()}
    columns = {column for part in parts_in(table, name) for column in part.columns}
    return columns if len(columns) == 1 else columns & _columns_of_time(table)


def _is_of_time(table: "Table", part: Part, own: set[str]) -> bool:
    """Tell whether a condition seems to be on dates or on keys for them alone. ``own`` are columns that surely are."""
    if part.columns <= own | {field.name.casefold() for field in table.fields if field.kind in INSTANTS}:
        return bool(part.columns)
    if len(part.columns - own) == 1 and not own & part.columns and without_dates(part.text) != part.text:
        return True
    return part.columns <= own | _columns_of_time(table) and bool(re.search(r"\d|\(|current_", part.text.lower()))


def sorted_parts(table: "Table", where: str, timeline: Timeline) -> tuple[list[Part], list[Part], list[Part]]:
    """Return the parts of a Where that are on the column of days, those on other dates, and the rest."""
    parts, own = parts_in(table, where), _columns_of_days(table, timeline)
    on_days = [part for part in parts if own & part.columns]
    if not all(_is_of_time(table, part, own) for part in on_days):
        by = timeline.field.name
        raise CatTestError(
            f"A part of Where names {by} together with other columns, so it does not fit the earlier days. "
            f"Join the condition on {by} to the rest by AND."
        )
    dated = [part for part in parts if part not in on_days and _is_of_time(table, part, own)]
    return on_days, dated, [part for part in parts if part not in on_days and part not in dated]


def without_choice_of_days(table: "Table", where: str, timeline: Timeline) -> tuple[Rows, str]:
    """Return the rows of a Where less all that could move with the run, and the columns that those parts name."""
    on_days, dated, timeless = sorted_parts(table, where, timeline)
    lasting = [part for part in dated if re.fullmatch(r"\S+\s+is\s+(not\s+)?null", part.text, re.IGNORECASE)]
    left_out = [part for part in [*on_days, *dated] if part not in lasting]
    return rows_of(table, [*timeless, *lasting]), columns_named(table, left_out)


def columns_named(table: "Table", parts: Sequence[Part]) -> str:
    """Return the columns that stand in some parts, for a sentence."""
    named = {column for part in parts for column in part.columns}
    return " or ".join(field.name for field in table.fields if field.name.casefold() in named)


def _columns_of_time(table: "Table") -> set[str]:
    names = {field.name.casefold(): field.kind for field in table.fields}
    return {name for name, kind in names.items() if kind in INSTANTS or _NAME_OF_A_PERIOD.fullmatch(name)}


class Reach(NamedTuple):
    """Which rows of some days are left by some conditions."""

    #: The first day that has any row left, or else the last of the days.
    start: date
    hides_earlier_days: bool
    leaves_the_last_day_whole: bool

    @property
    def only_hides_the_past(self) -> bool:
        return self.hides_earlier_days and self.leaves_the_last_day_whole


def reach_of(parts: Sequence[Part], timeline: Timeline, rows: Rows, first: date, last: date) -> Reach:
    meeting = rows.table.count_if(rows_of(rows.table, parts).condition)
    counts = dict(timeline.by_day(rows, first, last, (), [meeting]))
    start = min((day for day, (_, left) in counts.items() if left), default=last)
    every, left = counts.get(last, (0, 0))
    return Reach(start, min(counts, default=last) < start, every == left)


def hidden_past(timeline: Timeline) -> CatTestError:
    return CatTestError(
        f"Where has a condition on another date than {timeline.field.name}, which hides the earlier days. "
        "Make that column the By, or give the check a Where of its own."
    )
