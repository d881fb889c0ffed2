"""What a check asks of the table's scan, and what it finds."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from cat_airflow.reading.values import Row, Value
from cat_airflow.spec.result import Sample


class Shown(NamedTuple):
    """The offenders that a check shows."""

    sample: Sample | None = None
    #: Whether a row of the sample is a value with its number of rows.
    by_value: bool = False
    #: Why there is no sample, if reading it failed.
    trouble: str = ""


@dataclass(frozen=True)
class Seen:
    """What one check saw. It holds no verdict: that comes from ``offending`` and the test's thresholds."""

    #: The message's first line.
    summary: str
    #: How many rows or columns offend. A check of the table as a whole says 1 or 0.
    offending: int
    #: How many rows it looked at, if any.
    rows: int | None = None
    #: Numbers for charts, besides ``rows``.
    measurements: Mapping[str, float] = field(default_factory=dict)
    #: The lines below the summary and the sample.
    details: Sequence[str] = ()
    shown: Shown = field(default_factory=Shown)
    #: Selects every offending row, if one query can.
    sql: str = ""
    #: What a list of groups shows of it, by the column's name.
    cells: Mapping[str, Value] = field(default_factory=dict)
    #: How many groups or values are at fault, if it counts any.
    extent: int = 0
    #: Whether there was too little past to judge by.
    lacks_past: bool = False
    #: Whether it is worth a warning, though nothing offends yet.
    only_warns: bool = False
    #: Whether it looked at fewer rows than Minimum rows asks for.
    has_too_few_rows: bool = False


class Scanned(NamedTuple):
    """What the table's scan computed for one check."""

    #: How many rows its Where selects.
    rows: int
    #: The values of its plan's aggregates.
    values: Row


class Plan(NamedTuple):
    """How a check is to be run."""

    conclude: Callable[[Scanned], Seen]
    #: SQL to be computed in the one scan. ``None``: it needs no scan, not even for the number of rows.
    aggregates: Sequence[str] | None = ()
    #: Gives SQL for a select list that is true for each offending row. It is set for a check that counts rows.
    offence: Callable[[], str] | None = None
