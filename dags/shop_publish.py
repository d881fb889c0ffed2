"""A bad night never reaches the mart. demo/shop.sql has staged a payout without an amount."""

from datetime import UTC, datetime

from airflow import DAG

from cat_airflow import CatPublishOperator, CatTableOperator

with DAG("shop_publish", start_date=datetime(2025, 1, 15, tzinfo=UTC), schedule="@once"):
    publish = CatPublishOperator(
        task_id="publish_payouts",
        conn_id="shop",
        staged="staged_payouts",
        table="mart_payouts",
        where="day = '{{ tested_day }}'",
        checks=[{"not_null": "amount"}, {"unique": "id"}],
    )
    what_readers_see = CatTableOperator(
        task_id="what_readers_see",
        conn_id="shop",
        table="mart_payouts",
        checks=[{"not_null": "amount", "name": "the mart is still clean"}],
        trigger_rule="all_done",
    )
    publish >> what_readers_see
