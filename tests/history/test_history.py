"""The history on each of its engines, from the command line and from many writers at once."""

import json
import logging
import re
import subprocess
import sys
import threading
from contextlib import closing
from datetime import UTC, date, datetime, timedelta
from types import SimpleNamespace

import pytest
import sqlalchemy as sa

from cat_airflow import Result
from cat_airflow.history import run_history, schema
from cat_airflow.history.connection import require_history
from cat_airflow.history.records import Acceptance, Alert, Place
from cat_airflow.history.store import Entry
from cat_airflow.spec.base_test import BaseTest
from cat_airflow.spec.roles import Role
from demo.stack import free_port
from tests.support import ROOT, engines

NOW = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=7)
ROWS = "Data source: sqlite, Expectation: set is empty, Query: 'select * from (values (1), (2), (3), (4)) limit %s'"


@pytest.fixture(params=["postgres", "mysql", "sqlite"])
def database(request, tmp_path, connect, sqlite):
    """An empty one, as the connection cat_history."""
    own = engines.Sqlite(tmp_path / "history.db") if request.param == "sqlite" else None
    own = own or type(request.getfixturevalue(request.param))()
    own.create()
    connect("cat_history", **own.fields)
    yield own
    own.drop()


def entry(day, verdict="Failed", name="t", dag_id="dag", **more):
    place = Place(dag_id, f"run {day}", "task", -1, 1, NOW + timedelta(day))
    about = {"started_at": NOW + timedelta(seconds=day), "test_id": place.test_id(name)} | more
    return Entry(place, Result(verdict=verdict, name=name, **about))


def test_it_keeps_each_try_once_and_knows_the_newest_by_the_date_tested(database):
    history = require_history()
    odd = entry(0, name="Žluť 🌳 \0 \ud800", dag_id="DAG")
    tries = [entry(-1), entry(-1, "Passed", started_at=NOW), entry(-5, started_at=NOW + timedelta(1)), odd]
    for each in [*tries, *tries]:
        history.record([each])
    (test,) = history.tests(["dag"])
    assert (test.latest.status, test.latest.ran_at, len(history.tries())) == ("Passed", NOW, 4)
    assert history.results([odd.as_try().id]).popitem()[1] == odd.result


def write_twelve_days():
    """In a process of its own, once it is told to start."""
    print(flush=True)
    input()
    history = require_history()
    for day in range(12):
        history.record([entry(day, name=f"t{at}") for at in range(9)])


@pytest.mark.slow
def test_many_workers_make_the_tables_and_write_at_once(database):
    script = f"import runpy; runpy.run_path({__file__!r})['write_twelve_days']()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    workers = [subprocess.Popen([sys.executable, "-c", script], cwd=ROOT, **pipes) for _ in range(3)]
    for worker in workers:
        worker.stdout.readline()
    for worker in workers:
        print(file=worker.stdin, flush=True)
    assert [worker.wait() for worker in workers] == [0] * 3
    history = require_history()
    assert (len(history.tries()), {test.latest.run_id for test in history.tests(["dag"])}) == (12 * 9, {"run 11"})


def test_a_migration_keeps_what_is_there_and_a_newer_history_is_left_alone(database, monkeypatch):
    require_history().record([entry(0)])
    added = [lambda connection: connection.execute(sa.text("alter table cat_tries add column added integer"))]
    with monkeypatch.context() as patch:
        patch.setattr(schema, "MIGRATIONS", schema.MIGRATIONS + added)
        for _ in range(2):
            assert len(require_history().tries()) == 1
    with pytest.raises(RuntimeError, match="takes a newer cat-airflow"):
        require_history()


def test_prune_keeps_each_test_s_newest_try(database, cli):
    history = require_history()
    history.record([entry(-100), entry(-50), entry(-1), entry(-200, name="retired")])
    assert cli("history", "prune", "--older-than", "60d")[1].startswith("Tries deleted: 1.")
    assert sorted(each.run_id for each in history.tries()) == ["run -1", "run -200", "run -50"]
    assert len(database.execute("select 1 from cat_results")) == 3


@pytest.mark.slow
def test_an_acceptance_covers_what_was_there_and_ends_with_a_pass(database, suite, cli):
    def run(count):
        return cli("run", suite(f"Tests: [{{Name: t, {ROWS % count}}}]"))

    assert run(3)[0] == 1
    history = require_history()
    (test,) = history.tests([""])
    history.accept(test.id, Acceptance("a" * 32, test.id, date(2999, 1, 1), 3, "ann", "Known.", datetime.now(UTC)))
    assert [run(count)[0] for count in (3, 2)] == [0, 0]
    status, output = run(4)
    assert (status, "but only up to 3 differences" in output) == (1, True)
    assert [run(count)[0] for count in (0, 1)] == [0, 1]
    statuses = [each.status for each in reversed(history.tries())]
    assert statuses == ["Failed", "Accepted", "Accepted", "Failed", "Passed", "Failed"]


def test_a_check_keeps_its_past_when_another_is_put_before_it(database, sqlite, suite, cli):
    table = sqlite.table("n int, secret text", ["1, 'MARKER'"])
    for conditions in (["n > 5"], ["secret <> 'MARKER' or n > 0", "n > 5"]):
        checks = [{"Holds": each} for each in conditions]
        entry = {"Table": table, "Data source": "sqlite", "Mask columns": "secret", "Checks": checks}
        cli("run", suite(json.dumps({"Tables": [entry]})))
    history = require_history()
    pasts = [[each.status for each in history.tries() if each.test_id == test.id] for test in history.tests([""])]
    assert sorted(pasts) == [["Failed", "Failed"], ["Passed"]]
    assert [test.tables for test in history.tests([""])] == [[table]] * 2
    assert "MARKER" not in str(
        [database.execute(f"select * from cat_{name}") for name in ("tests", "tries", "results")]
    )


@pytest.mark.slow
@pytest.mark.parametrize("trouble", ["refused", "locked"])
def test_a_history_that_is_down_changes_no_verdict(trouble, postgres, sqlite, connect, suite, cli, monkeypatch):
    connect("cat_history", **postgres.fields | ({"port": free_port()} if trouble == "refused" else {}))
    with postgres.connect() as holder:
        if trouble == "locked":
            require_history()
            holder.execute("begin; lock cat_tries")
            monkeypatch.setattr(run_history, "PATIENCE_SECONDS", 2)
        status, output = cli("run", suite(f"Tests: [{{Name: t, {ROWS % 0}}}]"))
    assert (status, output.count("The history is down")) == (0, 1), output


def test_what_needs_the_history_names_its_connection(cli, suite, sqlite):
    table = sqlite.table("a int", [])
    path = suite(f"Tables: [{{Table: {table}, Data source: sqlite, Checks: [Columns: unchanged]}}]")
    status, output = cli("run", path)
    assert (status, "a connection named cat_history" in output) == (1, True)
    status, output = cli("history", "prune", "--older-than", "9")
    assert (status, "cat_history" in output) == (1, True)


def test_a_check_that_needs_the_history_only_warns_while_that_is_down(cli, suite, sqlite, connect):
    connect("cat_history", conn_type="postgres", host="127.0.0.1", port=free_port())
    table = sqlite.table("a int", [])
    status, output = cli(
        "run", suite(f"Tables: [{{Table: {table}, Data source: sqlite, Checks: [Columns: unchanged]}}]")
    )
    assert (status, "so there is nothing to compare with" in output) == (0, True)


def test_a_check_s_notes_last_from_run_to_run_and_those_of_old_days_are_pruned(database, sqlite, suite, cli):
    table = sqlite.table("n int", [])
    path = suite(f"Tables: [{{Table: {table}, Data source: sqlite, Checks: [Columns: unchanged]}}]")
    assert "one more run" in cli("run", path)[1]
    history, notes = require_history(), {"2020-01-01": [1], str(NOW.date()): {"ž": 2.5}}
    history.keep_notes("t", notes | {"2020-01-01": 0})
    history.keep_notes("t", notes)
    assert history.notes("t", list(notes)) == notes
    history.prune(NOW - timedelta(9))
    assert list(history.notes("t", list(notes))) == [str(NOW.date())]
    sqlite.execute(f"alter table {table} add m text")
    assert cli("run", path)[0] == 1


def test_one_test_can_be_forgotten(database, cli):
    history, gone = require_history(), entry(0, name="gone")
    history.record([gone, entry(0)])
    history.keep_notes(gone.result.test_id, {"columns": 1})
    assert cli("history", "prune", "--test", gone.result.test_id) == (0, "Tries deleted: 1.\n")
    assert [test.name for test in history.tests(["dag"])] == ["t"]
    assert not history.notes(gone.result.test_id, ["columns"]) and not history.results([gone.as_try().id])


def test_a_month_at_a_glance(database):
    from cat_airflow.page.airflow_state import Instance, Run
    from cat_airflow.page.month import Month, Period
    from cat_airflow.page.statuses import Test

    def failed_task(ago, task_id="task"):
        run = Run(ago, "dag", f"run {-ago}", NOW - timedelta(ago), NOW, "failed")
        return Instance(run, task_id, -1, 1, "failed", None, None, task_id)

    history = require_history()
    history.record([entry(-ago, "Passed", name="steady") for ago in (0, 1, 2, 3, 4, 40)])
    history.record([entry(-ago, ("Failed", "Passed")[ago % 2], name="flaps") for ago in range(4)])
    tasks = [failed_task(0), failed_task(1), failed_task(5), failed_task(6, "no test")]
    airflow = SimpleNamespace(runs_between=lambda *_: [], instances=lambda *_, **__: tasks)
    month = Month([Test(known, known.latest) for known in history.tests(["dag"])], Period.named(""), history, airflow)
    counts = [(day.tests, day.passed) for day in month.days.values()]
    # Yesterday's task failed with only passes to show, and those count no more here than in the list.
    assert counts == [(0, 0)] * 24 + [(2, 0), (1, 1), (2, 2), (2, 1), (2, 0), (2, 1)]
    assert [(test.known.name, changes) for test, changes in month.flapping] == [("flaps", 3)]
    assert [(test.known.name, test.streak.since) for test in month.longest_failures] == [("flaps", NOW)]


def test_it_connects_with_all_of_a_postgres_connection_s_extras(postgres, connect):
    extra = {"application_name": "marked", "cursor": "dictcursor", "sqlalchemy_query": {"options": "-c work_mem=77kB"}}
    connect("cat_history", **postgres.fields, extra=extra)
    settings = sa.text("select current_setting('application_name'), current_setting('work_mem')")
    assert require_history().read(settings) == [("marked", "77kB")]
    connect("cat_history", **postgres.fields, extra={"sslmode": "verify-full", "sslrootcert": "no such file"})
    with pytest.raises(Exception, match=r"certificate|SSL"):
        require_history()


@pytest.mark.parametrize(
    "extra",
    [
        {"cursor": "SSCursor"},
        {"cursor": "DictCursor", "charset": "latin1", "a remark": "for people"},
        {"client": "mysql-connector-python"},
    ],
)
@pytest.mark.parametrize("database", ["mysql"], indirect=True)
def test_it_takes_the_extras_of_mysql_s_hook(database, connect, extra):
    connect("cat_history", **database.fields, extra=extra)
    history, stored = require_history(), entry(0, message="Žluť 🌳")
    alert = Alert(stored.result.test_id, "mail", "Failed", 1, NOW, NOW, "id")
    for _ in range(2):
        history.record([stored])
        history.note_alerts([alert])
    assert [each.summary for each in history.tries()] == ["Žluť 🌳"]
    assert history.alerts([alert.test_id], "mail") == {alert.test_id: alert}


@pytest.mark.slow
@pytest.mark.parametrize("database", ["postgres", "mysql"], indirect=True)
def test_a_locked_history_says_so_and_leaves_nothing_waiting(database, suite, cli, monkeypatch):
    require_history()
    monkeypatch.setattr(run_history, "PATIENCE_SECONDS", 4)
    with closing(database.connect()) as holder:
        holder.cursor().execute(
            "begin; lock cat_tries" if database.name == "postgres" else "lock tables cat_tries write"
        )
        status, output = cli("run", suite(f"Tests: [{{Name: t, {ROWS % 0}}}]"))
        assert not database.running("cat_tries.id")
    assert status == 0 and re.search(r"The history is down.*[Ll]ock (wait )?timeout", output), output


def test_a_history_that_does_not_answer_says_for_how_long(monkeypatch, caplog):
    answer = threading.Event()
    monkeypatch.setattr(run_history, "PATIENCE_SECONDS", 0.01)
    monkeypatch.setattr(run_history, "open_history", lambda **_: answer.wait())
    assert run_history.RunHistory(entry(0).place, logging.getLogger("test")).ask(bool) is None
    answer.set()
    assert "It gave no answer within 0.01 s." in caplog.text


@pytest.mark.parametrize("damage", ["'{not json'", "'null'", "'[1]'", "'{\"rows\": []}'"])
@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
def test_a_damaged_note_is_passed_over(database, duckdb, suite, cli, damage):
    days = [f"'{NOW.date() - timedelta(ago)}', 1" for ago in range(1, 30)]
    checks = ["Columns: unchanged", "Watch: {By: day}", "Measure: {Of: sum(n), Usual: true}"]
    table = duckdb.table("day date, n int", days)
    path = suite(f"Tables: [{{Table: {table}, Data source: duckdb, Checks: [{', '.join(checks)}]}}]")
    cli("run", path, "--var", f"tested_day={NOW.date() - timedelta(2)}")
    database.execute(f"update cat_notes set note = {damage}")
    status, output = cli("run", path)
    assert (status, output.count("damaged notes"), "is down" in output) == (0, 5, False), output
    assert len(require_history().tries()) == 6


def accept(history, test_id):
    history.accept(test_id, Acceptance("a", test_id, date(2999, 1, 1), 5, "me", "known", NOW))


def ran(task_id, day, **about):
    """Run a failing test named t as a task would, and return it as it was prepared."""
    place = Place("dag", f"run {day}", task_id, -1, 1, NOW + timedelta(day), Role.TEST, **about)
    remembered = run_history.RunHistory(place, logging.getLogger(__name__))
    test = remembered.prepare(BaseTest(name="t"))
    remembered.record([Result(verdict="Failed", name="t", test_id=test.test_id, started_at=place.tested_at)])
    return test


@pytest.mark.parametrize("other", ["price-list", "price.table", "price.summary"])
def test_tasks_whose_ids_look_like_one_fan_out_s_have_tests_of_their_own(database, other):
    assert ran("price", 0).test_id != ran(other, 0).test_id
    assert sorted(test.scope for test in require_history().tests(["dag"])) == ["price", other]


def test_a_test_that_0_3_took_for_a_step_keeps_its_tries_and_its_acceptance(database):
    history, as_a_step = require_history(), Place("dag", "run", "price-list", -1, 1, NOW, Role.PLAN)
    history.record([Entry(as_a_step, Result(verdict="Failed", name="t", test_id=as_a_step.test_id("t")))])
    accept(history, as_a_step.test_id("t"))
    test = ran("price-list", 1)
    assert test.policy.accepted_up_to == 5
    assert [each.test_id for each in history.tries()] == [test.test_id] * 2
    assert [each.scope for each in history.tests(["dag"])] == ["price-list"]


@pytest.mark.parametrize("order", [("new", "old"), ("old", "new")])
def test_a_namesake_that_is_written_above_a_test_does_not_get_its_history(database, order):
    history = require_history()
    accept(history, ran("t_1", 0, definition="old", namesakes={"old": ""}).test_id)
    namesakes = {"new": "", "old": "_2"}
    for day in (1, 2):
        tests = {each: ran(f"t_1{namesakes[each]}", day, definition=each, namesakes=namesakes) for each in order}
        assert (tests["new"].policy.accepted_up_to, tests["old"].policy.accepted_up_to) == (None, 5)
    tried = [each.test_id for each in history.tries()]
    assert (tried.count(tests["new"].test_id), tried.count(tests["old"].test_id)) == (2, 3)
