"""The groups that a check with ``Per`` has seen in its earlier runs, and those of them that are lost."""

from collections import Counter
from collections.abc import Sequence
from datetime import date, timedelta
from typing import TYPE_CHECKING

from cat_airflow.checks.baseline.band import PAST_DAYS
from cat_airflow.engines.predicates import Field
from cat_airflow.spec.check_findings.base import Key

if TYPE_CHECKING:
    from cat_airflow.checks.table.subject import Subject

#: A group is usually there if it was in so many runs at least, and in this part of all that are remembered.
_FEWEST_RUNS, _USUALLY = 3, 0.8
_MOST_REMEMBERED = 1000
#: Its note lists each lost group with the first and the last day that it was missed, and whether that was accepted.
_LOSSES = "lost groups"
_Losses = list[tuple[Key, date, date, bool]]


class GroupMemory:
    """What the history knows of a check's groups. One that is lost stays so until it is back, or that is accepted."""

    def __init__(self, subject: "Subject", fields: Sequence[Field], present: Sequence[Key]) -> None:
        self._state, self._day, self._present = subject.state, subject.tested_day, present
        self._is_withheld = any(subject.hides(field.name) for field in fields)
        self._losses: dict[Key, tuple[date, date, bool]] = {}
        self._had_losses = False
        self.lost: list[Key] = []
        if not self._is_withheld:
            self._recall(len(fields))

    def _recall(self, width: int) -> None:
        day, present = self._day, set(self._present)
        for key, first, last, is_accepted in (self._state.recall_intact([_LOSSES], _Losses) or {}).get(_LOSSES, ()):
            self._had_losses = True
            first, last = date.fromisoformat(first), date.fromisoformat(last)
            is_back = tuple(key) in present and day >= last  # A backfill says nothing about later days.
            if not (is_back or (is_accepted and (day - last).days > PAST_DAYS)):
                self._losses[tuple(key)] = first, last, is_accepted
        for key in self._usual() - present:
            if len(key) == width:
                self._losses.setdefault(key, (day, day, False))
        for key, (first, _, is_accepted) in self._losses.items():
            if key not in present and first <= day and not is_accepted:
                self.lost.append(key)

    def _usual(self) -> set[Key]:
        earlier_days = [str(self._day - timedelta(ago)) for ago in range(1, PAST_DAYS + 1)]
        runs = self._state.recall_intact(earlier_days, list[Key]) or {}
        runs_with_group = Counter(tuple(key) for run in runs.values() for key in run)
        return {key for key, count in runs_with_group.items() if count >= max(_FEWEST_RUNS, _USUALLY * len(runs))}

    def keep(self, *, is_accepted: bool) -> None:
        """Remember this run's groups. With ``is_accepted``, those that are lost are no longer expected."""
        if self._is_withheld:
            return
        for key in self.lost:
            first, last, _ = self._losses[key]
            self._losses[key] = first, max(last, self._day), is_accepted
        notes: dict[str, object] = {str(self._day): self._present} if len(self._present) <= _MOST_REMEMBERED else {}
        if self._losses or self._had_losses:
            notes[_LOSSES] = [(key, str(first), str(last), done) for key, (first, last, done) in self._losses.items()]
        self._state.keep(notes)
