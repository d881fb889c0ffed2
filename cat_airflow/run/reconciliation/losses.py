"""What the second table has lost of the first one's constraints, and which of its columns' types hold less."""

from collections.abc import Iterator, Mapping
from math import inf

from cat_airflow.engines.catalog import KeyKind, TableColumn
from cat_airflow.engines.dialect import Dialect, TypeKind
from cat_airflow.run.reconciliation.schemas import Shape

_NUMBERS = (TypeKind.BOOLEAN, TypeKind.INTEGER, TypeKind.DECIMAL, TypeKind.FLOAT)
#: An engine's plain TEXT may state a limit of this size, which nobody chose.
_AS_GOOD_AS_ENDLESS = 65_535
_USUAL_SECOND_DIGITS = 6


def losses(first: Shape, second: Shape, partners: Mapping[str, str]) -> Iterator[str]:
    """Yield a warning for each constraint or capacity of the first table that the second lacks.

    ``partners`` maps each compared column of the first table to its column in the second.
    """
    yield from (warning for _, warning in _lost_keys(first, second, partners))
    for old, new in ((first.columns[one], second.columns[other]) for one, other in partners.items()):
        who = old.name if old.name.casefold() == new.name.casefold() else f"{old.name}, now {new.name},"
        if new.nullable and not old.nullable and not second.is_view:
            yield f"Column {who} is NOT NULL in the first table, and takes NULL in the second."
        if holds_less(old, first.dialect, new, second.dialect):
            yield f"Column {who} is {old.type_name} in the first table, and {new.type_name} in the second holds less."


def lost_primary_key(first: Shape, second: Shape, partners: Mapping[str, str]) -> str:
    """Return the one of the losses that is about the primary key, or nothing."""
    return next((warning for kind, warning in _lost_keys(first, second, partners) if kind is KeyKind.PRIMARY), "")


def _lost_keys(first: Shape, second: Shape, partners: Mapping[str, str]) -> Iterator[tuple[KeyKind, str]]:
    if second.is_view or not second.lists_keys:
        return
    unique = [set(key.columns) for key in second.keys if key.kind is not KeyKind.FOREIGN]
    foreign = [set(key.columns) for key in second.keys if key.kind is KeyKind.FOREIGN]
    for key in (key for key in first.keys if partners.keys() >= set(key.columns)):
        there = {partners[name] for name in key.columns}
        is_kept = there in foreign if key.kind is KeyKind.FOREIGN else any(columns <= there for columns in unique)
        if not is_kept:
            names = ", ".join(key.columns)
            yield key.kind, f"The first table has a {key.kind} key on ({names}), and the second has none there."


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
