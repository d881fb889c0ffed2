"""A check as it is written becomes checks of one test each. What is wrong with it raises ``ValueError``."""

import re
from collections.abc import Callable, Mapping, Sequence
from datetime import date, time, timedelta
from decimal import Decimal
from typing import Any, NamedTuple, TypeVar

from cat_airflow.engines.dialect import TypeKind
from cat_airflow.spec import checks
from cat_airflow.spec.checks import Check, TableName
from cat_airflow.spec.option_types import RowCount, read_amount, read_day, read_row_count
from cat_airflow.spec.options import has_jinja
from cat_airflow.spec.regex import portable
from cat_airflow.spec.spelling import did_you_mean
from cat_airflow.suite import keys
from cat_airflow.suite.placeholders import names_in

Value = TypeVar("Value")

MOST_DAYS = 366
_NAME_PART = r'"(?:[^"]|"")+"|[^."][^.]*'
_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}


class Written(NamedTuple):
    """One test's part of a check, with its templates still in it."""

    #: The check's key, by its Python name.
    kind: str
    value: Any
    #: For a check of Columns, whether the list is all of them.
    exact: Any = None

    def read(self, *, is_final: bool) -> Check:
        """Unless ``is_final``, a value with a template in it is not judged, and something else stands in for it."""
        check: Check = getattr(_Reader(is_final, self.exact), self.kind)(self.value)
        return check


def split(kind: str, value: Any, exact: Any = None) -> list[Written]:
    """Where a check lists several columns, each is a test of its own."""
    value = _as_typed(value)
    if kind == "not_null":
        return [Written(kind, [name]) for name in _names(value)]
    if kind in ("accepted_values", "between", "pattern", "fresh"):
        return [Written(kind, {name: each}) for name, each in _by_column(value).items()]
    return [Written(kind, value, _as_typed(exact))]


def read_table_name(text: Any) -> TableName:
    """Dots separate its parts. A part that holds one is in double quotes."""
    if not isinstance(text, str) or not re.fullmatch(rf"({_NAME_PART})(\.({_NAME_PART})){{0,2}}", text.strip()):
        raise ValueError('must be a name such as orders or sales.orders. Put a part with a dot in "double quotes".')
    parts = re.findall(_NAME_PART, text.strip())
    return tuple(part[1:-1].replace('""', '"') if part.startswith('"') else part for part in parts)


def is_late(value: Any) -> bool:
    return isinstance(value, str) and (has_jinja(value) or bool(names_in(value)))


def _as_typed(value: Any) -> Any:
    """Python's values as the text that a file would hold."""
    if isinstance(value, Mapping):
        return {str(name): _as_typed(item) for name, item in value.items()}
    if isinstance(value, list | tuple | set | frozenset | range):
        items = list(map(_as_typed, value))
        return sorted(items, key=str) if isinstance(value, set | frozenset) else items
    if isinstance(value, timedelta):
        return f"{Decimal(str(value.total_seconds())):f}s"
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, bool | bytes):
        return value.hex() if isinstance(value, bytes) else str(value).lower()
    return None if value is None else str(value)


class _Reader:
    """A method for each kind of check."""

    def __init__(self, is_final: bool, exact: Any) -> None:
        self._is_final = is_final
        self._exact = exact

    def not_null(self, value: Any) -> Check:
        return checks.NotNull(_names(value))

    def unique(self, value: Any) -> Check:
        return checks.Unique(_names(value))

    def accepted_values(self, value: Any) -> Check:
        ((name, listed),) = value.items()
        return checks.AcceptedValues((name,), self._part(name, _values, listed, ()))

    def between(self, value: Any) -> Check:
        ((name, ends),) = value.items()
        open_ends: tuple[str | None, str | None] = (None, None)
        return checks.Between((name,), *self._part(name, _ends, ends, open_ends))

    def pattern(self, value: Any) -> Check:
        ((name, pattern),) = value.items()
        return checks.Pattern((name,), self._part(name, _pattern, pattern, ""))

    def fresh(self, value: Any) -> Check:
        ((name, age),) = value.items()
        return checks.Fresh((name,), self._part(name, _age, age, timedelta()))

    def holds(self, value: Any) -> Check:
        if not (isinstance(value, str) and value.strip()):
            raise ValueError("must be one condition in SQL, such as shipped_at >= ordered_at.")
        return checks.Holds((), value)

    def row_count(self, value: Any) -> Check:
        is_waiting = not self._is_final and (has_jinja(value) or names_in(value))
        return checks.CountOfRows((), RowCount(None, None) if is_waiting else read_row_count(_as_typed(value)))

    def references(self, value: Any) -> Check:
        given = _settings(keys.REFERENCES, value, "columns", "table")
        columns = self._named("Columns", _names, given["columns"])
        to = self._named("To", _names, given.get("to", columns))
        if len(columns) != len(to):
            raise ValueError("Columns and To must list the same number of columns.")
        as_typed: TableName = (given["table"],)
        table = self._part("Table", read_table_name, given["table"], as_typed)
        return checks.References(columns, table, to, self._named("Data source", _text, given.get("conn_id")))

    def volume(self, value: Any) -> Check:
        given = _settings(keys.VOLUME, value, "by")
        return checks.Volume(
            (self._named("By", _text, given["by"]) or "",),
            self._part("Day", read_day, given["day"], None) if "day" in given else None,
            self._part("Days", _days, given.get("days", "28"), 0),
            self._part("Within", _share, given.get("within", "30%"), Decimal()),
        )

    def columns(self, value: Any) -> Check:
        kinds, exact = dict(_by_column(value)), self._exact
        # No kind of column is called true, so this cannot be a column that is named Exact.
        for name in [name for name in kinds if name.lower() == "exact" and str(kinds[name]).lower() in _TRUTHS]:
            exact = kinds.pop(name)
        read = {name: self._part(name, _kind, kind, "") for name, kind in _by_column(kinds).items()}
        return checks.Columns((), read, self._part("Exact", _truth, exact or "false", False))

    def _part(self, label: str, read: Callable[[Any], Value], value: Any, for_now: Value) -> Value:
        return for_now if is_late(value) and not self._is_final else self._named(label, read, value)

    @staticmethod
    def _named(label: str, read: Callable[[Any], Value], value: Any) -> Value:
        try:
            return read(_as_typed(value))
        except ValueError as error:
            raise ValueError(f"{label}: {error}") from None


_TRUTHS = {"true": True, "yes": True, "false": False, "no": False}


def _truth(value: Any) -> bool:
    if str(value).lower() not in _TRUTHS:
        raise ValueError("must be true or false.")
    return _TRUTHS[value.lower()]


def _text(value: Any) -> str | None:
    if value is not None and not (isinstance(value, str) and value.strip()):
        raise ValueError("must be one name.")
    return value


def _names(value: Any) -> tuple[str, ...]:
    if isinstance(value, str):
        value = [value] if has_jinja(value) else [name.strip() for name in value.split(",")]
    if not (value and isinstance(value, Sequence) and all(isinstance(name, str) and name for name in value)):
        raise ValueError("give a column's name, or a list of them.")
    return tuple(value)


def _by_column(value: Any) -> Mapping[str, Any]:
    if not (value and isinstance(value, dict)):
        raise ValueError("must be a mapping that starts with a column's name, as in {total: …}.")
    return value


def _settings(known: keys.Keys, value: Any, *needed: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ValueError(f"must be a mapping, with {' and '.join(map(known.label, needed))}.")
    values, _, wrong = known.read(value)
    given = {name: item for name, item in values.items() if item is not None}
    for text in [*(text for _, text in wrong), *(f"needs {known.label(n)}." for n in needed if n not in given)]:
        raise ValueError(text)
    return given


def _values(value: Any) -> tuple[str, ...]:
    listed = [item for item in value if item is not None] if isinstance(value, list) else []
    if not listed or not all(isinstance(item, str) for item in listed):
        raise ValueError("must be a list of values, such as [open, paid].")
    return tuple(listed)


def _ends(value: Any) -> tuple[str | None, str | None]:
    is_pair = isinstance(value, list) and len(value) == 2 and all(isinstance(end, str | None) for end in value)
    if not is_pair or value == [None, None]:
        raise ValueError("must be two ends, such as [0, 100]. One of them may be null.")
    if all(re.fullmatch(r"-?\d+(\.\d+)?", end or "") for end in value) and Decimal(value[0]) > Decimal(value[1]):
        raise ValueError("the range starts above its end.")
    return value[0], value[1]


def _pattern(value: Any) -> str:
    if not isinstance(value, str):
        raise ValueError("must be a regular expression. Put it in 'single quotes'.")
    portable(value)
    return value


def _age(value: Any) -> timedelta:
    if not (found := re.fullmatch(r"(\d{1,7}(?:\.\d+)?) ?([smhdw])", str(value).strip(), re.ASCII)):
        raise ValueError(f"{value!r} is not an age. Write it like 90m, 26h or 2d.")
    return timedelta(seconds=float(found[1]) * _UNITS[found[2]])


def _days(value: Any) -> int:
    if not (re.fullmatch("[0-9]{1,3}", str(value)) and 1 <= int(value) <= MOST_DAYS):
        raise ValueError(f"must be a whole number from 1 to {MOST_DAYS}.")
    return int(value)


def _share(value: Any) -> Decimal:
    if not str(value).endswith("%"):
        raise ValueError(f"{value!r} is not a share. Write it like 30%.")
    return read_amount(value[:-1])


def _kind(value: Any) -> str:
    if (kind := str(value).lower()) not in list(TypeKind):
        valid = list(map(str, TypeKind))
        raise ValueError(f"{value!r} is not a kind of column.{did_you_mean(kind, valid)} Valid: {', '.join(valid)}.")
    return kind
