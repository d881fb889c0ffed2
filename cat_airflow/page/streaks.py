"""Since when tests have not passed. The history's database works that out, for any number of tests at once."""

from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import exists, func, or_, select

from cat_airflow.history.schema import TRIES
from cat_airflow.history.store import History
from cat_airflow.page.importer import DEPTH
from cat_airflow.page.statuses import Streak, Test
from cat_airflow.spec.in_parts import in_parts


def add_streaks(tests: Sequence[Test], history: History, until: datetime | None = None) -> None:
    """Give each test that has not passed its streak. A run with no result neither starts a streak nor ends one."""
    by_id = {test.known.id: test for test in tests if test.latest.status != "Passed"}
    passes, retries = TRIES.alias(), TRIES.alias()
    is_mended = exists().where(
        retries.c.test_id == TRIES.c.test_id,
        retries.c.tested_at == TRIES.c.tested_at,
        retries.c.ran_at > TRIES.c.ran_at,
        retries.c.status == "Passed",
    )
    for some in in_parts(by_id):
        last_passes = select(passes.c.test_id, func.max(passes.c.tested_at).label("at"))
        query = select(TRIES.c.test_id, func.min(TRIES.c.tested_at), func.count())
        if until:
            last_passes, query = last_passes.where(passes.c.tested_at <= until), query.where(TRIES.c.tested_at <= until)
        last_passes = last_passes.where(passes.c.test_id.in_(some), passes.c.status == "Passed")
        passed = last_passes.group_by(passes.c.test_id).subquery()
        is_after = or_(
            passed.c.at.is_(None), TRIES.c.tested_at > passed.c.at, (TRIES.c.tested_at == passed.c.at) & ~is_mended
        )
        query = query.add_columns(func.count(passed.c.at)).outerjoin(passed, passed.c.test_id == TRIES.c.test_id)
        query = query.where(TRIES.c.test_id.in_(some), TRIES.c.status != "Passed", is_after)
        for test_id, since, tries, has_passed in history.read(query.group_by(TRIES.c.test_id)):
            by_id[test_id].streak = Streak(since, may_be_longer=tries >= DEPTH and not has_passed)
