"""For each row check, the SQL that is true for a row that offends."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import UTC, date, datetime, time
from decimal import Decimal
from re import fullmatch
from struct import pack, unpack
from typing import Any, NamedTuple

from cat_airflow.engines.dialect import TypeKind
from cat_airflow.engines.predicates import INSTANTS, NUMBERS, Field, InexactError
from cat_airflow.reading import parse
from cat_airflow.reading.values import from_float, from_single
from cat_airflow.run.checks.subject import Table
from cat_airflow.spec.checks import AcceptedValues, Between, Pattern
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.regex import portable

_MOST_IN_ONE_LIST = 1000  # Oracle's limit


class _Value(NamedTuple):
    """A check's value beside the nearest that its column can hold."""

    wanted: Any
    nearest: Any
    sql: str


def outside_list(table: Table, check: AcceptedValues) -> str:
    field = table.field(check.columns[0])
    if field.kind is TypeKind.OTHER:
        field = _as_its_values(table, field, check.values)
    values = [value.sql for value in _values(table, field, check.values) if value.nearest == value.wanted]
    cell = table.predicates.comparable(field)
    lists = [values[at : at + _MOST_IN_ONE_LIST] for at in range(0, len(values), _MOST_IN_ONE_LIST)]
    outside = [f"{cell} not in ({', '.join(some)})" for some in lists]
    # Some engines hold that NULL is not in a list.
    return _or_unordered(table, field, " and ".join([f"{field.sql} is not null", *outside]))


def outside_range(table: Table, check: Between) -> str:
    ends = {sign: end for sign, end in (("<", check.low), (">", check.high)) if end is not None}
    field = _as_its_values(table, table.field(check.columns[0]), list(ends.values()))
    if field.kind is TypeKind.TEXT and (meant := _kind_of(list(ends.values()))) is not TypeKind.TEXT:
        what = "numbers" if meant in NUMBERS else "dates"
        raise CatTestError(f"{field.name} is text, which does not sort as {what} do. Cast it in a Holds check.")
    if field.kind in (TypeKind.UUID, TypeKind.BINARY) or (
        field.kind is TypeKind.TEXT and not table.predicates.orders_text
    ):
        raise InexactError(f"sort values of type {field.type_name}")
    cell, terms = table.predicates.comparable(field), []
    for sign, end in zip(ends, _values(table, field, list(ends.values())), strict=True):
        is_beyond = end.nearest < end.wanted if sign == "<" else end.nearest > end.wanted
        terms.append(f"{cell} {sign}{'=' * is_beyond} {end.sql}")
    return _or_unordered(table, field, " or ".join(terms))


def outside_pattern(table: Table, check: Pattern) -> str:
    field = table.field(check.columns[0])
    is_untyped = field.kind is TypeKind.OTHER and not table.dialect.enforces_types
    if field.kind is not TypeKind.TEXT and not is_untyped:
        advice = "Test its text with Holds, or in a file source with All varchar."
        raise CatTestError(f"A pattern needs text, and {field.name} is of type {field.type_name}. {advice}")
    return f"not ({table.predicates.match(field, portable(check.pattern))})"


def instants(table: Table, name: str) -> Field:
    """A column that must hold dates or timestamps."""
    field = _as_its_values(table, table.field(name), [date.min.isoformat()])
    if field.kind not in INSTANTS:
        raise CatTestError(f"It needs a date or a timestamp, and {field.name} is of type {field.type_name}.")
    return field


def midnight(table: Table, field: Field, day: date) -> str:
    return _values(table, field, [day.isoformat()])[0].sql


def _or_unordered(table: Table, field: Field, condition: str) -> str:
    terms = [condition, table.predicates.nan(field), table.predicates.unreadable(field)]
    return f"({' or '.join(filter(None, terms))})"


def _as_its_values(table: Table, field: Field, texts: Sequence[str]) -> Field:
    """Where types are not enforced, dates are kept in text columns, and a column may have no type at all."""
    if table.dialect.enforces_types:
        return field
    meant = _kind_of(texts)
    is_open = field.kind is TypeKind.OTHER or (field.kind is TypeKind.TEXT and meant is TypeKind.TIMESTAMP)
    # A column declared as a date may well hold a time of day.
    return replace(field, kind=meant if is_open else TypeKind.TIMESTAMP if field.kind in INSTANTS else field.kind)


def _kind_of(texts: Sequence[str]) -> TypeKind:
    readers: dict[TypeKind, Callable[[str], Any]] = {TypeKind.DECIMAL: parse.number, TypeKind.TIMESTAMP: parse.moment}
    for kind, read in readers.items():
        try:
            list(map(read, texts))
        except ValueError:
            continue
        return kind
    return TypeKind.TEXT


def _values(table: Table, field: Field, texts: Sequence[str]) -> list[_Value]:
    table.predicates.comparable(field)  # It refuses the kinds that have no reader.
    if field.kind is TypeKind.TIME and fullmatch(r"timetz|.* with time zone", table.dialect.bare_type(field.type_name)):
        raise InexactError("compare a time of day that has a zone")
    read, example = _READERS[field.kind]
    values = []
    for position, text in enumerate(texts, start=1):
        try:
            wanted = read(text)
            nearest, sent = _nearest(table, field, wanted)
        except (ValueError, ArithmeticError):
            raise CatTestError(
                f"The check's value number {position} does not suit {field.name}, which is of type "
                f"{field.type_name}. Write it like {example}."
            ) from None
        values.append(_Value(wanted, nearest, table.predicates.literal(sent, field)))
    return values


def _nearest(table: Table, field: Field, wanted: Any) -> tuple[Any, Any]:
    """What the column's nearest value stands for, and that value as it is stored. A float is its shortest decimal."""
    if field.kind is TypeKind.DATE:
        return datetime.combine(wanted.date(), time()), wanted.date()
    if field.kind is TypeKind.INTEGER and table.dialect.enforces_types:
        return int(wanted), int(wanted)
    if field.kind is not TypeKind.FLOAT:
        return wanted, wanted
    if fullmatch(table.dialect.single_floats, table.dialect.bare_type(field.type_name)):
        (single,) = unpack("<f", pack("<f", float(wanted)))
        return from_single(single), single
    return from_float(float(wanted)), float(wanted)


def _number(text: str) -> Decimal:
    number = Decimal(parse.BOOLEANS.get(text.lower(), text))
    if not number.is_finite() or abs(number.adjusted()) > 300:
        raise ValueError("out of range")
    return number


def _truth(text: str) -> bool:
    if (number := _number(text)) not in (0, 1):
        raise ValueError("not a boolean")
    return bool(number)


def _moment(text: str) -> datetime:
    if not isinstance(parse.moment(text), date) and fullmatch(r".*\.\d{6}\d*[1-9].*", text):
        raise ValueError("finer than a microsecond")
    moment = datetime.fromisoformat(text)
    return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment


def _clock(text: str) -> time:
    if (clock := time.fromisoformat(text)).tzinfo:
        raise ValueError("has a zone")
    return clock


_READERS: dict[TypeKind, tuple[Callable[[str], Any], str]] = {
    **dict.fromkeys(NUMBERS, (_number, "12 or 0.5")),
    **dict.fromkeys(INSTANTS, (_moment, "2031-03-14 or 2031-03-14 09:30:00")),
    TypeKind.TEXT: (str, "open"),
    TypeKind.BOOLEAN: (_truth, "true or false"),
    TypeKind.TIME: (_clock, "09:30:00"),
    TypeKind.UUID: (lambda text: str(parse.uuid(text)), "0a1b2c3d-0000-4000-8000-00000000beef"),
    TypeKind.BINARY: (lambda text: bytes.fromhex(text.removeprefix("0x")), "0xff00"),
}
