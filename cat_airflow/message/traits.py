"""Sentences on what the differing rows of a comparison have in common, where that is unlikely to be chance."""

from collections.abc import Sequence
from datetime import date, timedelta
from math import lgamma, log

from cat_airflow.compare.rows.rules import CHANGED, KINDS
from cat_airflow.compare.summary.traits import Shared, set_of
from cat_airflow.spec.findings import Findings, Trait
from cat_airflow.spec.options import SIDES

#: A trait is told only if differences that fell at random would share any with no more than this chance.
_CHANCE = 1e-6
#: One that most of the set has says little, unless nearly every row that has it differs.
_COMMON, _NEARLY_ALL = 0.8, 0.9
FEWEST_ROWS, _MOST_TRAITS = 3, 2


def where_they_lie(found: Findings) -> list[str]:
    """Return a sentence for each value, span of days or range of keys that all differences of one kind share."""
    sentences = []
    columns = len({trait.position for trait in found.traits})
    for kind in KINDS:
        for trait in _most_significant([trait for trait in found.traits if trait.kind == kind], columns):
            if kind == CHANGED or trait.values != ["NULL"]:  # The totals list those columns already.
                sentences.append(_sentence(trait))
    return sentences


def _most_significant(traits: Sequence[Trait], columns: int) -> list[Trait]:
    """Pick each column's trait that is least likely by chance, and return the few that the fewest rows have."""
    by_column: dict[int, Trait] = {}
    enough = [trait for trait in traits if trait.rows >= FEWEST_ROWS]
    for trait in sorted(enough, key=_log_chance, reverse=True):
        if is_significant(trait, columns):
            by_column[trait.position] = trait
    return sorted(by_column.values(), key=lambda trait: trait.holders)[:_MOST_TRAITS]


def is_significant(trait: Trait | Shared, columns: int = 1) -> bool:
    """Tell whether a trait singles the differences out, given that so many columns were searched for one."""
    stands_out = trait.holders <= _COMMON * trait.whole or trait.rows >= _NEARLY_ALL * trait.holders
    return stands_out and _log_chance(trait) < log(_CHANCE / columns)


def _log_chance(trait: Trait | Shared) -> float:
    """Return the logarithm of the chance that as many rows as differ, drawn at random, all have a trait.

    The rows that were needed to define the trait do not count.
    """
    drawn = trait.rows - (len(trait.values) or 2)
    chance = _log_falling(trait.holders, drawn) - _log_falling(trait.whole, drawn)
    return chance if trait.values else chance + 2 * log(trait.rows)


def _log_falling(start: int, factors: int) -> float:
    return lgamma(start + 1) - lgamma(start - factors + 1)


def _sentence(trait: Trait) -> str:
    if trait.kind == CHANGED:
        rows, its_set, its_rows = "changed rows", "the first set", "the first set's rows"
    else:
        rows, its_set, its_rows = f"rows that are only in the {SIDES[set_of(trait.kind)]} set", "it", "all its rows"
    opening = f"All {trait.rows:,} {rows} have {trait.column} {_condition(trait)}"
    if not trait.is_counted:
        return f"{opening}."
    if trait.holders == trait.rows:
        return f"{opening}, and no other row of {its_set} does."
    return f"{opening}, as do {_share(trait.holders, trait.whole)} of {its_rows}."


def _condition(trait: Trait) -> str:
    if trait.values:
        *others, last = trait.values
        return f"= {', '.join(others)} or {last}" if others else f"= {last}"
    if trait.days:
        first, last = map(_day, trait.days)
        return f"on {first}" if first == last else f"from {first} to {last}"
    low, high = trait.keys
    other = SIDES[1 - set_of(trait.kind)]
    if trait.other_keys and low > trait.other_keys[1]:
        return f"above {trait.other_keys[1]}, the highest in the {other} set: from {low} to {high}"
    if trait.other_keys and high < trait.other_keys[0]:
        return f"below {trait.other_keys[0]}, the lowest in the {other} set: from {low} to {high}"
    return f"from {low} to {high}"


def _day(number: int) -> str:
    try:
        return (date(1970, 1, 1) + timedelta(number)).isoformat()
    except OverflowError:
        return "before the year 1"


def _share(part: int, whole: int) -> str:
    """Word a part of some rows in whole percent, or as a count if it would round to none or to all."""
    percent = round(100 * part / whole)
    return f"{percent}%" if 0 < percent < 100 else f"{part:,}"
