"""The suite that ``init --profile`` writes for the flights, unedited, against planted incidents."""

import os
import re
import subprocess
import sys
from datetime import UTC, date, datetime
from pathlib import Path

import duckdb
import pytest

from benchmarks import incidents
from cat_airflow import run_suite

LAST = date(2013, 8, 14)
PLANTED = [
    *(
        incidents.INCIDENTS[name].format(amount="distance", code="tailnum")
        for name in ("half a load", "a double load", "no load", "40% NULL", "cents", "a prefix", "empty text")
    ),
    "select * replace (distance * 0.7 as distance) from clean",
    "from clean where carrier <> 'US'",
    "select * replace (if(hash(clean) % 100 < 5, 'new', carrier) as carrier) from clean",
]


@pytest.mark.slow
def test_it_is_quiet_on_a_clean_day_and_catches_incidents(tmp_path, connect):
    path = tmp_path / "flights.duckdb"
    connect("flights", conn_type="duckdb", host=str(path))
    days_since = (datetime.now(UTC).date() - LAST).days - 1
    with duckdb.connect(path) as database:
        database.register("year", incidents.flights())
        database.execute(
            "create schema kept; create table kept.flights as"
            f" select make_date(year, month, day) + {days_since} as flown,"
            " dep_delay, carrier, tailnum, origin, distance::double as distance from year"
            f" where make_date(year, month, day) between date '{LAST}' - 35 and '{LAST}';"
            " create table flights as from kept.flights;"
            " create view kept.clean as from kept.flights where flown = (select max(flown) from kept.flights)"
        )
    command = [Path(sys.executable).with_name("cat-airflow"), "init", "flights", "--profile"]
    suite = subprocess.check_output(command, text=True, env={**os.environ, "AIRFLOW__LOGGING__LOGGING_LEVEL": "INFO"})
    backtest = r"# Backtest: It would have alarmed on \w+ of \d+ days.*\n +# On a typical day it sees a loss of"
    assert re.search(backtest + r".*\n( +#.*\n)* +- Watch: \{By: flown\}", suite), suite
    (tmp_path / "flights.cat.yaml").write_text(suite)

    def objections(change):
        with duckdb.connect(path) as database:
            database.execute(f"create or replace table flights as from kept.flights; {change}")
        return [each.name for each in run_suite(tmp_path / "flights.cat.yaml") if not each.passed]

    assert objections("") == []
    reload = "delete from flights where flown = (select max(flown) from flights); insert into flights "
    changes = [reload + sql.replace("from clean", "from kept.clean") for sql in PLANTED]
    changes += [f"alter table flights {each}" for each in ("drop origin", "add gate text", "alter dep_delay type text")]
    assert [change for change in changes if not objections(change)] == []
