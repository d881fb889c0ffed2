"""The fingerprints of closed days as the history keeps them.

No topic starts with a day, so pruning forgets none. A day is stored as a number that is shifted by the history's
secret, since the column of days may be withheld.
"""

import hmac
from collections import defaultdict
from collections.abc import Mapping
from datetime import date
from typing import NamedTuple

from cat_airflow.checks.closed_days.fingerprints import ColumnPrint, DayPrint
from cat_airflow.checks.table.subject import Subject

_CONTENTS = "closed days"
_DAYS_IN_A_NOTE = 32


class _Contents(NamedTuple):
    """The first and the last of the days that were all read, with or without rows, and the notes that there are."""

    first: int
    last: int
    topics: list[str]


class Record:
    """What the history has of one check's closed days."""

    def __init__(self, subject: Subject) -> None:
        self._state = subject.state
        self._shift = int.from_bytes(hmac.digest(subject.secret, b"days", "sha256")[:3])
        self.days: dict[date, DayPrint] = {}
        self._contents: _Contents | None = None
        self.damaged_topics: set[str] = set()

    def recall(self) -> bool:
        """Read it, and tell whether the history has answered."""
        found = self._state.recall_intact([_CONTENTS], _Contents)
        if not found:
            return found is not None
        self._contents = _Contents(*found[_CONTENTS])
        notes = self._state.recall_intact(self._contents.topics, dict[int, DayPrint])
        if notes is None:
            return False
        self.damaged_topics = set(self._contents.topics) - notes.keys()
        for note in notes.values():
            for number, (rows, of_rows, columns, quick) in note.items():
                prints = {name: ColumnPrint(*column) for name, column in columns.items()}
                self.days[date.fromordinal(int(number) - self._shift)] = DayPrint(rows, of_rows, prints, quick)
        return True

    def had_no_rows(self, day: date) -> bool:
        """Tell whether a day was closed when an earlier run found it empty."""
        if not self._contents or day in self.days or self._topic(day) in self.damaged_topics:
            return False
        return self._contents.first <= self._number(day) <= self._contents.last

    def keep(self, days: Mapping[date, DayPrint], first: date, last: date) -> None:
        """Store these in place of its days, after all from the first to the last were read."""
        notes: dict[str, dict[int, DayPrint]] = defaultdict(dict)
        for day, fingerprint in days.items():
            notes[self._topic(day)][self._number(day)] = fingerprint
        contents = _Contents(*self._read_so_far(self._number(first), self._number(last)), sorted(notes))
        altered = {self._topic(day) for day in {*days, *self.days} if days.get(day) != self.days.get(day)}
        if altered or contents != self._contents:
            self._state.keep({_CONTENTS: contents, **{topic: notes[topic] for topic in altered}})

    def _read_so_far(self, first: int, last: int) -> tuple[int, int]:
        """Join a span of days to that of earlier runs. If days lie between the two, the later span stands alone."""
        known = self._contents
        if not known or first > known.last + 1:
            return first, last
        if last < known.first - 1:
            return known.first, known.last
        return min(first, known.first), max(last, known.last)

    def _number(self, day: date) -> int:
        return day.toordinal() + self._shift

    def _topic(self, day: date) -> str:
        return f"closed {self._number(day) // _DAYS_IN_A_NOTE}"
