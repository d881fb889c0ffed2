import pytest

from tests.support import eventually


@pytest.mark.parametrize(
    ("mode", "waiting"), [("poke", "running"), ("reschedule", "up_for_reschedule"), ("deferrable", "deferred")]
)
def test_each_mode(airflow, postgres, mode, waiting):
    dag_id = f"sensor_{mode}"
    airflow.begin(dag_id)
    airflow.wait_for(dag_id, "arrives", waiting)
    eventually(lambda: "Not yet." in airflow.log(dag_id, "arrives"), 120)
    postgres.execute(f"insert into arrivals values ('{dag_id}')")
    airflow.finish(dag_id)

    assert airflow.states(dag_id) == {"arrives": "success", "soft": "skipped", "broken": "failed", "replica": "failed"}
    assert airflow.result(dag_id, "arrives")["verdict"] == "Passed"
    assert airflow.result(dag_id, "broken")["verdict"] == "Error"
    assert "Not yet." not in airflow.log(dag_id, "broken")
    assert airflow.tries(dag_id, "replica") == [1]
    log = airflow.log(dag_id, "replica")
    assert "AirflowSensorTimeout" in log
    assert "│    │ >  │! old │" in log


def test_a_sensor_that_passes_at_once_outlives_the_late_end_of_its_first_process(airflow):
    assert airflow.run("sensor_ready") == "success"
    assert airflow.result("sensor_ready", "ready")["verdict"] == "Passed"


def test_a_slow_poke_holds_up_no_other_trigger(airflow, postgres):
    airflow.begin("sensor_slow")
    eventually(lambda: postgres.running("slow_poke"), 240)
    postgres.execute("insert into arrivals values ('quick')")
    airflow.wait_for("sensor_slow", "quick", "success")

    airflow.wait_for("sensor_slow", "overdue", "failed")
    assert "ran past its timeout" in airflow.result("sensor_slow", "overdue")["message"]
    assert not postgres.running("overdue_poke")

    airflow.metadata.execute("update task_instance set state = 'failed' where task_id = 'slow' and state = 'deferred'")
    eventually(lambda: not postgres.running("slow_poke"))


def test_what_the_last_release_deferred_still_runs(airflow):
    assert airflow.run("sensor_upgraded") == "success"
    assert airflow.result("sensor_upgraded", "deferred")["verdict"] == "Passed"
    assert airflow.result("sensor_upgraded", "fired")["only_warns"]
    assert "│    │ >  │! old │" in airflow.log("sensor_upgraded", "fired")
