"""A reconciliation as it is written. Each table is then defined like any test, with its Where in place of a query."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from cat_airflow.spec.options import FILES, Mistake, explain_problem
from cat_airflow.spec.reconciliation import Override, Scope, Wheres
from cat_airflow.spec.tables import ALL_ROWS
from cat_airflow.suite.keys import OVERRIDE
from cat_airflow.suite.masks import masks_of, with_outer_masks
from cat_airflow.suite.test_definition import QUERIES, DefinitionError, TestDefinition, define

#: What the catalogs decide, or what makes no sense for a whole table.
NOT_TAKEN = (*QUERIES, *FILES, "expectation", "expected_row_count", "match_columns", "metadata", "wait")
_OF_ONE_TABLE = ("key", "first_is_key", "rename_columns", "partitions")
_BUILT_IN = {"maximum_errors_logged": 10}


def define_reconciliation(own: Mapping[str, Any], defaults: Mapping[str, Any], project_file: Path) -> TestDefinition:
    """Raises ``DefinitionError``. A mistake in an override is under the option ``overrides``."""
    mistakes = list(_not_taken(own))
    mistakes += [Mistake(name, "belongs to one table, under Overrides.") for name in ("partitions",) if name in own]
    scope = _read(Scope, own, mistakes) or Scope()
    overrides = {table: _read_override(table, block, mistakes) for table, block in scope.overrides.items()}
    scope = scope.model_copy(update={"overrides": overrides})
    properties = {name: value for name, value in own.items() if name not in (*Scope.model_fields, *NOT_TAKEN)}
    inherited = {name: value for name, value in defaults.items() if name not in (*NOT_TAKEN, *_OF_ONE_TABLE)}
    properties = with_outer_masks(properties, inherited)
    try:
        whole = define({**properties, **_as_queries(scope)}, {**_BUILT_IN, **inherited}, project_file)
    except DefinitionError as error:
        raise DefinitionError([*mistakes, *error.mistakes]) from None
    whole = replace(whole, scope=scope, spare_masks=masks_of(inherited))
    for table in overrides:
        try:
            define_table(whole, table, table)
        except DefinitionError as error:
            mistakes.append(Mistake("overrides", f"{table}: {error}"))
    if mistakes:
        raise DefinitionError(mistakes)
    return whole


def define_table(
    whole: TestDefinition, name: str, override: str | None, render: Callable[[Any], Any] = lambda value: value
) -> TestDefinition:
    """Its queries are still its two conditions."""
    assert whole.scope
    block = whole.scope.overrides[override] if override else {}
    own = {key: value for key, value in block.items() if key not in Override.model_fields}
    queries = _as_queries(whole.scope, Override(**block))
    # The key that partitions need comes from the catalog later.
    for_now = {"key": "1"} if "partitions" in own and not {"key"} & {*own, *whole.properties} else {}
    test = define({**own, **queries, **for_now}, whole.properties, whole.path, render=render)
    labels = {"name": test.profile.name if "name" in own else name, "suite": whole.title, "test_case": ""}
    options = {key: value for key, value in test.options.items() if key not in for_now}
    return replace(test, profile=test.profile.model_copy(update=labels), options=options)


def _as_queries(*levels: Wheres) -> dict[str, str]:
    """The nearest level that has a condition for a side wins."""
    queries = {"expectation": "sets match", "first_query": ALL_ROWS, "second_query": ALL_ROWS}
    for level in levels:
        for query, own in (("first_query", level.first_where), ("second_query", level.second_where)):
            queries[query] = own or level.where or queries[query]
    return queries


def _not_taken(properties: Mapping[str, Any]) -> Iterator[Mistake]:
    text = "has no place in a reconciliation, which writes its own queries."
    return (Mistake(name, text) for name in NOT_TAKEN if name in properties)


def _read(model: type[BaseModel], values: Mapping[str, Any], mistakes: list[Mistake]) -> Any:
    try:
        return model(**{name: value for name, value in values.items() if name in model.model_fields})
    except ValidationError as error:
        mistakes += map(explain_problem, error.errors())
        return None


def _read_override(table: str, block: Mapping[str, Any], mistakes: list[Mistake]) -> dict[str, Any]:
    values, _, wrong = OVERRIDE.read(block)
    own = list(_not_taken(values))
    _read(Override, values, own)
    texts = [*(text for _, text in wrong), *(f"{OVERRIDE.label(option)}: {text}" for option, text in own)]
    mistakes += [Mistake("overrides", f"{table}: {text}") for text in texts]
    return {} if texts else {name: value for name, value in values.items() if value is not None}
