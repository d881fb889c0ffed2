"""A table of orders over many days, and a history for its checks."""

import json
import random
from datetime import date, timedelta

import pyarrow as pa
import pyarrow.parquet

from cat_airflow.checks.table.state import SavedState

TUESDAY = date(2025, 3, 18)


def orders(days=56, daily=600, last=TUESDAY, seed=1, growth=1.003):
    """By day, rows of a business that grows, and is quiet at the weekend."""
    chance, by_day, count = random.Random(seed), {}, 0
    for ago in range(days, -1, -1):
        day = last - timedelta(ago)
        usual = daily * growth**-ago * (0.2 if day.weekday() > 4 else 1)
        by_day[day] = []
        for _ in range(max(round(chance.gauss(usual, usual**0.5)), 0)):
            count += 1
            partner = chance.choices(["DE", "FR", "US"], [4, 3, 3])[0]
            city = None if chance.random() < 0.01 else f"city {chance.randrange(300)}"
            amount = round(chance.lognormvariate(3, 0.5), 2)
            row = {"id": count, "day": day, "partner": partner, "amount": amount, "city": city, "month": day.month}
            by_day[day].append(row)
    return by_day


def saved(by_day, folder):
    path = folder / "orders.parquet"
    pyarrow.parquet.write_table(pa.Table.from_pylist([row for rows in by_day.values() for row in rows]), path)
    return str(path)


class Notes(SavedState):
    """One test's notes, in memory."""

    def __init__(self):
        self.kept, self.accepted = {}, set()

    def accepted_days(self):
        return frozenset(self.accepted)

    def require(self):
        pass

    def recall(self, topics):
        return {topic: json.loads(self.kept[topic]) for topic in topics if topic in self.kept}

    def keep(self, notes):
        self.kept |= {topic: json.dumps(note) for topic, note in notes.items()}
