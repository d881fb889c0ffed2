"""The tasks of a job in a DAG: their ids, their arguments and their order."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from cat_airflow.spec.options import Block
from cat_airflow.tasks.compat import TaskGroup
from cat_airflow.tasks.fan_out.jobs import Job
from cat_airflow.tasks.fan_out.steps import CompareRange, ListShares, Mapped, MergeRanges, RunShare, SumUpTables
from cat_airflow.tasks.group_arguments import NO_SIGNALS, helper_arguments, only
from cat_airflow.tasks.suite_tasks import Gate

#: The arguments that limit how many mapped tasks run at once.
_WIDTH = ("max_active_tis_per_dag", "max_active_tis_per_dagrun")


class Span(NamedTuple):
    """An entry's first task, and its last, which gives the verdict. Without a fan-out they are one."""

    first: Any
    last: Any
    #: Set if the last task is mapped.
    mapped: Mapped | None = None


class _Step(NamedTuple):
    """The id, the class and the arguments of one of a job's tasks."""

    task_id: str
    operator: Any
    arguments: Mapping[str, Any]


def add_fan_out(group: TaskGroup, job: Job, arguments: Mapping[str, Any], task_id: str = "", **reports: Any) -> Span:
    """Add a job's tasks to a group. Listed tests share theirs, and so need a ``task_id``. Other jobs have their own.

    ``reports`` are for the summary of a reconciliation.
    """
    lister, runner = _first_steps(job, arguments, task_id)
    place: dict[str, Any] = {"dag": group.dag, "task_group": group}
    shared = {**place, "job": job, "do_xcom_push": True}
    listing = lister.operator(task_id=lister.task_id, **{**lister.arguments, **shared})
    for_each = {**runner.arguments, **shared, "map_index_template": "{{ task.share_name }}"}
    partial = runner.operator.partial(task_id=runner.task_id, **{**for_each, "trigger_rule": "all_success"})
    each = partial.expand(share=listing.output)
    mapped = Mapped(listing.task_id, each.task_id, job.xcom_key, job.range_key)
    if job.draft.is_listed:
        return Span(listing, each, mapped)

    # The last task runs after a share has failed too, to say so. A retry could not change its verdict.
    for_last = {**arguments, **place, "job": job, "mapped": mapped, "retries": 0}
    last: MergeRanges
    if job.draft.block is Block.RECONCILIATION:
        last = SumUpTables(task_id="summary", **reports, **{**for_last, "trigger_rule": "none_skipped"})
        last.set_upstream([listing, each])
    else:  # It needs the plan, so a gate hides how the ranges ended.
        done = Gate(task_id="done", trigger_rule="all_done", **place, **helper_arguments(arguments))
        last = MergeRanges(task_id="verdict", **{**for_last, "trigger_rule": "all_success"})
        done.set_upstream(each)
        last.set_upstream([listing, done])
    return Span(listing, last)


def _first_steps(job: Job, arguments: Mapping[str, Any], task_id: str) -> tuple[_Step, _Step]:
    """Return the task that lists the shares, and the mapped one that runs each.

    What holds the job back must hold the first. Where its failure keeps all others from running, it sends the alert.
    """
    if job.draft.is_listed:
        for_list = only(arguments, arguments.keys() - _WIDTH) | NO_SIGNALS
        for_list["task_display_name"] = f"List: {arguments['task_display_name']}"
        return _Step(f"{task_id}-list", ListShares, for_list), _Step(task_id, RunShare, arguments)
    if job.draft.block is Block.RECONCILIATION:
        for_tables = _without_verdict(arguments, "trigger_rule")
        for_table = _without_verdict(arguments, "doc", "doc_md", *_WIDTH)
        return _Step("tables", ListShares, for_tables), _Step("table", RunShare, for_table)
    for_plan = _without_verdict(arguments, "trigger_rule", "on_failure_callback", "email", "email_on_failure")
    return _Step("plan", ListShares, for_plan), _Step("range", CompareRange, _without_verdict(arguments, *_WIDTH))


def _without_verdict(arguments: Mapping[str, Any], *also: str) -> dict[str, Any]:
    """Return the arguments for a task that does not give the group's verdict, and so gets none of its callbacks."""
    own = only(arguments, ("execution_timeout", "params", *also))
    return {**helper_arguments(arguments), "on_warning_callback": None, **own}
