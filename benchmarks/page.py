"""How long each view of the results page takes, with 2,000 tests and 100 runs of each on PostgreSQL.

It starts an API server on a database of its own, and waits until the page has read the results from XCom into a
history on the engine that is its argument: postgres, mysql or, by default, none. It exits with 1 if a view takes
more than a second.
"""

import json
import os
import sys
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median

import httpx
import psycopg

from cat_airflow import run_test
from demo.stack import Stack
from tests.support import engines

SERVER = "postgresql://postgres@127.0.0.1"
RUNS, REPEATS = 100, 3

#: 1,000 tests are a task each, 500 are the checks of 25 tables, and 500 are the mapped tasks of a reconciliation.
#: Each table has five tests, and two tables that are made from it.
#: One test in 25 has always failed, which makes the page read its whole past, and one in 100 fails in any run.
_FILL = """
create temporary table tasks as
select 'plain_' || n / 100 as dag_id, 'test_' || n as task_id, -1 as map_index, 'CatTestOperator' as operator, n
from generate_series(0, 999) n
union all select 'tables', 'table_' || n / 20, -1, 'CatTableOperator', n from generate_series(1000, 1499) n
union all select 'reconciliation', 'table', n - 1500, 'CatReconciledTable', n from generate_series(1500, 1999) n;

insert into dag_bundle (name, active) values ('benchmark', true);
insert into dag (dag_id, bundle_name, is_paused, is_stale, max_active_tasks, max_consecutive_failed_dag_runs,
    has_task_concurrency_limits, has_import_errors, exceeds_max_non_backfill, timetable_type, partition_mapper_info)
select dag_id, 'benchmark', false, false, 16, 0, false, false, false, '', '[]' from tasks group by dag_id;
insert into dag_run (dag_id, run_id, run_type, state, run_after)
select dag_id, 'run_' || run, 'scheduled', 'failed', now() - run * interval '1 day'
from generate_series({runs}, 1, -1) run, dag;

create temporary table outcomes as
select r.id, r.run_id, dag_id, task_id, map_index, operator, min(n) as n, bool_or(fails) as fails, jsonb_agg(
    case when fails then {failed}::jsonb else {passed}::jsonb end
    || jsonb_build_object('name', 'test_' || n, 'seconds', random(), 'tables', array['table_' || n / 5])
    || jsonb_build_object('depends_on', array['table_' || n / 10], 'resolved_tables', jsonb_build_array(
        jsonb_build_object('connection', 'dwh', 'name', 'table_' || n / 5, 'found_in', 'public')
    ))
) as results
from dag_run r join tasks using (dag_id), lateral (select n % 25 = 0 or (n * 31 + r.id * 17) % 100 = 0 as fails) f
group by 1, 2, 3, 4, 5, 6 order by 1;

insert into task_instance (id, dag_id, run_id, task_id, map_index, operator, state, try_number, pool, pool_slots,
    rendered_map_index)
select gen_random_uuid(), dag_id, run_id, task_id, map_index, operator,
    case when fails then 'failed' else 'success' end, 1, 'default_pool', 1,
    case when map_index >= 0 then 'test_' || n end
from outcomes;
insert into xcom (dag_run_id, dag_id, run_id, task_id, map_index, timestamp, key, value)
select id, dag_id, run_id, task_id, map_index, now(),
    case operator when 'CatTestOperator' then 'cat_result' else 'cat_results' end,
    case operator when 'CatTestOperator' then results -> 0 else results end
from outcomes;
analyze;
"""
VIEWS = {
    "All tests": "",
    "Passed tests, last page": "?verdict=Passed&page=99",
    "A search": "?q=test_19",
    "The tables' DAG": "?dag=tables",
    "The reconciliation's DAG": "?dag=reconciliation",
    "A run of 500 tests": "run?dag=reconciliation&run=run_1",
    "A task of 20 tests": "task?dag=tables&run=run_1&task=table_50",
    "A mapped task": "task?dag=reconciliation&run=run_1&task=table&map=0",
    "A test's past": "test?dag=plain_0&task=test_0&name=test_0",
    "A check's past": "test?dag=tables&task=table_50&name=test_1000",
    "A reconciled table's past": "test?dag=reconciliation&task=table&name=test_1500",
    "Tables": "tables",
    "A month at a glance": "month",
    "JSON": "api/tests",
}


@contextmanager
def database() -> Iterator[str]:
    name = f"cat_airflow_benchmark_{uuid.uuid4().hex[:8]}"
    with psycopg.connect(f"{SERVER}/postgres", autocommit=True) as server:
        server.execute(f"create database {name}")
        try:
            yield f"{SERVER}/{name}"
        finally:
            server.execute(f"drop database {name} with (force)")


def stored_result(*, differs: bool) -> str:
    """A real one, with 10 changed rows of 8 columns if it fails."""
    import pyarrow as pa

    def rows(word: str) -> pa.Table:
        texts = {f"column_{at}": [f"{word} {at} {row}" for row in range(10)] for at in range(7)}
        return pa.table({"id": range(10), **texts})

    sets = {"first_data": rows("old"), "second_data": rows("new" if differs else "old")}
    return json.dumps(run_test(expectation="sets match", key="id", maximum_errors_logged=10, **sets).to_json())


def fill(url: str) -> None:
    values = {"runs": RUNS, "passed": stored_result(differs=False), "failed": stored_result(differs=True)}
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute("set session_replication_role = replica")  # Checking each foreign key takes longest.
        connection.execute("set work_mem = '64MB'; set synchronous_commit = off")
        connection.execute(psycopg.sql.SQL(_FILL).format(**values))


def measure(stack: Stack) -> dict[str, list[float]]:
    seconds: dict[str, list[float]] = {name: [] for name in VIEWS}
    with httpx.Client(base_url=stack.url, timeout=120, trust_env=False) as client:
        client.headers["Authorization"] = f"Bearer {client.get('/auth/token').json()['access_token']}"
        start = time.perf_counter()
        while "still being read" in client.get("/cat/?dag=").raise_for_status().text:
            time.sleep(10)
        print(f"Reading the results from XCom took {time.perf_counter() - start:.0f} s.\n")
        assert len(client.get("/cat/api/tests").raise_for_status().json()["tests"]) == 2000
        for name, path in [*VIEWS.items()] * REPEATS:
            start = time.perf_counter()
            client.get(f"/cat/{path}").raise_for_status()
            seconds[name].append(time.perf_counter() - start)
    return seconds


def main() -> int:
    with tempfile.TemporaryDirectory() as home, database() as url, ExitStack() as cleanup:
        os.environ["AIRFLOW_HOME"] = home
        address = url.replace("postgresql:", "postgresql+psycopg2:")
        history = {"postgres": engines.Postgres, "mysql": engines.MySql}[sys.argv[1]]() if sys.argv[1:] else None
        if history:
            history.create()
            cleanup.callback(history.drop)
        connections = {"cat_history": history.fields} if history else {}
        stack = Stack(Path(home), Path(home), connections, DATABASE__SQL_ALCHEMY_CONN=address)
        try:
            stack.migrate()
            fill(url)
            stack.serve_api()
            seconds = measure(stack)
        finally:
            stack.stop()
    print("| View | Median, s | Slowest, s |\n|---|---|---|")
    for name, times in seconds.items():
        print(f"| {name} | {median(times):.2f} | {max(times):.2f} |")
    return int(any(median(times) > 1 for times in seconds.values()))


if __name__ == "__main__":
    sys.exit(main())
