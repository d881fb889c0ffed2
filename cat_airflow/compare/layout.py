"""Which column of the first set meets which of the second, and what the options say about each pair."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

from cat_airflow.reading.rowset import Column
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.option_types import MatchColumns
from cat_airflow.spec.options import Spec
from cat_airflow.spec.spelling import did_you_mean


@dataclass(frozen=True)
class Layout:
    #: For each set, the positions in its query of the columns that are compared. The fields below count in these.
    positions: list[list[int]]
    names: list[list[str]]
    key: tuple[int, ...]
    tolerances: list[Decimal]
    masked: frozenset[int]


@dataclass(frozen=True)
class Unpaired:
    """The sets' columns do not pair. By position, these are all of them; by name, those without a partner."""

    first: list[str]
    second: list[str]


def lay_out(sets: Sequence[Sequence[Column]], spec: Spec) -> Layout | Unpaired:
    every = [[column.name for column in columns] for columns in sets]
    ignored = _find_all("ignore_columns", spec.ignore_columns, every)
    masked = _find_all("mask_columns", spec.mask_columns, every)
    positions = [[at for at in range(len(names)) if (side, at) not in ignored] for side, names in enumerate(every)]
    if ignored and not any(positions):
        raise CatTestError("ignore_columns leaves no column to compare.")

    if len(sets) == 2 and spec.match_columns is MatchColumns.BY_NAME:
        first, second = (_by_name(names, kept) for names, kept in zip(every, positions, strict=True))
        if first.keys() != second.keys():
            return Unpaired(
                [every[0][at] for name, at in first.items() if name not in second],
                [every[1][at] for name, at in second.items() if name not in first],
            )
        positions[1] = [second[name] for name in first]
    names = [[every[side][at] for at in kept] for side, kept in enumerate(positions)]
    if len(names[0]) != len(names[-1]):
        return Unpaired(*names)

    def pairs(places: set[tuple[int, int]]) -> set[int]:
        return {positions[side].index(at) for side, at in places - ignored}

    def one_pair(option: str, name: str) -> int:
        found = pairs(_find(option, name, every, prefer_exact=True))
        if not found:
            raise CatTestError(f"{option} names {name!r}, which ignore_columns leaves out.")
        if len(found) > 1:
            listed = " and ".join(str(at + 1) for at in sorted(found))
            raise CatTestError(f"{option} {name!r} is ambiguous: columns {listed} have that name. Give a position.")
        return found.pop()

    key: tuple[int, ...] = ()
    tolerances = [Decimal(0)] * len(names[0])
    if len(sets) == 2:
        key = tuple(dict.fromkeys(one_pair("key", name) for name in spec.key))
        if isinstance(spec.tolerance, dict):
            for name, amount in spec.tolerance.items():
                tolerances[one_pair("tolerance", name)] = amount
        else:
            tolerances = [spec.tolerance] * len(tolerances)
        for at in key:
            tolerances[at] = Decimal(0)
    return Layout(positions, names, key, tolerances, frozenset(pairs(masked)))


def _find_all(option: str, wanted: Sequence[str], every: list[list[str]]) -> set[tuple[int, int]]:
    return {place for name in wanted for place in _find(option, name, every, prefer_exact=False)}


def _find(option: str, name: str, every: list[list[str]], *, prefer_exact: bool) -> set[tuple[int, int]]:
    """The (set, position) of each column that a name stands for."""
    found: set[tuple[int, int]] = set()
    if name.isascii() and name.isdigit():
        # ignore_columns applies before pairing, so the partner is not implied.
        sides = every if option == "ignore_columns" else every[:1]
        if found := {(side, int(name) - 1) for side, names in enumerate(sides) if 1 <= int(name) <= len(names)}:
            return found
    for side, names in enumerate(every):
        exact = [at for at, column in enumerate(names) if column == name]
        loose = [at for at, column in enumerate(names) if column.casefold() == name.casefold()]
        found |= {(side, at) for at in (exact if exact and prefer_exact else loose)}
    if not found:
        known = list(dict.fromkeys(column for names in every for column in names))
        listed = ", ".join(known[:40]) + (", …" if len(known) > 40 else "")
        raise CatTestError(f"{option} {name!r} matches no column.{did_you_mean(name, known)} The columns: {listed}.")
    return found


def _by_name(names: list[str], kept: list[int]) -> dict[str, int]:
    found: dict[str, int] = {}
    for at in kept:
        if found.setdefault(names[at].casefold(), at) != at:
            raise CatTestError(f"Columns cannot be matched by name: one set has two named {names[at]!r}.")
    return found
