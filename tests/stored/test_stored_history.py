"""The history that each release wrote in two runs of daily.cat.yaml opens whole, and is carried on."""

import json
from contextlib import closing
from datetime import timedelta
from pathlib import Path

import pytest

from cat_airflow import Result
from cat_airflow.history.changes import Audience
from cat_airflow.history.connection import require_history
from cat_airflow.spec.result import Offence
from tests.support import engines


@pytest.fixture(params=["e395620", "a64940c"])
def folder(request):
    return Path(__file__).with_name(request.param)


@pytest.fixture
def written(folder):
    """The rows of each table."""
    return json.loads((folder / "history.json").read_bytes())


def only_of(release):
    return pytest.mark.parametrize("folder", [release], indirect=True)


@pytest.fixture(params=["sqlite", "postgres", "mysql"])
def history(request, folder, written, tmp_path, connect):
    is_a_file = request.param == "sqlite"
    database = engines.Sqlite(tmp_path / "history.db") if is_a_file else type(request.getfixturevalue(request.param))()
    database.create()
    database.script(folder / f"history.{database.name}.sql")
    with closing(database.connect()) as connection:
        for table, rows in written.items():
            marks = ", ".join(["?" if is_a_file else "%s"] * len(rows[0]))
            connection.cursor().executemany(f"insert into {table} values ({marks})", [(*row.values(),) for row in rows])
    connect("cat_history", **database.fields)
    yield require_history()
    database.drop()


def test_it_opens_whole(history, written):
    assert {test.id for test in history.tests([""])} == {row["id"] for row in written["cat_tests"]}
    tries = {each.id: (each.status, each.summary) for each in history.tries()}
    assert tries == {row["id"]: (row["status"], row["summary"]) for row in written["cat_tries"]}
    results = history.results(tries)
    for row in written["cat_results"]:
        stored, opened = json.loads(row["result"]), results[row["try_id"]].to_json()
        assert {name: opened[name] for name in stored} == stored
    for row in written["cat_notes"]:
        assert history.notes(row["test_id"], [row["topic"]]) == {row["topic"]: json.loads(row["note"])}
    (row,) = written["cat_alerts"]
    alert = history.alerts([row["test_id"]], row["audience"])[row["test_id"]]
    assert (alert.status, alert.differences, alert.message_id) == ("Failed", 1, "<first@example.com>")
    assert [(each.who, each.reason, each.up_to) for each in history.acceptances([""]).values()] == [
        ("ann", "Known.", 1)
    ]


def test_its_tests_go_on_with_their_notes_and_their_acceptance(history, folder, written, sqlite, cli):
    days = ", ".join(f"('2025-01-{day:02}', 'eu', 5, 0)" for day in range(1, 31))
    columns = "day date, region text, n integer, added integer"
    sqlite.execute(f"create table stored_days ({columns})", f"insert into stored_days values {days}")
    _, output = cli("run", folder / "daily.cat.yaml")
    sqlite.execute("drop table stored_days")
    assert "added was added" in output and "Accepted until 2999-01-01" in output, output
    assert "damaged" not in output and " 0 errors" in output, output
    assert {test.id for test in history.tests([""])} == {row["id"] for row in written["cat_tests"]}
    assert len(history.tries()) == len(written["cat_tries"]) + len(written["cat_tests"])


@only_of("e395620")
@pytest.mark.parametrize(("verdict", "told"), [("Failed", []), ("Error", ["worse"])])
def test_its_alert_is_not_sent_again_unless_there_is_news(verdict, told, history, written):
    """The failure has an offence that the alert could not list, and a size that it had not counted."""
    (row,) = written["cat_alerts"]
    alert = history.alerts([row["test_id"]], row["audience"])[row["test_id"]]
    audience = Audience(row["audience"], alert.tested_at, timedelta(days=99_999))

    def changes(size):
        offences = [Offence(cause="rows that break the rule", size=size)] * (verdict == "Failed")
        result = Result(verdict=verdict, test_id=row["test_id"], offences=offences)
        return [news.change for news in audience.news_among([result], history)]

    assert changes(80) == changes(159) == told
    assert changes(160) == ["worse"]


@only_of("a64940c")
def test_its_offences_and_its_accepted_rows_still_count(history, folder, written, sqlite, cli, tmp_path):
    (row,) = written["cat_alerts"]
    alert = history.alerts([row["test_id"]], row["audience"])[row["test_id"]]
    (acceptance,) = history.acceptances([""]).values()
    assert alert.sizes == acceptance.sizes == {"rows that should not exist": 1}
    assert alert.open_days == ("2025-01-29",)
    swapped = (folder / "daily.cat.yaml").read_text(encoding="utf-8").replace("Žluť", "Modř")
    (path := tmp_path / "daily.cat.yaml").write_text(swapped, encoding="utf-8")
    _, output = cli("run", path)
    assert "but not for 1 new row" in output, output


@only_of("a64940c")
def test_its_rule_that_was_not_checked_is_still_known_as_one(history):
    results = history.results([each.id for each in history.tries()]).values()
    assert [each.summary for each in results if each.was_not_checked] == ["Not checked: It is signed."] * 2
