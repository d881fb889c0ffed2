"""Each server sorts its rows into buckets, and sums the hashes of each bucket's rows.

A sum does not depend on order, and unlike XOR it counts duplicates. Each row is hashed whole, with a fresh random
seed. Summing hashes of single columns would miss values swapped between rows.
"""

from collections import Counter
from collections.abc import Collection, Sequence

from cat_airflow.engines.dialect import CannotProveError, aliases
from cat_airflow.run.query.pushdown.hashing import BUCKETS, Hashing
from cat_airflow.run.query.remainder import Remainder
from cat_airflow.runtime.session import Query, Session
from cat_airflow.spec.query_test import QueryTest

TOO_MANY = "too many rows are not identical to narrow the search"
#: Up to so many rows are read again, even if they lie in most of the buckets.
_FEW_ROWS = 10_000


def fingerprint(test: QueryTest, hashing: Hashing, session: Session) -> Remainder:
    """Leaves the rows of the buckets that differ."""
    answers = session.answers([_summary(hashing, side, in_order=test.in_order) for side in (0, 1)])
    first, second = sums = [{tuple(map(int, row)) for row in answer} for answer in answers]
    differing = {bucket for bucket, _, _ in first ^ second}
    if differing and test.in_order:
        raise CannotProveError("the rows are not identical in identical order")
    return rows_of(differing, [Counter({bucket: rows for bucket, rows, _ in side}) for side in sums], hashing)


def rows_of(buckets: Collection[int], counts: Sequence[Counter[int]], hashing: Hashing) -> Remainder:
    """Leave the rows of these buckets. ``counts`` has each set's rows in every bucket."""
    rows = [side.total() for side in counts]
    if not buckets:
        return Remainder([], rows)
    sizes = [sum(side[bucket] for bucket in buckets) for side in counts]
    if len(buckets) > BUCKETS // 2 and sum(sizes) > _FEW_ROWS:
        raise CannotProveError(TOO_MANY)
    listed = ", ".join(map(str, sorted(buckets)))
    queries = []
    for at, side in enumerate(hashing.sides):
        cells = ", ".join(aliases(side.columns))
        queries.append(side.select(f"select {cells} from cat_set where {hashing.bucket(at)} in ({listed})"))
    return Remainder(queries, rows, sizes=sizes)


def _summary(hashing: Hashing, at: int, *, in_order: bool) -> Query:
    side = hashing.sides[at]
    dialect, row_hash = side.query.dialect, hashing.row(at, with_place=in_order)
    if hashing.has_key:
        bucket, rows = hashing.bucket(at), "cat_set"
    else:
        rows = f"(select {row_hash} as h from cat_set {dialect.hash_once}) cat_hashes"
        bucket, row_hash = hashing.bucket(at, "h"), "h"
    cells = f"{bucket} as cat_bucket, count(*) as cat_rows, {dialect.hash_sum.format(row_hash)} as cat_sum"
    return side.select(f"select {cells} from {rows} group by 1", keep_order=in_order)
