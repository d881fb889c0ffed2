"""What a check may leave for its own later runs."""

from collections.abc import Collection, Mapping
from typing import Any

NEEDS_HISTORY = "It needs the history. Add a connection named cat_history."


class Past:
    """One test's notes, each of which is JSON under a topic such as a day. This one has no history to keep them in."""

    def recall(self, topics: Collection[str]) -> dict[str, Any] | None:
        """Return the notes that there are on these topics, or ``None`` if there is no history or it is down."""
        return None

    def keep(self, notes: Mapping[str, Any]) -> None:
        """Replace the notes on these topics. They must hold nothing that the test withholds."""
