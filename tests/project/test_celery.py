import shutil
import subprocess
from contextlib import closing

import pytest

from demo.stack import free_port
from tests.support import engines, eventually, unavailable
from tests.support.airflow import running_airflow


@pytest.fixture
def redis_url(tmp_path):
    if not shutil.which("redis-server"):
        unavailable("Needs redis-server on PATH.")
    port = free_port()
    command = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.DEVNULL) as server:
        yield f"redis://127.0.0.1:{port}/0"
        server.terminate()


@pytest.fixture
def history():
    database = engines.Postgres()
    database.create()
    yield database
    database.drop()


@pytest.mark.slow
def test_partitions_survive_the_loss_of_a_worker(tmp_path, postgres, mysql, redis_url, history):
    settings = {
        "CORE__EXECUTOR": "CeleryExecutor",
        "CELERY__BROKER_URL": redis_url,
        "CELERY__RESULT_BACKEND": redis_url,
        "SCHEDULER__TASK_INSTANCE_HEARTBEAT_TIMEOUT": "30",
    }
    connections = {"postgres": postgres.fields, "mysql": mysql.fields, "cat_history": history.fields}
    with running_airflow(tmp_path / "airflow", connections, **settings) as airflow:
        for name in ("lost", "kept"):
            options = [f"--celery-hostname={name}", f"--pid={tmp_path / name}.pid", "--concurrency=1"]
            airflow.start(name, "celery", "worker", "--skip-serve-logs", *options)
        with closing(postgres.connect()) as holder:
            holder.execute("select pg_advisory_lock(42)")  # Each range waits for this.
            airflow.begin("across_workers")
            eventually(lambda: len(postgres.running("pg_advisory_xact_lock_shared")) == 2, 300)
            airflow.kill("lost")
        assert airflow.finish("across_workers") == "failed"

        assert sorted(airflow.tries("across_workers", "split.range")) == [1, 1, 1, 2]
        result = airflow.result("across_workers", "split.verdict")
        assert (result["verdict"], result["differences"], result["totals"]["equal"]) == ("Failed", 4, 996)
        assert history.execute("select task_id, status from cat_tries") == [("split.verdict", "Failed")]
