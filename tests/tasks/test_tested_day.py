"""The day that a test is given, under a real scheduler."""

import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

pytestmark = pytest.mark.airflow3


@pytest.fixture(scope="module", autouse=True)
def every_day(postgres):
    days = "generate_series(date '2024-11-01', current_date + 1, '1 day')"
    postgres.execute(f"create table every_day as select d::date as day from {days} d")
    yield
    postgres.execute("drop table every_day")


def days_seen(airflow, dag_id):
    """Return the day in the query, in the check's template and in the summary of Volume, and the day in Denver."""
    assert airflow.finish(dag_id) == "success"
    query, west = (airflow.result(dag_id, name)["sample"]["rows"][0]["cells"][0] for name in ("query", "west"))
    stored = "select value from xcom where dag_id = :dag_id and key = 'cat_results'"
    ((value,),) = airflow.query(stored, dag_id=dag_id)
    volume, holds = json.loads(value) if isinstance(value, str) else value
    return {query, holds["sample"]["rows"][0]["cells"][0], volume["message"][:10]}, west


def test_a_scheduled_run_and_the_one_that_its_asset_starts(airflow):
    airflow.begin("day_of_asset")
    airflow.begin("day_of_cron")
    assert days_seen(airflow, "day_of_cron") == ({"2025-01-14"}, "2025-01-13")

    days, _ = days_seen(airflow, "day_of_asset")
    ((due,),) = airflow.query("select run_after from dag_run where dag_id = 'day_of_asset'")
    assert days == {str(due.astimezone(UTC).date() - timedelta(1))}


def test_a_partitioned_run_tests_its_partition_and_is_filed_under_it(airflow):
    airflow.begin("day_of_partition")
    assert days_seen(airflow, "day_of_partition") == ({"2025-01-13"}, "2025-01-13")

    with closing(sqlite3.connect(airflow.home / "days.db")) as history:
        filed = history.execute("select distinct tested_at from cat_tries where dag_id = 'day_of_partition'").fetchall()
    assert [datetime.fromisoformat(each).replace(tzinfo=UTC) for (each,) in filed] == [
        datetime.fromisoformat("2025-01-13 00:00+09:00")
    ]
