"""The tasks that stand for one entry of a suite: an operator, a sensor, partitions, or a list and its mapped tests."""

from collections.abc import Mapping
from datetime import timedelta
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from cat_airflow.spec.options import OPTIONS, SENSOR_ARGUMENTS
from cat_airflow.suite.entries import Entry
from cat_airflow.suite.loader import Project
from cat_airflow.suite.selection import Selection
from cat_airflow.suite.test_definition import TestDefinition
from cat_airflow.tasks.compat import BaseOperator, TaskGroup, display_name
from cat_airflow.tasks.group_arguments import NO_SIGNALS, helper_arguments, only, with_defaults
from cat_airflow.tasks.listed_tests import ListedTest, ListTests
from cat_airflow.tasks.operators import CatTestOperator
from cat_airflow.tasks.partitions import CatPartitionedTest
from cat_airflow.tasks.reconciliation import add_reconciliation_tasks
from cat_airflow.tasks.reconciliation_tasks import RESULTS_KEY, SUMMARY_KEY, Job
from cat_airflow.tasks.sensors import CatTestSensor
from cat_airflow.tasks.tables import SuiteTable

if TYPE_CHECKING:
    from cat_airflow.tasks.origin import Origin

Helper = TypeVar("Helper", bound=BaseOperator)


class Span(NamedTuple):
    """An entry's first task, and its last, which gives the verdict. Most often they are one."""

    first: Any
    last: Any
    #: Where in XCom the last task leaves a list of results, if it has more than one.
    results_key: str = ""


class TaskFactory:
    def __init__(
        self, group: TaskGroup, connections: dict[str, str], selection: Selection, arguments: Mapping[str, Any]
    ) -> None:
        given = with_defaults(group, arguments)
        #: The test options among the group's arguments
        self.defaults = {name: value for name, value in only(given, OPTIONS).items() if value is not None}
        #: They are the whole group's. No test gets them, since it would announce the data when it alone had passed.
        self.outlets = given.get("outlets")
        self.trigger_rule = only(arguments, ["trigger_rule"])
        self._for_tests = {**only(arguments, arguments.keys() - {*OPTIONS, *SENSOR_ARGUMENTS}), "outlets": []}
        self._for_sensors = only(arguments, SENSOR_ARGUMENTS)
        self._connections = connections
        self._selection = selection

    def helper(self, operator: type[Helper], task_id: str, group: TaskGroup, **own: Any) -> Helper:
        return operator(
            task_id=task_id, dag=group.dag, task_group=group, **{**helper_arguments(self._for_tests), **own}
        )

    def origin(self, project: Project, name: str) -> "Origin":
        return {
            "path": str(project.path),
            "connections": self._connections,
            "defaults": self.defaults,
            "name": name,
            "variables": [],
            "gate": None,
        }

    def tasks(self, entry: Entry, group: TaskGroup, *, gate: str | None, is_alone: bool, **placed: Any) -> Span:
        """``is_alone``: the group has no other entry. ``placed``: arguments that follow from its place there."""
        origin = self.origin(entry.project, entry.title)
        origin["gate"], origin["labels"] = gate, entry.profile.labels.model_dump()
        arguments = {**self._for_tests, "dag": group.dag, **_from_profile(entry), **placed}
        if isinstance(entry.source, TestDefinition):
            origin["variables"] = list(entry.source.variables)
        if entry.is_listed or isinstance(entry.source, int):
            return self._listed(entry, group, origin, arguments, may_be_empty=not is_alone)

        if entry.is_reconciliation:
            label = display_name(arguments.pop("task_display_name"))
            arguments.pop("execution_timeout", None)  # Timeout is each table's.
            own_group = TaskGroup(entry.task_id, dag=group.dag, parent_group=group, **label)
            job = Job(entry.source, origin, self._selection)
            return Span(*add_reconciliation_tasks(own_group, job, arguments | _width(entry)), SUMMARY_KEY)
        if entry.source.checks:
            table = SuiteTable(task_id=entry.task_id, task_group=group, origin=origin, source=entry.source, **arguments)
            return Span(table, table, RESULTS_KEY)
        arguments |= {"origin": origin, **entry.source.options}
        if entry.profile.partitions > 1:
            arguments |= {**_width(entry), **display_name(arguments["task_display_name"])}
            split = CatPartitionedTest(
                entry.task_id, partitions=entry.profile.partitions, parent_group=group, **arguments
            )
            return Span(split.plan, split.verdict)
        if entry.profile.wait:
            arguments |= self._for_sensors | ({"timeout": entry.profile.timeout} if entry.profile.timeout else {})
        task = (CatTestSensor if entry.profile.wait else CatTestOperator)(
            task_id=entry.task_id, task_group=group, **arguments
        )
        return Span(task, task)

    def _listed(
        self, entry: Entry, group: TaskGroup, origin: "Origin", arguments: dict[str, Any], *, may_be_empty: bool
    ) -> Span:
        # It keeps the failure callbacks: if it fails, the tests after it never run.
        for_the_list = {**arguments, **NO_SIGNALS, "task_display_name": f"List: {arguments['task_display_name']}"}
        lister = ListTests(
            task_id=f"{entry.task_id}-list",
            task_group=group,
            origin=origin,
            source=entry.source,
            selection=self._selection,
            may_be_empty=may_be_empty,
            **for_the_list,
        )
        for_each = {**arguments, "trigger_rule": "all_success", "map_index_template": "{{ task.test_name }}"}
        mapped = ListedTest.partial(task_id=entry.task_id, task_group=group, **(for_each | _width(entry)))
        return Span(lister, mapped.expand_kwargs(lister.output))


def _from_profile(entry: Entry) -> dict[str, Any]:
    profile = entry.profile
    label = " / ".join(filter(None, (profile.test_case, profile.name)))
    arguments: dict[str, Any] = {"task_display_name": label[:1000]}
    if profile.description:  # Airflow takes a doc that ends in .md for a file's name.
        arguments["doc_md"] = profile.description + "\n" * profile.description.endswith(".md")
    if profile.timeout and not profile.wait:
        arguments["execution_timeout"] = timedelta(seconds=profile.timeout)
    return arguments


def _width(entry: Entry) -> dict[str, Any]:
    return {"max_active_tis_per_dagrun": entry.project.threads} if entry.project.threads else {}
