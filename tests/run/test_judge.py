"""What the options about a verdict do to it, and what a pass says."""

from datetime import UTC, datetime, timedelta

import pytest

from cat_airflow import Result, run_test
from cat_airflow.run.judge import judge
from cat_airflow.spec.base_test import SettledTest
from cat_airflow.spec.findings import Findings
from cat_airflow.spec.policy import Policy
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
    "query",
    [
        "-- any\nSELECT COUNT(*) n where 0",
        "select 1 + coalesce(max(name), 0), 2 from sqlite_master where 0",
        "with n as (select sum(1) n where 0) select * from (select n from n)",
        "select count(*) from sqlite_master where 0 limit 1",
        "select case when exists(select 1 where 0) then 1 else 0 end",
        "select (select 1 where 0)",
        "select 1 where 0 union all select count(*) where 0",
    ],
)
def test_a_bare_aggregate_that_could_never_fail_is_refused(sqlite, query):
    for options in [{"expectation": "set is not empty"}, {"expectation": "set row count", "expected_row_count": "1.."}]:
        result = run_test(conn_id="sqlite", query=query, **options)
        assert (result.verdict, "could never fail" in result.summary) == ("Error", True)
    result = run_test(expectation="set is empty", conn_id="sqlite", query=query)
    assert (result.verdict, "returns one row even when it counts none" in result.message) == ("Failed", True)


@pytest.mark.parametrize(
    "query",
    [
        "select count(*) having count(*) > 0",
        "select count(*) over ()",
        "select max(1, 2)",
        "select (select count(*)) from (select 1)",
        "select count(*) limit (select 1)",
        "select * from (select count(*) n) where n > 0",
        "select count(*) from (select 1 a) group by a",
    ],
)
def test_an_aggregate_that_may_return_no_row_is_run(sqlite, query):
    result = run_test(expectation="set is not empty", conn_id="sqlite", query=query)
    assert (result.verdict, result.hints) == ("Passed", [])


@pytest.mark.parametrize(("share", "verdict"), [("49%", "Failed"), ("50%", "Passed")])
def test_a_share_of_a_containment_is_of_the_wanted_rows(share, verdict):
    wanted, options = [ROWS[0], (-1, "a")], {"allowed_differences": share, "key": "id"}
    assert check(ROWS, wanted, expectation="contains", **options).verdict == verdict
    assert check(wanted, ROWS, expectation="second contains first", **options).verdict == verdict


def test_a_result_has_no_truth():
    with pytest.raises(TypeError, match=r"result\.passed"):
        assert check(ROWS, [])


@pytest.mark.parametrize(
    "options",
    [
        {"query": "select 1 where day = '{{ ds }}'"},
        {"query": "select 1 where day = '{{macros.ds_add(ds, 1)}}'"},
        {"query": "select 1 where day = ?", "parameters": ["{{ ds }}"]},
    ],
)
def test_run_test_refuses_jinja(options):
    with pytest.raises(ValueError, match="holds Jinja"):
        run_test(expectation="set is empty", conn_id="sqlite", **options)


def test_run_test_takes_braces_that_are_data(sqlite):
    assert run_test(expectation="set is not empty", conn_id="sqlite", query="select '{{1,2},{a,b}}', '{{a,b}}'").passed


def test_a_limited_acceptance_covers_only_the_faults_that_were_accepted():
    policy = Policy(accepted_until="2999-01-01", accepted_up_to=1)
    lost = SettledTest(policy=policy, faults=("The table is lost.",))
    known = lost.model_copy(update={"accepted_faults": lost.faults})
    assert [judge(test, Findings()).status for test in (lost, known)] == ["Failed", "Accepted"]
