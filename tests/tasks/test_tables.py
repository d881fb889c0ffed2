"""CatTableOperator and CatSuiteOperator, in one run of one DAG."""

import json
from datetime import UTC, datetime

import pytest
from airflow import DAG

from cat_airflow import CatSuiteOperator, CatTableOperator
from tests.support import eventually


@pytest.fixture(scope="module")
def ran(airflow):
    assert airflow.run("tables") == "failed"
    return airflow


def stored(airflow, task_id):
    sql = "select key, value from xcom where dag_id = 'tables' and task_id = :task_id and key like 'cat_%'"
    ((key, value),) = airflow.query(sql, task_id=task_id)
    while not isinstance(value, list):
        value = json.loads(value if isinstance(value, str) else bytes(value))
    assert key == "cat_results"
    return value


def test_wrong_data_is_not_retried_and_an_error_is(ran):
    assert (ran.tries("tables", "failed"), ran.tries("tables", "erred")) == ([1], [2])
    results = stored(ran, "failed")
    assert [result["verdict"] for result in results] == ["Passed", "Error", "Failed", "Passed"]
    assert all(each["log_url"] and each["started_at"] and each["labels"]["suite"] == "orders" for each in results)
    log = ran.log("tables", "failed")
    assert "1 of 6 rows (16.7%) has total out of range.\n┌" in log and "│104 │7.45 " in log
    assert """select * from "orders"\nwhere (day <= '2025-01-15')""" in log
    assert "Did you mean 'total'?" in log
    (mail,) = eventually(lambda: [mail for mail in ran.mail if mail["To"] == "tables@example.com"])
    assert "has total out of range" in mail.get_body("plain").get_content()


def test_a_run_of_the_past_checks_the_day_before_it_was_due(ran):
    assert [result["message"][:10] for result in stored(ran, "of_its_day")] == ["2025-01-14", "2025-01-13"]


def test_a_suite_in_one_task_and_in_a_group(ran):
    states = ran.states("tables")
    (table,) = [task_id for task_id in states if task_id.startswith("group.fact_orders")]
    assert (states["whole"], states[table]) == ("success", "failed")
    assert [result["verdict"] for result in stored(ran, "whole")] == ["Passed", "Passed", "Failed"]
    assert [result["verdict"] for result in stored(ran, table)] == ["Passed", "Failed", "Failed"]
    (digest,) = eventually(lambda: [mail for mail in ran.mail if mail["To"] == "tables-digest@example.com"])
    assert "3 tests: 1 passed, 1 failed, 1 warning" in digest["Subject"]


def test_a_suite_in_one_task_writes_its_outputs(ran):
    report = json.loads((ran.home / "dags/suites/results/reported-2025-01-15.json").read_bytes())
    assert [result["verdict"] for result in report["results"]] == ["Passed", "Failed"]


@pytest.mark.airflow3
def test_lineage_has_an_assertion_for_each_check(ran):
    def inputs(job, event_type):
        events = map(json.loads, (ran.home / "lineage.jsonl").read_text().splitlines())
        return {
            table["name"].rpartition(".")[2]: [
                (each["assertion"], each.get("column"), each["success"])
                for each in table["inputFacets"].get("dataQualityAssertions", {}).get("assertions", [])
            ]
            for event in events
            if (event["job"]["name"], event["eventType"]) == (job, event_type)
            for table in event["inputs"]
        }

    assert eventually(lambda: inputs("tables.failed", "FAIL")) == {
        "orders": [("not null", "id", True), ("between", "total", False), ("between", "day", True)]
    }
    assert eventually(lambda: inputs("tables.whole", "COMPLETE")) == {
        "customers": [("set is not empty", None, True)],
        "fact_orders": [("references", "order_id", True), ("row count", None, False)],
        "orders": [],
    }


def test_parsing():
    defaults = {"conn_id": "dwh", "tolerance": 1, "severity": "warn"}
    with DAG("parsing", start_date=datetime(2025, 1, 1, tzinfo=UTC), schedule=None, default_args=defaults):
        with pytest.raises(ValueError, match=r"Task 'a': 'not_nul' is not a known check\. Did you mean 'Not null'\?"):
            CatTableOperator(task_id="a", table="t", checks=[{"not_nul": "id"}])
        first = CatTableOperator(task_id="b", file="t.csv", checks=[{"unique": "id"}])
        CatTableOperator(task_id="c", table=first.output, checks=[{"unique": "id"}])
        CatTableOperator.partial(task_id="d", checks=[{"unique": "id"}]).expand(table=["t", "u"])
        assert CatSuiteOperator(task_id="e", path="x", tolerance=2).defaults == {**defaults, "tolerance": 2}


def test_a_pattern_s_tables_are_listed_and_mapped(ran):
    assert [result["name"] for result in stored(ran, "several")] == ["orders: customer_id is not null"]
    mapped = "select rendered_map_index, state from task_instance where task_id like 'schema.%' and map_index > -1"
    assert dict(map(tuple, ran.query(mapped))) == {"customers": "success", "orders": "failed"}
    (mail,) = eventually(lambda: [mail for mail in ran.mail if mail["To"] == "patterns@example.com"])
    assert "orders: row count is as expected" in mail.get_body("plain").get_content()
