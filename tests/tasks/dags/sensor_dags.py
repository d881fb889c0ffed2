import atexit
import json
import time
from datetime import UTC, datetime
from pathlib import Path

from airflow import DAG
from airflow.triggers.base import BaseTrigger

from cat_airflow import CatTestSensor
from cat_airflow.tasks.triggers import HANDOVER_SECONDS

ONCE = {"start_date": datetime(2025, 1, 15, tzinfo=UTC), "schedule": "@once"}
TIMEOUT = 10
MODES = {
    "poke": {"exponential_backoff": True, "max_wait": 3},
    "reschedule": {"mode": "reschedule", "poke_interval": HANDOVER_SECONDS},
    "deferrable": {"deferrable": True, "exponential_backoff": True, "max_wait": 3},
}

for mode, arguments in MODES.items():
    with DAG(f"sensor_{mode}", **ONCE, default_args={"conn_id": "postgres", "poke_interval": 2, **arguments}):
        CatTestSensor(task_id="arrives", query="select 1 from arrivals where mode = '{{ dag.dag_id }}'")
        CatTestSensor(task_id="soft", query="select 1 where false", soft_fail=True, timeout=TIMEOUT)
        CatTestSensor(task_id="broken", query="select * from nowhere", soft_fail=True)
        CatTestSensor(
            task_id="replica",
            expectation="sets match",
            query="select 'new' as v",
            second_query="select 'old' as v",
            timeout=TIMEOUT,
            retries=1,
        )

with DAG("sensor_slow", **ONCE, default_args={"conn_id": "postgres", "deferrable": True}):
    CatTestSensor(task_id="slow", query="select 1 from pg_sleep(900) as slow_poke")
    CatTestSensor(task_id="quick", query="select 1 from arrivals where mode = 'quick'", poke_interval=1)
    CatTestSensor(task_id="overdue", query="select 1 from pg_sleep(900) as overdue_poke", timeout=1)


class SlowWorker(CatTestSensor):
    """Its first process ends late enough to overlap a second one that starts at once."""

    def execute(self, context):
        atexit.register(time.sleep, 4)
        super().execute(context)

    def resume(self, context, event):
        time.sleep(8)
        super().resume(context, event)


with DAG("sensor_ready", **ONCE):
    SlowWorker(task_id="ready", conn_id="postgres", query="select 1", deferrable=True)

STORED = json.loads((Path(__file__).parent / "release-0.1.0/deferred.json").read_text(encoding="utf-8"))


class StoredTrigger(BaseTrigger):
    """Leaves in Airflow's database what release 0.1.0 left there."""

    def serialize(self):
        origin = STORED["kwargs"]["origin"]
        return STORED["trigger"], {
            **STORED["kwargs"],
            "origin": {**origin, "path": str(Path(__file__).parent / origin["path"])},
        }

    async def run(self):
        yield


class DeferredBefore(CatTestSensor):
    def execute(self, context):
        self.defer(trigger=StoredTrigger(), method_name=STORED["method_name"])


class FiredBefore(CatTestSensor):
    def execute(self, context):
        getattr(self, STORED["method_name"])(context, event=STORED["event"])


with DAG("sensor_upgraded", **ONCE, default_args={"conn_id": "sqlite", "query": "select 1"}):
    DeferredBefore(task_id="deferred")
    FiredBefore(task_id="fired", severity="warn")
