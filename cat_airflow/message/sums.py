"""The words for how the differences of a comparison move the sums of its columns."""

import re
from collections.abc import Iterator
from decimal import Context, Decimal

from cat_airflow.message.words import plural
from cat_airflow.spec.result import ColumnSum, Totals

MOST_SUMS_LISTED = 20
#: A number with more digits, as a sum of floats has, is shown with so many.
_MOST_DIGITS, _ROUNDED = 24, Context(prec=15)


def moved_sums(totals: Totals) -> list[ColumnSum]:
    """Return the sums worth telling: those of the columns with changed values, worst first, and others that moved."""
    places = {column.position: place for place, column in enumerate(totals.columns)}
    told = [each for each in totals.sums if each.net.is_finite() and (each.net or each.position in places)]
    return sorted(told, key=lambda each: (places.get(each.position, len(places)), each.position))


def how_the_sums_move(totals: Totals) -> Iterator[str]:
    sums = moved_sums(totals)
    if sums:
        yield "How the differences move each sum, from the first set to the second:"
    for each in sums[:MOST_SUMS_LISTED]:
        # Without a key, a row that changed is only in the first and only in the second, and the parts say little.
        has_parts = totals.changed and (each.only_in_first or each.only_in_second)
        yield f"  {each.name}: {signed(each.net)}{f' ({_parts(each)})' if has_parts else ''}"
    if len(sums) > MOST_SUMS_LISTED:
        yield f"  and {plural(len(sums) - MOST_SUMS_LISTED, 'more column')}"


def _parts(moved: ColumnSum) -> str:
    parts = {
        "changed rows": moved.changed,
        "only in the first": moved.only_in_first,
        "only in the second": moved.only_in_second,
    }
    return ", ".join(f"{name} {signed(amount)}" for name, amount in parts.items() if amount)


def signed(amount: Decimal) -> str:
    return _number(amount, "+") if amount else "0"


def unsigned(amount: Decimal) -> str:
    return _number(amount, "-")


def _number(amount: Decimal, sign: str) -> str:
    # A division in SQL can leave twenty zeros at the end. Those of the cents stay.
    text = re.sub(r"(\.\d\d\d*?)0+$", r"\1", f"{amount:{sign},f}")
    if sum(map(str.isdigit, text)) <= _MOST_DIGITS:
        return text
    short = _ROUNDED.normalize(amount)
    text = f"{short:{sign},f}" if abs(short.adjusted()) < _MOST_DIGITS else f"{short:{sign}e}"
    return text if short == amount else f"about {text}"
