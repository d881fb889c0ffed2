"""The checks by day on ordinary calendars, on irregular data, and on what a count of rows cannot show."""

import re
from datetime import date, timedelta

import duckdb
import pytest

from tests.support.checks import check

pytestmark = pytest.mark.slow
#: For each day d since the first of January, so many rows g. x is a number from 0 to 999 that looks random.
ROWS = """
    select d, g, hash(d, g) % 1000 as x, hash(d) % 1000 as mood, date '{last}' - d as age
    from (select unnest(generate_series(date '2025-01-01', date '{last}', interval 1 day))::date as d), range(5000) t(g)
    where g < {rows}
"""
CHECKS = {
    "watch": lambda day: {"watch": {"by": "day", "day": day}},
    "volume": lambda day: {"volume": {"by": "day", "day": day}},
    "usual": lambda day: {"measure": {"of": "count(*)", "usual": {"by": "day", "day": day}}},
}


@pytest.fixture
def judged(tmp_path):
    def judged(cells="x", rows="200 + mood % 20", last="2025-04-15", kind="watch", by="d", where="true", **options):
        path = tmp_path / "rows.parquet"
        sql = f"select {by} as day, {cells} from ({ROWS.format(last=last, rows=rows)}) where {where}"
        duckdb.sql(f"copy ({sql}) to '{path}'")
        written = CHECKS[kind](last)
        written.get("watch", {}).update(options.pop("settings", {}))
        (result,) = check([written], file=str(path), **options)
        assert result.verdict != "Error", result.message
        return result

    return judged


MONTH_S_END = "(200 + mood % 20) * if(d = last_day(d), 4, 1)"
FIRST_WORKING_DAY = "isodow(d) < 6 and (day(d) = 1 or (isodow(d) = 1 and day(d) <= 3))"
EVERY_OTHER_FRIDAY = "(d - date '2025-01-03') % 14 = 0"


@pytest.mark.parametrize("kind", CHECKS)
@pytest.mark.parametrize(
    ("rows", "last", "passes"),
    [
        (MONTH_S_END, "2025-04-30", True),
        (MONTH_S_END, "2025-05-31", True),
        (f"{MONTH_S_END} * if(age = 0, 2, 1)", "2025-04-15", False),
        (f"200 * if({FIRST_WORKING_DAY}, 5, 1)", "2025-06-02", True),
        (f"200 * if({EVERY_OTHER_FRIDAY}, 5, 1)", "2025-04-11", True),
        (f"200 * if({EVERY_OTHER_FRIDAY}, 5, 1)", "2025-04-18", True),
        ("if(day(d) = 1, 300 + mood % 20, 0)", "2025-05-01", True),
        ("if(day(d) = 1, 300, 0)", "2025-04-20", True),
        ("if(day(d) = 1 and age > 0, 300, 0)", "2025-05-01", False),
        ("if(day(d) = 1 and age > 10, 300, 0)", "2025-05-10", False),
        ("if(day(d) = 1, if(age > 0, 300, 100), 0)", "2025-05-01", False),
        (f"if({EVERY_OTHER_FRIDAY}, 300, 0)", "2025-04-11", True),
        (f"if({EVERY_OTHER_FRIDAY}, 300, 0)", "2025-04-18", True),
        (f"if({EVERY_OTHER_FRIDAY} and age > 0, 300, 0)", "2025-04-11", False),
        ("if(age in (0, 20, 40), 0, 200 + mood % 20)", "2025-04-15", False),
        ("if(age in (0, 9, 20, 32, 40, 57), 0, 200 + mood % 20)", "2025-04-15", True),
        ("if(age in (0, 31), 0, 200 + mood % 20)", "2025-02-20", False),
        (MONTH_S_END, "2025-02-28", True),
        ("1 + (dayofyear(d) % 5 = 0)::int", "2025-04-15", True),
        ("if(age <= 40 or age = 65, if(age = 65, 1, 200), 0)", "2025-04-15", True),
    ],
)
def test_a_calendar_is_usual_and_a_breach_of_it_is_not(judged, kind, rows, last, passes):
    result = judged(rows=rows, last=last, kind=kind)
    assert result.passed == passes, result.message


@pytest.mark.parametrize(
    ("cell", "last"),
    [
        ("quarter(d) as q", "2025-04-01"),
        ("'Q' || quarter(d) as q", "2025-04-01"),
        ("year(d + 275) as fiscal", "2025-04-01"),
        ("'FY' || year(d + 270) as tax_year", "2025-04-06"),
        ("quarter(d + 275) as quarter", "2025-04-01"),
        ("monthname(d) as month", "2025-05-01"),
        ("dayname(d) as weekday", "2025-04-15"),
        ("case when age < 3 then 'open' else 'closed' end as state", "2025-04-15"),
        ("case when age >= 6 then d + 6 end as delivered", "2025-04-15"),
        ("monthname(d) as m", "2025-05-01"),
        ("day(d) as n", "2025-04-01"),
        ("week(d) as n", "2025-04-14"),
        ("dayname(d) as n", "2025-04-14"),
        ("strftime(d, '%Y%m%d')::int as n", "2025-04-01"),
        ("case when age < g % 5 then 'open' else 'closed' end as phase", "2025-04-15"),
        ("case when age < 3 then 'open' else 'closed' end as status", "2025-04-15"),
        ("case when age >= 1 then d + 1 end as shipped", "2025-04-15"),
        ("case when age > g % 4 then 'DHL' end as carrier", "2025-04-15"),
        ("(99900 + 200 * (d - date '2025-04-15') + g)::text as serial", "2025-04-15"),
    ],
)
def test_a_column_that_follows_the_calendar_or_fills_in_later_is_usual(judged, cell, last):
    result = judged(cell, last=last)
    assert result.passed, result.message
    assert ("Not judged, since rows seem to get their value some days later" in result.summary) == ("age" in cell)


@pytest.mark.parametrize(
    ("cells", "words"),
    [
        ("(1.08 + mood / 1e5) * if(age = 0, 100, 1) as rate", "rate is 100 times its usual level"),
        ("if(age = 0, 1970, 2025) as year", "have year = '1970'"),
        ("case when x >= if(age < 2, 550, power(mood / 1000, 4) * 110) then x end as n", "n is NULL in"),
        ("if(age = 0, 'open', 'closed') as status", "have status = 'open'"),
        ("if(age = 0 and x < 700, -1, x) as customer_id", "have customer_id = '-1', and its commonest value"),
        ("if(age = 0 and x < 300, timestamp '1970-01-01', d) as seen", "seen lies at the start of 1970 in"),
        ("if(age = 0, 'n' || x, x::text) as a, if(age = 0, x::text, 'n' || x) as b", "a has letters in"),
        ("if(age = 0, 0, month(d)) as month", "month is 0 in 200 rows"),
        ("if(age = 0, '', monthname(d)) as month", "is not usual"),
        ("if(age = 0, 1000, 10) as price_per_day", "have price_per_day = '1000'"),
        ("if(age < 2, null, ['CA', 'NY', 'TX'][g % 3 + 1]) as state", "state is NULL in 200 rows"),
        ("if(age = 0, null, d + 30) as due", "due is NULL in 200 rows"),
        ("if(age = 0 and g < 99, null, if(age < 3, 'open', 'closed')) as status", "status is NULL in 99 rows"),
        ("if(age in (0, 20, 40), null, x) as n", "n is NULL in 200 rows"),
        ("if(age = 0 and g < 180, null, x) as n", "n is NULL in 180 rows"),
        ("hash(d - (age = 0)::int, g) % 9973 as n", "It seems to be 2025-04-14 loaded again"),
    ],
)
def test_what_leaves_the_count_alone_is_seen(judged, cells, words):
    assert words in judged(cells, rows="200").summary


def test_a_double_load_shows_where_no_column_is_unique_and_the_count_varies(judged):
    twice = "if(age = 0, g // 2, g)"
    result = judged(f"{twice} % 23 as a, {twice} // 23 as b", rows="if(age = 0, 400, 50 + mood // 2)")
    assert "200 rows (50%) have the same values as an earlier row of that day" in result.summary
    assert result.sample.first_columns == ["a", "b", "rows"]


@pytest.mark.parametrize("cells", ["g as line, x", "'a' as a, 'b' as b, 1 as c"])
def test_a_day_that_only_has_as_many_rows_as_another_is_no_copy(judged, cells):
    result = judged(cells, rows="if(age in (0, 9), 777, 500 + mood)")
    assert result.passed, result.message


def test_a_missing_afternoon_is_named_in_the_check_s_zone(judged):
    by, zone = "timezone('Asia/Tokyo', d + to_hours(g % 24))", "Asia/Tokyo"
    result = judged(by=by, rows="100 + mood // 2", where="age > 0 or g % 24 < 12", time_zone=zone)
    assert "No row has a day from 12:00 to 24:00" in result.summary


def test_the_group_that_is_in_cents_is_named_and_its_rows_are_shown(judged):
    cells = "['app', 'shop', 'web'][g % 3 + 1] as channel, (10.25 + x) * if(age = 0 and g % 3 = 0, 100, 1) as total"
    result = judged(cells)
    assert re.search(r"total is about (8\d|9\d|1\d0) times its usual level where channel = 'app'", result.summary)
    assert {row.cells[0] for row in result.sample.rows} == {"app"}
    hidden = judged(cells, mask_columns="channel")
    assert "where channel = ***" in hidden.summary and "app" not in str(hidden.to_json())


def test_a_lesser_finding_does_not_hide_a_greater_one(judged):
    total = "case when age > 0 or x > 100 then (10.25 + x) * if(age = 0, 100, 1) end as total"
    first, *rest = judged(total).message.splitlines()
    assert "times its usual level" in first and any(line.startswith("Also: total is NULL") for line in rest)
    lost = judged(f"{total}, if(g % 2 = 0, 'DE', 'US') as partner", where="age > 0 or g % 2 = 0")
    assert "missing have partner = 'US'" in lost.summary and "Also: total is" in lost.message


def test_only_what_was_seen_is_called_usual(judged, tmp_path):
    result = judged("power(10, mood / 500 - 1) * if(age = 0, 1e9, 1) * (1 + x / 1e5) as rain")
    ((lowest, highest),) = duckdb.sql(
        f"select min(rain), max(rain) from '{tmp_path}/rows.parquet' where day < '2025-04-15'"
    ).fetchall()
    low, high = map(float, re.search(r"usually ([\d.]+) to ([\d.]+)\.$", result.summary).groups())
    assert lowest * 0.99 <= low < high <= highest * 1.01


@pytest.mark.parametrize("kind", ["watch", "volume"])
def test_a_pass_says_what_it_could_not_see_and_that_is_true(judged, kind):
    rows = "if(age = 0, {}, 300 + mood)".format
    result = judged(rows=rows(800), kind=kind)
    loss = int(re.search(r"A loss of up to (\d+)% of the rows would go unnoticed", result.summary)[1]) / 100
    usual = result.measurements.get("median_rows") or result.measurements["usual_low"] / (1 - loss)
    assert 600 < usual < 1200
    assert not judged(rows=rows(int(usual * (0.99 - loss))), kind=kind).passed
    assert judged(rows=rows(int(usual * (1.01 - loss))), kind=kind).passed
    assert "unnoticed" not in judged(kind=kind).summary


@pytest.mark.parametrize("kind", CHECKS)
def test_a_pass_names_the_step_that_it_takes_as_usual(judged, kind):
    result = judged(rows="(200 + mood % 20) * if(age < 13, 3, 1)", kind=kind)
    assert result.passed and re.search(r"rose from about 2\d\d to about 6\d\d around 2025-04-03", result.summary)


def test_a_pass_names_a_column_s_step(judged):
    summary = judged("(10.25 + x) * if(age < 13, 100, 1) as total").summary
    assert "The level in total rose from about" in summary and "around 2025-04-03, which is now taken" in summary


def test_sensitivity_moves_the_bands(judged):
    def passes(factor, sensitivity):
        return judged(f"(100.5 + x % 10) * if(age = 0, {factor}, 1) as total", settings={"sensitivity": sensitivity})

    assert [passes(1.17, each).passed for each in ("Normal", "high")] == [True, False]
    assert [passes(1.25, each).passed for each in ("low", "normal")] == [True, False]
    with pytest.raises(ValueError, match="Sensitivity: must be low, normal or high"):
        passes(1, "loud")


def test_volume_allows_for_chance_in_a_small_table_unless_within_is_given(judged, tmp_path):
    days = [str(date(2025, 4, 15) - timedelta(ago)) for ago in range(15)]
    judged(rows="5 + mood % 11", kind="volume")
    path = str(tmp_path / "rows.parquet")

    def alarms(**within):
        checks = [{"volume": {"by": "day", "day": day, **within}, "test_case": day} for day in days]
        return sum(not result.passed for result in check(checks, file=path))

    assert alarms() == 0 and alarms(within="30%") > 2


@pytest.mark.parametrize(
    ("cell", "words"),
    [
        ("if(age = 0 and g < 1234, '', 'n' || g) as word", "word is empty in 1,234 rows (24.7%)"),
        ("if(age = 0 and g < 123, null, g) as n", "n is NULL in 123 rows (2.5%)"),
        ("if(age = 0 and g < 100, g + 1000, g) as user_id", "user_id repeats in 100 rows (2%)"),
        ("if(age = 0 and g % 2 = 0, 'new', 'old') as kind", "2,500 rows (50%) have kind = 'new'"),
    ],
)
def test_the_counts_of_a_day_that_is_sampled_are_exact(judged, cell, words):
    assert words in judged(cell, rows="5000", last="2025-01-28").summary


def test_money_is_watched_as_a_number(postgres):
    postgres.execute(
        "drop table if exists takings",
        """create table takings as
        select d::date as day, (case when d = '2025-04-15' and g <= 20 then 0 else g + 0.25 end)::money as total
        from generate_series(date '2025-03-15', '2025-04-15', '1 day') d, generate_series(1, 50) g""",
    )
    (result,) = check([CHECKS["watch"]("2025-04-15")], table="takings", conn_id=postgres.name)
    assert "total is 0 in 20 rows" in result.summary and result.sample.rows
