"""A check that is judged for each group of a table's rows, as ``Per`` asks."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timedelta, tzinfo
from decimal import Decimal
from typing import TYPE_CHECKING, Annotated, TypeVar

import pydantic

from cat_airflow.checks.base.check import listed
from cat_airflow.checks.base.field_types import Names
from cat_airflow.checks.baseline.band import PAST_DAYS
from cat_airflow.checks.table.plan import Plan, Scanned, Seen
from cat_airflow.checks.table.timeline import as_moment
from cat_airflow.engines.predicates import INSTANTS, Field
from cat_airflow.message.words import plural
from cat_airflow.reading.values import EXACT, NUMBERS, Row, Value, text_of
from cat_airflow.spec.errors import CatTestError

if TYPE_CHECKING:
    from cat_airflow.checks.table.subject import Subject

#: A group's values, as text that is the same from every engine.
Key = tuple[str | None, ...]
Place = TypeVar("Place")
Item = TypeVar("Item")
Per = Annotated[Names, pydantic.Field(description="Judge each group of rows with the same values in these columns.")]

#: A group is usually there if it was in so many runs at least, and in this part of all that are remembered.
_FEWEST_RUNS, _USUALLY = 3, 0.8
_MOST_REMEMBERED = 1000


def per_words(per: Sequence[str]) -> str:
    """Return what a claim ends with."""
    return f" per {listed(per)}" if per else ""


def key_of(fields: Sequence[Field], values: Row, zone: tzinfo) -> Key:
    return tuple(_as_text(field, value, zone) for field, value in zip(fields, values, strict=False))


def put(groups: dict[Place, Item], place: Place, item: Item) -> None:
    """Keep what belongs to a group. Only a column without a type can give two groups that read the same."""
    if place in groups:
        raise CatTestError("Two groups differ only in their type, as 1 and '1' do. Give the column of Per one type.")
    groups[place] = item


def _as_text(field: Field, value: Value, zone: tzinfo) -> str | None:
    if value is None:
        return None
    if type(value) in NUMBERS:
        return text_of(EXACT.normalize(EXACT.add(Decimal(value), 0)))
    value = as_moment(value) if field.kind in INSTANTS else value
    if isinstance(value, datetime):
        local = value.astimezone(zone) if value.tzinfo else value
        # Only its offset tells a time that the clock shows for the second time.
        return str(local if local.fold else local.replace(tzinfo=None)).removesuffix(" 00:00:00")
    return text_of(value)


def per_group(subject: "Subject", per: Sequence[str], plan: Plan) -> Plan:
    """Return a plan that does for each group what this one does for the table. With no ``per`` it is this one."""
    if not per:
        return plan
    fields = list(map(subject.table.field, per))

    def conclude(_: Scanned) -> Seen:
        groups: dict[Key, Seen] = {}
        for row in subject.table.ask_for_groups(subject.rows.grouped(fields, *plan.aggregates or ())):
            rows, *values = row[len(fields) :]
            put(groups, key_of(fields, row, subject.zone), plan.conclude(Scanned(int(rows), tuple(values))))
        for key in _lost(subject, fields, list(groups)):
            groups[key] = Seen("It has no rows, and usually has some.", 1, 0)
        return of_groups(subject, fields, groups)

    return Plan(conclude, None)


def _lost(subject: "Subject", fields: Sequence[Field], keys: Sequence[Key]) -> Iterator[Key]:
    """Yield the groups that the history has usually seen, and that are not among these."""
    if len(keys) > _MOST_REMEMBERED or any(subject.hides(field.name) for field in fields):
        return
    day, past = subject.tested_day, subject.test.state
    runs = past.recall_intact([str(day - timedelta(ago)) for ago in range(1, PAST_DAYS + 1)], list[Key]) or {}
    past.keep({str(day): keys})
    seen = Counter(tuple(key) for run in runs.values() for key in run if len(key) == len(fields))
    for key in seen.keys() - set(keys):
        if seen[key] >= max(_FEWEST_RUNS, _USUALLY * len(runs)):
            yield key


def of_groups(subject: "Subject", fields: Sequence[Field], groups: Mapping[Key, Seen]) -> Seen:
    """Sum up what was seen in each group. The sample lists those that offend."""
    by, rows = listed([field.name for field in fields]), sum(seen.rows or 0 for seen in groups.values())
    if not groups:
        return Seen(f"There is no group by {by}. {subject.no_rows}", 1, 0)
    offending = sorted((key for key, seen in groups.items() if seen.offending), key=str)
    measurements = {"groups": len(groups), "offending_groups": len(offending)}
    if not offending and (unjudged := sum(seen.lacks_past for seen in groups.values())):
        summary = f"{unjudged:,} of {plural(len(groups), 'group')} by {by} cannot be judged. Each needs 3 earlier days."
        return Seen(summary, 0, rows, measurements, lacks_past=True)
    if not offending:
        return Seen(f"{plural(len(groups), 'group')} by {by} checked, and none breaks the rule.", 0, rows, measurements)

    summary = f"{len(offending):,} of {plural(len(groups), 'group')} by {by} {_breaks(len(offending))} the rule."
    if not subject.test.privacy.sample_size:
        return Seen(summary, 1, rows, measurements, extent=len(offending))
    first = groups[offending[0]]
    summary += f" For {_described(subject, fields, offending[0])}: {first.summary}"
    headers = list(dict.fromkeys(name for key in offending for name in groups[key].cells))
    cells = ((*key, *(groups[key].cells.get(name) for name in headers), groups[key].rows or 0) for key in offending)
    shown = subject.sampler.of_named([*(field.name for field in fields), *headers, "rows"], len(fields), cells)
    return Seen(summary, 1, rows, measurements, first.details, shown, extent=len(offending))


def _breaks(count: int) -> str:
    return "breaks" if count == 1 else "break"


def _described(subject: "Subject", fields: Sequence[Field], key: Key) -> str:
    return " and ".join(subject.equality(field.name, value) for field, value in zip(fields, key, strict=True))
