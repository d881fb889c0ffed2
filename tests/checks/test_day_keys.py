"""By as a whole number, as text or as SQL, and a Where on a second key for the day."""

from datetime import date, timedelta

import pytest

from tests.support.checks import check

DAY = date(2025, 3, 4)
COLUMNS = "day date, day_key integer, ds varchar(30), year integer, month integer, batch integer, shop integer"


def keyed(engine, *extra):
    """Forty days of four rows each, but for the last, which has three."""
    rows = []
    for ago in range(40):
        day = DAY - timedelta(ago)
        for shop in range(4 if ago else 3):
            text = f"{day}{['', 'T23:59:59', ' 00:00:00.5', 'T10:00:00Z'][shop]}"
            rows.append(f"'{day}', {day:%Y%m%d}, '{text}', {day.year}, {day.month}, {900 - ago}, {shop}")
    return engine.table(COLUMNS, [*rows, *(f"null, {cells}, null, null, null, null" for cells in extra)])


def counted(engine, table, by, **options):
    written = {"measure": {"of": "count(*)", "usual": {"by": by, "day": DAY}, "within": 0}}
    (result,) = check([written], conn_id=engine.name, table=table, **options)
    return result


@pytest.mark.slow
def test_every_kind_of_key_gives_the_same_days(engine):
    table = keyed(engine, "-1, null", "0, null", "99991231, '9999-12-31'", "19000101, '1900-01-01'")
    by_date = counted(engine, table, "day")
    assert by_date.status == "Failed" and "2025-02-25: 4" in by_date.message
    for by in ("day_key", "ds", "(day_key + 0)"):
        assert counted(engine, table, by).message.splitlines()[1:] == by_date.message.splitlines()[1:]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("by", "cells"),
    [("day_key", f"{key}, null") for key in (20250230, 202503, 1741046400)]
    + [("ds", f"null, '{text}'") for text in ("2025-02-30", "04/03/2025", "20250304", "", "2025-03-01x")],
)
def test_a_value_that_is_no_day_is_an_error(engine, by, cells):
    result = counted(engine, keyed(engine, cells), by)
    assert result.verdict == "Error" and f"In 1 row, {by} is not" in result.message


def test_text_with_an_offset_is_not_taken_for_local_time(postgres):
    result = counted(postgres, keyed(postgres), "ds", time_zone="Asia/Tokyo")
    assert result.verdict == "Error" and "without an offset" in result.message


@pytest.mark.slow
@pytest.mark.parametrize("by", ["day", "day_key", "(to_date(day_key::text, 'YYYYMMDD'))"])
def test_a_where_on_another_key_does_not_hide_the_past(postgres, by):
    table = keyed(postgres)
    for where in ("day_key = 20250304", "ds like '2025-03-04%'", "year = 2025 and month = 3", f"day = '{DAY}'"):
        result = counted(postgres, table, by, where=f"{where} and shop > 0")
        assert result.status == "Failed" and "2025-02-25: 3" in result.message, where
    assert "hides the earlier days" in counted(postgres, table, by, where="batch = 900 and shop > 0").message
