"""Procedures, reports and other statements that are not a plain SELECT."""

import sqlite3
import uuid
from contextlib import closing

import pytest

from cat_airflow import run_test
from tests.support.engines import compare

EXPECTATIONS = pytest.mark.parametrize("expectation", ["set is empty", "set is not empty"])


def procedure(engine, rest, arguments=""):
    name = f"p_{uuid.uuid4().hex[:8]}"
    engine.execute(f"create procedure {name}{rest}")
    return f"call {name}({arguments})"


@pytest.fixture(params=["mysqlclient", "mysql-connector-python"])
def conn_id(request, mysql, connect):
    return connect("driven", **mysql.fields, extra={"client": request.param})


@EXPECTATIONS
@pytest.mark.parametrize("first", ["select 1 from dual where 0", "select seq from seq_1_to_50000"])
@pytest.mark.parametrize(
    ("then", "says"),
    [("signal sqlstate '45000' set message_text = 'load broke'", "load broke"), ("select 2", "more than one result")],
)
@pytest.mark.slow
def test_what_follows_a_procedure_s_first_result(mysql, conn_id, expectation, first, then, says):
    result = run_test(
        expectation=expectation, conn_id=conn_id, query=procedure(mysql, f"() begin {first}; {then}; end")
    )
    assert (result.verdict, says in result.message) == ("Error", True), result.message


def test_a_procedure_with_one_result(mysql, conn_id, sqlite):
    call = procedure(mysql, "() begin set @n = 2; select @n union all select 3; end")
    assert compare(conn_id, call, sqlite, "values (2), (3)").verdict == "Passed"
    assert (
        "only six digits"
        in compare(conn_id, procedure(mysql, "() select cast(1 as float)"), sqlite, "select 1").message
    )


@pytest.mark.parametrize(
    "escape",
    ["set session transaction read write", "commit; set transaction read write", "start transaction read write"],
)
def test_a_procedure_cannot_make_itself_writable(mysql, escape):
    table = mysql.table("id integer", ["1"])
    call = procedure(mysql, f"() begin {escape}; delete from {table}; commit; select 1; end")
    assert run_test(expectation="set is not empty", conn_id="mysql", query=call).verdict == "Error"
    assert mysql.execute(f"select count(*) from {table}") == [(1,)]


@pytest.mark.parametrize(
    ("sql_type", "value", "other"),
    [
        ("interval", "'1 mon'", "'30 days'"),
        ("real", "19.99", "19.990002"),
        ("timestamp", "'infinity'", "'9999-12-31 23:59:59.999999'"),
        ("jsonb", "'null'", "null"),
        ("char(4)", "'ab'", "' ab'"),
        ("money", "1234.5", "1234.51"),
        ("numrange", "'[1,2)'", "'[1,2]'"),
    ],
)
def test_a_postgres_procedure_is_read_as_a_query_is(postgres, sql_type, value, other):
    call = procedure(postgres, f"(inout v {sql_type}) language sql as $$ select {value}::{sql_type} $$", "null")
    verdicts = [compare(postgres, call, postgres, f"select {each}::{sql_type}").verdict for each in (value, other)]
    assert verdicts == ["Passed", "Failed"]


@pytest.mark.parametrize(
    ("name", "query"),
    [
        ("mysql", "set statement max_statement_time = 10 for select cast(1 as float)"),
        ("mysql", "show variables like 'version'"),
        ("mysql", "explain extended select 1"),
        ("mysql", "select /*!40001 sql_no_cache */ 1 # it's fine"),
        ("duckdb", "pragma table_info('anchor')"),
        ("duckdb", "call pragma_version()"),
        ("duckdb", "explain select 1"),
        ("duckdb", "show tables"),
        ("duckdb", "summarize select 1"),
        ("duckdb", "pivot (select 'a' as k, 1 as n) on k using sum(n)"),
        ("sqlite", "pragma table_info(anchor)"),
        ("sqlite", "select 1 as [it's], 'a;b' /* left open"),
        ("postgres", "select $a$ it's; $a$, '{\"a\": 1}'::jsonb ? 'a' -- it's"),
    ],
)
def test_ordinary_sql_is_not_refused(request, name, query):
    result = run_test(expectation="set is not empty", conn_id=request.getfixturevalue(name).name, query=query)
    assert result.verdict == "Passed", result.message


@pytest.mark.parametrize(("placeholder", "parameters"), [("%(n)s", {"n": 1}), ("%s", [1])])
@pytest.mark.parametrize("pattern", ["as%", "%s"])
def test_a_percent_sign_beside_parameters(server, placeholder, parameters, pattern):
    def message(like):
        query = f"select 1 where 'as' like '{like}' and 1 = {placeholder}"
        return run_test(expectation="set is not empty", conn_id=server.name, query=query, parameters=parameters).message

    assert "Write %% for a percent sign." in message(pattern)
    assert message(pattern.replace("%", "%%")) == "The set is not empty."


@pytest.mark.parametrize("name", ["a#b.db", "a?b.db", "a%41.db", "a b&c=d.db"])
def test_a_sqlite_path_is_taken_as_it_stands(tmp_path, connect, name):
    with closing(sqlite3.connect(tmp_path / name)) as database:
        database.execute("create table t as select 1")
    options = {"expectation": "set is not empty", "query": "select * from t"}
    assert run_test(conn_id=connect("odd", conn_type="sqlite", host=str(tmp_path / name)), **options).passed
    assert not run_test(conn_id=connect("odd", conn_type="sqlite", host=f"{tmp_path}/no{name}"), **options).passed
    assert [path.name for path in tmp_path.iterdir()] == [name]
