"""The view of all tests over a month. The history's database does the counting, since it holds many tries."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from datetime import UTC, date, datetime, time, timedelta
from typing import Any, NamedTuple

from sqlalchemy import String, case, cast, func, or_, select

from cat_airflow.history.schema import TRIES
from cat_airflow.history.store import History
from cat_airflow.page.airflow_state import AirflowState, Instance
from cat_airflow.page.statuses import Test
from cat_airflow.spec.in_parts import in_parts
from cat_airflow.spec.roles import Role

DAYS = 30
_MOST_LISTED = 10
#: A test that failed and was mended has changed twice. One that flaps has changed more often.
_FLAPS = 3
_DAY = func.substr(cast(TRIES.c.tested_at, String), 1, 10).label("date_tested")

#: A test's id, and a date that was tested, in ISO.
TestDay = tuple[str, str]


class Day(NamedTuple):
    """How many tests were to run for one date, and how many of them passed in every try."""

    day: date
    tests: int
    passed: int


class Month:
    """The last ``DAYS`` days of some tests."""

    def __init__(self, tests: Sequence[Test], history: History, airflow: AirflowState) -> None:
        self._tests = {test.known.id: test for test in tests}
        self._history = history
        self._airflow = airflow
        self._first = datetime.combine(datetime.now(UTC).date() - timedelta(DAYS - 1), time(), UTC)
        self._is_recent = TRIES.c.tested_at >= self._first
        place = TRIES.c.dag_id, TRIES.c.run_id, TRIES.c.task_id, TRIES.c.map_index
        #: The tries that did not pass, each as its test's id, its day and its place. Other tests' are among them.
        self._troubles = history.read(
            select(TRIES.c.test_id, _DAY, *place).where(self._is_recent, TRIES.c.status != "Passed")
        )

    def _of_tests(self, query: Any, test_ids: Collection[str]) -> Iterator[Any]:
        for some in in_parts(test_ids):
            yield from self._history.read(query.where(self._is_recent, TRIES.c.test_id.in_(some)))

    def days(self) -> list[Day]:
        tested: Counter[str] = Counter()
        per_day = select(_DAY, func.count(TRIES.c.test_id.distinct())).group_by("date_tested")
        for day, tests in self._of_tests(per_day, self._tests):
            tested[day] += tests
        failures = {(test_id, day) for test_id, day, *_ in self._troubles if test_id in self._tests}
        failed = Counter(day for _, day in failures)
        missed = Counter(day for _, day in self._without_results())
        days = []
        for at in range(DAYS):
            day = self._first.date() + timedelta(at)
            days.append(Day(day, tested[str(day)] + missed[str(day)], tested[str(day)] - failed[str(day)]))
        return days

    def _without_results(self) -> set[TestDay]:
        """Return the days on which a test has no try, because its task was killed or a task before it failed."""
        by_scope = defaultdict(list)
        for test in self._tests.values():
            by_scope[test.known.dag_id, test.known.scope].append(test.known.id)
        due: set[TestDay] = set()
        for task in self._failed_in_silence({dag_id for dag_id, _ in by_scope}):
            day = str(task.run.tested_at.astimezone(UTC).date())
            due.update((test_id, day) for test_id in by_scope[task.run.dag_id, task.scope])
        tried = select(TRIES.c.test_id, _DAY).where(_DAY.element.in_({day for _, day in due}))
        return due.difference(map(tuple, self._of_tests(tried, {test_id for test_id, _ in due})))

    def _failed_in_silence(self, dag_ids: Collection[str]) -> Iterator[Instance]:
        """Yield the tasks that failed with no result to say why. A summary fails for the results of others."""
        explained = {tuple(place) for _, _, *place in self._troubles}
        for task in self._airflow.instances(self._airflow.runs_since(dag_ids, self._first), only_failed=True):
            place = task.run.dag_id, task.run.run_id, task.task_id, task.map_index
            if place not in explained and task.role is not Role.SUMMARY:
                yield task

    def flapping(self) -> list[tuple[Test, int]]:
        """Return tests, each with how often it went from passing to not passing, or back."""
        troubles = Counter(test_id for test_id, *_ in self._troubles if test_id in self._tests)
        suspects = [test_id for test_id, count in troubles.items() if 2 * count >= _FLAPS]
        passed = case((TRIES.c.status == "Passed", 1), else_=0)
        before = func.lag(passed).over(partition_by=TRIES.c.test_id, order_by=(TRIES.c.tested_at, TRIES.c.ran_at))
        steps = select(TRIES.c.test_id, (passed - before).label("step"))
        changes = Counter(test_id for test_id, step in self._of_tests(steps, suspects) if step)
        return [(self._tests[each], count) for each, count in changes.most_common(_MOST_LISTED) if count >= _FLAPS]

    def longest_failures(self) -> list[tuple[Test, datetime]]:
        """Return tests, each with the date that it has failed since."""
        latest = [test.known.latest for test in self._tests.values()]
        failing = [each.test_id for each in latest if each.status != "Passed" and each.id]
        passes = TRIES.alias()
        last_pass = select(passes.c.test_id, func.max(passes.c.tested_at).label("at"))
        found = []
        for some in in_parts(failing):
            own_passes = passes.c.status == "Passed", passes.c.test_id.in_(some)
            passed = last_pass.where(*own_passes).group_by(passes.c.test_id).subquery()
            query = select(TRIES.c.test_id, func.min(TRIES.c.tested_at))
            query = query.outerjoin(passed, passed.c.test_id == TRIES.c.test_id).group_by(TRIES.c.test_id)
            is_after = or_(passed.c.at.is_(None), TRIES.c.tested_at >= passed.c.at)
            query = query.where(TRIES.c.test_id.in_(some), TRIES.c.status != "Passed", is_after)
            found += [(self._tests[test_id], since) for test_id, since in self._history.read(query)]
        return sorted(found, key=lambda pair: pair[1])[:_MOST_LISTED]
