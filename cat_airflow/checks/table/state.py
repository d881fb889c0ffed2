"""The state that a check saves in the history for its own later runs."""

import json
from collections.abc import Collection, Mapping
from typing import Any

from pydantic import TypeAdapter, ValidationError

from cat_airflow.spec.errors import CatTestError


class SavedState:
    """One test's saved notes, each of which is JSON under a topic such as a day.

    This base class is for a run that has no history, so it keeps and recalls nothing.
    """

    def require(self) -> None:
        """Raise if there is no history, for a check that can never judge without one."""
        raise CatTestError(
            "It needs the history, which tasks and the command line find under a connection named cat_history."
        )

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
