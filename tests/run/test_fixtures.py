"""``Given`` and ``Expected rows``. The oracle is the same query on tables that really hold the rows."""

import os
from collections import Counter
from random import Random

import pytest

from cat_airflow import run_suite, run_test
from tests.support.lists import marked

ROUNDS = int(os.environ.get("CAT_TEST_ROUNDS", 1))
ORDERS = "id integer, customer integer, status varchar(12), total decimal(8, 2), day date, rate double precision"
CUSTOMERS = "id integer, name varchar(20), is_new boolean"
VALUES = {
    "id": [1, 2, 3, -4],
    "customer": [1, 2, 9],
    "status": ["paid", "Paid", "it's", "50%", "007", "", "a\\b"],
    "total": ["0.50", "-3.25", "100"],
    "day": ["2031-03-04", "1999-12-31"],
    "rate": ["0.5", "2"],
    "name": ["Ann", "orders", "é"],
    "is_new": [True, False],
}
QUERIES = [
    "select * from {o}",
    "select o.id, c.name from {o} as o left join {c} c on c.id = o.customer",
    "select {o}.status, count(*) as n, sum({o}.total) as total from {o} group by {o}.status",
    "with {o} as (select id, total * 2 as total from {s}.{o} where total > 0) select * from {o}",
    "with a as (select * from {o}), {c} as (select id from a) select id, '{o}' as t from {c} -- from {o}",
    "select id, (select max(day) from {o} x where x.customer = {c}.id) as last from {c} where is_new",
    "select id, rate / 4 as r from {o} where exists (select 1 from {c} where {c}.id = {o}.customer);",
    "select status from {o} where status like '%0%' union all select name from {c}",
    "select {s}.{o}.id, day from {s}.{o} where day >= '2000-01-01' order by 1",
    "select a.id, b.id as other from {o} a, {s}.{o} b where a.status = b.status",
]


def schema_of(engine):
    return {"postgres": "public", "mysql": getattr(engine, "database", "")}.get(engine.name, "main")


def random_rows(random, columns):
    names = [column.split()[0] for column in columns.replace("8, 2", "").split(", ")]
    return [
        {name: random.choice([*VALUES[name], None]) for name in names if random.random() < 0.85}
        for _ in range(random.choice([0, 1, 4, 7]))
    ]


def holding(engine, columns, rows):
    table = engine.table(columns, [])
    for row in rows:
        row = {"id": None} | row
        engine.execute(
            f"insert into {table} ({', '.join(row)}) values ({', '.join(map(engine.literal, row.values()))})"
        )
    return table


@pytest.mark.parametrize("seed", range(ROUNDS))
@pytest.mark.parametrize("query", QUERIES)
def test_a_query_gives_what_it_would_on_tables_with_those_rows(engine, query, seed):
    random = Random(f"{seed}{query}")
    rows = {"o": random_rows(random, ORDERS), "c": random_rows(random, CUSTOMERS)}
    real = {"o": holding(engine, ORDERS, [{"id": 77, "total": 5}]), "c": holding(engine, CUSTOMERS, [{"id": 77}])}
    twins = {"o": holding(engine, ORDERS, rows["o"]), "c": holding(engine, CUSTOMERS, rows["c"])}
    twin_query = query.replace("'{o}'", f"'{real['o']}'").format(s=schema_of(engine), **twins)
    is_read = {"o": True, "c": "{c}" in query and "{c} as (" not in query}
    options = {"conn_id": engine.name, "query": query.format(s=schema_of(engine), **real)}
    options["given"] = {real[name]: rows[name] for name in rows if is_read[name]}

    result = run_test(**options, expectation="sets match", second_query=twin_query, sort_data=True)
    wanted = engine.execute(twin_query)
    assert (result.verdict, result.first_rows) == ("Passed", len(wanted)), result.message
    assert result.tables == [name for name in result.tables if name.rpartition(".")[2] in twins.values()]

    with engine.connect() as connection:
        cursor = connection.cursor() if engine.name != "duckdb" else connection
        cursor.execute(twin_query)
        names = [column[0] for column in cursor.description]
    kept = random.sample(names, random.randint(1, len(names)))
    expected = [{name: row[names.index(name)] for name in kept} for row in wanted]
    random.shuffle(expected)
    assert (result := run_test(**options, expected_rows=expected, unit_test=True)).verdict == "Passed", result.message
    for wrong in [
        *([expected[1:], [*expected, expected[0]]] if expected else []),
        [*expected[1:], dict.fromkeys(kept)],
    ]:
        is_the_same = Counter(map(str, wrong)) == Counter(map(str, expected))
        assert run_test(**options, expected_rows=wrong).verdict == ("Passed" if is_the_same else "Failed")
    assert engine.execute(f"select id from {real['o']}") == [(77,)]


@pytest.fixture
def orders(postgres):
    return postgres.table("id int, status varchar(4), total numeric(6, 2), tags text[], doc jsonb", ["7, 'real', 1"])


def on(table, query="select * from {0}", rows=({"id": 1},), **options):
    options = {"expected_rows": [{"id": 1}], "given": {table: rows}} | options
    return run_test(conn_id="postgres", query=query.format(table), **options)


def test_values_have_the_types_of_the_real_columns(orders):
    rows = [{"ID": "1", "status": "too long", "total": 1.005, "tags": "{a,b}", "doc": {"k": [1]}}]
    query = "select pg_typeof(id)::text as type, status, total, tags[2] as tag, doc -> 'k' as k, tags from only {0}"
    expected = {"type": "integer", "status": "too long", "total": 1.01, "tag": "b", "k": "[1]", "tags": "{a,b}"}
    assert (result := on(orders, query, rows, expected_rows=[expected])).verdict == "Passed", result.message


@pytest.mark.parametrize("expected", [{"n": 0.4}, {"n": "4e-1"}, {"total": 1.004}, {"day": "2031-03-04 10:00"}])
def test_an_expected_value_is_not_made_to_fit(engine, expected):
    table = engine.table("n integer, total decimal(6, 2), day date", ["0, 1, '2031-03-04'"])
    options = {"conn_id": engine.name, "query": f"select * from {table}"}
    assert not run_test(**options, expected_rows=[expected]).passed
    assert run_test(**options, expected_rows=[{"n": 0.0, "total": "1.000", "day": "2031-03-04"}]).passed
    if engine.name in ("postgres", "duckdb"):
        assert run_test(**options, expected_rows=[expected], round_expected_rows=True).passed


@pytest.mark.parametrize("engine", ["postgres", "duckdb"], indirect=True)
def test_an_expected_time_keeps_its_zone(engine):
    query = "select timestamp '2031-03-04 10:00' as plain, timestamptz '2031-03-04 10:00+00' as zoned"
    for name in ("plain", "zoned"):
        for time, verdict in [("10:00:00+02", "Failed"), ("12:00:00+02", "Passed")]:
            result = run_test(conn_id=engine.name, query=query, expected_rows=[{name: f"2031-03-04 {time}"}])
            assert result.verdict == verdict, result.message


def test_given_values_are_what_the_table_would_hold(engine):
    table = engine.table("n integer, total decimal(6, 2), is_new boolean, doc json", [])
    row = {"n": 1.6, "total": 1.005, "is_new": True, "doc": {"k": "é"}}
    held = holding(engine, "id integer, n integer, total decimal(6, 2)", [])
    engine.execute(f"insert into {held} values (1, 1.6, 1.005)")
    ((n, total),) = engine.execute(f"select n, total from {held}")
    expected = row | {"n": n, "total": total, "is_large": False}
    query = f"select n, total, is_new, doc, n > 5 as is_large from {table}"
    result = run_test(conn_id=engine.name, query=query, given={table: [row]}, expected_rows=[expected])
    assert result.verdict == "Passed", result.message


@pytest.mark.parametrize(
    ("name", "query", "verdict"),
    [
        ("postgres", 'with "{upper}" as (select id from {given}) select id from {real}', "Error"),
        ("duckdb", 'with "{upper}" as (select id from {given}) select id from {real}', "Passed"),
        ("duckdb", "select id from {given} join query_table('{real}') using (id)", "Error"),
        ("sqlite", "select id from {given} where id in {real}", "Error"),
        (
            "sqlite",
            "with a as (select id from b), b as (select id from {given}) select id from a where id in b",
            "Passed",
        ),
    ],
)
def test_a_real_table_is_not_read_unnoticed(request, name, query, verdict):
    given, real = (request.getfixturevalue(name).table("id integer", ["1"]) for _ in range(2))
    options = {"given": {given: [{"id": 1}]}, "expected_rows": [{"id": 1}], "unit_test": True}
    result = run_test(conn_id=name, query=query.format(given=given, real=real, upper=real.upper()), **options)
    assert (result.verdict, "would still read" in result.message) == (verdict, verdict == "Error"), result.message


def test_bits_are_not_cut(postgres):
    table = postgres.table("b bit(3)", [])
    assert on(table, rows=[{"b": "101"}], expected_rows=[{"b": "101"}]).passed
    assert on(table, rows=[{"b": "101"}], expected_rows=[{"b": "1011"}]).verdict == "Failed"


def test_a_tolerance_reaches_the_first_column(orders):
    rows, expected = [{"id": 1, "total": 5}], [{"total": 5.5, "id": 1}]
    assert on(orders, rows=rows, expected_rows=expected, tolerance=0.5).passed


def test_a_failure_is_the_keyed_table_of_the_expected_columns(orders):
    rows = [{"id": 1, "total": 5, "status": "paid"}, {"id": 2, "total": 6}]
    result = on(orders, rows=rows, expected_rows=[{"id": 2, "total": 6}, {"id": 1, "total": -5}])
    assert marked(result) == [(1, "<", "1", "5.00"), (2, ">", "1", "-5.00")]
    assert "the second is what was expected" in result.message
    expected = [{"status": "x", "id": 1, "total": 5}, {"status": "x", "id": 2, "total": 7}]
    result = on(orders, rows=[row | {"status": "x"} for row in rows], expected_rows=expected)
    assert marked(result) == [(1, "<", "x", "2", "6.00"), (2, ">", "x", "2", "7.00")]


def test_as_many_rows_as_the_limit(sqlite):
    table, rows = sqlite.table("id integer", []), [{"id": n} for n in range(10_000)]
    options = {"conn_id": "sqlite", "query": f"select * from {table}", "expected_rows": rows}
    assert run_test(**options, given={table: rows}).first_rows == 10_000
    with pytest.raises(ValueError, match="limit of 10,000"):
        run_test(**options, given={table: [*rows, {}]})


def test_parameters_and_percent_signs(orders):
    query, rows = "select id, status from {0} where id = %(id)s", [{"id": 1, "status": "%s"}, {"id": 2}]
    assert on(orders, query, rows, parameters={"id": 1}, expected_rows=rows[:1]).verdict == "Passed"


def test_what_is_an_error(postgres, orders):
    other, view = postgres.table("id int", ["1"]), f"v{orders}"
    postgres.execute(f"create view {view} as select * from {orders}", f"create schema s{orders}")
    postgres.execute(f"create table s{orders}.{orders} as select 1 as id")
    both = f"select * from public.{orders} a join s{orders}.{orders} b using (id)"
    for result, words in [
        (on(orders, f"select * from {view}"), f"no query reads the table {orders}"),
        (on(orders, "with {0} as (select 1 as id) select * from {0}"), "no query reads the table"),
        (on(f"public.{orders}", f"select * from s{orders}.{orders}"), "no query reads the table"),
        (on(orders, f"select id from {{0}} join {other} using (id)", unit_test=True), f"would still read {other}."),
        (on(orders, rows=f"select * from {other}", unit_test=True), f"would still read {other}."),
        (on(orders, both), f"may be public.{orders} or s{orders}.{orders}"),
        (on(orders, given={orders: [], f"public.{orders}": []}), "one table twice"),
        (on(orders, rows=[{"idd": 1}]), "there is no column 'idd'. Did you mean 'id'?"),
        (on(orders, rows=[{"id": 1, "ID": 2}]), "row 1 names a column twice"),
        (on(orders, rows=[{"id": [1]}]), "in row 1, id does not suit its type"),
        (on(orders, expected_rows=[{"nope": 1}]), "Expected rows: there is no column 'nope'"),
        (on(orders, expected_rows=[{}]), "names no column"),
        (on(orders, "select id from {0} where id operator pg_catalog 1"), "cannot be parsed"),
    ]:
        assert result.verdict == "Error" and words in result.message, result.message
    assert on(orders, f"select id from {{0}} join {other} using (id)").verdict == "Passed"
    assert on(f"public.{orders}", both).verdict == "Passed"


def test_a_unit_test_that_cannot_be_parsed_is_not_checked(orders):
    result = on(orders, "select id from {0} where id operator pg_catalog 1", unit_test=True)
    assert result.only_warns and result.message.startswith("Not checked")


def test_a_mask_follows_a_renamed_column(orders):
    query, options = f"select id, status as word from {orders}", {"mask_columns": "status"}
    result = run_test(conn_id="postgres", query=query, expected_rows=[{"id": 7, "word": "x"}], **options)
    assert result.verdict == "Failed" and "real" not in result.message


@pytest.mark.parametrize(
    "content",
    ["id,status,total\n1,007,1.50\n2,,\n", "\ufeffOrders\r\n\r\nID;Status;Total\r\n1;007;1,50\r\n2;;\r\n"],
)
def test_files_beside_a_suite(orders, suite, content):
    suite(content, "fixtures/orders.csv")
    suite("select 1 as id, '007' as status, 3 as twice union all select 2, null, null;", "fixtures/expected.sql")
    path = suite(f"""
        Tests:
          - Name: Twice
            Data source: postgres
            Query: select id, status, 2 * total as twice from {orders}
            Given: {{{orders}: fixtures/orders.csv}}
            Expected rows: fixtures/expected.sql
    """)
    ((result),) = run_suite(path)
    assert (result.verdict, result.first_rows) == ("Passed", 2), result.message


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"given": {"t": "a,b\n1,2"}}, "t: must be a list of rows"),
        ({"given": [{"a": 1}]}, "must map tables to their rows"),
        ({"second_query": "select 1"}, "already comes from expected_rows"),
        ({"expectation": "set is empty"}, "reads one set only"),
        ({"key": "a", "repair_path": "a.sql", "repair_table": "t"}, "made up"),
    ],
)
def test_mistakes(options, words):
    with pytest.raises(ValueError, match=words):
        run_test(**{"conn_id": "any", "query": "select a from t", "expected_rows": []} | options)
