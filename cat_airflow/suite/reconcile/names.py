"""How the names of tables and columns are picked and paired."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.spelling import did_you_mean, spelled_like


def find(name: str, names: Collection[str], what: str) -> str:
    found = spelled_like(name, names)
    if len(found) > 1:
        raise CatTestError(f"The {what} {name!r} is ambiguous: it may be {' or '.join(map(repr, found))}.")
    if not found:
        raise CatTestError(f"There is no {what} {name!r}.{did_you_mean(name, names)}")
    return found[0]


class Paired(NamedTuple):
    partners: dict[str, str]
    #: Names of the first side that more than one pairing would suit.
    ambiguous: list[str]


def pair_names(first: Iterable[str], second: Iterable[str], given: Mapping[str, str]) -> Paired:
    """Apart from the ``given`` pairs, names pair as they are, and then in any letter case."""
    partners = dict(given)
    free = set(second) - set(given.values())
    waiting = [name for name in first if name not in given]
    partners |= {name: name for name in waiting if name in free}
    by_letters: dict[str, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for name in (name for name in waiting if name not in free):
        by_letters[name.casefold()][0].append(name)
    for name in free.difference(waiting):
        by_letters[name.casefold()][1].append(name)
    ambiguous = []
    for ones, others in by_letters.values():
        if len(ones) == len(others) == 1:
            partners[ones[0]] = others[0]
        elif others:
            ambiguous += ones
    return Paired(partners, ambiguous)
