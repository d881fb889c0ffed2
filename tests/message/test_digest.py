"""What a digest takes from the fields of its results."""

import sqlite3
from contextlib import closing
from unittest.mock import Mock

from cat_airflow import CatNotifier, Result, run_suite
from cat_airflow.message import digest
from cat_airflow.message.alerts import News


def test_the_origins_are_found_once_for_all_channels(monkeypatch):
    monkeypatch.setattr(digest, "origins_of", spy := Mock(wraps=digest.origins_of))
    results = [Result(verdict="Failed", tables=["a"]), Result(verdict="Failed", tables=["b"], depends_on=["a"])]
    heard = []
    CatNotifier(also=[lambda context: heard.append(context["cat_subject"])] * 2).send_digest({}, results, "all")
    assert [each.partition(".")[0] for each in heard] == ["all: a fails, and 1 table after it"] * 2
    assert spy.call_count == 1


def test_words_alone_make_no_note():
    result = Result(verdict="Failed", message="Not checked: a column's name.", warnings=["It has a primary key."])
    other = Result(verdict="Failed")
    assert digest.Digests([Result.from_json(result.to_json()), other], "all").of([News(other)]).notes == []


def test_a_lost_key_and_a_skipped_rule_are_notes_also_if_an_earlier_release_stored_them(connect, tmp_path):
    for name, key in (("old", "primary key"), ("new", "")):
        connect(name, conn_type="sqlite", host=str(tmp_path / name))
        with closing(sqlite3.connect(tmp_path / name)) as database:
            database.executescript(f"create table t (id integer {key}); insert into t values (1)")
    (suite := tmp_path / "suite.cat.yaml").write_text(
        "Reconcile: [{Name: r, First data source: old, Second data source: new}]\n"
        "Tables: [{Table: t, Data source: old, Checks: [Not checked: It is signed]}]"
    )
    results, other = run_suite(suite), Result(verdict="Failed")
    stored = [result.model_dump(mode="json", exclude={"was_not_checked", "lost_key"}) for result in results]
    assert list(map(Result.from_json, stored)) == results
    assert sorted(digest.Digests([*results, other], "all").of([News(other)]).notes) == [
        "r / t: The first table has a primary key on (id), and the second has none there.",
        "t: Not checked: It is signed.",
    ]
