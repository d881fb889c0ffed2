"""Results as rows: all of a run's or none, and once."""

import threading
from contextlib import closing
from datetime import UTC, datetime

import pytest

from cat_airflow import Result
from cat_airflow.loaders.open_suite import OpenSuite
from cat_airflow.publish.report import Report
from tests.support import eventually
from tests.support.running import load

SUITE = """
    Output: [{Database: %s, %s}]
    Defaults: {Data source: sqlite, Expectation: set is empty, Suite: Night}
    Tests:
      - {Name: "it's 100%%", Query: select 1 where 0}
      - {Name: red, Query: select 1, Order: 2}
"""
ROWS = [("[Night].[2].[].[red]", "Failed", 1), ("[Night].[].[].[it's 100%]", "Passed", 0)]
PROCEDURES = {
    "postgres": "create procedure save(p_full_name text, spare int, test_result text, NumberOfErrors int) language sql"
    " as 'insert into results (full_name, TestResult, number_of_errors) values ($1, $3, $4)'",
    "mysql": "create procedure save(p_full_name text, spare int, test_result text, NumberOfErrors int)"
    " insert into results (full_name, TestResult, number_of_errors) values (p_full_name, test_result, NumberOfErrors)",
}


@pytest.fixture(params=["postgres", "mysql", "sqlite"])
def target(request, sqlite):
    engine = request.getfixturevalue(request.param)
    order = "`Order`" if engine.name == "mysql" else '"Order"'
    engine.execute(
        f"create table results (execution_guid char(36), full_name varchar(99) unique, {order} int, spare int,"
        " TestResult varchar(9), number_of_errors int, finished_on timestamp null)"
    )
    yield engine
    engine.execute("drop table results", *["drop procedure if exists save"] * (engine.name in PROCEDURES))


def stored(engine):
    return sorted(map(tuple, engine.execute("select full_name, TestResult, number_of_errors from results")))


@pytest.mark.parametrize("where", ["Table: results", "Procedure: save"])
def test_all_rows_or_none(cli, suite, target, where):
    path = suite(SUITE % (target.name, where))
    if where.startswith("Procedure"):
        if target.name not in PROCEDURES:
            assert "Give a Table in its place" in cli("run", path)[1]
            return
        target.execute(PROCEDURES[target.name])
    assert "Wrote" not in cli("run", path, "-n")[1]
    cli("run", path, "-f", "red")
    assert "No row was stored" in cli("run", path)[1]  # Its second row breaks the unique constraint.
    assert stored(target) == ROWS[:1]
    target.execute("delete from results")
    cli("run", path)
    assert stored(target) == ROWS


def test_a_second_try_stores_nothing_twice(suite, target):
    ((loaded, (sink,)),) = load(suite(SUITE % (target.name, "Table: results"))).items()
    for seconds in range(2):
        sink.publish(Report.of([Result(name="a", seconds=seconds)], run_id="one run"), OpenSuite(loaded))
    assert stored(target) == [("[].[].[].[a]", "Error", 0)]


def test_without_an_execution_id_a_retry_knows_its_rows_by_name_and_time(suite, target):
    table = target.table("name varchar(9), started_on timestamp null", [])
    ((loaded, (sink,)),) = load(suite(SUITE % (target.name, f"Table: {table}"))).items()

    def rows_after_a_retry(**minutes):
        times = {name: datetime(2031, 3, 4, 5, minute, 6, 700_000, UTC) for name, minute in minutes.items()}
        results = [Result(name=name, started_at=time) for name, time in times.items()]
        sink.publish(Report(results, is_retry=True), OpenSuite(loaded))
        return target.execute(f"select count(*) from {table}")[0][0]

    assert [rows_after_a_retry(a=0, b=0), rows_after_a_retry(a=0, b=0), rows_after_a_retry(a=0, b=1)] == [2, 2, 4]


@pytest.mark.slow
def test_a_locked_table_does_not_hold_the_run_past_its_timeout(cli, suite, target):
    path = suite(SUITE.replace("Suite: Night", "Timeout: 2") % (target.name, "Table: results"))
    lock = {"postgres": "begin; lock results", "mysql": "lock tables results write", "sqlite": "begin exclusive"}
    if target.name == "sqlite":
        path.write_text(path.read_text().replace("Data source: sqlite", "Data source: duck"))
    with closing(target.connect()) as holder:
        holder.cursor().execute(lock[target.name])
        status, output = cli("run", path)
    assert (status, "ran past its timeout. No row was stored." in output) == (1, True), output
    eventually(lambda: "cat-airflow-output" not in [thread.name for thread in threading.enumerate()])
    assert stored(target) == []
