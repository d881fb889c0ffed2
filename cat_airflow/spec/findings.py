"""What running a test found. Findings hold no verdict, so those of a test's parts can be merged into one."""

from datetime import datetime
from typing import NamedTuple

from pydantic import BaseModel, ConfigDict, Field

from cat_airflow.spec.result import Sample, Totals

#: A whole number, an ISO date, or ``None`` for an open end.
Boundary = int | str | None


class KeyRange(NamedTuple):
    """The keys from ``low`` up to, but not including, ``high``. With both ends open it is every key."""

    low: Boundary = None
    high: Boundary = None

    def __str__(self) -> str:
        ends = []
        if self.low is not None:
            ends.append(f"from {self.low}")
        if self.high is not None:
            ends.append(f"below {self.high}")
        return " ".join(ends) or "all"


class Trait(BaseModel):
    """Something that all differences of one kind have in common. It may be news, or it may be chance."""

    model_config = ConfigDict(defer_build=True)

    #: Changed, only in the first set or only in the second, as the comparator numbers them.
    kind: int
    position: int
    column: str
    #: All ``rows`` differences of the kind have it, as do ``holders`` among the ``whole`` rows around them.
    rows: int
    holders: int
    whole: int
    #: The values that they have, as a sentence quotes them.
    values: list[str] = []
    #: The first and the last day, counted from 1970.
    days: list[int] = []
    #: The lowest and the highest key, and those of the other set.
    keys: list[int] = []
    other_keys: list[int] = []
    #: False if there may be more holders than were counted.
    is_counted: bool = True


class Findings(BaseModel):
    """Counts, a sample and measurements. All text in them is fit to show."""

    model_config = ConfigDict(defer_build=True)

    #: The keys that were looked at.
    covered: KeyRange = KeyRange()
    #: Why the rows could not be looked at, if they could not.
    error: str = ""
    #: Sentences on what is wrong whatever the rows are, such as a column that one side lacks.
    faults: list[str] = Field(default_factory=list)
    #: Whether there was too little past to judge by.
    lacks_past: bool = False
    first_rows: int | None = None
    second_rows: int | None = None
    differences: int = 0
    #: Whether every row was read.
    complete: bool = False
    sample: Sample | None = None
    totals: Totals | None = None
    traits: list[Trait] = Field(default_factory=list)
    measurements: dict[str, float] = Field(default_factory=dict)
    tables: list[str] = Field(default_factory=list)
    #: A table's check says in its own words what it saw.
    summary: str = ""
    #: Lines to stand below the sample.
    details: list[str] = Field(default_factory=list)
    #: By topic, so that the parts of a test do not repeat each other.
    warnings: dict[str, str] = Field(default_factory=dict)
    hints: list[str] = Field(default_factory=list)
    started_at: datetime | None = None
    seconds: float = 0.0
