"""The status of each test in a run. The history has results, and Airflow tells what became of tasks that left none.

Only a result that says so, of the task's latest try, is a pass.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import chain
from typing import NamedTuple

from cat_airflow.history.records import KnownTest, Try
from cat_airflow.page.airflow_state import Instance, Run
from cat_airflow.page.importer import ENDED
from cat_airflow.spec.digests import digest
from cat_airflow.spec.migrations import scope_in_0_3
from cat_airflow.spec.result import Labels
from cat_airflow.spec.roles import Role

#: Worst first
STATUSES = ("Failed", "Error", "No result", "Not run", "Unreadable", "Warned", "Accepted", "Running", "Passed")
#: The statuses of a failure that fails no task.
TOLERATED = ("Warned", "Accepted")
_WHY_NO_RESULT = {
    "skipped": ("Not run", "Its task was skipped."),
    "upstream_failed": ("Not run", "A task before it failed."),
    "failed": ("No result", "Its task was killed, or failed for a reason that is in its log."),
    "success": ("No result", "Its task left no result. It may have been marked as a success."),
}


class Streak(NamedTuple):
    """The tries of a test since it last passed."""

    #: The date that the first of them tested.
    since: datetime
    #: Whether it may have begun before the oldest try that was read from XCom.
    may_be_longer: bool


@dataclass
class Test:
    """A test, and how it stands. A ``Try`` with no id says why there is no result."""

    known: KnownTest
    latest: Try
    is_running_again: bool = False
    #: Newest first. Empty until it is read.
    past: list[Try] = field(default_factory=list)
    #: ``None`` until it is read, and if the test's last result is a pass.
    streak: Streak | None = None


class Statuses:
    """The tests of some runs, one of each DAG. ``tries`` has the last try in its run of each test that has one."""

    def __init__(
        self, known: Iterable[KnownTest], tries: Mapping[str, Try], instances: Iterable[Instance], *, tells_states: bool
    ) -> None:
        self._tries = tries
        self._tells_states = tells_states
        self._instances: dict[tuple[str, str], list[Instance]] = defaultdict(list)
        for instance in instances:
            self._instances[instance.run.dag_id, instance.scope].append(instance)
        self._known: dict[tuple[str, str], list[KnownTest]] = defaultdict(list)
        for test in known:
            self._known[test.dag_id, self._scope_of(test)].append(test)

    def _scope_of(self, test: KnownTest) -> str:
        """A test that has not run since 0.3.0 may be stored under a scope that its task no longer has."""
        task_id = test.latest.task_id
        is_its_own_scope = (test.dag_id, task_id) in self._instances
        return task_id if is_its_own_scope and test.scope == scope_in_0_3(task_id) else test.scope

    def of_the_runs(self) -> list[Test]:
        return [test for scope, instances in self._instances.items() for test in self._of_scope(scope, instances)]

    def latest(self, runs: Sequence[Run]) -> list[Test]:
        """A test that is still to run stands as it did before. One whose run Airflow has deleted keeps its result."""
        tests = {test.known.id: test for test in self.of_the_runs()}
        newest = {run.dag_id: run.tested_at for run in runs}
        for known in chain.from_iterable(self._known.values()):
            test = tests.get(known.id)
            is_later = known.dag_id not in newest or known.latest.tested_at > newest[known.dag_id]
            if test and test.latest.status == "Running":
                tests[known.id] = Test(known, known.latest, is_running_again=True)
            elif is_later and not known.stands_for_all:
                tests[known.id] = Test(known, known.latest)
        return list(tests.values())

    def _of_scope(self, scope: tuple[str, str], instances: Sequence[Instance]) -> list[Test]:
        known = self._known.get(scope, [])
        if not (known or any(each.role.is_a_test for each in instances)):
            return []
        by_task: dict[tuple[str, int], list[Test]] = defaultdict(list)
        for test in known:
            if found := self._tries.get(test.id):
                by_task[found.task_id, found.map_index].append(Test(test, found))
        reported: list[Test] = []
        silent = []
        for instance in instances:
            if own := _counting(by_task[instance.task_id, instance.map_index], instance):
                reported += own
            elif instance.role is not Role.PLAN:
                silent.append(instance)
        if reported or any(each.state != "success" for each in silent):  # It compared a key range, or summed up.
            silent = [each for each in silent if each.state != "success"]
        tests = [test for test in reported if not test.known.stands_for_all]
        breaks = [test for test in reported if test.known.stands_for_all]
        missing = self._missing(known, tests)
        if breaks:  # The task broke as a whole, so its Error is every test's that it has no result for.
            return tests + ([Test(test, breaks[0].latest) for test in missing] or breaks)
        return tests + self._without_results(missing, silent, has_others=bool(tests))

    def _missing(self, known: Sequence[KnownTest], reported: Sequence[Test]) -> list[KnownTest]:
        """Return the tests that have no result now, and were there the last time or have not passed since."""
        there = {test.known.id for test in reported}
        missing = [test for test in known if test.id not in there and not test.stands_for_all]
        last_time = max((test.latest.tested_at for test in missing if test.id not in self._tries), default=None)
        return [
            test
            for test in missing
            if test.id in self._tries or test.latest.tested_at == last_time or test.latest.status != "Passed"
        ]

    def _without_results(self, missing: list[KnownTest], silent: list[Instance], *, has_others: bool) -> list[Test]:
        """Give each task without a result the tests that it is named after, or else all that are missing."""
        tests, unclaimed = [], []
        for instance in sorted(silent, key=lambda each: STATUSES.index(self._no_result(each).status)):
            own = [test for test in missing if instance.map_index >= 0 and _is_named_after(instance, test)]
            tests += [Test(test, self._no_result(instance)) for test in own]
            missing = [test for test in missing if test not in own]
            if not own:
                unclaimed.append(instance)
        is_cut_short = [each for each in unclaimed if not (each.role is Role.SUMMARY and each.state == "failed")]
        if missing and (is_cut_short or (unclaimed and not has_others)):
            return tests + [Test(test, self._no_result((is_cut_short or unclaimed)[0])) for test in missing]
        for instance in is_cut_short:
            if instance.role is not Role.SUMMARY:
                tests.append(_unknown_test(instance, self._no_result(instance)))
        return tests

    def _no_result(self, instance: Instance) -> Try:
        run = instance.run
        if instance.state in ENDED:
            status, why = _WHY_NO_RESULT[str(instance.state)]
        elif run.state in ("success", "failed"):
            status, why = "Not run", "The run ended before its task did."
        else:
            status, why = "Running", "Its task has not ended yet."
        if not self._tells_states:
            status, why = "No result" if status != "Running" else status, "It has no result in this run."
        place = run.dag_id, run.run_id, instance.task_id, instance.map_index, instance.try_number
        return Try("", "", *place, run.tested_at, run.tested_at, status, why)


def _counting(tests: Sequence[Test], instance: Instance) -> list[Test]:
    """Return the results that are of a task's latest try, and fit how it ended."""
    own = [test for test in tests if test.latest.try_number == instance.try_number]
    explains_failure = instance.role is Role.SUMMARY or any(test.latest.status != "Passed" for test in own)
    return own if instance.state == "success" or (instance.state in ("failed", "skipped") and explains_failure) else []


def _is_named_after(instance: Instance, test: KnownTest) -> bool:
    labels = {instance.title, *instance.title.split(", ")}
    return not labels.isdisjoint((test.name, test.name.rpartition(" / ")[2])) or test.title.endswith(
        (f" [{instance.title}]", f" [{instance.map_index}]")
    )


def _unknown_test(instance: Instance, why: Try) -> Test:
    title = instance.title
    if instance.map_index >= 0 and title == instance.task_id:
        title += f" [{instance.map_index}]"
    test_id = digest(instance.run.dag_id, instance.task_id, instance.map_index)
    return Test(KnownTest(test_id, instance.run.dag_id, instance.scope, title, title, Labels(), [], False, why), why)
