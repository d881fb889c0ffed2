"""One of each kind of task, by the names that the docs show."""

from datetime import UTC, datetime
from pathlib import Path

from airflow import DAG

from cat_airflow import CatNotifier, CatTableOperator, CatTaskGroup, CatTestOperator, CatTestSensor

with DAG("short", start_date=datetime(2025, 1, 15, tzinfo=UTC), schedule="@once"):
    CatTestSensor(
        task_id="arrives", conn_id="postgres", query="select 1 from arrivals", deferrable=True, poke_interval=1
    )
    CatTestOperator(
        task_id="differs",
        expectation="sets match",
        first_conn_id="mysql",
        first_query="select 1 as id, 'paid' as status",
        second_file=str(Path(__file__).parent / "copy.csv"),
        key="id",
        on_failure_callback=CatNotifier(to="team@example.com", slack_webhook_conn_id="slack"),
    )
    CatTableOperator(
        task_id="table",
        conn_id="postgres",
        table="orders",
        checks=[{"not_null": "id"}, {"pattern": {"status": "[a-z]+"}}, {"volume": {"by": "day", "days": 1}}],
    )
    CatTestOperator(task_id="embedded", expectation="set is empty", conn_id="duckdb", query="from anchor")
    CatTaskGroup("suite", path="short.cat.yaml")
