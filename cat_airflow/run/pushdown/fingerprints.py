"""Two servers of one engine: each sorts its rows into buckets by a hash, and sums the hashes of each bucket.

A sum does not depend on order, and unlike XOR it counts duplicates. Each row is hashed whole, with a fresh random
seed. Summing hashes of single columns would miss values swapped between rows.
"""

import secrets
from collections.abc import Sequence

from cat_airflow.run.pushdown.exact import Cells, mysql_digest, postgres_bytes
from cat_airflow.run.pushdown.remainder import Remainder
from cat_airflow.run.pushdown.sql import CannotProveError, filtered, named
from cat_airflow.run.session import Query, Session
from cat_airflow.spec.options import Spec

ENGINES = ("postgres", "mysql")
_BUCKETS = 4096


def fingerprint(
    spec: Spec, queries: Sequence[Query], widths: Sequence[int], cells: Sequence[Cells], session: Session
) -> Remainder:
    """Leaves the rows of the buckets that differ."""
    engine, seed = queries[0].database.engine, secrets.randbits(62)
    if engine == "postgres":
        place = ["row_number() over ()"] if spec.in_order else []
        # An array of one is the way to reach the hash function of bytea.
        hashes = [f"hash_array_extended(array[{postgres_bytes(side, place)}], {seed})" for side in cells]
        hash_once = "offset 0"
    elif spec.in_order:
        raise CannotProveError("this engine does not keep a subquery's order. Set a key or sort_data")
    else:
        hashes = [f"cast(conv(left({mysql_digest(side, seed)}, 15), 16, 10) as signed)" for side in cells]
        hash_once = ""

    summaries = [
        query._replace(
            sql=f"with {named('cat_set', query, width, keep_order=spec.in_order)} "
            f"select h & {_BUCKETS - 1}, count(*), sum(h) from (select {row_hash} as h from cat_set {hash_once}) "
            "cat_hashes group by 1"
        )
        for query, width, row_hash in zip(queries, widths, hashes, strict=True)
    ]
    first, second = answers = session.answers(summaries)
    rows = [sum(count for _, count, _ in answer) for answer in answers]
    differing = {bucket for bucket, _, _ in set(first) ^ set(second)}
    if None in {bucket for answer in answers for bucket, _, _ in answer}:
        raise CannotProveError("the server could not hash some rows")
    if not differing:
        return Remainder([], rows)
    if spec.in_order:
        raise CannotProveError("the rows are not identical in identical order")
    if len(differing) > _BUCKETS // 2:
        raise CannotProveError("too many rows are not identical to narrow the search")
    listed = ", ".join(map(str, sorted(differing)))
    rest = [
        filtered(query, width, f"({row_hash} & {_BUCKETS - 1}) in ({listed})")
        for query, width, row_hash in zip(queries, widths, hashes, strict=True)
    ]
    sizes = [sum(count for bucket, count, _ in answer if bucket in differing) for answer in answers]
    return Remainder(rest, rows, sizes=sizes)
