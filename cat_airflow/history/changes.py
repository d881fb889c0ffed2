"""Which results are news to an audience, given the last alert that it got."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from cat_airflow.history.records import Alert
from cat_airflow.history.schema import TRIES
from cat_airflow.history.store import History
from cat_airflow.message.alerts import Change, News
from cat_airflow.spec.result import Result

#: A test gets worse when its status moves up in this order.
_GRAVITY = {"Accepted": 0, "Warned": 0, "Error": 1, "Failed": 2}


@dataclass(frozen=True)
class Audience:
    """The readers of one channel, at the time of one run."""

    id: str
    #: The date that the run is about.
    tested_at: datetime
    remind_every: timedelta

    def news_among(self, results: Sequence[Result], history: History) -> list[News]:
        alerts = history.alerts([result.test_id for result in results], self.id)
        found = []
        for result in results:
            last = alerts.get(result.test_id)
            if change := self._change(result, last, history):
                found.append(News(result, change, last.message_id if last and change is not Change.NEW else ""))
        return found

    def _change(self, result: Result, last: Alert | None, history: History) -> Change | None:
        if last is None or last.status == "Passed":
            return None if result.passed else Change.NEW
        if self.tested_at < last.tested_at:  # An earlier date says nothing about the failure that is known.
            return None
        if result.passed:
            return Change.RECOVERED
        since = _statuses_between(last, self.tested_at, history)
        if "Passed" in since:
            return Change.NEW
        if result.status == "Accepted":
            return None
        mildest = min(_GRAVITY.get(status, 2) for status in (last.status, *since - {"Error"}))
        if _GRAVITY[result.status] > mildest or result.differences >= 2 * last.differences > 0:
            return Change.WORSE
        # By the clock or, in a backfill, by the dates that were tested
        waited = max(datetime.now(UTC) - last.sent_at, self.tested_at - last.tested_at)
        return Change.REMINDER if waited >= self.remind_every else None

    def note_sent(self, news: Sequence[News], message_id: str, history: History) -> None:
        """Remember that an alert was sent. A result that is no single test's is left out, and is news each time."""
        now, alerts = datetime.now(UTC), []
        for result, _, answers in news:
            if result.test_id and not result.stands_for_all:
                state = result.status, result.differences
                alerts.append(Alert(result.test_id, self.id, *state, self.tested_at, now, answers or message_id))
        history.note_alerts(alerts)


def _statuses_between(alert: Alert, tested_at: datetime, history: History) -> set[str]:
    """Return every status that a test has had since an alert about it was sent, up to the date that is tested now.

    That takes in the runs for later dates than the alert's, and any run for the same date that came after the alert.
    """
    is_later = (TRIES.c.tested_at > alert.tested_at) | (TRIES.c.ran_at > alert.sent_at)
    dates = TRIES.c.tested_at.between(alert.tested_at, tested_at)
    return {each.status for each in history.tries(TRIES.c.test_id == alert.test_id, dates, is_later)}
