"""Two views of all tests at once: by table, and over a month."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import UTC, date, datetime, timedelta
from itertools import pairwise
from typing import NamedTuple

from sqlalchemy import String, cast, func, or_, select

from cat_airflow.page.standing import STATUSES, Test
from cat_airflow.publish.history.schema import TRIES
from cat_airflow.publish.history.store import History
from cat_airflow.spec.in_parts import in_parts

DAYS = 30
_MOST_LISTED = 10
#: A test that failed and was mended has changed twice. One that flaps has changed more often.
_FLAPS = 3


class TableTests(NamedTuple):
    """A table, and the tests that read it, worst first."""

    name: str
    tests: list[Test]

    @property
    def counts(self) -> Counter[str]:
        return Counter(test.latest.status for test in self.tests)


def by_table(tests: Sequence[Test]) -> list[TableTests]:
    """Return the tables, the worst first. ``tests`` come worst first."""
    tables: dict[str, TableTests] = {}
    for test in tests:
        for name in test.known.tables:
            tables.setdefault(name.casefold(), TableTests(name, [])).tests.append(test)
    return sorted(tables.values(), key=lambda table: (STATUSES.index(table.tests[0].latest.status), table.name))


class Day(NamedTuple):
    """How many tests ran for one date, and how many of them passed in every try."""

    day: date
    tests: int
    passed: int


class Month(NamedTuple):
    """The last ``DAYS`` days."""

    days: list[Day]
    #: Each with the date that it has failed since.
    longest_failures: list[tuple[Test, datetime]]
    #: Each with how often it went from passing to not passing, or back.
    flapping: list[tuple[Test, int]]


def month_of(tests: Sequence[Test], history: History) -> Month:
    by_id = {test.known.id: test for test in tests}
    today = datetime.now(UTC).date()
    first = datetime.combine(today - timedelta(DAYS - 1), datetime.min.time(), UTC)
    is_recent, day_of = TRIES.c.tested_at >= first, func.substr(cast(TRIES.c.tested_at, String), 1, 10)
    tested = history.read(select(TRIES.c.test_id, day_of).where(is_recent))
    ran = Counter(day for test_id, day in set(map(tuple, tested)) if test_id in by_id)

    troubled = select(TRIES.c.test_id).where(is_recent, TRIES.c.status != "Passed").correlate(None)
    query = select(TRIES.c.test_id, day_of, TRIES.c.status).where(is_recent, TRIES.c.test_id.in_(troubled))
    passes: dict[str, list[bool]] = defaultdict(list)
    failed: dict[str, set[str]] = defaultdict(set)
    for test_id, day, status in history.read(query.order_by(TRIES.c.tested_at, TRIES.c.ran_at)):
        if test_id in by_id:
            passes[test_id].append(status == "Passed")
            if status != "Passed":
                failed[day].add(test_id)
    dates = [first.date() + timedelta(at) for at in range(DAYS)]
    days = [Day(day, ran[str(day)], ran[str(day)] - len(failed[str(day)])) for day in dates]
    changes = Counter({test_id: sum(one != other for one, other in pairwise(each)) for test_id, each in passes.items()})
    flapping = [(by_id[test_id], count) for test_id, count in changes.most_common(_MOST_LISTED) if count >= _FLAPS]
    return Month(days, _longest_failures(tests, history), flapping)


def _longest_failures(tests: Sequence[Test], history: History) -> list[tuple[Test, datetime]]:
    failing = {test.known.id: test for test in tests if test.known.latest.status != "Passed" and test.known.latest.id}
    passes = TRIES.alias()
    last_pass = select(passes.c.test_id, func.max(passes.c.tested_at).label("at")).where(passes.c.status == "Passed")
    found = []
    for some in in_parts(failing):
        passed = last_pass.where(passes.c.test_id.in_(some)).group_by(passes.c.test_id).subquery()
        query = select(TRIES.c.test_id, func.min(TRIES.c.tested_at)).outerjoin(
            passed, passed.c.test_id == TRIES.c.test_id
        )
        is_after = or_(passed.c.at.is_(None), TRIES.c.tested_at >= passed.c.at)
        query = query.where(TRIES.c.test_id.in_(some), TRIES.c.status != "Passed", is_after).group_by(TRIES.c.test_id)
        found += [(failing[test_id], since) for test_id, since in history.read(query)]
    return sorted(found, key=lambda pair: pair[1])[:_MOST_LISTED]
