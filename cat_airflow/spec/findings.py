"""What running a test found. Findings hold no verdict, so those of a test's parts can be merged into one."""

from datetime import datetime
from typing import NamedTuple

from pydantic import BaseModel, ConfigDict, Field, InstanceOf

from cat_airflow.spec.check_findings.base import CheckOutcome
from cat_airflow.spec.result import Cost, ResolvedTable, Sample, Totals

#: A key's value: a whole number or text, a list of those for its first few columns, or ``None`` for an open end.
Boundary = int | str | list[int | str] | None


class KeyRange(NamedTuple):
    """The keys from ``low`` up to, but not including, ``high``. With both ends open it is every key."""

    low: Boundary = None
    high: Boundary = None

    def __str__(self) -> str:
        ends = []
        if self.low is not None:
            ends.append(f"from {_in_words(self.low)}")
        if self.high is not None:
            ends.append(f"below {_in_words(self.high)}")
        return " ".join(ends) or "all"


def _in_words(boundary: Boundary) -> str:
    if isinstance(boundary, list):
        return f"({', '.join(map(_in_words, boundary))})"
    text = str(boundary)
    return text if text.isprintable() else ascii(text)


class Settling(BaseModel):
    """What became of the keys that differed at first and were no lasting difference."""

    model_config = ConfigDict(defer_build=True)

    #: They were equal on a later reading.
    settled: int = 0
    #: They kept changing in the first set, and were never seen equal. Some of them are given, if they may be shown.
    restless: int = 0
    examples: list[str] = []
    #: Those of the restless ones that instead left both sets, which time alone may have made them do.
    lost: int = 0
    #: Whether so many differed that none was read again.
    was_skipped: bool = False


class KnownRows(BaseModel):
    """What became of the rows that a file lists."""

    model_config = ConfigDict(defer_build=True)

    listed: int
    #: Those of them that still offend.
    remaining: int
    #: The file's further lines, whose key has a NULL and so names no row.
    with_null: int = 0


class Sifted(BaseModel):
    """What the keys of the offending rows have told."""

    model_config = ConfigDict(defer_build=True)

    known: KnownRows | None = None
    #: The differences that are not among the rows of an acceptance.
    not_accepted: int = 0
    #: The keyed hashes of all differences, or nothing. Only the history gets them.
    hashes: str = Field("", exclude=True, repr=False)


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
    first_rows: int | None = None
    second_rows: int | None = None
    differences: int = 0
    #: Whether every row was read.
    complete: bool = False
    #: Whether it stopped at the most that it counts. Its totals then count only the differences so far.
    stopped_counting: bool = False
    sample: Sample | None = None
    totals: Totals | None = None
    traits: list[Trait] = Field(default_factory=list)
    sifted: Sifted = Field(default_factory=Sifted)
    #: Set if the test allows a lag.
    settling: Settling | None = None
    measurements: dict[str, float] = Field(default_factory=dict)
    tables: list[str] = Field(default_factory=list)
    resolved_tables: list[ResolvedTable] = Field(default_factory=list)
    #: What a table's check measured. It may hold withheld values, so it is never stored or sent anywhere.
    check: InstanceOf[CheckOutcome] | None = Field(None, exclude=True, repr=False)
    #: Lines that go with the faults, such as the columns of each set.
    details: list[str] = Field(default_factory=list)
    #: By topic, so that the parts of a test do not repeat each other.
    warnings: dict[str, str] = Field(default_factory=dict)
    hints: list[str] = Field(default_factory=list)
    started_at: datetime | None = None
    seconds: float = 0.0
    cost: Cost | None = None

    @property
    def is_wrong_as_a_whole(self) -> bool:
        """Whether something was found that no number of allowed differences can excuse, such as a lost column."""
        return bool(self.faults or (self.check and self.check.is_breach_of_the_table))

    @property
    def is_inconclusive(self) -> bool:
        """Whether some of the data could not be told right or wrong, for want of a baseline or as it kept changing."""
        if self.check:
            return self.check.finding.is_inconclusive
        return bool(self.settling and self.settling.restless)

    @property
    def is_past_warning_limit(self) -> bool:
        """Whether a check's value lies within its limit, but beyond a stricter one that is set for warnings."""
        return bool(self.check and self.check.finding.is_past_warning_limit)
