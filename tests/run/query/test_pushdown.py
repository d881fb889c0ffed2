import os
import random
from collections import Counter
from types import SimpleNamespace
from uuid import UUID

import airflow  # noqa: F401 (imported during a test, it would remove the handler of caplog)
import psycopg
import pytest

from cat_airflow import run_test
from cat_airflow.engines.postgres import Postgres
from cat_airflow.reading.columns import Column, Kind
from tests.support import running
from tests.support.engines import compare
from tests.support.lists import marked

ROUNDS = int(os.environ.get("CAT_TEST_ROUNDS", "20"))
PROVEN = "The database did all the work."
COLUMNS = "id integer, n integer, price decimal(9, 2), word varchar(9)"
CELLS = [["null", *map(str, range(12))], ["null", "0", "1"], ["null", "0", "1.5"]]
CELLS += [["null", "''", "'ox'", "'OX'", "'ox '", "'N'", "'öx'", "'a|b'"]]


@pytest.fixture(autouse=True)
def log(caplog):
    caplog.set_level("INFO", "cat_airflow")


def damaged(chance, rows):
    rows = [list(row) for row in rows]
    one, other, at = chance.choice(rows), chance.choice(rows), chance.randrange(len(CELLS))
    match chance.choice(["nothing", "change", "swap", "repeat", "repeat twice", "lose", "shuffle"]):
        case "change":
            one[at] = chance.choice(CELLS[at])
        case "swap":
            one[at], other[at] = other[at], one[at]
        case "repeat":
            rows.append(one)
        case "repeat twice":
            rows += [one, one]
        case "lose":
            rows.remove(one)
        case "shuffle":
            chance.shuffle(rows)
    return rows


@pytest.mark.slow
@pytest.mark.parametrize("connections", ["one", "two"])
def test_fast_path_pushdown_and_plain_path_agree(engine, connections, connect, monkeypatch, caplog):
    chance = random.Random(f"{engine.name} {connections}")
    other = engine.name if connections == "one" else connect("twin", **engine.fields)
    verdicts = Counter()
    for _ in range(60):
        rows = [[chance.choice(cells) for cells in CELLS] for _ in range(chance.randint(1, 8))]
        tables = [
            engine.table(f"place integer, {COLUMNS}", [", ".join([str(at), *row]) for at, row in enumerate(side)])
            for side in (rows, damaged(chance, rows))
        ]
        first, second = (f"select id, n, price, word from {table} order by place" for table in tables)
        options = chance.choice([{}, {"key": "id"}, {"key": "word"}, {"sort_data": True}])
        options |= chance.choice([{}, {}, {"expectation": "contains"}, {"expectation": "second contains first"}])
        options |= chance.choice([{}, {}, {"ignore_case": True}, {"tolerance": 1}, {"ignore_columns": "n"}])
        options |= {"log_number_of_errors": True}

        results = [compare(engine, first, other, second, pushdown=pushdown, **options) for pushdown in (False, True)]
        findings = {(result.verdict, result.differences, result.first_rows, result.second_rows) for result in results}
        assert len(findings) == 1, "\n".join([str(options), *(result.message for result in results)])
        verdicts[results[0].verdict] += 1
    assert verdicts.keys() == {"Passed", "Failed"}
    assert (PROVEN in caplog.text) == (connections == "one" or engine.name != "sqlite")


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (["1, 10, 'a'", "2, 20, 'a'"], ["1, 20, 'a'", "2, 10, 'a'"]),
        (["1, null, 'a'"], ["1, 0, 'a'"]),
        (["1, null, 'a'"], ["null, 1, 'a'"]),
        (["1, 1, null"], ["1, 1, ''"]),
        (["1, 1, 'ox'"], ["1, 1, 'OX'"]),
        (["1, 1, 'ox'"], ["1, 1, 'ox '"]),
        (["1, 11, 'a'"], ["11, 1, 'a'"]),
        (["1, 1, 'a'"] * 3, ["1, 1, 'a'"]),
        (["1, 1, 'a'"] * 2, ["2, 2, 'b'"] * 2),
    ],
)
def test_what_fools_a_careless_fingerprint(engine, first, second):
    blind = {"sqlite": "collate nocase", "duckdb": "collate nocase"}.get(engine.name, "")
    first, second = (engine.table(f"a integer, b integer, c varchar(9) {blind}", rows) for rows in (first, second))
    result = compare(engine, f"select * from {first}", engine, f"select * from {second}", sort_data=True, pushdown=True)
    assert result.verdict == "Failed"


#: Values that PostgreSQL's own hashes confuse, such as those of 64 bits whose halves give the same XOR.
NEAR_TWINS = {
    "int2": ["0", "1", "-1"],
    "int8": ["0", "1", "-1", "4294967296", "4294967297", "-9223372036854775808"],
    "bool": ["t", "f"],
    "float8": ["0", "1", "-1", "1.0000000000000002", "NaN", "Infinity"],
    "numeric": ["0", "1", "-1", "10000", "0.0001", "-0.0001", "NaN", "Infinity", "-Infinity"],
    "date": ["2000-01-01", "2000-01-02", "infinity", "-infinity"],
    "timestamp": [
        *("1970-01-01", "2000-01-01", "2000-01-01 01:11:34.967297", "infinity", "-infinity"),
        *(f"{year}-12-31 23:59:59.99999{last}" for year in (1600, 1700, 2199, 2300) for last in (7, 8, 9)),
    ],
    "timestamptz": ["2000-01-01 00:00Z", "2000-01-01 01:11:34.967297Z"],
    "uuid": [str(UUID(int=0)), str(UUID(int=1))],
    "text": ["", " ", "a", "A", "aa", "é", "Ã©"],
    "interval": ["1 month", "30 days"],
}


def hashes_of_near_twins(server, types, seed):
    listed = {each: ", ".join(f"'{value}'" for value in NEAR_TWINS[each]) for each in types}
    rows = ", ".join(f"unnest(array[null, {listed[each]}]::{each}[]) c{at}" for at, each in enumerate(types))
    cells = [(Column("", Kind.ANY, each), f"c{at}") for at, each in enumerate(types)]
    place = {"host": "127.0.0.1", "user": server.login, "dbname": server.database}
    with psycopg.connect(**place, client_encoding="utf8") as session:
        return [each for (each,) in session.execute(f"select {Postgres.dialect.row_hash(cells, seed)} from {rows}")]


def test_postgres_gives_each_row_a_hash_of_its_own(postgres):
    chance = random.Random(1)
    mixed = [chance.choices(list(NEAR_TWINS), k=4) for _ in range(ROUNDS)]
    for types in [*([each] * 3 for each in NEAR_TWINS), *mixed]:
        hashes = hashes_of_near_twins(postgres, types, chance.getrandbits(62))
        assert None not in hashes and len(set(hashes)) == len(hashes), types


@pytest.mark.slow
def test_postgres_hashes_text_alike_in_any_encoding(postgres):
    latin = SimpleNamespace(login=postgres.login, database=f"{postgres.database}_latin")
    postgres.execute(f"create database {latin.database} template template0 encoding latin1 locale 'C'")
    try:
        assert hashes_of_near_twins(latin, ["text"], 2**61) == hashes_of_near_twins(postgres, ["text"], 2**61)
    finally:
        postgres.execute(f"drop database {latin.database} (force)")


@pytest.mark.parametrize("changed", [None, 0, 99, 100, 599])
def test_postgres_hashes_every_column_of_a_wide_row(postgres, caplog, changed):
    first, second = (", ".join(f"i + {int(at == odd)} as n{at}" for at in range(600)) for odd in (None, changed))
    queries = [postgres.series(2, cells) for cells in (first, second)]
    result = compare(postgres, queries[0], postgres, queries[1], sort_data=True, pushdown=True)
    assert (result.verdict, PROVEN in caplog.text) == (("Passed", True) if changed is None else ("Failed", False))


def test_rows_that_hash_differently_the_second_time(server, caplog):
    cells = "i, now()" if server.name == "postgres" else "i, now(6)"
    result = compare(server, server.series(5, cells), server, server.series(3, cells), sort_data=True, pushdown=True)
    assert result.verdict == "Failed"
    assert "the rows changed between the two readings" in caplog.text


def test_the_database_narrows_the_search(engine, caplog):
    first, second = engine.series(20_000, "i, 0 as v"), engine.series(20_000, "i, case when i = 777 then 1 else 0 end")
    result = compare(engine, first, engine, second, key="i", pushdown=True, maximum_errors_logged=5)
    assert (marked(result), result.first_rows) == ([(1, "<", "777", "0"), (2, ">", "777", "1")], 20_000)
    assert result.sample.first_columns == ["i", "v"]
    assert ("Strategy: streaming" if engine.name == "sqlite" else "narrowed the search") in caplog.text


def test_the_database_counts(engine, caplog):
    options = {"expectation": "set row count", "expected_row_count": 5, "pushdown": True}
    result = run_test(conn_id=engine.name, query=engine.series(1234, "i, null as v") + " order by 1;", **options)
    assert result.message == "The expected row count 5 did not match the actual row count 1234."
    assert PROVEN in caplog.text


def test_what_cannot_be_proven_is_streamed_with_the_reason(postgres, sqlite, caplog):
    assert compare(postgres, "select 1", sqlite, "select 1", pushdown=True).verdict == "Passed"
    assert "Strategy: streaming, because SQLite has no known way to hash a row as other engines do." in caplog.text
    assert compare(postgres, "select 1 as v", postgres, "select 1.0", pushdown=True).verdict == "Passed"
    assert "because column 1 is int4 in one set and numeric in the other, so the rows are hashed as text" in caplog.text


def in_ranges(partitions, **options):
    return running.in_ranges(
        partitions, **{"expectation": "sets match", "key": "id", "log_number_of_errors": True} | options
    )


@pytest.mark.parametrize(
    ("key_type", "keys"),
    [
        ("bigint", ["null", "-9000000000", "-1", "0", "1", "9000000000"]),
        ("decimal(9, 2)", ["null", "-0.5", "0", "0.99", "1", "6.01", "7"]),
        ("date", ["null", "'2031-01-01'", "'2031-01-02'", "'2031-01-09'", "'2031-02-01'"]),
    ],
)
@pytest.mark.slow
def test_no_row_falls_between_ranges(engine, postgres, key_type, keys):
    if (engine.name, key_type) == ("sqlite", "date"):
        key_type, keys = "real", ["null", "-1e30", "0.1", "1", "2", "3", "1e15"]
    tables = [
        each.table(f"id {key_type}, v integer", [f"{key}, {v}" for key in keys])
        for each, v in [(engine, 1), (postgres, 2)]
    ]
    options = {"first_conn_id": engine.name, "second_conn_id": "postgres", "maximum_errors_logged": 3}
    ranges, result = in_ranges(7, query=f"select * from {tables[0]}", second_query=f"table {tables[1]}", **options)
    assert len(ranges) >= 4
    assert (result.totals.changed, result.first_rows, result.second_rows) == (len(keys),) * 3, result.message
    assert len(result.sample.rows) == 6


SKEWED_KEYS = {
    "numbers": (["bigint"], ["bigint"], lambda i: [i**4]),
    "text": (["text"], ["varchar(40)"], lambda i: [f"{'aAäb_ '[i % 6]}{'%' * (i % 2)}{i}"]),
    "UUIDs": (["uuid"], ["varchar(36)"], lambda i: [str(UUID(int=i * 2**100 + 0xABC)).upper()]),
    "several columns": (["integer", "text"], ["integer", "varchar(9)"], lambda i: [int(i > 30), f"k{i}"]),
}


@pytest.mark.parametrize("kind", SKEWED_KEYS)
@pytest.mark.slow
def test_ranges_of_any_key_are_of_equal_size(engine, postgres, kind):
    *types, key_of = SKEWED_KEYS[kind]
    keys = [[repr(cell) for cell in key_of(number)] for number in range(400)] + [["null"] * len(types[0])]
    names = [f"k{at}" for at in range(len(types[0]))]
    tables = []
    for each, own in zip((postgres, engine), types, strict=True):
        columns = ", ".join(map("{} {}".format, names, own))
        tables.append(each.table(f"{columns}, v integer", [f"{', '.join(key)}, 1" for key in keys]))
    sets = {"query": f"table {tables[0]}", "second_query": f"select * from {tables[1]}", "second_conn_id": engine.name}
    _, found = running.ranges_of(4, expectation="sets match", first_conn_id="postgres", key=names, **sets)
    assert [(each.error, each.differences) for each in found] == [("", 0)] * 4
    assert sorted(each.second_rows for each in found) == [100, 100, 100, 101]


@pytest.mark.slow
def test_a_large_table_is_cut_by_a_sample(engine):
    query = engine.series(50_000, "i * (i / 2) as id")
    _, found = running.ranges_of(
        4, expectation="sets match", conn_id=engine.name, query=query, second_query=query, key="id"
    )
    assert [11_000 < each.first_rows < 14_000 for each in found] == [True] * 4


@pytest.mark.parametrize(("first", "second", "options"), [("'7'", "7", {}), ("'ox'", "'OX'", {"ignore_case": True})])
def test_a_key_with_no_common_order_is_one_range(postgres, caplog, first, second, options):
    queries = {"query": f"select {first} as id", "second_query": f"select {second}"}
    ranges, result = in_ranges(2, conn_id="postgres", **queries, **options)
    assert (ranges, result.verdict, "runs as one range" in caplog.text) == ([[None, None]], "Passed", True)


def test_ranges_give_away_no_masked_value(sqlite):
    query = "select 1 id, 'a' card, 'MARKER' card union all select 9, 'a', 'MARKER'"
    options = {"conn_id": "sqlite", "query": query, "second_query": "select 1 id, 'a', 'b'"}
    assert "MARKER" not in str(in_ranges(2, mask_columns="card", **options)[1])
    _, result = in_ranges(2, mask_columns="id", **{**options, "query": options["second_query"]})
    assert "the first key column cannot be masked" in result.message


@pytest.mark.slow
@pytest.mark.parametrize("expectation", ["contains", "sets match"])
def test_a_pass_is_not_pieced_together_from_two_readings(postgres, expectation):
    """Each run of the second query has one wrong row, and seldom the same one."""
    second = postgres.series(2, "i, (i = (select 1 + floor(random() * 2)))::int")
    options = {"expectation": expectation, "key": "i", "pushdown": True}
    verdicts = {compare(postgres, postgres.series(2, "i, 0"), postgres, second, **options).verdict for _ in range(12)}
    assert verdicts == {"Failed"}


@pytest.mark.parametrize("hidden", [False, True], ids=["in the query", "in a view"])
def test_a_sample_is_not_split_into_ranges(postgres, caplog, hidden):
    query = "select (random() * 1e12)::bigint as id from generate_series(1, 9)"
    if hidden:
        postgres.execute(f"create or replace view sampled as {query}")
    query = "table sampled" if hidden else query
    ranges, _ = in_ranges(8, conn_id="postgres", query=query, second_query="select 1 as id")
    assert ranges == [[None, None]]
    assert "The test runs as one range, because a query may give other rows" in caplog.text


def test_each_test_logs_its_strategy_once(mysql, caplog):
    for pushdown in (False, True):
        compare(mysql, "select 1", mysql, "select 1", key="1", pushdown=pushdown)
    streamed, pushed = (line for line in caplog.messages if line.startswith("Strategy"))
    assert streamed == "Strategy: streaming, because pushdown is off."
    assert pushed.startswith("Strategy: pushdown fingerprints, because both sets are on MySQL.")
    assert "streaming is faster unless the network is slow" in pushed
