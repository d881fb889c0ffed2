"""The SQL below a failure runs as it stands, and selects the rows that it says."""

import re
from datetime import date, timedelta

import pytest

from tests.support.checks import check

DAY = date(2021, 3, 22)


@pytest.fixture(params=["sqlite", "postgres", "mysql"])
def engine(request):
    return request.getfixturevalue(request.param)


def selected(engine, result):
    sql = re.split(r"\nTo see .*:\n", result.message)[1]
    return [row[0] for row in engine.execute(sql)]


@pytest.mark.parametrize(
    ("written", "ids"),
    [
        ({"unique": "n"}, {1, 2}),
        ({"no_gaps": "n"}, {3, 4}),
        ({"no_gaps": "day"}, {1, 2, 3}),
        ({"row_count": "2..", "per": "shop"}, {3, 4}),
        ({"measure": {"of": "sum(n)", "per": ["shop", "day"], "is": "< 2"}}, {1, 2, 3, 4}),
    ],
)
def test_the_rows_that_it_selects(engine, written, ids):
    rows = ["1, 1, 'a', '2021-01-01'", "2, 1, 'a', '2021-01-01'", "3, 2, 'b', '2021-01-04'", "4, 9, null, '2021-01-05'"]
    table = engine.table("id integer primary key, n integer, shop varchar(9), day date", [*rows, "5, 0, 'a', null"])
    (result,) = check([written], conn_id=engine.name, table=table)
    assert set(selected(engine, result)) == ids, result.message


def test_unique_shows_the_keys_and_fresh_the_newest_first(engine):
    table = engine.table("id integer primary key, day date", ["1, '2021-01-01'", "2, '2021-01-02'", "3, '2021-01-01'"])
    unique, fresh = check([{"unique": "day"}, {"fresh": {"day": "1d"}}], conn_id=engine.name, table=table)
    assert [row.cells for row in unique.sample.rows] == [["1", "2021-01-01"], ["3", "2021-01-01"]]
    assert selected(engine, fresh)[0] == 2


@pytest.mark.parametrize(("change", "ids"), [("update {} set n = null", range(20)), ("delete from {}", range(20, 40))])
def test_watch_selects_the_rows_at_fault_or_else_the_day(engine, change, ids):
    rows = [f"{at}, 5, '{DAY - timedelta(ago)}'" for ago in range(29) for at in range(40)]
    table = engine.table("row_id integer, n integer, day date", rows)
    engine.execute(f"{change.format(table)} where day = '{DAY}' and row_id < 20")
    (result,) = check([{"watch": {"by": "day", "day": DAY}}], conn_id=engine.name, table=table)
    assert sorted(selected(engine, result)) == list(ids), result.message
