"""The ways in which a withheld value could get out through a column's name, or through a copy of its column."""

import re
from collections.abc import Sequence

from cat_airflow.reading.columns import Column
from cat_airflow.spec.query_test import QueryTest
from cat_airflow.spec.spelling import matches

#: What lets rows decide the names of a query's columns: a pivot, or SQL that is put together while it runs.
_NAMES_FROM_ROWS = re.compile(r"\b(pivot|pivot_wider|call|exec|execute)\b|\bquery\s*\(", re.IGNORECASE)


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
