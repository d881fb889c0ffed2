"""The script that mends a table. Its round trip with every type is part of the conformance suite."""

import pytest

from cat_airflow import run_test
from tests.support.clients import run_script
from tests.support.engines import compare

COLUMNS = "id integer, word varchar(60), n integer"
AWKWARD = ["'); drop table x; --", "a\\", "line\r\nbreak\n\\.\n", "{{ ds }} ${x} :v %s ?", "~<~10> 🌳", ""]


@pytest.fixture
def mend(tmp_path):
    def mend(first, source, second, copy, query="select * from {}", **options):
        """Returns the result, and the statements."""
        path = tmp_path / "mend.sql"
        options = {"key": "id", "repair_path": str(path), "repair_table": copy} | options
        result = compare(first, f"select * from {source}", second, query.format(copy), **options)
        return result, path.read_text(encoding="utf-8").splitlines()[1:] if path.exists() else None

    return mend


def rows_of(engine, table):
    return engine.execute(f"select * from {table} order by id")


@pytest.mark.slow
def test_values_stay_values_in_the_engine_s_own_client(server, duckdb, mend, tmp_path):
    source = duckdb.table(
        COLUMNS, [f"{at}, '{word.replace(chr(39), chr(39) * 2)}', 1" for at, word in enumerate(AWKWARD)]
    )
    copy = server.table(COLUMNS, ["0, 'old', 1", "9, null, null"])
    for change in ("n = 1", "word = reverse(word), n = 2", "id = id + 100"):
        duckdb.execute(f"update {source} set {change}")
        result, statements = mend(duckdb, source, server, copy)
        assert result.verdict == "Failed"
        assert not any(mark in "".join(statements) for mark in ("{{", "${"))
        for _ in range(2):
            assert run_script(server, tmp_path / "mend.sql") == ""
            assert rows_of(server, copy) == rows_of(duckdb, source)


def test_a_row_that_has_changed_since_is_left_alone(engine, sqlite, mend):
    source = sqlite.table(COLUMNS, ["1, 'new', 1", "3, 'new', 1"])
    copy = engine.table(COLUMNS, ["1, 'old', 1", "2, 'old', 1"])
    result, statements = mend(sqlite, source, engine, copy)
    assert "None was run." in result.message
    assert rows_of(engine, copy) == [(1, "old", 1), (2, "old", 1)]
    engine.execute(f"update {copy} set word = 'OLD'", f"insert into {copy} values (3, 'newer', 1)", *statements)
    assert rows_of(engine, copy) == [(1, "OLD", 1), (2, "OLD", 1), (3, "newer", 1)]


def test_it_is_one_transaction(engine, sqlite, mend):
    source = sqlite.table(COLUMNS, ["1, 'new', 1", "2, 'new', null"])
    copy = engine.table(f"{COLUMNS} not null", ["1, 'old', 1"])
    with pytest.raises(Exception, match=r"(?i)null"):
        engine.execute(*mend(sqlite, source, engine, copy)[1])
    assert rows_of(engine, copy) == [(1, "old", 1)]


@pytest.mark.parametrize("pushdown", [False, True])
def test_a_repeated_key_is_refused_however_far_apart(duckdb, postgres, mend, pushdown):
    source, copy = duckdb.table("id integer", []), postgres.table("id integer", [])
    duckdb.execute(f"insert into {source} {duckdb.series(50_000)}")
    postgres.execute(f"insert into {copy} {postgres.series(50_000)}", f"insert into {copy} values (1)")
    result, statements = mend(duckdb, source, postgres, copy, pushdown=pushdown)
    assert (result.verdict, statements) == ("Error", None)
    assert "the second set has a repeated key, such as 1" in result.message


def test_columns_are_the_table_s_own(postgres, sqlite, mend):
    source = sqlite.table("id, at, list", ["'1', '2031-03-04 01:00:00', null"])
    copy = postgres.table(
        "nr integer, local timestamp, list integer[], more integer", ["1, '2000-01-01', '{1,null}', 7"]
    )
    _, statements = mend(
        sqlite, source, postgres, copy, "select nr as id, local, list from {}", second_time_zone="Japan"
    )
    postgres.execute(*statements)
    assert postgres.execute(f"select nr, local::text, list, more from {copy}") == [(1, "2031-03-04 10:00:00", None, 7)]
    result, _ = mend(sqlite, source, postgres, copy, "select nr + 1 as nr, local, list from {}")
    assert "'nr' is none" in result.message


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ({"mask_columns": "id"}, "repair_path: holds whole rows"),
        ({"maximum_errors_logged": 0}, "repair_path: holds whole rows"),
        ({"key": None}, "repair_path: needs a test of two sets, with a key"),
        ({"repair_table": None}, "repair_table: is missing"),
        ({"repair_path": "x.csv"}, "must end in .sql"),
    ],
)
def test_what_is_refused(options, says):
    sets = {"expectation": "sets match", "conn_id": "none", "query": "select 1", "second_query": "select 1"}
    with pytest.raises(ValueError, match=says):
        run_test(**sets | {"key": "id", "repair_path": "x.sql", "repair_table": "t"} | options)


def test_reconcile_has_flags_for_all_of_it(cli, postgres, mysql, tmp_path, monkeypatch):
    source = postgres.table(COLUMNS, ["1, 'new', 1", "2, 'new', 1"])
    mysql.execute(f"create table {source} ({COLUMNS})", f"insert into {source} values (1, 'old', 1), (3, 'old', 1)")
    monkeypatch.chdir(tmp_path)
    command = ["reconcile", "postgres", "mysql", "--tables", source, "--pushdown", "--allowed-lag", "0.01s"]
    status, output = cli(*command, "--repair-path", "mend.sql")
    assert (status, "has no key, so no statements" in output, list(tmp_path.iterdir())) == (1, True, [])
    status, output = cli(*command, "--repair-path", "mend.sql", "--key", "id")
    assert (status, "1 changed" in output) == (1, True)
    mysql.execute(*(tmp_path / f"mend.{source}.sql").read_text().splitlines()[1:])
    assert cli(*command)[0] == 0


@pytest.mark.parametrize(
    ("query", "says"),
    [
        ("select id, v from {0} where tenant = 1", "the key repeats among rows of the table that the second query"),
        ("select id, v from (select id + 1 as id, v from {0} where tenant = 1) x", "alone, under that name"),
        ("select a.id, b.v from {0} a join {0} b on a.id = b.id and a.tenant < b.tenant", "alone, under that name"),
        ("select oid::integer as id, 1 as v from pg_catalog.pg_am", "alone, under that name"),
    ],
)
def test_rows_that_were_not_compared_are_never_touched(postgres, sqlite, mend, query, says):
    source = sqlite.table("id integer, v integer", ["2, 5"])
    copy = postgres.table("tenant integer, id integer, v integer", ["1, 1, 0", "2, 1, 0"])
    result, statements = mend(sqlite, source, postgres, copy, query)
    assert (result.verdict, statements) == ("Error", None)
    assert says in result.message


def test_a_part_of_a_table_whose_key_is_unique(engine, sqlite, mend):
    source, copy = sqlite.table(COLUMNS, ["2, 'new', 1"]), engine.table(COLUMNS, ["1, 'old', 1", "2, 'old', 1"])
    engine.execute(*mend(sqlite, source, engine, copy, "select c.* from {} c where c.id > 1")[1])
    assert rows_of(engine, copy) == [(1, "old", 1), (2, "new", 1)]


def test_columns_that_fill_themselves(server, duckdb, mend):
    source = duckdb.table("id integer, at_ timestamp, v integer", ["1, '2020-01-01', 1", "2, '2020-01-01', 2"])
    own = {
        "postgres": "id integer generated always as identity, at_ timestamp default '2020-01-01', v integer",
        "mysql": "id serial, at_ timestamp default '2020-01-01' on update current_timestamp, v integer",
    }
    copy = server.table(own[server.name], ["default, default, 0"])
    server.execute(*mend(duckdb, source, server, copy)[1])
    assert rows_of(server, copy) == rows_of(duckdb, source)


@pytest.mark.parametrize(
    ("wide", "narrow", "value"), [("text[]", "varchar(3)[]", "'{abcdef}'"), ("bit(5)", "bit(3)", "'10101'")]
)
def test_a_value_that_is_too_long_is_not_cut(postgres, mend, wide, narrow, value):
    source, copy = (
        postgres.table(f"id integer, v {wide}", [f"1, {value}"]),
        postgres.table(f"id integer, v {narrow}", []),
    )
    with pytest.raises(Exception, match=r"too long|does not match"):
        postgres.execute(*mend(postgres, source, postgres, copy)[1])


@pytest.mark.parametrize(
    ("words", "rest", "says"),
    [
        (("done", "open"), "where word = 'open'", "a row that the first set lacks is in its table"),
        (("open", "new"), "where word = 'open'", "a row that the second set lacks is in its table"),
        (("open", "open"), "order by id limit 1", "does not go with a limit"),
    ],
)
def test_a_row_that_a_query_leaves_out_is_not_missing(postgres, duckdb, tmp_path, words, rest, says):
    source, copy = (
        each.table(COLUMNS, [f"2, '{word}', 1"]) for each, word in zip((duckdb, postgres), words, strict=True)
    )
    (path := tmp_path / "mend.sql").write_text("An earlier run's script")
    sets = duckdb, f"select * from {source} {rest}", postgres, f"select * from {copy} {rest}"
    result = compare(*sets, key="id", repair_path=str(path), repair_table=copy)
    assert (result.verdict, says in result.message, path.exists()) == ("Error", True, False)
