"""The options of the test that compares two tables."""

from collections.abc import Mapping
from typing import Any

from cat_airflow.engines.dialect import TypeKind
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.options import SIDES, Spec
from cat_airflow.spec.reconciliation import Structure
from cat_airflow.spec.spelling import matches, spelled_like
from cat_airflow.spec.tables import ALL_ROWS
from cat_airflow.suite.reconcile.names import find, pair_names
from cat_airflow.suite.reconcile.schemas import Shape
from cat_airflow.suite.reconcile.structure import losses

#: Engines sort these alike, so ordering by them lets the rows pair as they arrive.
_SORTABLE = (TypeKind.INTEGER, TypeKind.DECIMAL, TypeKind.DATE, TypeKind.TIMESTAMP)


class TableTest:
    """``spec`` has the conditions in place of queries. Its names need match only if they are the table's ``own``."""

    def __init__(self, first: Shape, second: Shape, spec: Spec, own: Mapping[str, Any]) -> None:
        self._shapes = first, second
        self._spec = spec
        self._own = own
        every = self._pair_columns()
        self._partners = {
            one: other for one, other in every.items() if not any(matches(n, spec.ignore_columns) for n in (one, other))
        }
        paired = set(every), set(every.values())
        self._alone = [
            [name for name in shape.columns if name not in names and not matches(name, spec.ignore_columns)]
            for shape, names in zip(self._shapes, paired, strict=True)
        ]

    def _pair_columns(self) -> dict[str, str]:
        first, second = (shape.columns for shape in self._shapes)
        renamed = {
            find(old, first, "column in the first table named"): find(new, second, "column in the second table named")
            for old, new in self._spec.rename_columns.items()
            if "rename_columns" in self._own or (spelled_like(old, first) and spelled_like(new, second))
        }
        partners, ambiguous = pair_names(first, second, renamed)
        if ambiguous:
            raise CatTestError(f"Column {ambiguous[0]!r} has no one partner. Give it one with Rename columns.")
        return {name: partners[name] for name in first if name in partners}

    @property
    def structure(self) -> Structure:
        faults = [
            f"Only in the {side} table: column{'s' * (len(names) > 1)} {', '.join(names)}."
            for side, names in zip(SIDES, self._alone, strict=True)
            if names
        ]
        if not (self._partners or faults):
            raise CatTestError("Ignore columns leaves no column to compare.")
        compared = {*self._partners, *self._partners.values()}
        left_out = dict.fromkeys(name for shape in self._shapes for name in shape.columns if name not in compared)
        conditions = [
            f"{side.capitalize()} where: {'(not shown)' if self._spec.private else each.query.strip()}"
            for side, each in zip(SIDES, self._spec.sets, strict=True)
            if each.query != ALL_ROWS
        ]
        warnings = tuple(losses(*self._shapes, self._partners))
        return Structure(
            tuple(faults), warnings, tuple(left_out), tuple(conditions), is_comparable=bool(self._partners)
        )

    @property
    def options(self) -> dict[str, Any]:
        """Columns go by their positions, since any text can be a name."""
        key = self._key()
        is_ordered = bool(key) and all(self._is_sortable(name) for name in key)
        order = key if is_ordered else []
        tolerance: Any = self._spec.tolerance
        if isinstance(tolerance, dict):
            wanted = [name for name in tolerance if "tolerance" in self._own or self._compared(name)]
            tolerance = {self._position(self._find(name, "Tolerance")): tolerance[name] for name in wanted}
        return {
            "first_query": self._query(0, list(self._partners), order),
            "second_query": self._query(1, list(self._partners.values()), [self._partners[name] for name in order]),
            "key": list(map(self._position, key)),
            "sort_data": not is_ordered,
            "log_number_of_errors": True,
            "tolerance": tolerance,
            "mask_columns": [self._position(name) for name in self._partners if self._is_masked(name)],
            "ignore_columns": [],
            "rename_columns": {},
        }

    def _query(self, side: int, columns: list[str], order: list[str]) -> str:
        shape, condition = self._shapes[side], self._spec.sets[side].query
        sql = f"select {', '.join(map(shape.dialect.quote, columns))} from {shape.sql_name}"
        if condition != ALL_ROWS:
            sql += f" where ({condition}\n)"
        return sql + f" order by {', '.join(map(shape.dialect.quote, order))}" * bool(order)

    def _key(self) -> list[str]:
        """By the first table's names."""
        if self._spec.key and ("key" in self._own or all(map(self._compared, self._spec.key))):
            return [self._find(name, "Key") for name in self._spec.key]
        in_first = {other: one for one, other in self._partners.items()}
        candidates = [
            *(list(key) for key in self._shapes[0].identifying_keys() if self._partners.keys() >= set(key)),
            *([in_first[n] for n in key] for key in self._shapes[1].identifying_keys() if in_first.keys() >= set(key)),
        ]
        return candidates[0] if candidates else []

    def _compared(self, name: str) -> list[str]:
        """The first table's names of the compared columns that a name from either table, or a position, stands for."""
        if name.isdecimal() and 0 < int(name) <= len(self._partners):
            return [list(self._partners)[int(name) - 1]]
        in_second = spelled_like(name, self._partners.values())
        return spelled_like(name, self._partners) or [
            one for one, other in self._partners.items() if other in in_second
        ]

    def _find(self, name: str, option: str) -> str:
        found = self._compared(name)
        return found[0] if len(found) == 1 else find(name, self._partners, f"compared column for the {option}")

    def _position(self, name: str) -> int:
        return list(self._partners).index(name) + 1

    def _is_masked(self, name: str) -> bool:
        masks = self._spec.mask_columns
        by_name = matches(name, masks) or matches(self._partners[name], masks)
        return by_name or str(self._position(name)) in masks

    def _is_sortable(self, name: str) -> bool:
        first, second = self._shapes
        return first.columns[name].kind in _SORTABLE and second.columns[self._partners[name]].kind in _SORTABLE
