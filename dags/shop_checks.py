"""Tests as operators. `orders_copied` and `payments` find the faults that demo/warehouse.sql plants."""

from datetime import UTC, datetime

from airflow import DAG

from cat_airflow import CatNotifier, CatPartitionedTest, CatTableOperator, CatTestOperator

with DAG("shop_checks", start_date=datetime(2025, 1, 15, tzinfo=UTC), schedule="@once"):
    CatTestOperator(
        task_id="orders_copied",
        expectation="sets match",
        first_conn_id="shop",
        first_query="select id, day, status, total from orders order by id",
        second_conn_id="warehouse",
        second_query="sql/fact_orders.sql",
        key="id",
        maximum_errors_logged=10,
        on_failure_callback=CatNotifier(to="on-call@example.com"),
    )

    CatTestOperator(
        task_id="orders_of_the_day",
        expectation="set row count",
        conn_id="shop",
        query="select id from orders where day = '{{ tested_day }}'",
        expected_row_count="1..1000",
    )

    CatTableOperator(task_id="payments", conn_id="warehouse", table="payments", checks=[{"watch": {"by": "day"}}])

    CatPartitionedTest(
        group_id="customers_copied",
        partitions=2,
        expectation="sets match",
        first_conn_id="shop",
        first_query="select id, name, country from customers",
        second_conn_id="warehouse",
        second_query="select customer_id, name, country from dim_customer",
        key="id",
    )
