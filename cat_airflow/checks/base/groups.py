"""A check that is judged for each group of a table's rows, as ``Per`` asks."""

from collections.abc import Mapping, Sequence
from datetime import datetime, tzinfo
from decimal import Decimal
from typing import TYPE_CHECKING, Annotated, TypeVar

import pydantic

from cat_airflow.checks.base.field_types import Names
from cat_airflow.checks.base.lost_groups import GroupMemory
from cat_airflow.checks.table import literals
from cat_airflow.checks.table.plan import Plan, Scanned
from cat_airflow.checks.table.rows import Rows
from cat_airflow.checks.table.timeline import as_moment
from cat_airflow.engines.predicates import INSTANTS, Field
from cat_airflow.message.words import listed
from cat_airflow.reading.values import EXACT, NUMBERS, Row, Value, text_of
from cat_airflow.spec.check_findings.base import Finding, Groups, Key, LostGroup, OffenderSample
from cat_airflow.spec.errors import CatTestError

if TYPE_CHECKING:
    from cat_airflow.checks.table.subject import Subject

Place = TypeVar("Place")
Item = TypeVar("Item")
Per = Annotated[Names, pydantic.Field(description="Judge each group of rows with the same values in these columns.")]


def per_words(per: Sequence[str]) -> str:
    """Return the words that end the claim of a check with ``Per``, such as " per country", or nothing."""
    return f" per {listed(per)}" if per else ""


def key_of(fields: Sequence[Field], values: Row, zone: tzinfo) -> Key:
    """Return the key of the group whose values in these fields start a row."""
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

    def conclude(_: Scanned) -> Groups:
        groups: dict[Key, Finding] = {}
        for row in subject.table.ask_for_groups(subject.rows.grouped(fields, *plan.aggregates or ())):
            rows, *values = row[len(fields) :]
            put(groups, key_of(fields, row, subject.zone), plan.conclude(Scanned(int(rows), tuple(values))))
        memory = GroupMemory(subject, fields, list(groups))
        finding = of_groups(subject, fields, groups | dict.fromkeys(memory.lost, LostGroup(rows=0)), subject.rows)
        memory.keep(is_accepted=subject.accepts(finding))
        return finding

    return Plan(conclude, None)


def of_groups(subject: "Subject", fields: Sequence[Field], groups: Mapping[Key, Finding], rows: Rows) -> Groups:
    """Sum up the findings of the groups of some rows in one, whose sample lists the groups that offend."""
    columns = [field.name for field in fields]
    offending_keys = [key for key, finding in groups.items() if finding.offending]
    offending = {key: groups[key] for key in sorted(offending_keys, key=str)}
    first_group, sample = [], OffenderSample()
    if offending and subject.test.privacy.sample_size:
        first_group = list(map(subject.column_value, columns, next(iter(offending))))
        sample = subject.sampler.of_groups(fields, offending)
    is_withheld = any(each.is_withheld for key in offending for each in map(subject.column_value, columns, key))
    shown = [] if is_withheld else list(offending)[: subject.test.privacy.sample_size]
    by_size = sorted(groups.values(), key=lambda finding: finding.rows or 0)
    return Groups(
        columns=columns,
        groups=len(groups),
        typical_group=by_size[len(by_size) // 2] if by_size else None,
        inconclusive_groups=sum(finding.is_inconclusive for finding in groups.values()),
        offending_groups=offending,
        first_group=first_group,
        rows=sum(finding.rows or 0 for finding in groups.values()),
        offenders=sample,
        has_withheld_keys=is_withheld,
        day=next((finding.judged_day for finding in groups.values()), None),
        sql=_listing(subject, fields, shown, rows) if shown else "",
    )


def _listing(subject: "Subject", fields: Sequence[Field], keys: Sequence[Key], rows: Rows) -> str:
    """Return the query for the rows of some groups, or nothing if one of their values has no exact literal."""
    table, terms = subject.table, []

    def equality(field: Field, text: str | None) -> str:
        if text is None:
            return f"{field.sql} is null"
        field = literals.as_its_values(table, field, [text])
        return f"{table.predicates.comparable(field)} = {literals.read(table, field, [text], subject.zone)[0].sql}"

    try:
        for key in keys:
            terms.append(" and ".join(map(equality, fields, key)))
    except CatTestError:
        return ""
    return rows.where("(" + "\n    or ".join(terms) + ")").listing
