"""Parameters, other drivers of the four engines, and ODBC for a hook that the generic source reads."""

import importlib
import sys
import threading
from datetime import date

import pytest

from cat_airflow import run_test
from cat_airflow.engines.connections import from_connection
from cat_airflow.engines.odbc import engine_behind
from cat_airflow.loaders.sources.connection_strings import connection_fields
from cat_airflow.runtime.session import Query, Session
from tests.support import checks, eventually, unavailable
from tests.support.engines import compare
from tests.support.running import run_in

PLACEHOLDERS = {"postgres": ("%s", "%(v)s"), "mysql": ("%s", "%(v)s"), "sqlite": ("?", ":v"), "duckdb": ("?", "$v")}
AWKWARD = "o'clock %s ? \\"


@pytest.mark.parametrize("pushdown", [False, True])
def test_parameters_are_bound(engine, pushdown):
    positional, named = (f"select {placeholder} as v" for placeholder in PLACEHOLDERS[engine.name])
    for other, verdict in ((AWKWARD, "Passed"), ("x", "Failed")):
        parameters = {"first_parameters": [AWKWARD], "second_parameters": {"v": other}}
        result = compare(engine, positional, engine, named, pushdown=pushdown, sort_data=True, **parameters)
        assert result.verdict == verdict, result.message


def test_hook_params_reach_the_hook(server):
    query = {"postgres": "select current_database()", "mysql": "select database()"}[server.name]
    options = {"second_hook_params": {"database": server.always_there}}
    result = compare(server, f"select '{server.always_there}'", server, query, **options)
    assert result.verdict == "Passed", result.message


def test_a_hook_parameter_that_would_be_ignored_is_an_error(engine):
    result = compare(engine, "select 1", engine, "select 1", second_hook_params={"databse": "other"})
    assert "has no use for the hook parameter 'databse'" in result.message


def test_a_hidden_parameter_does_not_show_as_a_column_s_name(mysql):
    result = compare(mysql, "select 1 as id, %s", mysql, "select 1, 2", first_parameters=["MARKER"], mask_columns=2)
    assert result.sample.first_columns == ["id", "column 2"]


def test_a_connection_that_asks_for_dict_rows(server, sqlite, connect):
    conn_id = connect("dicts", **server.fields, extra={"cursor": "dictcursor"})
    assert compare(conn_id, "select 1 as v, 2 as v", sqlite, "select 1, 2").verdict == "Passed"
    assert compare(conn_id, "select 9 as v, 2 as v", sqlite, "select 1, 2").verdict == "Failed"


@pytest.mark.parametrize("query", ["show server_encoding", "explain select 1", "table pg_am", "(select 1)"])
def test_postgres_statements_that_return_rows(postgres, query):
    assert run_test(expectation="set is not empty", conn_id="postgres", query=query).verdict == "Passed"


@pytest.fixture(params=["mysql-connector-python", "pymysql", "odbc postgres", "odbc sqlite"])
def other_driver(request, connect, monkeypatch):
    """A connection id, and the engine behind it."""
    if request.param == "pymysql":  # As pymysql.install_as_MySQLdb() would, but for this test only
        engine = request.getfixturevalue("mysql")
        monkeypatch.setitem(sys.modules, "MySQLdb", importlib.import_module("pymysql"))
        return connect("other", **engine.fields), engine
    if not request.param.startswith("odbc"):
        engine = request.getfixturevalue("mysql")
        return connect("other", **engine.fields, extra={"client": request.param}), engine
    engine = request.getfixturevalue(request.param.removeprefix("odbc "))
    driver = {"postgres": "PostgreSQL Unicode", "sqlite": "SQLite3"}[engine.name]
    try:
        import pyodbc
    except ImportError as error:
        unavailable(f"Needs unixODBC: {error}")
    if driver not in pyodbc.drivers():
        unavailable(f"Needs the ODBC driver {driver}.")
    monkeypatch.setenv("AIRFLOW__PROVIDERS_ODBC__ALLOW_DRIVER_IN_EXTRA", "true")
    if engine.name == "sqlite":
        fields = {"schema": str(engine.path), "extra": {"driver": driver}}
    else:
        fields = {**engine.fields, "extra": {"driver": driver, "UseDeclareFetch": "1", "BoolsAsChar": "0"}}
    return connect("other", **{**fields, "conn_type": "odbc"}), engine


@pytest.mark.slow
def test_values_through_another_driver(other_driver, duckdb):
    conn_id, engine = other_driver
    moment = "datetime(6)" if engine.name == "mysql" else "timestamp(6)" if engine.name == "postgres" else "text"
    rows = ["1, 19.99, 'Šárka', '2031-03-04 10:00:00.12', 0.5, true", "2, null, null, null, null, null"]
    columns = f"id integer, price decimal(9, 2), name varchar(9), moment {moment}, share double precision, paid boolean"
    query = f"select * from {engine.table(columns, rows)} order by id"
    expected = f"values ({'), ('.join(rows)})".replace("'2031", "timestamp '2031")
    assert (result := compare(conn_id, query, duckdb, expected)).verdict == "Passed", result.message
    assert compare(conn_id, query, duckdb, expected.replace("00.12", "00.120001")).verdict == "Failed"
    assert compare(conn_id, engine.series(30_000), duckdb, duckdb.series(30_000)).second_rows == 30_000


@pytest.mark.parametrize("other_driver", ["odbc sqlite"], indirect=True)
def test_odbc_keeps_the_digits_beyond_microseconds(other_driver, duckdb):
    conn_id, engine = other_driver
    moments = "'2031-03-04 10:00:00.123456789', '10:00:00.123456789'"
    query = f"select * from {engine.table('moment timestamp, clock time', [moments])}"
    assert compare(conn_id, query, duckdb, f"select {moments}").verdict == "Passed"
    for cut in (moments.replace("789',", "',"), moments.removesuffix("789'") + "'"):
        assert compare(conn_id, query, duckdb, f"select {cut}").verdict == "Failed"


@pytest.mark.parametrize("other_driver", ["mysql-connector-python", "pymysql"], indirect=True)
@pytest.mark.parametrize("options", [{}, {"sort_data": True}, {"key": "1"}], ids=str)
def test_a_set_equals_its_text_and_the_array_of_its_members(other_driver, postgres, options):
    conn_id, mysql = other_driver
    query = "select * from " + mysql.table("id int, s set('a', 'b')", ["1, 'b,a'", "2, ''", "3, null"])
    others = {
        "(1, array['a', 'b']), (2, '{}'), (3, null)": "Passed",
        """(1, '["a", "b"]'::jsonb), (2, '[]'), (3, null)""": "Passed",
        "(1, 'a,b'), (2, ''), (3, null)": "Passed",
        "(1, array['a,b']), (2, '{}'), (3, null)": "Failed",
        "(1, array['a', 'b']), (2, array['']), (3, null)": "Failed",
    }
    for rows, verdict in others.items():
        assert compare(conn_id, query, postgres, f"values {rows}", **options).verdict == verdict, rows
        assert compare(postgres, f"values {rows}", mysql, query, **options).verdict == verdict, rows


@pytest.mark.parametrize("other_driver", ["odbc sqlite"], indirect=True)
def test_an_odbc_connection_string_chooses_its_driver(other_driver, sqlite, monkeypatch):
    monkeypatch.delenv("AIRFLOW__PROVIDERS_ODBC__ALLOW_DRIVER_IN_EXTRA")
    database = from_connection("odbc", connection_fields("odbc", f"Driver={{SQLite3}};Database={sqlite.path}"), None)
    assert Session().answers([Query(database, "select count(*) from anchor", None, "the query")]) == [[(0,)]]


@pytest.mark.parametrize("other_driver", ["odbc postgres", "odbc sqlite"], indirect=True)
def test_odbc_speaks_the_sql_of_its_server(other_driver):
    conn_id, engine = other_driver
    table = engine.table(
        "id integer primary key, word varchar(9), day date", ["1, 'ox', '2031-01-01'", "2, 'OX', null"]
    )
    listed = [{"accepted_values": {"word": ["ox"]}}, {"between": {"day": ["2031-01-02", None]}}, {"not_null": "day"}]
    results = checks.check(listed, conn_id=conn_id, table=table)
    assert [(each.verdict, each.differences) for each in results] == [("Failed", 1)] * 3, results[0].message


def test_sql_server_through_odbc_gets_its_own_sql():
    dialect = engine_behind("Microsoft SQL Server").dialect
    select = dialect.limited(f"select {dialect.literal(date(2031, 1, 1))}, {dialect.placeholder()}", 1)
    assert select == "select top 1 cast('2031-01-01' as date), ?"
    assert engine_behind("An abacus").dialect.name == ""


def test_another_driver_commits_nothing(other_driver):
    """The write gets past the guard on verbs, so only the session or the rollback can stop it."""
    conn_id, engine = other_driver
    table = engine.table("id integer", ["1"])
    if engine.name == "sqlite":
        query, expected = "pragma user_version = 7", "no result set"
    elif engine.name == "mysql":
        engine.execute(f"create function wipe_{table}() returns integer begin delete from {table}; return 1; end")
        query, expected = f"select wipe_{table}()", "READ ONLY"
    else:
        engine.execute(f"create function wipe_{table}() returns int language sql as 'delete from {table} returning id'")
        query, expected = f"select wipe_{table}()", "exactly 1 row"
    assert expected in run_test(expectation="set is empty", conn_id=conn_id, query=query).message
    assert engine.execute(f"select count(*) from {table}") == [(1,)]
    assert engine.name != "sqlite" or engine.execute("pragma user_version") == [(0,)]


@pytest.mark.parametrize("other_driver", ["mysql-connector-python", "pymysql", "odbc postgres"], indirect=True)
@pytest.mark.slow
def test_another_driver_streams_and_cancels(other_driver, sqlite):
    conn_id, engine = other_driver
    endless = "select generate_series(1, 2000000000)" if engine.name == "postgres" else engine.series(2_000_000_000)
    assert compare(conn_id, endless, sqlite, "select 0").verdict == "Failed"
    eventually(lambda: not engine.sessions(), 5)

    session = Session()
    threading.Timer(1, session.stop).start()
    assert run_in(session, expectation="set is empty", conn_id=conn_id, query=engine.sleep(600)).verdict == "Error"
    eventually(lambda: not engine.sessions(), 5)
