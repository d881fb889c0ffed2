"""Connections are looked up once, named, limited in how long they take, reused on request, and never left behind."""

import asyncio
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from asgiref.sync import async_to_sync, sync_to_async

from cat_airflow import run_test
from cat_airflow.engines import mysql as mysql_module
from cat_airflow.engines import postgres as postgres_module
from cat_airflow.engines.airflow_api import airflow_name, redact, register_secret
from cat_airflow.engines.connections import from_airflow
from cat_airflow.reading.source import SourceError
from cat_airflow.runtime.session import Query, Session, StoppedError
from tests.support import ROOT, eventually, unavailable
from tests.support.proxy import cutting_proxy

SESSION = {"postgres": "select pg_backend_pid()", "mysql": "select connection_id()"}


def ask(session, database, sql, at_most=None):
    return session.answers([Query(database, sql, None, "the query")], at_most)[0]


def no_thread_is_left():
    return "cat-airflow" not in [thread.name for thread in threading.enumerate()]


def test_lookups_go_on_side_by_side_and_once_for_a_database(postgres, monkeypatch):
    from_airflow("postgres")
    base_hook, both = airflow_name("BaseHook"), threading.Barrier(2, timeout=20)
    usual, looked_up = base_hook.get_connection, []

    def slow(conn_id):
        looked_up.append(conn_id)
        both.wait()
        return usual(conn_id)

    monkeypatch.setattr(base_hook, "get_connection", staticmethod(slow))
    with ThreadPoolExecutor(2) as pool:
        databases = list(pool.map(from_airflow, ["postgres"] * 2))
    assert [ask(Session(), database, "select 1") for database in databases] == [[(1,)]] * 2
    assert looked_up == ["postgres"] * 2


def test_a_hook_in_a_triggerer_talks_to_airflow_on_the_triggerer_s_own_loop(postgres, monkeypatch):
    database, loops = from_airflow("postgres"), []
    hook_class = type(database.new_hook())
    get_conn = hook_class.get_conn

    async def note_the_loop():
        loops.append(asyncio.get_running_loop())

    async def triggerer():
        await note_the_loop()
        await sync_to_async(ask, thread_sensitive=False)(Session(), database, "select 1")

    monkeypatch.setattr(hook_class, "get_conn", lambda hook: async_to_sync(note_the_loop)() or get_conn(hook))
    asyncio.run(triggerer())
    assert loops == [loops[0]] * 2


def test_a_secret_is_masked_without_the_compat_provider(monkeypatch):
    from airflow.providers.common.compat import sdk

    monkeypatch.delattr(sdk, "__getattr__")
    airflow_name.cache_clear()
    register_secret("plumtree-4711")
    assert redact("the plumtree-4711") == "the ***"


def test_the_server_knows_whose_the_query_is(postgres, mysql, connect):
    name = "select current_setting('application_name')"
    assert ask(Session(), from_airflow("postgres"), name) == [("cat-airflow",)]
    own = connect("own", **postgres.fields, extra={"application_name": "nightly"})
    assert ask(Session(), from_airflow(own), name) == [("nightly",)]
    running = "select left(info, 17) from information_schema.processlist where id = connection_id()"
    assert ask(Session(), from_airflow("mysql"), running) == [("/* cat-airflow */",)]


def test_postgres_does_not_compile_a_scan(postgres):
    assert ask(Session(), from_airflow("postgres"), "show jit") == [("off",)]


@pytest.mark.slow
def test_connecting_to_a_silent_server_ends(server, connect, monkeypatch):
    for module in (mysql_module, postgres_module):
        monkeypatch.setattr(module, "CONNECT_SECONDS", 2)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        conn_id = connect("silent", **{**server.fields, "port": silent.getsockname()[1]})
        result = run_test(expectation="set is empty", conn_id=conn_id, query="select 1")
    assert result.verdict == "Error"
    eventually(no_thread_is_left, 10)


@pytest.mark.slow
def test_a_server_that_falls_silent_keeps_no_thread(server, connect):
    session, silent, over = Session(), threading.Event(), threading.Event()

    def fall_silent(data):
        if b"424242" in data:
            silent.set()
            session.stop()
        if silent.is_set():
            over.wait()
        return data

    with cutting_proxy(server.port, 1 << 60, reset=False, edit=fall_silent) as port:
        database = from_airflow(connect("silent", **{**server.fields, "port": port}))
        try:
            with pytest.raises(StoppedError):
                ask(session, database, "select 424242")
            eventually(no_thread_is_left, 40)
        finally:
            over.set()


def test_queries_share_a_connection_on_request(server):
    session, database, whoami = Session(), from_airflow(server.name), SESSION[server.name]
    table = server.table("id integer, share float", ["1, 0.5", "2, 0.25"])
    with session.keeping_connections():
        first = ask(session, database, whoami)
        session.describe([Query(database, f"select * from {table}", None, "the query")])
        assert ask(session, database, f"select count(*) from {table}") == [(2,)]
        server.execute(f"insert into {table} values (3, 0)", f"alter table {table} add n integer")  # No lock is left.
        assert ask(session, database, f"select count(*) from {table}") == [(3,)]  # Nor a snapshot.
        assert ask(session, database, whoami) == first
        assert len(ask(session, database, f"select share from {table}")) == 3
        with pytest.raises(SourceError):
            ask(session, database, "select no_such_column")
        assert len(ask(session, database, server.series(9), at_most=2)) == 2
        assert len(ask(session, database, server.series(9))) == 9
    eventually(lambda: not server.sessions(), 10)
    assert ask(session, database, whoami) != ask(session, database, whoami)


@pytest.mark.parametrize("conn_type", ["postgres", "trino", "clickhouse", "odbc"])
@pytest.mark.parametrize("name", ["schema", "catalog"])
def test_a_hook_parameter_that_has_no_effect_is_refused(connect, conn_type, name):
    conn_id = connect("unused", conn_type=conn_type, host="127.0.0.1")
    result = run_test(expectation="set is empty", conn_id=conn_id, query="select 1", hook_params={name: "other"})
    if "the system library" in result.message:
        unavailable(result.message)
    assert f"has no use for the hook parameter {name!r}" in result.message


@pytest.mark.parametrize(
    ("conn_type", "driver", "library", "text"),
    [
        ("odbc", "pyodbc", "libodbc.so.2", "{}: cannot open shared object file: No such file or directory"),
        ("mysql", "MySQLdb", "libmariadb.so.3", "{}: cannot open shared object file: No such file or directory"),
        ("postgres", "psycopg", "libpq", "no pq wrapper available. Attempts made: {} library not found"),
    ],
)
@pytest.mark.slow
def test_a_driver_s_missing_system_library_is_named(connect, tmp_path, conn_type, driver, library, text):
    (tmp_path / f"{driver}.py").write_text(f"raise ImportError({text.format(library)!r})")
    connect("lacking", conn_type=conn_type, host="127.0.0.1")
    test = "cat_airflow.run_test(expectation='set is empty', conn_id='lacking', query='select 1')"
    script = f"import sys; sys.path.insert(0, {str(tmp_path)!r}); import cat_airflow; print({test}.message)"
    message = subprocess.check_output([sys.executable, "-c", script], text=True, cwd=ROOT).splitlines()[-1]
    assert f"the system library {library} that" in message and "pip install" not in message
