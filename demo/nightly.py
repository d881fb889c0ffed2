"""A shop whose nightly load has gone wrong in several ways over the last week, for the results page to show."""

import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

_SCRIPT = """
create table orders as
with recursive numbers(id) as (select 1 union all select id + 1 from numbers where id < 4000)
select id, id * id % 83 % 9 as age, date('now', -(1 + id * id % 83 % 9) || ' days') as day, id * 7 % 300 as customer_id,
    case id % 11 when 0 then 'refunded' when 1 then 'open' else 'paid' end as status, id * 37 % 200 + 0.99 as total,
    case when id % 331 > 0 then 'customer' || (id * 7 % 300) || '@example.com' end as email
from numbers;

-- Since two days ago, ever more totals lose their cents, and a few orders are lost.
create table fact_orders as
select id, day, customer_id, status,
    case when age < 3 and id % (60 + 70 * age) = 0 then total - 0.99 else total end as total
from orders where age > 1 or id % 311 > 0;

-- Four days ago, some orders were paid twice.
create table payments as
select id as order_id, day, total from orders where status = 'paid'
union all select id, day, total from orders where status = 'paid' and age = 4 and id % 50 = 0;

-- Nine weeks of visits. Since yesterday, those from the app are not loaded.
create table visits as
with recursive numbers(id) as (select 0 union all select id + 1 from numbers where id < 37799)
select id, date('now', -(1 + id / 600) || ' days') as day, 20 + id * id % 397 as seconds,
    case id % 3 when 0 then 'app' when 1 then 'search' else 'mail' end as channel
from numbers where id * id % 1009 % (15 + id / 600 % 7) > 0 and (id / 600 > 0 or id % 3 > 0);
"""


def create(folder: Path) -> dict[str, Any]:
    """Returns its Airflow connection."""
    with closing(sqlite3.connect(folder / "nightly.db")) as database:
        database.executescript(_SCRIPT)
    return {"conn_type": "sqlite", "host": str(folder / "nightly.db")}
