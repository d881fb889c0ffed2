"""What can be asked of a table without SQL. A check here is one test: it has one verdict.

Values are text, as typed. Only the column that they meet tells what they mean.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, timedelta
from decimal import Decimal
from typing import ClassVar

from cat_airflow.spec.expectations import RowCount

#: The parts of a table's name, the last of which is its own.
TableName = tuple[str, ...]
#: The Where of a table that has none.
ALL_ROWS = "1 = 1"


@dataclass(frozen=True)
class Check:
    #: As a result calls it.
    kind: ClassVar[str]
    #: Whether it counts offending rows, of which some may be allowed.
    counts_rows: ClassVar[bool] = True

    columns: tuple[str, ...]

    @property
    def subject(self) -> str:
        return self.columns[0] if len(self.columns) == 1 else f"({', '.join(self.columns)})"

    @property
    def claim(self) -> str:
        """What is true if it passes. It names the test, so it holds no value that a row could have."""
        raise NotImplementedError


@dataclass(frozen=True)
class NotNull(Check):
    kind = "not null"

    @property
    def claim(self) -> str:
        return f"{self.subject} is not null"


@dataclass(frozen=True)
class Unique(Check):
    kind = "unique"

    @property
    def claim(self) -> str:
        return f"{self.subject} is unique"


@dataclass(frozen=True)
class AcceptedValues(Check):
    kind = "accepted values"

    values: tuple[str, ...]

    @property
    def claim(self) -> str:
        return f"{self.subject} has an accepted value"


@dataclass(frozen=True)
class Between(Check):
    kind = "between"

    low: str | None
    high: str | None

    @property
    def claim(self) -> str:
        return f"{self.subject} is in range"


@dataclass(frozen=True)
class Pattern(Check):
    kind = "pattern"

    pattern: str

    @property
    def claim(self) -> str:
        return f"{self.subject} matches its pattern"


@dataclass(frozen=True)
class Holds(Check):
    kind = "holds"

    condition: str

    @property
    def claim(self) -> str:
        return "the condition holds"


@dataclass(frozen=True)
class References(Check):
    kind = "references"

    table: TableName
    to: tuple[str, ...]
    #: Set if the other table lies in another database.
    conn_id: str | None

    @property
    def claim(self) -> str:
        return f"{self.subject} references {'.'.join(self.table)}"


@dataclass(frozen=True)
class Fresh(Check):
    kind = "fresh"
    counts_rows = False

    age: timedelta

    @property
    def claim(self) -> str:
        return f"{self.subject} is fresh"


@dataclass(frozen=True)
class CountOfRows(Check):
    kind = "row count"
    counts_rows = False

    expected: RowCount

    @property
    def claim(self) -> str:
        return "row count is as expected"


@dataclass(frozen=True)
class Volume(Check):
    kind = "volume"
    counts_rows = False

    #: ``None`` is yesterday, in UTC.
    day: date | None
    days: int
    percent: Decimal

    @property
    def claim(self) -> str:
        return f"volume by {self.subject} is usual"


@dataclass(frozen=True)
class Columns(Check):
    kind = "columns"
    counts_rows = False

    kinds: Mapping[str, str]
    exact: bool

    @property
    def claim(self) -> str:
        return "columns are as listed"
