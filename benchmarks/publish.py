"""Replace one day of a large table, with five checks of rows and ``Unique``, against the same written by hand.

Run: python -m benchmarks.publish [--rows N] [--day N] [--every N] [ENGINE ...]
It makes and drops a database of its own on each local server, and times the two in turn. Each load changes a tenth of
the day's totals. It exits with 1 if a publish takes more than 1.5 times as long.
"""

import argparse
import logging
import os
import sys
import tempfile
from functools import partial
from statistics import median

from benchmarks.checks import timed
from tests.support import engines
from tests.support.publishing import publish

COLUMNS = "id bigint primary key, day int, customer int, total decimal(10, 2), status varchar(10), note varchar(40)"
CELLS = "i, (i - 1 - (i - 1) % {day}) / {day}, i % 50000, i % 100000 / 100.0, 'paid', concat('order ', i)"
CHECKS = [
    {"not_null": ["customer", "total"]},
    {"between": {"total": [0, 10000]}},
    {"accepted_values": {"status": ["open", "paid"]}},
    {"holds": "customer < 50000"},
    {"unique": "id"},
]
OFFENCES = ["customer is null", "total is null", "total not between 0 and 10000", "status not in ('open', 'paid')"]
OFFENCES += ["not customer < 50000"]


def by_hand(server: engines.Server, where: str) -> None:
    counts = ", ".join(f"count(case when {offence} then 1 end)" for offence in OFFENCES)
    server.execute(
        "begin",
        f"select {counts} from staged",
        "select count(*) from (select id from staged group by id having count(*) > 1) repeats",
        f"select count(*) from staged s join orders o on o.id = s.id where not o.{where}",
        f"delete from orders where {where}",
        "insert into orders select * from staged",
        "commit",
    )


def ours(server: engines.Server, where: str) -> None:
    own, *_ = publish(server, "staged", "orders", CHECKS, where=where, key="id")
    assert own.passed and own.measurements["changed"], own.message


def compare(server: engines.Server, args: argparse.Namespace) -> float:
    where, is_postgres = f"day = {args.rows // args.day - 1}", isinstance(server, engines.Postgres)
    server.execute(
        f"create table orders ({COLUMNS})",
        f"insert into orders {server.series(args.rows, CELLS.format(day=args.day))}",
        "create index orders_by_day on orders (day)",
        f"create table staged as select * from orders where {where}",
    )

    def after_a_load(work: partial[None]) -> float:
        server.execute(f"update staged set total = total + 1 where id % {args.every} = 0")
        server.execute("vacuum analyze orders, staged" if is_postgres else "analyze table orders, staged")
        return timed(work)

    rounds = [[after_a_load(partial(each, server, where)) for each in (by_hand, ours)] for _ in range(args.repeats + 1)]
    hand, own = map(median, zip(*rounds[1:], strict=True))
    print(f"{server.name}: by hand {hand:.2f} s, published {own:.2f} s: {own / hand:.2f} times as long.", flush=True)
    return own / hand


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("engines", nargs="*", default=["postgres", "mysql"])
    parser.add_argument("--rows", type=int, default=5_000_000)
    parser.add_argument("--day", type=int, default=200_000)
    parser.add_argument("--every", type=int, default=10, help="one row in so many changes with each load")
    parser.add_argument("--repeats", type=int, default=3)
    args, ratios = parser.parse_args(), []
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as folder:
        os.environ["AIRFLOW_HOME"] = folder
        for name in args.engines:
            server = {"postgres": engines.Postgres, "mysql": engines.MySql}[name]()
            server.create()
            try:
                engines.define(name, server.fields)
                ratios.append(compare(server, args))
            finally:
                server.drop()
    return int(max(ratios) > 1.5)


if __name__ == "__main__":
    sys.exit(main())
