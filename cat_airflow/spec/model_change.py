"""A model that a change to a project may have touched, as the two builds of that project describe it."""

from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

from cat_airflow.spec.tables import TableName


class Absence(Enum):
    """Why a build has no table of its own for a model that it knows."""

    #: The build did not select it, or deferred it to another.
    LEFT_OUT = auto()
    #: The build set out to make it, and there is no whole table to show for that.
    BROKEN = auto()


class Built(NamedTuple):
    """One build's table or view of a model."""

    table: TableName
    #: The combinations of columns that the project declares unique, the best first.
    keys: Sequence[Sequence[str]] = ()
    absence: Absence | None = None
    #: A sentence on the absence.
    why_absent: str = ""


class ModelChange(NamedTuple):
    """A model to compare. One that is new has no ``old``, and one that was removed no ``new``."""

    name: str
    old: Built | None
    new: Built | None
    #: What differs in the model itself, in a word or two each, such as "SQL" or "macro cents".
    reasons: Sequence[str] = ()
    #: The names of the changed nodes that it is made from, at any distance.
    after: Sequence[str] = ()
    #: Whether somebody has edited it, so that a build which leaves it out is incomplete.
    is_edited: bool = False
    #: The columns that either build marks as personal or makes of such, and whether either marks all of the model.
    masks: Sequence[str] = ()
    shows_no_data: bool = False
