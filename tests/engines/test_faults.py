"""Whatever goes wrong, the verdict is Error, and nothing of ours is left on the server."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from cat_airflow import run_test
from cat_airflow.cli.functions import query_test
from cat_airflow.runtime import session as session_module
from cat_airflow.runtime.session import Session
from tests.support import child, eventually
from tests.support.engines import NAMES, compare
from tests.support.proxy import cutting_proxy
from tests.support.running import run_in

ENDLESS = 2_000_000_000
SIDES = pytest.mark.parametrize("side", ["first", "second"])
WAYS = pytest.mark.parametrize("how", [{}, {"key": "i"}, {"expectation": "contains"}], ids=str)


def endless(engine, cells="i"):
    if engine.name == "postgres":  # In FROM, the series would be stored before its first row.
        return f"select {cells} from (select generate_series(1, {ENDLESS}) as i) numbers"
    return engine.series(ENDLESS, cells)


def on_side(side, faulty, sound, **options):
    sets = [faulty, sound] if side == "first" else [sound, faulty]
    return compare(*sets[0], *sets[1], **{"maximum_errors_logged": 50, **options})


def assert_error(result, side, conn_id):
    assert (result.verdict, result.sample) == ("Error", None), result.message
    assert result.message.startswith(f"Error when executing the test: the {side} query, on connection '{conn_id}'")


def assert_nothing_left(*engines):
    eventually(lambda: not any(engine.sessions() for engine in engines if hasattr(engine, "sessions")), 5)
    eventually(lambda: "cat-airflow" not in [thread.name for thread in threading.enumerate()], 5)


@SIDES
@WAYS
@pytest.mark.slow
def test_a_backend_killed_midway(server, duckdb, side, how):
    with ThreadPoolExecutor(1) as pool:
        result = pool.submit(on_side, side, (server, endless(server)), (duckdb, endless(duckdb)), **how)
        (session,) = eventually(lambda: server.running(str(ENDLESS)))
        time.sleep(0.3)
        server.kill(session)
    assert_error(result.result(), side, server.name)
    assert_nothing_left(server)


@SIDES
@pytest.mark.parametrize("reset", [False, True], ids=["closed", "reset"])
@pytest.mark.slow
def test_a_connection_cut_midway(server, duckdb, connect, side, reset):
    with cutting_proxy(server.port, 500_000, reset=reset) as port:
        conn_id = connect("proxied", **{**server.fields, "port": port})
        result = on_side(side, (conn_id, server.series(300_000)), (duckdb, duckdb.series(300_000)), key="i")
    assert_error(result, side, "proxied")
    assert_nothing_left(server)


def breaking(engine, at):
    fault = {
        "postgres": f"i + 0 / (i - {at})",
        "mysql": f"if(i = {at}, i + 9223372036854775807, i)",
        "sqlite": f"case when i = {at} then abs(-9223372036854775807 - i / i) else i end",
        "duckdb": f"case when i = {at} then error('broken') else i end",
    }
    return engine.series(200_000, f"{fault[engine.name]} as i")


@SIDES
@WAYS
@pytest.mark.parametrize("rows", [149_999, 200_000], ids=["the other ends there", "the other goes on"])
@pytest.mark.slow
def test_a_query_that_breaks_at_row_150000(engine, sqlite, side, how, rows):
    result = on_side(side, (engine, breaking(engine, 150_000)), (sqlite, sqlite.series(rows)), **how)
    assert_error(result, side, engine.name)


@pytest.mark.parametrize("pushdown", [False, True])
def test_a_count_that_breaks_is_no_count(engine, pushdown):
    options = {"expectation": "set row count", "expected_row_count": "1..", "pushdown": pushdown}
    assert_error(run_test(conn_id=engine.name, query=breaking(engine, 150_000), **options), "first", engine.name)


def test_an_early_stop_stops_the_queries(engine, server):
    result = compare(engine, endless(engine), server, endless(server, "i + 1"))
    assert (result.verdict, result.complete) == ("Failed", False)
    assert_nothing_left(engine, server)


@pytest.mark.parametrize(("expectation", "verdict"), [("set is empty", "Failed"), ("set is not empty", "Passed")])
def test_one_set_is_read_no_further_than_needed(engine, expectation, verdict):
    assert run_test(expectation=expectation, conn_id=engine.name, query=endless(engine)).verdict == verdict
    assert_nothing_left(engine)


def slow(engine):
    """Not MariaDB's SLEEP, which ends by itself when its client goes."""
    return engine.sleep(600) if engine.name == "postgres" else engine.series(ENDLESS * 500, "sum(i % 7)")


@pytest.mark.slow
def test_a_stop_before_the_first_row(engine):
    session = Session()
    threading.Timer(1, session.stop).start()
    result = run_in(session, expectation="set is empty", conn_id=engine.name, query=slow(engine))
    assert result.message == "Error when executing the test: The test was stopped before it had a verdict."
    assert_nothing_left(engine)


@SIDES
def test_a_broken_query_does_not_wait_for_a_slow_one(server, sqlite, side):
    assert_error(on_side(side, (sqlite, "select * from nowhere"), (server, slow(server))), side, "sqlite")
    assert_nothing_left(server)


@pytest.mark.slow
def test_a_process_killed_outright_leaves_no_query(postgres):
    with child.start(postgres, postgres.sleep(600), postgres, postgres.sleep(600)) as process:
        eventually(lambda: len(postgres.running("pg_sleep(600)")) == 2)
        process.kill()
    assert_nothing_left(postgres)


@pytest.mark.slow
def test_mysql_outwaits_its_write_timeout(mysql, postgres, connect):
    impatient = connect("impatient", **mysql.fields, extra={"init_command": "set net_write_timeout = 1"})
    stalling = postgres.series(200_000, "i, repeat('x', 200)") + " where i <> 9 or pg_sleep(4) is not null"
    result = compare(impatient, mysql.series(200_000, "i, repeat('x', 200)"), postgres, stalling)
    assert result.verdict == "Passed", result.message


REFUSED = "A test changes no data, so it does not run"


@pytest.mark.parametrize(
    ("statement", "only_on", "says"),
    [
        ("delete from {} returning id", None, REFUSED),
        ("drop table {}", None, REFUSED),
        ("/* tidy up */ DELETE from {}", None, REFUSED),
        ("select 1; delete from {}", None, "more than one statement"),
        ("with one as (select 1) delete from {} returning id", None, REFUSED),
        ("explain analyze delete from {}", None, REFUSED),
        ("analyze delete from {}", "mysql", REFUSED),
        ("/*!delete from {} returning id */", "mysql", REFUSED),
        ("with gone as (delete from {} returning id) select * from gone", "postgres", "read-only transaction"),
        ("do 'begin delete from {}; end'", "postgres", "read-only transaction"),
        ("execute immediate 'delete from {}'", "mysql", "READ ONLY transaction"),
        ("pragma user_version = 7", "sqlite", "readonly database"),
    ],
)
@pytest.mark.parametrize("pushdown", [False, True])
def test_a_test_changes_no_data(request, statement, only_on, says, pushdown):
    """The message shows that a guard stopped the statement, and not a syntax error."""
    for engine in map(request.getfixturevalue, [only_on] if only_on else NAMES):
        table = engine.table("id integer", ["1", "2"])
        options = {"expectation": "set row count", "expected_row_count": 2, "pushdown": pushdown}
        result = run_test(conn_id=engine.name, query=statement.format(table), **options)
        assert (result.verdict, says in result.message) == ("Error", True), result.message
        assert engine.execute(f"select count(*) from {table}") == [(2,)]


def test_a_function_that_writes_is_refused(server):
    table = server.table("id integer", ["1"])
    body = {
        "postgres": f"language sql as 'delete from {table}; select 1'",
        "mysql": f"begin delete from {table}; return 1; end",
    }
    server.execute(f"create function wipe_{table}() returns integer {body[server.name]}")
    assert run_test(expectation="set is empty", conn_id=server.name, query=f"select wipe_{table}()").verdict == "Error"
    assert server.execute(f"select count(*) from {table}") == [(1,)]


@pytest.mark.parametrize("conn_type", ["sqlite", "duckdb"])
def test_a_mistyped_path_creates_no_file(conn_type, tmp_path, connect):
    conn_id = connect("mistyped", conn_type=conn_type, host=str(tmp_path / "shpo.db"))
    result = run_test(expectation="set is empty", conn_id=conn_id, query="select 1 where false")
    assert_error(result, "first", conn_id)
    assert "shpo.db" in result.message
    assert list(tmp_path.iterdir()) == []


@pytest.mark.slow
def test_several_processes_read_one_duckdb_file(duckdb, postgres):
    holding = [child.start(duckdb, duckdb.series(9_000_000), postgres, postgres.sleep(600)) for _ in range(2)]
    try:
        eventually(lambda: len(postgres.running("pg_sleep(600)")) == 2)
        assert compare(duckdb, "from anchor", duckdb, "from anchor").verdict == "Passed"
    finally:
        for process in holding:
            process.kill()
            process.communicate()
    assert_nothing_left(postgres)


QUOTING_ERRORS = {
    "postgres": "select v::int from {}",
    "mysql": "select refuse(v) from {}",
    "sqlite": "select json_extract('[]', v) from {}",
    "duckdb": "select v::int from {}",
}


@pytest.mark.parametrize("hiding", [{"maximum_errors_logged": 0}, {"mask_columns": "1"}], ids=str)
def test_a_driver_s_error_gives_away_no_hidden_value(engine, hiding, caplog):
    if engine.name == "mysql":
        signal = "begin signal sqlstate '45000' set message_text = v; return 1; end"
        engine.execute(f"create or replace function refuse(v text) returns integer {signal}")
    query = QUOTING_ERRORS[engine.name].format(engine.table("v varchar(9)", ["'MARKER'"]))
    assert "MARKER" in compare(engine, query, engine, query).message
    caplog.set_level("INFO")
    result = compare(engine, query, engine, query, pushdown=True, **hiding)
    assert result.verdict == "Error"
    assert "MARKER" not in f"{result.to_json()} {caplog.text}"


@pytest.mark.parametrize(
    ("fields", "says"),
    [
        (None, "The connection is not defined. Add it to Airflow, or set AIRFLOW_CONN_OTHER."),
        ({"conn_type": "smtp", "host": "127.0.0.1"}, "It is not a SQL connection: its type is 'smtp'."),
        ({"conn_type": "abacus"}, "Its type 'abacus' has no SQL hook here"),
    ],
)
def test_a_connection_that_cannot_serve(sqlite, connect, fields, says):
    if fields:
        connect("other", **fields)
    result = compare(sqlite, "select 1", "other", "select 1")
    assert_error(result, "second", "other")
    assert says in result.message


def test_a_statement_without_a_result_set(server):
    query = {"postgres": "do 'begin end'", "mysql": "do 1"}[server.name]
    assert "no result set" in run_test(expectation="set is empty", conn_id=server.name, query=query).message


def test_nobody_waits_for_a_set_that_has_ended(sqlite):
    session = Session()
    (first,) = query_test({"expectation": "set is empty", "conn_id": "sqlite", "query": "select 1"}).sets
    with session.read([session.query(first)]) as (rows,):
        assert list(rows.decoded()) == [(1,)]
        assert rows.ready(0)


def test_a_long_comparison_logs_its_progress(postgres, monkeypatch, caplog):
    monkeypatch.setattr(session_module, "PROGRESS_SECONDS", 0)
    caplog.set_level("INFO")
    compare(postgres, postgres.series(5000), postgres, postgres.series(5000))
    assert "s: 5,000 first, 5,000 second (" in caplog.messages[-1]
    assert caplog.messages[-1].endswith(" rows/s)")
