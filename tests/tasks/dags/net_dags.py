from datetime import UTC, datetime, timedelta

from airflow import DAG

from cat_airflow import CatPartitionedTest, CatSuiteOperator, CatTaskGroup, CatTestOperator

ONCE = {"start_date": datetime(2025, 1, 15, tzinfo=UTC), "schedule": "@once"}
EVERY_KIND = "suites/every_kind.cat.yaml"
PASSES = {"expectation": "set is not empty", "conn_id": "sqlite", "query": "select 1"}

with DAG("net_group", **ONCE, params={"way": "group"}):
    CatTaskGroup("suite", path=EVERY_KIND)

with DAG("net_operator", **ONCE, params={"way": "operator"}):
    CatSuiteOperator(task_id="suite", path=EVERY_KIND)

with DAG("net_filtered", **ONCE, params={"way": "filtered"}):
    CatTaskGroup("suite", path=EVERY_KIND, name_pattern="plain") >> CatTestOperator(task_id="after", **PASSES)

with DAG("net_nothing", **ONCE, params={"way": "nothing"}):
    CatTaskGroup("suite", path=EVERY_KIND, name_pattern="no such test")

with DAG("net_cut_short", **ONCE, default_args={"retries": 1, "retry_delay": timedelta(0)}):
    CUT = {"path": "suites/cut_short.cat.yaml"}
    CatSuiteOperator(task_id="slow", **CUT, exclude_tags="broken", execution_timeout=timedelta(seconds=45), retries=0)
    CatSuiteOperator(task_id="retried", **CUT, exclude_tags="slow")

with DAG("net_hidden", **ONCE, default_args={"mask_columns": "word"}):
    PLANTED = "{{ 'MARK' ~ 'ER' }}"
    EMPTY = {"expectation": "set is empty", "conn_id": "postgres"}
    CatTestOperator(task_id="bound", query="select %(a)s::text as word", parameters={"a": PLANTED}, **EMPTY)
    CatTestOperator.partial(task_id="mapped", **EMPTY).expand(query=[f"select '{PLANTED}' as word"])
    CatTaskGroup("suite", path="suites/hidden_rows.cat.yaml")
    CatPartitionedTest(
        "split",
        partitions=2,
        expectation="sets match",
        conn_id="postgres",
        query="select 1 as id",
        second_query="select 1",
        key="id",
        hook_params={"options": "-c search_path=" + "MARK" + "ER"},
    )
