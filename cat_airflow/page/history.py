"""Which tests there are, how each stands, and how it got there."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import takewhile

from cat_airflow.page.outcomes import Outcome, TaskRun, task_runs
from cat_airflow.page.store import Name, Run, Store
from cat_airflow.spec.result import Labels

#: The runs of a DAG that a test's past goes back.
DEPTH = 100
#: The runs in a test's strip.
STRIP = 14
#: The earlier runs that are searched, step by step, for the tests of a task that has no result.
_STEPS_BACK = (range(1), range(1, 4), range(4, 20))


@dataclass
class Test:
    dag_id: str
    task_id: str
    name: Name
    latest: Outcome
    #: From its last result, which may be older than ``latest``.
    labels: Labels
    #: Newest first. Empty until ``add_past``.
    past: list[Outcome] = field(default_factory=list)

    @property
    def streak(self) -> list[Outcome]:
        """The outcomes since it last passed. For a test with no result, those since it last had one."""
        ended = [outcome for outcome in self.past if outcome.status != "Running"]
        if self.latest.result is None:
            return list(takewhile(lambda outcome: outcome.result is None, ended))
        return list(takewhile(lambda outcome: outcome.status != "Passed", ended))

    @property
    def since(self) -> datetime | None:
        alike = [outcome for outcome in self.streak if outcome.has_result == self.latest.has_result]
        return alike[-1].instance.run.at if alike else None

    @property
    def may_be_older(self) -> bool:
        """Whether the streak goes back as far as the past that was read."""
        return len(self.past) >= DEPTH and self.past[-1] is next(reversed(self.streak), None)


def latest_tests(store: Store, dag_ids: Collection[str]) -> list[Test]:
    """The tests of each DAG's newest run. One that is still to run there stands as it did before."""
    found = task_runs(store.tests_in(store.runs(dag_ids, range(1))))
    _look_back(store, found, before=None)
    return _once_each([test for task, runs in found.items() for test in _tests(task, runs, keep_running=False)])


def tests_of_run(store: Store, run: Run, task_id: str | None = None) -> list[Test]:
    found = task_runs(store.tests_in([run], task_id))
    _look_back(store, found, before=run)
    return _once_each([test for task, runs in found.items() for test in _tests(task, runs, keep_running=True)])


def one_test(store: Store, dag_id: str, task_id: str, name: Name) -> Test | None:
    """With its past in full."""
    task = (dag_id, task_id)
    instances = store.named(store.runs([dag_id], range(DEPTH)), [task], [name], brief=False)
    past = _outcomes(task_runs(instances).get(task, []), name)
    return Test(dag_id, task_id, name, _last_ended(past), _labels(past), past) if past else None


def add_past(store: Store, tests: Sequence[Test], until: Run | None = None) -> None:
    """The verdicts for each strip, and further back only for the tests whose streak fills it."""
    for places in (range(STRIP), range(STRIP, DEPTH)):
        runs = store.runs({test.dag_id for test in tests}, places, before=until)
        runs += [until] if until and not places.start else []
        tasks, names = {(test.dag_id, test.task_id) for test in tests}, {test.name for test in tests}
        found = task_runs(store.named(runs, tasks, names, brief=True))
        for test in tests:
            test.past += _outcomes(found.get((test.dag_id, test.task_id), []), test.name)
        tests = [test for test in tests if test.streak and test.streak[-1] is test.past[-1]]


def _look_back(store: Store, found: dict[tuple[str, str], list[TaskRun]], before: Run | None) -> None:
    """To each task with gaps, add earlier runs until one of them names its tests."""
    skipped = 0 if before else 1
    for step in _STEPS_BACK:
        unknown = [task for task, runs in found.items() if not _is_known(runs)]
        places = range(step.start + skipped, step.stop + skipped)
        runs = store.runs({dag_id for dag_id, _ in unknown}, places, before) if unknown else []
        for task, earlier in task_runs(store.instances(runs, unknown)).items():
            found[task] += earlier


def _is_known(runs: list[TaskRun]) -> bool:
    return not runs[0].gaps or any(_names_its_tests(run) for run in runs[1:])


def _names_its_tests(run: TaskRun) -> bool:
    return not run.gaps or (bool(run.named) and all(gap.status != "Running" for gap in run.gaps))


def _tests(task: tuple[str, str], runs: list[TaskRun], *, keep_running: bool) -> list[Test]:
    tests = []
    for name, outcome in _current(runs).items():
        outcomes = [outcome, *_outcomes(runs[1:], name)]
        tests.append(Test(*task, name, outcome if keep_running else _last_ended(outcomes), _labels(outcomes)))
    return tests


def _current(runs: list[TaskRun]) -> dict[Name, Outcome]:
    """The newest run's tests. Its gaps stand for the tests that are missing since before, or else for themselves."""
    newest = runs[0]
    earlier = next((run.named for run in runs[1:] if _names_its_tests(run)), None)
    if earlier == {}:  # Such as a summary with nothing of its own to report
        return newest.named
    missing = {name: gap for name in earlier or () if name not in newest.named and (gap := newest.outcome(name))}
    claimed = {gap.instance.map_index for gap in missing.values()}
    unclaimed = [gap for gap in newest.gaps if gap.instance.map_index not in claimed]
    tests = {**newest.named, **missing}
    for gap in unclaimed[: max(0, len(newest.gaps) - len(missing))]:
        name = Name(
            gap.instance.title, max(0, gap.instance.map_index) if gap.instance.title == gap.instance.task_id else 0
        )
        while name in tests:
            name = name._replace(number=name.number + 1)
        tests[name] = gap
    return tests


def _once_each(tests: list[Test]) -> list[Test]:
    """Where another task of its group has reported a test's Error, the test's own lack of a result adds nothing."""

    def place(test: Test) -> tuple[object, ...]:
        return test.latest.instance.run, test.task_id.rpartition(".")[0], test.name

    reported = {place(test) for test in tests if test.latest.status == "Error"}
    return [test for test in tests if test.latest.has_result or place(test) not in reported]


def _outcomes(runs: list[TaskRun], name: Name) -> list[Outcome]:
    return [outcome for run in runs if (outcome := run.outcome(name))]


def _last_ended(outcomes: list[Outcome]) -> Outcome:
    return next((outcome for outcome in outcomes if outcome.status != "Running"), outcomes[0])


def _labels(outcomes: list[Outcome]) -> Labels:
    return (
        next((each.result.labels for each in outcomes if each.result is not None and each.result.labels), None)
        or Labels()
    )
