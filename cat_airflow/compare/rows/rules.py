"""When two rows are equal, and what a difference is."""

from collections.abc import Sequence
from itertools import compress
from operator import ne
from typing import NamedTuple

from cat_airflow.compare.columns.layout import Layout
from cat_airflow.compare.values.cells import Cells, Hashes, Mask, combine, hash_cells
from cat_airflow.compare.values.equality import Bucket, Tolerance, ValueRule
from cat_airflow.compare.values.vector_equality import differing_cells
from cat_airflow.reading.columns import Batch, Column, Kind
from cat_airflow.reading.values import Row
from cat_airflow.spec.option_types import ToleranceMode
from cat_airflow.spec.query_test import QueryTest

#: The kinds of difference. The first two are also the numbers of their sets.
KINDS = ONLY_IN_FIRST, ONLY_IN_SECOND, CHANGED = range(3)


class Difference(NamedTuple):
    """A changed row, or a row of one set alone."""

    first: Row | None
    second: Row | None
    columns: tuple[int, ...] = ()
    #: False for a row whose partner may lie beyond the look-ahead window.
    certain: bool = True

    @property
    def row(self) -> Row:
        return self.first or self.second or ()

    @property
    def kind(self) -> int:
        return ONLY_IN_SECOND if self.first is None else ONLY_IN_FIRST if self.second is None else CHANGED


def alone(side: int, row: Row, *, certain: bool = True) -> Difference:
    return Difference(None, row, (), certain) if side else Difference(row, None, (), certain)


class Rules:
    def __init__(self, first: Sequence[Column], second: Sequence[Column], layout: Layout, test: QueryTest) -> None:
        percent = test.tolerance_mode is ToleranceMode.PERCENT
        self.columns: list[ValueRule] = []
        for one, other, amount in zip(first, second, layout.tolerances, strict=True):
            mixed = not (one.kind is other.kind is Kind.TEXT)
            numeric = {one.kind, other.kind} & {Kind.NUMBER, Kind.ANY}
            tolerance = Tolerance(amount, percent) if amount and numeric else None
            self.columns.append(ValueRule(test.ignore_case, tolerance, mixed))
        self.key = layout.key
        self.needs_partner = test.expectation.needs_partner
        self.tolerant = {at: rule.tolerance for at, rule in enumerate(self.columns) if rule.tolerance}
        self._positions = range(len(self.columns))
        self._sets = first, second
        #: Columns that may hold text beside other types. The texts 1 and 1.0 differ, yet both equal the number 1.
        self.untyped = [at for at in self._positions if any(_may_mix(side[at]) for side in self._sets)]
        #: The columns that partners agree in. Under a tolerance, no number tells.
        self.identifying = self.key or tuple(at for at in self._positions if at not in self.tolerant)

    @property
    def chains(self) -> bool:
        """Tell whether two rows that equal a third are alike, so that any equal partner is as good as another."""
        return not (self.tolerant or self.untyped)

    def differing_cells(self, first: Batch, second: Batch, at: int) -> Mask:
        one, other = Cells(first.column(at), self._sets[0][at]), Cells(second.column(at), self._sets[1][at])
        return differing_cells(one, other, self.columns[at])

    def equal_run(self, first: Batch, second: Batch) -> int:
        """How many rows are equal, from the start of two batches of one length."""
        for at in self._positions:
            if (different := self.differing_cells(first, second, at)).any():
                run = int(different.argmax())
                first, second = first[:run], second[:run]
        return len(first)

    def hashes(self, side: int, batch: Batch, positions: Sequence[int]) -> Hashes:
        """Return a hash of each row of a batch, made of the columns at these positions as if they had no tolerance."""
        columns = (
            hash_cells(Cells(batch.column(at), self._sets[side][at]), self.columns[at]._replace(tolerance=None))
            for at in positions
        )
        return combine(columns, len(batch))

    def differing(self, one: Row, other: Row) -> tuple[int, ...]:
        suspects = compress(self._positions, map(ne, one, other))
        return tuple([at for at in suspects if not self.columns[at].equal(one[at], other[at])])

    def same(self, one: Row, other: Row) -> bool:
        for at in compress(self._positions, map(ne, one, other)):  # noqa: SIM110 (a generator costs more)
            if not self.columns[at].equal(one[at], other[at]):
                return False
        return True

    def same_key(self, one: Row, other: Row) -> bool:
        return bool(self.key) and all(self.columns[at].equal(one[at], other[at]) for at in self.key)

    def key_of(self, row: Row) -> Row:
        """Return the values of a row's key."""
        return tuple([row[at] for at in self.key])

    def row_with_key(self, key: Row) -> Row:
        """Return a row that has this key, and NULL in every other column."""
        values = dict(zip(self.key, key, strict=True))
        return tuple(map(values.get, self._positions))

    def row_bucket(self, row: Row) -> Bucket:
        return tuple(map(ValueRule.bucket, self.columns, row))

    def key_bucket(self, row: Row) -> Bucket:
        """Return what a row shares with every possible partner: the bucket of its key, or with no key of all of it."""
        if not self.key:
            return self.row_bucket(row)
        return tuple([self.columns[at].bucket(row[at]) for at in self.key])


def _may_mix(column: Column) -> bool:
    return column.kind is Kind.ANY and column.parse is str
