"""The findings of the checks that count rows."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from decimal import Decimal
from typing import NamedTuple

from cat_airflow.spec.check_findings.base import Finding
from cat_airflow.spec.expectations import RowCount
from cat_airflow.spec.findings import Settling, Sifted
from cat_airflow.spec.limits import Condition


class Limit(NamedTuple):
    """What a check of rows expects of a value, such as ``at most 100``, and the label that it is shown under."""

    value: str
    label: str = "Expected"


@dataclass(frozen=True)
class CountedRows(Finding):
    """A number of rows that offend."""

    count: int

    @property
    def offending(self) -> int:
        return self.count

    @property
    def measurements(self) -> Mapping[str, float]:
        return {"offending_rows": self.count}


@dataclass(frozen=True)
class OffendingRows(CountedRows):
    """The rows of a table that each break a rule by themselves."""

    #: What such a row has, as in "no email".
    label: str
    #: It is left out if it could give a withheld value away.
    limit: Limit | None = None


@dataclass(frozen=True)
class Proved(CountedRows):
    """No row offends, since the database would have refused it. ``rows`` is ``None`` if they were not counted."""

    #: What it enforces, as in "NOT NULL on email".
    constraint: str


@dataclass(frozen=True)
class RepeatedRows(CountedRows):
    """The rows whose value in some columns is also that of another row."""

    columns: Sequence[str]
    #: How many distinct values these rows have.
    values: int

    @property
    def extent(self) -> int:
        return self.values


@dataclass(frozen=True)
class Orphans(CountedRows):
    """The rows whose value in some columns is missing from another table."""

    columns: Sequence[str]
    other_table: str
    #: How many distinct values these rows have, if those were counted.
    values: int | None = None
    #: The lag that was allowed, and what became of the values that had no partner at first.
    lag: tuple[timedelta, Settling] | None = None
    #: Where no SQL selects just these rows: a condition that they all meet, and their values unless it says all.
    among: str = ""
    missing: Container[tuple[object, ...]] | None = None


@dataclass(frozen=True)
class QueryRows(CountedRows):
    """The rows of a query that is to return none."""

    #: The hints that came with reading the query.
    hints: Sequence[str] = ()
    #: What their keys have told, if they have any.
    sifted: Sifted = field(default_factory=Sifted)


@dataclass(frozen=True, kw_only=True)
class UnmatchedRows(QueryRows):
    """The distinct rows that only one of two tables has."""

    other_table: str


@dataclass(frozen=True)
class TableSize(Finding):
    """The number of rows of a table or a group, beside the range that is expected."""

    expected: RowCount

    @property
    def offending(self) -> int:
        return int(not self.expected.holds(self.rows or 0))


@dataclass(frozen=True)
class EnoughRows(Finding):
    """The table has the fewest rows that are expected. They were not counted to the end."""

    fewest: int


@dataclass(frozen=True)
class ExceptionCount(Finding):
    """The finding of a check of rows, beside a condition on the number or the share of its offenders."""

    counted: Finding
    condition: Condition
    #: The number or the percentage that the conditions are about.
    number: Decimal
    #: A second one. A number that meets only the first is a warning.
    warn_unless: Condition | None = None
    #: Whether it is the percentage that the repeated values, and not their rows, are of all rows.
    is_share_of_values: bool = False

    @property
    def offending(self) -> int:
        return int(not self.condition.holds(self.number))

    @property
    def is_past_warning_limit(self) -> bool:
        return bool(self.warn_unless and not self.warn_unless.holds(self.number) and not self.offending)

    @property
    def extent(self) -> int:
        return self.counted.extent or self.counted.offending

    @property
    def measurements(self) -> Mapping[str, float]:
        return self.counted.measurements


@dataclass(frozen=True)
class Gaps(Finding):
    """How many of the days or whole numbers between a column's lowest and highest value are in the column."""

    column: str
    #: ``day`` or ``number``
    unit: str
    wanted: int
    present: int

    @property
    def offending(self) -> int:
        return int(self.extent > 0)

    @property
    def extent(self) -> int:
        return self.wanted - self.present

    @property
    def measurements(self) -> Mapping[str, float]:
        return {"missing": self.extent}
