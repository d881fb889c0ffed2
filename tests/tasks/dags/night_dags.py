"""Two weeks of nights. One failure lasts, grows, is accepted, grows again and is cured. Another only lasts."""

import os
import time
from datetime import UTC, datetime
from pathlib import Path

from airflow import DAG

from cat_airflow import CatNotifier, CatTestOperator

BAD_ROWS = [0, 0, 3, 3, 4, 7, 7, 7, 6, 9, 9, 9, 0, 0]


def use_the_history(context):
    """Only this DAG's tasks have it. The eighth night waits until the test has accepted the failure."""
    os.environ["AIRFLOW_CONN_CAT_HISTORY"] = os.environ["NIGHTS_HISTORY"]
    while context["ds"] == "2025-01-08" and not Path(os.environ["AIRFLOW_HOME"], "accepted").exists():
        time.sleep(0.2)


with DAG(
    "nights",
    start_date=datetime(2025, 1, 1, tzinfo=UTC),
    end_date=datetime(2025, 1, 14, tzinfo=UTC),
    schedule="@daily",
    catchup=True,
    max_active_runs=1,
    params={"bad_rows": BAD_ROWS},
    default_args={
        "conn_id": "postgres",
        "expectation": "set is empty",
        "pre_execute": use_the_history,
        "on_failure_callback": CatNotifier(to="nights@example.com", routes={"crm": CatNotifier(to="crm@example.com")}),
    },
):
    CatTestOperator(
        task_id="orders",
        task_display_name="Orders are whole",
        query="select generate_series(1, {{ params.bad_rows[logical_date.day - 1] }})",
        log_number_of_errors=True,
    )
    CatTestOperator(task_id="emails", owner="crm", query="select 1")
