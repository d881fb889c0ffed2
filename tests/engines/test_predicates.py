"""Values and patterns that one engine would read in a way of its own."""

import re
from decimal import Decimal

import pytest

from cat_airflow import run_test
from cat_airflow.engines import registry
from cat_airflow.engines.predicates import Field
from cat_airflow.reading.values import from_python
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.regex import portable, with_short_repeats
from tests.support import checks, servers
from tests.support.checks import check
from tests.support.engines import compare


def offenders(engine, table, check):
    (result,) = checks.check([check], conn_id=engine.name, table=table)
    assert result.verdict != "Error", result.message
    return result.differences


@pytest.mark.parametrize(("least", "most"), [(1, 256), (300, 300), (300, ""), (0, 1200), (1001, 1100)])
def test_a_long_repeat(engine, least, most):
    lengths = sorted({max(0, least - 1), least, most or 2000, (most or 2000) + 1})
    table = engine.table("v text", [f"'{'é' * length}'" for length in lengths])
    expected = sum(length < least or length > (most or length) for length in lengths)
    assert offenders(engine, table, {"pattern": {"v": f".{{{least},{most}}}"}}) == expected


@pytest.mark.parametrize("pattern", ["(a|b{3,5}){3}", r"[\]{]{4,}a", r"a\{7\}b{0,7}", "(a{3})*b{2}", r"\\{3}"])
def test_short_repeats_mean_the_same(pattern):
    short = with_short_repeats(portable(pattern), 2)
    assert not re.search(r"[3-9]}", short)
    for start in ("", "a", "aaa", "]{]", "]{]{{a", "a{7}", "\\\\\\"):
        for text in (start + "b" * count for count in range(17)):
            assert bool(re.fullmatch(short, text)) == bool(re.fullmatch(pattern, text)), text


def test_sqlite_matches_what_would_take_years_to_backtrack(sqlite):
    table = sqlite.table("v text", [f"'{'a' * 80}!'", "'ox and elk'"])
    assert offenders(sqlite, table, {"pattern": {"v": "([a-z]+ ?)*"}}) == 1
    query = f"select v from {table} where v regexp '^([a-z]+ ?)*$'"
    assert run_test(expectation="set row count", expected_row_count=1, conn_id="sqlite", query=query).passed


def test_sqlite_says_which_patterns_it_does_not_read(sqlite):
    result = run_test(expectation="set is empty", conn_id="sqlite", query=r"select 1 where 'aa' regexp '(a)\1'")
    assert (result.verdict, "no back-references" in result.message) == ("Error", True)


def test_a_year_is_its_number(mysql):
    table = mysql.table("y year", ["2020", "1999"])
    assert offenders(mysql, table, {"accepted_values": {"y": [20, 99]}}) == 2
    assert offenders(mysql, table, {"accepted_values": {"y": [2020, 1999]}}) == 0


@pytest.mark.slow
def test_a_string_of_clickhouse_is_bytes_beside_bytes(duckdb, connect):
    with servers.clickhouse() as fields:
        conn_id = connect("clickhouse", **fields)
        for options in ({}, {"sort_data": True}):
            assert compare(conn_id, "select 'ox'", duckdb, "select 'ox'::blob", **options).passed
            assert not compare(conn_id, "select 'ox'", duckdb, "select 'OX'::blob", **options).passed


@pytest.mark.slow
def test_clickhouse_s_packed_columns_keep_their_values(duckdb, connect):
    values = {"Int8": "-128", "UInt32": "4294967295", "UInt64": str(2**64 - 1), "Float32": "19.99", "Bool": "true"}
    values |= {"Date": "2149-06-06", "Date32": "1900-01-01", "DateTime('UTC')": "2106-02-07 06:28:15"}
    values |= {"DateTime64(1, 'UTC')": "1900-01-01 00:00:00.5", "Decimal(76, 2)": "9" * 70 + ".25"}
    expected = "select " + ", ".join(f"'{text}'" for text in values.values())
    with servers.clickhouse() as fields:
        conn_id = connect("clickhouse", **fields)
        for form in ("{}", "Nullable({})"):
            query = "select " + ", ".join(f"'{text}'::{form.format(name)}" for name, text in values.items())
            assert (result := compare(conn_id, query, duckdb, expected)).passed, result.message


def predicates_and_field(name, type_name):
    engine = registry.engines()[name]
    return engine.predicates(engine.dialect), Field("v", "v", engine.dialect.type_kind(type_name), type_name)


@pytest.mark.parametrize("is_exact", [False, True])
@pytest.mark.parametrize("type_name", ["text", "ntext"])
def test_sql_server_groups_its_old_text_as_new_text(type_name, is_exact):
    predicates, field = predicates_and_field("mssql", type_name)
    predicates.is_exact = is_exact
    assert all("cast(v as nvarchar(max))" in term for term in predicates.grouping(field))


@pytest.mark.parametrize(
    ("number", "literal"), [(1e300, "1e+300d"), (-1e-200, "-1e-200d"), (1e125, "1e+125"), (0.0, "0.0e0")]
)
def test_oracle_s_floats_may_lie_beyond_its_numbers(number, literal):
    predicates, field = predicates_and_field("oracle", "BINARY_DOUBLE")
    assert predicates.literal(number, field) == literal


@pytest.mark.parametrize("type_name", ["real", "decimal", ""])
def test_a_check_on_sqlite_meets_the_float_that_its_digits_stand_for(sqlite, type_name):
    """SQLite 3.40 reads these digits as the float next to theirs, which a program that binds them does not store."""
    whole, power = (330.9287294873034).as_integer_ratio()
    table = sqlite.table(f"v {type_name}", [f"cast({whole} as real) / {power}"])
    listed = [{kind: {"v": ["330.9287294873034"]}} for kind in ("accepted_values", "forbidden_values")]
    assert [result.verdict for result in check(listed, conn_id=sqlite.name, table=table)] == ["Passed", "Failed"]


@pytest.mark.parametrize("name", registry.engines())
def test_a_check_and_a_script_write_a_value_as_the_dialect_does(name):
    engine = registry.engines()[name]
    for type_name, value in [("boolean", True), ("double", 0.5), ("decimal(9, 2)", Decimal("0.25"))]:
        predicates, field = predicates_and_field(name, type_name)
        literal = engine.dialect.literal(value, type_name)
        assert predicates.literal(value, field) == literal
        written = engine.changes(predicates).value(from_python(value), field)
        assert written == literal or (name, written) == ("sqlite", "0.25e0")


@pytest.mark.parametrize("value", [float("nan"), float("inf"), Decimal("-Infinity")])
def test_a_number_without_digits_has_no_literal(value):
    predicates, field = predicates_and_field("postgres", "float8")
    with pytest.raises(CatTestError, match="NaN and infinity"):
        predicates.literal(value, field)


def test_a_type_that_stands_for_two_kinds_is_of_both(postgres, monkeypatch):
    """PostgreSQL's date is given the meaning of Oracle's."""
    dialect, oracle = (registry.engines()[name].dialect for name in ("postgres", "oracle"))
    for setting in ("own_types", "second_kinds"):
        monkeypatch.setattr(dialect, setting, getattr(oracle, setting))
    table = postgres.table("v date", [])
    assert [offenders(postgres, table, {"columns": {"v": kind}}) for kind in ("date", "timestamp", "time")] == [0, 0, 1]
