"""Tests that come from rows, or tables from a pattern: one task lists them, and a mapped task runs each."""

from collections.abc import Mapping
from typing import Any

from cat_airflow.tasks.compat import TaskGroup
from cat_airflow.tasks.fan_out import WIDTH, ListShares, Mapped, Role, RunShare, list_and_map
from cat_airflow.tasks.group_arguments import NO_SIGNALS
from cat_airflow.tasks.jobs import Job, TablesJob
from cat_airflow.tasks.test_task import RESULT_KEY


class ListTests(ListShares):
    xcom_key = RESULT_KEY


class ListedTest(RunShare):
    custom_operator_name = "CatTestOperator"
    whole_key = RESULT_KEY

    @property
    def test_name(self) -> str:
        return self.share["names"][0]

    @property
    def share_name(self) -> str:
        return self.test_name[:250]


class ListedTable(RunShare):
    """One of the tables that a pattern selects."""

    custom_operator_name = "CatTableOperator"

    @property
    def test_name(self) -> str:
        return self.share["keys"][0]


def add_listed_tasks(group: TaskGroup, task_id: str, job: Job, arguments: Mapping[str, Any]) -> tuple[Any, Any, Mapped]:
    # The list keeps the failure callbacks: if it fails, the tests after it never run.
    for_list = {**arguments, **NO_SIGNALS, "task_display_name": f"List: {arguments['task_display_name']}"}
    for_list = {name: value for name, value in for_list.items() if name not in WIDTH}
    lister, runner = (ListShares, ListedTable) if isinstance(job, TablesJob) else (ListTests, ListedTest)
    return list_and_map(group, job, Role(f"{task_id}-list", lister, for_list), Role(task_id, runner, arguments))
