"""Where the differences lie: what the lost, extra or changed rows share, and the rest of their set does not."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from cat_airflow.compare.rows.rules import KINDS, ONLY_IN_SECOND, Rules
from cat_airflow.compare.rows.spill import Workspace
from cat_airflow.compare.summary.census import RangeCensus, ValueCensus, ranges_worth_counting
from cat_airflow.compare.values.cells import Cells
from cat_airflow.reading.arrays import to_batch
from cat_airflow.reading.columns import Batch, Column, Kind
from cat_airflow.reading.values import Row, Value

FEW_VALUES = 3
_VALUES_OF_A_SET, _VALUES_OF_A_COLUMN = 60_000, 10_000
_ROWS_AT_ONCE = 256


@dataclass(frozen=True)
class Shared:
    """All ``rows`` differences of one kind have it, as do ``holders`` of the ``whole`` set's rows."""

    kind: int
    column: int
    rows: int
    holders: int
    whole: int
    values: Sequence[Value] = ()
    #: The first and the last day, counted from 1970.
    days: Sequence[int] = ()
    #: The lowest and the highest key, and those of the other set.
    keys: Sequence[int] = ()
    other_keys: Sequence[int] = ()


class _Population:
    def __init__(self, columns: dict[int, Column], key: Sequence[int], space: Workspace, most_values: int) -> None:
        self.rows = 0
        self.values = {at: ValueCensus(most_values) for at, each in columns.items() if each.kind is not Kind.INSTANT}
        self.ranges = {
            (at, days): RangeCensus(space, days=days, share=8 * len(columns))
            for at, column in columns.items()
            for days in ranges_worth_counting(column, is_key=at in key[:1])
        }

    def add(self, batch: Batch, columns: Sequence[Column]) -> None:
        self.rows += len(batch)
        for at, values in self.values.items():
            values.add(Cells(batch.column(at), columns[at]))
        for (at, _), numbers in self.ranges.items():
            numbers.add(Cells(batch.column(at), columns[at]))


class Whereabouts:
    def __init__(
        self, sets: Sequence[Sequence[Column]], rules: Rules, masked: Collection[int], space: Workspace
    ) -> None:
        self._sets = sets
        shown = [{at: column for at, column in enumerate(columns) if at not in masked} for columns in sets]
        most = min(_VALUES_OF_A_COLUMN, _VALUES_OF_A_SET // len(sets[0]) + FEW_VALUES)
        self._wholes = [_Population(columns, rules.key, space, most) for columns in shown]
        self._kinds = [_Population(shown[set_of(kind)], rules.key, space, FEW_VALUES) for kind in KINDS]
        #: For each set, the columns that have a value in some row.
        self.filled: list[set[int]] = [set() for _ in sets]
        self._single_rows: list[list[Row]] = [[] for _ in KINDS]

    def count(self, side: int, batch: Batch) -> None:
        """It must see every row of both sets."""
        self._wholes[side].add(batch, self._sets[side])
        for at in set(range(batch.num_columns)) - self.filled[side]:
            if batch.column(at).null_count < len(batch):
                self.filled[side].add(at)

    def add(self, kind: int, batch: Batch) -> None:
        self._kinds[kind].add(batch, self._sets[set_of(kind)])

    def add_row(self, kind: int, row: Row) -> None:
        self._single_rows[kind].append(row)
        if len(self._single_rows[kind]) == _ROWS_AT_ONCE:
            self._add_single_rows(kind)

    def _add_single_rows(self, kind: int) -> None:
        rows, self._single_rows[kind] = self._single_rows[kind], []
        if rows:
            self._kinds[kind].add(to_batch(rows), [Column("")] * len(rows[0]))

    def traits(self) -> Iterator[Shared]:
        """Yield all that the differences of each kind share, whether or not it is by chance."""
        for kind in KINDS:
            self._add_single_rows(kind)
            if self._kinds[kind].rows:
                yield from self._candidates(kind)

    def _candidates(self, kind: int) -> Iterator[Shared]:
        part, whole, other = self._kinds[kind], self._wholes[set_of(kind)], self._wholes[1 - set_of(kind)]
        for at, census in part.values.items():
            if (counts := census.counts()) and (everywhere := whole.values[at].counts()) is not None:
                values = [value for value, _ in counts.most_common()]
                yield Shared(kind, at, part.rows, sum(everywhere[value] for value in values), whole.rows, values)
        for place, span in part.ranges.items():
            if span.is_known and span.ends and not span.has_null and whole.ranges[place].is_known:
                sizes = part.rows, whole.ranges[place].between(*span.ends), whole.rows
                if span.days:
                    yield Shared(kind, place[0], *sizes, days=span.ends)
                else:
                    there = other.ranges.get(place)
                    known = there.ends if there and there.is_known else ()
                    yield Shared(kind, place[0], *sizes, keys=span.ends, other_keys=known)


def set_of(kind: int) -> int:
    """A changed row counts with its values in the first set."""
    return int(kind == ONLY_IN_SECOND)
