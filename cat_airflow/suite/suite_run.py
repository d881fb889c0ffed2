"""Run whole suites in one process. The command line, ``run_suite`` and ``CatSuiteOperator`` all come through here."""

import logging
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from datetime import datetime
from functools import partial
from itertools import groupby
from pathlib import Path
from time import monotonic
from typing import Any

from cat_airflow.report.document import Report
from cat_airflow.run.runner import failure
from cat_airflow.run.session import Session
from cat_airflow.spec.options import hides_data
from cat_airflow.spec.result import Result
from cat_airflow.suite.database_output import write_rows
from cat_airflow.suite.definitions import DatabaseOutput, Output
from cat_airflow.suite.document import Problem, ProjectError
from cat_airflow.suite.loader import Project
from cat_airflow.suite.one_test import run_definition
from cat_airflow.suite.outputs import write_output
from cat_airflow.suite.runtime import Render, RunningProject
from cat_airflow.suite.selection import Selection
from cat_airflow.suite.tables.running import run_table
from cat_airflow.suite.test_definition import TestDefinition

_TABLES_AT_ONCE = 4


class SuiteRun:
    """``threads`` overrules the files' own. A test with Wait is checked once, and one with Partitions is not split."""

    def __init__(
        self, selection: Selection, render: Render, log: Any, threads: int | None = None, due: datetime | None = None
    ) -> None:
        self._due = due
        self.selection = selection
        self.log = log
        #: By file, the results so far
        self.by_file: dict[Path, list[Result]] = {}
        #: Each test or table that has run, with its project and its results.
        self.done: list[tuple[Project, TestDefinition, list[Result]]] = []
        self._render = render
        self._threads = threads
        self._sessions: set[Session] = set()
        self._stopped = False

    @property
    def results(self) -> list[Result]:
        return [result for some in self.by_file.values() for result in some]

    def run(self, projects: Sequence[Project]) -> list[Result]:
        """Raises ``ProjectError`` if the filter leaves nothing."""
        for project in projects:
            self._run_project(project)
        if not self.results:
            raise ProjectError([Problem(projects[0].path, 0, self.selection.nothing_selected([]))])
        return self.results

    def stop(self) -> None:
        """Safe from another thread and from a signal handler."""
        self._stopped = True
        for session in list(self._sessions):
            session.stop()

    def write(self, output: Output | DatabaseOutput, report: Report, project: Project, run_id: str) -> str:
        """Returns where it went."""
        if isinstance(output, DatabaseOutput):
            write_rows(output, report.results, RunningProject(project, self._render, self.log), run_id)
            return str(output)
        return write_output(Output(self._render(output.path), output.format), report, project.path)

    def starting(self, tests: Sequence[TestDefinition]) -> None:
        """Called with a file's tests, before the first of them runs."""

    def finished(self, result: Result) -> Result:
        """Called with each result as it comes. Returns the one to keep."""
        return result

    def log_for(self, test: TestDefinition) -> logging.Logger:
        log: logging.Logger = self.log
        return log

    def _run_project(self, project: Project) -> None:
        running = RunningProject(project, self._render, self.log)
        results = self.by_file.setdefault(project.path, [])
        tests: list[TestDefinition] = []
        for title, options, expand in self._expansions(running):
            try:
                tests += map(self.selection.narrowed, filter(self.selection.takes, expand()))
            except Exception as error:
                result = failure(error, private=hides_data(options))
                results.append(self.finished(result.model_copy(update={"name": title})))

        def stage(test: TestDefinition) -> tuple[bool, int]:
            return not test.profile.wait, test.profile.order or 0

        self.starting(tests)
        usual = _TABLES_AT_ONCE if any(test.structure for test in tests) else 1
        with ThreadPoolExecutor(self._threads or project.threads or usual) as pool:
            running_tests: list[Future[list[Result]]] = []
            try:
                for _, together in groupby(sorted(tests, key=stage), stage):
                    running_tests += [pool.submit(self._run_test, project, test) for test in together]
                    wait(running_tests)
            except BaseException:
                self._stopped = True
                raise
            finally:
                results += [result for each in running_tests if each.done() for result in each.result()]
                pool.shutdown(wait=False, cancel_futures=True)
                if self._stopped:
                    self.stop()

    def _expansions(
        self, running: RunningProject
    ) -> Iterator[tuple[str, dict[str, Any], Callable[[], list[TestDefinition]]]]:
        for test in filter(self.selection.takes, running.project.tests):
            yield test.title, test.options, partial(running.expand, test)
        for listing in running.project.listings.get("tests", []):
            yield "Get list of tests from", running.project.defaults, partial(running.listed_tests, listing)

    def _run_test(self, project: Project, test: TestDefinition) -> list[Result]:
        session = RunningProject(project, self._render, self.log_for(test)).session
        session.deadline = monotonic() + test.profile.timeout if test.profile.timeout else None
        self._sessions.add(session)
        if self._stopped:
            session.stop()
        try:
            results = (
                run_table(test, session, self._render, self._due) if test.checks else [run_definition(test, session)]
            )
        finally:
            self._sessions.discard(session)
        self.done.append((project, test, results))
        return list(map(self.finished, results))
