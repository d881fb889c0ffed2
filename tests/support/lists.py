"""Tests on Python lists, through the real runner, in batches of any size."""

from contextlib import contextmanager
from itertools import cycle, islice

from cat_airflow.engines.connections import Database
from cat_airflow.reading.arrays import to_batch
from cat_airflow.reading.columns import Column
from cat_airflow.reading.rowset import RowSet
from cat_airflow.reading.source import Source
from cat_airflow.runtime.session import Query, Session
from tests.support.running import run_in


class ListSession(Session):
    def __init__(self, sets, columns, sizes):
        super().__init__()
        self.sets, self.columns, self.sizes = sets, columns, sizes

    def query(self, spec, resolve=None):
        return Query(Database("lists", Source, list), "select rows", None, spec.side)

    @contextmanager
    def read(self, queries, at_most=None):
        sides = [["first", "second"].index(query.label) for query in queries]
        yield [RowSet(self.columns[side], self.batches(side, at_most)) for side in sides]

    def batches(self, side, at_most):
        rows, sizes = islice(self.sets[side], at_most), cycle(self.sizes[side])
        while batch := list(islice(rows, next(sizes))):
            yield to_batch(batch)


def check(*sets, names="id v", second_names=None, ordered=False, sizes=([100], [100]), **options):
    """``ordered`` says that both queries end in an ORDER BY on their first column."""
    columns = [
        [Column(name, order=(0, False) if ordered and at == 0 else None) for at, name in enumerate(side.split())]
        for side in (names, second_names or names)
    ]
    queries = {"query": "first", "second_query": "second"} if len(sets) == 2 else {"query": "first"}
    options = {"expectation": "sets match", "conn_id": "lists", **queries, **options}
    return run_in(ListSession(sets, columns, sizes), **options)


def marked(result):
    """The sample as (set, mark, cells…)."""
    return [(row.set, row.mark, *row.cells) for row in result.sample.rows] if result.sample else []
