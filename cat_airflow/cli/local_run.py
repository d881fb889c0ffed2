"""Run suites at the desk: from Python, or from the command line, which prints what happens."""

import logging
import shutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from itertools import repeat
from os import PathLike
from pathlib import Path
from time import monotonic
from typing import Any
from uuid import uuid4

from cat_airflow.cli.templates import Templates
from cat_airflow.report.alerts import headline, overview
from cat_airflow.report.cells import harmless
from cat_airflow.report.document import Report
from cat_airflow.report.table import fitted
from cat_airflow.spec.result import Result
from cat_airflow.suite.definitions import DatabaseOutput, Output
from cat_airflow.suite.loader import Project, load
from cat_airflow.suite.pitfalls import check_pitfalls
from cat_airflow.suite.runtime import Render
from cat_airflow.suite.selection import Selection, Tags
from cat_airflow.suite.suite_run import SuiteRun
from cat_airflow.suite.test_definition import TestDefinition

_QUICK_SECONDS = 10


def run_suite(
    path: str | PathLike[str],
    *,
    include_tags: Tags = None,
    exclude_tags: Tags = None,
    name_pattern: str | None = None,
    connections: Mapping[str, str] | None = None,
    variables: Mapping[str, Any] | None = None,
) -> list[Result]:
    """Run a ``*.cat.yaml`` file or a folder of them with no DAG, and write none of its outputs.

    ``variables`` are for Jinja, such as ``{"ds": "2031-03-14"}``. A suite that is not valid, or a filter that selects
    nothing, raises ``ValueError``. Any other trouble is an Error among the results.
    """
    log, selection = logging.getLogger("cat_airflow"), Selection.of(include_tags, exclude_tags, name_pattern)
    projects = load(Path(path).absolute(), connections, check_jinja=True)
    selection.require_some(projects)
    for warning in check_pitfalls(projects, connections or {}):
        log.warning("%s", warning)
    return SuiteRun(selection, renderer(variables or {}), log).run(projects)


class LocalRun(SuiteRun):
    def __init__(self, selection: Selection, variables: Mapping[str, str]) -> None:
        log = logging.Logger("cat-airflow")  # Outside Airflow's logging, which is kept quiet
        log.addHandler(logging.StreamHandler(sys.stdout))
        super().__init__(selection, renderer(variables), log)
        self._wrote_all = True
        self._progress: Iterator[str] = repeat("")

    def run_and_print(self, projects: Sequence[Project], outputs: Sequence[Output]) -> bool:
        """Returns whether all went well."""
        started = monotonic()
        try:
            results = self.run(projects)
        except KeyboardInterrupt:
            self._write_all(projects, outputs, interrupted=True)
            raise
        width = shutil.get_terminal_size().columns if sys.stdout.isatty() else sys.maxsize
        for result in results:
            if result.verdict != "Passed" or result.differences or result.warnings or result.hints:
                message = fitted(result, width) if width < sys.maxsize else result.message
                print(f"\n{headline(result)}\n{message}")
        print()
        self._write_all(projects, outputs, interrupted=False)
        print(f"{overview(results)} in {monotonic() - started:.1f} s")
        return self._wrote_all and not any(result.blocks for result in results)

    def _write_all(self, projects: Sequence[Project], outputs: Sequence[Output], *, interrupted: bool) -> None:
        for project in projects:
            # A database gets all rows of a run or none.
            own = [output for output in project.outputs if not interrupted or isinstance(output, Output)]
            if results := self.by_file.get(project.path):
                self._write(own, Report(results, str(self.selection), interrupted), project)
        if everything := self.results:
            self._write(outputs, Report(everything, str(self.selection), interrupted), projects[0])

    def _write(self, outputs: Sequence[Output | DatabaseOutput], report: Report, project: Project) -> None:
        for output in outputs:
            try:
                print("Wrote", self.write(output, report, project, str(uuid4())))
            except Exception as error:
                print(f"{output} was not written: {error}", file=sys.stderr)
                self._wrote_all = False

    def starting(self, tests: Sequence[TestDefinition]) -> None:
        count = sum(len(test.tests) for test in tests) if any(test.structure for test in tests) else 0
        self._progress = iter([f"[{at + 1}/{count}] " for at in range(count)])

    def log_for(self, test: TestDefinition) -> logging.Logger:
        """A quick test prints its verdict and its warnings. How it goes is news if it is slow or asks for pushdown."""
        log = logging.Logger("cat-airflow")
        log.parent = self.log
        if not test.options.get("pushdown"):
            quiet_until = monotonic() + _QUICK_SECONDS
            log.addFilter(lambda record: record.levelno >= logging.WARNING or monotonic() > quiet_until)
        return log

    def finished(self, result: Result) -> Result:
        remarks = [f"{result.seconds:.1f} s", *(["a warning only"] if result.only_warns else [])]
        said = f" {result.summary}" if result.passed else ""
        line = f"{result.verdict:6}  {harmless(result.name)} ({', '.join(remarks)}){said}"
        self.log.info("%s%s", next(self._progress, ""), line)
        return result


def renderer(variables: Mapping[str, Any]) -> Render:
    try:
        from airflow.sdk.execution_time import macros
    except ImportError:  # Airflow 2
        from airflow import macros  # type: ignore[no-redef]

    return Templates(variables, macros).render
