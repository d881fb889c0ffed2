"""A sensor, then a YAML suite. `Refunds are known` finds a fault that demo/warehouse.sql plants."""

from datetime import UTC, datetime

from airflow import DAG

from cat_airflow import CatNotifier, CatTaskGroup, CatTestSensor

with DAG("shop_suite", start_date=datetime(2025, 1, 15, tzinfo=UTC), schedule="@once"):
    arrived = CatTestSensor(
        task_id="arrived",
        conn_id="warehouse",
        query="select 1 from fact_orders where day = '{{ tested_day }}'",
        poke_interval=10,
        timeout=600,
    )
    quality = CatTaskGroup(group_id="quality", path="suites/shop.cat.yaml", digest=CatNotifier(to="data@example.com"))
    arrived >> quality
