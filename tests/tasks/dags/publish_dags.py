"""Publishes whose outlets, lineage and timeouts only a real Airflow shows."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta

from airflow import DAG

from cat_airflow import CatPublishOperator
from cat_airflow.tasks.compat import Asset

retried = {"retries": 1, "retry_delay": timedelta(0), "conn_id": "postgres", "checks": [{"not_null": "n"}]}
with DAG("publishes", start_date=datetime(2025, 1, 15, tzinfo=UTC), schedule="@once", default_args=retried) as dag:
    for name, staged, more in (
        ("good", "good_load", {"where": "day = '{{ tested_day }}'"}),
        ("bad", "bad_load", {}),
        ("dry", "good_load", {"dry_run": True}),
        ("slow", "slow_load", {"execution_timeout": timedelta(seconds=15), "retries": 0}),
    ):
        CatPublishOperator(task_id=name, staged=staged, table=f"{name}_mart", outlets=[Asset(f"{name}_mart")], **more)

with suppress(ImportError):  # The tests on Airflow 2 do without the provider.
    from airflow.providers.openlineage.utils.selective_enable import enable_lineage

    enable_lineage(dag)
