"""Two servers hash their rows, so that equal hashes prove equal rows and only the others are streamed.

Each server sorts its rows into buckets, and sums the hashes of each bucket. A sum does not depend on order, and unlike
XOR it counts duplicates. Each row is hashed whole, with a fresh random seed. Summing hashes of single columns would
miss values swapped between rows.

Where some columns cannot be hashed, they are streamed with the key, beside one hash of all the others. Both come from
one reading, so a row's parts cannot belong to different moments, or to different rows of one key.
"""

import secrets
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from decimal import Decimal

from cat_airflow.compare.columns.layout import Layout
from cat_airflow.compare.rows.spill import Workspace
from cat_airflow.compare.sets import Caution, compare_sets
from cat_airflow.compare.values.cells import Cells, as_numpy
from cat_airflow.engines.dialect import CannotProveError, TypeKind, aliases
from cat_airflow.reading.columns import Batch
from cat_airflow.reading.rowset import RowSet
from cat_airflow.run.query.sides import PLACE, Remainder, Side
from cat_airflow.runtime.session import Query, Session
from cat_airflow.spec.privacy import Privacy
from cat_airflow.spec.query_test import QueryTest

#: A prime, so that keys which go up in steps still spread evenly.
BUCKETS = 4093
TOO_MANY = "too many rows are not identical to narrow the search"
#: Up to so many rows are read again, even if they lie in most of the buckets.
_FEW_ROWS = 10_000
_MOST_DIFFERENCES = 100_000


class Hashing:
    """Hashes rows with the engine's own quick hash, for two servers of one engine and columns of like types."""

    def __init__(self, sides: Sequence[Side], key: Sequence[int]) -> None:
        self.sides = sides
        self.seed = secrets.randbits(62)
        #: The compared columns that a row's hash covers.
        self.hashed = self._hashable()
        self._key = [at for at in key if at in self.hashed]
        if key and not self._key:
            raise CannotProveError("the key has no exact form that both engines can write")

    def _hashable(self) -> list[int]:
        return list(range(len(self.sides[0].compared)))

    def _hash(self, side: int, positions: Sequence[int], *, with_place: bool) -> str:
        cells = [self.sides[side].cells[at] for at in positions]
        return self.sides[side].query.dialect.row_hash([PLACE] * with_place + cells, self.seed)

    def row(self, side: int, *, with_place: bool = False) -> str:
        """A row that its server cannot hash gets a number that the other server gives to none."""
        return f"coalesce({self._hash(side, self.hashed, with_place=with_place)}, {self.seed // 8 + side})"

    def bucket(self, side: int, row_hash: str = "") -> str:
        """Partners share a bucket, and a row stays in its own while it changes. Without a key, the row's hash tells."""
        kinds = {each.fields[at].kind for each in self.sides for at in self._key}
        if len(self._key) == 1 and kinds == {TypeKind.INTEGER}:
            number = self.sides[side].fields[self._key[0]].sql
        elif self._key:
            number = self._hash(side, self._key, with_place=False)
        else:
            number = row_hash or self.row(side)
        return f"coalesce(abs(mod({number}, {BUCKETS})), 0)"

    @property
    def has_key(self) -> bool:
        return bool(self._key)


class CommonHashing(Hashing):
    """Hashes rows for any two engines. Both write each cell as the same text, and hash a row of those with SHA-256."""

    def __init__(self, sides: Sequence[Side], key: Sequence[int]) -> None:
        self._writers = []
        for side in sides:
            engine = side.query.database.engine
            if not engine.common_forms:
                raise CannotProveError(f"{engine.title} has no known way to hash a row as other engines do")
            self._writers.append(engine.common_forms(engine.dialect))
        first, second = (side.fields for side in sides)
        self._forms = [list(map(self._writers[0].form, first, second)), list(map(self._writers[1].form, second, first))]
        super().__init__(sides, key)
        if not self.hashed or (set(self.hashed) <= set(key) and len(self.hashed) < len(first)):
            raise CannotProveError("no column beside the key has an exact form that both engines can write")

    def _hashable(self) -> list[int]:
        return [at for at, forms in enumerate(zip(*self._forms, strict=True)) if all(forms)]

    def _hash(self, side: int, positions: Sequence[int], *, with_place: bool) -> str:
        writer, fields = self._writers[side], self.sides[side].fields
        cells = [(fields[at], self._forms[side][at]) for at in positions]
        if with_place:
            place = self.sides[side].field(*PLACE)
            cells.insert(0, (place, writer.form(place, place)))
        return writer.row_hash(cells, self.seed)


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
