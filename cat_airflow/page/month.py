"""The view of all tests over a month. The history's database does the counting, since it holds many tries."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from datetime import UTC, date, datetime, time, timedelta
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

from sqlalchemy import String, case, cast, func, select

from cat_airflow.history.records import Try
from cat_airflow.history.schema import COSTS, TRIES
from cat_airflow.history.store import History
from cat_airflow.page.airflow_state import AirflowState, Run
from cat_airflow.page.statuses import STATUSES, TOLERATED, Statuses, Test
from cat_airflow.page.streaks import add_streaks
from cat_airflow.spec.in_parts import in_parts
from cat_airflow.spec.roles import Role

_RECENT_DAYS, _MOST_LISTED, _MOST_MONTHS = 30, 10, 36
#: A test that failed and was mended has changed twice. One that flaps has changed more often.
_FLAPS = 3
_DAY = func.substr(cast(TRIES.c.tested_at, String), 1, 10).label("date_tested")

#: A test's id, and a date that was tested, in ISO.
TestDay = tuple[str, str]


class Period(NamedTuple):
    """The days that the view is about."""

    #: What the address calls it: a month such as 2031-03, or nothing for the last 30 days.
    name: str
    title: str
    first: date
    last: date

    @classmethod
    def named(cls, name: str) -> "Period":
        """Raises ``ValueError`` for a name that is no month."""
        if not name:
            today = datetime.now(UTC).date()
            return cls("", f"The last {_RECENT_DAYS} days", today - timedelta(_RECENT_DAYS - 1), today)
        first = date.fromisoformat(f"{name}-01")
        if not 1970 <= first.year < 9999:
            raise ValueError(name)
        following = (first + timedelta(31)).replace(day=1)
        return cls(f"{first:%Y-%m}", f"{first:%B %Y}", first, following - timedelta(1))


class Counts(NamedTuple):
    """How many tests stood how, each by its worst try on a date."""

    passed: int
    tolerated: int
    failed: int
    without_verdict: int

    @property
    def tests(self) -> int:
        return sum(self)

    @classmethod
    def of(cls, statuses: Counter[str]) -> "Counts":
        passed, failed = statuses["Passed"], statuses["Failed"] + statuses["Error"]
        tolerated = sum(statuses[status] for status in TOLERATED)
        return cls(passed, tolerated, failed, statuses.total() - passed - tolerated - failed)


class TableCost(NamedTuple):
    """What the tests of one table have cost. The fields that rank it come first."""

    bytes_scanned: float
    rows_scanned: float
    seconds: float
    queries: float
    table: str
    connection: str


class Month:
    """Some tests over a period."""

    def __init__(self, tests: Sequence[Test], period: Period, history: History, airflow: AirflowState) -> None:
        self.period = period
        self._tests = {test.known.id: test for test in tests}
        self._history = history
        self._airflow = airflow
        self._start = datetime.combine(period.first, time(), UTC)
        self._end = datetime.combine(period.last + timedelta(1), time(), UTC)
        self._is_within = (TRIES.c.tested_at >= self._start) & (TRIES.c.tested_at < self._end)
        place = TRIES.c.dag_id, TRIES.c.run_id, TRIES.c.task_id, TRIES.c.map_index, TRIES.c.try_number
        query = select(TRIES.c.test_id, _DAY, TRIES.c.status, *place).where(self._is_within, TRIES.c.status != "Passed")
        #: The tries that did not pass, each as its test's id, its day, its status and its place.
        self._troubles = [row for row in history.read(query) if row[0] in self._tests]

    def choices(self) -> list[Period]:
        """Return the periods on offer: the last days, and each month back to the oldest try."""
        ((oldest,),) = self._history.read(select(func.min(TRIES.c.tested_at)))
        periods = [Period.named("")]
        day = periods[0].last
        while oldest and day >= oldest.date() and len(periods) <= _MOST_MONTHS:
            periods.append(Period.named(f"{day:%Y-%m}"))
            day = periods[-1].first - timedelta(1)
        return periods if self.period in periods else [*periods, self.period]

    def _of_tests(self, query: Any, test_ids: Collection[str]) -> Iterator[Any]:
        for some in in_parts(test_ids):
            yield from self._history.read(query.where(self._is_within, TRIES.c.test_id.in_(some)))

    @cached_property
    def days(self) -> dict[date, Counts]:
        statuses: dict[str, Counter[str]] = defaultdict(Counter)
        per_day = select(_DAY, func.count(TRIES.c.test_id.distinct())).group_by("date_tested")
        for day, tests in self._of_tests(per_day, self._tests):
            statuses[day]["Passed"] += tests
        not_passed: dict[TestDay, set[str]] = defaultdict(set)
        for test_id, day, status, *_ in self._troubles:
            not_passed[test_id, day].add(status)
        for test_id, day, status in self._told_by_tasks():
            not_passed[test_id, day].add(status)
        tried = {(test_id, day) for test_id, day, *_ in self._troubles}
        unsure = not_passed.keys() - tried
        query = select(TRIES.c.test_id, _DAY).where(_DAY.element.in_({day for _, day in unsure}))
        tried.update(map(tuple, self._of_tests(query, {test_id for test_id, _ in unsure})))
        for (test_id, day), found in not_passed.items():
            statuses[day][min(found, key=STATUSES.index)] += 1
            statuses[day]["Passed"] -= (test_id, day) in tried
        days = (self.period.first + timedelta(at) for at in range((self._end - self._start).days))
        return {day: Counts.of(statuses[str(day)]) for day in days}

    @property
    def total(self) -> Counts:
        return Counts(*map(sum, zip(*self.days.values(), strict=True)))

    def _told_by_tasks(self) -> Iterator[tuple[str, str, str]]:
        """Yield a test's id, a day and the status that the list gives it, where its task ended badly without a try."""
        scopes = self._scopes_in_doubt()
        if not scopes:
            return
        every_scope = {(run.dag_id, scope) for run in scopes for scope in scopes[run]}
        known = defaultdict(list)
        for test in self._history.tests({dag_id for dag_id, _ in every_scope}):
            if (test.dag_id, test.scope) in every_scope:
                known[test.dag_id].append(test)
        instances = defaultdict(list)
        for task in self._airflow.instances(list(scopes), scopes={scope for _, scope in every_scope}):
            if task.scope in scopes[task.run]:
                instances[task.run].append(task)
        for run, tasks in instances.items():
            own = [test for test in known[run.dag_id] if test.scope in scopes[run]]
            tries: dict[str, Try] = {}
            for some in in_parts([test.id for test in own]):
                found = self._history.tries(
                    TRIES.c.dag_id == run.dag_id, TRIES.c.run_id == run.run_id, TRIES.c.test_id.in_(some)
                )
                tries |= {each.test_id: each for each in reversed(found)}
            for shown in Statuses(own, tries, tasks, tells_states=True).of_the_runs():
                if shown.known.id in self._tests and shown.latest.status not in ("Passed", "Running"):
                    yield shown.known.id, str(run.tested_at.astimezone(UTC).date()), shown.latest.status

    def _scopes_in_doubt(self) -> dict[Run, set[str]]:
        """Return each run's scopes in which a task did not succeed, and no try of these tests says why."""
        wanted = {(test.known.dag_id, test.known.scope) for test in self._tests.values()}
        explained = {tuple(place) for _, _, _, *place in self._troubles}
        runs = self._airflow.runs_between({dag_id for dag_id, _ in wanted}, self._start, self._end)
        scopes = defaultdict(set)
        for task in self._airflow.instances(runs, states=("failed", "upstream_failed", "skipped")):
            run = task.run
            place = run.dag_id, run.run_id, task.task_id, task.map_index, task.try_number
            fails_for_others = task.role is Role.SUMMARY and task.state == "failed"
            if (run.dag_id, task.scope) in wanted and place not in explained and not fails_for_others:
                scopes[run].add(task.scope)
        return scopes

    @cached_property
    def flapping(self) -> list[tuple[Test, int]]:
        """Tests, each with how often it went from passing to not passing, or back."""
        troubles = Counter(test_id for test_id, *_ in self._troubles)
        suspects = [test_id for test_id, count in troubles.items() if 2 * count >= _FLAPS]
        passed = case((TRIES.c.status == "Passed", 1), else_=0)
        before = func.lag(passed).over(partition_by=TRIES.c.test_id, order_by=(TRIES.c.tested_at, TRIES.c.ran_at))
        steps = select(TRIES.c.test_id, (passed - before).label("step"))
        changes = Counter(test_id for test_id, step in self._of_tests(steps, suspects) if step)
        return [(self._tests[each], count) for each, count in changes.most_common(_MOST_LISTED) if count >= _FLAPS]

    @cached_property
    def costliest(self) -> list[TableCost]:
        """The tables whose tests scanned most, or else took longest. A test of several counts for each in part."""
        sums = [func.sum(COSTS.c[name]) for name in TableCost._fields[:4]]
        query = select(TRIES.c.test_id, *sums).join_from(TRIES, COSTS, TRIES.c.id == COSTS.c.try_id)
        totals: dict[tuple[str, str], list[float]] = defaultdict(lambda: [0.0] * len(sums))
        for test_id, *figures in self._of_tests(query.group_by(TRIES.c.test_id), self._tests):
            tables = {(table.name, table.connection) for table in self._tests[test_id].known.resolved_tables}
            for table, (at, figure) in product(tables, enumerate(figures)):
                totals[table][at] += (figure or 0) / len(tables)
        costs = [TableCost._make([*figures, *table]) for table, figures in totals.items()]
        return sorted(costs, reverse=True)[:_MOST_LISTED]

    @cached_property
    def not_passed(self) -> list[Test]:
        """The tests that the list does not show as passed, those that have failed longest first."""
        tests = [test for test in self._tests.values() if test.latest.status != "Passed"]
        add_streaks(tests, self._history)
        return sorted(tests, key=lambda test: test.streak.since if test.streak else test.latest.tested_at)

    @property
    def longest_failures(self) -> list[Test]:
        return self.not_passed[:_MOST_LISTED]
