"""Bit strings, ranges, structs and maps. Each pair is compared by place and as a multiset, which goes by buckets."""

import pyarrow as pa
import pytest

from cat_airflow.reading.arrays import to_rows
from cat_airflow.reading.arrow_cells import from_arrow
from cat_airflow.reading.columns import Column
from cat_airflow.reading.values import text_of
from tests.support.engines import compare

CASES = [
    ("postgres", "b'0101'::bit(4)", "duckdb", "'0101'::bit", "'101'::bit"),
    ("postgres", "array[b'01']", "postgres", "array[b'01'::varbit]", "array[b'1'::varbit]"),
    ("postgres", "b'1'", "duckdb", "true", "false"),
    ("postgres", "numrange(1.0, 2.5)", "postgres", "numrange(1.00, 2.50)", "numrange(1, 2.5, '[]')"),
    ("postgres", "int4range(1, null)", "postgres", "numrange(1, null)", "numrange(1, 'infinity')"),
    ("postgres", "int4range(1, 1)", "postgres", "'empty'::numrange", "int4range(null, null)"),
    ("postgres", "int4range(1, 5)", "sqlite", "'[1,5)'", "'[1,5]'"),
    ("postgres", "tsrange('2031-01-01', null)", "postgres", "tstzrange('2031-01-01 01:00+01', null)", "null::tsrange"),
    ("postgres", "'{[1,2),[3,4)}'::int4multirange", "postgres", "'{[1.0,2),[3,4)}'::nummultirange",
     "'{}'::nummultirange"),
    ("postgres", "row(1.50, 'a \"b\"', '')::line_item", "duckdb", "{'note': '', 'price': 1.5, 'name': 'a \"b\"'}",
     "{'note': null, 'price': 1.5, 'name': 'a \"b\"'}"),
    ("postgres", "array[row(1, null, 'a,b)')::line_item]", "duckdb", "[{'price': 1, 'name': null, 'note': 'a,b)'}]",
     "[{'price': 1, 'name': null, 'other': 'a,b)'}]"),
    ("duckdb", "{'a': 19.99::real, 'b': true}", "postgres", "'{\"b\": true, \"a\": 19.990}'::jsonb",
     "'{\"b\": 1, \"a\": 19.99}'::jsonb"),
    ("duckdb", "{'a': [date '2031-01-01']}", "sqlite", "'{\"a\": [\"2031-01-01\"]}'", "'{\"a\": [\"2031-01-02\"]}'"),
    ("duckdb", "{'a': interval 1 month}", "duckdb", "{'a': interval '1 month'}", "{'a': interval 30 days}"),
    ("duckdb", "map {[1]: 'a', [2]: 'b'}", "duckdb", "map {[2.0]: 'b', [1.0]: 'a'}", "map {[1]: 'b', [2]: 'a'}"),
    ("duckdb", "{'a': null}", "duckdb", "{'a': null::int}", "null::struct(a int)"),
]  # fmt: skip


@pytest.fixture(scope="module", autouse=True)
def line_item(postgres):
    postgres.execute("create type line_item as (price numeric, name text, note varchar)")


@pytest.mark.parametrize(("one", "value", "other", "equal", "unequal"), CASES, ids=[case[1] for case in CASES])
@pytest.mark.slow
def test_part_by_part(request, one, value, other, equal, unequal):
    one, other = map(request.getfixturevalue, (one, other))
    for options in ({}, {"sort_data": True}, {"sort_data": True, "pushdown": True}):
        for partner, verdict in ((equal, "Passed"), (unequal, "Failed")):
            result = compare(one, f"select {value}", other, f"select {partner}", **options)
            assert result.verdict == verdict, result.message


def test_a_tolerance_reaches_a_map_s_values_and_not_its_keys(duckdb):
    pairs = [("select map {1: 10}", f"select map {other}") for other in ("{1: 11}", "{2: 10}")]
    assert [compare(duckdb, one, duckdb, other, tolerance=1).verdict for one, other in pairs] == ["Passed", "Failed"]


def test_the_width_of_a_mysql_bit_counts(mysql, postgres):
    table = mysql.table("short bit(4), wide bit(9)", ["10, 10"])
    for cell in ("short", "max(short)", "coalesce(short, short)"):
        result = compare(mysql, f"select {cell} from {table}", postgres, "select b'1010'")
        assert result.verdict == "Passed", result.message
    one, other = (f"select {cell} from {table}" for cell in ("short", "wide"))
    assert compare(mysql, one, mysql, other, sort_data=True, pushdown=True).verdict == "Failed"


def test_arrow_s_times_keep_every_digit_and_any_year():
    fine = pa.array([[{"at": 1}], None], pa.list_(pa.struct([("at", pa.timestamp("ns", "Asia/Tokyo"))])))
    far = pa.array([253_402_300_800_001, -62_135_596_800_001], pa.timestamp("ms"))
    rows = to_rows(from_arrow(pa.table([fine, far], names=["a", "b"])), [Column("a"), Column("b")])
    assert [list(map(text_of, row)) for row in rows] == [
        ['[{"at": "1970-01-01 00:00:00.000000001"}]', "10000-01-01 00:00:00.001"],
        ["NULL", "0001-12-31 23:59:59.999 BC"],
    ]
