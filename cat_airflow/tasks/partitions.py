"""``CatPartitionedTest``: one test as many tasks, a key range each."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from cat_airflow.spec.options import MOST_PARTITIONS, OPTIONS, InvalidOptionsError, Mistake, partition_mistakes
from cat_airflow.tasks.base import XCOM_KEY, BaseCatOperator
from cat_airflow.tasks.compat import TaskGroup
from cat_airflow.tasks.gates import Gate
from cat_airflow.tasks.group_arguments import helper_arguments, only, take_group_arguments
from cat_airflow.tasks.operators import CatTestOperator, conclude, skip_unless_started
from cat_airflow.tasks.upstream import Upstream

if TYPE_CHECKING:
    from cat_airflow.spec.result import Result
    from cat_airflow.tasks.compat import Context


class CatPartitionedTest(TaskGroup):
    """Split a test with a numeric or date key into ``partitions`` ranges, which any number of workers can share.

    It takes the arguments of ``CatTestOperator``. Its last task gives the verdict, with callbacks and outlets.
    """

    def __init__(self, group_id: str, *, partitions: int, **arguments: Any) -> None:
        super().__init__(group_id=group_id, **take_group_arguments(arguments))
        shared = {**only(arguments, (*OPTIONS, "origin", "execution_timeout", "params")), "dag": self.dag}
        shared["task_group"] = self
        for_steps = {**shared, **helper_arguments(arguments)}
        width = only(arguments, ("max_active_tis_per_dag", "max_active_tis_per_dagrun"))
        # What holds the test back must hold its first task. And if that fails, the alert must come from there.
        for_plan = only(arguments, ("trigger_rule", "on_failure_callback", "email", "email_on_failure"))

        self.plan = PlanRanges(task_id="plan", partitions=partitions, do_xcom_push=True, **for_steps, **for_plan)
        mistakes = partition_mistakes(self.plan.options)
        if type(partitions) is not int or not 1 <= partitions <= MOST_PARTITIONS:
            mistakes.append(Mistake("partitions", f"must be a whole number from 1 to {MOST_PARTITIONS}."))
        if mistakes:
            raise InvalidOptionsError(mistakes, f"Task group {group_id!r}: ")
        ranges = CompareRange.partial(task_id="range", map_index_template="{{ task.range_name }}", **for_steps, **width)
        mapped = ranges.expand(key_range=self.plan.output)
        # The verdict needs the plan, but must run after a range has failed too, to say so.
        done = Gate(
            task_id="done", trigger_rule="all_done", dag=self.dag, task_group=self, **helper_arguments(arguments)
        )
        self.verdict = MergeRanges(
            task_id="verdict",
            plan_id=self.plan.task_id,
            range_id=mapped.task_id,
            **{**arguments, **shared, "trigger_rule": "all_success", "retries": 0},
        )
        mapped >> done >> self.verdict << self.plan


class _Step(BaseCatOperator):
    """A step that gives no verdict, and so reports none to OpenLineage."""

    def get_openlineage_facets_on_start(self) -> None:
        return None


class PlanRanges(_Step):
    def __init__(self, *, partitions: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.partitions = partitions

    def execute(self, context: "Context") -> Any:
        from cat_airflow.run.partitions import plan_ranges, remove_part_files
        from cat_airflow.run.runner import failure
        from cat_airflow.tasks.origin import spec_from

        skip_unless_started(self.origin, context)
        spec = spec_from(self.origin, self.options)
        try:
            remove_part_files(spec)
            return plan_ranges(spec, self.partitions, self.new_session(context))
        except Exception as error:
            result = failure(error, private=spec.private)
        conclude(self, context, result)


class CompareRange(_Step):
    """Succeeds whether its rows match or not. Only an Error fails it, and is retried."""

    def __init__(self, *, key_range: Sequence[Any], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.key_range = key_range

    @property
    def range_name(self) -> str:
        return range_name(self.key_range)

    def execute(self, context: "Context") -> Any:
        from cat_airflow.run.partitions import run_range
        from cat_airflow.tasks.origin import spec_from

        spec, session = spec_from(self.origin, self.options), self.new_session(context)
        result = run_range(spec, self.key_range, context["ti"].map_index or 0, session)
        if result.verdict == "Error":
            conclude(self, context, result)
        self.log.info("%s", f"Keys {self.range_name}: {self.push_result(context, result).summary}")


class MergeRanges(CatTestOperator):
    def __init__(self, *, plan_id: str, range_id: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.plan_id = plan_id
        self.range_id = range_id

    @property
    def test_name(self) -> str:
        return super().test_name if self.origin else self.task_id.removesuffix(".verdict")

    def run_once(self, context: "Context") -> "Result":
        from cat_airflow.report.combine import combine
        from cat_airflow.report.message import error
        from cat_airflow.run.partitions import with_part_file
        from cat_airflow.tasks.origin import spec_from

        upstream = Upstream(context)
        if not (ranges := upstream.returned(self.plan_id)):
            return error("The key ranges were never planned.")
        parts = []
        for at in range(len(ranges)):
            missing = f"Range {at + 1} of {len(ranges)} has no result. Clear it, with this task, to run it again."
            parts += upstream.range_results(self.range_id, XCOM_KEY, at) or [error(missing)]
        return combine(with_part_file(spec_from(self.origin, self.options), "*"), parts)


def range_name(key_range: Sequence[Any]) -> str:
    low, high = key_range
    return " ".join([*([] if low is None else [f"from {low}"]), *([] if high is None else [f"below {high}"])]) or "all"
