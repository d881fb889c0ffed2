import os
from datetime import UTC, datetime, timedelta
from pathlib import Path

from airflow import DAG

from cat_airflow import CatPartitionedTest, CatTestOperator

ONCE = {"start_date": datetime(2025, 1, 15, tzinfo=UTC), "schedule": "@once"}
RETRY = {"retries": 1, "retry_delay": timedelta(0)}
SLOW = {
    "expectation": "sets match",
    "first_conn_id": "postgres",
    "first_query": "select 1 from pg_sleep(900) as slow_{{ dag.dag_id }}",
    "second_conn_id": "mysql",
    "second_query": "select sum(seq % 7) from seq_1_to_1000000000000 as slow_{{ dag.dag_id }}",
}


def keep_exception(context):
    error, chain = context["exception"], []
    while error:
        chain.append(f"{type(error).__name__}: {error}")
        error = error.__cause__ or error.__context__
    Path(os.environ["AIRFLOW_HOME"], f"{context['ti'].task_id}.exception").write_text("\n".join(chain))


defaults = {"conn_id": "shop", "expectation": "set is empty", "on_failure_callback": keep_exception}
with DAG("verdicts", **ONCE, default_args={**defaults, **RETRY}):
    CatTestOperator(task_id="passed", sql="select 1 where false")
    CatTestOperator(task_id="failed", query="select id, status from orders where id = 105")
    CatTestOperator(task_id="error", query="select * from nowhere")
    warned = CatTestOperator(task_id="warned", query="select 1", severity="warn")
    warned >> CatTestOperator(task_id="warned_error", query="select * from nowhere", severity="warn", retries=0)
    CatTestOperator(task_id="hidden_rows", query="table private", maximum_errors_logged=0)
    CatTestOperator(task_id="hidden_error", query="select word::int from private", maximum_errors_logged=0, retries=0)
    CatTestOperator(
        task_id="secret", conn_id="with_password", query="select reverse('llec-eno-naht-regnol-si-taht-drowssap-a')"
    )

with DAG("templates", **ONCE, params={"status": "paid", "count": 2, "source": "shop"}):
    COUNT = {"expectation": "set row count", "conn_id": "{{ params.source }}"}
    CatTestOperator(task_id="file", query="sql/of_the_day.sql", expected_row_count="{{ params.count }}", **COUNT)
    CatTestOperator(
        task_id="parameters",
        query="select 1 from orders where day = %(day)s",
        parameters={"day": "{{ ds }}"},
        expected_row_count=3,
        **COUNT,
    )
    CatTestOperator(task_id="bad_count", query="select 1", expected_row_count="{{ params.status }}", **COUNT)
    CatTestOperator.partial(task_id="mapped", expectation="set is not empty", conn_id="shop").expand(
        query=["select '{{ ds }}'", "select 1 where false"]
    )

with DAG("timed_out", **ONCE):
    CatTestOperator(task_id="slow", execution_timeout=timedelta(seconds=15), **SLOW)

for dag_id in ("killed", "cleared"):
    with DAG(dag_id, **ONCE):
        CatTestOperator(task_id="slow", retry_delay=timedelta(0), **SLOW)

SPLIT = {
    "expectation": "sets match",
    "first_conn_id": "postgres",
    "second_conn_id": "mysql",
    "second_query": "select nullif(seq, 7), seq % 250 = 0 from seq_1_to_1000",
    "key": "id",
    "maximum_errors_logged": 3,
    "log_number_of_errors": True,
    "partitions": 3,
}
ROWS = "select nullif(i, 7) as id, 0 as v from generate_series(1, 1000) i where "
with DAG("partitions", **ONCE, default_args=RETRY):
    once = "1 / {{ 0 if ti.map_index == 1 and ti.try_number == 1 else 1 }} = 1"
    files = str(Path(os.environ["AIRFLOW_HOME"], "parts/flaky.csv"))
    CatPartitionedTest("flaky", first_query=ROWS + once, differences_path=files, minimum_rows=1000, **SPLIT)
    always = "1 / {{ 0 if ti.map_index == 1 else 1 }} = 1"
    CatPartitionedTest("broken", first_query=ROWS + always, **{**SPLIT, "allowed_differences": 99})

    load = CatTestOperator(task_id="load", expectation="set is empty", conn_id="postgres", query="select 1")
    load >> CatPartitionedTest("blocked", first_query=ROWS + "true", **SPLIT)

with DAG("across_workers", **ONCE, default_args=RETRY):
    held_up = "{{ '(select pg_advisory_xact_lock_shared(42)) is not null' if ti.map_index >= 0 else 'true' }}"
    CatPartitionedTest("split", first_query=ROWS + held_up, **{**SPLIT, "partitions": 4})

with DAG("log_view", **ONCE, default_args={"expectation": "sets match", "conn_id": "shop"}):
    CatTestOperator(
        task_id="hostile",
        query="values (1, '<b>bold</b>'), (2, '::gro' || 'up::x'), (3, '{' || '{ 7 * 7 }}'), (4, chr(27) || '[31mred')",
        second_query="select i, 'plain' from generate_series(1, 4) i",
        key=1,
        maximum_errors_logged=9,
    )
    wide = ", ".join(f"md5('{{0}}{at}') as column_{at}" for at in range(12))
    CatTestOperator(task_id="wide", query=f"select {wide.format('a')}", second_query=f"select {wide.format('b')}")
    CatTestOperator(
        task_id="tall",
        query="select i, 'a' as v from generate_series(1, 99) i order by 1",
        second_query="select i, 'b' as v from generate_series(1, 99) i order by 1",
        key=1,
        maximum_errors_logged=50,
    )
