"""Whole suites in one process, from their drafts to their outputs."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

from cat_airflow.loaders.open_suite import OpenSuite
from cat_airflow.loaders.properties import unchanged
from cat_airflow.loaders.selection import Selection
from cat_airflow.loaders.suite import Suite
from cat_airflow.loaders.text.document import Problem, SuiteError
from cat_airflow.publish.outputs import publish
from cat_airflow.publish.report import Report
from cat_airflow.publish.sink import Sink
from cat_airflow.run.executor import Executor, Progress
from cat_airflow.runtime.session import Session
from cat_airflow.spec.base_test import BaseTest
from cat_airflow.spec.result import Result

_INTERRUPTED = "The run was interrupted before any test of this suite had a verdict."


class SuiteRun:
    """One run of some suites. ``threads`` overrules the files' own."""

    def __init__(
        self,
        sinks: Mapping[Suite, Sequence[Sink]],
        selection: Selection,
        open_suite: Callable[[Suite], OpenSuite],
        threads: int | None = None,
        progress: Progress | None = None,
        prepare: Callable[[Suite, BaseTest], BaseTest] | None = None,
    ) -> None:
        self._sinks = sinks
        self._selection = selection
        self._open_suite = open_suite
        self._threads = threads
        self._progress = progress or Progress()
        self._prepare = prepare
        self._executors: dict[OpenSuite, Executor] = {}

    def run(self) -> list[Result]:
        """Run the suites one after another. Raises ``SuiteError`` if the filter leaves nothing."""
        for suite in map(self._open_suite, self._sinks):
            threads = self._threads or suite.suite.threads or suite.suite.usual_threads
            prepare = partial(self._prepare, suite.suite) if self._prepare else unchanged
            new_session = partial(self._session, suite)
            executor = Executor(
                new_session, suite.session.stop, self._selection.takes, prepare, threads, self._progress
            )
            self._executors[suite] = executor
            executor.run(suite.tests(self._selection))
        if not self.results:
            raise SuiteError([Problem(next(iter(self._sinks)).path, 0, self._selection.nothing_selected())])
        return self.results

    def _session(self, suite: OpenSuite, test: BaseTest) -> Session:
        return suite.new_session(self._progress.log_for(test, suite.session.log))

    @property
    def finished(self) -> Iterator[tuple[OpenSuite, BaseTest, list[Result]]]:
        """Each test that has run so far, with its suite and its results."""
        for suite, executor in self._executors.items():
            for test, results in executor.finished:
                yield suite, test, results

    @property
    def results(self) -> list[Result]:
        return [result for _, _, results in self.finished for result in results]

    def publish(
        self,
        place: Callable[[Result], Result] = unchanged,
        run_id: str = "",
        *,
        was_interrupted: bool = False,
        is_final: bool = True,
        for_all: Sequence[Sink] = (),
    ) -> None:
        """Write each suite's results to its own sinks, and all of them to ``for_all``. Raises ``PublishError``.

        Results that are not final go only to the sinks in which a later run replaces them.
        """
        batches = []
        for suite, executor in self._executors.items():
            own = [result for _, results in executor.finished for result in results]
            batches.append((suite, self._sinks[suite.suite], own))
        if was_interrupted:  # Without a report of its own, a suite would be left with that of its last run.
            unopened = list(self._sinks)[len(batches) :]
            batches += [(self._open_suite(suite), self._sinks[suite], []) for suite in unopened]
            for suite, _, own in batches:
                own += [] if own else [Result.of_error(_INTERRUPTED, suite.suite.name)]
        if batches:
            batches.append((batches[0][0], for_all, [result for _, _, own in batches for result in own]))
        deliveries = []
        for suite, sinks, results in batches:
            report = Report.of(list(map(place, results)), str(self._selection), run_id, was_interrupted=was_interrupted)
            deliveries += [(sink, report, suite) for sink in sinks if results and (is_final or sink.replaces)]
        publish(deliveries)
