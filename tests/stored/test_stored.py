"""What each release wrote from its shop.cat.yaml still opens, and that suite still means what it did."""

import asyncio
import json
from datetime import UTC, datetime
from importlib import import_module
from pathlib import Path

import pytest

from cat_airflow import Result, render, run_suite


@pytest.fixture(params=["4ab33ff", "e395620", "a64940c"])
def folder(request):
    return Path(__file__).with_name(request.param)


def stored(path):
    return json.loads(path.read_bytes())


@pytest.fixture(autouse=True)
def shop(sqlite, monkeypatch):
    monkeypatch.setenv("STORED_REGION", "eu")
    rows = {"stored_a": "(1, 'a', 's'), (2, 'b', 's'), (3, 'b', 's')", "stored_b": "(1, 'a', 's'), (2, 'x', 's')"}
    for name, values in rows.items():
        columns = "id integer primary key, v text, secret text"
        sqlite.execute(f"create table {name} ({columns})", f"insert into {name} values {values}")
    yield
    sqlite.execute(*(f"drop table {name}" for name in rows))


def with_the_keys_of(old, new):
    """A later release may add keys at any depth."""
    return {name: with_the_keys_of(old[name], new[name]) for name in old} if isinstance(old, dict) else new


def test_its_results_open_whole(folder):
    for result in [*stored(folder / "report.json")["results"], *map(stored, folder.glob("result.json"))]:
        opened = Result.from_json(result)
        assert with_the_keys_of(result, opened.to_json()) == result
        assert result["message"] in render(result)


def test_its_suite_gives_the_same_verdicts(folder):
    before = [
        (each["name"], each["verdict"], each["differences"]) for each in stored(folder / "report.json")["results"]
    ]
    assert [(each.name, each.verdict, each.differences) for each in run_suite(folder / "shop.cat.yaml")] == before


def test_its_task_ids_stay(folder):
    from airflow import DAG

    from cat_airflow import CatTaskGroup

    default_args = {"ignore_case": True, "mask_columns": "outer"}
    with DAG("stored", start_date=datetime(2025, 1, 1, tzinfo=UTC), default_args=default_args) as dag:
        CatTaskGroup("suite", path=folder / "shop.cat.yaml", deferrable=True, severity="warn")
    assert sorted(dag.task_ids) == stored(folder / "task_ids.json")


def test_its_deferred_trigger_runs(folder, monkeypatch):
    monkeypatch.chdir(folder)
    deferred = stored(folder / "deferred.json")
    module, _, name = deferred["classpath"].rpartition(".")
    trigger = getattr(import_module(module), name)(**deferred["kwargs"] | {"not_before": 0})
    event = asyncio.run(anext(trigger.run())).payload
    assert (event["result"]["verdict"], event["timed_out"]) == ("Passed", False), event
