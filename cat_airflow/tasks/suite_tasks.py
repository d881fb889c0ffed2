"""The tasks that act on the results of a whole group. Each does one thing, so that a retry repeats nothing else."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from cat_airflow.spec.errors import NO_RESULT, CatTestError
from cat_airflow.spec.result import Result
from cat_airflow.suite.definitions import DatabaseOutput, Output
from cat_airflow.tasks.assets import describe_events
from cat_airflow.tasks.base import XCOM_KEY
from cat_airflow.tasks.compat import AirflowFailException, AirflowSkipException
from cat_airflow.tasks.templating import TemplatedOperator
from cat_airflow.tasks.upstream import Upstream

if TYPE_CHECKING:
    from cat_airflow.tasks.compat import Context
    from cat_airflow.tasks.notifiers import CatNotifier
    from cat_airflow.tasks.origin import Origin


class Reported(NamedTuple):
    """Where to find the results of one test, or of one list of tests."""

    file: Path
    title: str
    #: If this task errs, the last one never runs.
    first_id: str
    last_id: str
    is_listed: bool
    results_key: str = ""

    def results(self, upstream: Upstream) -> Sequence[Result | None]:
        """``None`` for each task that left none."""
        if self.results_key:
            return upstream.results(self.last_id, self.results_key) or [None]
        if not self.is_listed:
            return upstream.results(self.last_id, XCOM_KEY) or upstream.results(self.first_id, XCOM_KEY) or [None]
        if (listed := upstream.returned(self.first_id)) is None:
            return upstream.results(self.first_id, XCOM_KEY) or [None]
        return [next(iter(upstream.results(self.last_id, XCOM_KEY, at)), None) for at in range(len(listed))]


class _AfterTests(TemplatedOperator):
    def __init__(self, *, tests: Sequence[Reported], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.tests = tests

    def results(self, context: "Context") -> list[tuple[Path, Result]]:
        """Each with the file that its test came from."""
        from cat_airflow.report.alerts import overview
        from cat_airflow.report.message import error

        upstream = Upstream(context)
        found = [(test, result) for test in self.tests for result in test.results(upstream)]
        if all(result is None for _, result in found):
            raise AirflowSkipException("No test ran.")
        no_result = error(NO_RESULT)
        results = [
            (test.file, no_result.model_copy(update={"name": test.title}) if result is None else result)
            for test, result in found
        ]
        self.log.info("%s", overview([result for _, result in results]))
        return results


class Announce(_AfterTests):
    """Carries the group's ``outlets``. It runs after no failure, and is skipped if a test was."""

    def execute(self, context: "Context") -> None:
        results = [result for _, result in self.results(context)]
        if held_back := [result for result in results if result.blocks]:
            raise AirflowSkipException(f"No asset event is sent, since {held_back[0].name!r} did not pass.")
        describe_events(self.outlets, context, results)


class SendDigest(_AfterTests):
    def __init__(self, *, digest: "CatNotifier", title: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.digest = digest
        self.title = title

    def execute(self, context: "Context") -> None:
        self.digest.send_digest(context, [result for _, result in self.results(context)], self.title)


class WriteFiles(_AfterTests):
    def __init__(self, *, outputs: Sequence[tuple[Path, Output]], filter: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.outputs = outputs
        self.filter = filter

    def execute(self, context: "Context") -> None:
        from cat_airflow.report.document import Report
        from cat_airflow.suite.outputs import write_output

        results, troubles = self.results(context), []
        for file, output in self.outputs:
            try:
                output = Output(self.render_template(output.path, context), output.format)
                own = [each for at, each in results if at == file]
                report = Report(own, self.filter, interrupted=any(NO_RESULT in each.message for each in own))
                self.log.info("Wrote %s", write_output(output, report, file))
            except Exception as trouble:
                troubles.append(f"{output}: {trouble}")
        if troubles:
            raise CatTestError("\n".join(troubles))


class WriteRows(_AfterTests):
    def __init__(self, *, origin: "Origin", rows_to: DatabaseOutput, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.origin = origin
        self.rows_to = rows_to

    def execute(self, context: "Context") -> None:
        from cat_airflow.suite.database_output import UncertainWriteError, write_rows
        from cat_airflow.tasks.origin import project_for

        results = [result for _, result in self.results(context)]
        running = project_for(self.origin, self.log, lambda value: self.render_template(value, context))
        try:
            write_rows(self.rows_to, results, running, f"{self.dag_id} {context['run_id']}")
        except CatTestError as error:
            final = isinstance(error, UncertainWriteError)
            raise (AirflowFailException if final else CatTestError)(f"{self.rows_to}: {error}") from None
        self.log.info("Wrote %s", self.rows_to)
