"""What every task that runs tests does with their results: store them, log them, and end as they demand."""

import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

from cat_airflow.loaders.suite import Suite
from cat_airflow.publish.sink import PublishError, UncertainWriteError
from cat_airflow.reading.allocator import use_system_allocator
from cat_airflow.spec.base_test import BaseTest
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.result import Labels, Result
from cat_airflow.tasks.assets import describe_events
from cat_airflow.tasks.compat import AirflowFailException, AirflowSkipException, due_time, log_url
from cat_airflow.tasks.origin import Origin, suite_of
from cat_airflow.tasks.templating import TemplatedOperator
from cat_airflow.tasks.upstream import Upstream

if TYPE_CHECKING:
    from cat_airflow.loaders.open_suite import OpenSuite
    from cat_airflow.run.session import Session
    from cat_airflow.run.units import Unit
    from cat_airflow.tasks.compat import Context

#: In XCom: the result of a task that is one test, and the list of a task that has several.
RESULT_KEY, RESULTS_KEY = "cat_result", "cat_results"


class Finished(NamedTuple):
    """A test that has run, with a result for each of its parts."""

    test: BaseTest
    results: Sequence[Result]
    session: "Session"


class SuiteTask(TemplatedOperator):
    """A task that may run queries, all of which a kill stops."""

    #: Not public. Where a suite's task comes from.
    origin: Origin | None = None

    @cached_property
    def stopped(self) -> threading.Event:
        return threading.Event()

    def on_kill(self) -> None:
        self.stopped.set()

    def open_suite(self, context: "Context", suite: Suite | None = None) -> "OpenSuite":
        """Return this suite, or else the task's own, ready to run here."""
        from cat_airflow.loaders.open_suite import OpenSuite

        log: Any = self.log
        render = partial(self.render, context=context)
        return OpenSuite(suite or suite_of(self.origin), render, log, self.stopped, due_time(context))

    def fail_for(self, trouble: PublishError) -> NoReturn:
        """A retry could write twice what may have been written."""
        raise (AirflowFailException if isinstance(trouble, UncertainWriteError) else CatTestError)(trouble) from None


class TestTask(SuiteTask):
    """A task that gives verdicts. Wrong data fails it for good, and an Error lets Airflow retry it."""

    template_ext: Sequence[str] = (".sql",)
    ui_color = "#e3f0fb"
    #: Under ``RESULT_KEY`` lies one result, and under any other key a list.
    xcom_key = RESULTS_KEY

    #: Set once the tests have run, for callbacks and listeners: each one's result, and one that sums them up.
    results: Sequence[Result] = ()
    result: Result | None = None
    finished: Sequence[Finished] = ()

    @property
    def test_name(self) -> str:
        return self.origin["name"] if self.origin else self.task_id

    def run_tests(self, context: "Context") -> list[Result]:
        raise NotImplementedError

    def after_tests(self, context: "Context", *, was_interrupted: bool = False) -> None:
        """It is called once the results are stored. A failed test outweighs a ``PublishError`` from here."""

    def execute(self, context: "Context") -> Any:
        with self.guarded(context):
            results = self.run_tests(context)
        self.conclude(context, results)

    def run_unit(self, unit: "Unit", session: "Session") -> list[Result]:
        from cat_airflow.run.steps import run_and_judge

        results = run_and_judge(unit, session)
        self.finished = [*self.finished, Finished(unit.test, results, session)]
        return results

    @contextmanager
    def guarded(self, context: "Context") -> Iterator[None]:
        """However the block breaks off, the task leaves the results so far, and one that says why there are no more."""
        if "AIRFLOW_CTX_TASK_ID" in os.environ:  # Airflow has started this process for this task.
            use_system_allocator()
        from cat_airflow.run.session import error_text

        self._skip_unless_started(context)
        self.finished = ()
        try:
            yield
        except AirflowFailException:
            raise
        except Exception as error:
            self.conclude(
                context, self._broken_off(error_text(CatTestError(error) if isinstance(error, ValueError) else error))
            )
        except BaseException as interruption:  # Such as execution_timeout
            self.report(context, self._broken_off(f"The task was interrupted by {type(interruption).__name__}."))
            self._publish(context, was_interrupted=True)
            raise

    def _skip_unless_started(self, context: "Context") -> None:
        """A test that runs after another has the trigger rule all_done, which fires also if the suite never started."""
        if self.origin and self.origin["gate"] and not Upstream(context).returned(self.origin["gate"]):
            raise AirflowSkipException("The suite did not start: a task or a sensor before it did not succeed.")

    def _broken_off(self, why: str) -> list[Result]:
        return [*(result for each in self.finished for result in each.results), Result.of_error(why)]

    def conclude(self, context: "Context", results: Sequence[Result]) -> None:
        """Store and log results, write the outputs, and end the task as the verdicts demand."""
        summary = self.report(context, results)
        trouble = self._publish(context, was_interrupted=False)
        if summary.blocks:
            is_final = summary.verdict == "Failed" or isinstance(trouble, UncertainWriteError)
            self.fail(AirflowFailException if is_final else CatTestError, summary.message)
        if trouble:
            self.fail_for(trouble)

    def fail(self, kind: type[BaseException], message: str) -> NoReturn:
        from cat_airflow.tasks import task_log

        task_log.fold_traceback(self.log)
        raise kind(message) from None

    def _publish(self, context: "Context", *, was_interrupted: bool) -> PublishError | None:
        try:
            self.after_tests(context, was_interrupted=was_interrupted)
        except PublishError as trouble:
            self.log.error("%s", trouble)
            return trouble
        return None

    def report(self, context: "Context", results: Sequence[Result], *, is_warning: bool = False) -> Result:
        """Store and log results. Returns the one that stands for them all."""
        from cat_airflow.tasks import task_log

        summary = self.store(context, results)
        if len(self.finished) == len(results) == 1:
            task_log.log_details(self.log, self.finished[0].test, self.results[0])
        if self.xcom_key == RESULT_KEY:
            task_log.log_verdict(self.log, summary, is_warning=is_warning)
        else:
            task_log.log_verdicts(self.log, self.results, summary)
        describe_events(self.outlets, context, self.results)
        return summary

    def store(self, context: "Context", results: Sequence[Result]) -> Result:
        from cat_airflow.message.summary import sum_up

        self.results = [self.placed(result, context) for result in results]
        if self.xcom_key == RESULT_KEY:
            self.result = self.results[-1]
            context["ti"].xcom_push(key=RESULT_KEY, value=self.result.to_json())
        else:
            self.result = self.placed(sum_up(self.test_name, self.results), context)
            self.push(context, self.xcom_key, self.results)
        return self.result

    def push(self, context: "Context", key: str, results: Sequence[Result]) -> None:
        context["ti"].xcom_push(key=key, value=[result.to_json() for result in results])

    def placed(self, result: Result, context: "Context") -> Result:
        """Return a result with what the task knows of it: its name and owner, and where to find its log."""
        ti, name = context["ti"], result.name or self.test_name
        place = {"log_url": result.log_url or log_url(ti), "dag_id": ti.dag_id, "run_id": ti.run_id}
        return result.model_copy(update={"name": name, "labels": labels_of(self, name, result.labels), **place})

    def get_openlineage_facets_on_complete(self, task_instance: Any) -> Any:
        from cat_airflow.tasks.lineage import lineage

        return lineage(self.finished)

    def get_openlineage_facets_on_failure(self, task_instance: Any) -> Any:
        return self.get_openlineage_facets_on_complete(task_instance)


def labels_of(task: Any, name: str, own: Labels | None = None) -> Labels:
    """A test with no description or owner of its own has its task's. Airflow's default owner is nobody."""
    origin = getattr(task, "origin", None)
    from_suite = origin.get("labels") if isinstance(origin, dict) else None
    labels = own or (Labels(**from_suite) if from_suite else Labels(name=name))
    doc_md, doc, task_owner = (getattr(task, each, None) or "" for each in ("doc_md", "doc", "owner"))
    description = labels.description or (doc_md or doc).strip()
    owner = labels.owner or ("" if task_owner == "airflow" else task_owner)
    return labels.model_copy(update={"description": description, "owner": owner})
