"""Fresh, Volume and Between, in any zone and on any day."""

from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from cat_airflow import run_suite
from cat_airflow.checks.table.where import parts_of
from tests.support.checks import check

LOCAL_TYPES = {"postgres": "timestamp", "mysql": "datetime", "sqlite": "text", "duckdb": "timestamp"}
SATURDAY = date(2025, 3, 1)


def ago(hours, zone="UTC"):
    """A literal of what a clock in the zone showed so many hours ago."""
    moment = (datetime.now(UTC) - timedelta(hours=hours)).astimezone(ZoneInfo(zone))
    return f"'{moment:%Y-%m-%d %H:%M:%S}'"


def one(engine, table, written, **options):
    (result,) = check([written], conn_id=engine.name, table=table, **options)
    return result


def local_times(engine, literals):
    return engine.table(f"seen {LOCAL_TYPES[engine.name]}", literals)


def daily(engine, rows_of, partner=lambda day, at: "a"):
    """A table with the rows of the 35 days up to the Saturday."""
    days = [SATURDAY - timedelta(back) for back in range(36)]
    rows = [f"'{day}', '{partner(day, at)}'" for day in days for at in range(rows_of(day))]
    return engine.table("day date, partner varchar(9)", rows)


def test_values_in_the_future_do_not_count(engine):
    table = local_times(engine, [ago(3), "'9999-12-31 00:00:00'", ago(-24 * 30), "null"])
    stale, fresh = (one(engine, table, {"fresh": {"seen": age}}) for age in ("2h", "4h"))
    assert (stale.verdict, fresh.verdict) == ("Failed", "Passed")
    assert stale.summary.startswith("The newest seen is 3 hours old")
    assert stale.summary.endswith("2 values lie in the future, and do not count.")


def test_a_table_with_only_infinity_is_not_fresh(postgres):
    result = one(postgres, postgres.table("seen timestamptz", ["'infinity'"]), {"fresh": {"seen": "1h"}})
    assert result.verdict == "Failed"
    assert result.summary == "There is no newest seen. 1 value lies in the future, and does not count."


def test_a_clock_that_is_a_minute_fast_does_no_harm(engine):
    result = one(engine, local_times(engine, [ago(-1 / 60)]), {"fresh": {"seen": "10m"}})
    assert (result.verdict, result.measurements["age_seconds"]) == ("Passed", 0)


@pytest.mark.parametrize("zone", ["Asia/Tokyo", "America/Phoenix"])
def test_local_time_is_read_in_its_zone(engine, zone):
    table = local_times(engine, [ago(3, zone), ago(50, zone)])
    verdicts = [one(engine, table, {"fresh": {"seen": age}}, time_zone=zone).verdict for age in ("179m", "190m")]
    assert verdicts == ["Failed", "Passed"]


def test_a_local_time_some_hours_ahead_asks_for_its_zone(engine):
    table = local_times(engine, [ago(4, "Asia/Tokyo"), ago(9.5, "Asia/Tokyo")])
    result = one(engine, table, {"fresh": {"seen": "2h"}})
    assert result.verdict == "Error" and "Time zone (time_zone)" in result.summary
    assert one(engine, table, {"fresh": {"seen": "2h"}, "time_zone": "UTC"}).verdict == "Passed"


@pytest.mark.parametrize(
    ("name", "column", "offset"),
    [
        ("postgres", "timestamptz", "+00"),
        ("duckdb", "timestamptz", "+00"),
        ("mysql", "timestamp null", ""),
        ("sqlite", "text", "Z"),
    ],
)
def test_an_instant_is_the_same_in_every_zone(request, name, column, offset):
    engine = request.getfixturevalue(name)
    table = engine.table(f"seen {column}", [f"{ago(hours)[:-1]}{offset}'" for hours in (3, -3)])
    for zone in ({}, {"time_zone": "Asia/Tokyo"}, {"time_zone": "America/Phoenix"}):
        assert [one(engine, table, {"fresh": {"seen": age}}, **zone).passed for age in ("179m", "190m")] == [
            False,
            True,
        ]


def test_as_of_passes_over_what_is_later(engine):
    table = local_times(engine, ["'2025-03-01 09:00:00'", "'2025-03-01 12:00:01'"])
    beside = one(engine, table, {"fresh": {"seen": "2h"}, "as_of": "2025-03-01 12:00:00"})
    assert beside.summary == (
        "As of 2025-03-01 12:00:00, the newest seen is 3 hours old: 2025-03-01 09:00:00. Up to 2 hours allowed. "
        "1 value lies later than As of, and does not count."
    )
    inside = {"fresh": {"seen": "2h", "As of": "2025-03-01T01:00:00+00:00"}}
    assert (beside.verdict, one(engine, table, inside, time_zone="Asia/Tokyo").verdict) == ("Failed", "Passed")


def test_a_column_may_be_called_like_an_option(sqlite):
    table = sqlite.table("as_of text, seen text", [f"{ago(3)}, {ago(1)}"])
    results = check([{"fresh": {"as_of": "2h", "seen": "2h"}}], conn_id="sqlite", table=table)
    assert [result.verdict for result in results] == ["Failed", "Passed"]


def test_the_nearest_time_zone_wins(suite, postgres):
    table = postgres.table("seen timestamptz", ["'2025-02-28 15:00+00'"])  # Midnight in Tokyo
    path = suite(f"""
        Defaults: {{Time zone: Asia/Tokyo, Data source: postgres}}
        Tables:
          - Table: {table}
            Checks:
              - &range {{Between: {{seen: [2025-03-01, null]}}}}
              - {{Between: {{seen: [2025-03-01, null]}}, Time zone: UTC}}
          - {{Table: {table}, Name: other, Time zone: Europe/Prague, Checks: [*range]}}
    """)
    assert [result.verdict for result in run_suite(path)] == ["Passed", "Failed", "Failed"]


def test_a_wrong_time_zone_is_named_once(suite, cli):
    path = suite("Tables: [{Table: t, Data source: d, Time zone: Asia/Tokio, Checks: [Unique: a, Unique: b]}]")
    status, output = cli("validate", path)
    assert (status, output.count("'Asia/Tokio' is not a time zone. Did you mean 'Asia/Tokyo'?")) == (2, 1)


def test_days_begin_in_the_zone(postgres, sqlite):
    moments = ["2025-02-27 15:00", "2025-02-28 14:59", "2025-02-28 15:00", "2025-03-01 14:59", "2025-03-01 15:00"]
    zoned = postgres.table("seen timestamptz", [f"'{moment}+00'" for moment in moments])
    mixed = sqlite.table("seen text", [*(f"'{moment}Z'" for moment in moments[:-2]), "'2025-03-01 23:59'"])
    due = datetime(2025, 3, 1, 16, tzinfo=UTC)  # In Tokyo, the first of March is over.
    for engine, table in ((postgres, zoned), (sqlite, mixed)):
        result = one(engine, table, {"volume": {"by": "seen", "days": 1}}, time_zone="Asia/Tokyo", due=due)
        assert result.summary.startswith("2025-03-01 has 2 rows, which is the median of 2 ")
    assert one(postgres, zoned, {"volume": {"by": "seen", "days": 1}}, due=due).summary.startswith("2025-02-28 has")


@pytest.mark.parametrize("on_weekends", [0, 2])
def test_a_weekend_is_compared_with_weekends(engine, on_weekends):
    table = daily(engine, lambda day: on_weekends if day.weekday() > 4 else 20)
    for day in (SATURDAY, SATURDAY - timedelta(1)):
        result = one(engine, table, {"volume": {"by": "day", "day": day}})
        assert result.passed and "on the same weekday over the 4 weeks before" in result.summary


@pytest.mark.parametrize(("age", "period"), [(3, "over the 3 days before"), (15, "over the 2 weeks before")])
def test_a_new_table_is_compared_with_the_days_that_it_has(sqlite, age, period):
    table = daily(sqlite, lambda day: 5 if (SATURDAY - day).days <= age else 0)
    result = one(sqlite, table, {"volume": {"by": "day", "day": SATURDAY}})
    assert result.passed and period in result.summary


def test_a_weekday_as_quiet_as_a_weekend_fails(sqlite):
    table = daily(sqlite, lambda day: 2 if day.weekday() > 4 or day == date(2025, 2, 28) else 20)
    result = one(sqlite, table, {"volume": {"by": "day", "day": "2025-02-28"}})
    assert result.verdict == "Failed"
    assert result.message.splitlines()[-2:] == ["  2025-02-14: 20", "  2025-02-21: 20"]


@pytest.mark.parametrize("days", [3, 7, 28])
@pytest.mark.parametrize("dead_for", [1, 3, 8, 16, 23, 33])
def test_a_dead_table_stays_failed(sqlite, days, dead_for):
    table = daily(sqlite, lambda day: 5 if (SATURDAY - day).days >= dead_for else 0)
    assert one(sqlite, table, {"volume": {"by": "day", "day": SATURDAY, "days": days}}).verdict == "Failed"


def test_volume_keeps_to_the_where_but_for_its_days(engine):
    table = daily(engine, lambda day: 20, lambda day, at: "b" if at == 0 and day != SATURDAY else "a")
    volume = {"volume": {"by": "day", "day": SATURDAY}}
    results = [one(engine, table, volume, where=f"partner = '{name}' and day = '{SATURDAY}'") for name in "ab"]
    assert [(result.verdict, result.first_rows) for result in results] == [("Passed", 20), ("Failed", 0)]
    assert "The parts of Where that name day were not applied" in results[0].message


@pytest.mark.parametrize(
    ("where", "kept"),
    [
        ("a = 1 and Day = 2 and b = 'day'", ["a = 1", "b = 'day'"]),
        ("t.day between 1 and 2 and a between 3 and 4", ["a between 3 and 4"]),
        ("""((a = 1 and "day" = 2)) and (b or c) -- day""", ["a = 1", "(b or c)"]),
        ("a = 1 and day = 2 or b = 3", []),
        ("not (a = 1 and day = 2) and case when a and b then c end", ["case when a and b then c end"]),
        ("a > now() - interval '1' day and day = 1", ["a > now() - interval '1' day"]),
        ("a in (select a from u where day = 1 and b) and day = 1", ["a in (select a from u where day = 1 and b)"]),
    ],
)
def test_a_where_is_cut_only_where_each_part_must_hold(where, kept):
    parts = [part.text for part in parts_of(where, ["day", "a", "b"], "postgres") if "day" not in part.columns]
    assert [part.strip("()") for part in parts] == [part.strip("()") for part in kept]


BY_DAY = {"by": "day", "day": SATURDAY}
BY_DAYS = [{"volume": BY_DAY}, {"watch": BY_DAY}, {"measure": {"of": "count(*)", "usual": BY_DAY}}]


def by_days(engine, table, **options):
    return check(BY_DAYS, conn_id=engine.name, table=table, severity="error", **options)


@pytest.mark.slow
def test_a_where_that_cannot_be_held_to_the_earlier_days_is_an_error(duckdb):
    table = daily(duckdb, lambda day: 9)
    duckdb.execute(f"alter table {table} add loaded date", f"update {table} set loaded = day")
    assert all(each.passed for each in by_days(duckdb, table, where=f"loaded = '{SATURDAY}'"))
    duckdb.execute(f"update {table} set loaded = day + 1 where rowid % 9 = 0")
    for where, says in [
        (f"partner = 'x' and day = '{SATURDAY}' or partner = 'y'", "names day together with other columns"),
        (f"loaded = '{SATURDAY}'", "which hides the earlier days"),
    ]:
        found = [(each.verdict, says in each.message) for each in by_days(duckdb, table, where=where)]
        assert found == [("Error", True)] * 3
    for where in (f"day = '{SATURDAY}' or loaded = '{SATURDAY}'", "loaded is not null"):
        assert [each.message for each in by_days(duckdb, table, where=where) if not each.passed] == []


@pytest.mark.slow
@pytest.mark.parametrize("holidays", [[], [SATURDAY]], ids=["a plain day", "a holiday"])
@pytest.mark.parametrize("stray", [None, 5], ids=["no load", "a stray load"])
def test_a_table_that_is_no_longer_loaded_keeps_failing(duckdb, holidays, stray):
    table = daily(duckdb, lambda day: 9 if (SATURDAY - day).days in (stray, *range(22, 36)) else 0)
    assert [each.status for each in by_days(duckdb, table, holidays=holidays)] == ["Failed"] * 3


def test_a_table_that_is_loaded_once_a_week_is_not_dead(duckdb):
    assert all(each.passed for each in by_days(duckdb, daily(duckdb, lambda day: 9 if day.weekday() == 0 else 0)))


def test_a_group_that_is_gone_keeps_failing(duckdb):
    table = daily(duckdb, lambda day: 40, lambda day, at: "gone" if at % 2 and (SATURDAY - day).days > 21 else "a")
    result = one(duckdb, table, {"measure": {"of": "max(1)", "usual": BY_DAY, "per": "partner"}})
    assert "For partner = 'gone': 2025-03-01 has no rows." in result.summary


def test_groups_of_instants_begin_in_the_time_zone(duckdb):
    instants, days = duckdb.table("d timestamptz", ["'2025-03-01 00:00+09'"]), duckdb.table("d date", ["'2025-03-01'"])
    equal = {"measure": {"of": "count(*)", "per": "d", "equals": {"table": days}}}
    assert [one(duckdb, instants, equal, time_zone=zone).verdict for zone in ("Japan", "UTC")] == ["Passed", "Failed"]


def test_volume_names_no_day_of_a_masked_column(sqlite):
    table = daily(sqlite, lambda day: 1 if day == SATURDAY else 9)
    result = one(sqlite, table, {"volume": {"by": "day", "day": SATURDAY}}, mask_columns="day")
    assert result.verdict == "Failed" and "2025" not in result.model_dump_json()
