"""The state that a check saves in the history for its own later runs."""

import json
import re
from collections.abc import Callable, Collection, Mapping
from datetime import date
from typing import Any

from pydantic import TypeAdapter, ValidationError

from cat_airflow.spec.errors import CatTestError

#: A date as a template writes it, with any time of day, and the number of a partition such as ``month = 3``.
_DATE = re.compile(
    r"(?<!\d)20\d\d([-/_]?)[01]\d\1[0-3]\d([T _]?\d\d(:?\d\d){0,2}(\.\d+)?(Z|[-+]\d\d:?\d\d)?)?(?!\d)"
    r"|(?<!\d)20\d\d[-/][01]\d(?!\d)|(year|quarter|month|week|day|hour)\w*\W?\s*=\s*'?\d+",
    re.IGNORECASE,
)


def without_dates(text: str) -> str:
    """Return what stays the same from run to run in a text that a template has put the run's dates into."""
    return _DATE.sub("<date>", text)


class SavedState:
    """One test's saved notes, each of which is JSON under a topic of up to 21 characters.

    A note whose topic starts with a day in ISO is pruned with that day. Any other is kept.
    This base class is for a run that has no history, so it keeps and recalls nothing.
    """

    @property
    def is_kept(self) -> bool:
        """Whether a note would be there for a later run."""
        return self.recall([]) is not None

    def require(self) -> None:
        """Raise if there is no history, for a check that can never judge without one."""
        raise CatTestError(
            "It needs the history, which tasks and the command line find under a connection named cat_history."
        )

    def about(self, described: Callable[[], object]) -> "SavedState":
        """Return the notes that describe one thing. ``described`` returns plain values that tell it from any other."""
        return self

    def accepted_days(self) -> frozenset[date]:
        """Return the days of the table for which somebody has accepted this test's failure."""
        return frozenset()

    def recall(self, topics: Collection[str]) -> dict[str, Any] | None:
        """Return the notes that there are on these topics, or ``None`` if there is no history or it is down."""
        return None

    def recall_intact(self, topics: Collection[str], shape: Any) -> dict[str, Any] | None:
        """Return the notes on these topics as ``recall`` does, less those whose JSON is not of the type ``shape``."""
        if not (notes := self.recall(topics)):
            return notes
        reader = TypeAdapter(shape)
        if damaged := [topic for topic, note in notes.items() if not _fits(note, reader)]:
            self.pass_over(damaged)
        return {topic: note for topic, note in notes.items() if topic not in damaged}

    def pass_over(self, topics: Collection[str]) -> None:
        """Say that the notes on these topics are damaged."""

    def keep(self, notes: Mapping[str, Any]) -> None:
        """Replace the notes on these topics. They must hold nothing that the test withholds."""


def _fits(note: Any, reader: TypeAdapter[Any]) -> bool:
    try:
        reader.validate_json(json.dumps(note, ensure_ascii=False).encode(errors="replace"), strict=True)
    except ValidationError:
        return False
    return True
