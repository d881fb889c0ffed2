"""Two servers of one engine: each sorts its rows into buckets by a hash, and sums the hashes of each bucket.

A sum does not depend on order, and unlike XOR it counts duplicates. Each row is hashed whole, with a fresh random
seed. Summing hashes of single columns would miss values swapped between rows.
"""

import secrets
from collections.abc import Sequence

from cat_airflow.engines.dialect import CannotProveError, aliases
from cat_airflow.run.query.pushdown.remainder import Remainder
from cat_airflow.run.query.pushdown.sql import PLACE, Side
from cat_airflow.run.session import Query, Session
from cat_airflow.spec.query_test import QueryTest

#: Half of the buckets that ``Dialect.hash_bucket`` makes.
_MOST_DIFFERING = 2048


def fingerprint(test: QueryTest, sides: Sequence[Side], session: Session) -> Remainder:
    """Leaves the rows of the buckets that differ."""
    seed = secrets.randbits(62)
    first, second = answers = session.answers([_summary(side, seed, in_order=test.in_order) for side in sides])
    rows = [sum(int(count) for _, count, _ in answer) for answer in answers]
    differing = {bucket for bucket, _, _ in set(first) ^ set(second)}
    if None in {bucket for answer in answers for bucket, _, _ in answer}:
        raise CannotProveError("the server could not hash some rows")
    if not differing:
        return Remainder([], rows)
    if test.in_order:
        raise CannotProveError("the rows are not identical in identical order")
    if len(differing) > _MOST_DIFFERING:
        raise CannotProveError("too many rows are not identical to narrow the search")
    sizes = [sum(int(count) for bucket, count, _ in answer if bucket in differing) for answer in answers]
    return Remainder([_rows_in(side, seed, sorted(differing)) for side in sides], rows, sizes=sizes)


def _summary(side: Side, seed: int, *, in_order: bool) -> Query:
    dialect = side.query.dialect
    row_hash = dialect.row_hash([PLACE, *side.cells] if in_order else side.cells, seed)
    bucket = dialect.hash_bucket.format("h")
    hashes = f"select {row_hash} as h from cat_set {dialect.hash_once}"
    select = f"select {bucket}, count(*), {dialect.hash_sum.format('h')} from ({hashes}) cat_hashes group by 1"
    return side.select(select, keep_order=in_order)


def _rows_in(side: Side, seed: int, buckets: Sequence[int]) -> Query:
    dialect = side.query.dialect
    bucket = dialect.hash_bucket.format(dialect.row_hash(side.cells, seed))
    listed = ", ".join(map(str, buckets))
    return side.select(f"select {', '.join(aliases(side.columns))} from cat_set where ({bucket}) in ({listed})")
