"""Measure, Per, and the checks that go by the history."""

from datetime import UTC, datetime, time, timedelta

import pytest

from tests.support.checks import check
from tests.support.days import TUESDAY, Notes, orders, saved

SALES = ["'2025-03-01', 'DE', 10.50", "'2025-03-01', 'US', 20", "'2025-03-02', 'DE', 30", "'2025-03-03', null, null"]


def sales(engine, rows=SALES):
    return engine.table("day date, partner varchar(9), total decimal(9, 2)", rows)


def one(engine, table, written, **options):
    (result,) = check([written], conn_id=engine.name, table=table, **options)
    return result


def listed(result):
    return [row.cells for row in result.sample.rows]


def morning_after(day):
    return datetime.combine(day + timedelta(1), time(6), UTC)


@pytest.mark.parametrize(
    ("rule", "verdict"),
    [
        ({"between": [60.5, None]}, "Passed"),
        ({"between": [None, 60.49]}, "Failed"),
        ({"equals": "60.50"}, "Passed"),
        ({"equals": 60}, "Failed"),
        ({"equals": 60, "within": 0.5}, "Passed"),
        ({"equals": 60, "within": "0.8%"}, "Failed"),
        ({"equals": {"of": "max(total) * 2 + 0.5"}}, "Passed"),
        ({"equals": {"where": "partner = 'DE'"}}, "Failed"),
    ],
)
def test_an_aggregate_is_held_to_its_rule(engine, rule, verdict):
    result = one(engine, sales(engine), {"measure": {"of": "sum(total)", **rule}})
    assert (result.verdict, result.measurements["value"]) == (verdict, 60.5), result.message


def test_null_offends_and_what_is_no_aggregate_is_refused(engine):
    table, wide = sales(engine), {"between": [0, None]}
    assert one(engine, table, {"measure": {"of": "sum(total)", **wide}}, where="1 = 0").verdict == "Failed"
    assert "must be an aggregate" in one(engine, table, {"measure": {"of": "total", **wide}}).message
    assert "must be a number" in one(engine, table, {"measure": {"of": "max(day)", **wide}}).message
    assert "Use Measure" in one(engine, table, {"holds": "sum(total) > 0"}).message
    assert one(engine, table, {"holds": f"total <= (select max(total) from {table})"}).passed


@pytest.mark.parametrize(
    ("written", "mistake"),
    [
        ({"of": "sum(a)"}, "exactly one of"),
        ({"of": "sum(a)", "between": [2, 1]}, "starts above"),
        ({"of": "sum(a)", "equals": {"tabel": "t"}}, "Did you mean 'Table'"),
        ({"of": "sum(a)", "usual": {"by": "day", "day": "soon"}}, "not a date"),
        ({"of": "sum(a)", "usual": True, "per": "b"}, "needs By"),
    ],
)
def test_mistakes(written, mistake):
    with pytest.raises(ValueError, match=mistake):
        check([{"measure": written}], conn_id="any", table="t")


def test_groups_pair_across_engines_and_one_on_one_side_offends(engine, duckdb):
    rows = ["'2025-03-01', 30.5", "'2025-03-02', 31", "'2025-03-04', 1"]
    other = {"data source": "duckdb", "table": duckdb.table("at_day timestamp, amount double", rows)}
    measure = {"of": "sum(total)", "per": "day", "equals": {**other, "of": "sum(amount)", "per": "at_day"}}
    result = one(engine, sales(engine), {"measure": measure})
    assert result.summary.startswith("3 of 4 groups by day break the rule. For day = '2025-03-02': sum(total) is 30")
    assert [cells[0] for cells in listed(result)] == ["2025-03-02", "2025-03-03", "2025-03-04"]


def test_per_stands_inside_a_check_or_beside_it(engine):
    table, at = sales(engine), {"as_of": "2025-03-02"}
    for written in ({"fresh": {"day": "2h", "per": "partner"}, **at}, {"fresh": {"day": "2h"}, "Per": "partner", **at}):
        result = one(engine, table, written, where="partner is not null")
        ((partner, newest, age, rows),) = listed(result)
        assert (partner, newest[:10], age, rows) == ("US", "2025-03-01", "24 hours", "1")
        assert result.verdict == "Failed" and result.measurements["offending_groups"] == 1
    assert [cells[0] for cells in listed(one(engine, table, {"row_count": 2, "per": "partner"}))] == ["US", "NULL"]
    assert one(engine, table, {"row_count": "0..", "per": "partner"}, where="1 = 0").verdict == "Failed"


@pytest.mark.parametrize("privacy", [{"mask_columns": ["partner", "total"]}, {"maximum_errors_logged": 0}])
def test_a_hidden_group_or_value_is_not_shown(duckdb, privacy):
    written = {"measure": {"of": "sum(total)", "between": [25, None], "per": "partner"}}
    result = one(duckdb, sales(duckdb), written, **privacy)
    assert result.verdict == "Failed"
    assert not [word for word in ("US", "20.00") if word in result.message + str(result.measurements)]


def test_a_partner_that_is_absent_while_the_total_looks_fine(tmp_path):
    by_day = orders()
    by_day[TUESDAY] = [{**row, "partner": row["partner"].replace("US", "FR")} for row in by_day[TUESDAY]]
    days = {"by": "day", "day": TUESDAY}
    checks = [{"volume": days}, {"volume": {**days, "per": "partner"}}]
    checks += [{"measure": {"of": "avg(amount)", "usual": days, **per}} for per in ({}, {"per": "partner"})]
    results = check(checks, file=saved(by_day, tmp_path))
    assert [result.verdict for result in results] == ["Passed", "Failed"] * 2
    assert [[cells[0] for cells in listed(results[at])] for at in (1, 3)] == [["FR", "US"], ["US"]]


def test_usual_by_the_table(tmp_path):
    by_day = orders()
    by_day[TUESDAY] = [{**row, "amount": row["amount"] * 1.3} for row in by_day[TUESDAY]]
    usual = {"of": "avg(amount)", "usual": {"by": "day", "day": TUESDAY}}
    own, wide = check([{"measure": usual}, {"measure": {**usual, "within": "50%"}}], file=saved(by_day, tmp_path))
    assert (own.verdict, wide.verdict) == ("Failed", "Passed")
    assert own.measurements["usual_low"] < 22.8 < own.measurements["usual_high"] < own.measurements["value"]
    assert "  2025-03-11: 2" in own.message


def test_usual_by_the_history(duckdb):
    table, past = duckdb.table("n integer", ["100"]), Notes()

    def on(day, **options):
        return one(duckdb, table, {"measure": {"of": "sum(n)", "usual": True}}, due=morning_after(day), **options)

    assert on(TUESDAY).status == "Error" and "cat_history" in on(TUESDAY).message
    assert [on(TUESDAY + timedelta(days), past=past).status for days in (0, 7, 14, 21)] == ["Warned"] * 3 + ["Passed"]
    duckdb.execute(f"insert into {table} values (50)")
    assert on(TUESDAY + timedelta(22), past=past).status == "Failed"
    assert on(TUESDAY, past=past, mask_columns="n").verdict == "Error"


def test_a_statistic_with_a_query_of_its_own_can_be_usual(duckdb):
    table, past = duckdb.table("n integer", range(100)), Notes()
    written = {"measure": {"statistic": "distinct values", "column": "n", "usual": True}}
    found = [one(duckdb, table, written, past=past, due=morning_after(TUESDAY + timedelta(7 * at))) for at in range(4)]
    assert [result.status for result in found] == ["Warned"] * 3 + ["Passed"]
    duckdb.execute(f"update {table} set n = n % 10")
    assert one(duckdb, table, written, past=past, due=morning_after(TUESDAY + timedelta(22))).status == "Failed"


def test_a_group_that_the_history_has_always_seen_must_be_there(duckdb):
    table, past, written = sales(duckdb), Notes(), {"row_count": "1..", "per": "partner"}
    for days in range(3):
        assert one(duckdb, table, written, past=past, due=morning_after(TUESDAY + timedelta(days))).passed
    duckdb.execute(f"delete from {table} where partner = 'US'")
    result = one(duckdb, table, written, past=past, due=morning_after(TUESDAY + timedelta(3)))
    assert result.summary.endswith("For partner = 'US': It has no rows, and usually has some.")


@pytest.mark.slow
def test_a_lost_group_offends_until_it_is_back_or_accepted(duckdb):
    table, past = duckdb.table("partner text", ["'DE'", "'FR'", "'US'"]), Notes()

    def after(days, **options):
        due = morning_after(TUESDAY + timedelta(days))
        return one(duckdb, table, {"row_count": "1..", "per": "partner"}, past=past, due=due, **options).status

    assert {after(days) for days in range(3)} == {"Passed"}
    duckdb.execute(f"delete from {table} where partner = 'US'")
    assert {after(days) for days in (3, 4, 5, 6, 7, 200)} == {"Failed"}
    duckdb.execute(f"insert into {table} values ('US')")
    assert {after(days) for days in range(201, 220)} == {"Passed"}
    duckdb.execute(f"delete from {table} where partner = 'FR'")
    assert [after(220), after(221, accepted_until="2999-01-01"), after(222)] == ["Failed", "Accepted", "Passed"]


def test_columns_stay_changed_until_that_is_accepted(postgres):
    table, past = postgres.table("a integer, b numeric(9, 2), c text", []), Notes()

    def run(**options):
        return one(postgres, table, {"columns": "unchanged"}, past=past, **options)

    assert [run().status, run().status] == ["Warned", "Passed"]
    postgres.execute(f"alter table {table} drop c, add d date, alter b type numeric(9, 1)")
    assert [(each.status, each.differences) for each in (run(), run())] == [("Failed", 3)] * 2
    assert "b is numeric(9,1), and was numeric(9,2)." in run().message
    assert [run(accepted_until="2999-01-01").status, run().status] == ["Accepted", "Passed"]


@pytest.mark.parametrize(
    ("written", "change"),
    [
        ({"row_count": "1..", "per": "k"}, "delete from {} where k = 2"),
        ({"columns": "unchanged"}, "alter table {} add v int"),
    ],
)
def test_a_warning_against_the_history_ends_when_it_is_accepted(sqlite, written, change):
    table, past = sqlite.table("k integer", ["1", "2"]), Notes()

    def after(days, **options):
        due = morning_after(TUESDAY + timedelta(days))
        result = one(sqlite, table, written, past=past, due=due, severity="warn", **options)
        return result.status, result.awaits_acceptance

    assert not any(after(days)[1] for days in range(3))
    sqlite.execute(change.format(table))
    found = [after(3), after(4, accepted_until="2999-01-01"), after(5)]
    assert found == [("Warned", True), ("Accepted", True), ("Passed", False)]


def test_groups_that_read_the_same_are_an_error(sqlite):
    table = sqlite.table("k, v integer", ["1, -5", "'1', 5"])
    assert one(sqlite, table, {"measure": {"of": "sum(v)", "per": "k", "between": [0, None]}}).verdict == "Error"


def test_a_masked_column_that_is_not_named_stays_hidden(duckdb):
    written = {"measure": {"of": "max(columns('tot.*'))", "between": [0, 1]}}
    assert one(duckdb, sales(duckdb), written, mask_columns="total").message == "The measure is not as expected."


def test_a_new_group_is_a_warning_and_a_constant_is_usual_within_nothing(tmp_path):
    by_day, days = orders(), {"by": "day", "day": TUESDAY}
    by_day[TUESDAY][0]["partner"] = "new"
    checks = [{"measure": {"of": "max(100)", "usual": days, **more}} for more in ({"per": "partner"}, {"within": 0})]
    assert [each.status for each in check(checks, file=saved(by_day, tmp_path))] == ["Warned", "Passed"]


def test_an_acceptance_covers_no_more_groups_than_it_says(duckdb):
    table, accepted = sales(duckdb), {"accepted_until": "2999-01-01", "accepted_up_to": 2}
    found = [one(duckdb, table, {"row_count": count, "per": "partner"}, **accepted).status for count in (2, 9)]
    assert found == ["Accepted", "Failed"]


def test_a_query_of_the_table_does_not_pass_over_the_where(duckdb):
    written = {"measure": {"query": "select count(*) from {table}", "between": [1, None]}}
    assert "Where does not reach into Query" in one(duckdb, sales(duckdb), written, where="false").message


def test_a_comparison_of_the_table_with_itself_is_refused(duckdb):
    table = sales(duckdb)
    checks = [{"measure": {"of": "sum(total)", "equals": other}} for other in ({"table": table}, {"conn_id": "duckdb"})]
    checks.append({"references": {"columns": "partner", "table": table}})
    assert all("could never fail" in each.message for each in check(checks, conn_id="duckdb", table=table))
    assert one(duckdb, table, checks[0], where="partner = 'DE'").verdict == "Failed"
