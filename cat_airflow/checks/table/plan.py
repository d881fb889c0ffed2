"""What a check asks of its table's scan, and what the scan gives back.

It stands apart from the scan because it is imported while a DAG is parsed, when nothing reads rows.
"""

from collections.abc import Callable, Iterator, Sequence
from datetime import date
from typing import NamedTuple

from cat_airflow.reading.values import Row
from cat_airflow.spec.check_findings.base import Finding


class Scanned(NamedTuple):
    """What the table's scan computed for one check."""

    #: How many rows its Where selects.
    rows: int
    #: The values of its plan's aggregates.
    values: Row


class Shortcut(NamedTuple):
    """A way to a check's finding that does not read all of its rows."""

    #: Takes the number of rows, which is ``None`` if they are enough and were not counted to the end.
    #: It returns ``None`` if only the check's plan can tell.
    conclude: Callable[[int | None], Finding | None]
    #: From so many rows on, their number has no part in the verdict.
    enough_rows: int = 1


class Plan(NamedTuple):
    """How a check is to be run."""

    #: Makes the check's finding of what the scan computed. It may run queries of its own.
    conclude: Callable[[Scanned], Finding]
    #: SQL to be computed in the one scan. ``None``: it needs no scan, not even for the number of rows.
    aggregates: Sequence[str] | None = ()
    #: Gives SQL for a select list that is true for each offending row. It is set if a check can count rows.
    offence: Callable[[], str] | None = None
    #: The column of days whose conditions in ``Where`` it does not apply, because it reads earlier days too.
    unfiltered_column: str = ""
    #: For a check by days: judges so many days up to a given one, or else up to the table's last, in one reading.
    replay: Callable[[int, date | None], Iterator[tuple[date, Finding]]] | None = None
