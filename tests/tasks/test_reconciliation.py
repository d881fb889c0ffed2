import json
from datetime import UTC, datetime

import pytest
from airflow import DAG

from cat_airflow import CatReconciliation
from tests.support import engines, eventually

BETWEEN = {"first_conn_id": "old", "second_conn_id": "old"}


@pytest.fixture
def dag():
    with DAG("parsing", start_date=datetime(2025, 1, 1, tzinfo=UTC), schedule=None) as dag:
        yield dag


def test_a_mistake_fails_the_parse(dag):
    with pytest.raises(ValueError, match="Task group 'copy': overrides: t: 'kye' is not a known key"):
        CatReconciliation("copy", overrides={"t": {"kye": "id"}}, **BETWEEN)


@pytest.mark.slow
def test_2000_tables_fit_into_airflow_s_limit(dag, tmp_path, connect):
    database = engines.Sqlite(tmp_path / "many.db")
    database.execute("begin", *(f"create table t{at} (id integer primary key)" for at in range(2000)), "commit")
    connect("old", **database.fields)
    CatReconciliation("copy", **BETWEEN, **{"except": "t0"})
    shares = dag.get_task("copy.tables").execute({})
    assert len(shares) <= 1024
    assert sorted(table for share in shares for table in share["keys"]) == sorted(f"t{at}" for at in range(1, 2000))


def test_a_task_for_each_table_and_one_summary(airflow, postgres, mysql):
    def report(path="results/reconcile.json"):
        return {result["name"]: result for result in json.loads((airflow.home / "dags" / path).read_text())["results"]}

    postgres.execute("create schema reconciled")
    for engine, schema, value in ((postgres, "reconciled.", 0), (mysql, "", 1)):
        for name, rows in (("r_large", "(1, 0), (50, 0), (99, 0)"), ("r_small", f"(1, {value}), (9, {value})")):
            engine.execute(
                f"create table {schema}{name} (id integer primary key, v integer)",
                f"insert into {schema}{name} values {rows}",
            )
    assert airflow.run("reconcile") == "failed"
    assert {task.label: task.state for task in airflow.tasks("reconcile") if task.task_id == "copy.table"} == {
        "r_large below 50": "success",
        "r_large from 50": "success",
        "r_small": "failed",
    }
    assert "│ <  │    │1    │! 0 │" in airflow.log("reconcile", "copy.table")
    assert [(each["verdict"], each["first_rows"]) for each in report().values()] == [("Passed", 3), ("Failed", 1)]
    assert report("suites/results/reconciled.json")["one table / r_large"]["verdict"] == "Passed"
    (mail,) = [mail for mail in airflow.mail if mail["To"] == "reconciled@example.com"]
    assert "2 tests: 1 passed, 1 failed" in mail["Subject"]

    mysql.execute("update r_small set v = 0")
    # What clearing the table's task, with those after it, does
    cleared = "dag_id = 'reconcile' and (rendered_map_index = 'r_small' or task_id = 'copy.summary')"
    airflow.metadata.execute(
        f"update task_instance set state = null where {cleared}",
        "update dag_run set state = 'queued' where dag_id = 'reconcile'",
    )
    assert airflow.finish("reconcile") == "success"
    assert airflow.tries("reconcile", "copy.table") == [1, 1, 2]
    eventually(lambda: report()["copy / r_small"]["verdict"] == "Passed")
