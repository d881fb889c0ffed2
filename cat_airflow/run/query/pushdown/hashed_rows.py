"""Where some columns cannot be hashed, they are streamed with the key, beside one hash of all the others.

Both come from one reading, so a row's parts cannot belong to different moments, or to different rows of one key.
"""

from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from decimal import Decimal

from cat_airflow.compare.columns.layout import Layout
from cat_airflow.compare.rows.spill import Workspace
from cat_airflow.compare.sets import Caution, compare_sets
from cat_airflow.compare.values.cells import Cells, as_numpy
from cat_airflow.engines.dialect import CannotProveError
from cat_airflow.reading.columns import Batch
from cat_airflow.reading.rowset import RowSet
from cat_airflow.run.query.pushdown.fingerprints import TOO_MANY, rows_of
from cat_airflow.run.query.pushdown.hashing import Hashing
from cat_airflow.run.query.remainder import Remainder
from cat_airflow.runtime.session import Session
from cat_airflow.spec.privacy import Privacy
from cat_airflow.spec.query_test import QueryTest

_MOST_DIFFERENCES = 100_000


def stream_beside_hashes(test: QueryTest, hashing: Hashing, layout: Layout, session: Session) -> Remainder:
    """Leaves the rows of the buckets in which some row differs."""
    if test.in_order:
        raise CannotProveError("some column has no exact form that both engines can write. Set a key or sort_data")
    streamed = [*layout.key, *(at for at in range(len(layout.names[0])) if at not in (*hashing.hashed, *layout.key))]
    queries = []
    for at, side in enumerate(hashing.sides):
        cells = [side.cells[column][1] for column in streamed]
        cells += [f"{hashing.row(at)} as cat_hash", f"{hashing.bucket(at)} as cat_bucket"]
        queries.append(side.select(f"select {', '.join(cells)} from cat_set"))

    every = list(range(len(streamed) + 2))
    tolerances = [*(layout.tolerances[at] for at in streamed), Decimal(0), Decimal(0)]
    thin = Layout([every] * 2, [], tuple(range(len(layout.key))), tolerances, frozenset())
    counting = {"log_number_of_errors": True, "repair_path": None, "privacy": Privacy(maximum_errors_logged=0)}
    counts: list[Counter[int]] = [Counter(), Counter()]
    with session.read(queries) as sets, closing(Workspace(session.pulse)) as space:
        sets = [replace(rows, batches=_counted(rows, side)) for rows, side in zip(sets, counts, strict=True)]
        how = test.model_copy(update=counting)
        tally = compare_sets(sets, thin, how, space, caution=Caution.PAIR_AT_THE_END, keep=_MOST_DIFFERENCES).tally
        if not tally.keeps_all:
            raise CannotProveError(TOO_MANY)
        buckets = {int(row[-1]) for found in tally.kept() for row in found[:2] if isinstance(row, tuple)}
    return rows_of(buckets, counts, hashing)


def _counted(rows: RowSet, by_bucket: Counter[int]) -> Iterator[Batch]:
    for batch in rows.batches:
        by_bucket.update(as_numpy(Cells(batch.columns[-1], rows.columns[-1]).integers()).tolist())
        yield batch
