from datetime import UTC, datetime

from airflow import DAG

from cat_airflow import CatNotifier, CatTaskGroup, CatTestOperator
from cat_airflow.tasks.compat import Asset

ONCE = {"start_date": datetime(2025, 1, 15, tzinfo=UTC), "schedule": "@once"}
PASSES = {"expectation": "set is not empty", "conn_id": "sqlite", "query": "select 1"}

with DAG("suite_ordered", **ONCE, default_args={"do_xcom_push": False}):
    group = CatTaskGroup(
        "suite",
        path="suites/ordered.cat.yaml",
        connections={"lake": "duckdb"},
        poke_interval=1,
        digest=CatNotifier(to="digest@example.com", slack_webhook_conn_id="slack"),
    )
    group >> CatTestOperator(task_id="publish", **PASSES)

with DAG("suite_green", **ONCE):
    group = CatTaskGroup(
        "suite",
        path="suites/ordered.cat.yaml",
        connections={"lake": "duckdb"},
        exclude_tags="red",
        digest=CatNotifier(to="green@example.com"),
    )
    group >> CatTestOperator(task_id="publish", **PASSES)

with DAG("suite_blocked", **ONCE):
    group = CatTaskGroup("suite", path="suites/ordered.cat.yaml", connections={"lake": "duckdb"})
    CatTestOperator(task_id="load", **{**PASSES, "expectation": "set is empty"}) >> group

with DAG("suite_listed", **ONCE):
    CatTaskGroup("suite", path="suites/listed.cat.yaml")

with DAG("alerts", **ONCE, default_args={"expectation": "set is empty", "conn_id": "postgres"}):
    BOTH = CatNotifier(to="{{ ti.task_id }}@example.com", slack_webhook_conn_id="slack")
    CatTestOperator(
        task_id="failed",
        expectation="sets match",
        query="select 1 as id, '<!channel><b>```' as v",
        second_query="select 1, 'x'",
        on_failure_callback=BOTH,
    )
    CatTestOperator(task_id="error", query="select * from nowhere", on_failure_callback=BOTH)
    CatTestOperator(task_id="warned", query="select 1", severity="warn", on_success_callback=BOTH)
    CatTestOperator(task_id="passed", query="select 1 where false", severity="warn", on_success_callback=BOTH)
    CatTestOperator(
        task_id="undelivered",
        query="select 1",
        on_failure_callback=CatNotifier(to="x@example.com", smtp_conn_id="dead_smtp", slack_webhook_conn_id="slack"),
    )

with DAG("suite_audited", **ONCE):
    AUDITED = {"path": "suites/audited.cat.yaml"}
    CatTaskGroup("green", **AUDITED, exclude_tags="red", deferrable=True, outlets=[Asset("green")])
    CatTaskGroup(
        "single", **AUDITED, name_pattern="[d]", exclude_tags="file", default_args={"outlets": [Asset("single")]}
    )
    CatTaskGroup("mixed", **AUDITED, name_pattern="d]", exclude_tags="file", outlets=[Asset("mixed")])

with DAG("suite_undated", schedule=[Asset("green")], start_date=ONCE["start_date"]):
    CatTestOperator(task_id="dated", **{**PASSES, "query": "select '{{ ds }}'"})
    CatTestOperator(task_id="advised", **{**PASSES, "query": "select '{{ dag_run.run_after | ds }}'"})
