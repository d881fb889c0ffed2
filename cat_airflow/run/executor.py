"""The executor that runs a plan in one process, for the command line, ``run_suite`` and ``CatSuiteOperator``."""

import logging
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field, replace

from cat_airflow.run import steps
from cat_airflow.run.units import Request, Step, Unit, in_turn, waits
from cat_airflow.runtime.session import Session
from cat_airflow.spec.base_test import BaseTest
from cat_airflow.spec.reconciliation import Reconciliation
from cat_airflow.spec.result import Labels, Result

_TABLES_AT_ONCE = 4


class Progress:
    """Hears how a run goes. This one says nothing."""

    def planned(self, tests: Sequence[BaseTest], units: Sequence[Unit]) -> None:
        """Take note of the tests and their units, before the first unit runs."""

    def log_for(self, test: BaseTest, log: logging.Logger) -> logging.Logger:
        """Return the log for one test's own lines."""
        return log

    def finished(self, result: Result) -> None:
        """Take note of one result as soon as it is there. Any thread may call this."""


@dataclass
class Executor:
    """Runs tests in threads. A test with Wait is checked once, and one with Partitions is not split."""

    new_session: Callable[[BaseTest], Session]
    #: Stops all of those sessions.
    stop: Callable[[], None]
    #: Tells whether a reconciliation's table is wanted.
    takes: Callable[[Labels], bool]
    #: Gives a unit's test what the history knows of it.
    prepare: Callable[[BaseTest], BaseTest]
    threads: int | None = None
    progress: Progress = field(default_factory=Progress)
    _started: list[tuple[Unit, Future[list[Result]]]] = field(default_factory=list)

    @property
    def finished(self) -> list[tuple[BaseTest, list[Result]]]:
        """Each test that has run so far, with its results. After an interruption, these are what is left."""
        return [(unit.test, each.result()) for unit, each in self._started if each.done() and not each.cancelled()]

    def run(self, tests: Sequence[BaseTest]) -> None:
        plans = list(map(self._plan, tests))
        self.progress.planned(tests, [unit for units in plans for unit in units])
        places = list(map(_step, tests))
        earlier: dict[int, list[int]] = defaultdict(list)
        for each in waits(places):
            for at in each.later:
                earlier[at] += each.earlier

        has_tables = any(isinstance(test, Reconciliation) for test in tests)
        pool = ThreadPoolExecutor(self.threads or (_TABLES_AT_ONCE if has_tables else 1))
        running: dict[int, list[Future[list[Result]]]] = defaultdict(list)
        try:
            for at in in_turn(places):
                wait([future for other in earlier[at] for future in running[other]])
                for unit in plans[at]:
                    running[at].append(pool.submit(self._run_unit, unit))
                    self._started.append((unit, running[at][-1]))
            wait([future for _, future in self._started])
        except BaseException:
            self._started = [(unit, future) for unit, future in self._started if future.done()]
            self.stop()
            raise
        finally:
            pool.shutdown(cancel_futures=True)

    def _plan(self, test: BaseTest) -> list[Unit]:
        units = steps.plan(test, self.new_session(test), Request(takes=self.takes))
        return [replace(unit, test=self.prepare(unit.test)) for unit in units]

    def _run_unit(self, unit: Unit) -> list[Result]:
        results = steps.run_and_judge(unit, self.new_session(unit.test))
        for result in results:
            self.progress.finished(result)
        return results


def _step(test: BaseTest) -> Step:
    labels = test.labels or Labels()
    return Step(labels.suite.casefold(), labels.order, test.is_awaited)
