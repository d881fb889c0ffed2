"""What a column holds once it has been given a value. It may round, cut or pad that without a word."""

from datetime import date, datetime, time
from decimal import Decimal
from uuid import UUID

from cat_airflow.engines.catalog import TableColumn
from cat_airflow.engines.dialect import TypeKind
from cat_airflow.reading.values import (
    DAY,
    EXACT,
    NAN,
    NUMBERS,
    TEMPORALS,
    Bits,
    Value,
    from_float,
    from_single,
    measure,
    text_of,
)

_UUID_LENGTH, _LARGEST_SINGLE = 36, 3.4028235e38
#: No engine keeps more digits than PostgreSQL does.
_MOST_DIGITS = 131_072
#: For each kind of column, a value that text is read like before it is stored there.
MODELS: dict[TypeKind, Value] = {
    **dict.fromkeys((TypeKind.INTEGER, TypeKind.DECIMAL, TypeKind.FLOAT), 0),
    TypeKind.DATE: date.min,
    TypeKind.TIMESTAMP: datetime.min,
    TypeKind.TIME: time.min,
    TypeKind.BOOLEAN: False,
    TypeKind.UUID: UUID(int=0),
}


class UnfitError(Exception):
    """A column cannot hold a value, nor anything like it."""


def as_text(value: Value, column: TableColumn, *, is_padded: bool) -> str:
    """A server refuses text that is too long, unless all that it must cut is spaces."""
    if isinstance(value, UUID) and (column.length or _UUID_LENGTH) < _UUID_LENGTH:
        return value.hex
    text = text_of(value)
    if column.length and not text[column.length :].strip(" "):
        text = text[: column.length]
    return text.rstrip(" ") if is_padded else text


def as_number(value: Value, column: TableColumn, *, is_single: bool) -> Value:
    if type(value) is int and column.kind is TypeKind.INTEGER:
        return value
    if isinstance(value, Bits) and value.digits:
        value = int(value.digits, 2)
    if type(value) not in NUMBERS and value is not NAN:
        raise UnfitError
    if value is NAN or not Decimal(value).is_finite():
        return value
    if abs(Decimal(value).adjusted()) > _MOST_DIGITS:
        raise UnfitError
    if column.kind is TypeKind.FLOAT:
        double = float(Decimal(value))
        if is_single and abs(double) > _LARGEST_SINGLE:
            raise UnfitError
        return from_single(double) if is_single else from_float(double)
    if column.kind is not TypeKind.DECIMAL:
        return value if isinstance(value, int) else round(value)
    if column.scale is None or isinstance(value, int) or value.as_tuple().exponent >= -column.scale:
        return value
    return value.quantize(Decimal(1).scaleb(-column.scale), context=EXACT)


def as_time(value: Value, column: TableColumn, digits: int | None) -> Value:
    """``digits`` are those that the column keeps after the second, if they are known."""
    if type(value) not in TEMPORALS:
        raise UnfitError
    scale, seconds = measure(value)
    if (scale == "clock") != (column.kind is TypeKind.TIME):
        raise UnfitError
    if isinstance(seconds, Decimal) and not seconds.is_finite():
        return value
    if column.kind is TypeKind.DATE and seconds % DAY:
        raise UnfitError
    if digits is not None and EXACT.remainder(EXACT.scaleb(seconds, digits), 1):
        raise UnfitError
    return value
