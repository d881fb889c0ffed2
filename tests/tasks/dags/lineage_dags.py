from contextlib import suppress
from datetime import UTC, datetime, timedelta

from airflow import DAG

from cat_airflow import CatNotifier, CatTaskGroup, CatTestOperator

with DAG("lineage", start_date=datetime(2025, 1, 15, tzinfo=UTC), schedule="@once") as dag:
    CatTestOperator(
        task_id="failed",
        expectation="sets match",
        first_conn_id="shop",
        first_query="select id from orders",
        second_conn_id="warehouse",
        second_query="select order_id from fact_orders",
    )
    CatTestOperator(task_id="passed", expectation="set is empty", conn_id="duckdb", query="select * from anchor")

with DAG("withheld", start_date=datetime(2025, 1, 15, tzinfo=UTC), schedule="@once") as withheld:
    CatTaskGroup(
        "suite",
        path="suites/withheld.cat.yaml",
        digest=CatNotifier(to="withheld-digest@example.com", slack_webhook_conn_id="slack"),
        on_failure_callback=CatNotifier(to="withheld@example.com", slack_webhook_conn_id="slack"),
        retries=1,
        retry_delay=timedelta(0),
    )

with suppress(ImportError):  # The tests on Airflow 2 do without the provider.
    from airflow.providers.openlineage.utils.selective_enable import enable_lineage

    enable_lineage(dag)
    enable_lineage(withheld)
