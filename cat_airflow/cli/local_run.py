"""Run suites from the command line, and print what happens."""

import logging
import shutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from functools import partial
from time import monotonic
from uuid import uuid4

from cat_airflow.cli.templates import open_at_the_desk
from cat_airflow.history.records import Place
from cat_airflow.history.run_history import RunHistory
from cat_airflow.loaders.selection import Selection
from cat_airflow.loaders.suite import Suite
from cat_airflow.message.alerts import headline, overview
from cat_airflow.message.cells import harmless
from cat_airflow.message.facts import as_lines, name_of
from cat_airflow.message.summary import left_out
from cat_airflow.message.table import fitted
from cat_airflow.publish.sink import PublishError, Sink
from cat_airflow.publish.suite_run import SuiteRun
from cat_airflow.run.executor import Progress
from cat_airflow.run.units import Unit
from cat_airflow.spec.base_test import BaseTest
from cat_airflow.spec.reconciliation import Reconciliation
from cat_airflow.spec.result import Result

_QUICK_SECONDS = 10


def run_and_print(
    sinks: Mapping[Suite, Sequence[Sink]], selection: Selection, variables: Mapping[str, str], for_all: Sequence[Sink]
) -> bool:
    """Run suites and write their outputs. ``for_all`` get the results of all suites. Returns whether all went well."""
    log = logging.Logger("cat-airflow")  # Outside Airflow's logging, which is kept quiet
    log.addHandler(logging.StreamHandler(sys.stdout))
    now, run_id = datetime.now(UTC), str(uuid4())
    histories = {suite: RunHistory(Place("", run_id, suite.name, -1, 1, now), log) for suite in sinks}
    open_suite = partial(open_at_the_desk, variables=variables, log=log)
    run = SuiteRun(
        sinks, selection, open_suite, None, _Printer(log), lambda suite, test: histories[suite].prepare(test)
    )
    started = monotonic()
    try:
        results = run.run()
    except KeyboardInterrupt:
        _publish(run, for_all, was_interrupted=True)
        raise
    finally:
        for suite, history in histories.items():
            history.record([result for where, _, some in run.finished if where.suite is suite for result in some])
    for result in results:
        if not result.passed or result.differences or result.warnings or result.hints:
            message = fitted(result, shutil.get_terminal_size().columns) if sys.stdout.isatty() else result.message
            print("", headline(result), message, *as_lines(name_of(result)), sep="\n")
    print("", *left_out(results), sep="\n")
    wrote_all = _publish(run, for_all, was_interrupted=False)
    print(f"{overview(results)} in {monotonic() - started:.1f} s")
    return wrote_all and not any(result.blocks for result in results)


def _publish(run: SuiteRun, for_all: Sequence[Sink], *, was_interrupted: bool) -> bool:
    try:
        run.publish(was_interrupted=was_interrupted, is_final=not was_interrupted, for_all=for_all)
    except PublishError as error:
        print(error, file=sys.stderr)
        return False
    return True


class _Printer(Progress):
    """Prints a line for each result as it comes."""

    def __init__(self, log: logging.Logger) -> None:
        self._log = log
        self._counters: Iterator[str] = iter(())

    def planned(self, tests: Sequence[BaseTest], units: Sequence[Unit]) -> None:
        """Only with a reconciliation is the number of tests news."""
        has_tables = any(isinstance(test, Reconciliation) for test in tests)
        count = sum(len(unit.test.parts) for unit in units) if has_tables else 0
        self._counters = iter([f"[{at + 1}/{count}] " for at in range(count)])

    def log_for(self, test: BaseTest, log: logging.Logger) -> logging.Logger:
        """A quick test prints its verdict and its warnings. How it goes is news if it is slow or asks for pushdown."""
        own = logging.Logger("cat-airflow")
        own.parent = log
        if not getattr(test, "pushdown", False):
            quiet_until = monotonic() + _QUICK_SECONDS
            own.addFilter(lambda record: record.levelno >= logging.WARNING or monotonic() > quiet_until)
        return own

    def finished(self, result: Result) -> None:
        word = "Warning" if result.only_warns else result.verdict
        line = f"{word:7} {harmless(result.name)} ({result.seconds:.1f} s)"
        self._log.info("%s%s", next(self._counters, ""), f"{line} {result.summary}" if result.passed else line)
