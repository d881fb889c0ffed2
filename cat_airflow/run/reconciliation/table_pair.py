"""The test that compares two tables."""

from collections.abc import Collection, Iterator
from typing import Any

from cat_airflow.compare.columns.masks import is_position, named_by
from cat_airflow.engines.dialect import TypeKind
from cat_airflow.run.reconciliation.losses import losses, lost_primary_key
from cat_airflow.run.reconciliation.schemas import Shape
from cat_airflow.spec.base_test import BaseTest
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.expectations import Expectation
from cat_airflow.spec.options import SIDES, SetSpec
from cat_airflow.spec.pairing import pair_by_name
from cat_airflow.spec.query_test import QueryTest
from cat_airflow.spec.reconciliation import TableRules
from cat_airflow.spec.spelling import did_you_mean, matches, spelled_like

#: Engines sort these alike, so ordering by them lets the rows pair as they arrive.
_SORTABLE = (TypeKind.INTEGER, TypeKind.DECIMAL, TypeKind.DATE, TypeKind.TIMESTAMP)


class TablePair:
    """Two tables with their columns paired. A column that a rule names must exist only if that is the table's own."""

    def __init__(self, first: Shape, second: Shape, rules: TableRules) -> None:
        self._shapes = first, second
        self._rules = rules
        self._paired = self._pair_columns()
        #: The columns that are compared, from the first table's names to the second's.
        self.partners = {}
        for one, other in self._paired.items():
            if not (self._is_ignored(one) or self._is_ignored(other)):
                self.partners[one] = other

    def test(self) -> BaseTest:
        """Return the test of the rows or, if no column is left to compare, one that its faults settle."""
        rules, faults = self._rules, tuple(self._faults())
        if not (self.partners or faults):
            raise CatTestError("Ignore columns leaves no column to compare.")
        if not self.partners:
            return rules.settled(faults=faults)
        key = self.key()
        order = key if all(map(self._is_sortable, key)) else []
        sets = (self._set(0, list(self.partners), order), self._set(1, list(self.partners.values()), order))
        masks = tuple(map(self._position, self._masked()))
        loosened_by = (
            *rules.model_copy(update={"key": key or ()}).loosened_by,
            *rules.provenance.loosened_by,
            *self._conditions(),
        )
        # Columns go by their positions, since any text can be a name.
        own: dict[str, Any] = {
            "expectation": Expectation.SETS_MATCH,
            "sets": sets,
            "key": tuple(map(self._position, key)),
            "sort_data": not order,
            "log_number_of_errors": True,
            "tolerance": self._tolerance(),
            "ignore_columns": (),
            "rename_columns": {},
            "privacy": rules.privacy.model_copy(update={"mask_columns": masks, "inherited_masks": ()}),
            "faults": faults,
            "warnings": (*losses(*self._shapes, self.partners), *self._idle_options(key), *rules.warnings),
            "repair_path": rules.repair_path if key else None,
            "repair_table": self._shapes[1].full_name,
            "provenance": rules.provenance._replace(
                loosened_by=loosened_by,
                left_out=self._left_out(),
                lost_key=lost_primary_key(*self._shapes, self.partners),
            ),
            "as_written": rules.as_written | {f"{each.side}_query": each.query for each in sets},
        }
        return QueryTest.model_construct(**dict(rules) | own)

    def _idle_options(self, key: list[str]) -> Iterator[str]:
        if self._rules.allowed_lag and not key:
            yield "The table has no key, so no lag was allowed. Give it a Key."
        if self._rules.repair_path and not key:
            yield "The table has no key, so no statements to repair it were written. Give it a Key."

    def _pair_columns(self) -> dict[str, str]:
        first, second = (shape.columns for shape in self._shapes)
        renamed = {}
        for old, new in self._rules.rename_columns.items():
            if "rename_columns" in self._rules.own or (spelled_like(old, first) and spelled_like(new, second)):
                real = _find(old, first, "column in the first table named")
                renamed[real] = _find(new, second, "column in the second table named")
        partners, (ambiguous, _) = pair_by_name(
            {name: name for name in first if name not in renamed},
            {name: name for name in second if name not in renamed.values()},
        )
        if ambiguous:
            raise CatTestError(f"Column {ambiguous[0]!r} has no one partner. Give it one with Rename columns.")
        partners |= renamed
        return {name: partners[name] for name in first if name in partners}

    def _is_ignored(self, name: str) -> bool:
        return matches(name, self._rules.ignore_columns)

    def _faults(self) -> Iterator[str]:
        paired = self._paired.keys(), set(self._paired.values())
        for side, shape, with_partner in zip(SIDES, self._shapes, paired, strict=True):
            alone = [name for name in shape.columns if name not in with_partner and not self._is_ignored(name)]
            if alone:
                yield f"Only in the {side} table: {'column' if len(alone) == 1 else 'columns'} {', '.join(alone)}."

    def _left_out(self) -> tuple[str, ...]:
        """Return the columns that Ignore columns takes out. One that a side has lost is a fault, and not among them."""
        names = [name for shape in self._shapes for name in shape.columns if self._is_ignored(name)]
        return tuple(dict.fromkeys(names))

    def _conditions(self) -> Iterator[str]:
        for name, side in zip(SIDES, self._rules.sides, strict=True):
            if side.where:
                shown = "(not shown)" if self._rules.privacy.hides_data else side.where.strip()
                yield f"{name.capitalize()} where: {shown}"

    def _set(self, at: int, columns: list[str], order: list[str]) -> SetSpec:
        shape, side = self._shapes[at], self._rules.sides[at]
        sql = f"select {', '.join(map(shape.dialect.quote, columns))} from {shape.sql_name}"
        if side.where:
            sql += f" where ({side.where}\n)"
        if order:
            own_names = [self.partners[name] for name in order] if at else order
            sql += f" order by {', '.join(map(shape.dialect.quote, own_names))}"
        return side.source._replace(query=sql)

    def key(self) -> list[str]:
        """Return the key's columns by the first table's names."""
        given = self._rules.key
        if given and (not {"key", "first_is_key"}.isdisjoint(self._rules.own) or all(map(self._compared, given))):
            return [self._find(name, "Key") for name in given]
        as_in_first = ({name: name for name in self.partners}, {other: one for one, other in self.partners.items()})
        for shape, names in zip(self._shapes, as_in_first, strict=True):
            for key in shape.identifying_keys():
                if names.keys() >= set(key):
                    return [names[name] for name in key]
        return []

    def _tolerance(self) -> Any:
        tolerance = self._rules.tolerance
        if not isinstance(tolerance, dict):
            return tolerance
        wanted = [name for name in tolerance if "tolerance" in self._rules.own or self._compared(name)]
        return {self._position(self._find(name, "Tolerance")): tolerance[name] for name in wanted}

    def _masked(self) -> list[str]:
        """Return the compared columns that a mask hides on either side, by the first table's names."""
        first, second = (named_by(self._rules.privacy.masks, list(shape.columns)) for shape in self._shapes)
        return [one for one, other in self.partners.items() if one in first or other in second]

    def _compared(self, name: str) -> list[str]:
        """Return the compared columns of the first table that a name from either table, or a position, means."""
        if is_position(name, len(self.partners)):
            return [list(self.partners)[int(name) - 1]]
        in_second = spelled_like(name, self.partners.values())
        by_partner = [one for one, other in self.partners.items() if other in in_second]
        return spelled_like(name, self.partners) or by_partner

    def _find(self, name: str, option: str) -> str:
        found = self._compared(name)
        return found[0] if len(found) == 1 else _find(name, self.partners, f"compared column for the {option}")

    def _position(self, name: str) -> str:
        return str(list(self.partners).index(name) + 1)

    def _is_sortable(self, name: str) -> bool:
        first, second = self._shapes
        return first.columns[name].kind in _SORTABLE and second.columns[self.partners[name]].kind in _SORTABLE


def _find(name: str, names: Collection[str], what: str) -> str:
    found = spelled_like(name, names)
    if len(found) > 1:
        raise CatTestError(f"The {what} {name!r} is ambiguous: it may be {' or '.join(map(repr, found))}.")
    if not found:
        raise CatTestError(f"There is no {what} {name!r}.{did_you_mean(name, names)}")
    return found[0]
