"""SQL that finds the rows of some keys, in a form that an index can serve.

It may find more rows, since the engine's own = may be loose. It must never find fewer.
"""

from collections.abc import Collection, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from uuid import UUID

from cat_airflow.compare.values.equality import align
from cat_airflow.engines.dialect import TypeKind
from cat_airflow.engines.predicates import INSTANTS, Field, Predicates
from cat_airflow.reading.values import NAN, NUMBERS, Row, Value
from cat_airflow.spec.in_parts import in_parts

#: Oracle takes no longer list.
KEYS_AT_ONCE = 1000


class _UnlistableError(Exception):
    """A column could hold a value's equal in more ways than can be listed."""


def key_filter(predicates: Predicates, fields: Sequence[Field], keys: Collection[Row]) -> str:
    """Return a condition on the key's fields, or nothing if all rows must be read to find these keys."""
    conditions = []
    for field, values in zip(fields, zip(*keys, strict=True), strict=True):
        try:
            terms = _terms(predicates, field, [value for value in values if value is not None])
        except _UnlistableError:
            continue
        if None in values:
            terms.append(f"{field.sql} is null")
        conditions.append(f"({' or '.join(terms) or '1 = 0'})")
    return " and ".join(conditions)


def _terms(predicates: Predicates, field: Field, values: Sequence[Value]) -> list[str]:
    if values and field.kind in INSTANTS:
        if not predicates.dialect.enforces_types:  # It is held as text, which may spell one moment in many ways.
            raise _UnlistableError
        return [_around(predicates, field, values)]
    literals = set()
    for value in values:
        for held in _ways_to_hold(value, field.kind if predicates.dialect.enforces_types else None):
            is_text = field.kind is TypeKind.TEXT  # Not in its exact form, which no index has.
            literals.add(predicates.dialect.literal(held) if is_text else predicates.literal(held, field))
    terms = [f"{field.sql} in ({', '.join(some)})" for some in in_parts(sorted(literals), KEYS_AT_ONCE)]
    if not predicates.dialect.enforces_types and int in map(type, values):
        terms.append(f"{field.sql} >= ''")  # All text, which sorts after the numbers and may spell one in many ways
    return terms


def _ways_to_hold(value: Value, kind: TypeKind | None) -> list[Value]:
    """Return what a column of this kind, or of no type, could hold that equals the value."""
    if kind in (TypeKind.INTEGER, TypeKind.DECIMAL):
        number = align(value, 0)[0]
        if number is NAN or (isinstance(number, Decimal) and not (number.is_finite() and abs(number.adjusted()) < 38)):
            raise _UnlistableError
        if type(number) not in NUMBERS:
            return []
        return [int(number) if number == int(number) else number]
    if kind is TypeKind.UUID:
        return [held for held in align(value, UUID(int=0))[:1] if isinstance(held, UUID)]
    if kind in (TypeKind.TEXT, TypeKind.BINARY, None):
        if isinstance(value, UUID):
            return [spelling for text in (str(value), value.hex) for spelling in (text, text.upper())]
        if isinstance(value, bytes) or (isinstance(value, str) and kind is TypeKind.TEXT and "\0" not in value):
            return [value]
        if kind is None and type(value) is int:
            return [value]
        if kind is None and type(value) is str and "\0" not in value:
            return [value, *_ways_to_hold(value, TypeKind.DECIMAL)]
    raise _UnlistableError


def _around(predicates: Predicates, field: Field, values: Sequence[Value]) -> str:
    """Times are found by their span, with room to spare, since an engine may round a literal."""
    moments = [align(value, date.min)[0] for value in values]
    if not all(isinstance(moment, date) and date.min.year < moment.year < date.max.year for moment in moments):
        raise _UnlistableError
    clocks = [_in_utc(moment) for moment in moments]
    ends: list[date] = [min(clocks) - timedelta(seconds=1), max(clocks) + timedelta(seconds=1)]
    if field.kind is TypeKind.DATE:
        ends = [min(clocks).date(), max(clocks).date()]
    return f"{field.sql} between {predicates.literal(ends[0], field)} and {predicates.literal(ends[1], field)}"


def _in_utc(moment: date) -> datetime:
    if not isinstance(moment, datetime):
        return datetime.combine(moment, time())
    return moment.replace(tzinfo=None) - (moment.utcoffset() or timedelta())
