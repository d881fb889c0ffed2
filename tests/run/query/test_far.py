"""Pushdown between two engines. The conformance suite holds each engine's forms against PostgreSQL's."""

import time

import airflow  # noqa: F401 (imported during a test, it would remove the handler of caplog)
import pytest

from cat_airflow.run.query import strategy
from tests.support.engines import compare
from tests.support.lists import marked
from tests.support.proxy import cutting_proxy

PUSHED = {"key": "1", "pushdown": True, "log_number_of_errors": True}


@pytest.fixture(autouse=True)
def log(caplog):
    caplog.set_level("INFO", "cat_airflow")


@pytest.fixture(params=["mysql", "duckdb"])
def other(request):
    return request.getfixturevalue(request.param)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("'ox', 'b'", "'OX', 'b'"),
        ("'ox', 'b'", "'ox ', 'b'"),
        ("null::text, 'b'", "'', 'b'"),
        ("null::text, 'b'", "'N', 'b'"),
        ("'a|1:b', 'c'", "'a', 'b|1:c'"),
        ("1.001, 1", "1.00, 1"),
        ("10.0, 1", "1.0, 1"),
        ("100::numeric, 1", "cast(1 as decimal(9, 0)), 1"),
        ("1, 11", "11, 1"),
        ("timestamp '2031-01-01 00:00:00.000001', 1", "timestamp '2031-01-01 00:00:00', 1"),
        ("timestamp '2031-01-01 00:00:10', 1", "timestamp '2031-01-01 00:00:01', 1"),
        ("timestamp '2031-01-01 00:00:01', 1", "date '2031-01-01', 1"),
    ],
)
def test_every_digit_and_letter_counts(postgres, other, caplog, first, second):
    result = compare(postgres, f"select 1, {first}", other, f"select 1, {second}", **PUSHED)
    assert (result.verdict, result.differences) == ("Failed", 1)
    assert "pushdown fingerprints" in caplog.text


def test_equal_values_of_other_types_are_proven(postgres, other, caplog):
    uuid = "0a1b2c3d-0000-4000-8000-00000000beef"
    first = f"select '{uuid}'::uuid, 7.50, 7, true, 0.1::float8, date '2031-01-01', 'é🌳'::char(5), null::text"
    second = f"select '{uuid.upper()}', 7.5, 7.000, 1, 0.10, timestamp '2031-01-01 00:00:00', 'é🌳', nullif('', '')"
    assert compare(postgres, first, other, second, **PUSHED).passed
    assert "The database did all the work." in caplog.text


def test_a_uuid_of_mariadb_is_text(postgres, mysql, caplog):
    tables = [
        each.table("id uuid, n integer", ["'0a1b2c3d-0000-4000-8000-00000000beef', 1"]) for each in (postgres, mysql)
    ]
    assert compare(postgres, f"table {tables[0]}", mysql, f"select * from {tables[1]}", **PUSHED).passed
    assert "The database did all the work." in caplog.text


def test_a_column_with_no_common_form_is_streamed_with_the_key(postgres, duckdb, caplog):
    first = postgres.series(5000, "i, 'ox' as word, jsonb_build_object('a', i) as doc")

    def run(word, number):
        return compare(postgres, first, duckdb, duckdb.series(5000, f"i, {word}, json_object('a', {number})"), **PUSHED)

    assert run("'ox'", "i").passed
    assert "pushdown row hashes" in caplog.text
    result = run("if(i = 7, 'OX', 'ox')", "if(i = 8, 0, i)")
    assert [(column.name, column.differences) for column in result.totals.columns] == [("word", 1), ("doc", 1)]
    assert "Strategy: streaming" not in caplog.text


def test_parts_of_rows_of_one_key_are_not_mixed(postgres, duckdb):
    rows = "select * from (values (1, 'a', '{}'::json), (1, 'b', '{}'::json)) t"
    assert compare(postgres, rows.format(1, 2), duckdb, rows.format(2, 1), **PUSHED).verdict == "Failed"


@pytest.mark.parametrize("rows", [3_000, 60_000])
@pytest.mark.slow
def test_totals_say_where_the_rows_differ_as_streaming_does(postgres, other, rows):
    cells = "i, case when i % 100 = 0 then 'EU' when i % 100 = 1 then 'eu' else 'US' end as region"
    first, second = postgres.series(rows, cells), f"{other.series(rows - 40, cells)} where i % 200 <> 0 or i > 2000"
    for query in (second, second.partition(" where i % 200")[0], second.replace(str(rows - 40), str(rows))):
        streamed, pushed = (compare(postgres, first, other, query, **PUSHED | {"pushdown": on}) for on in (False, True))
        assert (marked(pushed), pushed.totals) == (marked(streamed), streamed.totals)
    assert "All 10 rows that are only in the first set have region = 'EU', as do 1% of all its rows." in pushed.message


@pytest.mark.slow
def test_few_bytes_move(postgres, mysql, connect):
    moved = []

    def counted(data):
        moved.append(len(data))
        return data

    first = postgres.series(100_000, "i, md5(i::text), 0")
    second = mysql.series(100_000, "i, md5(i), i % 10000 = 0")
    with (
        cutting_proxy(postgres.port, 1 << 60, reset=False, edit=counted) as one,
        cutting_proxy(mysql.port, 1 << 60, reset=False, edit=counted) as two,
    ):
        ends = connect("one", **{**postgres.fields, "port": one}), connect("two", **{**mysql.fields, "port": two})
        assert compare(ends[0], first, ends[1], second, **PUSHED).differences == 10
    assert sum(moved) < 450_000


def test_a_slow_wire_earns_the_advice(postgres, connect, caplog, monkeypatch):
    def slowly(data):
        time.sleep(len(data) / 1e6)
        return data

    query = postgres.series(10_000, "i, repeat('x', 100)")
    assert compare(postgres, query, postgres, query, key="1").passed
    assert "try Pushdown" not in caplog.text
    monkeypatch.setattr(strategy, "_WORTH_SAVING_SECONDS", 0.3)
    with cutting_proxy(postgres.port, 1 << 60, reset=False, edit=slowly) as port:
        assert compare(postgres, query, connect("far", **{**postgres.fields, "port": port}), query, key="1").passed
    assert "try Pushdown" in caplog.text
