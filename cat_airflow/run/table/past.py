"""What a check may leave for its own later runs."""

from collections.abc import Collection, Mapping
from typing import Any

from cat_airflow.spec.errors import CatTestError

HISTORY_IS_DOWN = "The history is down, so there is nothing to compare with."


class Past:
    """One test's notes, each of which is JSON under a topic such as a day. This one has no history to keep them in."""

    def require(self) -> None:
        """Raise if there is no history, for a check that can never judge without one."""
        raise CatTestError(
            "It needs the history, which tasks and the command line find under a connection named cat_history."
        )

    def recall(self, topics: Collection[str], shape: Any = Any) -> dict[str, Any] | None:
        """Return the notes that there are on these topics, or ``None`` if there is no history or it is down.

        A note whose JSON does not read as the type ``shape`` is damaged, and is left out.
        """
        return None

    def keep(self, notes: Mapping[str, Any]) -> None:
        """Replace the notes on these topics. They must hold nothing that the test withholds."""
