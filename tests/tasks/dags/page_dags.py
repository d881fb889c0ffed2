"""Three days of tests. On the last, most go wrong, each in its own way."""

import os
import signal
from datetime import UTC, datetime

from airflow import DAG

from cat_airflow import CatReconciliation, CatTestOperator
from cat_airflow.tasks.compat import AirflowSkipException, BaseOperator


def on_the_last_day(act):
    return lambda context: context["ds"] == "2025-01-03" and act()


def skip():
    raise AirflowSkipException


class OwnTest(CatTestOperator):
    pass


class Several(BaseOperator):
    """Their order changes from day to day."""

    def execute(self, context):
        day = context["logical_date"].day
        results = [
            {"format": 1, "name": "steady", "verdict": "Passed", "measurements": {"age_in_hours": day * 1.5}},
            {"format": 1, "name": "mended", "verdict": "Passed" if day == 3 else "Failed"},
        ]
        context["ti"].xcom_push(key="cat_results", value=results[:: (-1) ** day])


DAYS = {"start_date": datetime(2025, 1, 1, tzinfo=UTC), "end_date": datetime(2025, 1, 3, tzinfo=UTC)}
PASSES = {"expectation": "set is not empty", "conn_id": "shop", "query": "select 1"}
WIDE = ", ".join(f"md5('{at}') as column_{at}" for at in range(9))

with DAG("page", **DAYS, schedule="@daily", catchup=True, tags=["nightly"]):
    CatTestOperator(
        task_id="worsening",
        doc_md="Totals are <i>exact</i>.",
        owner="finance",
        expectation="sets match",
        conn_id="shop",
        first_query=f"select i as id, 'fine' as note, {WIDE} from generate_series(1, 5) i order by 1",
        second_query=f"select i, case when i < {{{{ logical_date.day }}}} then '<img src=x>' else 'fine' end, {WIDE}"
        " from generate_series(1, {{ 4 if ds == '2025-01-03' else 5 }}) i order by 1",
        key=1,
        maximum_errors_logged=9,
        log_number_of_errors=True,
    )
    CatTestOperator(task_id="accepted", **{**PASSES, "expectation": "set is empty"}, accepted_until="2999-01-01")
    CatTestOperator(task_id="skipped", pre_execute=on_the_last_day(skip), **PASSES)
    killed = OwnTest(
        task_id="killed", pre_execute=on_the_last_day(lambda: os.kill(os.getpid(), signal.SIGKILL)), **PASSES
    )
    killed >> Several(task_id="held_back")
    Several(task_id="several")

with DAG("page_tables", start_date=DAYS["start_date"], schedule="@once"):
    sides = {"first_conn_id": "postgres", "first_schema": "paged", "second_conn_id": "mysql"}
    CatReconciliation("copy", tables="p_*", overrides={"p_large": {"partitions": 2}}, **sides)
