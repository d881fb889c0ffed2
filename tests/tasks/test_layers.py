"""Every layer of defaults, crossed with every kind of test. No Airflow needs to run."""

import json
from datetime import UTC, datetime
from functools import partial
from itertools import combinations
from pathlib import Path

import pytest
from airflow import DAG

from cat_airflow import (
    CatPartitionedTest,
    CatReconciliation,
    CatSuiteOperator,
    CatTableOperator,
    CatTaskGroup,
    CatTestOperator,
    CatTestSensor,
)
from cat_airflow.loaders.loader import Settings
from cat_airflow.loaders.loading import load
from cat_airflow.loaders.open_suite import OpenSuite
from cat_airflow.loaders.selection import Selection
from cat_airflow.tasks.compat import TaskGroup
from cat_airflow.tasks.origin import compile_rendered, suite_of

MATCH = {"expectation": "sets match", "query": "select 1", "second_query": "select 1", "key": "id"}
TABLE = {"table": "t", "checks": [{"not_null": "id"}]}
IN_PYTHON = {
    "operator": lambda **own: CatTestOperator(task_id="t", **MATCH, **own),
    "sensor": lambda **own: CatTestSensor(task_id="t", **MATCH, **own),
    "partitions": lambda **own: CatPartitionedTest("t", partitions=2, **MATCH, **own),
    "table": lambda **own: CatTableOperator(task_id="t", **TABLE, **own),
    "reconciliation": lambda **own: CatReconciliation("t", **own),
}
IN_A_FILE = {
    "test": lambda own: {"Tests": [{"Name": "t", **MATCH, **own}]},
    "wait": lambda own: {"Tests": [{"Name": "t", "Wait": True, **MATCH, **own}]},
    "partitions": lambda own: {"Tests": [{"Name": "t", "Partitions": 2, **MATCH, **own}]},
    "metadata": lambda own: {
        "Queries": [{"Name": "one", "Data source": "sqlite", "Query": "select 1"}],
        "Tests": [{"Name": "t", "Metadata": "one", **MATCH, **own}],
    },
    "list": lambda own: {"Get list of tests from": [{"Data source": "sqlite", "Query": listing({**MATCH, **own})}]},
    "table": lambda own: {"Tables": [TABLE | own]},
    "reconciliation": lambda own: {"Reconcile": [{"Name": "t", **own}]},
}


def listing(properties):
    return "select 't' as name, " + ", ".join(f"'{value}' as \"{name}\"" for name, value in properties.items())


def options_of(layers, outer, inner, kind):
    """Two layers say where the data is, the outer one by the longer names. Each masks a column of its own name."""
    options = {layer: {"mask_columns": layer} for layer in layers}
    options[outer] |= {"conn_id": outer} if kind == "table" else {"first_conn_id": outer, "second_conn_id": outer}
    options[outer] |= {"severity": "warn", "maximum_errors_logged": 2}
    options[inner] |= {"conn_id": inner, "maximum_errors_logged": 3}
    return options


def compiled(task):
    """The test that a task would run."""
    if isinstance(task, CatSuiteOperator):
        (suite,) = load([Path(task.path)], Settings(defaults=task.defaults))
        return OpenSuite(suite).tests(Selection())[0]
    suite = OpenSuite(suite_of(task.origin))
    if isinstance(task, CatTestOperator | CatTestSensor):
        return compile_rendered(task.options, task.origin, suite.session)
    draft = task.job.draft if hasattr(task, "job") else getattr(task, "draft", None) or task.read_draft()
    return suite.compile(suite.expand(draft)[0])


def assert_nearest_wins(task, layers, inner):
    (test,) = compiled(task).parts
    test = getattr(test, "rules", test)
    assert set(test.provenance.sources) == {inner}, getattr(test, "error", "")
    assert (set(test.privacy.masks), test.privacy.maximum_errors_logged) == (set(layers), 3)
    assert test.policy.severity == "warn"


def nested(options, make):
    dag = DAG("layers", start_date=datetime(2025, 1, 1, tzinfo=UTC), default_args=options["dag"])
    with dag, TaskGroup("outer", default_args=options["outer"]), TaskGroup("inner", default_args=options["inner"]):
        make()
    return dag.tasks[0]


PYTHON_LAYERS = ["dag", "outer", "inner", "task", "own"]
FILE_LAYERS = ["dag", "outer", "inner", "task", "arguments", "defaults", "own"]


@pytest.mark.parametrize("kind", IN_PYTHON)
def test_in_python(kind):
    for outer, inner in combinations(PYTHON_LAYERS, 2):
        options = options_of(PYTHON_LAYERS, outer, inner, kind)
        task = nested(options, partial(IN_PYTHON[kind], default_args=options["task"], **options["own"]))
        assert_nearest_wins(task, PYTHON_LAYERS, inner)


@pytest.mark.parametrize("runner", [CatTaskGroup, CatSuiteOperator])
@pytest.mark.parametrize("kind", IN_A_FILE)
def test_in_a_file(kind, runner, suite, sqlite):
    for outer, inner in combinations(FILE_LAYERS, 2):
        options = options_of(FILE_LAYERS, outer, inner, kind)
        path = suite(json.dumps({"Defaults": options["defaults"], **IN_A_FILE[kind](options["own"])}))
        name = {"group_id" if runner is CatTaskGroup else "task_id": "suite"}
        task = nested(options, partial(runner, **name, path=path, default_args=options["task"], **options["arguments"]))
        assert_nearest_wins(task, FILE_LAYERS, inner)


@pytest.mark.parametrize(
    ("defaults", "own", "sources"),
    [
        ({"second_conn_id": "copy"}, {"conn_id": "own"}, ("own", "copy")),
        ({"conn_id": "both"}, {"first_conn_id": "own"}, ("own", "both")),
        ({"file": "a.csv"}, {"conn_id": "own"}, ("own", "own")),
        ({"first_conn_id": "a", "conn_id": "b"}, {"file": "own.csv"}, ("file own.csv", "b")),
        ({"first_conn_id": "a", "conn_id": "b"}, {"conn_id": "b"}, ("b", "b")),
        ({"sql": "select 2", "conn_id": "b"}, {}, ("b", "b")),
    ],
)
def test_where_each_set_comes_from(defaults, own, sources):
    test = compiled(CatTestOperator(task_id="t", default_args=defaults, **MATCH, **own))
    assert (test.provenance.sources, test.sets[0].query) == (sources, "select 1")


def test_two_tasks_do_not_write_one_file_of_differences():
    options = {"conn_id": "a", **MATCH}
    with DAG("paths", start_date=datetime(2025, 1, 1, tzinfo=UTC), default_args={"differences_path": "d.csv"}):
        CatTestOperator(task_id="one", **options)
        for name in ("three", "four"):
            CatTestOperator(task_id=name, differences_path="{{ ti.task_id }}.csv", **options)
        with pytest.raises(ValueError, match="the task 'one' writes this file too"):
            CatTestOperator(task_id="two", **options)
        with pytest.raises(ValueError, match="each mapped task would write this one file"):
            CatTestOperator.partial(task_id="mapped", differences_path="e.csv", **options)
