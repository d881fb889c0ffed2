"""Rules and named statistics, as a suite's author writes them."""

import pytest

from cat_airflow import run_suite


@pytest.fixture
def run(suite, postgres):
    table = postgres.table("id int, code text, ratio float", ["1, 'it''s', 'infinity'", "2, 'b', 1", "2, null, null"])

    def run(check):
        (result,) = run_suite(suite(f"Tables: [{{Table: {table}, Data source: postgres, Checks: [{check}]}}]"))
        return result

    return run


@pytest.mark.parametrize(
    ("check", "words"),
    [
        ("Meets: {Column: id}", "needs something to hold it to"),
        ("Meets: {Column: id, At lest: 1}", "Did you mean 'At least'?"),
        ("Meets: {In: [1]}", "needs a Column"),
        ("Meets: {Column: id, In: [1, null]}", "no null"),
        ("Meets: {Any: []}", "not empty"),
        ("Count: {Breaking: {No rows: select 1}, Is: < 5%}", "no rows to take a share of"),
        ("Count: {Breaking: {Unique: id}, Is: < 5%, Warn unless: < 1}", "both Is and Warn unless"),
        ("Measure: {Statistic: percentile, Column: id, Is: < 5}", "needs a Fraction"),
        ("Measure: {Statistic: median, Column: id, Per: code, Is: < 5}", "does not go with Per"),
    ],
)
def test_a_mistake_is_named(check, words, run):
    with pytest.raises(ValueError) as raised:
        run(f"{{{check}}}")
    assert words in str(raised.value)


def test_a_placeholder_stays_a_value_in_a_rule_and_in_its_sql(run, monkeypatch):
    monkeypatch.setenv("CODE", "it's")
    for rule in ("{Column: code, Equals: '%CODE%'}", """{SQL: "code = '%CODE%'"}"""):
        assert run(f"{{Meets: {rule}}}").differences == 1


def test_among_no_rows_nothing_was_checked(run):
    result = run("{Unique: id, Among: {Column: id, Above: 5}}")
    assert result.status == "Warned" and "none of the rows that the check is about" in result.message


def test_a_masked_column_gives_away_no_rule_and_no_statistic(run):
    rule = "{Column: code, In: [hidden]}"
    assert "hidden'" not in run(f"{{Meets: {rule}, Mask columns: code}}").message
    result = run(f"{{Measure: {{Statistic: rows, Among: {rule}, Is: '> 0'}}, Mask columns: code}}")
    assert result.message.startswith("The number of rows (of some rows) is not as expected.")


def test_only_null_is_let_off_with_a_warning(run):
    measure = "{{Measure: {{Statistic: max, Column: ratio, Is: < 5, Null warns: true}}, Where: {}}}"
    assert [run(measure.format(where)).status for where in ("id = 1", "code is null")] == ["Failed", "Warned"]


@pytest.mark.parametrize("end", ["2030-01-03 06:30:00+01:00", "2030-01-03 04:30:00-01:00"])
def test_the_offset_of_a_moment_counts(end, suite, server):
    table = server.table("seen timestamp", ["'2030-01-03 05:00:00'", "'2030-01-03 05:30:00'", "'2030-01-03 06:00:00'"])
    check = f"Meets: {{Column: seen, At most: '{end}'}}"
    (result,) = run_suite(suite(f"Tables: [{{Table: {table}, Data source: {server.name}, Checks: [{check}]}}]"))
    assert (result.status, result.differences) == ("Failed", 1)


@pytest.mark.parametrize(("end", "status"), [("2030-01-03 10:00:00", "Error"), ("2030-01-03 00:00:00", "Passed")])
def test_a_time_of_day_is_not_cut_to_fit_a_date(end, status, suite, server):
    table = server.table("day date", ["'2030-01-03'"])
    check = f"Meets: {{Column: day, At least: '{end}'}}"
    (result,) = run_suite(suite(f"Tables: [{{Table: {table}, Data source: {server.name}, Checks: [{check}]}}]"))
    assert result.status == status, result.message
