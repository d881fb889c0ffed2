from contextlib import suppress
from datetime import UTC, datetime

from airflow import DAG

from cat_airflow import CatTestOperator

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

with suppress(ImportError):  # The tests on Airflow 2 do without the provider.
    from airflow.providers.openlineage.utils.selective_enable import enable_lineage

    enable_lineage(dag)
