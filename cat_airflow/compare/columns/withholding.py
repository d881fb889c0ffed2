"""The ways in which a withheld value could get out through a column's name, or through a copy of its column."""

import re

from cat_airflow.reading.columns import Column
from cat_airflow.spec.query_test import QueryTest

#: What lets rows decide the names of a query's columns: a pivot, or SQL that is put together while it runs.
_NAMES_FROM_ROWS = re.compile(r"\b(pivot|pivot_wider|call|exec|execute)\b|\bquery\s*\(", re.IGNORECASE)


def shown_name(name: str, position: int, test: QueryTest) -> str:
    return f"column {position + 1}" if test.privacy.hides_data and _may_be_a_value(name, test) else name


def _may_be_a_value(name: str, test: QueryTest) -> bool:
    """Engines name a column after its literal or its parameter, and a pivot names it after a row."""
    if "'" in name:
        return True
    for each in test.sets:
        bound = each.parameters.values() if isinstance(each.parameters, dict) else each.parameters or ()
        if f"'{name}'" in each.query or name in map(str, bound):
            return True
    if not any(_NAMES_FROM_ROWS.search(each.query) for each in test.sets):
        return False
    typed_by_the_user = " ".join([*(re.sub("'[^']*'", "", each.query) for each in test.sets), *test.key])
    return not re.search(rf"(?<!\w){re.escape(name)}(?!\w)", typed_by_the_user, re.IGNORECASE)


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
