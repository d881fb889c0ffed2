"""Timestamps without a zone, compared in the zones that a test names."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from tests.support.engines import compare
from tests.support.running import in_ranges

LOCAL_TYPES = {"postgres": "timestamp", "mysql": "datetime", "sqlite": "text", "duckdb": "timestamp"}
#: Hour by hour through the start of daylight saving, and in a summer that is beyond Arrow's tables.
INSTANTS = [datetime(2025, 3, 29, 20, tzinfo=UTC) + timedelta(hours=hours) for hours in range(12)]
INSTANTS += [datetime(2050, 7, 1, tzinfo=UTC), datetime(9999, 12, 31, tzinfo=UTC)]


def on_the_clock(engine, zone):
    rows = [f"{at}, '{each.astimezone(ZoneInfo(zone)):%Y-%m-%d %H:%M:%S}'" for at, each in enumerate(INSTANTS)]
    return f"select * from {engine.table(f'id integer, seen {LOCAL_TYPES[engine.name]}', [*rows, '99, null'])}"


@pytest.mark.parametrize("options", [{}, {"key": "seen"}, {"key": "id", "pushdown": True}])
def test_local_time_equals_its_instant(engine, postgres, options):
    rows = [*(f"{at}, '{each}'" for at, each in enumerate(INSTANTS)), "99, null"]
    sets = engine, on_the_clock(engine, "Europe/Prague"), postgres
    sets += (f"select * from {postgres.table('id integer, seen timestamptz', rows)}",)
    result = compare(*sets, first_time_zone="Europe/Prague", second_time_zone="Asia/Tokyo", **options)
    assert result.passed, result.message
    assert compare(*sets, **options).verdict == "Failed"


def test_the_same_clock_in_two_zones_differs_even_with_pushdown(postgres):
    query = on_the_clock(postgres, "UTC")
    assert compare(postgres, query, postgres, query, first_time_zone="Asia/Tokyo", pushdown=True).verdict == "Failed"
    tokyo = on_the_clock(postgres, "Asia/Tokyo")
    assert compare(postgres, query, postgres, tokyo, second_time_zone="Asia/Tokyo", pushdown=True).passed


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("date '2025-03-01'", "date '2025-03-01'"),
        ("date '2025-03-01'", "timestamptz '2025-02-28 15:00:00+00'"),
        ("timestamptz '2025-03-01 00:00:00+00'", "timestamp '2025-03-01'"),
        ("'2025-03-01T00:00:00Z'", "timestamp '2025-03-01'"),
        ("timestamp_ns '2025-03-01 09:00:00.000000001'", "timestamp_ns '2025-03-01 00:00:00.000000001'"),
        ("timestamp 'infinity'", "timestamp 'infinity'"),
        ("timestamp '0001-01-01 00:00:00'", "timestamp '0001-01-01 00:00:00' - interval '9:18:59'"),
    ],
)
def test_what_a_zone_applies_to(duckdb, first, second):
    result = compare(duckdb, f"select {first}", duckdb, f"select {second}", first_time_zone="Asia/Tokyo")
    assert result.passed, result.message


def test_mysql_s_timestamp_is_an_instant_already(mysql):
    query = f"select * from {mysql.table('seen timestamp null', ['now()'])}"
    assert compare(mysql, query, mysql, query, first_time_zone="Asia/Tokyo").passed


def test_local_time_is_not_cut_into_ranges(postgres):
    query = on_the_clock(postgres, "UTC")
    options = {"conn_id": "postgres", "query": query, "second_query": query, "first_time_zone": "Asia/Tokyo"}
    ranges, result = in_ranges(2, **options, expectation="sets match", key="seen")
    assert (ranges, result.verdict) == ([[None, None]], "Failed")
