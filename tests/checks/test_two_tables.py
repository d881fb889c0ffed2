"""Schema, Same rows, and Fresh by a query, on each engine."""

import pytest

from tests.support.checks import check


def verdicts(engine, table, *checks, **options):
    return [result.verdict for result in check(list(checks), conn_id=engine.name, table=table, **options)]


def test_same_rows_pairs_columns_by_name_and_compares_text_exactly(engine):
    own = engine.table("id int, word varchar(9), price decimal(5, 2)", ["1, 'a', 1.01", "1, 'a', 1.01", "2, null, 2"])
    other = engine.table("word varchar(9), id int, price decimal(5, 2)", ["'A', 1, 1.02", "null, 2, 2"])
    rounded = {"table": other, "leave_out": "word", "fractions": "round({column}, 1)"}
    whole, *rest = check(
        [
            {"same_rows": {"table": other}},
            {"same_rows": {"table": other, "columns": "word"}},
            {"same_rows": {"table": other, "leave_out": "word"}},
            {"same_rows": rounded},
            {"same_rows": {"query": f"select * from {other} where id = 2"}, "where": "id = 2"},
            {"same_rows": {"query": f"select id from {other}"}},
            {"same_rows": {"table": own}},
        ],
        conn_id=engine.name,
        table=own,
    )
    assert [each.verdict for each in rest] == ["Failed", "Failed", "Passed", "Passed", "Error", "Error"]
    assert "2 distinct rows are in only one" in whole.message
    assert sorted(row.cells[0] for row in whole.sample.rows) == ["the other", "this table"]


def test_schema(engine):
    table, other = engine.table("id bigint, day date", []), engine.table("id int", [])
    right = [{"has": ["DAY", "id"], "only": True}, {"has": "day", "position": 2}, {"has": "id", "types": "BIGINT"}]
    wrong = [{"has": "id", "only": True}, {"lacks": "Day"}, {"has": "id", "types": "date"}, {"as_many_as": other}]
    wrong += [{"count": [None, 1]}, {"has": ["day", "id"], "position": 1}, {"has": "gone"}]
    found = verdicts(engine, table, *({"schema": each} for each in (*right, *wrong)))
    assert found == ["Passed"] * len(right) + ["Failed"] * len(wrong)


@pytest.mark.parametrize(
    ("value", "verdict"),
    [
        ("current_timestamp", "Passed"),
        ("'2020-01-01'", "Failed"),
        ("'2999-01-01'", "Failed"),
        ("null", "Failed"),
        ("5", "Error"),
    ],
)
def test_fresh_by_a_query(engine, value, verdict):
    table = engine.table("id int", [])
    assert verdicts(engine, table, {"fresh": {"load": "2d"}, "newest_from": f"select {value}"}) == [verdict]


def test_a_lag_does_not_settle_a_missing_date_that_is_stored_as_text(sqlite, suite, cli):
    child, parent = (sqlite.table("day date", [day]) for day in ("'2031-01-01'", "'2031-01-02'"))
    check = f"{{References: {{Columns: day, Table: {parent}}}, Allowed lag: 0.01s}}"
    status, output = cli("run", suite(f"Tables: [{{Table: {child}, Data source: sqlite, Checks: [{check}]}}]"))
    assert status == 1 and "1 failed" in output, output
