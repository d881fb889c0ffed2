"""What every task that runs tests does with their results: store them, log them, and end as they demand."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn, cast

from cat_airflow.publish.sink import PublishError, UncertainWriteError
from cat_airflow.reading.process import use_system_allocator
from cat_airflow.spec.base_test import BaseTest
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.result import Result
from cat_airflow.spec.roles import Role
from cat_airflow.tasks.base_task import CatTask
from cat_airflow.tasks.compat import HAS_RESULTS_PAGE, AirflowFailException, AirflowSkipException, log_url
from cat_airflow.tasks.history import ResultLink, describe_events, history_of, send_metrics, vanished_from
from cat_airflow.tasks.notifiers import CatNotifier
from cat_airflow.tasks.origin import labels_of
from cat_airflow.tasks.upstream import Upstream

if TYPE_CHECKING:
    from cat_airflow.history.records import KnownTest
    from cat_airflow.history.run_history import RunHistory
    from cat_airflow.run.units import Unit
    from cat_airflow.runtime.session import Session
    from cat_airflow.tasks.compat import Context

#: In XCom: the result of a task that is one test, and the list of a task that has several.
RESULT_KEY, RESULTS_KEY = "cat_result", "cat_results"
_OF_THE_ENTRY = ("definition", "namesakes")
Callbacks = Callable[[Any], Any] | Sequence[Callable[[Any], Any]] | None


class Finished(NamedTuple):
    """A test that has run, with a result for each of its parts."""

    test: BaseTest
    results: Sequence[Result]
    session: "Session"


class TestTask(CatTask):
    """A task that gives verdicts. Wrong data fails it for good, and an Error lets Airflow retry it."""

    template_ext: Sequence[str] = (".sql",)
    ui_color = "#e3f0fb"
    #: Under ``RESULT_KEY`` lies one result, and under any other key a list.
    xcom_key = RESULTS_KEY

    #: Set once the tests have run, for callbacks and listeners: each one's result, and one that sums them up.
    results: Sequence[Result] = ()
    result: Result | None = None
    finished: Sequence[Finished] = ()
    #: Whether its results are those of whole tests, which the history keeps and callbacks hear of.
    gives_verdicts = True
    operator_extra_links = (ResultLink(),) if HAS_RESULTS_PAGE else ()
    _history: "RunHistory | None" = None

    def __init__(self, *, on_warning_callback: Callbacks = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.on_warning_callback = on_warning_callback

    def history(self, context: "Context") -> "RunHistory":
        if self._history is None:
            of_the_entry = {name: value for name, value in (self.origin or {}).items() if name in _OF_THE_ENTRY}
            self._history = history_of(context, self.log, role=Role.of(self.task_type), **of_the_entry)
        return self._history

    def prepared(self, test: BaseTest, context: "Context", within: str = "") -> BaseTest:
        """Return a test with its id, and with the acceptance that the history has for it."""
        if not test.name:
            test = test.named(self.test_name)
        return self.history(context).prepare(test, within + self.instance(context))

    def instance(self, context: "Context") -> str:
        """Return a suffix that tells the instances of a mapped task apart: the label, or else the index."""
        index = self.history(context).place.map_index
        if index < 0:
            return ""
        try:
            label = self.render_template(self.map_index_template, context) if self.map_index_template else index
        except CatTestError:  # It may name what only a finished task has.
            label = index
        return f" [{label}]"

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

    def run_unit(self, unit: "Unit", session: "Session", context: "Context") -> list[Result]:
        from cat_airflow.run.steps import run_and_judge

        unit = replace(unit, test=self.prepared(unit.test, context))
        results = run_and_judge(unit, session)
        self.finished = [*self.finished, Finished(unit.test, results, session)]
        return results

    @contextmanager
    def guarded(self, context: "Context") -> Iterator[None]:
        """However the block breaks off, the task leaves the results so far, and one that says why there are no more."""
        if "AIRFLOW_CTX_TASK_ID" in os.environ:  # Airflow has started this process for this task.
            use_system_allocator()
        from cat_airflow.runtime.session import error_text

        self._skip_unless_started(context)
        self.finished, self._history = (), None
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
            self._tell_of_warnings(context)
            is_final = summary.verdict == "Failed" or isinstance(trouble, UncertainWriteError)
            self.fail(AirflowFailException if is_final else CatTestError, summary.message)
        if trouble:
            self.fail_for(trouble)
        self.call_back(context)

    def call_back(self, context: "Context") -> None:
        """Airflow calls nobody about a warning, nor about the end of a failure.

        A notifier for failures also hears of the warnings that nobody asked to be only warnings.
        """
        if not self.gives_verdicts:
            return
        warned = _as_list(self.on_warning_callback) if any(result.only_warns for result in self.results) else []
        for callback in warned:
            self._call(callback, context)
        told = [*warned, *_as_list(self.on_success_callback)]
        for callback in [*_as_list(self.on_failure_callback), *_as_list(self.on_warning_callback)]:
            if isinstance(callback, CatNotifier) and not any(callback is each for each in told):
                told.append(callback)
                results = [*self.results, *self.vanished(context)]
                callback.send(context, results, wanted=lambda result: result.passed or result.warns_by_default)

    def vanished(self, context: "Context") -> list[Result]:
        """Return a stand-in for each test that this task used to have, and has no more."""
        if not self.has_several_tests:
            return []
        history = self.history(context)
        return vanished_from(history, history.place.scope, self.results, partial(self.is_due, context=context))

    def is_due(self, test: "KnownTest", context: "Context") -> bool:
        """Tell whether a test that the history knows in this task would have run here, if it were still there."""
        return test.title.endswith(self.instance(context))

    def _tell_of_warnings(self, context: "Context") -> None:
        """In a task that fails, a callback that is also one for failures will hear of the warnings then."""
        warnings = [result for result in self.results if result.only_warns]
        for callback in _as_list(self.on_warning_callback) if warnings and self.gives_verdicts else []:
            if not any(callback is each for each in _as_list(self.on_failure_callback)):
                is_ours = isinstance(callback, CatNotifier)
                self._call(partial(cast(Any, callback).send, results=warnings) if is_ours else callback, context)

    def _call(self, callback: Callable[[Any], Any], context: "Context") -> None:
        try:
            callback(context)
        except Exception:
            self.log.exception("The on_warning_callback failed.")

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
        if self.gives_verdicts:
            own = [result for result, given in zip(self.results, results, strict=True) if not given.run_id]
            self.history(context).record(own)
            send_metrics(own, self.task_id)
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
        place: dict[str, Any] = {"log_url": result.log_url or log_url(ti), "dag_id": ti.dag_id, "run_id": ti.run_id}
        own = {"name": name, "labels": labels_of(self, name, result.labels), **place}
        own["started_at"] = result.started_at or datetime.now(UTC)
        own["tested_at"] = result.tested_at or self.history(context).place.tested_at
        instance = self.instance(context)
        own["test_id"] = result.test_id or self.history(context).test_id(name + instance)
        if name == self.test_name and result.verdict == "Error" and self.has_several_tests:
            own["stands_for_all"] = True
        if name == self.task_id or instance:
            own["title"] = (self.task_display_name if name == self.task_id else name) + instance
        return result.model_copy(update=own)

    @property
    def has_several_tests(self) -> bool:
        return self.xcom_key != RESULT_KEY

    def get_openlineage_facets_on_complete(self, task_instance: Any) -> Any:
        from cat_airflow.tasks.lineage import lineage

        return lineage(self.finished)

    def get_openlineage_facets_on_failure(self, task_instance: Any) -> Any:
        return self.get_openlineage_facets_on_complete(task_instance)


def _as_list(callbacks: Callbacks) -> list[Callable[[Any], Any]]:
    if callbacks is None:
        return []
    return list(callbacks) if isinstance(callbacks, Sequence) else [callbacks]
