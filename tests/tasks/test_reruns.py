"""A cleared task keeps its XCom until it starts again. If it never does, nothing may pass on that."""

import json

import pytest

from cat_airflow.spec.errors import NO_RESULT


@pytest.fixture(scope="module", autouse=True)
def tables(postgres):
    postgres.execute("create schema rerun", "create schema rerun_copy")
    for name in ("rerun.load", "rerun.whole", "rerun.split", "rerun_copy.whole", "rerun_copy.split"):
        postgres.execute(f"create table {name} (id integer primary key)", f"insert into {name} values (1), (50), (99)")
    postgres.execute("create table rerun_copy.mended as select * from rerun.split where id < 99")
    yield
    postgres.execute("drop schema rerun, rerun_copy cascade")


def test_a_rerun_whose_load_fails_passes_nothing(airflow, postgres):
    assert airflow.run("rerun_load") == "success"
    report = airflow.home / "dags/suites/results/rerun.json"
    report.unlink()

    postgres.execute("delete from rerun.load")
    assert airflow.start("clear", "tasks", "clear", "--yes", "rerun_load").wait() == 0

    assert airflow.finish("rerun_load") == "failed"
    assert airflow.states("rerun_load")["copy.summary"] == "failed"
    assert "Nothing was planned" in airflow.log("rerun_load", "copy.summary")
    assert "success" not in airflow.states("rerun_load").values()
    assert not report.exists()


def test_a_cleared_task_that_died_in_the_queue_has_no_result(airflow):
    assert airflow.run("rerun_killed") == "success"

    tasks = "update task_instance set state = {} where dag_id = 'rerun_killed' and {}"
    airflow.metadata.execute(
        tasks.format("'failed'", "map_index in (0, 2)"),
        tasks.format("null, try_number = 0", "task_id in ('copy.summary', 'large.verdict')"),
        "update dag_run set state = 'queued' where dag_id = 'rerun_killed'",
    )

    assert airflow.finish("rerun_killed") == "failed"
    assert f"Keys below 50: {NO_RESULT}" in airflow.result("rerun_killed", "large.verdict")["message"]
    results = json.loads((airflow.home / "dags/results/rerun_killed.json").read_text())["results"]
    assert {each["name"]: each["verdict"] for each in results} == {"copy / split": "Error", "copy / whole": "Error"}
    assert all(NO_RESULT in each["message"] for each in results)


def test_a_cleared_verdict_tests_again(airflow, postgres):
    assert airflow.run("rerun_verdict") == "failed"
    before = airflow.result("rerun_verdict", "large.verdict")
    assert before["differences"] == 1

    postgres.execute("insert into rerun_copy.mended values (99)")
    assert airflow.start("clear_verdict", "tasks", "clear", "--yes", "-t", "verdict", "rerun_verdict").wait() == 0

    assert airflow.finish("rerun_verdict") == "success"
    after = airflow.result("rerun_verdict", "large.verdict")
    assert (after["verdict"], after["first_rows"], after["started_at"] > before["started_at"]) == ("Passed", 3, True)
    assert airflow.tries("rerun_verdict", "large.range") == [1, 1]
