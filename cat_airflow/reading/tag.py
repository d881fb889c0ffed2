"""What tells a server's query log whose a query is."""

import os
import re
from typing import NamedTuple

APPLICATION = "cat-airflow"
#: The usual place of a tag.
COMMENT_FIRST = "{comment} {sql}"
_LONGEST = 200


class Tag(NamedTuple):
    """It leaves out the run, so that a warehouse can still answer a repeated query from its cache."""

    dag: str = ""
    task: str = ""
    test: str = ""

    @classmethod
    def of_this_process(cls) -> "Tag":
        """Airflow names the DAG and the task in a task's environment."""
        return cls(os.environ.get("AIRFLOW_CTX_DAG_ID", ""), os.environ.get("AIRFLOW_CTX_TASK_ID", ""))

    @property
    def comment(self) -> str:
        """It has no character that could end it, or that a driver could take for a placeholder."""
        parts = [f"{name}={plain}" for name, plain in self.spelled(r"[^A-Za-z0-9_.-]+", _LONGEST).items()]
        return f"/* {' '.join([APPLICATION, *parts])} */"

    def spelled(self, forbidden: str, longest: int) -> dict[str, str]:
        """Return the parts that are known, with an underscore for what a pattern forbids."""
        return {name: re.sub(forbidden, "_", text)[:longest] for name, text in self._asdict().items() if text}
