"""Sentences on where the differences lie."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import date, timedelta

from cat_airflow.compare.rows.rules import CHANGED
from cat_airflow.compare.summary.whereabouts import Trait, set_of
from cat_airflow.report.cells import CellWriter
from cat_airflow.spec.options import SIDES


def word_traits(traits: Iterable[Trait], names: Sequence[Sequence[str]], writer: CellWriter) -> Iterator[str]:
    for trait in traits:
        if trait.kind != CHANGED and list(trait.values) == [None]:  # The totals list these columns already.
            continue
        side = set_of(trait.kind)
        if trait.kind == CHANGED:
            rows, whole = "changed rows", "the first set's rows"
        else:
            rows, whole = f"rows that are only in the {SIDES[side]} set", "all its rows"
        if trait.holders == trait.rows:
            others = f"and no other row of {'the first set' if trait.kind == CHANGED else 'it'} does"
        else:
            others = f"as do {_share(trait.holders, trait.whole)} of {whole}"
        yield f"All {trait.rows:,} {rows} have {names[side][trait.column]} {_condition(trait, writer)}, {others}."


def _condition(trait: Trait, writer: CellWriter) -> str:
    if trait.values:
        cells = [
            f"'{writer.alone(value)}'" if _needs_quotes(value, writer) else writer.alone(value)
            for value in trait.values
        ]
        return f"= {cells[0]}" if len(cells) == 1 else f"= {', '.join(cells[:-1])} or {cells[-1]}"
    if trait.days:
        first, last = (_day(number) for number in trait.days)
        return f"on {first}" if first == last else f"from {first} to {last}"
    low, high = trait.keys
    other = SIDES[1 - set_of(trait.kind)]
    if trait.other_keys and low > trait.other_keys[1]:
        return f"above {trait.other_keys[1]}, the highest in the {other} set: from {low} to {high}"
    if trait.other_keys and high < trait.other_keys[0]:
        return f"below {trait.other_keys[0]}, the lowest in the {other} set: from {low} to {high}"
    return f"from {low} to {high}"


def _needs_quotes(value: object, writer: CellWriter) -> bool:
    return isinstance(value, str) and not writer.alone(value).startswith('"')


def _day(number: int) -> str:
    try:
        return (date(1970, 1, 1) + timedelta(number)).isoformat()
    except OverflowError:
        return "before the year 1"


def _share(part: int, whole: int) -> str:
    """A share that would round to nothing or to all is given as a count."""
    percent = round(100 * part / whole)
    return f"{percent}%" if 0 < percent < 100 else f"{part:,}"
