"""What a notifier sends with a history, for tasks that are run by hand. No Airflow needs to run."""

import asyncio
import re
from contextlib import suppress
from datetime import date

import pytest

from cat_airflow import CatNotifier, CatTableOperator, CatTestSensor
from cat_airflow.history.connection import require_history
from cat_airflow.history.records import Acceptance
from cat_airflow.tasks import compat, triggers
from demo.stack import free_port
from tests.support import receivers
from tests.support.nights import START, night, task_of_night


@pytest.fixture
def history(connect, tmp_path, sqlite):
    connect("cat_history", conn_type="sqlite", host=str(tmp_path / "history.db"))


def rows(count):
    query = f"select * from (values (1), (2), (3), (4)) limit {count}"
    return {"expectation": "set is empty", "query": query, "log_number_of_errors": True}


@pytest.fixture
def heard():
    """The subjects that a notifier of ``also`` got, less the rows that `rows` finds, and a maker of such notifiers."""
    subjects = []

    def hear(context):
        subjects.append(re.sub(r": \d rows? where none should be$", "", context["cat_subject"]))

    return subjects, lambda **more: CatNotifier(also=[hear], **more)


def test_a_warning_that_becomes_a_failure(history, heard):
    subjects, notifier = heard
    callbacks = dict.fromkeys(["on_failure_callback", "on_warning_callback"], notifier())
    for number, count in enumerate([0, 2, 2, 3, 3, 0, 0]):
        night(number, **rows(count), warn_above=0, allowed_differences=2, **callbacks)
    assert subjects == ["Warning (new): t", "Failed (worse): t", "Recovered: t"]


def test_a_pass_for_an_old_date_is_no_recovery(history, heard):
    subjects, notifier = heard
    for number, count in [(5, 1), (1, 3), (2, 0), (6, 1)]:
        night(number, **rows(count), on_failure_callback=notifier())
    assert subjects == ["Failed (new): t"]


@pytest.mark.parametrize("why", ["every time", "no history", "history down"])
def test_when_every_failure_is_sent(why, request, connect, heard, sqlite):
    subjects, notifier = heard
    if why == "every time":
        request.getfixturevalue("history")
    elif why == "history down":
        connect("cat_history", conn_type="postgres", host="127.0.0.1", port=free_port())
    for number, count in enumerate([1, 1, 0]):
        night(number, **rows(count), on_failure_callback=notifier(every_time=why == "every time"))
    assert subjects == ["Failed: t"] * 2


def test_an_alert_that_was_not_delivered_is_still_news(history, connect):
    with receivers.mail_server() as (fields, received):
        for number, port in enumerate([free_port(), fields["port"], fields["port"]]):
            notifier = CatNotifier(to="a@example.com", smtp_conn_id=connect("mail", **fields | {"port": port}))
            night(number, **rows(1), on_failure_callback=notifier)
    assert [mail["Subject"] for mail in received] == ["Failed (new): t: 1 row where none should be"]


def test_a_digest_lists_what_changed(history, connect, sqlite):
    table = sqlite.table("a int, b int, c int", ["null, null, 1"])
    checks = {"table": table, "checks": [{"not_null": ["a", "b", "c"]}]}
    with receivers.mail_server() as (fields, received):
        notifier = CatNotifier(to="a@example.com", smtp_conn_id=connect("mail", **fields))
        for number, change in enumerate(["c = 1", "c = 1", "a = 1, c = null"]):
            sqlite.execute(f"update {table} set {change}")
            night(number, CatTableOperator, **checks, on_failure_callback=notifier)
    assert [mail["Subject"].partition(". 3 tests")[0] for mail in received] == [
        "changes.t: 2 new",
        "changes.t: 1 new, 1 recovered",
    ]
    listed = received[1].get_body(["plain"]).get_content().splitlines()[2:4]
    assert listed == [f"Failed (new): {table}: 1 row has no c", f"Recovered: {table}: a is not null"]


def test_metrics(sqlite, monkeypatch, heard):
    sent = {}
    monkeypatch.setattr(compat.Stats, "gauge", lambda name, value, tags: sent.update({name: value}), raising=False)
    night(0, **rows(3), on_failure_callback=heard[1]())
    assert (sent["cat.changes.t.passed"], sent["cat.changes.t.differences"]) == (0, 3)


def test_a_failure_after_a_pass_is_new_though_an_old_date_failed_since(history, heard):
    subjects, notifier = heard
    for number, count in [(5, 0), (1, 1), (6, 1)]:
        night(number, **rows(count), on_failure_callback=notifier())
    assert subjects == ["Failed (new): t"] * 2


def test_the_instances_of_a_mapped_task_have_their_own_pasts(history, heard, sqlite):
    (subjects, notifier), table = heard, sqlite.table("a int, b int", ["null, 1", "1, 2"])
    for index in (0, 1):
        own = {"table": table, "where": f"b = {index + 1}", "checks": [{"not_null": "a"}]}
        night(0, CatTableOperator, index, **own, on_failure_callback=notifier())
    assert subjects == [f"Failed (new): {table}: 1 row has no a"]


def test_each_owner_s_other_notifier_is_told(history, heard):
    subjects, notifier = heard
    routed = CatNotifier(routes={"ann": notifier(), "bob": notifier()})
    night(0, **rows(1), owner="ann, bob", on_failure_callback=routed)
    assert len(subjects) == 2


def test_a_warning_is_told_though_its_task_fails(heard, sqlite):
    (subjects, notifier), table = heard, sqlite.table("a int, b int", ["null, null"])
    checks = [{"not_null": "a"}, {"not_null": "b", "severity": "warn"}]
    night(0, CatTableOperator, table=table, checks=checks, on_failure_callback=id, on_warning_callback=notifier())
    assert subjects == [f"Warning: {table}: 1 row has no b"]


def test_a_deferred_sensor_heeds_an_acceptance(history, monkeypatch):
    monkeypatch.setattr(triggers, "HANDOVER_SECONDS", 0)

    def wait(number, count):
        task, context = task_of_night(number, CatTestSensor, **rows(count), deferrable=True, timeout=0)
        monkeypatch.setattr(task, "defer", lambda trigger, **_: stored.append(trigger))
        task.execute(context)
        event = asyncio.run(anext(triggers.CatTestTrigger(**stored.pop().serialize()[1]).run()))
        with suppress(compat.AirflowSensorTimeout):
            task.resume(context, event.payload)
        return task.result.status

    stored = []
    assert wait(0, 2) == "Failed"
    (test,) = require_history().tests(["changes"])
    require_history().accept(test.id, Acceptance("a" * 32, test.id, date(2999, 1, 1), 2, "ann", "Known.", START))
    assert [wait(1, 2), wait(2, 3)] == ["Accepted", "Failed"]
