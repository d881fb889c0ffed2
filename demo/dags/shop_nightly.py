"""A week of runs on the data of demo/nightly.py, so that the results page has a past to show."""

import os
from datetime import UTC, datetime, timedelta

from airflow import DAG

from cat_airflow import CatTableOperator, CatTestOperator

TODAY = datetime.fromisoformat(os.environ["DEMO_TODAY"]).replace(tzinfo=UTC)
OF_THE_DAY = "day = '{{ tested_day }}'"

with DAG(
    "shop_nightly",
    start_date=TODAY - timedelta(days=6),
    schedule="@daily",
    catchup=True,
    tags=["nightly"],
    default_args={"conn_id": "nightly", "owner": "data-platform", "maximum_errors_logged": 5},
):
    CatTestOperator(
        task_id="orders_loaded",
        doc_md="Revenue reports read fact_orders, so it must hold every order of the day, to the cent.",
        expectation="sets match",
        first_query=f"select id, day, customer_id, status, total from orders where {OF_THE_DAY} order by id",
        second_query=f"select id, day, customer_id, status, total from fact_orders where {OF_THE_DAY} order by id",
        key="id",
        log_number_of_errors=True,
    )
    CatTestOperator(
        task_id="nobody_paid_twice",
        owner="finance",
        expectation="set is empty",
        query=f"select order_id, count(*) as payments from payments where {OF_THE_DAY} group by 1 having count(*) > 1",
    )
    CatTestOperator(
        task_id="orders_have_an_email",
        doc_md="Orders by phone have none until the new form is live.",
        owner="crm",
        expectation="set is empty",
        query="select id, day, customer_id, email from orders where email is null and day <= '{{ tested_day }}'",
        accepted_until=(TODAY + timedelta(days=14)).date(),
    )
    CatTableOperator(
        task_id="orders",
        table="orders",
        where=OF_THE_DAY,
        key="id",
        checks=[{"row_count": "100..1000"}, {"not_null": "email", "allowed_differences": "2%", "warn_above": 1}],
    )
    CatTableOperator(task_id="visits", table="visits", checks=[{"watch": {"by": "day"}}])
