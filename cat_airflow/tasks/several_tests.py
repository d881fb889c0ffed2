"""What the tasks that run several tests share: their log, their XCom, and how they end."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.result import Labels, Result
from cat_airflow.tasks.assets import describe_events
from cat_airflow.tasks.base import BaseCatOperator, with_task_labels
from cat_airflow.tasks.compat import AirflowFailException, log_url
from cat_airflow.tasks.reconciliation_tasks import RESULTS_KEY
from cat_airflow.tasks.templating import TemplatedOperator

if TYPE_CHECKING:
    from cat_airflow.suite.runtime import Render
    from cat_airflow.tasks.compat import Context
    from cat_airflow.tasks.lineage import Reading


class SeveralTests(TemplatedOperator):
    ui_color = BaseCatOperator.ui_color

    #: Set once the tests have run, for callbacks and listeners: each one's result, and one that sums them up.
    results: Sequence[Result] = ()
    result: Result | None = None
    _stop: Callable[[], None] | None = None
    _killed = False

    @property
    def test_name(self) -> str:
        return self.task_id

    def run_tests(self, context: "Context") -> list[Result]:
        raise NotImplementedError

    def after_tests(self, context: "Context") -> None:
        """Called once the results are stored. A failed test outweighs a ``CatTestError`` from here."""

    def readings(self) -> Iterator["Reading"]:
        """What the tests that have run read."""
        raise NotImplementedError

    def renderer(self, context: "Context") -> "Render":
        return partial(self.render_template, context=context)

    def stop_with(self, stop: Callable[[], None]) -> None:
        self._stop = stop
        if self._killed:
            stop()

    def on_kill(self) -> None:
        self._killed = True
        if self._stop:
            self._stop()

    def execute(self, context: "Context") -> Any:
        from cat_airflow.report.message import error
        from cat_airflow.run.runner import failure
        from cat_airflow.tasks import task_log

        try:
            results = self.run_tests(context)
        except (CatTestError, ValueError) as mistake:
            results = [failure(CatTestError(mistake), private=False)]
        except BaseException as interruption:  # Such as execution_timeout
            self._keep(context, [error(f"The task was interrupted by {type(interruption).__name__}.")])
            raise
        summary = self._keep(context, results)
        self._write_log(summary)
        try:
            self.after_tests(context)
        except CatTestError as trouble:
            if not summary.blocks:
                raise
            self.log.error("%s", trouble)
        if summary.blocks:
            task_log.fold_traceback(self.log)
            raise (AirflowFailException if summary.verdict == "Failed" else CatTestError)(summary.message)

    def _keep(self, context: "Context", results: Sequence[Result]) -> Result:
        from cat_airflow.report.summary import sum_up

        ti = context["ti"]
        place = {"log_url": log_url(ti), "dag_id": ti.dag_id, "run_id": ti.run_id}

        def placed(result: Result) -> Result:
            name = result.name or self.test_name
            labels = with_task_labels(result.labels or Labels(name=name), self)
            return result.model_copy(update={"name": name, "labels": labels, **place})

        self.results = list(map(placed, results))
        self.result = placed(sum_up(self.test_name, self.results))
        context["ti"].xcom_push(key=RESULTS_KEY, value=[result.to_json() for result in self.results])
        describe_events(self.outlets, context, self.results)
        return self.result

    def _write_log(self, summary: Result) -> None:
        """The view opens at the end, so what passed comes first, and the last record lists what did not."""
        from cat_airflow.report.alerts import headline
        from cat_airflow.tasks import task_log

        for result in sorted(self.results, key=lambda result: (not result.passed, result.blocks)):
            task_log.log_verdict(self.log, result, is_warning=result.only_warns)
        lines = [f"↑ {headline(result)}. {result.summary}" for result in self.results if not result.passed]
        write = self.log.error if summary.blocks else self.log.warning if lines else self.log.info
        write("%s", "\n".join([summary.summary, *lines]))

    def get_openlineage_facets_on_complete(self, task_instance: Any) -> Any:
        from cat_airflow.tasks.lineage import lineage

        return lineage(self.readings())

    get_openlineage_facets_on_failure = get_openlineage_facets_on_complete
