"""Twenty row checks on one PostgreSQL table, against the same aggregate by hand and Airflow's own operator.

Run: python -m benchmarks.checks [--rows N]
It makes and drops a database of its own on the local server.
Each contender is timed inside its process, from connecting to the verdicts, after a first run to warm up.
"""

import argparse
import json
import logging
import os
import tempfile
import uuid
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import Any

import psycopg

SERVER = {"host": "127.0.0.1", "user": "postgres"}
FILL = """
    create unlogged table orders as select i as id, i % 50000 as customer, date '2031-01-01' + i % 365 as day,
        i % 9 + 1 as quantity, (i % 100000 / 100.0)::numeric(10, 2) as total, i % 30 as discount, i % 5 + 1 as rating,
        i % 700 as weight, (array['open', 'paid', 'sent'])[i % 3 + 1] as status,
        (array['CZ', 'FR', 'NO', 'SE'])[i % 4 + 1] as country
    from generate_series(1, {rows}) i
"""
NOT_NULL = ["id", "customer", "day", "quantity", "total", "discount", "rating", "weight", "status", "country"]
RANGES = {"id": (1, 10**9), "customer": (0, 50000), "quantity": (1, 9), "total": (0, 1000), "discount": (0, 30)}
RANGES |= {"rating": (1, 5), "weight": (0, 700)}
LISTS = {"status": ["open", "paid", "sent"], "country": ["CZ", "FR", "NO", "SE"]}
CONDITION = "discount <= 100 * quantity"


def by_hand(database: str) -> None:
    offences = [f"{name} is null" for name in NOT_NULL]
    offences += [f"{name} not between {low} and {high}" for name, (low, high) in RANGES.items()]
    offences += [f"{name} not in {tuple(values)}" for name, values in LISTS.items()] + [f"not ({CONDITION})"]
    counts = ", ".join(f"count(*) filter (where {offence})" for offence in offences)
    with closing(psycopg.connect(dbname=database, **SERVER)) as connection:
        assert connection.execute(f"select count(*), {counts} from orders").fetchall()[0][1:] == (0,) * 20


def cat_airflow(folder: Path) -> None:
    from cat_airflow import run_suite

    checks = [{"Not null": NOT_NULL}, {"Between": RANGES}, {"Accepted values": LISTS}, {"Holds": CONDITION}]
    path = folder / "orders.cat.yaml"
    path.write_text(json.dumps({"Tables": [{"Table": "orders", "Data source": "bench", "Checks": checks}]}))
    assert [result.verdict for result in run_suite(path)] == ["Passed"] * 20


def common_sql() -> None:
    """It has no check for a list of values or a condition, so it does 17 of the 20."""
    from airflow.providers.common.sql.operators.sql import SQLColumnCheckOperator

    mapping: dict[str, Any] = {name: {"null_check": {"equal_to": 0}} for name in NOT_NULL}
    for name, (low, high) in RANGES.items():
        mapping[name] |= {"min": {"geq_to": low}, "max": {"leq_to": high}}
    SQLColumnCheckOperator(task_id="bench", conn_id="bench", table="orders", column_mapping=mapping).execute({})


def timed(work: Callable[[], None]) -> float:
    started = perf_counter()
    work()
    return perf_counter() - started


@contextmanager
def orders(rows: int) -> Iterator[tuple[str, Path]]:
    """Give a database with the table, which is the connection bench, and a folder. Both are dropped afterwards."""
    database = f"cat_airflow_bench_{uuid.uuid4().hex[:8]}"
    with closing(psycopg.connect(autocommit=True, **SERVER)) as server, tempfile.TemporaryDirectory() as folder:
        server.execute(f"create database {database}")
        try:
            with closing(psycopg.connect(dbname=database, autocommit=True, **SERVER)) as connection:
                connection.execute(FILL.format(rows=rows))
                connection.execute("vacuum analyze orders")
            fields = {"conn_type": "postgres", "host": SERVER["host"], "login": SERVER["user"], "schema": database}
            os.environ |= {"AIRFLOW_CONN_BENCH": json.dumps(fields), "AIRFLOW_HOME": folder}
            logging.disable(logging.WARNING)
            os.environ["AIRFLOW__LOGGING__LOGGING_LEVEL"] = "ERROR"
            yield database, Path(folder)
        finally:
            server.execute(f"drop database {database} with (force)")


def measure(database: str, folder: Path, repeats: int) -> dict[str, list[float]]:
    in_turn = {"By hand": partial(by_hand, database), "cat-airflow": partial(cat_airflow, folder)}
    rounds = [{name: timed(work) for name, work in in_turn.items()} for _ in range(repeats + 1)][1:]
    seconds = {name: [each[name] for each in rounds] for name in in_turn}
    seconds["SQLColumnCheckOperator (17 checks)"] = [timed(common_sql) for _ in range(3)][1:]
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=2_000_000)
    parser.add_argument("--repeats", type=int, default=5)
    args = parser.parse_args()
    with orders(args.rows) as (database, folder):
        seconds = measure(database, folder, args.repeats)
    print(f"20 row checks on {args.rows:,} rows\n\n| Tool | Median seconds | Times by hand |\n|---|---|---|")
    for name, times in seconds.items():
        print(f"| {name} | {median(times):.2f} | {median(times) / median(seconds['By hand']):.2f} |")


if __name__ == "__main__":
    main()
