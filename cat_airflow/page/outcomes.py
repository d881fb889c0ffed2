"""What became of each test in one run of its task. Only a result that says so, of a task that ran, is a pass."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

from cat_airflow.page.store import BRIEF_FIELDS, SEVERAL_TESTS, Instance, Name
from cat_airflow.spec.result import Result

#: Worst first
STATUSES = ("Failed", "Error", "No result", "Not run", "Unreadable", "Warned", "Accepted", "Running", "Passed")

#: It also fails for the tests of other tasks.
_SUMMARY = "SumUpTables"
_NOT_RUN = {"skipped": "Its task was skipped.", "upstream_failed": "A task before it failed."}
_NO_RESULT = {
    "failed": "Its task was killed, or failed for a reason that is in its log.",
    "success": "Its task left no result. It may have been marked as a success.",
}


class Outcome(NamedTuple):
    instance: Instance
    status: str
    result: Result | None = None
    #: Why there is no result.
    note: str = ""

    @property
    def summary(self) -> str:
        return self.note if self.result is None else self.result.summary

    @property
    def has_result(self) -> bool:
        return self.result is not None


class TaskRun:
    """One task in one run, with all its mapped instances."""

    def __init__(self, instances: Iterable[Instance]) -> None:
        self.named: dict[Name, Outcome] = {}
        #: The outcomes that do not say which tests they are of.
        self.gaps: list[Outcome] = []
        namesakes = Counter[str]()
        for instance in sorted(instances, key=lambda each: each.map_index):
            for name, outcome in outcomes_of(instance):
                if name is None:
                    self.gaps.append(outcome)
                    continue
                # The instances of a plain mapped operator all have its id for a name.
                is_by_index = name == instance.task_id and instance.map_index >= 0
                self.named[Name(name, instance.map_index if is_by_index else namesakes[name])] = outcome
                namesakes[name] += 1

    def outcome(self, name: Name) -> Outcome | None:
        """``None`` if the task had no such test in this run."""
        if name in self.named or not self.gaps:
            return self.named.get(name)
        titled = (gap for gap in self.gaps if gap.instance.title in name.endings)
        return next(titled, None) or min(self.gaps, key=lambda gap: STATUSES.index(gap.status))


def task_runs(instances: Iterable[Instance]) -> dict[tuple[str, str], list[TaskRun]]:
    """By DAG and task, newest first."""
    grouped: dict[tuple[str, str], dict[Any, list[Instance]]] = defaultdict(lambda: defaultdict(list))
    for each in instances:
        grouped[each.run.dag_id, each.task_id][each.run.at, each.run.id].append(each)
    return {task: [TaskRun(runs[at]) for at in sorted(runs, reverse=True)] for task, runs in grouped.items()}


def outcomes_of(instance: Instance) -> list[tuple[str | None, Outcome]]:
    """Each with its test's name, if it tells. A cleared task keeps its XCom until it starts again, if it ever does."""
    if instance.stored is None or instance.state not in (*_NOT_RUN, *_NO_RESULT):
        return [(None, _without_result(instance))]
    found = [_read(instance, stored) for stored in _unpacked(instance.stored)]
    explains_failure = instance.operator == _SUMMARY or any(outcome.status != "Passed" for _, outcome in found)
    if instance.state == "success" or (instance.state == "failed" and explains_failure):
        return found
    return [(name, _without_result(instance) if outcome.status == "Passed" else outcome) for name, outcome in found]


def _without_result(instance: Instance) -> Outcome:
    if instance.state in _NOT_RUN:
        return Outcome(instance, "Not run", note=_NOT_RUN[instance.state])
    if instance.state in _NO_RESULT:
        return Outcome(instance, "No result", note=_NO_RESULT[instance.state])
    if instance.run.state in ("success", "failed"):
        return Outcome(instance, "Not run", note="The run ended before its task did.")
    return Outcome(instance, "Running", note="Its task has not ended yet.")


def _unpacked(stored: Any) -> list[Any]:
    """Some versions of Airflow, and some XCom backends, store JSON as text within JSON."""
    if isinstance(stored, list):
        return [each for item in stored for each in _unpacked(item)]
    if isinstance(stored, str):
        with suppress(ValueError):
            return _unpacked(json.loads(stored))
    return [stored]


def _read(instance: Instance, stored: Any) -> tuple[str | None, Outcome]:
    if not isinstance(stored, dict):
        note = f"The result lies in a custom XCom backend, or is damaged. The task's state is {instance.state}."
        return None, Outcome(instance, "Unreadable", note=note)
    name = stored.get("name")
    name = name if name and isinstance(name, str) else None
    try:
        result = _brief(**stored) if stored.keys() <= BRIEF_FIELDS else Result.from_json(stored)
    except (ValueError, LookupError, AttributeError, TypeError):
        note = f"The result is damaged, or takes a newer cat-airflow. The task's state is {instance.state}."
        return name, Outcome(instance, "Unreadable", note=note)
    if instance.operator in SEVERAL_TESTS and result.verdict == "Error" and _is_the_task_s(result.name, instance):
        return None, Outcome(instance, "Error", result)  # It broke as a whole, so the Error is every test's.
    return name or instance.title, Outcome(instance, result.status, result)


@lru_cache(maxsize=1024)
def _brief(**stored: Any) -> Result:
    """A test's past is the same few verdicts over and over."""
    return Result.from_json(stored)


def _is_the_task_s(name: str, instance: Instance) -> bool:
    return name == instance.task_id or instance.title in Name(name).endings
