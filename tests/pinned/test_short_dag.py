"""A short DAG on a real Airflow. ``make test-pinned`` runs it under the pins of each version."""

import json
from urllib.request import ProxyHandler, Request, build_opener

import pytest

from demo.stack import AIRFLOW_3
from tests.support import ROOT, eventually, receivers
from tests.support.airflow import running_airflow

pytestmark = pytest.mark.pinned

PASSWORD = "plumtree-4711"
VARIABLE = "suite.variable_cd0e8f8e"


@pytest.fixture(scope="module")
def airflow(tmp_path_factory, postgres, mysql, sqlite, duckdb):
    """The DAG's run is over. Its sensor had to wait in the triggerer."""
    postgres.execute(
        "create table arrivals (id integer)",
        "create table orders (id integer, status text, day date)",
        "insert into orders values (1, 'open', '2025-01-13'), (2, 'paid', '2025-01-14')",
    )
    variables = {"SHORT_PASSWORD": PASSWORD, "SHORT_DATABASE": postgres.database, "SHORT_STATUS": "paid"}
    with (
        receivers.mail_server() as (smtp, mail),
        receivers.webhook() as (slack, posts),
        pytest.MonkeyPatch.context() as patch,
    ):
        for name, value in variables.items():
            patch.setenv(name, value)
        connections = {engine.name: engine.fields for engine in (postgres, mysql, sqlite, duckdb)}
        connections |= {"smtp_default": smtp, "slack": slack}
        home = tmp_path_factory.mktemp("airflow")
        with running_airflow(home, connections, [ROOT / "tests/pinned/dags"]) as airflow:
            airflow.mail, airflow.posts = mail, posts
            airflow.begin("short")
            airflow.wait_for("short", "arrives", "deferred")
            postgres.execute("insert into arrivals values (1)")
            eventually(
                lambda: airflow.processes["triggerer"].poll() or airflow.states("short")["arrives"] != "deferred",
                120,
                0.5,
            )
            assert airflow.processes["triggerer"].poll() is None, (home / "triggerer.log").read_text()
            airflow.finish("short")
            yield airflow


def test_each_task_ends_as_it_should(airflow):
    expected = dict.fromkeys(["arrives", "table", "embedded", VARIABLE], "success") | {"differs": "failed"}
    assert airflow.states("short") == expected, airflow.log("short")


def test_a_failure_shows_its_rows_in_the_log_and_in_the_alerts(airflow):
    assert airflow.result("short", "differs")["verdict"] == "Failed"
    assert "│! paid " in airflow.log("short", "differs")
    (mail,), (post,) = eventually(lambda: airflow.mail, 20), eventually(lambda: airflow.posts, 20)
    assert "! paid" in mail.get_body("plain").get_content() and "! paid" in json.dumps(post)


def test_the_password_of_a_connection_string_is_kept_nowhere(airflow):
    assert airflow.result("short", VARIABLE)["verdict"] == "Passed"
    assert PASSWORD not in airflow.log("short") + airflow.everything_stored()


@pytest.mark.skipif(not AIRFLOW_3, reason="Airflow 2 has no results page.")
def test_the_results_page(airflow):
    def get(path, **headers):
        with build_opener(ProxyHandler({})).open(
            Request(f"{airflow.url}/{path}", headers=headers), timeout=60
        ) as reply:
            return reply.read().decode()

    signed_in = {"Authorization": f"Bearer {json.loads(get('auth/token'))['access_token']}"}
    tests = json.loads(get("cat/api/tests", **signed_in))["tests"]
    assert [test["verdict"] for test in tests] == ["Failed", *["Passed"] * 6]
    run = tests[0]["run_id"].replace("+", "%2B")
    for view in ("", f"run?dag=short&run={run}", f"task?dag=short&run={run}&task=differs"):
        assert "The sets do NOT match" in get(f"cat/{view}", **signed_in)
    assert "paid" in get("cat/test?dag=short&task=differs&name=differs", **signed_in)
