"""The tasks that stand for one entry of a suite: an operator, a sensor, partitions, or a list and its mapped tests."""

from collections.abc import Mapping
from datetime import timedelta
from typing import Any, TypeVar

from cat_airflow.loaders.draft import Draft
from cat_airflow.loaders.loader import Settings
from cat_airflow.loaders.selection import Selection
from cat_airflow.loaders.suite import Suite
from cat_airflow.spec.all_options import DEFAULT_ARGUMENTS, SENSOR_ARGUMENTS, TEST_ARGUMENTS
from cat_airflow.spec.options import Block
from cat_airflow.tasks.compat import BaseOperator, TaskGroup, display_name
from cat_airflow.tasks.entries import Entry
from cat_airflow.tasks.fan_out.jobs import job_of
from cat_airflow.tasks.fan_out.layout import Span, add_fan_out
from cat_airflow.tasks.group_arguments import helper_arguments, only, options_around, with_defaults
from cat_airflow.tasks.operators import CatTestOperator
from cat_airflow.tasks.origin import Origin
from cat_airflow.tasks.sensors import CatTestSensor
from cat_airflow.tasks.table_task import SuiteTable

Helper = TypeVar("Helper", bound=BaseOperator)


class TaskFactory:
    """Makes the tasks of one ``CatTaskGroup``, and hands each its part of the group's arguments."""

    def __init__(
        self, group: TaskGroup, connections: dict[str, str], selection: Selection, arguments: Mapping[str, Any]
    ) -> None:
        self.settings = Settings(connections, options_around(group, arguments))
        self.selection = selection
        #: They are the whole group's. No test gets them, since it would announce the data when it alone had passed.
        self.outlets = with_defaults(group, arguments).get("outlets")
        self.trigger_rule = only(arguments, ["trigger_rule"])
        self._for_tests = {**only(arguments, arguments.keys() - {*DEFAULT_ARGUMENTS, *SENSOR_ARGUMENTS}), "outlets": []}
        self._for_sensors = only(arguments, SENSOR_ARGUMENTS)

    def helper(self, operator: type[Helper], task_id: str, group: TaskGroup, **own: Any) -> Helper:
        return operator(
            task_id=task_id, dag=group.dag, task_group=group, **{**helper_arguments(self._for_tests), **own}
        )

    def origin(self, suite: Suite, name: str) -> Origin:
        return {
            "path": str(suite.path),
            "connections": dict(self.settings.connections),
            "defaults": dict(self.settings.defaults),
            "name": name,
            "variables": [],
            "gate": None,
        }

    def tasks(self, entry: Entry, group: TaskGroup, *, gate: str | None, is_alone: bool, **placed: Any) -> Span:
        """Add an entry's tasks. ``is_alone``: the group has no other. ``placed``: arguments that its turn demands."""
        draft = entry.draft
        origin = self.origin(entry.suite, draft.title)
        origin["gate"], origin["labels"] = gate, draft.profile.labels.model_dump()
        origin["definition"], origin["namesakes"] = entry.definition, entry.namesakes
        origin["variables"] = list(draft.properties.placeholders.names)
        arguments = {**self._for_tests, **_from_profile(draft), **placed}
        width = {"max_active_tis_per_dagrun": entry.suite.threads} if entry.suite.threads else {}

        if job := job_of(draft, origin, self.selection, may_be_empty=not is_alone):
            if draft.block is Block.RECONCILIATION:
                group = _group_for(entry, group, arguments.pop("task_display_name"))
            elif not draft.is_listed:
                group = _group_for(entry, group, arguments["task_display_name"])
            return add_fan_out(group, job, arguments | width, entry.task_id)
        arguments |= {"task_id": entry.task_id, "dag": group.dag, "task_group": group, "origin": origin}
        task = self._test(draft, arguments) if draft.block is Block.TEST else SuiteTable(draft=draft, **arguments)
        return Span(task, task)

    def _test(self, draft: Draft, arguments: dict[str, Any]) -> BaseOperator:
        properties = draft.properties
        arguments |= only(properties.merged.written(properties.values), (*TEST_ARGUMENTS, "inherited_masks"))
        if not draft.profile.wait:
            return CatTestOperator(**arguments)
        timeout: dict[str, Any] = {"timeout": draft.profile.timeout} if draft.profile.timeout else {}
        return CatTestSensor(**arguments | self._for_sensors | timeout)


def _group_for(entry: Entry, parent: TaskGroup, name: str) -> TaskGroup:
    return TaskGroup(entry.task_id, dag=parent.dag, parent_group=parent, **display_name(name))


def _from_profile(draft: Draft) -> dict[str, Any]:
    profile = draft.profile
    label = " / ".join(filter(None, (profile.test_case, profile.name)))
    arguments: dict[str, Any] = {"task_display_name": label[:1000]}
    if profile.description:  # Airflow takes a doc that ends in .md for a file's name.
        arguments["doc_md"] = f"{profile.description}\n" if profile.description.endswith(".md") else profile.description
    if profile.timeout and not (profile.wait or draft.has_open_labels):  # Each of those tests has its own.
        arguments["execution_timeout"] = timedelta(seconds=profile.timeout)
    return arguments
