"""What a table's checks ask of the database, and what they make of an account that sees too little."""

import uuid

import pytest

from cat_airflow.checks.table.table import Table
from cat_airflow.engines.connections import from_airflow
from cat_airflow.engines.duckdb import DuckDbPredicates
from cat_airflow.engines.sqlite import SqlitePredicates
from tests.support.checks import check


@pytest.fixture
def asked(monkeypatch):
    """The SQL of the counting queries, in order."""
    queries, ask = [], Table.ask
    monkeypatch.setattr(Table, "ask", lambda table, sql: queries.append(sql) or ask(table, sql))
    return queries


@pytest.fixture
def reader(postgres, connect):
    """A role that has no grants yet. A connection of the same name reads as it, and looks in two schemas."""
    role = f"reader_{uuid.uuid4().hex[:8]}"
    postgres.execute(f"create role {role}", f"create schema {role} authorization {role}")
    connect(role, **postgres.fields, extra={"options": f"-c role={role} -c search_path={role},public"})
    yield role
    postgres.execute(f"drop owned by {role}", f"drop role {role}")


def test_rows_that_a_policy_hides_are_an_error_unless_it_is_intended(postgres, reader):
    hidden, plain = postgres.table("id integer", ["1", "null"]), postgres.table("id integer", ["1"])
    postgres.execute(
        f"grant select on {hidden}, {plain} to {reader}",
        f"alter table {hidden} enable row level security",
        f"create policy filled on {hidden} using (id is not null)",
    )
    cases = [(hidden, {"not_null": "id"}), (plain, {"references": {"columns": "id", "table": hidden}})]
    for table, written in cases:
        (refused,) = check([written], conn_id=reader, table=table)
        assert refused.verdict == "Error" and "row-level security" in refused.summary
        assert "Row level security: intended" in refused.summary
        (meant,) = check([written], conn_id=reader, table=table, row_level_security="intended")
        assert (meant.verdict, meant.first_rows) == ("Passed", 1)
    assert check([{"not_null": "id"}], conn_id="postgres", table=hidden)[0].verdict == "Failed"


def test_init_leaves_out_a_table_that_a_policy_filters_and_takes_a_materialized_view(postgres, reader, cli):
    postgres.execute(
        f"create table {reader}.hidden (id integer)",
        f"alter table {reader}.hidden enable row level security",
        f"create materialized view {reader}.kept as select 1 as id",
        f"grant select on {reader}.hidden, {reader}.kept to {reader}",
    )
    status, printed = cli("init", reader, "--profile")
    postgres.execute(f"drop table {reader}.hidden", f"drop materialized view {reader}.kept")
    assert status == 0 and "- Table: kept" in printed
    assert "# hidden is left out. A policy of row-level security" in printed


def test_init_ends_when_it_loses_its_connection(postgres, cli, monkeypatch):
    table, ask = postgres.table("id integer not null", ["1"]), Table.ask
    monkeypatch.setattr(Table, "ask", lambda self, sql: ask(self, "select pg_terminate_backend(pg_backend_pid())"))
    status, printed = cli("init", "postgres", table)
    assert status == 1 and "Not so today" not in printed, printed


def test_a_column_without_a_grant_is_an_error_that_says_so(postgres, reader):
    table = postgres.table("id integer, secret text", ["1, 'x'"])
    postgres.execute(f"grant select (id) on {table} to {reader}")
    (result,) = check([{"columns": {"id": "integer"}, "exact": True}], conn_id=reader, table=table)
    assert result.verdict == "Error" and "no grant to read every column" in result.summary


def test_an_invisible_column_is_checked_and_shown(mysql):
    table = mysql.table("id integer invisible primary key auto_increment, v integer", ["1", "null"])
    results = check([{"not_null": "v"}, {"between": {"id": [2, 2]}}], conn_id="mysql", table=table)
    assert [result.sample.rows[0].cells[0] for result in results] == ["2", "1"]
    assert mysql.execute(results[1].message.partition("To see all of them:\n")[2]) == [(1, 1)]


def test_a_table_s_checks_and_init_log_in_once(server, monkeypatch, cli):
    tables = [server.table("id integer primary key, n integer, day date", ["1, 2, null", "2, 2, null"]) for _ in "ab"]
    hook_class, logins = type(from_airflow(server.name).new_hook()), []
    get_conn = hook_class.get_conn
    monkeypatch.setattr(hook_class, "get_conn", lambda hook: logins.append(hook) or get_conn(hook))
    listed = [{"not_null": "day"}, {"unique": "n"}, {"volume": {"by": "day"}}, {"columns": {"id": "text"}}]
    listed += [{"references": {"columns": "id", "table": tables[1], "to": "n"}}]
    results = check(listed, conn_id=server.name, table=tables[0], maximum_errors_logged=1)
    assert ({result.verdict for result in results}, len(logins)) == ({"Failed"}, 1)
    assert (cli("init", server.name, *tables, "--profile")[0], len(logins)) == (0, 2)


@pytest.mark.slow
def test_a_scan_that_the_server_times_out_is_not_run_again(postgres, connect, asked):
    table = postgres.table("id integer", ["1"])
    hasty = connect("hasty", **postgres.fields, extra={"options": "-c statement_timeout=1500"})
    listed = [{"holds": "pg_sleep(60) is not null"}, *({"holds": f"id > {-at}"} for at in range(8))]
    results = check(listed, conn_id=hasty, table=table)
    assert {result.verdict for result in results} == {"Error"} and "statement timeout" in results[-1].message
    assert len(asked) == 1


@pytest.mark.parametrize("elsewhere", [None, {}, {"conn_id": "postgres"}])
def test_a_count_and_its_total_are_of_one_moment(postgres, monkeypatch, elsewhere):
    table, parent = postgres.table("id integer", ["1", "1", "null"]), postgres.table("id integer", ["2"])
    query = Table.query

    def after_a_load(self, sql):
        postgres.execute(f"insert into {table} select 1 from generate_series(1, 100)")
        return query(self, sql)

    monkeypatch.setattr(Table, "query", after_a_load)
    written = {"unique": "id"} if elsewhere is None else {"references": {"columns": "id", "table": parent, **elsewhere}}
    (result,) = check([written], conn_id="postgres", table=table)
    assert result.differences > 100 and result.first_rows == result.differences + 1


def test_a_table_named_like_its_column_gets_an_alias_where_the_name_would_mean_the_row(duckdb, monkeypatch, asked):
    name = f"city_{uuid.uuid4().hex[:8]}"
    duckdb.execute(f"create table {name} as from (values (1, 1), (null, 2)) t({name}, other)")
    listed = [{"not_null": name}, {"references": {"columns": "other", "table": name, "to": name}}]
    own_name = check(listed, conn_id="duckdb", table=name, where=f"{name}.other > 0")
    monkeypatch.setattr(DuckDbPredicates, "table_shadows_column", True)
    del asked[:]
    aliased = check(listed, conn_id="duckdb", table=name)
    assert [result.differences for result in own_name + aliased] == [1] * 4
    assert all(f'from "{name}" cat_table' in sql for sql in asked) and len(asked) == 2


def test_accepted_values_where_empty_text_is_null(sqlite, monkeypatch):
    """Oracle cannot be run here, so SQLite is made to read '' as it does."""
    monkeypatch.setattr(SqlitePredicates, "empty_text_is_null", True)
    monkeypatch.setattr(SqlitePredicates, "exact_text", "nullif({0}, '')")
    monkeypatch.setattr(SqlitePredicates, "exact_literal", "")
    table = sqlite.table("word text", ["'a'", "'b'", "''", "null"])
    listed = [{"accepted_values": {"word": values}} for values in (["a", ""], ["a"], [""])]
    assert [result.differences for result in check(listed, conn_id="sqlite", table=table)] == [1, 2, 2]


def test_the_sql_of_a_failure_keeps_its_tabs(postgres):
    table = postgres.table("word text", ["E'a\\tb'", "'c'", "'d'"])
    listed = [{"accepted_values": {"word": ["a\tb"]}}]
    (result,) = check(listed, conn_id="postgres", table=table, where="word\t<> 'd'")
    assert postgres.execute(result.message.partition("To see all of them:\n")[2]) == [("c",)]
