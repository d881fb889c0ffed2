"""How the value of each kind of option is read, from Python objects or from the text of a YAML file."""

import re
from collections.abc import Mapping
from datetime import date, datetime, timedelta
from decimal import Decimal, InvalidOperation
from typing import Annotated, Any, NamedTuple

from pydantic import Field

from cat_airflow.spec.expectations import Expectation as Expectation
from cat_airflow.spec.expectations import RowCount as RowCount
from cat_airflow.spec.spelling import Choice, squash

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
#: What ``read_span`` takes, for a JSON Schema.
WrittenSpan = Annotated[str, Field(pattern=r"^[0-9.]+ ?[smhdw]$")]


class ToleranceMode(Choice):
    ABSOLUTE = "absolute"
    PERCENT = "percent"


class MatchColumns(Choice):
    BY_POSITION = "by position"
    BY_NAME = "by name"


class Severity(Choice):
    ERROR = "error"
    WARN = "warn"


class RowLevelSecurity(Choice):
    """What a user can say of a policy that hides rows from the account."""

    INTENDED = "intended"


class Allowance(NamedTuple):
    amount: Decimal
    percent: bool

    def of(self, rows: int) -> int:
        """Return how many differences are allowed among this many rows."""
        return int(self.amount * rows // 100 if self.percent else self.amount)


def read_amount(value: Any) -> Decimal:
    try:
        amount = Decimal(str(value))
    except InvalidOperation:
        raise ValueError(f"{value!r} is not a number. Write it like 5, 0.01 or 1e-6.") from None
    if not amount.is_finite() or amount < 0 or abs(amount.adjusted()) > 400:
        raise ValueError(f"{value!r} is out of range. It must be finite and 0 or more.")
    return amount


def _read_count(value: Any) -> int:
    amount = read_amount(value)
    if amount != amount.to_integral_value():
        raise ValueError(f"{value!r} is not a whole number.")
    return int(amount)


def read_row_count(value: Any) -> RowCount:
    if isinstance(value, str) and ".." in value:
        ends = [end.strip() for end in value.split("..")]
    elif isinstance(value, Mapping) and {squash(str(name)) for name in value} <= {"min", "max"}:
        named = {squash(name): end for name, end in value.items()}
        ends = [named.get("min", ""), named.get("max", "")]
    elif isinstance(value, list | tuple):
        ends = list(value)
    else:
        ends = [value, value]
    try:
        low, high = (None if end in (None, "") else _read_count(end) for end in ends)
    except ValueError:
        low = high = None
    if low is None and high is None:
        raise ValueError(f"{value!r} is not a count or a range. Write it like 5, '10..20', '10..' or '..20'.")
    if low is not None and high is not None and low > high:
        raise ValueError(f"the range starts at {low}, above its end {high}.")
    return RowCount(low, high)


def read_allowance(value: Any) -> Allowance:
    text = str(value).strip()
    if not text.endswith("%"):
        try:
            return Allowance(Decimal(_read_count(text)), percent=False)
        except ValueError:
            raise ValueError(f"{value!r} is not a count or a share. Write it like 5 or '0.1%'.") from None
    share = read_amount(text[:-1])
    if share > 100:
        raise ValueError(f"{value!r} is more than all rows.")
    return Allowance(share, percent=True)


def read_day(value: Any) -> date:
    try:
        return datetime.fromisoformat(str(value).strip()).date()
    except ValueError:
        raise ValueError(f"{value!r} is not a date. Write it like 2031-03-14.") from None


def read_span(value: Any, what: str = "a span of time", examples: str = "30s, 5m or 2h") -> timedelta:
    if isinstance(value, timedelta) and value >= timedelta():
        return value
    found = re.fullmatch(r"(\d{1,7}(?:\.\d+)?) ?([smhdw])", str(value).strip(), re.ASCII)
    if not found:
        raise ValueError(f"{value!r} is not {what}. Write it like {examples}.")
    return timedelta(seconds=float(found[1]) * _SECONDS[found[2]])


def read_tolerance(value: Any) -> Decimal | dict[str, Decimal]:
    if isinstance(value, Mapping):
        return {str(name): read_amount(amount) for name, amount in value.items()}
    if str(value).endswith("%"):
        raise ValueError(f"{value!r} is not a number. Leave out the %, and set Tolerance mode to percent.")
    return read_amount(value)


def read_columns(value: Any) -> tuple[str, ...]:
    """Names or positions: one, a list, or text with commas."""
    if isinstance(value, str):
        value = [name for name in value.split(",") if name.strip()]
    items = value if isinstance(value, list | tuple) else [value]
    if any(isinstance(item, bool) or not isinstance(item, str | int) or not str(item).strip() for item in items):
        raise ValueError("give column names, as a list or as text with commas.")
    names = tuple(str(item).strip() for item in items)
    if any(re.fullmatch(r"0|-\d+", name) for name in names):
        raise ValueError("positions count from 1.")
    return names
