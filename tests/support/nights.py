"""Tasks that are run by hand, a night at a time, with no Airflow running."""

from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

from airflow import DAG

from cat_airflow import CatTestOperator

START = datetime(2025, 1, 1, tzinfo=UTC)


def task_of_night(number, operator, index=-1, **arguments):
    """A task and its context."""
    with DAG("changes", start_date=START, schedule=None) as dag:
        task = operator(task_id="t", conn_id="sqlite", **arguments)
    ti = SimpleNamespace(dag_id="changes", run_id=f"night {number}", task_id="t", map_index=index, try_number=1)
    ti.xcom_push = lambda **_: None
    run = SimpleNamespace(run_type="manual", dag_id=ti.dag_id, run_id=ti.run_id)
    context = {"ti": ti, "task": task, "dag_run": run, "logical_date": START + timedelta(number)}
    return task, context | {"dag": dag, "run_id": ti.run_id}


def night(number, operator=CatTestOperator, index=-1, **arguments):
    """Runs a task, and then its callback as Airflow would."""
    task, context = task_of_night(number, operator, index, **arguments)
    try:
        task.execute(context)
    except Exception as error:
        arguments["on_failure_callback"]({**context, "exception": error})
    return task
