"""The findings of key ranges merge into those of the whole test."""

import pytest

from cat_airflow import run_test
from cat_airflow.run.steps import merge_and_judge
from tests.support.running import in_ranges, ranges_of

ROWS = "select i as id, case when i % 10 = 3 then 'eu' else 'r' || i % 7 end as region from range(4000) t(i)"


def options(lost):
    queries = {"query": ROWS, "second_query": f"from ({ROWS}) where not ({lost})"}
    return {"expectation": "sets match", "conn_id": "duckdb", "key": "id", "log_number_of_errors": True, **queries}


def test_a_partitioned_test_says_what_the_whole_one_does(duckdb):
    whole, (_, merged) = run_test(**options("region = 'eu'")), in_ranges(4, **options("region = 'eu'"))
    assert merged.totals == whole.totals
    assert "have region = 'eu', and no other row of it does." in merged.message


@pytest.mark.slow
@pytest.mark.parametrize(
    ("lost", "sentence"),
    [
        ("id between 1500 and 2600", "All 1,101 rows that are only in the first set have id from 1500 to 2600."),
        ("id between 1500 and 1600", "have id from 1500 to 1600, and no other row of it does."),
        ("region = 'eu' and id < 2000", "All 200 rows that are only in the first set have region = 'eu'."),
    ],
)
def test_it_claims_nothing_of_ranges_that_did_not_count_a_trait(duckdb, lost, sentence):
    assert sentence in in_ranges(4, **options(lost))[1].message


@pytest.mark.slow
@pytest.mark.parametrize("parts", [[0, 1], [1, 2], [0, 2], [0, 1, 1, 2], [0, 0, 2], []])
def test_ranges_that_do_not_cover_every_key_once_give_no_pass(duckdb, parts):
    test, found = ranges_of(3, **options("false"))
    assert merge_and_judge(test, found).passed
    result = merge_and_judge(test, [found[at] for at in parts])
    assert (result.verdict, "do not cover every key once" in result.message) == ("Error", True)


@pytest.mark.parametrize("first", ["1.5", "timestamp '2031-03-14 01:02:03.25'", "date '2031-03-14'"])
def test_a_key_is_cut_by_its_second_column_where_the_first_has_one_value(server, duckdb, first):
    sets = {"first_conn_id": server.name, "second_conn_id": "duckdb"}
    sets |= {"first_query": server.series(400, f"{first} as a, i"), "second_query": duckdb.series(400, f"{first}, i")}
    _, found = ranges_of(4, expectation="sets match", key=[1, 2], **sets)
    assert [(each.first_rows, each.differences) for each in found] == [(100, 0)] * 4
