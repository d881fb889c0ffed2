"""Patterns for tables and columns, and the file of rejects."""

import json
from datetime import date
from decimal import Decimal

import pyarrow.parquet
import pytest

from cat_airflow import run_suite
from tests.support.checks import check


@pytest.fixture(scope="module")
def schema(postgres):
    postgres.execute(
        "create schema patterned",
        "create table patterned.orders as select 1 as id, null::int as shop_id, 2 as user_id",
        'create table patterned."{{ odd }}" as select 1 as "%HOME%_id"',
        "create table patterned.plain as select 1 as id",
        "create table patterned.tmp_1 as select null::int as a_id",
    )
    yield
    postgres.execute("drop schema patterned cascade")


def suite(folder, entry, **filters):
    (folder / "a.cat.yaml").write_text(json.dumps({"Tables": [{"Data source": "postgres", **entry}]}))
    return [(result.name, result.verdict) for result in run_suite(folder / "a.cat.yaml", **filters)]


@pytest.mark.usefixtures("schema")
def test_a_pattern_passes_over_a_table_but_must_match_in_some(tmp_path):
    entry = {"Table": "PATTERNED.*", "Except": "tmp_*", "Checks": [{"Not null": ["*_id", "*_key"]}]}
    assert suite(tmp_path, entry) == [
        ("patterned.orders: shop_id is not null", "Failed"),
        ("patterned.orders: user_id is not null", "Passed"),
        ("patterned.orders: *_key is not null", "Error"),
        ("patterned.{{ odd }}: %HOME%_id is not null", "Passed"),
    ]
    assert suite(tmp_path, entry, name_pattern="orders: user") == [("patterned.orders: user_id is not null", "Passed")]
    assert suite(tmp_path, {**entry, "Table": "patterned.z*"}) == [("patterned.z*", "Error")]


@pytest.mark.usefixtures("schema")
def test_a_pattern_of_columns_in_one_table(tmp_path):
    entry = {"Table": "patterned.orders", "Checks": [{"Between": {"*id": [2, 2]}, "Name": "two"}]}
    assert suite(tmp_path, entry) == [("two (id)", "Failed"), ("two (shop_id)", "Passed"), ("two (user_id)", "Passed")]


@pytest.mark.usefixtures("schema")
def test_a_template_is_imported_from_beside_the_suite(tmp_path):
    (tmp_path / "rules.j2").write_text("{% macro positive(name) %}{{ name }} > 0{% endmacro %}")
    holds = "{% import 'rules.j2' as rules %}{{ rules.positive('id') }}"
    assert suite(tmp_path, {"Table": "patterned.plain", "Checks": [{"Holds": holds}]})[0][1] == "Passed"


@pytest.mark.slow
def test_each_rejected_row_is_there_once_in_its_own_types(engine, tmp_path):
    rows = ["1, 1.50, '2025-03-01'", "2, null, '2025-03-01'", "2, -1, null", "3, 2, '2025-03-02'", "9, 2, null"]
    table, path = engine.table("id integer, total decimal(9, 2), day date", rows), tmp_path / "rejects.parquet"
    parent = engine.table("id integer", ["1", "2", "3"])
    checks = [{"not_null": "total"}, {"between": {"total": [0, None]}}, {"unique": "id"}, {"row_count": 0}]
    checks += [{"references": {"columns": "id", "table": parent}}, {"unique": "total", "where": "id < 9"}]
    names = [result.name for result in check(checks, conn_id=engine.name, table=table, rejects_path=str(path))]
    found = sorted(pyarrow.parquet.read_table(path).to_pylist(), key=str)
    assert found == [
        {"id": 2, "total": Decimal("-1.00"), "day": None, "broken_checks": [names[1], names[2]]},
        {"id": 2, "total": None, "day": date(2025, 3, 1), "broken_checks": [names[0], names[2]]},
        {"id": 9, "total": Decimal("2.00"), "day": None, "broken_checks": [names[4]]},
    ]
    check([{"not_null": "id"}], conn_id=engine.name, table=table, rejects_path=str(path))
    assert pyarrow.parquet.read_table(path).num_rows == 0


def test_a_value_that_parquet_cannot_hold_is_kept_as_text(postgres, tmp_path):
    table = postgres.table("seen timestamptz, other timestamptz", ["'infinity', '2025-03-01 10:00+02'"])
    check([{"holds": "false"}], conn_id="postgres", table=table, rejects_path=str(tmp_path / "r.parquet"))
    (row,) = pyarrow.parquet.read_table(tmp_path / "r.parquet").to_pylist()
    assert (row["seen"], row["other"].isoformat()) == ("infinity", "2025-03-01T08:00:00+00:00")


@pytest.mark.parametrize(
    ("options", "mistake"),
    [
        ({"rejects_path": "r.parquet", "mask_columns": "a"}, "refused with Mask columns"),
        ({"rejects_path": "r.parquet", "table": "s.*"}, "one table's file"),
        ({"except_": "a"}, "needs a pattern"),
    ],
)
def test_what_is_refused(options, mistake):
    with pytest.raises(ValueError, match=mistake):
        check([{"not_null": "a"}], **{"conn_id": "any", "table": "t", **options})


@pytest.mark.usefixtures("schema")
def test_the_mask_of_a_pattern_is_for_the_tables_that_have_its_column(tmp_path):
    entry = {"Table": "patterned.*r*", "Mask columns": "user_id", "Checks": [{"Holds": "false"}]}
    assert [verdict for _, verdict in suite(tmp_path, entry | {"Table": "patterned.*"})] == ["Failed"] * 4
    suite(tmp_path, entry)
    assert run_suite(tmp_path / "a.cat.yaml")[0].sample.rows[0].cells == ["1", "NULL", "***"]


def test_an_earlier_run_s_rejects_do_not_outlive_a_run_that_broke(sqlite, tmp_path):
    (path := tmp_path / "rejects.parquet").touch()
    (result,) = check([{"not_null": "a"}], conn_id="sqlite", table="no_such_table", rejects_path=str(path))
    assert (result.verdict, path.exists()) == ("Error", False)
