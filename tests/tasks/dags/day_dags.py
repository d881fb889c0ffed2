"""Each kind of schedule, with tests that show which day they were given."""

import os
from datetime import UTC, datetime

from airflow import DAG

from cat_airflow import CatTableOperator, CatTestOperator
from cat_airflow.tasks.compat import Asset

ONE_RUN = {
    "start_date": datetime(2025, 1, 15, tzinfo=UTC),
    "end_date": datetime(2025, 1, 15, 23, tzinfo=UTC),
    "catchup": True,
}
LOADED = Asset("tested_day_loaded")


def use_the_history(context):
    os.environ["AIRFLOW_CONN_CAT_HISTORY"] = os.environ["DAYS_HISTORY"]


def add_tests(**for_the_query):
    day = "select '{{ tested_day }}' as day"
    common = {"conn_id": "postgres", "severity": "warn", "pre_execute": use_the_history}
    CatTestOperator(task_id="query", expectation="set is empty", query=day, **common, **for_the_query)
    CatTestOperator(task_id="west", expectation="set is empty", query=day, time_zone="America/Denver", **common)
    CatTableOperator(
        task_id="table",
        table="every_day",
        where="day = '{{ tested_day }}'",
        checks=[{"volume": {"by": "day"}}, {"holds": "day <> '{{ tested_day }}'", "name": "day"}],
        **common,
    )


with DAG("day_of_cron", schedule="0 2 * * *", **ONE_RUN):
    add_tests(outlets=[LOADED])

with DAG("day_of_asset", schedule=[LOADED], start_date=ONE_RUN["start_date"]):
    add_tests()

try:
    from airflow.sdk import CronPartitionTimetable
except ImportError:  # Before Airflow 3.2
    pass
else:
    timetable = CronPartitionTimetable("0 0 * * *", timezone="Asia/Tokyo", run_offset=-3, key_format="%d.%m.%Y")
    with DAG("day_of_partition", schedule=timetable, **ONE_RUN):
        add_tests()
