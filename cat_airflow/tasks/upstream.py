"""What earlier tasks of a run left in XCom.

A cleared task keeps its XCom until it starts again, which it may never do: a task before it fails, or it dies in the
queue. So a value counts only if it fits the state that its task ended in.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from cat_airflow.tasks.compat import instance_states

if TYPE_CHECKING:
    from cat_airflow.spec.result import Result
    from cat_airflow.tasks.compat import Context

_RETURNED = "return_value"


class Upstream:
    """The other tasks of one run."""

    def __init__(self, context: "Context") -> None:
        self._context = context
        self._states: dict[str, Callable[[int], str | None]] = {}
        #: In a mapped task group, the other tasks have this task's index.
        own_index = context["ti"].map_index
        self._own_index = -1 if own_index is None else own_index

    def returned(self, task_id: str, index: int | None = None) -> Any:
        """Return what a task returned, or ``None`` unless it succeeded."""
        value, state = self._left(task_id, _RETURNED, index)
        return value if state == "success" else None

    def results(self, task_id: str, key: str, index: int | None = None) -> "list[Result]":
        """Return the results of a task that fails when one of its tests does."""
        from cat_airflow.spec.result import Result

        stored, state = self._left(task_id, key, index)
        if not stored:
            return []
        results = list(map(Result.from_json, stored if isinstance(stored, list) else [stored]))
        is_unsuccessful = state == "failed" or (state == "skipped" and self._skips_to_fail(task_id))
        fits = state == "success" or (is_unsuccessful and any(result.blocks for result in results))
        return results if fits else []

    def _skips_to_fail(self, task_id: str) -> bool:
        """Only a sensor that fails softly leaves a result and is skipped."""
        task = self._context["dag"].get_task(task_id)
        return any(getattr(task, option, False) for option in ("soft_fail", "never_fail"))

    def state(self, task_id: str, index: int | None = None) -> str | None:
        if task_id not in self._states:
            self._states[task_id] = instance_states(self._context, task_id)
        return self._states[task_id](self._own_index if index is None else index)

    def _left(self, task_id: str, key: str, index: int | None) -> tuple[Any, str | None]:
        """Return the value, and the state of the task."""
        index = self._own_index if index is None else index
        return self._context["ti"].xcom_pull(task_ids=task_id, key=key, map_indexes=index), self.state(task_id, index)
