"""Known and accepted rows against a plain model of sets of keys. CAT_TEST_ROUNDS makes it run longer."""

import json
import os
import random
import sqlite3
from collections import Counter
from contextlib import closing
from datetime import UTC, datetime, timedelta
from itertools import product

import pytest
import sqlalchemy as sa

from cat_airflow import CatTableOperator, CatTestOperator
from cat_airflow.history.connection import require_history
from cat_airflow.history.records import Place
from cat_airflow.history.schema import ROW_HASHES
from tests.support import engines
from tests.support.acceptances import accept
from tests.support.nights import START, night, night_in_ranges

ROUNDS = int(os.environ.get("CAT_TEST_ROUNDS", "1"))
#: As text they all differ, though some would be one number, or one word in another letter case.
KEYS = ["7", "007", "7.0", "a", "A", " a", "=1", "'x", "NULL", "b,c", "é", None]
KINDS = ["changed", "lost", "set is empty", "not null", "references"]
#: These take no file of known rows, and an acceptance covers their very rows all the same.
OTHER_KINDS = ["partitions", "lag", "references with lag", "references elsewhere", "count", "same rows", "no rows"]


class Data:
    """A table with one good row, and with an offending row for each key that it is given."""

    def __init__(self, path):
        self.path, self.nights = path, 0

    def run(self, kind, bad, **options):
        with closing(sqlite3.connect(self.path)) as database, database:
            database.executescript("drop table if exists t; create table t (id text, v integer, p integer)")
            database.executemany("insert into t values (?, ?, ?)", [("good", 1, 1), *((key, None, 2) for key in bad)])
        comparison = {"expectation": "sets match", "first_query": "select id, v from t"}
        operator, arguments = CatTestOperator, {"key": "id", **options}
        if kind == "changed":
            arguments |= comparison | {"second_query": "select id, 1 as v from t"}
        elif kind == "lost":
            arguments |= comparison | {"second_query": "select id, v from t where v = 1"}
        elif kind in ("partitions", "lag"):
            arguments |= comparison | {"second_query": "select id, 1 as v from t"}
            arguments |= {"allowed_lag": timedelta(milliseconds=10)} if kind == "lag" else {"partitions": 3}
        elif kind == "set is empty":
            arguments |= {"expectation": kind, "query": "select v, id from t where v is null"}
        else:
            references = {"columns": "p", "table": "t", "to": "v"}
            checks = {
                "count": {"count": {"breaking": {"not_null": "v"}, "is": "= 0"}},
                "no rows": {"no_rows": "select v, id from t where v is null"},
                "same rows": {"same_rows": {"query": "select * from t where v = 1"}},
                "per": {"measure": {"of": "count(v)", "between": [1, 1]}, "per": "id", "mask_columns": "id"},
                "references with lag": {"references": references, "allowed_lag": timedelta(milliseconds=10)},
                "references elsewhere": {"references": references | {"conn_id": "elsewhere"}},
                "not null": {"not_null": "v"},
                "unique": {"unique": "p"},
                "references": {"references": references},
            }
            operator, arguments = CatTableOperator, {"table": "t", "checks": [checks[kind] | arguments]}
        self.nights += 1
        if kind == "partitions":
            return night_in_ranges(self.nights, **arguments)
        (result,) = night(self.nights, operator, **arguments, on_failure_callback=lambda context: None).results
        return result


@pytest.fixture
def data(connect, tmp_path):
    connect("sqlite", conn_type="sqlite", host=str(tmp_path / "data.db"))
    connect("elsewhere", conn_type="sqlite", host=str(tmp_path / "data.db"))
    return Data(tmp_path / "data.db")


@pytest.fixture
def history(request, connect, tmp_path):
    server = getattr(request, "param", None)
    database = type(request.getfixturevalue(server))() if server else engines.Sqlite(tmp_path / "history.db")
    database.create()
    connect("cat_history", **database.fields)
    yield require_history()
    database.drop()


on_each_history = pytest.mark.parametrize("history", [None, "postgres", "mysql"], indirect=True)


def changed(keys, chance):
    """Some are mended, and perhaps others go bad."""
    return [key for key in keys if chance.random() < 0.7] + chance.choices(KEYS, k=chance.choice([0, 0, 1, 2]))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(ROUNDS))
def test_just_the_listed_rows_pass(seed, kind, data, tmp_path):
    chance = random.Random(f"{seed} {kind}")
    for turn in range(3):
        listed, path = chance.choices(KEYS, k=chance.randint(0, 8)), tmp_path / f"{turn}.csv"
        if kind != "references" and turn:
            path = path.with_suffix([".csv", ".parquet"][turn - 1])
            data.run(kind, listed, differences_path=str(path))
        else:
            path.write_text("note,ID\n" + "".join(f'x,"{key or ""}"\n' for key in listed), encoding="utf-8")
        bad, named = changed(listed, chance), Counter(filter(None, listed))
        result = data.run(kind, bad, known_rows=str(path))
        new, mended = (Counter(bad) - named).total(), (named - Counter(bad)).total()
        story = listed, bad, result.message
        assert (result.status, result.differences) == ("Failed" if new else "Passed", new), story
        assert f" {len(bad) - new} known row" in result.summary, story
        assert f", and {mended} w" in result.summary, story
        assert result.loosened_by == [f"Known rows: {path}"]


@pytest.mark.parametrize(
    ("kind", "history"),
    [(kind, None) for kind in [*KINDS, *OTHER_KINDS, "per"]]
    + [*product(["lost", "partitions"], ["postgres", "mysql"])],
    indirect=["history"],
)
@pytest.mark.parametrize("seed", range(ROUNDS))
def test_an_acceptance_covers_just_its_rows(seed, kind, data, history):
    chance, accepted, bad = random.Random(f"{seed} {kind}"), Counter(), KEYS[::2]
    for _ in range(8):
        bad = list(dict.fromkeys(bad)) if kind in ("same rows", "per") else bad  # These take twins for one.
        result = data.run(kind, bad)
        status = "Passed" if not bad else "Failed" if Counter(bad) - accepted else "Accepted"
        assert (result.status, result.differences) == (status, len(bad)), (accepted, bad, result.message)
        if status == "Passed":
            accepted = Counter()
        elif status == "Failed" and chance.random() < 0.7:
            accept(history, result)
            accepted = Counter(bad)
        bad = changed(bad, chance)


@pytest.mark.parametrize("kind", [*KINDS, *OTHER_KINDS, "unique"])
def test_a_new_row_leads_the_sample_though_an_old_one_was_mended(kind, data, history):
    accept(history, data.run(kind, ["a", "b", "c"]))
    result = data.run(kind, ["a", "b", "z"])
    assert result.status == "Failed"
    assert "z" in result.sample.rows[0].cells
    assert "but not for 1 new row." in result.message
    assert result.sizes["rows that were not accepted"] == 1
    assert result.row_hashes
    assert result.row_hashes[:16] not in json.dumps(result.to_json())


def test_a_masked_group_that_takes_the_place_of_another_fails(data, history):
    accept(history, data.run("per", ["a", "b"]))
    assert [data.run("per", bad).status for bad in (["a", "b"], ["a", "z"])] == ["Accepted", "Failed"]


@on_each_history
def test_the_hashes_of_key_ranges_are_bounded_and_pruned(history, monkeypatch):
    monkeypatch.setattr("cat_airflow.history.store.MOST_COUNTED", 2)
    place = Place("dag", "run", "task", -1, 1, START)
    for part in (0, 0, 1, 2):
        history.keep_range_rows("test", place, part, str(part) * 16)
    history.prune(START)
    assert history.take_range_rows("test", place._replace(run_id="another")) == {}
    assert history.take_range_rows("test", place) == {0: "0" * 16, 1: "1" * 16}
    history.keep_range_rows("test", place, 0, "0" * 16)
    history.prune(START + timedelta(1))
    assert not history.read(sa.select(ROW_HASHES))


@on_each_history
def test_the_history_keeps_hashes_only_while_they_are_needed(data, history):
    def held():
        return len(history.read(sa.select(ROW_HASHES)))

    data.run("lost", ["a"])
    accept(history, data.run("lost", ["b"]))
    assert held() == 2
    data.run("lost", [])
    assert held() == 0
    result = data.run("lost", ["b"])
    accept(history, result)
    history.prune(datetime.now(UTC))
    assert held() == 1
    history.forget(result.test_id)
    assert held() == 0


def test_a_new_twin_of_known_rows_fails(data, tmp_path):
    (path := tmp_path / "known.csv").write_text("id\na\nb\n")
    assert data.run("unique", ["a", "b"], known_rows=str(path)).passed
    assert data.run("unique", ["a", "b", "c"], known_rows=str(path)).differences == 1


def test_totals_tell_known_rows_from_equal_ones(data, tmp_path):
    (path := tmp_path / "known.csv").write_text("id\na\n")
    message = data.run("changed", ["a", "b"], known_rows=str(path), pushdown=True).message
    assert "Of these: 1 equal, 1 changed, 0 only in the first, 0 only in the second, 1 known." in message


@pytest.mark.parametrize(
    ("text", "options", "words"),
    [
        (None, {}, "There is no such file."),
        ("", {}, "Known rows, from file"),
        ("name\na\n", {}, "needs one column that is headed 'id'"),
        ("id\na\nb\nc\n", {}, "takes up to 2 rows"),
        ("id\na\n", {"allowed_lag": "1s"}, "does not go with Allowed lag"),
    ],
)
def test_what_cannot_be_made_right_is_an_error(text, options, words, data, tmp_path, monkeypatch):
    monkeypatch.setattr("cat_airflow.runtime.known_rows.MOST_COUNTED", 2)
    path = tmp_path / "known.csv"
    if text is not None:
        path.write_text(text)
    result = data.run("lost", [], known_rows=str(path), **options)
    assert result.verdict == "Error"
    assert words in result.message


def test_a_file_of_differences_with_a_masked_key_is_an_error(data, tmp_path):
    path = str(tmp_path / "known.csv")
    data.run("lost", ["a"], differences_path=path, mask_columns="id")
    assert "has a masked key" in data.run("lost", ["a"], known_rows=path).message
