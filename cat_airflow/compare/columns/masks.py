"""Which columns the masks hide. Queries, tables and reconciliations all ask here.

A withheld value could also get out through a column's name, or through a copy of its column.
"""

import re
from collections.abc import Collection, Sequence
from difflib import get_close_matches
from operator import ne

from cat_airflow.compare.columns.lineage import Lineage
from cat_airflow.reading.columns import Column
from cat_airflow.reading.statement import Statement
from cat_airflow.spec.privacy import Privacy
from cat_airflow.spec.query_test import QueryTest
from cat_airflow.spec.spelling import matches

#: A set, and a position in its query
Place = tuple[int, int]
#: What lets rows decide the names of a query's columns: a pivot, or SQL that is put together while it runs.
_NAMES_FROM_ROWS = re.compile(r"\b(pivot|pivot_wider|call|exec|execute)\b|\bquery\s*\(", re.IGNORECASE)


class UnmatchedMaskError(LookupError):
    """A mask matches no column, and so would hide nothing. Its argument is the mask."""


def masked_places(
    privacy: Privacy, sets: Sequence[Sequence[Column]], statements: Sequence[Statement] = ()
) -> set[Place]:
    """Find the columns that a mask names, and those that the engine or one of the ``statements`` made of them."""
    if not privacy.masks:
        return set()
    names = [[column.name for column in columns] for columns in sets]
    lineages = list(map(Lineage, statements))
    known = {name for side in names for name in side}.union(*(lineage.names for lineage in lineages))
    require_matches(privacy, known, len(names[0]))

    masks = [mask for mask in privacy.masks if not is_position(mask, len(names[0]))]
    hidden = named_by(privacy.masks, names[0]) | {name for name in known if matches(name, masks)}
    places = set()
    for side, columns in enumerate(sets):
        for at, column in enumerate(columns):
            if any(carries(column, name) for name in hidden):
                places.add((side, at))
    for side, lineage in enumerate(lineages):
        places |= {(side, at) for at in lineage.made_of({*hidden, *masks}, names[side], privacy.withheld_values)}
    return places


def named_by(masks: Collection[str], columns: Sequence[str]) -> set[str]:
    """Return the names of the columns that a mask selects, by their name, by a pattern or by their position."""
    positions = {int(mask) for mask in masks if is_position(mask, len(columns))}
    return {name for at, name in enumerate(columns, start=1) if at in positions or matches(name, masks)}


def require_matches(privacy: Privacy, names: Collection[str], width: int) -> None:
    """Raise for a test's own mask that matches nothing, and for an inherited one that misses by a slip."""
    for mask in (*privacy.inherited_masks, *privacy.mask_columns):
        if is_position(mask, width) or any(matches(name, [mask]) for name in names):
            continue
        if mask in privacy.mask_columns or _is_a_slip(mask.casefold(), [name.casefold() for name in names]):
            raise UnmatchedMaskError(mask)


def _is_a_slip(mask: str, names: Sequence[str]) -> bool:
    """Tell whether a mask that matches nothing was likely meant for one of these names."""
    pieces = re.split(r"\s*[.;]\s*", mask)  # As in people.ssn, or ssn; dob
    if get_close_matches(mask, names, n=1, cutoff=0.8) or not set(pieces).isdisjoint(names):
        return True
    for name in names:  # In a short name, one wrong letter is a large share.
        if len(name) == len(mask) > 2 and name[0] == mask[0]:
            has_one_wrong_inside = name[-1] == mask[-1] and sum(map(ne, name, mask)) == 1
            if has_one_wrong_inside or sorted(name) == sorted(mask):
                return True
    return False


def is_position(name: str, width: int) -> bool:
    return name.isascii() and name.isdigit() and 1 <= int(name) <= width


def shown_names(columns: Sequence[Column], test: QueryTest) -> list[str]:
    """Return the names of a set's columns, with a position in the place of each that could be a withheld value."""
    if not test.privacy.hides_data:
        return [column.name for column in columns]
    typed = " ".join([*(each.query for each in test.sets), *test.key, *test.ignore_columns, *test.rename_columns])
    is_in_doubt = may_be_a_row(columns, typed, test.privacy.masks)
    names = []
    for position, column in enumerate(columns, start=1):
        is_withheld = is_in_doubt or _may_be_a_value(column.name, test)
        names.append(f"column {position}" if is_withheld else column.name)
    return names


def may_be_a_row(columns: Sequence[Column], typed: str, masks: Sequence[str]) -> bool:
    """Tell whether the names could be the first row of a file that is all text and has no header.

    They are a header as soon as a mask names one of them, or it stands in the text that the user has ``typed``.
    """
    if any(column.type_name.upper() != "VARCHAR" for column in columns):
        return False
    return not any(matches(column.name, masks) or _is_among(column.name, typed) for column in columns)


def _is_among(name: str, text: str) -> bool:
    return bool(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text, re.IGNORECASE))


def _may_be_a_value(name: str, test: QueryTest) -> bool:
    """Engines name a column after its literal or its parameter, and a pivot names it after a row."""
    if "'" in name or test.privacy.holds_withheld(name):
        return True
    for each in test.sets:
        bound = each.parameters.values() if isinstance(each.parameters, dict) else each.parameters or ()
        if f"'{name}'" in each.query or name in map(str, bound):
            return True
    if not any(_NAMES_FROM_ROWS.search(each.query) for each in test.sets):
        return False
    typed_by_the_user = " ".join([*(re.sub("'[^']*'", "", each.query) for each in test.sets), *test.key])
    return not _is_among(name, typed_by_the_user)


def carries(column: Column, masked: str) -> bool:
    """Whether the engine's own name or type for a column says that it holds a masked one.

    A second ``diagnosis`` becomes ``diagnosis_1``, ``diagnosis:1`` or ``b.diagnosis``. An expression without an alias
    is named by its text, and a row's type lists its fields.
    """
    name = rf"{re.escape(masked)}([_:]\d+)*"
    if re.fullmatch(name, column.name, re.IGNORECASE):
        return True
    is_expression = re.search(r"[(.|\[]", column.name)
    if is_expression and re.search(rf"(?<!\w){name}(?!\w)", column.name, re.IGNORECASE):
        return True
    return bool(re.search(rf"[(,<] ?[\"`]?{name}[\"`]?[ :]", column.type_name, re.IGNORECASE))
