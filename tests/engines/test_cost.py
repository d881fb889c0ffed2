"""Whose a query is, and what it has cost."""

import pytest

from cat_airflow import run_test
from cat_airflow.engines.connections import from_airflow
from cat_airflow.runtime.session import Query, Session
from tests.support import targets

RUNNING = {
    "postgres": "select current_query(), %s",
    "mysql": "select info, %s from information_schema.processlist where id = connection_id()",
}


@pytest.mark.parametrize("name", RUNNING)
def test_a_query_names_its_dag_task_and_test_and_the_name_stays_text(name, request, monkeypatch):
    request.getfixturevalue(name)
    monkeypatch.setenv("AIRFLOW_CTX_DAG_ID", "nightly")
    monkeypatch.setenv("AIRFLOW_CTX_TASK_ID", "checks.orders-1")
    session = Session()
    session.work_for("100% of 'é' */ select {0}; /*\n ?")
    (((text, _),),) = session.answers([Query(from_airflow(name), RUNNING[name], [1], "the query")])
    assert text.startswith("/* cat-airflow dag=nightly task=checks.orders-1 test=100_of_select_0_ */ ")


def test_a_result_counts_its_own_queries_also_if_one_breaks(postgres):
    def cost(query):
        return run_test(expectation="set is empty", conn_id="postgres", query=query).cost

    assert [cost(query).queries for query in ("select 1 where false", "select 1 / 0")] == [1, 1]
    assert cost("select 1").bytes_scanned is None


@pytest.mark.slow
def test_trino_tells_what_was_scanned(request):
    with targets.open_target("trino", request) as target:
        table = target.table("n integer", [str(number) for number in range(12)])
        result = run_test(expectation="set is empty", conn_id="trino", query=f"select sum(n) from {table}")
        target.clean_up()
    assert result.cost.rows_scanned == 12 and result.cost.bytes_scanned is not None


@pytest.mark.slow
def test_clickhouse_s_summary_tells_what_was_scanned(request, monkeypatch):
    """The embedded engine has no such header as the server's, so it is given one."""
    with targets.open_target("clickhouse", request):
        from clickhouse_connect.driver._backend.chdb_backend import ChdbBackend

        def with_a_summary(*arguments, execute=ChdbBackend.execute_query, **options):
            answer = execute(*arguments, **options)
            answer.summary = {"read_rows": "12", "read_bytes": "96"}
            return answer

        monkeypatch.setattr(ChdbBackend, "execute_query", with_a_summary)
        result = run_test(expectation="set is empty", conn_id="clickhouse", query="select 1 where 0")
    assert result.passed and (result.cost.rows_scanned, result.cost.bytes_scanned) == (12, 96)
