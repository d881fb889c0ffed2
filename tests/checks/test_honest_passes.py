"""A check passes only if it has looked at rows, and at a whole day."""

from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from cat_airflow import run_suite
from tests.support.checks import check

OF_ROWS = [
    {"not_null": "n"},
    {"unique": "n"},
    {"holds": "n > 0"},
    {"no_gaps": "n"},
    {"count": {"breaking": {"not_null": "n"}, "is": "< 5%"}},
]


def test_a_check_that_saw_no_row_is_a_warning(engine):
    table = {"conn_id": engine.name, "table": engine.table("n integer", ["1"]), "where": "n > 1"}
    checks = [*OF_ROWS, {"references": {"columns": "n", "table": engine.table("n integer", ["1"])}}]
    results = check([*checks, {"row_count": 0}], **table)
    assert [result.status for result in results] == ["Warned"] * 6 + ["Passed"]
    assert results[0].message.splitlines() == [
        "The table has no rows that Where selects. None was checked.",
        "If it may have none, give the table Minimum rows: 0 (minimum_rows=0).",
    ]
    assert {result.status for result in check(checks, **table, minimum_rows=0)} == {"Passed"}
    assert {result.status for result in check(checks, **table, minimum_rows=1)} == {"Failed"}


def test_minimum_rows_for_the_comparisons_of_a_suite_fail_no_table(sqlite, suite):
    table = f"{{Table: {sqlite.table('n', ['1'])}, Checks: [Not null: n, {{Not null: n, Where: n > 1}}]}}"
    for fewest, statuses in ((100, ["Passed", "Warned"]), (0, ["Passed", "Passed"])):
        path = suite(f"Defaults: {{Data source: sqlite, Minimum rows: {fewest}}}\nTables: [{table}]")
        assert [result.status for result in run_suite(path)] == statuses


def test_a_rule_that_is_not_checked_warns_and_opens_no_table(sqlite):
    checks = [{"not_checked": "only Soda can run it", "name": "prices", "remark": "Ask finance."}]
    (result,) = check(checks, conn_id="sqlite", table="absent")
    assert (result.status, result.name, result.tables) == ("Warned", "prices", [])
    assert result.message == "Not checked: only Soda can run it. Ask finance."


@pytest.mark.parametrize("by_day", ["watch", "volume", "usual"])
def test_a_day_that_has_not_ended_is_not_judged(sqlite, by_day):
    table = sqlite.table("day date", ["'2025-01-01'"])
    for day, says in (
        (datetime.now(UTC).date() + timedelta(1), "tested_day"),
        (date.max, "has not"),
        (date.min, "before"),
    ):
        settings = {"by": "day", "day": day}
        written = {"measure": {"of": "count(*)", "usual": settings}} if by_day == "usual" else {by_day: settings}
        (result,) = check([written], conn_id="sqlite", table=table)
        assert (result.verdict, says in result.message) == ("Error", True), result.message


def test_without_a_run_the_tested_day_is_yesterday_or_what_a_variable_says(sqlite, suite):
    zones = ["Pacific/Kiritimati", "Pacific/Pago_Pago"]
    table = sqlite.table("day date", ["'2025-01-01'"])
    checks = "[No rows: \"select '{{ tested_day }}'\", Volume: {By: day}]"
    tables = ", ".join(f"{{Table: {table}, Time zone: {zone}, Checks: {checks}}}" for zone in zones)
    path = suite(f"Defaults: {{Data source: sqlite}}\nTables: [{tables}]")

    def days(**variables):
        results = run_suite(path, variables=variables)
        return [result.sample.rows[0].cells[0] if result.sample else result.message[:10] for result in results]

    def yesterdays():
        return [str(datetime.now(ZoneInfo(zone)).date() - timedelta(1)) for zone in zones for _ in "12"]

    assert yesterdays() == days() or yesterdays() == days()  # A day may end in between.
    assert days(tested_day="2025-01-02") == ["2025-01-02"] * 4
    with pytest.raises(ValueError, match="The variable tested_day: 'soon' is not a date"):
        days(tested_day="soon")


@pytest.mark.parametrize(
    ("ends", "strict", "offending"),
    [
        (["2025-03-30", "2025-03-31"], False, 1),
        (["2025-03-30", "2025-04-01"], True, 2),
        ([None, "2025-03-31 00:00:00"], False, 2),
        ([None, "9999-12-31"], False, 0),
    ],
)
def test_a_date_at_an_end_of_a_range_is_its_whole_day(engine, ends, strict, offending):
    times = ["2025-03-30 12:00:00", "2025-03-31 23:59:59", "2025-04-01 00:00:00"]
    table = engine.table("seen datetime" if engine.name == "mysql" else "seen timestamp", map(repr, times))
    (result,) = check([{"between": {"seen": ends}, "strict": strict}], conn_id=engine.name, table=table)
    assert (result.verdict != "Error", result.differences) == (True, offending), result.message


@pytest.mark.parametrize("broken", [{"holds": "nothing > 0"}, {"not_null": "nothing"}, {"holds": "{{ nothing }}"}])
def test_no_rejects_file_is_left_if_a_check_could_not_tell(sqlite, suite, tmp_path, broken):
    table = {"Table": sqlite.table("n", ["1"]), "Data source": "sqlite", "Rejects path": "rejects.parquet"}
    for checks, is_written in (([{"not_null": "n"}], True), ([{"not_null": "n"}, broken], False)):
        run_suite(suite(f"Tables: [{table | {'Checks': checks}}]"))
        assert (tmp_path / "rejects.parquet").exists() == is_written


def test_a_number_out_of_range_is_refused_by_name():
    with pytest.raises(ValueError, match="out of range"):
        check([{"measure": {"of": "count(*)", "equals": "1e999999999"}}], conn_id="any", table="t")
