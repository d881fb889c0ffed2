from datetime import UTC, datetime

from airflow import DAG

from cat_airflow import CatPartitionedTest, CatReconciliation, CatTaskGroup, CatTestOperator

ONCE = {"start_date": datetime(2025, 1, 15, tzinfo=UTC), "schedule": "@once"}
COPY = {
    "first_conn_id": "postgres",
    "second_conn_id": "postgres",
    "first_schema": "rerun",
    "second_schema": "rerun_copy",
    "output": "results/{{ dag.dag_id }}.json",
}

with DAG("rerun_load", **ONCE):
    load = CatTestOperator(task_id="load", expectation="set is not empty", conn_id="postgres", query="table rerun.load")
    load >> CatReconciliation("copy", tables="whole", **COPY)
    load >> CatTaskGroup("suite", path="suites/rerun.cat.yaml")

with DAG("rerun_killed", **ONCE):
    CatReconciliation("copy", tables=["whole", "split"], overrides={"split": {"partitions": 2}}, **COPY)
    CatPartitionedTest(
        "large",
        partitions=2,
        expectation="sets match",
        conn_id="postgres",
        query="select id from rerun.split",
        second_query="select id from rerun.split where id > 1",
        key="id",
        allowed_differences=1,
    )

with DAG("rerun_verdict", **ONCE):
    CatPartitionedTest(
        "large",
        partitions=2,
        expectation="sets match",
        conn_id="postgres",
        query="select id from rerun.split",
        second_query="select id from rerun_copy.mended",
        key="id",
    )
