"""Tasks that are run by hand, a night at a time, with no Airflow running."""

import json
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace
from unittest.mock import patch

from airflow import DAG

from cat_airflow import CatPartitionedTest, CatTestOperator
from cat_airflow.spec.errors import CatTestError
from cat_airflow.tasks.compat import AirflowFailException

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


class Run:
    """One night's run of a DAG, whose tasks hand on their XCom as JSON."""

    def __init__(self, dag, number):
        self.dag, self.number, self.xcom, self.states = dag, number, {}, {}

    def execute(self, task, index=-1):
        """Runs a task, and its callbacks if it fails. Returns what it returned."""

        def push(key, value):
            self.xcom[task.task_id, key, index] = json.loads(json.dumps(value))

        run = SimpleNamespace(run_type="manual", dag_id=self.dag.dag_id, run_id=f"night {self.number}")
        ti = SimpleNamespace(**vars(run), task_id=task.task_id, map_index=index, try_number=1, max_tries=0)
        ti.xcom_push = push
        ti.xcom_pull = lambda task_ids, key, map_indexes: self.xcom.get((task_ids, key, map_indexes))
        context = {"ti": ti, "task": task, "dag_run": run, "dag": self.dag, "run_id": run.run_id}
        context["logical_date"] = START + timedelta(self.number)
        self.states[task.task_id, index] = "failed"

        def states(_, task_id):
            return lambda at: self.states.get((task_id, at))

        with patch("cat_airflow.tasks.upstream.instance_states", states):
            try:
                push("return_value", task.execute(context))
                self.states[task.task_id, index] = "success"
            except (AirflowFailException, CatTestError) as error:
                callbacks = task.on_failure_callback or []
                for callback in callbacks if isinstance(callbacks, list) else [callbacks]:
                    callback({**context, "exception": error})
        return self.xcom.get((task.task_id, "return_value", index))

    def fan_out(self, listing):
        """Runs the task that lists shares, and then a task for each."""
        (mapped,) = [task for task in listing.downstream_list if hasattr(task, "partial_kwargs")]
        own = {name: mapped.partial_kwargs.get(name) for name in ("job", "on_failure_callback")}
        for index, share in enumerate(self.execute(listing) or ()):
            self.execute(
                mapped.operator_class(task_id=mapped.task_id, share=share, dag=self._spare_dag(), **own), index
            )

    def _spare_dag(self):
        return DAG(self.dag.dag_id, start_date=START, schedule=None)


def night_in_ranges(number, **arguments):
    """Runs each task of a partitioned test, and returns its result."""
    with DAG("changes", start_date=START, schedule=None) as dag:
        group = CatPartitionedTest("t", conn_id="sqlite", **arguments)
    run = Run(dag, number)
    run.fan_out(group.plan)
    run.execute(group.verdict)
    return group.verdict.result
