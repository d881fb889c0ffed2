"""What only some engines have in their catalogs. The conformance suite holds what all of them have."""

import uuid

import pytest

from cat_airflow.engines.connections import from_airflow
from cat_airflow.reading.source import SourceError
from cat_airflow.runtime.session import Query, Session
from tests.support import engines, servers
from tests.support.proxy import cutting_proxy
from tests.support.targets import Target


def catalog_of(conn_id):
    return Session().catalog(from_airflow(conn_id))


def rows_of(conn_id, sql):
    return Session().answers([Query(from_airflow(conn_id), sql, None, "the query")])[0]


@pytest.fixture
def name():
    return f"cat_{uuid.uuid4().hex[:8]}"


@pytest.fixture
def schema(postgres, name):
    """A schema, and an account of the same name that may use it."""
    postgres.execute(f"create schema {name}; create role {name} login; grant usage on schema {name} to {name}")
    yield name
    postgres.execute(f"drop schema {name} cascade; drop owned by {name}; drop role {name}")


def test_kinds_and_inheritance_on_postgres(postgres, schema):
    postgres.execute(
        f"""set search_path = {schema};
        create table parent as select 1 as n; create table child () inherits (parent); insert into child values (2);
        create table whole (n int) partition by list (n); create table part partition of whole default;
        create materialized view stored as select 1; create view plain as select 1"""
    )
    catalog = catalog_of("postgres")
    assert {each.name: (each.kind, each.parents, each.children) for each in catalog.tables(schema)} == {
        "parent": ("table", (), ((schema, "child"),)),
        "child": ("table", ((schema, "parent"),), ()),
        "whole": ("table", (), ()),
        "stored": ("materialized view", (), ()),
        "plain": ("view", (), ()),
    }
    assert rows_of("postgres", f"select n from {catalog.dialect.only(schema, 'parent')}") == [(1,)]


def test_a_domain_of_a_domain(postgres, schema):
    postgres.execute(
        f"""set search_path = {schema};
        create domain amount as numeric(9, 2); create domain given as amount not null; create domain price as given;
        create table t (a amount, p price)"""
    )
    found = [(each.kind, each.scale, each.nullable) for each in catalog_of("postgres").columns(schema, "t")]
    assert found == [("decimal", 2, True), ("decimal", 2, False)]


def test_policies_and_grants_on_postgres(postgres, schema, connect):
    guarded = ["guarded", "owned", "forced"]
    tables = "; ".join(f"create table {each} (a int, b int)" for each in [*guarded, "open", "partly", "denied"])
    policies = "; ".join(f"alter table {each} enable row level security" for each in guarded)
    postgres.execute(
        f"""set search_path = {schema}; {tables}; {policies}; alter table forced force row level security;
        alter table owned owner to {schema}; alter table forced owner to {schema};
        create view as_owner as table guarded; create view as_caller with (security_invoker = on) as table guarded;
        create view outermost as table as_caller;
        grant select on guarded, open, as_owner, as_caller, outermost to {schema};
        grant select (a) on partly to {schema}"""
    )
    catalog = catalog_of(connect("reader", **{**postgres.fields, "login": schema}))
    assert {each.table: each.hides for each in catalog.restrictions(schema)} == {
        **dict.fromkeys(["guarded", "forced", "as_caller", "outermost"], "rows"),
        "partly": "columns",
        "denied": "table",
    }
    assert ["row-level security" in each.sentence for each in catalog.restrictions(schema, "guarded")] == [True]
    assert catalog_of("postgres").restrictions(schema) == []


def test_grants_on_mysql(mysql, name, connect):
    whole, partly = (mysql.table("a int, b int", []) for _ in range(2))
    account = f"{name}@'127.0.0.1'"
    mysql.execute(f"create user {account}")
    try:
        mysql.execute(f"grant select on {whole} to {account}", f"grant select (a) on {partly} to {account}")
        catalog = catalog_of(connect("reader", **{**mysql.fields, "login": name}))
        assert catalog.omits_tables()
        assert [(each.table, each.hides) for each in catalog.restrictions()] == [(partly, "columns")]
        assert catalog.restrictions(None, whole) == []
        mysql.execute(f"grant select on {mysql.database}.* to {account}")
        assert (catalog.omits_tables(), catalog.restrictions()) == (False, [])
    finally:
        mysql.execute(f"drop user {account}")


def test_shadow_tables_are_no_tables(tmp_path, connect):
    database = engines.Sqlite(tmp_path / "shadows.db")
    database.execute(
        "create virtual table new using fts5(body)",
        "create virtual table old using fts4(body)",
        "create virtual table place using rtree(id, low, high)",
        "create table new_stat (body)",
        "create table outside_content (body)",
        "create virtual table outside using fts5(body, content = 'outside_content')",
    )
    found = [each.name for each in catalog_of(connect("shadows", **database.fields)).tables()]
    assert found == ["new", "new_stat", "old", "outside", "outside_content", "place"]


def test_an_invisible_column_is_selected(mysql):
    table = mysql.table("id int invisible default 7, v int", ["1"])
    assert rows_of("mysql", f"select {catalog_of('mysql').select_list(None, table)} from {table}") == [(7, 1)]


@pytest.mark.slow
def test_computed_columns_are_selected_on_clickhouse(connect):
    with servers.clickhouse() as fields:
        target = Target(connect("clickhouse", **fields), fields)
        columns = "a Int8, b Int8 materialized a + 1, c Int8 alias a + 2, d Int8 ephemeral"
        table, quoted = target.create("table", f"({columns}) engine = Memory")
        target.execute(f"insert into {quoted} values (1)")
        assert target.rows(f"select {catalog_of('clickhouse').select_list(None, table)} from {quoted}") == [(1, 2, 3)]


def test_a_timeout_or_a_lost_connection_is_no_fault_of_the_query(server, connect):
    def blames_query(conn_id, sql):
        with pytest.raises(SourceError) as raised:
            rows_of(conn_id, sql)
        return raised.value.blames_query

    assert blames_query(server.name, "select no_such_column")
    impatient = connect("impatient", **server.fields, extra={"options": "-c statement_timeout=200"})
    slow = "set statement max_statement_time = 0.2 for select sum(seq % 7) from seq_1_to_99999999999"
    assert not blames_query(impatient, server.sleep(60) if server.name == "postgres" else slow)
    with cutting_proxy(server.port, 50_000, reset=False) as port:
        assert not blames_query(connect("cut", **{**server.fields, "port": port}), server.series(100_000))
