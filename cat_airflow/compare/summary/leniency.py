"""Which looser rule would have made all of a column's changed values equal."""

from collections import defaultdict
from decimal import Decimal

from cat_airflow.compare.values.cells import Cells
from cat_airflow.compare.values.equality import Tolerance, ValueRule
from cat_airflow.compare.values.vector_equality import differing_cells
from cat_airflow.reading.values import Value

ANY_CASE = ValueRule(ignore_case=True)
ONE_PERCENT = ValueRule(tolerance=Tolerance(Decimal(1), percent=True))


class Leniency:
    """For each column, the looser rules that no changed pair has broken so far."""

    def __init__(self) -> None:
        self._unbroken: dict[int, list[ValueRule]] = defaultdict(lambda: [ANY_CASE, ONE_PERCENT])

    def see_pair(self, column: int, one: Value, other: Value) -> None:
        self._unbroken[column] = [rule for rule in self._unbroken[column] if rule.equal(one, other)]

    def see_cells(self, column: int, one: Cells, other: Cells) -> None:
        self._unbroken[column] = [
            rule for rule in self._unbroken[column] if not differing_cells(one, other, rule).any()
        ]

    def is_open(self, column: int) -> bool:
        """Tell whether more pairs of the column can still make a difference."""
        return bool(self._unbroken[column])

    def would_do(self, column: int, rule: ValueRule) -> bool:
        return rule in self._unbroken[column]
