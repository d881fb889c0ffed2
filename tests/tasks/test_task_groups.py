import json
import re
from itertools import pairwise
from xml.etree import ElementTree

import pytest


def short(task_id):
    return re.sub(r"_[0-9a-f]{8}\b", "", task_id).removeprefix("suite.")


def states(airflow, dag_id):
    return {short(task_id): state for task_id, state in airflow.states(dag_id).items()}


@pytest.fixture(scope="module")
def ordered(airflow):
    assert airflow.run("suite_ordered") == "failed"
    return airflow


def test_a_failure_fails_the_run_and_skips_no_test(ordered):
    found = states(ordered, "suite_ordered")
    assert [found[f"night.{name}"] for name in ("first", "second", "third")] == ["failed", "success", "success"]
    assert (found["suite-report"], found["publish"]) == ("success", "upstream_failed")


def test_wait_order_and_threads(ordered):
    runs = ordered.query(
        "select task_id, start_date, end_date from task_instance"
        " where dag_id = 'suite_ordered' and operator like 'CatTest%' and end_date > start_date order by start_date"
    )
    night = [short(task_id) for task_id, *_ in runs if ".night." in task_id]
    assert night == ["night.arrived", "night.first", "night.second", "night.third"]
    tests = [run for run in runs if "arrived" not in run.task_id]
    assert len(tests) == 4
    assert all(early.end_date <= late.start_date for early, late in pairwise(tests))


def test_one_digest_and_the_output(ordered):
    (mail,) = [mail for mail in ordered.mail if mail["To"] == "digest@example.com"]
    assert mail["Subject"] == "suite_ordered.suite: 5 tests: 3 passed, 1 failed, 1 error"
    assert len([post for post in ordered.posts if post["text"] == mail["Subject"]]) == 1
    written = json.loads((ordered.home / "dags/suites/results/suite_ordered.json").read_text())
    assert {result["name"]: result["verdict"] for result in written["results"] if result["verdict"] != "Passed"} == {
        "Night / first": "Failed",
        "Day / refused": "Error",
    }


def test_a_connection_string_s_password_is_stored_nowhere(ordered):
    everything = ordered.everything_stored() + ordered.log("suite_ordered")
    assert "Access denied for user 'nobody'" in everything
    assert "typed-in-the-file" not in everything
    assert "from;the" not in everything


def test_a_green_suite_lets_the_next_task_run_and_sends_nothing(airflow):
    assert airflow.run("suite_green") == "success"
    assert set(airflow.states("suite_green").values()) == {"success"}
    assert "green@example.com" not in [mail["To"] for mail in airflow.mail]


def test_no_test_runs_after_a_failed_load(airflow):
    assert airflow.run("suite_blocked") == "failed"
    assert list(airflow.results("suite_blocked")) == [("load", -1)]
    assert "success" not in airflow.states("suite_blocked").values()


def test_tests_from_rows_are_mapped_and_labelled(airflow):
    assert airflow.run("suite_listed") == "failed"
    labelled = {task.label: task.state for task in airflow.tasks("suite_listed") if task.label}
    assert labelled == {
        "Some orders are paid": "success",
        "Some orders are lost": "failed",
        "from a table": "success",
        "below 104": "success",
        "from 104": "success",
    }
    report = ElementTree.parse(airflow.home / "dags/suites/results/listed.xml").getroot()
    assert (report.get("tests"), report.get("failures"), report.get("errors")) == ("4", "1", "0")


@pytest.fixture(scope="module")
def audited(airflow):
    airflow.begin("suite_undated")
    assert airflow.run("suite_audited") == "failed"
    return airflow


def test_a_group_emits_once_and_only_when_all_of_it_passed(audited):
    table = "asset_event" if audited.query("select to_regclass('asset_event')")[0][0] else "dataset_event"
    own = f"{table} where source_dag_id = 'suite_audited'"
    events = audited.query(f"select source_task_id, cast(extra as json) from {own} order by 1")
    passed = {"verdict": "Passed", "warned": 0, "differences": 0}
    assert [tuple(event) for event in events] == [
        ("green.suite-outlets", {**passed, "tests": 7, "first_rows": 11, "second_rows": 8}),
        ("single.suite-outlets", {**passed, "tests": 1, "first_rows": 2, "second_rows": 2}),
    ]
    found = states(audited, "suite_audited")
    assert (found["mixed.d"], found["mixed.other.red"]) == ("success", "failed")


def test_listed_tests_get_their_hook_parameters_without_xcom(audited):
    found = states(audited, "suite_audited")
    assert found["green.each_database[0]"] == found["green.each_database[1]"] == "success"
    assert "literal-in-hook-params" not in audited.everything_stored()


@pytest.mark.airflow3
def test_a_run_without_a_logical_date_is_told_what_to_write(audited):
    audited.finish("suite_undated")
    assert audited.states("suite_undated") == {"dated": "failed", "advised": "success"}
    assert "this run has no logical date" in audited.log("suite_undated", "dated")
