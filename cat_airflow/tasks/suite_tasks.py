"""The tasks that a suite needs besides its tests."""

from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from airflow.providers.common.compat.sdk import AirflowSkipException, BaseOperator

from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.options import hides_data
from cat_airflow.suite.definitions import Output
from cat_airflow.suite.selection import Selection
from cat_airflow.suite.test_definition import TestDefinition
from cat_airflow.tasks.base import XCOM_KEY
from cat_airflow.tasks.operators import CatTestOperator, skip_unless_started

if TYPE_CHECKING:
    from airflow.providers.common.compat.sdk import Context

    from cat_airflow.spec.result import Result
    from cat_airflow.tasks.notifiers import CatNotifier
    from cat_airflow.tasks.origin import Origin


class Gate(BaseOperator):
    """Succeeds, and leaves an XCom that says so."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "do_xcom_push": True})

    def execute(self, context: "Context") -> bool:
        return True


class ListTests(BaseOperator):
    """Runs a metadata query, or a query that lists tests, and returns the arguments of a mapped task for each."""

    def __init__(
        self, *, origin: "Origin", source: TestDefinition | int, selection: Selection, may_be_empty: bool, **kwargs: Any
    ) -> None:
        super().__init__(**{**kwargs, "do_xcom_push": True})
        self.origin = origin
        #: A test with metadata, or the position of a listing in the file
        self.source = source
        self.selection = selection
        self.may_be_empty = may_be_empty
        self._stop = lambda: None

    def execute(self, context: "Context") -> list[dict[str, Any]]:
        from cat_airflow.run.runner import failure
        from cat_airflow.tasks.origin import project_for

        skip_unless_started(self.origin, context)
        running = project_for(self.origin, self.log, lambda value: self.render_template(value, context))
        self._stop = running.session.stop
        try:
            if isinstance(self.source, int):
                tests = running.listed_tests(running.project.listings["tests"][self.source])
            else:
                tests = running.expand(self.source)
            chosen = [test for test in tests if self.selection.takes(test)]
            if not (chosen or self.may_be_empty):
                raise CatTestError(self.selection.nothing_selected(tests))
        except Exception as error:
            result = failure(
                error,
                private=hides_data(running.project.defaults if isinstance(self.source, int) else self.source.options),
            )
        else:
            return [self._arguments(test) for test in chosen]
        context["ti"].xcom_push(key=XCOM_KEY, value=result.model_copy(update={"name": self.origin["name"]}).to_json())
        raise CatTestError(result.message)

    def _arguments(self, test: TestDefinition) -> dict[str, Any]:
        origin = {**self.origin, "name": test.title, "variables": list(test.variables), "gate": None}
        return {**test.options, "origin": origin, "timeout_seconds": test.profile.timeout}

    def on_kill(self) -> None:
        self._stop()


class ListedTest(CatTestOperator):
    """A test that ``ListTests`` found."""

    custom_operator_name = "CatTestOperator"

    def __init__(self, *, timeout_seconds: float | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if timeout_seconds:
            self.execution_timeout = timedelta(seconds=timeout_seconds)


class Reported(NamedTuple):
    """Where the report finds the results of one test, or of one list of tests."""

    file: Path
    title: str
    #: If this task errs, the last one never runs.
    first_id: str
    last_id: str
    is_listed: bool


class Report(BaseOperator):
    """Writes the outputs and sends the digest. As a teardown, it neither decides the run nor starts other tasks."""

    def __init__(
        self,
        *,
        tests: Sequence[Reported],
        outputs: Sequence[tuple[Path, Output]],
        digest: "CatNotifier | None",
        title: str,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.tests = tests
        self.outputs = outputs
        self.digest = digest
        self.title = title

    def execute(self, context: "Context") -> None:
        from cat_airflow.report.alerts import overview
        from cat_airflow.report.message import error
        from cat_airflow.suite.outputs import write_output

        found = [(test, result) for test in self.tests for result in self._results(test, context["ti"].xcom_pull)]
        if not any(result for _, result in found):
            raise AirflowSkipException("No test ran.")
        no_result = error("The task left no result. It did not run, or it was killed.")
        results = [(test.file, result or no_result.model_copy(update={"name": test.title})) for test, result in found]
        self.log.info("%s", overview([result for _, result in results]))
        if self.digest:
            self.digest.send_digest(context, [result for _, result in results], self.title)
        troubles = []
        for file, output in self.outputs:
            try:
                output = Output(self.render_template(output.path, context), output.format)
                self.log.info("Wrote %s", write_output(output, [each for at, each in results if at == file], file))
            except Exception as trouble:
                troubles.append(f"{output.path}: {trouble}")
        if troubles:
            raise CatTestError("\n".join(troubles))

    @staticmethod
    def _results(test: Reported, pull: Any) -> list["Result | None"]:
        from cat_airflow.spec.result import Result

        if not test.is_listed:
            stored = [pull(task_ids=test.last_id, key=XCOM_KEY) or pull(task_ids=test.first_id, key=XCOM_KEY)]
        elif (listed := pull(task_ids=test.first_id)) is None:
            stored = [pull(task_ids=test.first_id, key=XCOM_KEY)]
        else:
            stored = [pull(task_ids=test.last_id, key=XCOM_KEY, map_indexes=at) for at in range(len(listed))]
        return [Result.from_json(each) if each else None for each in stored]
