"""Random nights against a plain model of the rules in docs/alerts.md. CAT_TEST_ROUNDS makes it run longer."""

import os
import random
from dataclasses import dataclass, field

import pytest

from cat_airflow import CatNotifier
from cat_airflow.history.connection import require_history
from tests.support import engines
from tests.support.acceptances import accept
from tests.support.damage import OF_ACCEPTANCES, OF_ALERTS, OF_RESULTS, OF_TESTS
from tests.support.nights import night

ROUNDS = int(os.environ.get("CAT_TEST_ROUNDS", "6"))
#: Each cause has 20 rows of its own to spoil, so that no two of them meet in one row.
CAUSES = {"a": 0, "b": 20, "lost": 40, "extra": 60}


def sets_with(sizes):
    """Two queries that differ in just these ways. The cause `gone` is a table that is not there."""
    numbers = "with recursive n(id) as (select 0 union all select id + 1 from n where id < 79) select"
    spoilt = {name: f"(id >= {at} and id < {at + sizes.get(name, 0)})" for name, at in CAUSES.items()}
    table = "no_such_table" if "gone" in sizes else "n"
    return {
        "first_query": f"{numbers} id, 0 as a, 0 as b from n where not {spoilt['extra']}",
        "second_query": f"{numbers} id, {spoilt['a']}, {spoilt['b']} from {table} where not {spoilt['lost']}",
    }


@dataclass
class Model:
    """What a reader knows, and so what they must be told."""

    #: The causes in the last alert, and the night that it was about. Nothing, if the last one said that all is well.
    known: dict | None = None
    told_on: int = 0
    #: The night and the status of each recorded try, and how many of those there were at the last alert.
    tries: list = field(default_factory=list)
    tries_told: int = 0
    newest_night: int = -1
    accepted: dict | None = None

    def status(self, sizes):
        if not sizes or "gone" in sizes:
            return "Error" if sizes else "Passed"
        is_covered = self.accepted and all(size <= self.accepted.get(cause, 0) for cause, size in sizes.items())
        return "Accepted" if is_covered else "Failed"

    def news(self, number, sizes, status):
        if status == "Accepted":
            return None
        if self.known is None:
            return "new" if sizes else None
        has_a_new_cause = bool(sizes.keys() - self.known.keys())
        if number < self.told_on:
            return "worse" if has_a_new_cause else None
        if not sizes:
            return "recovered"
        between = {status for night, status in self.tries if self.told_on < night <= number}
        between |= {status for night, status in self.tries[self.tries_told :] if night == self.told_on}
        if "Passed" in between:
            return "new"
        has_doubled = any(size >= 2 * self.known.get(cause, size) for cause, size in sizes.items())
        if has_a_new_cause or has_doubled or (status == "Failed" and "Accepted" in between):
            return "worse"
        return "reminder" if number - self.told_on >= 7 else None

    def record(self, number, status):
        self.tries.append((number, status))
        if number >= self.newest_night:
            self.newest_night = number
            self.accepted = None if status == "Passed" else self.accepted

    def tell(self, number, sizes):
        if self.known is not None and number < self.told_on:
            self.known = sizes | self.known
        else:
            self.known, self.told_on, self.tries_told = sizes or None, number, len(self.tries)


def next_sizes(sizes, chance):
    sizes = {cause: size for cause, size in sizes.items() if cause != "gone"}
    cause = chance.choice(list(CAUSES))
    match chance.choice(["stay"] * 5 + ["come", "come", "grow", "grow", "go", "mend", "gone"]):
        case "come":
            sizes.setdefault(cause, chance.randint(1, 4))
        case "grow":
            sizes = {cause: min(size + chance.randint(0, size), 20) for cause, size in sizes.items()}
        case "go":
            sizes.pop(cause, None)
        case "mend":
            sizes = {}
        case "gone":
            sizes["gone"] = 1
    return sizes


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(ROUNDS))
def test_no_new_cause_is_silent_and_no_night_without_news_sends_anything(seed, connect, tmp_path, sqlite):
    chance, model, data, newest, story = random.Random(seed), Model(), {}, 0, []
    for _ in range(50):
        # The next night, the same one again as after a retry or a clear, or an earlier one as in a backfill
        number = chance.choice([newest + 1] * 6 + [newest, newest + 4, chance.randint(0, newest)])
        newest, data = max(newest, number), next_sizes(data, chance)
        sizes = {"gone": 1} if "gone" in data else data
        history_is_up, mail_is_up = chance.random() > 0.08, chance.random() > 0.12
        connect("cat_history", conn_type="sqlite", host=str(tmp_path / ("history.db" if history_is_up else "no/db")))
        heard = []

        def mail(context, heard=heard, mail_is_up=mail_is_up):
            heard.append(context["cat_subject"])
            if not mail_is_up:
                raise ConnectionRefusedError

        arguments = {"expectation": "sets match", "key": "id", **sets_with(data)}
        result = night(number, **arguments, on_failure_callback=CatNotifier(also=[mail])).result
        story.append((number, sizes, history_is_up, mail_is_up, heard))
        if not history_is_up:
            assert [each.partition(":")[0] for each in heard] == [Model().status(sizes)] * bool(sizes), str(story[-12:])
            continue
        status = model.status(sizes)
        model.record(number, status)
        news = model.news(number, sizes, status)
        wanted = "Recovered" if news == "recovered" else f"{status} ({news})"
        assert (result.status, [each.partition(":")[0] for each in heard]) == (status, [wanted] * bool(news)), str(
            story[-12:]
        )
        if news and mail_is_up:
            model.tell(number, sizes)
        if status == "Failed" and chance.random() < 0.15:
            accept(require_history(), result)
            model.accepted = sizes


@pytest.mark.parametrize("damage", [*OF_RESULTS, *OF_TESTS, *OF_ACCEPTANCES, *OF_ALERTS])
def test_a_damaged_row_costs_no_more_than_itself(damage, connect, tmp_path, sqlite):
    connect("cat_history", conn_type="sqlite", host=str(tmp_path / "history.db"))
    heard = []
    notifier = CatNotifier(also=[lambda context: heard.append(context["cat_subject"].partition(":")[0])])

    def run(number, **sizes):
        return night(
            number, expectation="sets match", key="id", **sets_with(sizes), on_failure_callback=notifier
        ).result

    accept(require_history(), run(0, a=2))
    # An alert without sizes has its result read.
    engines.Sqlite(tmp_path / "history.db").execute("update cat_alerts set sizes = null", damage)
    assert run(1, a=2).status == ("Failed" if damage in OF_ACCEPTANCES else "Accepted")
    assert run(2, a=2, b=1).status == "Failed"
    assert heard == ["Failed (new)", "Failed (new)" if damage in OF_ALERTS else "Failed (worse)"]
    assert len(require_history().tries()) == 3
