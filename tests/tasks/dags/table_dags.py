from contextlib import suppress
from datetime import UTC, datetime, timedelta

from airflow import DAG

from cat_airflow import CatNotifier, CatSuiteOperator, CatTableOperator, CatTaskGroup

retried = {"retries": 1, "retry_delay": timedelta(0)}
with DAG("tables", start_date=datetime(2025, 1, 15, tzinfo=UTC), schedule="@once", default_args=retried) as dag:
    CatTableOperator(
        task_id="failed",
        conn_id="shop",
        table="orders",
        where="day <= '{{ ds }}'",
        checks=[{"not_null": ["id", "totl"]}, {"between": {"total": [10, None], "day": [None, "{{ ds }}"]}}],
        on_failure_callback=CatNotifier(to="tables@example.com"),
    )
    CatTableOperator(task_id="erred", conn_id="shop", table="orders", checks=[{"not_null": ["id", "totl"]}])
    CatTableOperator(
        task_id="of_its_day",
        conn_id="shop",
        table="orders",
        severity="warn",
        checks=[{"volume": {"by": "day"}}, {"volume": {"by": "day"}, "time_zone": "America/Lima"}],
    )
    CatTableOperator(task_id="several", conn_id="shop", table="*ers", except_="cust*", checks=[{"not_null": "*_id"}])
    CatTaskGroup("schema", path="suites/patterns.cat.yaml", digest=CatNotifier(to="patterns@example.com"))
    CatSuiteOperator(task_id="whole", path="suites/tables.cat.yaml", exclude_tags="strict")
    CatSuiteOperator(task_id="reported", path="suites/reported.cat.yaml")
    CatTaskGroup(
        "group",
        path="suites/tables.cat.yaml",
        name_pattern="fact_orders:",
        digest=CatNotifier(to="tables-digest@example.com"),
    )

with suppress(ImportError):  # The tests on Airflow 2 do without the provider.
    from airflow.providers.openlineage.utils.selective_enable import enable_lineage

    enable_lineage(dag)
