"""Tables that come and go, against a plain model of what a reader is told. CAT_TEST_ROUNDS makes it run longer."""

import os
import random
import sqlite3
from contextlib import closing

import pytest
from airflow import DAG

from cat_airflow import CatNotifier, CatSuiteOperator, CatTaskGroup
from tests.support.nights import START, Run

ROUNDS = int(os.environ.get("CAT_TEST_ROUNDS", "1"))
SUITE = "Tables: [{Table: sales_*, Data source: shop, Checks: [Not null: v]}]"


class Shop:
    """Some tables, a suite with a pattern for them, and a reader of its alerts."""

    def __init__(self, folder):
        self.folder, self.heard, self.subjects, self.mail_is_up = folder, [], [], True
        (folder / "shop.cat.yaml").write_text(SUITE)

    def mail(self, context):
        if not self.mail_is_up:
            raise ConnectionRefusedError
        self.subjects.append(context["cat_subject"])
        for result in context["cat_results"]:
            self.heard.append((result.name[len("sales_")], "Gone" if result.is_gone else result.verdict))

    def night(self, number, way, tables, **more):
        """`tables` has the verdict that each is to get. Returns what the reader has heard."""
        (self.folder / "shop.db").unlink(missing_ok=True)
        with closing(sqlite3.connect(self.folder / "shop.db")) as database:
            for name, verdict in {"z": "Passed", **tables}.items():
                database.execute(f"create table sales_{name} as select {'1' if verdict == 'Passed' else 'null'} as v")
        self.heard, notifier = [], CatNotifier(also=[self.mail])
        arguments = {
            "path": self.folder / "shop.cat.yaml",
            "digest" if way == "digest" else "on_failure_callback": notifier,
        }
        with DAG("shop", start_date=START, schedule=None) as dag:
            (
                CatSuiteOperator(task_id="t", **arguments, **more)
                if way == "one task"
                else CatTaskGroup("t", **arguments)
            )
        run = Run(dag, number)
        for task in dag.tasks:
            if task.task_type == "ListShares":
                run.fan_out(task)
            elif task.task_type in ("CatSuiteOperator", "SendDigest"):
                run.execute(task)
        return sorted(self.heard)


@pytest.fixture
def shop(connect, tmp_path):
    connect("shop", conn_type="sqlite", host=str(tmp_path / "shop.db"))
    connect("cat_history", conn_type="sqlite", host=str(tmp_path / "history.db"))
    return Shop(tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("way", ["one task", "digest", "callbacks"])
def test_a_failing_test_that_vanishes_is_gone_once_and_has_not_recovered(way, shop):
    assert shop.night(0, way, {"a": "Failed", "b": "Passed"}) == [("a", "Failed")]
    shop.mail_is_up = False
    shop.night(1, way, {})
    shop.mail_is_up = True
    assert shop.night(2, way, {}) == [("a", "Gone"), ("b", "Gone")]
    assert ": 2 gone" in shop.subjects[-1]
    assert shop.night(3, way, {}) == []
    assert shop.night(4, way, {"a": "Passed", "b": "Passed"}) == [("a", "Passed")]
    assert shop.night(-1, way, {}) == []
    assert shop.night(5, way, {"a": "Passed"}) == [("b", "Gone")]
    assert shop.subjects[-1] == "Gone: “sales_b: v is not null” is no longer tested"


@pytest.mark.parametrize("way", ["one task", "digest", "callbacks"])
def test_no_test_is_gone_while_its_database_is_down(way, shop, connect):
    shop.night(0, way, {"a": "Passed"})
    connect("shop", conn_type="sqlite", host=str(shop.folder / "no/db"))
    assert [verdict for _, verdict in shop.night(1, way, {"a": "Passed"})] == ["Error"]
    connect("shop", conn_type="sqlite", host=str(shop.folder / "shop.db"))
    assert shop.night(2, way, {"a": "Passed"}) == []


def test_a_test_that_the_filter_leaves_out_is_not_gone(shop):
    shop.night(0, "one task", {"a": "Passed"})
    assert shop.night(1, "one task", {"a": "Passed"}, name_pattern="sales_z") == []


@pytest.mark.slow
@pytest.mark.parametrize("way", ["one task", "digest"])
@pytest.mark.parametrize("seed", range(ROUNDS))
def test_each_coming_and_going_is_told_once(seed, way, shop):
    chance, before, unmended = random.Random(f"{seed} {way}"), {}, set()
    for number in range(7):  # A week would bring reminders.
        tables = {name: chance.choice(["Passed", "Failed"]) for name in "abcdef" if chance.random() < 0.6}
        wanted = [(name, "Gone") for name in before.keys() - tables.keys()]
        for name, verdict in tables.items():
            if (verdict == "Failed" and before.get(name) != "Failed") or (verdict == "Passed" and name in unmended):
                wanted.append((name, verdict))
            (unmended.add if verdict == "Failed" else unmended.discard)(name)
        assert shop.night(number, way, tables) == sorted(wanted), (before, tables)
        before = tables
