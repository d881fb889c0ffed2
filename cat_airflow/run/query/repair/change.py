"""One row's change, and the forms by which rows are recognised."""

import unicodedata
from collections.abc import Hashable, Iterable
from typing import NamedTuple

from cat_airflow.compare.values.equality import ValueRule
from cat_airflow.reading.values import Row, Value

#: So many rows go into one question to the server.
ASKED_AT_ONCE = 200

_EXACTLY = ValueRule(mixed=False)


class Change(NamedTuple):
    """A row's compared columns as the table holds them, and as it is to hold them."""

    old: Row | None
    new: Row | None
    #: The positions of the columns that are given a value.
    columns: tuple[int, ...] = ()
    #: Those of them whose two values are equal by the column's collation.
    respelled: tuple[int, ...] = ()

    @property
    def verb(self) -> str:
        return "insert" if self.old is None else "delete" if self.new is None else "update"


def exact_form(values: Iterable[Value]) -> Hashable:
    return tuple(map(_EXACTLY.bucket, values))


def loose_form(values: Iterable[Value]) -> Hashable:
    """Return a form that is the same for texts which a usual collation takes for equal."""
    return exact_form(_folded(value) if isinstance(value, str) else value for value in values)


def _folded(text: str) -> str:
    letters = text if text.isascii() else unicodedata.normalize("NFKD", text)
    return "".join(each for each in letters if not unicodedata.combining(each)).casefold().rstrip(" ")


def with_values(row: Row, values: Iterable[tuple[int, Value]]) -> Row:
    cells = list(row)
    for at, value in values:
        cells[at] = value
    return tuple(cells)
