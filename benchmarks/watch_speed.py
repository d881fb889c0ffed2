"""``Watch`` on 10 columns of PostgreSQL, against the same aggregates by hand. Every row lies in its 57 days.

Run: python -m benchmarks.watch_speed [--rows N]
It makes and drops a database of its own on the local server, and times the two in turn.
"""

import argparse
import json
import logging
import os
import sys
import tempfile
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks.checks import FILL, timed
from tests.support import engines

NUMBERS, COUNTED = ["customer", "quantity", "total", "discount", "rating", "weight"], ["status", "country"]
DAYS = "from orders where day between '2031-01-01' and '2031-02-26'"


def by_hand(server: engines.Postgres) -> None:
    aggregates = [f"count({name})" for name in ("*", "id", *NUMBERS, *COUNTED)]
    aggregates += [f"count(distinct {name})" for name in ("id", *NUMBERS, *COUNTED) if name != "total"]
    for name in NUMBERS:
        size = f"ln(abs(nullif({name}::float8, 0)))"
        aggregates += [f"count(*) filter (where {name} {sign} 0)" for sign in "=<"]
        aggregates += [f"avg({size})", f"avg({size} ^ 2)"]
    lists = [f"select day, {name}, count(*) {DAYS} group by 1, 2" for name in COUNTED]
    server.execute("set jit = off", f"select day, {', '.join(aggregates)} {DAYS} group by 1", " union all ".join(lists))


def watch(path: Path) -> None:
    from cat_airflow import run_suite

    (result,) = run_suite(path)
    assert result.passed, result.message


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=2_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    args, server = parser.parse_args(), engines.Postgres()
    server.create()
    try:
        server.execute(FILL.format(rows=args.rows).replace("i % 365", f"(i - 1) * 57 / {args.rows}"), "analyze orders")
        with tempfile.TemporaryDirectory() as folder:
            os.environ |= {"AIRFLOW_CONN_BENCH": json.dumps(server.fields), "AIRFLOW_HOME": folder}
            logging.disable(logging.WARNING)
            path, check = Path(folder, "orders.cat.yaml"), {"Watch": {"By": "day", "Day": "2031-02-26"}}
            path.write_text(json.dumps({"Tables": [{"Table": "orders", "Data source": "bench", "Checks": [check]}]}))
            import cat_airflow.cli.functions  # noqa: F401 - Imports are not timed.

            rounds = [(timed(partial(by_hand, server)), timed(partial(watch, path))) for _ in range(args.repeats)]
    finally:
        server.drop()
    hand, ours = map(median, zip(*rounds, strict=True))
    print(f"By hand {hand:.1f} s, Watch {ours:.1f} s: {ours / hand:.2f} times as long.")
    return int(ours > 1.5 * hand)


if __name__ == "__main__":
    sys.exit(main())
