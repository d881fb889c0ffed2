"""The values that a check was given, as literals that suit the column which they meet."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import UTC, date, datetime, time, tzinfo
from decimal import Decimal
from re import fullmatch
from struct import pack, unpack
from typing import TYPE_CHECKING, Any, NamedTuple

from cat_airflow.engines.dialect import TypeKind
from cat_airflow.engines.predicates import INSTANTS, NUMBERS, Field, InexactError
from cat_airflow.reading import parse
from cat_airflow.reading.values import from_float, from_single
from cat_airflow.spec.errors import CatTestError

if TYPE_CHECKING:
    from cat_airflow.checks.table.table import Table


class Literal(NamedTuple):
    """A check's value beside the nearest that its column can hold."""

    wanted: Any
    nearest: Any
    sql: str


def read(table: "Table", field: Field, texts: Sequence[str], zone: tzinfo) -> list[Literal]:
    """Read each text as a value of the field. ``zone`` is that of texts, and of columns, that have none."""
    table.predicates.comparable(field)  # It refuses the kinds that have no reader.
    if field.kind is TypeKind.TIME and fullmatch(r"timetz|.* with time zone", table.dialect.bare_type(field.type_name)):
        raise InexactError("compare a time of day that has a zone")
    if field.kind is TypeKind.TEXT and table.predicates.empty_text_is_null and "" in texts:
        raise InexactError("compare with empty text")
    read_text, example = READERS[field.kind]
    found = []
    for position, text in enumerate(texts, start=1):
        try:
            wanted = read_text(text)
            if field.kind in INSTANTS:
                found.append(_moment_literal(table, field, wanted, zone))
            else:
                found.append(_literal(table, field, wanted))
        except (ValueError, ArithmeticError):
            raise CatTestError(
                f"The check's value number {position} does not suit {field.name}, which is of type "
                f"{field.type_name}. Write it like {example}."
            ) from None
    return found


def or_unordered(table: "Table", field: Field, condition: str) -> str:
    """Widen a condition to NaN and to values of another type, which are in no list and in no range."""
    terms = [condition, table.predicates.nan(field), table.predicates.unreadable(field)]
    return f"({' or '.join(filter(None, terms))})"


def as_its_values(table: "Table", field: Field, texts: Sequence[str]) -> Field:
    """Give a field the kind of the values that it is to meet, on an engine that does not enforce types."""
    if table.dialect.enforces_types:
        return field
    meant = kind_of(texts)
    if field.kind is TypeKind.OTHER or (field.kind is TypeKind.TEXT and meant is TypeKind.TIMESTAMP):
        return replace(field, kind=meant)
    if field.kind is TypeKind.DATE:  # It may well hold a time of day.
        return replace(field, kind=TypeKind.TIMESTAMP)
    return field


def kind_of(texts: Sequence[str]) -> TypeKind:
    """Tell whether all of the texts are numbers, or dates, or else just text."""
    readers: dict[TypeKind, Callable[[str], Any]] = {TypeKind.DECIMAL: parse.number, TypeKind.TIMESTAMP: parse.moment}
    for kind, read_text in readers.items():
        try:
            list(map(read_text, texts))
        except ValueError:
            continue
        return kind
    return TypeKind.TEXT


def _literal(table: "Table", field: Field, wanted: Any) -> Literal:
    nearest, stored = _nearest(table, field, wanted)
    return Literal(wanted, nearest, table.predicates.literal(stored, field))


def _moment_literal(table: "Table", field: Field, moment: datetime, zone: tzinfo) -> Literal:
    """Write a moment in UTC to meet values that have a zone, and in local time to meet the others."""
    by_condition = {}
    for zoning in table.predicates.zonings(field):
        by_condition[zoning.condition] = _literal(
            table, field, _on_clock(moment, zone, UTC if zoning.has_zone else zone)
        )
    first, *others = by_condition.values()
    if all(other.sql == first.sql for other in others):
        return first
    branches = " ".join(f"when {condition} then {each.sql}" for condition, each in by_condition.items())
    return first._replace(sql=f"case {branches} end")


def _on_clock(moment: datetime, zone: tzinfo, clock: tzinfo) -> datetime:
    """Return what a clock in one zone shows at a moment, which is in ``zone`` unless it has its own."""
    if moment.tzinfo is None:
        moment = moment.replace(tzinfo=zone)
    try:
        return moment.astimezone(clock).replace(tzinfo=None)
    except OverflowError:  # An open end that is written as the first or the last day there is
        return datetime.min if moment.year == datetime.min.year else datetime.max


def _nearest(table: "Table", field: Field, wanted: Any) -> tuple[Any, Any]:
    """Return what the column's nearest value stands for, and how it is stored. A float is its shortest decimal."""
    if field.kind is TypeKind.DATE:
        return datetime.combine(wanted.date(), time()), wanted.date()
    if field.kind is TypeKind.INTEGER and table.dialect.enforces_types:
        return int(wanted), int(wanted)
    if field.kind is not TypeKind.FLOAT:
        return wanted, wanted
    if table.dialect.is_single(field.type_name):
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
    return datetime.fromisoformat(text)


def _clock(text: str) -> time:
    if (clock := time.fromisoformat(text)).tzinfo:
        raise ValueError("has a zone")
    return clock


#: For each kind, what reads a value from text, and an example of such text.
READERS: dict[TypeKind, tuple[Callable[[str], Any], str]] = {
    **dict.fromkeys(NUMBERS, (_number, "12 or 0.5")),
    **dict.fromkeys(INSTANTS, (_moment, "2031-03-14 or 2031-03-14 09:30:00")),
    TypeKind.TEXT: (str, "open"),
    TypeKind.BOOLEAN: (_truth, "true or false"),
    TypeKind.TIME: (_clock, "09:30:00"),
    TypeKind.UUID: (lambda text: str(parse.uuid(text)), "0a1b2c3d-0000-4000-8000-00000000beef"),
    TypeKind.BINARY: (lambda text: bytes.fromhex(text.removeprefix("0x")), "0xff00"),
}
