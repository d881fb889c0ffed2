"""The history that e395620 wrote in two runs of daily.cat.yaml opens whole, and is carried on."""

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

FOLDER = Path(__file__).with_name("e395620")
ROWS = json.loads((FOLDER / "history.json").read_bytes())


@pytest.fixture(params=["sqlite", "postgres", "mysql"])
def history(request, tmp_path, connect):
    is_a_file = request.param == "sqlite"
    database = engines.Sqlite(tmp_path / "history.db") if is_a_file else type(request.getfixturevalue(request.param))()
    database.create()
    database.script(FOLDER / f"history.{database.name}.sql")
    with closing(database.connect()) as connection:
        for table, rows in ROWS.items():
            marks = ", ".join(["?" if is_a_file else "%s"] * len(rows[0]))
            connection.cursor().executemany(f"insert into {table} values ({marks})", [(*row.values(),) for row in rows])
    connect("cat_history", **database.fields)
    yield require_history()
    database.drop()


def test_it_opens_whole(history):
    assert {test.id for test in history.tests([""])} == {row["id"] for row in ROWS["cat_tests"]}
    tries = {each.id: (each.status, each.summary) for each in history.tries()}
    assert tries == {row["id"]: (row["status"], row["summary"]) for row in ROWS["cat_tries"]}
    results = history.results(tries)
    for row in ROWS["cat_results"]:
        written, opened = json.loads(row["result"]), Result.from_json(results[row["try_id"]]).to_json()
        assert {name: opened[name] for name in written} == written
    for row in ROWS["cat_notes"]:
        assert history.notes(row["test_id"], [row["topic"]]) == {row["topic"]: json.loads(row["note"])}
    (row,) = ROWS["cat_alerts"]
    alert = history.alerts([row["test_id"]], row["audience"])[row["test_id"]]
    assert (alert.status, alert.differences, alert.message_id) == ("Failed", 1, "<first@example.com>")
    assert [(each.who, each.reason, each.up_to) for each in history.acceptances([""]).values()] == [
        ("ann", "Known.", 1)
    ]


def test_its_tests_go_on_with_their_notes_and_their_acceptance(history, sqlite, cli):
    days = ", ".join(f"('2025-01-{day:02}', 'eu', 5, 0)" for day in range(1, 31))
    columns = "day date, region text, n integer, added integer"
    sqlite.execute(f"create table stored_days ({columns})", f"insert into stored_days values {days}")
    _, output = cli("run", FOLDER / "daily.cat.yaml")
    sqlite.execute("drop table stored_days")
    assert "added was added" in output and "Accepted until 2999-01-01" in output, output
    assert "damaged" not in output and " 0 errors" in output, output
    assert {test.id for test in history.tests([""])} == {row["id"] for row in ROWS["cat_tests"]}
    assert len(history.tries()) == len(ROWS["cat_tries"]) + len(ROWS["cat_tests"])


@pytest.mark.parametrize(("verdict", "told"), [("Failed", []), ("Error", ["worse"])])
def test_its_alert_is_not_sent_again_unless_there_is_news(verdict, told, history):
    """The failure has an offence that the alert could not list, and a size that it had not counted."""
    (row,) = ROWS["cat_alerts"]
    alert = history.alerts([row["test_id"]], row["audience"])[row["test_id"]]
    audience = Audience(row["audience"], alert.tested_at, timedelta(days=99_999))

    def changes(size):
        offences = [Offence(cause="rows that break the rule", size=size)] * (verdict == "Failed")
        result = Result(verdict=verdict, test_id=row["test_id"], offences=offences)
        return [news.change for news in audience.news_among([result], history)]

    assert changes(80) == changes(159) == told
    assert changes(160) == ["worse"]
