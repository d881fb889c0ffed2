"""One suite with every kind of test, through each of the four ways to run it."""

import json

import pytest

from cat_airflow import run_suite

#: What says when, where and how a test ran. All else is the same whichever way it does.
CIRCUMSTANCES = {"seconds", "cost", "started_at", "tested_at", "log_url", "dag_id", "run_id", "test_id"}


@pytest.fixture(scope="module")
def net(airflow, postgres):
    postgres.execute("""
        create schema net_old; create schema net_new; create table cut_short_results (name text);
        create table net_old.a (id, v, secret) as values (1, 'a', 'MARKER'), (2, 'b', 'MARKER'), (9, 'c', 'MARKER');
        create table net_new.a (id, v, secret) as values (1, 'a', 'MARKER'), (9, 'x', 'other');
        alter table net_old.a add primary key (id); create table net_old.lost (n int);
        create table net_old.same as select 1 n; create table net_new.same as select 1 n
    """)
    for name in ("group", "operator", "filtered", "nothing", "cut_short", "hidden"):
        airflow.begin(f"net_{name}")
    return airflow


def report(airflow, name):
    return json.loads((airflow.home / "net" / f"{name}.json").read_bytes())


def comparable(results):
    return {each["name"]: {name: each[name] for name in each.keys() - CIRCUMSTANCES} for each in results}


def test_four_ways_give_the_same_results(net, cli, monkeypatch):
    path = net.home / "dags/suites/every_kind.cat.yaml"
    monkeypatch.setenv("NET_OUTPUTS", str(net.home / "net"))
    expected = comparable(result.to_json() for result in run_suite(path))
    assert {name: result["verdict"] for name, result in expected.items()} == {
        **dict.fromkeys(["Orders / ready", "Orders / plain", "id 2", "net_new.a: id is not null"], "Passed"),
        **dict.fromkeys(["Orders / red", "id 1", "split", "listed", "copy / a", "copy / lost"], "Failed"),
        **dict.fromkeys(["net_new.a: v has an accepted value", "net_new.a: row count is as expected"], "Failed"),
        "copy / same": "Passed",
        "broken": "Error",
        "unset": "Error",
    }
    assert cli("run", path, "--var", "params.way=command")[0] == 1
    assert (net.finish("net_operator"), net.finish("net_group")) == ("failed", "failed")
    for way in ("command", "operator", "group"):
        assert comparable(report(net, way)["results"]) == expected, way
    labels = expected["copy / same"]["labels"]
    assert (labels["owner"], labels["description"]) == ("night shift", "The move.")


def test_a_filter_that_takes_a_plain_test_leaves_the_lists_beside_it_in_peace(net):
    assert net.finish("net_filtered") == "success"
    assert net.states("net_filtered")["after"] == "success"
    assert [each["name"] for each in report(net, "filtered")["results"]] == ["Orders / ready", "Orders / plain"]


def test_a_filter_that_takes_nothing_from_any_list_fails_the_run(net):
    assert net.finish("net_nothing") == "failed"
    assert "The filter selects no test" in net.log("net_nothing")


def test_a_suite_that_is_cut_short_keeps_its_results_and_a_retry_stores_no_row_twice(net, postgres):
    assert net.finish("net_cut_short") == "failed"
    written = report(net, "slow")
    assert (written["run"]["interrupted"], [each["name"] for each in written["results"]]) == (True, ["quick"])
    its_results = "dag_id = 'net_cut_short' and task_id = 'slow' and key = 'cat_results'"
    ((value,),) = net.query(f"select value from xcom where {its_results}")
    stored = str(bytes(value) if isinstance(value, memoryview) else value)  # Airflow 2 stores bytes.
    assert ("The set is empty." in stored, "interrupted by AirflowTaskTimeout" in stored) == (True, True)
    assert net.tries("net_cut_short", "retried") == [2]
    assert sorted(postgres.execute("table cut_short_results")) == [("broken",), ("quick",)]


def test_a_masked_parameter_a_masked_row_and_hook_parameters_are_stored_nowhere(net):
    assert net.finish("net_hidden") == "failed"
    verdicts = {result["name"]: result["verdict"] for result in net.results("net_hidden").values()}
    assert verdicts.items() >= {"bound": "Failed", "mapped": "Failed", "row ***": "Failed", "split": "Passed"}.items()
    assert "MARKER" not in net.everything_stored() + net.log("net_hidden")
