"""Run suites at the desk, and print what happens."""

import logging
import shutil
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import partial
from itertools import groupby, repeat
from pathlib import Path
from time import monotonic
from typing import Any
from uuid import uuid4

from cat_airflow.cli.templates import Templates
from cat_airflow.report.alerts import headline, overview
from cat_airflow.report.cells import harmless
from cat_airflow.report.document import Report
from cat_airflow.report.table import fitted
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
from cat_airflow.suite.test_definition import TestDefinition

_QUICK_SECONDS = 10
_TABLES_AT_ONCE = 4


class LocalRun:
    def __init__(self, selection: Selection, variables: Mapping[str, str]) -> None:
        self._selection = selection
        self._render = renderer(variables)
        self._log = logging.Logger("cat-airflow")  # Outside Airflow's logging, which is kept quiet
        self._log.addHandler(logging.StreamHandler(sys.stdout))
        self._sessions: set[Session] = set()
        self._went_well = True
        #: By file, the results so far
        self._results: dict[Path, list[Result]] = {}
        self._progress: Iterator[str] = repeat("")

    def run(self, projects: Sequence[Project], outputs: Sequence[Output]) -> bool:
        """Returns whether all went well."""
        started = monotonic()
        try:
            for project in projects:
                self._run_project(project)
        except KeyboardInterrupt:
            self._write_all(projects, outputs, interrupted=True)
            raise
        results = [result for some in self._results.values() for result in some]
        if not results:
            raise ProjectError([Problem(projects[0].path, 0, self._selection.nothing_selected([]))])
        width = shutil.get_terminal_size().columns if sys.stdout.isatty() else sys.maxsize
        for result in results:
            if result.verdict != "Passed" or result.differences or result.warnings or result.hints:
                message = fitted(result, width) if width < sys.maxsize else result.message
                print(f"\n{headline(result)}\n{message}")
        print()
        self._write_all(projects, outputs, interrupted=False)
        print(f"{overview(results)} in {monotonic() - started:.1f} s")
        return self._went_well

    def _write_all(self, projects: Sequence[Project], outputs: Sequence[Output], *, interrupted: bool) -> None:
        everything = [result for some in self._results.values() for result in some]
        for project in projects:
            # A database gets all rows of a run or none.
            own = [output for output in project.outputs if not interrupted or isinstance(output, Output)]
            if results := self._results.get(project.path):
                self._write(own, Report(results, str(self._selection), interrupted), project)
        self._write(outputs if everything else [], Report(everything, str(self._selection), interrupted), projects[0])

    def _write(self, outputs: Sequence[Output | DatabaseOutput], report: Report, project: Project) -> None:
        for output in outputs:
            try:
                if isinstance(output, DatabaseOutput):
                    write_rows(output, report.results, RunningProject(project, self._render, self._log), str(uuid4()))
                    print("Wrote", output)
                else:
                    rendered = Output(self._render(output.path), output.format)
                    print("Wrote", write_output(rendered, report, project.path))
            except Exception as error:
                print(f"{output} was not written: {error}", file=sys.stderr)
                self._went_well = False

    def _run_project(self, project: Project) -> None:
        running = RunningProject(project, self._render, self._log)
        results = self._results.setdefault(project.path, [])
        tests: list[TestDefinition] = []
        for title, options, expand in self._expansions(running):
            try:
                tests += filter(self._selection.takes, expand())
            except Exception as error:
                result = failure(error, private=hides_data(options))
                results.append(self._note(result.model_copy(update={"name": title})))

        def stage(test: TestDefinition) -> tuple[bool, int]:
            return not test.profile.wait, test.profile.order or 0

        has_tables = any(test.structure for test in tests)
        self._progress = iter([f"[{at + 1}/{len(tests)}] " for at in range(len(tests))]) if has_tables else repeat("")
        with ThreadPoolExecutor(project.threads or (_TABLES_AT_ONCE if has_tables else 1)) as pool:
            running_tests: list[Future[Result]] = []
            try:
                for _, together in groupby(sorted(tests, key=stage), stage):
                    running_tests += [pool.submit(self._run_test, project, test) for test in together]
                    wait(running_tests)
            finally:
                results += [each.result() for each in running_tests if each.done()]
                pool.shutdown(wait=False, cancel_futures=True)
                for session in list(self._sessions):
                    session.stop()
                self._progress = repeat("")

    def _expansions(
        self, running: RunningProject
    ) -> Iterator[tuple[str, dict[str, Any], Callable[[], list[TestDefinition]]]]:
        for test in filter(self._selection.takes, running.project.tests):
            yield test.title, test.options, partial(running.expand, test)
        for listing in running.project.listings.get("tests", []):
            yield "Get list of tests from", running.project.defaults, partial(running.listed_tests, listing)

    def _run_test(self, project: Project, test: TestDefinition) -> Result:
        session = RunningProject(project, self._render, self._log_for(test)).session
        session.deadline = monotonic() + test.profile.timeout if test.profile.timeout else None
        self._sessions.add(session)
        try:
            return self._note(run_definition(test, session))
        finally:
            self._sessions.discard(session)

    def _log_for(self, test: TestDefinition) -> logging.Logger:
        """A quick test prints its verdict and its warnings. How it goes is news if it is slow or asks for pushdown."""
        log = logging.Logger("cat-airflow")
        log.parent = self._log
        if not test.options.get("pushdown"):
            quiet_until = monotonic() + _QUICK_SECONDS
            log.addFilter(lambda record: record.levelno >= logging.WARNING or monotonic() > quiet_until)
        return log

    def _note(self, result: Result) -> Result:
        if result.blocks:
            self._went_well = False
        remarks = [f"{result.seconds:.1f} s", *(["a warning only"] if result.only_warns else [])]
        said = f" {result.summary}" if result.passed else ""
        line = f"{result.verdict:6}  {harmless(result.name)} ({', '.join(remarks)}){said}"
        self._log.info("%s%s", next(self._progress), line)
        return result


def renderer(variables: Mapping[str, str]) -> Render:
    try:
        from airflow.sdk.execution_time import macros
    except ImportError:  # Airflow 2
        from airflow import macros  # type: ignore[no-redef]

    return Templates(variables, macros).render
