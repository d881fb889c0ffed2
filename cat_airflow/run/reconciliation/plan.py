"""A reconciliation becomes a unit for each of its tables."""

from collections.abc import Iterator, Sequence
from urllib.parse import quote

from cat_airflow.compare.columns.masks import UnmatchedMaskError, require_matches
from cat_airflow.engines.catalog import refuse_hidden_data
from cat_airflow.message.cells import fit_to_show
from cat_airflow.message.words import plural
from cat_airflow.run.query.ranges import plan_ranges
from cat_airflow.run.reconciliation.schemas import Pair, Pairs, Schema, Shape
from cat_airflow.run.reconciliation.table_pair import TablePair
from cat_airflow.run.units import Request, Unit
from cat_airflow.runtime.session import Session, error_text
from cat_airflow.spec.base_test import BaseTest
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.privacy import Privacy
from cat_airflow.spec.query_test import QueryTest
from cat_airflow.spec.reconciliation import Reconciliation, TableRules
from cat_airflow.spec.result import VIEWS_LEFT_OUT, Labels
from cat_airflow.spec.spelling import did_you_mean
from cat_airflow.spec.tables import TableName


def plan_tables(test: Reconciliation, session: Session, request: Request) -> list[Unit]:
    """Read both catalogs, and return the units of the tables that are wanted."""
    units = []
    with session.keeping_connections():
        tables = _Planner(test, session).units(request)
    for unit in tables:
        is_split = request.splits and isinstance(unit.test, QueryTest) and unit.test.partitions > 1
        units += _ranges(unit, session) if is_split else [unit]
    return units


def _ranges(unit: Unit, session: Session) -> list[Unit]:
    """A table that cannot be split is compared whole. If the table itself is at fault, that will say so."""
    try:
        return plan_ranges(unit, session)
    except Exception as error:
        reason = error_text(error, private=unit.test.privacy.hides_data)
        session.log.warning("%s", f"{unit.test.name} is not split. {reason}")
        return [unit]


class _Planner:
    """The two schemas of a reconciliation, and the tests that follow from them."""

    def __init__(self, test: Reconciliation, session: Session) -> None:
        self._test = test
        first, second = (side.source for side in test.rules.sides)
        self._first = Schema(first, test.first_schema, session)
        self._second = Schema(second, test.second_schema, session)
        self._pairs = Pairs(test, self._first, self._second)

    def units(self, request: Request) -> list[Unit]:
        pairs = [*self._pairs.taken, *self._hidden_tables()]
        mends = any(rules.repair_path for rules in (self._test.rules, *self._test.overrides.values()))
        if request.only is not None and not mends:  # A repair script may need any of the other tables.
            pairs = [pair for pair in pairs if pair.name in request.only]
        compared = [pair for pair in pairs if pair.first and pair.second]
        self._first.read([pair.first for pair in compared if pair.first])
        self._second.read([pair.second for pair in compared if pair.second])
        if request.only is None:
            self._refuse_idle_masks(compared)
        fellows: dict[TableName, QueryTest] = {}
        units = []
        for pair in pairs:
            rules = self._rules(pair)
            if not request.takes(rules.labels or Labels()):
                continue
            test = self._test_of(pair, rules)
            if isinstance(test, QueryTest) and test.repair_path:
                fellows[test.repair_table] = test
                test = test.model_copy(update={"fellows": fellows})
            if request.only is None or pair.name in request.only:
                units.append(Unit(test, pair.name))
        return units

    def _hidden_tables(self) -> Iterator[Pair]:
        """A pattern stands for every table that it fits, which an account that is shown only some cannot tell."""
        if any(set(pattern) & {"*", "?"} for pattern in self._test.tables):
            for schema in (self._first, self._second):
                if schema.omits_tables:
                    text = f"This account's grants may hide tables of the {schema.side} schema, {schema.name!r}."
                    advice = "Grant it SELECT on the whole schema, or name each table under Tables."
                    yield Pair(f"Tables of the {schema.side} side", error=f"{text} {advice}")

    def _refuse_idle_masks(self, pairs: Sequence[Pair]) -> None:
        """A mask need not match in each table. One that matches in none is a slip that would show its column."""
        scopes = [(self._test.privacy, pairs)] if pairs else []
        for pair in pairs:
            if own := self._rules(pair).own.get("mask_columns"):
                scopes.append((Privacy(mask_columns=own), [pair]))
        for privacy, among in scopes:
            shapes = [shape for pair in among for shape in self._shapes(pair)]
            names = {name for shape in shapes for name in shape.columns}
            try:
                require_matches(privacy, names, max(len(shape.columns) for shape in shapes))
            except UnmatchedMaskError as error:
                (mask,) = error.args
                raise CatTestError(f"Mask columns: {mask!r} matches no column.{did_you_mean(mask, names)}") from None

    def _shapes(self, pair: Pair) -> tuple[Shape, Shape]:
        return self._first.shape(pair.first or ""), self._second.shape(pair.second or "")

    def _rules(self, pair: Pair) -> TableRules:
        """Return the rules for a pair, under its own name and with its own files."""
        rules = self._test.overrides[pair.override] if pair.override else self._test.rules
        assert rules.labels
        name = rules.labels.name if "name" in rules.own else pair.name
        schemas = (self._first.name, self._second.name)
        sources = tuple(
            f"{source} ({schema})" for source, schema in zip(rules.provenance.sources, schemas, strict=True)
        )
        tables = []
        for side, schema, table in zip(rules.sides, schemas, (pair.first, pair.second), strict=True):
            if table:
                tables.append((side.source.conn_id, (schema, table)))
        left_out = tuple(self._tables_left_out())
        own = {
            "name": f"{self._test.name} / {name}",
            "labels": rules.labels.model_copy(update={"name": name, "suite": self._test.name, "test_case": ""}),
            "provenance": rules.provenance._replace(sources=sources, loosened_by=left_out, tables=tuple(tables)),
        }
        return rules.with_file_names(quote(pair.name, safe=" "), unless=rules.own).model_copy(update=own)

    def _tables_left_out(self) -> Iterator[str]:
        if "*" not in self._test.tables:
            yield f"Only the tables: {', '.join(self._test.tables)}"
        if self._test.except_:
            yield f"Except the tables: {', '.join(self._test.except_)}"
        if self._pairs.views_left_out:
            yield f"{VIEWS_LEFT_OUT}{plural(self._pairs.views_left_out, 'plain view')} of {self._test.name}"

    def _test_of(self, pair: Pair, rules: TableRules) -> BaseTest:
        if pair.error:
            return rules.settled(fit_to_show(pair.error))
        if pair.first is None or pair.second is None:
            has, lacks = ("first", self._second) if pair.first else ("second", self._first)
            wanted = rules.second_table or pair.first or pair.second
            fault = f"The table is only on the {has} side. The schema {lacks.name!r} of the other has no {wanted!r}."
            return rules.settled(faults=[fault])
        places = [(side.source.conn_id, side.source.hook_params, side.where) for side in rules.sides]
        if places[0] == places[1] and (self._first.name, pair.first) == (self._second.name, pair.second):
            return rules.settled("It could never fail. Both sides are one table: name another connection or schema.")
        restrictions = [*self._first.restrictions[pair.first], *self._second.restrictions[pair.second]]
        try:
            refuse_hidden_data(restrictions, policy_is_intended=rules.policy_is_intended)
            return TablePair(*self._shapes(pair), rules).test()
        except CatTestError as error:
            return rules.settled(error_text(error))
