"""The tasks of a group that run no test. Each does one thing, so that a retry repeats nothing else."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from cat_airflow.loaders.suite import Suite
from cat_airflow.publish.outputs import publish
from cat_airflow.publish.sink import PublishError, Sink
from cat_airflow.spec.errors import HELD_BACK, NO_RESULT
from cat_airflow.spec.result import Result
from cat_airflow.spec.roles import Role
from cat_airflow.tasks.base_task import CatTask
from cat_airflow.tasks.compat import AirflowFailException, AirflowSkipException, BaseOperator
from cat_airflow.tasks.fan_out.steps import Mapped
from cat_airflow.tasks.history import describe_events, history_of, vanished_from
from cat_airflow.tasks.origin import Origin
from cat_airflow.tasks.test_task import RESULT_KEY
from cat_airflow.tasks.upstream import Upstream

if TYPE_CHECKING:
    from cat_airflow.tasks.compat import Context
    from cat_airflow.tasks.notifiers import CatNotifier


class Gate(BaseOperator):
    """A task that only holds others back. It succeeds, and leaves an XCom that says so."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "do_xcom_push": True})

    def execute(self, context: "Context") -> bool:
        return True


class Reported(NamedTuple):
    """Where to find the results of one entry of a suite."""

    file: Path
    title: str
    #: If the first task errs, or lists nothing, the last one never runs.
    first_id: str
    last_id: str
    xcom_key: str
    #: Set if the last task is mapped.
    mapped: Mapped | None = None
    #: Whether it stands between the tasks of a build, where another test's failure may keep it from running.
    is_gated: bool = False

    @property
    def scope(self) -> str:
        """What the history knows the entry's tests to belong to."""
        return (Role.TEST if self.first_id == self.last_id else Role.PLAN).scope(self.first_id)

    def results(self, upstream: Upstream) -> list[Result]:
        """A task that left no result counts as an Error."""
        shares = self.mapped.shares(upstream) if self.mapped else None
        if self.mapped and shares is not None:
            return list(self.mapped.whole_results(upstream, shares))
        for task_id in (self.last_id, self.first_id):
            if results := upstream.results(task_id, self.xcom_key):
                return results
        return [] if upstream.returned(self.first_id) == [] else [Result.of_error(NO_RESULT, self.title)]


def _held_back(name: str) -> Result:
    return Result(verdict="Failed", only_warns=True, was_not_checked=True, name=name, message=HELD_BACK)


class _AfterTests(CatTask):
    """A task that acts on the results of all tests of a group."""

    def __init__(self, *, tests: Sequence[Reported], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.tests = tests

    def results_by_entry(self, context: "Context") -> list[list[Result]]:
        from cat_airflow.message.alerts import overview

        upstream = Upstream(context)
        by_entry = [test.results(upstream) for test in self.tests]
        results = [result for some in by_entry for result in some]
        if all(NO_RESULT in result.message for result in results) and not self._has_some_run(upstream):
            raise AirflowSkipException("No test ran.")
        if any(result.blocks and NO_RESULT not in result.message for result in results):
            # That failure is the news, and an Error for each table after it would bury it.
            for at, test in enumerate(self.tests):
                if test.is_gated and upstream.state(test.first_id) == "upstream_failed":
                    by_entry[at] = [_held_back(test.title)]
        self.log.info("%s", overview([result for some in by_entry for result in some]))
        return by_entry

    def results_by_file(self, context: "Context") -> dict[Path, list[Result]]:
        by_file: dict[Path, list[Result]] = {}
        for test, results in zip(self.tests, self.results_by_entry(context), strict=True):
            by_file.setdefault(test.file, []).extend(results)
        return by_file

    def _has_some_run(self, upstream: Upstream) -> bool:
        """Tell whether a task was killed, or has listed tests, where none has left a result."""
        return any(upstream.state(test.first_id) == "failed" or upstream.returned(test.first_id) for test in self.tests)

    def results(self, context: "Context") -> list[Result]:
        return [result for some in self.results_by_file(context).values() for result in some]


class RequireSome(_AfterTests):
    """Fails if the filter took nothing from any list, so that the run does not succeed without a test."""

    def __init__(self, *, message: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.message = message

    def execute(self, context: "Context") -> None:
        upstream = Upstream(context)
        if all(upstream.returned(test.first_id) == [] for test in self.tests):
            raise AirflowFailException(self.message)


class Announce(_AfterTests):
    """Carries the group's ``outlets``. It runs after no failure, and is skipped if a test was."""

    def execute(self, context: "Context") -> None:
        results = self.results(context)
        if held_back := [result for result in results if result.blocks]:
            raise AirflowSkipException(f"No asset event is sent, since {held_back[0].name!r} did not pass.")
        describe_events(self.outlets, context, results)


class SendDigest(_AfterTests):
    """Sends one alert for all tests that did not pass."""

    def __init__(self, *, digest: "CatNotifier", title: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.digest = digest
        self.title = title

    def execute(self, context: "Context") -> None:
        by_entry, history = self.results_by_entry(context), history_of(context, self.log)
        results = [result for some in by_entry for result in some]
        for entry, own in zip(self.tests, by_entry, strict=True):
            is_silent = any(result.name == entry.title and not result.test_id for result in own)
            has_several_tests = entry.mapped or entry.xcom_key != RESULT_KEY
            # The instances of a mapped group share their scopes.
            if has_several_tests and not is_silent and history.place.map_index < 0:
                results += vanished_from(history, entry.scope, own)
        self.digest.send_digest(context, results, self.title)


class WriteOutputs(_AfterTests):
    """Writes the results of each file to that file's sinks. A sink of no file gets all results.

    With an ``origin``, the sinks can use that suite's data sources.
    """

    def __init__(
        self, *, sinks: Sequence[tuple[Path | None, Sink]], filter: str, origin: Origin | None = None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.sinks = sinks
        self.filter = filter
        self.origin = origin

    def execute(self, context: "Context") -> None:
        from cat_airflow.publish.report import Report

        by_file, deliveries = self.results_by_file(context), []
        for file, sink in self.sinks:
            results = by_file.get(file, []) if file else [result for some in by_file.values() for result in some]
            # Its own retries see the same times, and tests that were cleared and ran again have new ones.
            run_id = f"{self.dag_id} {context['run_id']} {[result.started_at for result in results]}"
            suite = self.open_suite(context, None if self.origin else Suite(file or Path(self.dag.fileloc)))
            if results:
                report = replace(Report.of(results, self.filter, run_id), is_retry=context["ti"].try_number > 1)
                deliveries.append((sink, report, suite))
        try:
            publish(deliveries)
        except PublishError as trouble:
            self.fail_for(trouble)
