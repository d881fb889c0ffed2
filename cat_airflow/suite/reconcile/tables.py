"""Which tables a reconciliation takes, and the test of each."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from typing import Any, NamedTuple
from urllib.parse import quote

from cat_airflow.run.session import Session
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.option_types import read_columns
from cat_airflow.spec.options import Spec, make_spec
from cat_airflow.spec.reconciliation import Structure
from cat_airflow.spec.spelling import did_you_mean, matches, spelled_like
from cat_airflow.suite.placeholders import from_environment
from cat_airflow.suite.reconcile.definition import define_table
from cat_airflow.suite.reconcile.names import pair_names
from cat_airflow.suite.reconcile.schemas import Schema
from cat_airflow.suite.reconcile.table_test import TableTest
from cat_airflow.suite.test_definition import TestDefinition

#: Fills in the environment's variables, by their names.
Fill = Callable[[Any, Collection[str]], Any]


class _Pair(NamedTuple):
    """What becomes one test: a table on one side or both, or a name that leads to none."""

    name: str
    first: str | None = None
    second: str | None = None
    override: str | None = None
    error: str = ""


class Reconciler:
    def __init__(self, whole: TestDefinition, session: Session, render: Callable[[Any], Any], fill: Fill) -> None:
        assert whole.scope
        self._whole, self._scope, self._render, self._fill = whole, whole.scope, render, fill
        self._spec = self._spec_of(define_table(whole, whole.profile.name, None, render))
        names = (from_environment(render(name)) for name in (self._scope.first_schema, self._scope.second_schema))
        self._first, self._second = (Schema(*each, session) for each in zip(self._spec.sets, names, strict=True))

    def tests(self, only: Collection[str] | None = None) -> list[TestDefinition]:
        """``only`` holds values of ``TestDefinition.table``."""
        pairs = [pair for pair in self._pairs() if only is None or pair.name in only]
        self._first.read([pair.first for pair in pairs if pair.first and pair.second])
        self._second.read([pair.second for pair in pairs if pair.first and pair.second])
        if only is None:
            self._refuse_idle_masks(pairs)
        return list(map(self._test, pairs))

    def _pairs(self) -> Iterator[_Pair]:
        first, second = self._first.tables, self._second.tables
        overrides = {table: name for name in self._scope.overrides for table in spelled_like(name, first)}
        renamed = {
            table: next(iter(spelled_like(wanted, second)), wanted)
            for table, name in overrides.items()
            if (wanted := self._scope.overrides[name].get("second_table"))
        }
        partners, ambiguous = pair_names(first, second, renamed)
        for name in first:
            partner = partners.get(name) if partners.get(name) in second else None
            if self._takes(name, is_view=first[name] and (partner is None or second[partner])):
                error = "More than one table differs from it in letter case alone. Give it a Second table."
                yield _Pair(name, name, partner, overrides.get(name), error * (name in ambiguous))
        spoken_for = {*partners.values(), *(table for name in ambiguous for table in spelled_like(name, second))}
        for name in second:
            if name not in spoken_for and self._takes(name, is_view=second[name]):
                yield _Pair(f"{name} (second)" if name in first else name, None, name)
        yield from self._idle_names(overrides.values())

    def _takes(self, name: str, *, is_view: bool) -> bool:
        patterns = [pattern for pattern in self._scope.tables if not (is_view and pattern == "*")]
        return matches(name, patterns) and not matches(name, self._scope.except_)

    def _idle_names(self, used_overrides: Collection[str]) -> Iterator[_Pair]:
        """What selects nothing must not pass for having found nothing wrong."""
        tables = [*self._first.tables.items(), *self._second.tables.items()]
        schemas = f"{self._first.name!r} or {self._second.name!r}"
        for pattern in self._scope.tables:
            taken = (name for name, is_view in tables if self._takes(name, is_view=is_view))
            if not any(matches(name, [pattern]) for name in taken):
                advice = did_you_mean(pattern, [name for name, _ in tables])
                yield _Pair(pattern, error=f"Tables: {pattern!r} selects no table in the schema {schemas}.{advice}")
        for name in self._scope.overrides.keys() - set(used_overrides):
            advice = did_you_mean(name, self._first.tables)
            yield _Pair(f"Overrides: {name}", error=f"The first side has no table {name!r}.{advice}")

    def _refuse_idle_masks(self, pairs: list[_Pair]) -> None:
        """A mask need not match in each table. One that matches in none is a slip that would show its column."""
        shapes = {
            pair: [self._first.shape(pair.first), self._second.shape(pair.second)]
            for pair in pairs
            if pair.first and pair.second
        }
        own = tuple(mask for mask in self._spec.mask_columns if mask not in self._whole.spare_masks)
        wanted = [(own, list(shapes))]
        wanted += [(read_columns(self._own(pair).get("mask_columns", ())), [pair]) for pair in shapes]
        for masks, among in wanted:
            names = {name for pair in among for shape in shapes[pair] for name in shape.columns}
            for mask in (mask for mask in masks if among and not mask.isdecimal()):
                if not any(matches(name, [mask]) for name in names):
                    raise CatTestError(f"Mask columns: {mask!r} matches no column.{did_you_mean(mask, names)}")

    def _own(self, pair: _Pair) -> dict[str, Any]:
        return self._scope.overrides[pair.override] if pair.override else {}

    def _spec_of(self, test: TestDefinition) -> Spec:
        return make_spec(self._fill(dict(test.options), test.variables))

    def _test(self, pair: _Pair) -> TestDefinition:
        test = define_table(self._whole, pair.name, pair.override, self._render)
        options = self._fill(dict(test.options), test.variables)
        try:
            structure, own_options = self._compare_shapes(pair, self._spec_of(test))
        except CatTestError as error:
            structure, own_options = Structure(error=str(error)), {}
        if (path := options.get("differences_path")) and "differences_path" not in self._own(pair):
            stem, _, suffix = path.rpartition(".")
            options["differences_path"] = f"{stem}.{quote(pair.name, safe=' ')}.{suffix}"
        structure = replace(structure, loosened_by=(*self._tables_left_out(), *structure.loosened_by))
        return replace(test, options=options | own_options, variables=(), table=pair.name, structure=structure)

    def _tables_left_out(self) -> Iterator[str]:
        if "*" not in self._scope.tables:
            yield f"Only the tables: {', '.join(self._scope.tables)}"
        if self._scope.except_:
            yield f"Except the tables: {', '.join(self._scope.except_)}"

    def _compare_shapes(self, pair: _Pair, spec: Spec) -> tuple[Structure, dict[str, Any]]:
        if pair.error:
            raise CatTestError(pair.error)
        if pair.first is None or pair.second is None:
            has, lacks = ("first", self._second) if pair.first else ("second", self._first)
            wanted = self._own(pair).get("second_table") or pair.first or pair.second
            fault = f"The table is only on the {has} side. The schema {lacks.name!r} of the other has no {wanted!r}."
            return Structure((fault,)), {}
        # What is left out or masked for all tables stays so in one that names more.
        both = {name: (*getattr(self._spec, name), *getattr(spec, name)) for name in ("ignore_columns", "mask_columns")}
        shapes = self._first.shape(pair.first), self._second.shape(pair.second)
        test = TableTest(*shapes, spec.model_copy(update=both), self._own(pair))
        structure = test.structure
        return structure, test.options if structure.is_comparable else {}
