"""The draft of a reconciliation."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from pydantic import Field

from cat_airflow.checks.base.check import HANDED_DOWN
from cat_airflow.loaders import contradictions, keys
from cat_airflow.loaders.draft import Draft
from cat_airflow.loaders.layers import TEN_ROWS_SHOWN, Layer
from cat_airflow.loaders.option_names import FILES, QUERIES, Sets
from cat_airflow.loaders.properties import Properties, Surroundings
from cat_airflow.loaders.selection import Selection
from cat_airflow.spec.base_test import Provenance
from cat_airflow.spec.expectations import Expectation
from cat_airflow.spec.option_types import RowLevelSecurityOption, read_columns
from cat_airflow.spec.options import SIDES, InvalidOptionsError, Mistake, Text
from cat_airflow.spec.policy import Policy
from cat_airflow.spec.privacy import Privacy
from cat_airflow.spec.query_test import Comparison
from cat_airflow.spec.reconciliation import Reconciliation, Scope, Side, TableRules

#: What the catalogs decide, or what makes no sense for a whole table.
NOT_TAKEN = (*QUERIES, *FILES, "expectation", "expected_row_count", "match_columns", "metadata", "wait", "repair_table")
#: A default of these is meant for tests that know their table.
OF_ONE_TABLE = ("key", "first_is_key", "rename_columns", "partitions")


class TableOptions(Sets, Comparison, Policy, Privacy):
    """The options that a reconciliation, or one of its overrides, gives a table."""

    first_where: Text | None = Field(None, description="A SQL condition: only these rows are compared.")
    second_where: Text | None = Field(None, description="The same, for the second side.")
    second_table: Text | None = Field(None, description="The table's name on the second side.")
    row_level_security: RowLevelSecurityOption = None


@dataclass(frozen=True, eq=False)
class RulesDraft(Draft):
    """The draft of how a reconciliation compares one table, or all that have no override."""

    @classmethod
    def read(cls, properties: Properties) -> Self:
        profile, values = properties.profile, properties.values
        if profile.first_is_key and "key" not in values:
            properties.merged.set("key", "1", "key", is_default=False)
        mistakes = [*properties.mistakes, *_mistakes(values, properties.later)]
        if profile.partitions > 1:  # The key may come from the catalog.
            mistakes += contradictions.against_partitions(values, needs_key=False)
        if mistakes:
            raise InvalidOptionsError(properties.merged.as_given(mistakes))
        return cls(profile, properties)

    def rules(self, around: Surroundings, own: Mapping[str, Any], ignored: Sequence[str] = ()) -> TableRules:
        """Compile them. What is ``ignored`` in all tables stays so in one that names more."""
        rendered = self.properties.rendered(around.render)
        values = self.properties.filled(rendered)
        if mistakes := _mistakes(values, set()):
            raise InvalidOptionsError(mistakes)
        options = TableOptions(**values)
        sides = tuple(self._side(options, side, around) for side in SIDES)
        sources = tuple(side.source.conn_id for side in sides)
        fields = values | self.common_fields(values, rendered)
        fields |= {"partitions": self.profile.partitions, "ignore_columns": (*ignored, *options.ignore_columns)}
        return TableRules(
            **fields,
            sides=sides,
            own=dict(own),
            policy_is_intended=options.row_level_security is not None,
            provenance=Provenance(str(Expectation.SETS_MATCH), sources),
            warnings=tuple(contradictions.idle_threshold(options)),
        )

    def _side(self, options: TableOptions, side: str, around: Surroundings) -> Side:
        source, where = options.side(side), getattr(options, f"{side}_where")
        if where is None:
            return Side(source, None)
        sql = self.sql(where, source, around)
        return Side(source._replace(parameters=sql.filled_parameters(source.parameters)), sql.filled())


@dataclass(frozen=True, eq=False)
class ReconciliationDraft(RulesDraft):
    """A reconciliation as it is written."""

    #: By the table's name
    overrides: Mapping[str, RulesDraft] = field(default_factory=dict, repr=False)

    @classmethod
    def of(cls, own: Layer, defaults: Sequence[Layer], suite_file: Path, line: int = 0) -> Self:
        """Make the draft, or raise ``InvalidOptionsError``. An override's mistakes are under ``overrides``."""
        mistakes = list(_not_taken(own.values))
        if "partitions" in own.values:
            mistakes.append(Mistake("partitions", "belongs to one table, under Overrides."))
        layers = [TEN_ROWS_SHOWN, *(layer.without(*NOT_TAKEN, *OF_ONE_TABLE, *HANDED_DOWN) for layer in defaults)]
        layers.append(own.without(*NOT_TAKEN, "partitions", "overrides"))
        properties = Properties(layers, suite_file)
        mistakes += Scope.mistakes_in(properties.values, properties.later)
        overrides = {}
        try:
            whole = RulesDraft.read(properties)
        except InvalidOptionsError as error:
            raise InvalidOptionsError([*mistakes, *error.mistakes]) from None
        blocks = own.values.get("overrides") or {}
        if not (isinstance(blocks, Mapping) and all(isinstance(block, Mapping) for block in blocks.values())):
            raise InvalidOptionsError([*mistakes, Mistake("overrides", "must map each table's name to its keys.")])
        for table, block in blocks.items():
            try:
                overrides[str(table)] = _override(block, properties)
            except ValueError as error:
                mistakes.append(Mistake("overrides", f"{table}: {error}"))
        if mistakes:
            raise InvalidOptionsError(mistakes)
        return cls(whole.profile, properties, line, overrides)

    @property
    def has_open_labels(self) -> bool:
        return True

    def narrowed(self, selection: Selection) -> Self | None:
        """The catalogs have yet to give the tables' names, so those are given the benefit of the doubt."""
        drafts: list[Draft] = [self, *self.overrides.values()]
        for draft in drafts:
            if selection.takes(draft.profile.labels, any_name=True):
                return self
        return None

    def build(self, around: Surroundings) -> Reconciliation:
        rules, overrides = self.rules(around, {}), {}
        for table, draft in self.overrides.items():
            own = draft.properties.layers[-1].values
            own = {name: draft.properties.values.get(name) for name in own}
            if "mask_columns" in own:
                all_masks = read_columns(own["mask_columns"])
                own["mask_columns"] = [mask for mask in all_masks if mask not in rules.privacy.mask_columns]
            overrides[table] = draft.rules(around, own, rules.ignore_columns)
        rendered = self.properties.rendered(around.render)
        values = self.properties.filled(rendered)
        return Reconciliation(**values | self.common_fields(values, rendered), rules=rules, overrides=overrides)


def _override(block: Mapping[str, Any], whole: Properties) -> RulesDraft:
    """Read one table's keys. Raises ``ValueError``."""
    values, _, wrong = keys.OVERRIDE.read(block)
    if wrong:
        raise ValueError(" ".join(text for _, text in wrong))
    try:
        if mistakes := list(_not_taken(values)):
            raise InvalidOptionsError(mistakes)
        return RulesDraft.read(Properties([*whole.layers, replace(whole.layers[-1], values=values)], whole.suite_file))
    except InvalidOptionsError as error:
        raise ValueError(keys.OVERRIDE.describe(error.mistakes)) from None


def _not_taken(values: Mapping[str, Any]) -> Iterator[Mistake]:
    for name in NOT_TAKEN:
        if name in values:
            yield Mistake(name, "has no place in a reconciliation, which writes its own queries.")


def _mistakes(values: Mapping[str, Any], later: set[str]) -> list[Mistake]:
    return [
        *TableOptions.mistakes_in(values, later),
        *contradictions.missing_sources(values, {}, len(SIDES), "a reconciliation"),
        *contradictions.in_comparison(values, later),
    ]
