"""When two rows are equal, and what a difference is."""

from collections.abc import Sequence
from itertools import compress
from operator import ne
from typing import NamedTuple

from cat_airflow.compare.equality import Bucket, Tolerance, ValueRule
from cat_airflow.compare.layout import Layout
from cat_airflow.reading.rowset import Column, Kind
from cat_airflow.reading.values import Row
from cat_airflow.spec.option_types import ToleranceMode
from cat_airflow.spec.options import Spec


class Difference(NamedTuple):
    """A changed row, or a row of one set alone."""

    first: Row | None
    second: Row | None
    columns: tuple[int, ...] = ()
    #: False for a row whose partner may lie beyond the look-ahead window.
    certain: bool = True


def alone(side: int, row: Row, *, certain: bool = True) -> Difference:
    return Difference(None, row, (), certain) if side else Difference(row, None, (), certain)


class Rules:
    def __init__(self, first: Sequence[Column], second: Sequence[Column], layout: Layout, spec: Spec) -> None:
        percent = spec.tolerance_mode is ToleranceMode.PERCENT
        self.columns: list[ValueRule] = []
        for one, other, amount in zip(first, second, layout.tolerances, strict=True):
            mixed = not (one.kind is other.kind is Kind.TEXT)
            numeric = {one.kind, other.kind} & {Kind.NUMBER, Kind.ANY}
            tolerance = Tolerance(amount, percent) if amount and numeric else None
            self.columns.append(ValueRule(spec.ignore_case, tolerance, mixed))
        self.key = layout.key
        self.needs_partner = spec.expectation.needs_partner
        self.tolerant = {at: rule.tolerance for at, rule in enumerate(self.columns) if rule.tolerance}
        self._positions = range(len(self.columns))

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

    def row_bucket(self, row: Row) -> Bucket:
        return tuple(map(ValueRule.bucket, self.columns, row))

    def key_bucket(self, row: Row) -> Bucket:
        """What partners share: the key, or without one the whole row."""
        if not self.key:
            return self.row_bucket(row)
        return tuple([self.columns[at].bucket(row[at]) for at in self.key])
