"""Read a reconciliation, with the overrides for its single tables."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from cat_airflow.loaders import keys
from cat_airflow.loaders.draft import Draft
from cat_airflow.loaders.entries import contradictions
from cat_airflow.loaders.layers import TEN_ROWS_SHOWN, Layer
from cat_airflow.loaders.properties import Properties
from cat_airflow.spec.all_options import DECLARED, inherited_by, names_on
from cat_airflow.spec.options import Block, InvalidOptionsError, Mistake

_INHERITED = inherited_by(Block.RECONCILIATION)


def read_reconciliation(own: Layer, defaults: Sequence[Layer], suite_file: Path) -> Draft:
    """Return the draft, or raise ``InvalidOptionsError``. An override's mistakes are under ``overrides``."""
    mistakes = list(_not_taken(Block.RECONCILIATION, own.values))
    layers = [TEN_ROWS_SHOWN, *(layer.only(_INHERITED) for layer in defaults)]
    layers.append(own.without("overrides", *(mistake.option for mistake in mistakes)))
    try:
        whole = _read_rules(Block.RECONCILIATION, Properties(layers, suite_file))
    except InvalidOptionsError as error:
        raise InvalidOptionsError([*mistakes, *error.mistakes]) from None
    blocks = own.values.get("overrides") or {}
    if not (isinstance(blocks, Mapping) and all(isinstance(block, Mapping) for block in blocks.values())):
        raise InvalidOptionsError([*mistakes, Mistake("overrides", "must map each table's name to its keys.")])
    overrides = {}
    for table, block in blocks.items():
        try:
            overrides[str(table)] = _read_override(block, whole.properties)
        except ValueError as error:
            mistakes.append(Mistake("overrides", f"{table}: {error}"))
    if mistakes:
        raise InvalidOptionsError(mistakes)
    return replace(whole, overrides=overrides)


def _read_rules(block: Block, properties: Properties) -> Draft:
    """Read how one table is compared, or how all are that have no override."""
    profile, values = properties.profile, properties.values
    if profile.first_is_key and "key" not in values:
        properties.merged.set("key", "1", "key", is_default=False)
    mistakes = [*properties.mistakes, *contradictions.mistakes_in(block, values, properties.later)]
    if profile.partitions > 1:  # The key may come from the catalog.
        mistakes += contradictions.against_partitions(values, needs_key=False)
    if mistakes:
        raise InvalidOptionsError(properties.merged.as_given(mistakes))
    return Draft(block, properties, profile)


def _read_override(block: Mapping[str, Any], whole: Properties) -> Draft:
    """Read one table's keys. Raises ``ValueError``."""
    values, _, wrong = keys.OVERRIDE.read(block)
    if wrong:
        raise ValueError(" ".join(text for _, text in wrong))
    try:
        if mistakes := list(_not_taken(Block.OVERRIDE, values)):
            raise InvalidOptionsError(mistakes)
        layers = [*whole.layers, replace(whole.layers[-1], values=values)]
        return _read_rules(Block.OVERRIDE, Properties(layers, whole.suite_file))
    except InvalidOptionsError as error:
        raise ValueError(keys.OVERRIDE.describe(error.mistakes)) from None


def _not_taken(block: Block, values: Mapping[str, Any]) -> Iterator[Mistake]:
    """Yield a mistake for each option of a test of queries that the block does not take."""
    for name in names_on(Block.TEST):
        if name not in values or block in DECLARED[name].on:
            continue
        if Block.OVERRIDE in DECLARED[name].on:
            yield Mistake(name, "belongs to one table, under Overrides.")
        else:
            yield Mistake(name, "has no place in a reconciliation, which writes its own queries.")
