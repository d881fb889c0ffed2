"""Failures are put under the furthest table upstream that also fails."""

import random

import pytest

from cat_airflow import Result
from cat_airflow.message.upstream import origins_of


def result(table, fails, *depends_on):
    return Result(verdict="Failed" if fails else "Passed", tables=[table], depends_on=list(depends_on))


@pytest.mark.parametrize("seed", range(30))
def test_each_failure_is_under_one_table_upstream_that_has_no_failure_before_it(seed):
    chance, sources, ancestors = random.Random(seed), {}, {}
    for table in "abcdefghij":
        sources[table] = [each for each in sources if chance.random() < 0.25]
        ancestors[table] = {each for source in sources[table] for each in (source, *ancestors[source])}
    failing = {table for table in sources if chance.random() < 0.5}
    results = [result(table, table in failing, *sources[table]) for table in sources]
    chance.shuffle(results)
    origins = origins_of(results)
    assert {origin.table for origin in origins} == {table for table in failing if not ancestors[table] & failing}
    assert sorted(each.tables[0] for origin in origins for each in origin.results) == sorted(failing)
    assert all(origin.table in ancestors[table] for origin in origins for table in origin.downstream)


def test_a_name_is_found_in_any_letter_case_and_with_fewer_parts_and_a_circle_ends():
    results = [result("dwh.raw.orders", True, "B"), result("b", True, 'RAW."orders"'), result("old.orders", True)]
    assert [(each.table, each.downstream) for each in origins_of(results)] == [
        ("b", ["dwh.raw.orders"]),
        ("old.orders", []),
    ]


def test_a_comparison_blames_neither_of_its_tables():
    comparison = Result(verdict="Failed", expectation="sets match", tables=["a", "b"])
    assert [each.table for each in origins_of([comparison, result("b", True, "a")])] == ["b"]
