"""What the judge makes of a test's findings. The verdict follows from it, and so do the words that explain it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from enum import Enum, auto


class Grade(Enum):
    """What a test's findings come to, before its severity or an acceptance can soften a failure."""

    PASS = auto()
    WARN = auto()
    FAIL = auto()


@dataclass(frozen=True, kw_only=True)
class Assessment:
    """The findings of a test of any kind, held against what the test allows."""

    grade: Grade
    differences: int
    #: The most differences that pass, by ``Warn above``.
    most_that_pass: int
    #: The most differences that fail no task, by ``Allowed differences``.
    most_allowed: int
    #: Whether it read fewer rows than ``Minimum rows`` asks for.
    has_too_few_rows: bool
    #: Whether a check of rows had none to look at, in a table that was not said to be allowed none.
    saw_no_rows: bool

    @property
    def is_within_thresholds(self) -> bool:
        """Whether the differences alone are few enough to pass."""
        return self.differences <= self.most_that_pass

    @property
    def is_between_thresholds(self) -> bool:
        """Whether there are too many differences to pass, and too few to fail."""
        return self.most_that_pass < self.differences <= self.most_allowed


@dataclass(frozen=True)
class Acceptance:
    """What ``Accepted until`` does for a failure: it covers it, or has ended, or covers only a lesser one."""

    last_day: date
    covers: bool
    has_ended: bool
    #: The causes that are new, or have grown, since somebody accepted the failure.
    beyond: Sequence[str] = ()
    #: The offending rows that are not among those that were accepted.
    new_rows: int = 0
