"""The parts that messages are made of: counts, shares, spans of time, and the remark on a test's thresholds."""

from collections.abc import Sequence
from decimal import Decimal
from typing import NamedTuple

from cat_airflow.reading.values import text_of
from cat_airflow.spec.assessment import Assessment
from cat_airflow.spec.policy import Policy

_DAY = 86400


class Wording(NamedTuple):
    """The words for some findings."""

    #: The first line of a message.
    summary: str
    #: The lines below the sample.
    details: Sequence[str] = ()


def threshold_remark(policy: Policy, assessment: Assessment, number_format: str = "d") -> str:
    """Return the sentence to append to a summary, which names the thresholds that mattered, if any did."""
    passing = format(assessment.most_that_pass, number_format)
    allowed = format(assessment.most_allowed, number_format)
    if assessment.is_between_thresholds:
        return f" More than {passing} is a warning, and up to {allowed} allowed."
    if assessment.differences and policy.allowed_differences.amount:
        return f" Up to {allowed} allowed."
    return ""


def listed(columns: Sequence[str]) -> str:
    """Name one column, or a combination of several, in a sentence."""
    return columns[0] if len(columns) == 1 else f"({', '.join(columns)})"


def plural(count: int | Decimal, noun: str) -> str:
    return f"{text_of(count)} {noun}{'' if count == 1 else 's'}"


def some_rows(count: int) -> str:
    return "1 row" if count == 1 else f"{count:,} rows"


def is_or_are(count: int, noun: str) -> str:
    """Start a sentence, as in "1 value is" or "2 values are"."""
    return f"{plural(count, noun)} {'is' if count == 1 else 'are'}"


def percent(part: float, whole: float) -> str:
    """Word a share, which is never rounded to none or to all."""
    share = 100 * part / max(whole, 0.5)
    if share < 0.05:
        return "under 0.1%"
    if 99.95 <= share < 100:
        return "over 99.9%"
    return f"{share:,.1f}".removesuffix(".0") + "%"


def rough_duration(seconds: float) -> str:
    """Word a span in its two largest units. Up to two days, the largest is hours."""
    units = {"day": _DAY, "hour": 3600, "minute": 60, "second": 1}
    if seconds < 2 * _DAY:
        del units["day"]
    left = int(seconds)
    counts: list[tuple[int, str]] = []
    for unit, length in units.items():
        count, left = divmod(left, length)
        if count or counts:
            counts.append((count, unit))
    return " ".join(plural(count, unit) for count, unit in counts[:2] if count) or "0 seconds"


def exact_duration(seconds: float | Decimal) -> str:
    """Word a span to its last digit."""
    parts, left = [], Decimal(str(seconds))
    for unit, length in (("day", _DAY), ("hour", 3600), ("minute", 60)):
        count, left = divmod(left, length)
        parts += [plural(int(count), unit)] if count else []
    return " ".join([*parts, plural(left.normalize(), "second")] if left else parts)


def rounded(number: float, digits: int = 3) -> str:
    """Word a number with so many significant digits."""
    short = Decimal(f"{number:.{digits}g}")
    return f"{short:,f}" if short.is_finite() and abs(short.adjusted()) < 15 else str(short)


def some_of(values: Sequence[str | None], most: int = 20) -> str:
    """Quote the first values of a list, and count the others."""
    named = ", ".join("NULL" if value is None else repr(value) for value in values[:most])
    return f"{named} and {len(values) - most} more" if len(values) > most else named
