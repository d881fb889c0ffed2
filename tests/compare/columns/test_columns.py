"""How columns pair by name, and what a column's name may give away."""

from uuid import UUID

import pytest

from cat_airflow import run_test
from cat_airflow.engines.airflow_api import register_secret
from tests.support.engines import compare
from tests.support.lists import check, marked

BY_NAME = {"match_columns": "by name"}


def test_names_that_differ_only_in_case_pair_exactly():
    names = {"names": "Ab AB c", "second_names": "C AB Ab", **BY_NAME}
    assert check([(1, 2, 3)], [(3, 2, 1)], key="Ab", **names).verdict == "Passed"
    assert check([(1, 2, 3)], [(3, 1, 2)], **names).verdict == "Failed"
    assert "one set has two named" in check([], [], names="Ab AB", second_names="ab aB", **BY_NAME).message


def test_renamed_columns():
    names = {"names": "id total amount", "second_names": "amount ID paid", **BY_NAME}
    renamed = {"TOTAL": "amount", "amount": "paid"}
    assert check([(1, 2, 3)], [(2, 1, 3)], rename_columns=renamed, key="id", **names).verdict == "Passed"
    assert check([(1, 2, 3)], [(3, 1, 2)], rename_columns=renamed, key="id", **names).verdict == "Failed"
    for wrong, nearest in (({"totl": "amount"}, "total"), ({"total": "amont"}, "amount")):
        assert f"Did you mean '{nearest}'?" in check([], [], rename_columns=wrong, **names).message


@pytest.mark.parametrize(
    "query",
    [
        "select * from (select * from p a, p b, p c)",
        "select *, upper(diagnosis), diagnosis || '!' from p",
        "select *, p as whole from p",
    ],
)
def test_a_mask_follows_its_column(duckdb, query):
    query = f"with p as (select 1 as id, 'PLUM' || 'TREE' as diagnosis, 'shown' as diagnosis_code) {query}"
    result = run_test(expectation="set is empty", conn_id="duckdb", query=query, mask_columns="diagnosis")
    assert (result.verdict, "shown" in result.message) == ("Failed", True)
    assert "PLUM" not in str(result.to_json())


def test_a_mask_follows_its_column_on_sqlite(sqlite):
    query = "with p as (select 'PLUM' || 'TREE' as diagnosis) select * from (select * from p a, p b)"
    result = run_test(expectation="set is empty", conn_id="sqlite", query=query, mask_columns="diagnosis")
    assert marked(result) == [(1, "!", "***", "***")]


@pytest.mark.parametrize("hiding", [{"maximum_errors_logged": 0}, {"mask_columns": "id"}], ids=str)
@pytest.mark.parametrize(
    ("second", "options"),
    [
        ("select 1 as id", {}),
        ("select 1 as id", BY_NAME),
        ("select 1 as id, 7 as n", {"key": "nothing"}),
        ("select 1 as id, 7 as n", {"key": "id", "log_number_of_errors": True}),
        ("select 1 as id, 'a' as n", {"key": "id", "pushdown": True}),
    ],
)
def test_a_name_that_a_row_made_is_withheld(duckdb, hiding, second, options, caplog):
    caplog.set_level("INFO")
    pivot = "pivot (select 1 as id, 'plum' || 'tree' as name, 1 as n) on name using sum(n)"
    assert "plumtree" in compare(duckdb, pivot, duckdb, "select 1 as id").message
    caplog.clear()
    result = compare(duckdb, pivot, duckdb, second, **hiding, **options)
    assert not result.passed
    assert "plumtree" not in f"{result.to_json()} {caplog.text}"


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_airflow_s_secrets_stay_out_of_the_differences_file(tmp_path, suffix):
    import pyarrow.parquet

    register_secret("a-long-secret")
    path = tmp_path / f"differences.{suffix}"
    check([(1, "is a-long-secret.")], [(1, ("a-long-secret",))], key="id", differences_path=str(path))
    text = path.read_text() if suffix == "csv" else str(pyarrow.parquet.read_table(path).to_pydict())
    assert "is ***." in text
    assert "secret" not in text


@pytest.mark.parametrize("form", ["bytes", "bytes_le"])
def test_a_uuid_and_its_bytes_earn_a_hint(form):
    value = UUID("0f8fad5b-d9cb-469f-a165-70867728950e")
    assert "one set has a UUID and the other its 16 bytes" in check([(1, value)], [(1, getattr(value, form))]).hints[0]
    assert check([(1, value)], [(1, bytes(16))]).hints == []
