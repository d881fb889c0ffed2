"""``Watch`` on 10 columns of PostgreSQL: a first night, a night with a history, and a backtest of 90 days.

Run: python -m benchmarks.watch_speed [--rows N] [--days N]
It makes and drops a database of its own on the local server. By default every row lies in the days that one night
reads; with --days 161 a backtest has rows on all of its own. Imports are not timed.
"""

import argparse
import io
import json
import logging
import os
import sys
import tempfile
from contextlib import redirect_stdout
from datetime import date, timedelta
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks.checks import FILL, timed
from cat_airflow.cli.commands import main as command
from tests.support import engines

LAST = date(2021, 6, 17)


def run(*arguments: object) -> None:
    with redirect_stdout(io.TextIOWrapper(io.BytesIO())) as printed:
        status = command(list(map(str, arguments)))
    printed.seek(0)
    assert not status, printed.read()


def one_round(path: Path, history: Path) -> list[float]:
    def night(day: date) -> float:
        return timed(partial(run, "run", path, "--var", f"tested_day={day}"))

    os.environ.pop("AIRFLOW_CONN_CAT_HISTORY", None)
    first, backtest = night(LAST), timed(partial(run, "backtest", path, "--until", LAST))
    os.environ["AIRFLOW_CONN_CAT_HISTORY"] = json.dumps({"conn_type": "sqlite", "host": str(history)})
    night(LAST - timedelta(1))
    return [first, night(LAST), backtest]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=2_000_000)
    parser.add_argument("--days", type=int, default=57)
    parser.add_argument("--repeats", type=int, default=3)
    args, server = parser.parse_args(), engines.Postgres()
    server.create()
    try:
        day = f"date '{LAST}' - ({args.rows} - i) * {args.days} / {args.rows}"
        fill = FILL.format(rows=args.rows).replace("date '2031-01-01' + i % 365", day)
        server.execute(fill, "analyze orders", "select count(*) from orders")
        with tempfile.TemporaryDirectory() as folder:
            os.environ |= {"AIRFLOW_CONN_BENCH": json.dumps(server.fields), "AIRFLOW_HOME": folder}
            logging.disable(logging.WARNING)
            path = Path(folder, "orders.cat.yaml")
            path.write_text("Tables: [{Table: orders, Data source: bench, Checks: [Watch: {By: day}]}]")
            run("run", path, "--var", "tested_day=2020-01-01")
            rounds = [one_round(path, Path(folder, f"{at}.db")) for at in range(args.repeats)]
    finally:
        server.drop()
    first, with_history, backtest = map(median, zip(*rounds, strict=True))
    print(f"A first night {first:.1f} s, one with a history {with_history:.1f} s, a backtest {backtest:.1f} s.")
    return int(backtest > 3 * first)


if __name__ == "__main__":
    sys.exit(main())
