"""A night under ``Incremental`` against the full run: ten checks of rows, ``Unique`` and ``Watch`` on PostgreSQL.

Run: python -m benchmarks.incremental [--days N] [--daily N]
It makes and drops a database of its own on the local server. The table has a primary key, which is not the column that
must be unique, and an index on that column and on the day. Server time is that of the statements, by the server's own
statistics. It exits with 1 if a night takes more than a tenth of the full run's.
"""

import argparse
import json
import logging
import os
import sys
import tempfile
import time
from datetime import date, timedelta
from pathlib import Path
from statistics import median

from benchmarks.watch_speed import run
from tests.support import engines

LAST, NIGHTS = date(2024, 12, 31), 3
ROWS = """
    select i as id, i as order_no, date '{first}' + ((i - 1) / {daily})::int as day, i % 50000 as customer,
        i % 9 + 1 as quantity, (i * 7919 % 100003 / 100.0)::numeric(10, 2) as total, i % 30 as discount,
        (array['open', 'paid', 'sent'])[i % 3 + 1] as status, (array['CZ', 'FR', 'NO', 'SE'])[i % 4 + 1] as country
    from generate_series({start}::bigint, {end}) i
"""
CHECKS = [
    {"Not null": ["customer", "quantity", "total", "status"]},
    {"Between": {"quantity": [1, 9], "total": [0, 1001]}},
    {"Accepted values": {"status": ["open", "paid", "sent"], "country": ["CZ", "FR", "NO", "SE"]}},
    {"Pattern": {"country": "[A-Z]{2}"}},
    {"Holds": "discount <= 100 * quantity"},
    {"Unique": "order_no"},
    {"Watch": {"By": "day"}},
]


def timed(server: engines.Postgres, path: Path, day: date) -> tuple[float, float]:
    """Return the seconds that a run keeps the server busy, and those that it takes in all."""

    def active() -> float:
        time.sleep(1.1)  # The statistics of a session that has ended come a little later.
        return server.execute("select active_time from pg_stat_database where datname = current_database()")[0][0]

    before, started = active(), time.monotonic()
    run("run", path, "--var", f"tested_day={day}")
    seconds = time.monotonic() - started
    return (active() - before) / 1000, seconds


def measure(server: engines.Postgres, folder: Path, args: argparse.Namespace) -> list[list[float]]:
    first = LAST - timedelta(args.days - 1)

    def rows(start_day: int, end_day: int) -> str:
        return ROWS.format(first=first, daily=args.daily, start=start_day * args.daily + 1, end=end_day * args.daily)

    server.execute(f"create unlogged table orders as {rows(0, args.days - NIGHTS)}")
    server.execute("alter table orders add primary key (id)", "create index on orders (order_no)")
    server.execute("create index on orders (day)", "vacuum analyze orders")
    paths = {name: folder / f"{name}.cat.yaml" for name in ("full", "night")}
    for name, more in (("full", {}), ("night", {"Incremental": {"By": "day"}})):
        paths[name].write_text(
            json.dumps({"Tables": [{"Table": "orders", "Data source": "bench", "Checks": CHECKS, **more}]})
        )
    history = json.dumps({"conn_type": "sqlite", "host": str(folder / "history.db")})
    os.environ["AIRFLOW_CONN_CAT_HISTORY"] = history
    timed(server, paths["night"], LAST - timedelta(NIGHTS))
    rounds = []
    for left in reversed(range(NIGHTS)):
        server.execute(f"insert into orders {rows(args.days - left - 1, args.days - left)}", "analyze orders")
        os.environ["AIRFLOW_CONN_CAT_HISTORY"] = history
        night = timed(server, paths["night"], LAST - timedelta(left))
        del os.environ["AIRFLOW_CONN_CAT_HISTORY"]
        rounds.append([*night, *timed(server, paths["full"], LAST - timedelta(left))])
    return rounds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--days", type=int, default=730)
    parser.add_argument("--daily", type=int, default=10_000)
    args, server = parser.parse_args(), engines.Postgres()
    server.create()
    try:
        with tempfile.TemporaryDirectory() as folder:
            os.environ |= {"AIRFLOW_CONN_BENCH": json.dumps(server.fields), "AIRFLOW_HOME": folder}
            logging.disable(logging.WARNING)
            night, night_in_all, full, full_in_all = map(median, zip(*measure(server, Path(folder), args), strict=True))
    finally:
        server.drop()
    print(f"On the server a night takes {night:.2f} s and the full run {full:.1f} s: {night / full:.1%}.")
    print(f"In all they take {night_in_all:.2f} s and {full_in_all:.1f} s.")
    return int(night > full / 10)


if __name__ == "__main__":
    sys.exit(main())
