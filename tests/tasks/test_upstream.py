"""What a task that reports on others takes from their XCom."""

from types import SimpleNamespace

import pytest
from airflow import DAG

from cat_airflow import CatTestOperator, CatTestSensor, Result
from cat_airflow.tasks.upstream import Upstream

TEST = {"expectation": "set is empty", "conn_id": "shop", "query": "select 1"}


@pytest.mark.parametrize(
    ("task_id", "state", "counts"),
    [("test", "failed", True), ("test", "skipped", False), ("hard", "skipped", False), ("soft", "skipped", True)],
)
def test_a_failure_is_stale_in_a_task_that_was_cleared_and_then_skipped(task_id, state, counts, monkeypatch):
    with DAG("cleared", schedule=None) as dag:
        CatTestOperator(task_id="test", **TEST)
        CatTestSensor(task_id="hard", **TEST)
        CatTestSensor(task_id="soft", soft_fail=True, **TEST)
    own = SimpleNamespace(map_index=-1, xcom_pull=lambda **_: Result(verdict="Failed").to_json())
    monkeypatch.setattr(Upstream, "state", lambda *_: state)
    assert len(Upstream({"ti": own, "dag": dag}).results(task_id, "result")) == counts
