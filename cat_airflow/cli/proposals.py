"""The checks that a table's catalog promises, and those that its rows bear out."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from functools import partial
from typing import Any, NamedTuple

from cat_airflow.checks.table.plan import Scanned
from cat_airflow.checks.table.rows import Rows
from cat_airflow.checks.table.scan import is_outage, scan
from cat_airflow.checks.table.table import Table
from cat_airflow.checks.table.timeline import Timeline, as_moment
from cat_airflow.engines.catalog import Key, KeyKind, TableColumn
from cat_airflow.engines.dialect import TypeKind
from cat_airflow.engines.predicates import INSTANTS, NUMBERS, Field, InexactError
from cat_airflow.reading.source import SourceError
from cat_airflow.reading.values import DAY, measure

#: A check as a file would hold it.
Proposal = dict[str, Any]

_MOST_VALUES, _LONGEST_VALUE = 10, 30
#: Fewer rows than this, in all or for each value of a list, bear nothing out.
_ENOUGH_ROWS = 10
#: The ages that are proposed, each if the newest value is no older than so many hours.
_AGES = {"26h": 13, "3d": 48, "10d": 7 * 24}
_NEARLY_ALL = 0.99
#: Words in the names of dates that a row gets anew, and of those that it is born with.
_CHANGES, _ARRIVES = "updat|modif|chang|last|birth", "creat|order|event|^day$|^date$"


class _Profile(NamedTuple):
    field: Field
    filled: int
    #: By the engine's own =, so only a hint.
    distinct: int | None
    #: The lowest of numbers, and the newest of dates.
    extreme: Any


def from_catalog(
    columns: Sequence[TableColumn], keys: Sequence[Key], own_schema: str | None, *, is_exact: bool = False
) -> list[Proposal]:
    """``own_schema`` is left out of a table's name. With ``is_exact``, a column that is added offends."""
    required = {name for key in keys if key.kind is KeyKind.PRIMARY for name in key.columns}
    not_null = [column.name for column in columns if column.name in required or not column.nullable]
    proposals: list[Proposal] = [{"Columns": {column.name: str(column.kind) for column in columns}}]
    if is_exact:
        proposals[0]["Exact"] = True
    proposals += [{"Not null": one_or_all(not_null)}] if not_null else []
    in_order = sorted(keys, key=lambda key: list(KeyKind).index(key.kind))
    unique = dict.fromkeys(key.columns for key in in_order if key.kind is not KeyKind.FOREIGN)
    proposals += [{"Unique": one_or_all(names)} for names in unique]
    for key in (key for key in keys if key.to_table and None not in key.to_columns):
        other = written_name(None if key.to_schema == own_schema else key.to_schema, key.to_table)
        reference = {"Columns": one_or_all(key.columns), "Table": other, "To": one_or_all(key.to_columns)}
        proposals.append({"References": reference})
    return proposals


def from_rows(table: Table, keys: Sequence[Key], columns: Sequence[TableColumn]) -> Iterator[Proposal]:
    """Only what the catalog does not promise already."""
    outcomes = scan(Rows(table), [list(_aggregates(table, field)) for field in table.fields])
    for found in outcomes:
        if isinstance(found, SourceError) and is_outage(found):
            raise found
    scanned = zip(table.fields, outcomes, strict=True)
    profiles = [_Profile(field, *found.values) for field, found in scanned if isinstance(found, Scanned)]
    rows = next((found.rows for found in outcomes if isinstance(found, Scanned)), 0)
    if rows:
        yield {"Row count": "1.."}
    if rows < _ENOUGH_ROWS:
        return
    if by := _column_of_days(table, profiles, rows):
        yield {"Watch": {"By": by}}
    keyed = {name for key in keys for name in key.columns}
    promised = {name for key in keys if key.kind is KeyKind.PRIMARY for name in key.columns}
    promised |= {column.name for column in columns if not column.nullable}
    if full := [each.field.name for each in profiles if each.filled == rows and each.field.name not in promised]:
        yield {"Not null": one_or_all(full)}
    others = [each for each in profiles if each.field.name not in keyed and each.filled >= _ENOUGH_ROWS]
    has_key = any(key.kind is not KeyKind.FOREIGN for key in keys)
    if not has_key and others and others[0].field == table.fields[0] and others[0].distinct == rows:
        yield {"Unique": one_or_all([others.pop(0).field.name])}
    for key, propose in (("Accepted values", partial(_short_list, table)), ("Between", _range), ("Fresh", _age)):
        if by_column := {each.field.name: value for each in others if (value := propose(each))}:
            yield {key: by_column}


def _aggregates(table: Table, field: Field) -> Iterator[str]:
    yield table.predicates.count_if.format(f"{field.sql} is not null")
    yield f"count(distinct {field.sql})" if field.kind in (TypeKind.TEXT, TypeKind.INTEGER, TypeKind.UUID) else "null"
    if field.kind in NUMBERS:
        yield f"min({field.sql})"
    else:
        yield f"max({table.predicates.comparable(field)})" if field.kind in INSTANTS else "null"


def _column_of_days(table: Table, profiles: Sequence[_Profile], rows: int) -> str:
    """Return the date that each row has, and keeps: one in the past, with rows on most of its last days."""
    fitting = []
    for profile in profiles:
        if profile.field.kind in INSTANTS and profile.filled >= _NEARLY_ALL * rows and (newest := _newest(profile)):
            name = profile.field.name
            if newest <= datetime.now(UTC).date() + timedelta(1) and not re.search(_CHANGES, name, re.IGNORECASE):
                counts = Timeline(table, name, UTC).rows_by_day(Rows(table), newest - timedelta(13), newest)
                if sum(map(bool, counts.values())) >= len(counts) / 2:
                    fitting.append(name)
    return min(fitting, key=lambda name: not re.search(_ARRIVES, name, re.IGNORECASE), default="")


def _newest(profile: _Profile) -> date | None:
    with suppress(ValueError, OverflowError):
        scale, seconds = measure(as_moment(profile.extreme))
        return date.fromordinal(int(seconds // DAY)) if scale == "instant" else None
    return None


def _range(profile: _Profile) -> list[int | None]:
    """Today's highest and lowest would soon be passed. That an amount is never negative tends to last."""
    is_amount = profile.field.kind in NUMBERS and not re.search(r"(^|_)id$", profile.field.name, re.IGNORECASE)
    return [0, None] if is_amount and isinstance(profile.extreme, int | Decimal) and profile.extreme >= 0 else []


def _age(profile: _Profile) -> str:
    field, newest = profile.field, profile.extreme
    if field.kind not in INSTANTS or newest is None:
        return ""
    scale, seconds = measure(as_moment(newest))
    hours = (measure(datetime.now(UTC))[1] - seconds) / 3600
    if scale != "instant" or hours < 0:  # Such as a due date
        return ""
    until_tomorrow = 24 * (field.kind is TypeKind.DATE)
    return next((age for age, most in _AGES.items() if hours + until_tomorrow <= most), "")


def _short_list(table: Table, profile: _Profile) -> list[str]:
    field, most = profile.field, min(_MOST_VALUES, profile.filled // _ENOUGH_ROWS)
    if field.kind is not TypeKind.TEXT or (profile.distinct or 0) > most:
        return []
    try:
        found = table.ask(table.dialect.limited(Rows(table).filled([field]).grouped([field]), _MOST_VALUES + 1))
    except InexactError:
        return []
    values = [value for value, _ in found]
    # A brace or a percent sign could start a template.
    is_plain = all(isinstance(value, str) and re.fullmatch(rf"[^{{%]{{,{_LONGEST_VALUE}}}", value) for value in values)
    is_a_choice = 1 < len(values) <= _MOST_VALUES  # A column with one value so far is not yet in use.
    return sorted(values) if is_plain and is_a_choice else []


def one_or_all(names: Sequence[str]) -> str | list[str]:
    return names[0] if len(names) == 1 and re.fullmatch(r"[^,\s]([^,]*[^,\s])?", names[0]) else list(names)


def written_name(*parts: str | None) -> str:
    """As ``read_table_name`` takes it."""
    return ".".join(
        '"' + part.replace('"', '""') + '"' if re.search(r'[."]|^\s|\s$', part) else part for part in parts if part
    )
