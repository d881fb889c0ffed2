"""A unit test of dbt becomes a test of its model's compiled SQL, with ``Given`` and ``Expected rows``."""

import re
from functools import cached_property
from typing import Any

from cat_airflow.loaders.formats.dbt.compiled_sql import Distrust, without_comments
from cat_airflow.loaders.formats.dbt.keys import Keys
from cat_airflow.loaders.formats.dbt.manifest import Manifest, Node, config_of, is_a_table, title
from cat_airflow.loaders.formats.translation import Entry, filled
from cat_airflow.spec.fixtures import MOST_ROWS

_AS_IN_DBT = {"Round expected rows": True, "Unit test": True, "Log number of errors": True}
_IS_INCREMENTAL = "is_incremental"
#: What a model has only in an incremental run or, with not, only in any other
_INCREMENTAL_BLOCK = re.compile(r"\{%-?\s*if\s+(not\s+)?is_incremental\(\)\s*-?%\}((?:(?!\{%).)*)", re.DOTALL)


class CannotRunError(Exception):
    """Only dbt can run a unit test. The text says why."""


class UnitTests:
    """Translates the unit tests of one manifest."""

    def __init__(self, manifest: Manifest, distrust: Distrust) -> None:
        self._manifest, self._distrust = manifest, distrust
        self._macros = {macro.get("unique_id"): macro for macro in manifest.macros}

    @cached_property
    def _keys(self) -> Keys:
        return Keys(self._manifest)

    def entry(self, unit_test: Node, model: Node | None) -> Entry:
        """Return the test, whose text has yet to go through ``as_data``. Raises ``CannotRunError``."""
        if not model or model.get("language", "sql") != "sql":
            raise CannotRunError("Its model is not written in SQL.")
        if config_of(model).get("sql_header") or config_of(unit_test).get("sql_header"):
            raise CannotRunError("It needs a sql_header, which only dbt runs.")
        if reason := self._distrust.of_the_compiling(model, "its model"):
            raise CannotRunError(reason)
        self._require_overrides_applied(unit_test.get("overrides") or {}, model)

        parents = {parent["unique_id"] for parent in self._manifest.parents(model)}
        inputs = [(self._input(each["input"], model), _rows(each)) for each in unit_test["given"]]
        sql = _with_ephemeral_inputs(model, inputs, parents)
        given = {}
        for node, rows in inputs:
            # dbt asks for each table that a model depends on, even if its SQL does not read it.
            is_idle = node["unique_id"] in (*parents, model["unique_id"]) and not _is_named(node, sql)
            if is_a_table(node) and not is_idle:
                given[self._manifest.table_of(node)] = rows
        expected = _rows(unit_test["expect"])
        entry = filled({"Query": sql, "Given": given or None, "Key": self._key(model, expected)})
        return entry | {"Expected rows": expected} | _AS_IN_DBT

    def _input(self, written: str, model: Node) -> Node:
        node = model if written.strip() == "this" else self._manifest.referenced(model, written)
        if not (node and (is_a_table(node) or config_of(node).get("materialized") == "ephemeral")):
            raise CannotRunError(f"Its input {written} is no table of the project.")
        return node

    def _key(self, model: Node, expected: Any) -> list[str]:
        names = {name.casefold() for name in expected[0]} if expected and isinstance(expected, list) else set()
        return next((key for key in self._keys.of(model) if {name.casefold() for name in key} < names), [])

    def _require_overrides_applied(self, overrides: Node, model: Node) -> None:
        """The only one that compiled SQL can bear out is that of ``is_incremental``."""
        names = [name for some in overrides.values() for name in some or () if name != _IS_INCREMENTAL]
        if names:
            raise CannotRunError(f"It overrides {', '.join(names)}, which only dbt can apply.")
        wanted = bool((overrides.get("macros") or {}).get(_IS_INCREMENTAL))
        if self._calls_is_incremental(model, set()) and self._was_compiled_incrementally(model) is not wanted:
            how = "where the model's table exists" if wanted else "with --full-refresh"
            raise CannotRunError(
                f"It needs is_incremental() to be {str(wanted).lower()}, and the model's compiled SQL does not show "
                f"that it was. Run dbt compile {how}."
            )

    def _calls_is_incremental(self, node: Node, seen: set[str]) -> bool:
        if _IS_INCREMENTAL in (node.get("raw_code") or node.get("macro_sql") or ""):
            return True
        called = set((node.get("depends_on") or {}).get("macros") or ()) - seen
        seen |= called
        return any(self._calls_is_incremental(self._macros.get(macro, {}), seen) for macro in called)

    def _was_compiled_incrementally(self, model: Node) -> bool | None:
        """Look for the text of its incremental blocks in its SQL. ``None``: that does not tell."""
        if config_of(model).get("materialized") != "incremental":
            return False
        source, compiled = model["raw_code"], model["compiled_code"].split()
        blocks = _INCREMENTAL_BLOCK.findall(source)
        rest, likely = _INCREMENTAL_BLOCK.sub("", source), set[bool]()
        for negation, block in blocks:
            # Of a block with other Jinja, the text before that must do.
            text = " ".join((self._manifest.rendered(model, block) or re.split(r"\{[{#]", block)[0]).split())
            is_telling = len(text) > len("where ") and text not in " ".join(rest.split())
            if is_telling and text in " ".join(compiled):
                return not negation
            if is_telling:  # A condition around the block could also have left it out.
                likely.add(bool(negation))
        return likely.pop() if len(likely) == 1 else None


def _rows(fixture: Node) -> Any:
    """dbt has put the rows of CSV, of fixture files and of seeds into the manifest."""
    rows = fixture["rows"]
    if fixture.get("format") == "sql" and isinstance(rows, str):
        if re.search(r"\{[{%]", rows):
            raise CannotRunError("One of its fixtures has Jinja, which only dbt can fill in.")
        return f"{rows.strip().removesuffix(';')}\n"
    if not isinstance(rows, list):
        raise CannotRunError("The manifest lacks the rows of one of its fixtures.")
    if len(rows) > MOST_ROWS:
        raise CannotRunError(f"One of its fixtures has more rows than the limit of {MOST_ROWS:,}.")
    return rows


def _is_named(node: Node, sql: str) -> bool:
    return is_a_table(node) and node["relation_name"] in without_comments(sql)


def _with_ephemeral_inputs(model: Node, inputs: list[tuple[Node, Any]], parents: set[str]) -> str:
    """Return a model's SQL with the given rows in each expression that dbt has put before it for an ephemeral model."""
    sql, given = (
        model["compiled_code"].strip().removesuffix(";"),
        {node["unique_id"]: (node, rows) for node, rows in inputs},
    )
    for expression in model.get("extra_ctes") or ():
        node, rows = given.get(expression["id"], ({}, "select 1 as unused\n"))
        if not node and expression["id"] in parents:
            continue
        if not isinstance(rows, str):
            raise CannotRunError(f"Its input {title(node)} is ephemeral, so its rows must be given as SQL.")
        if sql.count(text := expression["sql"].strip()) != 1:
            raise CannotRunError("Its model's SQL does not have an ephemeral model as the manifest lists it.")
        sql = sql.replace(text, f"{text.partition('(')[0]}({rows})")
    return str(sql)
