"""Which column of the first set meets which of the second, and what the options say about each pair."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal

from cat_airflow.compare.columns.masks import Place, UnmatchedMaskError, masked_places, shown_names
from cat_airflow.reading.columns import Column
from cat_airflow.reading.statement import Statement
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.option_types import MatchColumns
from cat_airflow.spec.pairing import pair_by_name
from cat_airflow.spec.query_test import QueryTest
from cat_airflow.spec.spelling import did_you_mean


@dataclass(frozen=True)
class Layout:
    #: For each set, the positions in its query of the columns that are compared. The fields below count in these.
    positions: list[list[int]]
    #: As they may be shown.
    names: list[list[str]]
    key: tuple[int, ...]
    tolerances: list[Decimal]
    masked: frozenset[int]


@dataclass(frozen=True)
class Unpaired:
    """The sets' columns do not pair. By position, these are all of them; by name, those without a partner."""

    first: list[str]
    second: list[str]


class _Names:
    """Finds columns by what users call them, and tells only names that may be shown."""

    def __init__(self, sets: Sequence[Sequence[Column]], test: QueryTest) -> None:
        self.real = [[column.name for column in columns] for columns in sets]
        self.shown = [shown_names(columns, test) for columns in sets]

    def find(self, option: str, name: str, *, prefer_exact: bool = False) -> set[Place]:
        found: set[Place] = set()
        if name.isascii() and name.isdigit():
            # ignore_columns applies before pairing, so the partner is not implied.
            sides = self.real if option == "ignore_columns" else self.real[:1]
            if found := {(side, int(name) - 1) for side, names in enumerate(sides) if 1 <= int(name) <= len(names)}:
                return found
        for side, names in enumerate(self.real):
            exact = [at for at, column in enumerate(names) if column == name]
            loose = [at for at, column in enumerate(names) if column.casefold() == name.casefold()]
            found |= {(side, at) for at in (exact if exact and prefer_exact else loose)}
        if not found:
            raise self.unknown(option, name)
        return found

    def unknown(self, option: str, name: str, side: int | None = None) -> CatTestError:
        sides = self.shown if side is None else [self.shown[side]]
        known = list(dict.fromkeys(column for names in sides for column in names))
        listed = ", ".join(known[:40]) + (", …" if len(known) > 40 else "")
        return CatTestError(f"{option} {name!r} matches no column.{did_you_mean(name, known)} The columns: {listed}.")


def lay_out(
    sets: Sequence[Sequence[Column]], test: QueryTest, statements: Sequence[Statement] = ()
) -> Layout | Unpaired:
    """Pair the sets' columns. The masks are followed through ``statements``, which are the user's own queries."""
    names = _Names(sets, test)
    ignored = {place for name in test.ignore_columns for place in names.find("ignore_columns", name)}
    try:
        masked = masked_places(test.privacy, sets, statements)
    except UnmatchedMaskError as error:
        raise names.unknown("mask_columns", error.args[0]) from None
    positions = [[at for at in range(len(columns)) if (side, at) not in ignored] for side, columns in enumerate(sets)]
    if ignored and not any(positions):
        raise CatTestError("ignore_columns leaves no column to compare.")

    if len(sets) == 2 and test.match_columns is MatchColumns.BY_NAME:
        partners = _pair_by_name(names, positions, test.rename_columns)
        alone = [set(positions[0]) - partners.keys(), set(positions[1]) - set(partners.values())]
        if any(alone):
            return Unpaired(*([names.shown[side][at] for at in sorted(alone[side])] for side in (0, 1)))
        positions[1] = [partners[at] for at in positions[0]]
    shown = [[names.shown[side][at] for at in kept] for side, kept in enumerate(positions)]
    if len(shown[0]) != len(shown[-1]):
        return Unpaired(*shown)

    def pairs(places: set[Place]) -> set[int]:
        return {positions[side].index(at) for side, at in places - ignored}

    def one_pair(option: str, name: str) -> int:
        places = names.find(option, name, prefer_exact=True)
        found = pairs({(side, at) for side, at in places if names.real[side][at] == name} or places)
        if not found:
            raise CatTestError(f"{option} names {name!r}, which ignore_columns leaves out.")
        if len(found) > 1:
            listed = " and ".join(str(at + 1) for at in sorted(found))
            raise CatTestError(f"{option} {name!r} is ambiguous: columns {listed} have that name. Give a position.")
        return found.pop()

    key: tuple[int, ...] = ()
    tolerances = [Decimal(0)] * len(shown[0])
    if len(sets) == 2:
        key = tuple(dict.fromkeys(one_pair("key", name) for name in test.key))
        if isinstance(test.tolerance, dict):
            for name, amount in test.tolerance.items():
                tolerances[one_pair("tolerance", name)] = amount
        else:
            tolerances = [test.tolerance] * len(tolerances)
        for at in key:
            tolerances[at] = Decimal(0)
    return Layout(positions, shown, key, tolerances, frozenset(pairs(masked)))


def _pair_by_name(names: _Names, positions: list[list[int]], renamed: Mapping[str, str]) -> dict[int, int]:
    """Return the position in the second set of each column of the first that has a partner."""
    left = [{at: names.real[side][at] for at in kept} for side, kept in enumerate(positions)]
    for old, new in renamed.items():
        if not (places := [at for side, at in names.find("rename_columns", old, prefer_exact=True) if side == 0]):
            raise names.unknown("rename_columns", old, side=0)
        if new.casefold() not in map(str.casefold, names.real[1]):
            raise names.unknown("rename_columns", new, side=1)
        left[0].update({at: new for at in places if at in left[0]})
    partners, ambiguous = pair_by_name(*left)
    for side, twins in enumerate(ambiguous):
        if len(twins) > 1:
            twin = names.shown[side][twins[1]]
            raise CatTestError(f"Columns cannot be matched by name: one set has two named {twin!r}.")
    return partners
