"""Checks of frames inside of ordinary tasks."""

from datetime import UTC, datetime, timedelta

from airflow import DAG

from cat_airflow import CatNotifier, require, run_checks

try:
    from airflow.sdk import task
except ImportError:  # Airflow 2
    from airflow.decorators import task

alerts = {"on_failure_callback": CatNotifier(to="frames@example.com"), "retries": 1, "retry_delay": timedelta(0)}
with DAG("frames", start_date=datetime(2025, 1, 15, tzinfo=UTC), schedule="@once", default_args=alerts):

    @task
    def load(total):
        import pyarrow as pa

        frame = pa.table({"id": [1, 2], "total": [5, total]})
        require(
            run_checks(
                [{"unique": "id"}, {"holds": "date '{{ tested_day }}' > date '2020-01-01'", "name": "dated"}],
                data=frame,
                name="loaded",
            )
        )
        require(run_checks([{"not_null": "total"}], data=frame, name="priced", key="id"))
        return len(frame)

    load.override(task_id="good")(6)
    load.override(task_id="bad")(None)
