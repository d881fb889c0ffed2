from datetime import UTC, datetime

from airflow import DAG

from cat_airflow import CatNotifier, CatReconciliation, CatTaskGroup

ONCE = {"start_date": datetime(2025, 1, 15, tzinfo=UTC), "schedule": "@once"}

with DAG("reconcile", **ONCE):
    CatReconciliation(
        "copy",
        first_conn_id="postgres",
        first_schema="reconciled",
        second_conn_id="mysql",
        tables="r_*",
        overrides={"r_large": {"partitions": 2}, "r_small": {"where": "id < {{ 3 + 4 }}"}},
        output="results/{{ dag.dag_id }}.json",
        digest=CatNotifier(to="reconciled@example.com"),
    )
    CatTaskGroup("suite", path="suites/reconciled.cat.yaml")
