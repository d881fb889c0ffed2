"""The rows of a look-ahead window, filed so that an equal row is found without trying them all."""

import math
from collections import defaultdict
from decimal import Decimal
from itertools import islice, product
from typing import Any

from cat_airflow.compare.rows.rules import Rules
from cat_airflow.compare.rows.spill import weigh
from cat_airflow.compare.values.equality import Tolerance, ValueRule
from cat_airflow.reading.values import EXACT, Row, Value

_MOST_CANDIDATES = 64
#: Numbers under a tolerance are filed on a grid over so many columns, whose squares are so many tolerances wide.
_GRID_COLUMNS, _SQUARE = 8, 37


class SeenRows:
    def __init__(self, rules: Rules) -> None:
        self.rows: list[Row] = []
        self.weight = 0
        self._rules = rules
        self._alike: dict[Any, list[int]] = defaultdict(list)
        self._first_seen: dict[Row, int] = {}

    def add_and_find(self, row: Row, others: "SeenRows") -> int | None:
        """Add a row, and return the place of its first equal among the others."""
        bucket = self._rules.row_bucket(row)
        squares = [_squares(row[at], each) for at, each in islice(self._rules.tolerant.items(), _GRID_COLUMNS)]
        self._alike[bucket, tuple(own for own, *_ in squares)].append(len(self.rows))
        self._first_seen.setdefault(row, len(self.rows))
        self.rows.append(row)
        self.weight += weigh([row])

        candidates = {others._first_seen[row]} if row in others._first_seen else set()
        for square in product(*map(set, squares)):
            # Of a crowd, try the likeliest: the first and the latest.
            alike = others._alike.get((bucket, square), [])
            candidates.update(alike[:_MOST_CANDIDATES], alike[-_MOST_CANDIDATES:])
        return next((at for at in sorted(candidates) if self._rules.same(row, others.rows[at])), None)


def _squares(value: Value, tolerance: Tolerance) -> list[Any]:
    """A value's own square, then those of the farthest numbers that are near it."""
    kind, *rest = ValueRule().bucket(value)
    if kind != "number" or not (number := Decimal(rest[0])).is_finite() or abs(number.adjusted()) > 300:
        return [None]
    if not tolerance.percent:
        width, reach = EXACT.multiply(tolerance.amount, _SQUARE), tolerance.amount
        return [EXACT.divide_int(EXACT.add(number, step), width) for step in (0, -reach, reach)]
    if not number:
        return [None]
    size, ratio = math.log(abs(number)), math.log1p(tolerance.amount / 100) + 1e-9
    return [(size + step) // (_SQUARE * ratio) for step in (0, -ratio, ratio)]
