"""``CatPartitionedTest``: one test as many tasks, a key range each."""

from collections.abc import Mapping
from typing import Any

from cat_airflow.loaders.contradictions import against_partitions
from cat_airflow.loaders.layers import Layer
from cat_airflow.loaders.option_names import OPTIONS
from cat_airflow.spec.options import InvalidOptionsError, Mistake
from cat_airflow.spec.query_test import MOST_PARTITIONS
from cat_airflow.tasks.base import check_spelling, checked_draft
from cat_airflow.tasks.compat import TaskGroup, XComArg
from cat_airflow.tasks.fan_out import WIDTH, Gather, ListShares, Role, RunShare, list_and_map, step_arguments
from cat_airflow.tasks.gates import Gate
from cat_airflow.tasks.group_arguments import helper_arguments, options_around, take_group_arguments
from cat_airflow.tasks.jobs import Job
from cat_airflow.tasks.test_task import RESULT_KEY


class CatPartitionedTest(TaskGroup):
    """Split a test with a key into ``partitions`` ranges, which any number of workers can share.

    It takes the arguments of ``CatTestOperator``. Its last task gives the verdict, with callbacks and outlets.
    """

    def __init__(self, group_id: str, *, partitions: int, **arguments: Any) -> None:
        super().__init__(group_id=group_id, **take_group_arguments(arguments))
        owner = f"Task group {group_id!r}: "
        check_spelling({**arguments, "task_id": group_id})
        if type(partitions) is not int or not 1 <= partitions <= MOST_PARTITIONS:
            text = f"must be a whole number from 1 to {MOST_PARTITIONS}."
            raise InvalidOptionsError([Mistake("partitions", text)], owner)
        own = {name: arguments.pop(name) for name in OPTIONS if name in arguments}
        own |= {"name": self.group_id, "partitions": partitions}
        draft = checked_draft([Layer(options_around(self, {}), is_default=True).only(_INHERITED), Layer(own)], owner)
        if mistakes := list(against_partitions(draft.properties.values)):
            raise InvalidOptionsError(mistakes, owner)
        self.plan, self.verdict = add_partition_tasks(self, Job(draft), arguments)
        XComArg.apply_upstream_relationship(self.plan, draft.properties.values)


_INHERITED = (*OPTIONS, "inherited_masks")


class PlanRanges(ListShares):
    xcom_key = RESULT_KEY


class CompareRange(RunShare):
    whole_key = range_key = RESULT_KEY


class MergeRanges(Gather):
    xcom_key = RESULT_KEY


def add_partition_tasks(group: TaskGroup, job: Job, arguments: Mapping[str, Any]) -> tuple[Any, Any]:
    """Add the tasks of a partitioned test. Returns the first and the last."""
    # What holds the test back must hold its first task. And if that fails, the alert must come from there.
    for_plan = step_arguments(arguments, "trigger_rule", "on_failure_callback", "email", "email_on_failure")
    ranges = Role("range", CompareRange, step_arguments(arguments, *WIDTH))
    plan, each_range, mapped = list_and_map(group, job, Role("plan", PlanRanges, for_plan), ranges)
    place: dict[str, Any] = {"dag": group.dag, "task_group": group}
    # The verdict needs the plan, but must run after a range has failed too, to say so.
    done = Gate(task_id="done", trigger_rule="all_done", **place, **helper_arguments(arguments))
    for_verdict = {**arguments, **place, "trigger_rule": "all_success", "retries": 0}
    verdict = MergeRanges(task_id="verdict", job=job, mapped=mapped, **for_verdict)
    each_range >> done >> verdict << plan
    return plan, verdict
