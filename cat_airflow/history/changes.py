"""Which results are news to an audience, given the last alert that it got."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta

from cat_airflow.history.records import Alert
from cat_airflow.history.schema import TRIES
from cat_airflow.history.store import History
from cat_airflow.message.alerts import Change, Growth, News
from cat_airflow.spec.result import NO_ROWS, Result, Sizes

#: The statuses of a try that leave nothing to be mended.
_SETTLED = ("Passed", "Accepted")
#: The status of an alert which said that its test has vanished. It keeps the offences of the alert before it.
_GONE = "Gone"


@dataclass(frozen=True)
class Audience:
    """The readers of one channel, at the time of one run."""

    id: str
    #: The date that the run is about.
    tested_at: datetime
    remind_every: timedelta

    def news_among(self, results: Sequence[Result], history: History) -> list[News]:
        """Return the results that the audience must hear of, each with the reason."""
        alerts = history.alerts([result.test_id for result in results], self.id)
        found = []
        for result in results:
            last = alerts.get(result.test_id)
            if result.is_gone:
                news = _of_a_vanished_test(result, last)
            elif (
                last is None or last.status == "Passed" or (last.status == _GONE and not (last.sizes or last.open_days))
            ):
                news = None if result.passed else News(result, Change.NEW)
            elif result.passed:
                news = self._after_a_pass(result, last, history)
            else:
                news = self._after_a_failure(result, _with_sizes(last, result, history), history)
            if news:
                found.append(news)
        return found

    def _after_a_pass(self, result: Result, last: Alert, history: History) -> News | None:
        """A test has recovered once its latest date passes, and no day that it alerted on is left."""
        if self.tested_at < last.tested_at and not (last.open_days and _passes_its_latest_date(last, history)):
            return None
        if not (open_days := _days_not_mended(last, history)):
            return News(result, Change.RECOVERED, last.message_id)
        return News(result, Change.REMINDER, last.message_id, open_days=open_days) if self._is_due(last) else None

    def _after_a_failure(self, result: Result, last: Alert, history: History) -> News | None:
        known, open_days = last.sizes or {}, _days_not_mended(last, history)
        grown = [Growth(cause, None, size) for cause, size in result.sizes.items() if cause not in known]
        if self.tested_at < last.tested_at:  # The sizes of an earlier date say nothing about those that are known.
            return News(result, Change.WORSE, last.message_id, grown, open_days=open_days) if grown else None
        since = _statuses_since(last, self.tested_at, history)
        if "Passed" in since or last.status == _GONE:
            return News(result, Change.NEW, open_days=open_days)
        was_a_warning = False
        if result.status != "Accepted":
            for cause, size in result.sizes.items():
                if cause in known and size >= 2 * known[cause] and size > known[cause]:
                    grown.append(Growth(cause, known[cause], size))
            was_a_warning = result.status == "Failed" and not {"Warned", "Accepted"}.isdisjoint({last.status, *since})
        if grown or was_a_warning:
            return News(result, Change.WORSE, last.message_id, grown, was_a_warning, open_days)
        if result.status != "Accepted" and self._is_due(last):
            return News(result, Change.REMINDER, last.message_id, open_days=open_days)
        return None

    def _is_due(self, last: Alert) -> bool:
        """Tell whether it is time for a reminder, by the clock or, in a backfill, by the dates that were tested."""
        return max(datetime.now(UTC) - last.sent_at, self.tested_at - last.tested_at) >= self.remind_every

    def note_sent(self, news: Sequence[News], message_id: str, history: History) -> None:
        """Remember that an alert was sent. A result that is no single test's is left out, and is news each time."""
        news = [each for each in news if each.result.test_id and not each.result.stands_for_all]
        before = history.alerts([each.result.test_id for each in news], self.id)
        history.note_alerts([self._alert(each, before.get(each.result.test_id), message_id) for each in news])

    def _alert(self, news: News, last: Alert | None, message_id: str) -> Alert:
        result, now = news.result, datetime.now(UTC)
        if result.is_gone:
            gone = Alert(result.test_id, self.id, _GONE, 0, self.tested_at, now, news.answers or message_id, {})
            return gone._replace(sizes=last.sizes, open_days=last.open_days) if last else gone
        open_days = set(news.open_days)
        if result.day and result.status not in _SETTLED:
            open_days.add(str(result.day))
        thread, days = news.answers or message_id, sorted(open_days)
        if last and last.status != "Passed" and news.change is not Change.RECOVERED:
            if self.tested_at < last.tested_at:  # What is known of the later date stays.
                return last._replace(sizes={**result.sizes, **(last.sizes or {})}, open_days=days)
            if result.passed:  # It was a reminder of days.
                status = "Failed" if last.status == _GONE else last.status
                return last._replace(status=status, tested_at=self.tested_at, sent_at=now, sizes={}, open_days=days)
        state = result.status, result.differences
        return Alert(result.test_id, self.id, *state, self.tested_at, now, thread, dict(result.sizes), days)


def _of_a_vanished_test(stand_in: Result, last: Alert | None) -> News | None:
    """It is news once, and again if the test has run since."""
    if last and last.status == _GONE and stand_in.started_at and stand_in.started_at < last.sent_at:
        return None
    return News(stand_in, Change.GONE, last.message_id if last and last.sizes else "")


def _statuses_since(alert: Alert, tested_at: datetime, history: History) -> set[str]:
    """Return every status that a test has had since an alert about it was sent, up to the date that is tested now.

    That takes in the runs for later dates than the alert's, and any run for the same date that came after the alert.
    """
    is_later = (TRIES.c.tested_at > alert.tested_at) | (TRIES.c.ran_at > alert.sent_at)
    dates = TRIES.c.tested_at.between(alert.tested_at, tested_at)
    statuses = {each.status for each in history.tries(TRIES.c.test_id == alert.test_id, dates, is_later)}
    return statuses if alert.sizes else {*statuses, "Passed"}  # An alert with no offence reminded of earlier days.


def _passes_its_latest_date(alert: Alert, history: History) -> bool:
    return all(each.status == "Passed" for each in history.tries(TRIES.c.test_id == alert.test_id, most=1))


def _days_not_mended(alert: Alert, history: History) -> list[str]:
    """Return the days that an audience was alerted on, less those that have passed or were accepted since."""
    if not alert.open_days:
        return []
    last_tries = {}
    tries = history.tries(TRIES.c.test_id == alert.test_id, TRIES.c.day >= date.fromisoformat(min(alert.open_days)))
    for each in sorted(tries, key=lambda each: each.ran_at):
        last_tries[str(each.day)] = each
    settled = {day for day, each in last_tries.items() if each.status in _SETTLED}
    settled.update(str(acceptance.day) for acceptance in history.acceptances_of(alert.test_id))
    return [day for day in alert.open_days if day not in settled]


def _with_sizes(alert: Alert, result: Result, history: History) -> Alert:
    """Return an alert with its offences. One of 0.3 has none, so they are worked out once, and stored."""
    if alert.sizes is not None:
        return alert
    was_told_of = (
        TRIES.c.test_id == alert.test_id,
        TRIES.c.tested_at == alert.tested_at,
        TRIES.c.ran_at <= alert.sent_at,
    )
    told = Result(verdict="Error" if alert.status == "Error" else "Failed", differences=alert.differences)
    stored = history.results([each.id for each in history.tries(*was_told_of, most=1)])
    told = next(iter(stored.values()), told)
    alert = alert._replace(sizes=_sizes_told(told, result))
    history.note_alerts([alert])
    return alert


def _sizes_told(told: Result, now: Result) -> Sizes:
    """Take each of today's offences as known, unless the result of an alert that lists none shows it to be news."""
    if "Error" in (told.verdict, now.verdict):
        return told.sizes
    was_counted = told.complete and told.differences and now.differences
    shrinkage = told.differences / now.differences if was_counted else 1
    sizes = {}
    for cause, size in now.sizes.items():
        is_a_new_fault = cause in now.faults and cause not in told.faults
        if not (is_a_new_fault or (cause == NO_ROWS and told.first_rows)):
            sizes[cause] = size * shrinkage
    return sizes or told.sizes
