"""Copies that lag. Most tests change the data when the test waits, and so take no time."""

import json
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import count

import psycopg
import pytest

from cat_airflow import run_suite, run_test
from cat_airflow.runtime.session import Session
from tests.support import checks, eventually, servers
from tests.support.engines import compare
from tests.support.lists import marked
from tests.support.running import in_ranges

LAG = {"key": "id", "allowed_lag": "30s", "maximum_errors_logged": 10}


@pytest.fixture
def meanwhile(monkeypatch):
    """Takes what happens during each wait, and returns the list of their lengths."""

    def meanwhile(*steps, always=None):
        def wait(session, seconds):
            session._close_idle_connections()
            (steps[len(waits)] if len(waits) < len(steps) else always or (lambda: None))()
            waits.append(seconds)

        waits = []
        monkeypatch.setattr(Session, "wait", wait)
        return waits

    return meanwhile


def pair(first, second, first_rows, second_rows, columns="id integer, v integer"):
    tables = first.table(columns, first_rows), second.table(columns, second_rows)

    def run(**options):
        return compare(first, f"select * from {tables[0]}", second, f"select * from {tables[1]}", **LAG | options)

    return *tables, run


@pytest.mark.parametrize("pushdown", [False, True])
def test_only_what_outlasts_the_lag_counts(engine, postgres, meanwhile, pushdown, tmp_path):
    same = [f"{number}, 0" for number in range(10, 20)]
    _, copy, run = pair(
        postgres, engine, ["1, 1", "2, 2", "4, 4", "5, 5", "null, 7", *same], ["1, 0", "3, 3", "4, 0", "6, 6", *same]
    )
    catching_up = [f"update {copy} set v = 1 where id = 1", f"delete from {copy} where id = 3"]
    waits = meanwhile(lambda: engine.execute(*catching_up, f"insert into {copy} values (2, 2), (null, 7)"))
    result = run(pushdown=pushdown, differences_path=f"{tmp_path}/rows.csv")
    assert marked(result) == [(1, "<", "4", "4"), (2, ">", "4", "0"), (1, "!", "5", "5"), (2, "!", "6", "6")]
    assert "4 other keys differed at first, and settled. The allowed lag is 30 seconds." in result.message
    assert (result.blocks, result.first_rows, result.second_rows, result.totals.equal) == (True, 15, 15, 13)
    assert "  v: -3 (changed rows -4, only in the first -5, only in the second +6)" in result.message
    assert sum(waits) == 30
    assert len((tmp_path / "rows.csv").read_text().splitlines()) == 1 + 3


def test_a_healthy_copy_passes_and_an_equal_one_does_not_wait(sqlite, duckdb, meanwhile):
    _, copy, run = pair(sqlite, duckdb, ["1, 1", "2, 2"], ["1, 1"])
    waits = meanwhile(lambda: duckdb.execute(f"insert into {copy} values (2, 2)"))
    settled = "1 key differed at first, and settled. The allowed lag is 30 seconds."
    assert run().message == f"The sets match. 2 rows compared. {settled}"
    assert (run().message, len(waits)) == ("The sets match. 2 rows compared.", 1)


def test_the_lag_starts_anew_when_the_first_row_changes(sqlite, meanwhile):
    source, _, run = pair(sqlite, sqlite, ["1, 1"], ["1, 0"])
    waits = meanwhile(lambda: None, lambda: sqlite.execute(f"update {source} set v = 2"))
    assert (marked(run()), sum(waits)) == ([(1, "<", "1", "2"), (2, ">", "1", "0")], 60)


@pytest.mark.parametrize("masks", [None, "id"])
def test_a_key_that_never_settles_is_a_warning(sqlite, meanwhile, masks):
    source, _, run = pair(sqlite, sqlite, ["4711, 1", "2, 2"], ["4711, 0", "2, 2"])
    meanwhile(always=lambda: sqlite.execute(f"update {source} set v = v + 1 where id = 4711"))
    result = run(mask_columns=masks)
    assert (result.status, "4711" in result.message) == ("Warned", not masks)
    assert "kept changing in the first set, and was never seen equal." in result.summary


def test_too_many_keys_fail_at_once(duckdb, meanwhile):
    waits = meanwhile()
    result = compare(duckdb, duckdb.series(3000, "i as id, 0"), duckdb, duckdb.series(3000, "i as id, 1"), **LAG)
    assert (result.blocks, result.differences, waits) == (True, 3000, [])
    assert "Too many keys differ for a lag to explain" in result.message


UUID = "0a1b2c3d-0000-4000-8000-00000000beef"


@pytest.mark.parametrize(
    ("first_type", "second_type", "first", "second", "options"),
    [
        ("text", "varchar(9)", "'o''%s ü'", "'o''%s ü'", {}),
        ("text", "varchar(9)", "'ox'", "'OX'", {"ignore_case": True}),
        ("uuid", "varchar(36)", f"'{UUID}'", f"'{UUID.upper()}'", {}),
        ("integer", "varchar(9)", "7", "'7.0'", {}),
        ("text", "decimal(9, 2)", "'7.5'", "7.5", {}),
        ("real", "float", "19.99", "19.99", {}),
        ("date", "date", "'2031-03-04'", "'2031-03-04'", {}),
        ("timestamptz", "timestamp", "'2031-03-04 01:00+00'", "'2031-03-04 10:00:00'", {"second_time_zone": "Japan"}),
    ],
)
@pytest.mark.slow
def test_a_key_of_any_type_is_found_again(engine, postgres, meanwhile, first_type, second_type, first, second, options):
    """If it were found on neither side, it would seem to have been deleted from both."""
    second_type = second_type.replace("timestamp", "datetime") if engine.name == "mysql" else second_type
    source = postgres.table(f"id {first_type}, v integer", [f"{first}, 1"])
    copy = engine.table(f"id {second_type}, v integer", [])
    first_query = f"select * from {source} where v <> %(never)s"
    options = LAG | options | {"first_parameters": {"never": 9}}
    for value, verdict in ((0, "Failed"), (1, "Passed")):
        engine.execute(f"delete from {copy}")
        meanwhile(lambda value=value: engine.execute(f"insert into {copy} values ({second}, {value})"))
        result = compare(postgres, first_query, engine, f"select * from {copy}", **options)
        assert (result.verdict, result.totals.changed) == (verdict, 1 - value), result.message


@pytest.mark.slow
def test_only_the_keys_that_differ_are_read_again(postgres, meanwhile):
    tables = [postgres.table("a integer, b text, v integer, primary key (a, b)", []) for _ in range(2)]
    for table, cell in zip(tables, ("0", "(i % 40 = 0)::int"), strict=True):
        postgres.execute(f"insert into {table} {postgres.series(60_000, f'i, md5(i::text), {cell}')}", "analyze")
    meanwhile()
    sent = []

    def read(session, queries, *more, sound=Session.read):
        sent.extend(query.sql for query in queries)
        return sound(session, queries, *more)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Session, "read", read)
        result = compare(postgres, f"table {tables[0]}", postgres, f"table {tables[1]}", **LAG | {"key": "a, b"})
    again = [sql for sql in sent if " in (" in sql]
    assert (result.differences, len(again)) == (1500, 2 * 2 * 2)
    assert "Index" in str(postgres.execute("set enable_seqscan = off", f"explain {again[0]}"))


def test_ranges_add_up_what_settled(sqlite, postgres, meanwhile):
    rows = [f"{number}, 0" for number in range(9)]
    source, copy, _ = pair(postgres, sqlite, rows, rows[1:-2])
    meanwhile(*(lambda key=key: sqlite.execute(f"insert into {copy} values ({key}, 0)") for key in (0, 8)))
    sets = {"first_conn_id": "postgres", "query": f"table {source}", "second_query": f"select * from {copy}"}
    _, result = in_ranges(3, expectation="sets match", second_conn_id="sqlite", **sets, **LAG)
    assert (marked(result), "2 other keys differed at first" in result.message) == ([(1, "!", "7", "0")], True)


@pytest.mark.slow
@pytest.mark.parametrize("elsewhere", [False, True])
def test_references(engine, sqlite, meanwhile, elsewhere):
    home = sqlite if elsewhere else engine
    parent = home.table("id integer", ["1"])
    child = engine.table("parent_id integer", ["1", "2", "2", "3", "3", "3", "4"])
    check = {"columns": "parent_id", "table": parent, "to": "id", **({"conn_id": "sqlite"} if elsewhere else {})}

    def run():
        return checks.check([{"references": check, "allowed_lag": "1m"}], conn_id=engine.name, table=child)[0]

    meanwhile(
        lambda: home.execute(f"insert into {parent} values (2)"),
        lambda: engine.execute(f"delete from {child} where parent_id = 4"),
        lambda: home.execute(f"insert into {parent} values (3)"),
    )
    result = run()
    assert (result.verdict, result.differences, marked(result)) == ("Failed", 3, [(1, "!", "3", "3")])
    assert "2 other values differed at first, and settled. The allowed lag is 1 minute." in result.message
    assert run().passed


def test_references_whose_values_no_filter_takes(mysql, meanwhile):
    parent = mysql.table("id varchar(9) character set latin1", ["'a'"])
    child = mysql.table("id varchar(9) character set utf8mb4", ["'a'", "'Łódź'"])
    check = {"references": {"columns": "id", "table": parent}, "allowed_lag": "1m"}
    meanwhile()
    exact, loose = checks.check([check, check | {"collation": "engine"}], conn_id="mysql", table=child)
    assert (exact.verdict, exact.differences, loose.verdict) == ("Failed", 1, "Error")
    assert "does not go with Collation: engine" in loose.message


def test_what_cannot_lag_is_refused(sqlite):
    sets = {"conn_id": "sqlite", "query": "select 1 as id", "second_query": "select 1", "expectation": "sets match"}
    with pytest.raises(ValueError, match="allowed_lag: needs a test of two sets, with a key"):
        run_test(**sets, allowed_lag="1s")
    with pytest.raises(ValueError, match="is not a span of time"):
        run_test(**sets, key="id", allowed_lag=30)
    assert "may then give others" in run_test(**sets | {"query": "select 1 as id limit 1"}, **LAG).message


def write(fields, stopped):
    chance, new_keys = random.Random(1), count(50_000)
    with closing(connect_to(fields)) as connection:
        while not stopped.wait(0.02):
            statement = (
                chance.choice(["update t set v = v + 1", "delete from t"]) + f" where id = {chance.randint(9, 20_000)}"
            )
            connection.execute(chance.choice([statement, statement, f"insert into t values ({next(new_keys)}, 0)"]))


def connect_to(fields):
    return psycopg.connect(host=fields["host"], port=fields["port"], user="postgres", autocommit=True)


@pytest.mark.slow
def test_a_real_standby_under_a_writer(connect):
    """A standby cannot be written to, so its three faults are planted by its query."""
    faulty = "select id, v + (id = 1)::int from t where id <> 2 union all select -3, 0"
    stopped = threading.Event()
    with servers.replicated(delay=1) as (primary, standby), ThreadPoolExecutor(11) as pool:
        with closing(connect_to(primary)) as connection:
            connection.execute(
                "create table t (id int primary key, v int); insert into t select generate_series(1, 20000), 0"
            )
        names = connect("primary", **primary), connect("standby", **standby)
        eventually(lambda: compare(names[0], "table t", names[1], "table t", key="id").passed, every=0.5)

        def run(number):
            options = LAG | {"allowed_lag": "8s", "pushdown": number % 4 > 1}
            return compare(names[0], "table t", names[1], faulty if number % 2 else "table t", **options)

        writing = pool.submit(write, primary, stopped)
        try:
            eventually(lambda: compare(names[0], "table t", names[1], "table t", key="id").verdict == "Failed")
            results = list(pool.map(run, range(20)))
        finally:
            stopped.set()
        writing.result()
    assert [each.message for each in results[::2] if not each.passed] == []
    assert any("settled" in each.message for each in results[::2])
    for result in results[1::2]:
        assert {row.cells[0] for row in result.sample.rows} == {"-3", "1", "2"}, result.message


def windowed(engine, rows):
    """A table, and a condition on the clock that its rows meet until ``leave`` is called."""
    table = engine.table("id integer, v integer, due date", [f"{row}, '2999-01-01'" for row in rows])
    return table, "due > current_date and v < 100", lambda: engine.execute(f"update {table} set due = '2000-01-01'")


@pytest.mark.parametrize("copied", [["1, 0"], [], ["1, 1", "2, 2"]])
@pytest.mark.parametrize("is_mended", [False, True])
def test_a_wrong_row_that_leaves_a_window_on_the_clock_has_not_settled(engine, meanwhile, copied, is_mended):
    (source, window, leave), (copy, _, leave_too) = windowed(engine, ["1, 1"]), windowed(engine, copied)
    mending = [f"delete from {copy}", f"insert into {copy} select * from {source}"] if is_mended else ["select 1"]
    meanwhile(lambda: (leave(), leave_too(), engine.execute(*mending)))
    first, second = (f"select id, v from {table} where {window}" for table in (source, copy))
    result = compare(engine, first, engine, second, **LAG)
    assert (result.status, result.differences) == (("Passed", 0) if is_mended else ("Failed", 1)), result.message


@pytest.mark.parametrize("moves", [False, True])
def test_a_row_that_leaves_a_view_on_the_clock_is_not_known_to_have_settled(engine, meanwhile, moves):
    (source, window, leave), (copy, _, leave_too) = windowed(engine, ["1, 1"]), windowed(engine, ["1, 0"])
    condition = window if moves else "due > '2001-01-01'"
    for table in (source, copy):
        engine.execute(f"create view {table}_a as select id, v from {table} where {condition}")
        engine.execute(f"create view {table}_b as select * from {table}_a")
    meanwhile(lambda: (leave(), leave_too()))
    result = compare(engine, f"select * from {source}_b", engine, f"select * from {copy}_b", **LAG)
    assert result.status == ("Warned" if moves else "Passed")
    assert ("1 key (for example 1) left both sets" in result.message) == moves


def test_an_orphan_that_leaves_a_window_on_the_clock_has_not_settled(postgres, meanwhile, suite):
    (child, window, leave), parent = windowed(postgres, ["1, 1"]), postgres.table("id integer", [])
    meanwhile(leave)
    check = {"References": {"Columns": "id", "Table": parent}, "Allowed lag": "30s"}
    entry = {"Table": child, "Data source": "postgres", "Where": window, "Checks": [check]}
    (result,) = run_suite(suite(json.dumps({"Tables": [entry]})))
    assert (result.verdict, result.differences) == ("Failed", 1), result.message
