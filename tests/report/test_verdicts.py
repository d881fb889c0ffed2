"""What the options about a verdict do to it, and what a pass says."""

from datetime import UTC, datetime, timedelta

import pytest

from cat_airflow import Result, run_test
from tests.support.lists import check

ROWS = [(at, "a") for at in range(200)]
TODAY = datetime.now(UTC).date()


@pytest.mark.parametrize(
    ("first", "second", "options", "verdict", "summary"),
    [
        (3, 3, {}, "Passed", "The sets match. 3 rows compared."),
        (0, 0, {}, "Passed", "The sets match. 0 rows compared: both sets are empty."),
        (3, 0, {"expectation": "contains"}, "Passed", "0 rows compared: the second set is empty."),
        (0, 0, {"minimum_rows": 1}, "Failed", "Too few rows: both sets are empty."),
        (3, 3, {"minimum_rows": 3}, "Passed", "3 rows compared."),
        (3, 2, {"minimum_rows": 3, "allowed_differences": 1}, "Failed", "Too few rows: the second set has 2."),
        (200, 2, {"minimum_rows": 2, "expectation": "contains"}, "Passed", "200 of the first set, 2 of the second."),
    ],
)
def test_how_many_rows_were_compared(first, second, options, verdict, summary):
    result = check(ROWS[:first], ROWS[:second], **options)
    assert result.verdict == verdict
    assert summary in result.summary


@pytest.mark.parametrize(("lost", "outcome"), [(1, ("Passed", False)), (2, ("Failed", True)), (5, ("Failed", False))])
def test_a_warning_level_below_the_failing_one(lost, outcome):
    result = check(ROWS, ROWS[lost:], key="id", warn_above="0.5%", allowed_differences=4)
    stored = Result.from_json(result.to_json())
    assert (stored.verdict, stored.only_warns) == outcome


@pytest.mark.parametrize("second_names", ["id v", "id"])
def test_a_failure_is_accepted_through_its_day(second_names):
    def failure(until):
        return Result.from_json(check(ROWS, [], second_names=second_names, accepted_until=until).to_json())

    accepted, expired = failure(TODAY), failure(str(TODAY - timedelta(1)))
    assert (accepted.verdict, accepted.only_warns, accepted.accepted_until) == ("Failed", True, TODAY)
    assert accepted.summary.endswith(f"Accepted until {TODAY}.")
    assert (expired.only_warns, expired.accepted_until) == (False, None)
    assert "That day has passed." in expired.message


def test_an_error_is_never_accepted(sqlite):
    assert run_test(expectation="set is empty", conn_id="sqlite", query="select x", accepted_until=TODAY).blocks


def test_an_option_without_effect_is_named():
    result = check(ROWS, expectation="set row count", expected_row_count=199, tolerance=2, key="id", sort_data=False)
    assert result.warnings == [
        "Key (key) has no effect: 'set row count' does not use it.",
        "Tolerance (tolerance) has no effect: 'set row count' does not use it.",
    ]
    assert "unless it is below Allowed differences" in check(ROWS, ROWS, warn_above=0).message


@pytest.mark.parametrize(
    ("query", "hinted"),
    [("-- any\nSELECT COUNT(*) n where 0", True), ("select count(*) having count(*) > 0", False), ("select 1", False)],
)
def test_a_bare_count_earns_a_hint(sqlite, query, hinted):
    result = run_test(expectation="set is not empty", conn_id="sqlite", query=query)
    assert result.passed
    assert ("A bare count(*)" in result.message) == hinted
