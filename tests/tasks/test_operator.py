import pytest

from tests.support import eventually


@pytest.fixture(scope="module")
def verdicts(airflow):
    assert airflow.run("verdicts") == "failed"
    return airflow


@pytest.mark.parametrize(
    ("task_id", "state", "tries", "verdict", "logged"),
    [
        ("passed", "success", 1, "Passed", "Passed: passed. The set is empty. Rows: 0. Time: "),
        ("failed", "failed", 1, "Failed", "│105 │open   │"),
        ("error", "failed", 2, "Error", "the first query, on connection 'shop': UndefinedTable"),
        ("warned", "success", 1, "Failed", "No row was expected, but exactly 1 row exists."),
        ("warned_error", "failed", 1, "Error", "UndefinedTable"),
    ],
)
def test_what_a_verdict_does_to_its_task(verdicts, task_id, state, tries, verdict, logged):
    assert verdicts.states("verdicts")[task_id] == state
    assert verdicts.tries("verdicts", task_id) == [tries]
    result = verdicts.result("verdicts", task_id)
    assert (result["format"], result["verdict"]) == (1, verdict)
    assert logged in verdicts.log("verdicts", task_id)


def exception_of(airflow, task_id):
    path = airflow.home / f"{task_id}.exception"
    return eventually(lambda: path.exists() and path.read_text())


def test_a_plain_callback_gets_the_message(verdicts):
    message = verdicts.result("verdicts", "failed")["message"]
    assert exception_of(verdicts, "failed") == f"AirflowFailException: {message}"


@pytest.mark.parametrize(("task_id", "verdict"), [("hidden_rows", "Failed"), ("hidden_error", "Error")])
def test_limit_0_leaves_no_value_anywhere(verdicts, task_id, verdict):
    assert verdicts.result("verdicts", task_id)["verdict"] == verdict
    for text in (verdicts.log("verdicts", task_id), exception_of(verdicts, task_id), verdicts.everything_stored()):
        assert text
        assert "MARKER" not in text


def test_a_secret_in_the_data_is_masked_before_it_is_cut(verdicts):
    assert verdicts.result("verdicts", "secret")["sample"]["rows"][0]["cells"] == ["***"]
    assert "a-password" not in verdicts.log("verdicts", "secret")


def test_templates_and_mapping(airflow):
    airflow.run("templates")
    assert airflow.states("templates") == {
        **dict.fromkeys(["file", "parameters", "mapped[0]"], "success"),
        **dict.fromkeys(["bad_count", "mapped[1]"], "failed"),
    }
    assert "where day = '2025-01-15' and status = 'paid'" in airflow.log("templates", "file")
    assert "expected_row_count: 'paid' is not a count" in airflow.result("templates", "bad_count")["message"]


@pytest.mark.parametrize("dag_id", ["timed_out", "killed", "cleared"])
def test_an_ended_task_leaves_no_query(airflow, postgres, mysql, dag_id):
    def queries():
        return {(engine.name, each) for engine in (postgres, mysql) for each in engine.running(f"slow_{dag_id}")}

    def end_task():
        airflow.metadata.execute(f"update task_instance set state = 'failed' where dag_id = '{dag_id}'")

    airflow.begin(dag_id)
    started = eventually(lambda: len(found := queries()) == 2 and found, 240)
    if dag_id == "killed":
        end_task()
    elif dag_id == "cleared":
        assert airflow.start("clear", "tasks", "clear", "--yes", dag_id).wait() == 0
    # Airflow tells the task at its next heartbeat. From then on, the time is ours.
    eventually(lambda: len(queries() & started) < 2, 90)
    eventually(lambda: not queries() & started, 5)
    if dag_id == "cleared":
        eventually(lambda: len(queries()) == 2, 240)
        end_task()
        eventually(lambda: not queries(), 90)
    assert airflow.finish(dag_id) == "failed"
    if dag_id == "timed_out":
        assert "interrupted by AirflowTaskTimeout" in airflow.result(dag_id, "slow")["message"]


def test_partitions_end_in_one_verdict(airflow):
    (airflow.home / "parts").mkdir()
    (airflow.home / "parts/flaky.part-0003.csv").write_text("From a run with four ranges")
    assert airflow.run("partitions") == "failed"
    assert sorted(file.name for file in airflow.home.glob("parts/*")) == [f"flaky.part-000{at}.csv" for at in range(3)]
    assert "Too few rows" not in airflow.log("partitions", "flaky.range")
    assert airflow.tries("partitions", "flaky.range") == [1, 2, 1]
    flaky = airflow.result("partitions", "flaky.verdict")
    assert flaky["message"].startswith("The sets do NOT match. 4 differences found.")
    assert (flaky["first_rows"], flaky["totals"]["equal"], len(flaky["sample"]["rows"])) == (1000, 996, 6)

    assert airflow.states("partitions")["broken.verdict"] == "failed"
    assert airflow.result("partitions", "broken.verdict")["verdict"] == "Error"
    assert airflow.states("partitions")["blocked.verdict"] == "upstream_failed"
