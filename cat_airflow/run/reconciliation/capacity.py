"""Whether one column's type holds less than another's."""

from math import inf

from cat_airflow.engines.catalog import TableColumn
from cat_airflow.engines.dialect import Dialect, TypeKind

_NUMBERS = (TypeKind.BOOLEAN, TypeKind.INTEGER, TypeKind.DECIMAL, TypeKind.FLOAT)
#: An engine's plain TEXT may state a limit of this size, which nobody chose.
_AS_GOOD_AS_ENDLESS = 65_535
_USUAL_SECOND_DIGITS = 6


def holds_less(old: TableColumn, old_dialect: Dialect, new: TableColumn, new_dialect: Dialect) -> bool:
    if not new_dialect.enforces_types:
        return False
    if old.kind in _NUMBERS and new.kind in _NUMBERS:
        return _holds_fewer_numbers(old, old_dialect, new, new_dialect)
    if old.kind is new.kind and old.kind in (TypeKind.TEXT, TypeKind.BINARY):
        return (new.length or inf) < min(old.length or inf, _AS_GOOD_AS_ENDLESS // 4)
    if old.kind is new.kind and old.kind in (TypeKind.TIME, TypeKind.TIMESTAMP):
        return _second_digits(new) < _second_digits(old)
    return old.kind is TypeKind.TIMESTAMP and new.kind is TypeKind.DATE


def _holds_fewer_numbers(old: TableColumn, old_dialect: Dialect, new: TableColumn, new_dialect: Dialect) -> bool:
    if new.kind is TypeKind.FLOAT:
        digits = _float_digits(new, new_dialect)
        if old.kind is TypeKind.FLOAT:
            return digits < _float_digits(old, old_dialect)
        _, highest, places = _bounds(old, old_dialect)
        return bool(highest * 10**places > 10**digits)
    (old_low, old_high, old_places), (low, high, places) = _bounds(old, old_dialect), _bounds(new, new_dialect)
    return low > old_low or high < old_high or places < old_places


def _float_digits(column: TableColumn, dialect: Dialect) -> int:
    return 7 if dialect.is_single(column.type_name) else 16


def _bounds(column: TableColumn, dialect: Dialect) -> tuple[float, float, float]:
    """Return the lowest and the highest whole number, and the decimal places."""
    if column.kind is TypeKind.BOOLEAN:
        return 0, 1, 0
    if column.kind is TypeKind.INTEGER:
        return *dialect.integer_range(column.type_name), 0
    if column.kind is TypeKind.FLOAT or column.precision is None:
        return -inf, inf, inf
    highest = 10 ** (column.precision - (column.scale or 0)) - 1
    return -highest, highest, column.scale or 0


def _second_digits(column: TableColumn) -> int:
    by_suffix = {"_s": 0, "_ms": 3, "_ns": 9}
    named = next((digits for suffix, digits in by_suffix.items() if column.type_name.lower().endswith(suffix)), None)
    return next(digits for digits in (column.scale, named, _USUAL_SECOND_DIGITS) if digits is not None)
