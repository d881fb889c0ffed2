"""``CatTestOperator``. What only a running task needs is imported then, to keep parsing a DAG quick."""

from typing import TYPE_CHECKING, Any

from cat_airflow.spec.errors import CatTestError
from cat_airflow.tasks.base import BaseCatOperator
from cat_airflow.tasks.compat import AirflowFailException, AirflowSkipException
from cat_airflow.tasks.upstream import Upstream

if TYPE_CHECKING:
    from cat_airflow.spec.result import Result
    from cat_airflow.tasks.compat import Context


class CatTestOperator(BaseCatOperator):
    """Run one or two queries, and fail with a table of the offending rows if the expectation does not hold.

    Wrong data raises ``AirflowFailException``, which is not retried. Any other trouble is. Either way the result is
    in XCom, under ``cat_result``. docs/options.md describes the arguments.
    """

    def execute(self, context: "Context") -> Any:
        skip_unless_started(self.origin, context)
        try:
            result = self.run_once(context)
        except BaseException as interruption:  # Such as execution_timeout
            from cat_airflow.report.message import error

            self.push_result(context, error(f"The task was interrupted by {type(interruption).__name__}."))
            raise
        conclude(self, context, result)


def skip_unless_started(origin: Any, context: "Context") -> None:
    """A test that runs after another has the trigger rule all_done, which also fires when the suite never started."""
    if origin and origin["gate"] and not Upstream(context).returned(origin["gate"]):
        raise AirflowSkipException("The suite did not start: a task or a sensor before it did not succeed.")


def conclude(task: BaseCatOperator, context: "Context", result: "Result") -> None:
    """Log and store a result, and end the task as its verdict demands."""
    from cat_airflow.tasks import task_log

    result = task.push_result(context, result)
    task_log.log_details(task.log, task.options, result)
    task_log.log_verdict(task.log, result, is_warning=result.only_warns)
    if result.blocks:
        task_log.fold_traceback(task.log)
        raise (AirflowFailException if result.verdict == "Failed" else CatTestError)(result.message)
