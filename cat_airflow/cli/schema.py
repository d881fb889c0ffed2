"""A JSON Schema of suite files, for editors. ``make schema`` writes it to ``cat_airflow/suite.schema.json``."""

import json
from typing import Any

from pydantic import BaseModel

from cat_airflow.cli import check_schema as tables
from cat_airflow.loaders import keys
from cat_airflow.loaders.layers import ALIASES
from cat_airflow.loaders.option_names import QueryOptions
from cat_airflow.loaders.profile import Profile
from cat_airflow.loaders.reconciliation_draft import TableOptions
from cat_airflow.loaders.sources.data_source import DataSource
from cat_airflow.loaders.suite import NamedQuery
from cat_airflow.spec.option_types import Expectation, MatchColumns, Severity, ToleranceMode
from cat_airflow.spec.reconciliation import Scope
from cat_airflow.spec.spelling import squash

_CHOICES: dict[str, list[str]] = {
    "expectation": [*Expectation, *Expectation.other_names()],
    "tolerance_mode": [*ToleranceMode],
    "match_columns": [*MatchColumns],
    "severity": [*Severity],
}
_PLACEHOLDER = {"type": "string", "pattern": "%.+%"}


def _any_spelling(spellings: list[str]) -> str:
    """JSON Schema's patterns have no flag for letter case."""
    words = ("[ _]*".join(f"[{letter}{letter.upper()}]" for letter in squash(each)) for each in spellings)
    return f"^({'|'.join(dict.fromkeys(words))})$"


def _object(known: keys.Keys, fields: dict[str, Any], where: str) -> dict[str, Any]:
    """The documented spelling of a key is offered by editors. Every other one is accepted."""
    return {
        "type": "object",
        "properties": {known.label(name): fields[name] for name in known.spellings},
        "patternProperties": {
            _any_spelling([name, *spellings]): {"$ref": f"{where}/properties/{known.label(name).replace(' ', '%20')}"}
            for name, spellings in known.spellings.items()
        },
    }


def _block(name: str, known: keys.Keys, *models: type[BaseModel], **own: Any) -> dict[str, Any]:
    """``own`` are keys that no model describes."""
    fields = {}
    for model in models:
        for option, field in model.model_json_schema()["properties"].items():
            forms = field.get("anyOf") or [
                {key: field[key] for key in field.keys() - {"title", "description", "default"}}
            ]
            if option in _CHOICES:
                forms = [{"enum": _CHOICES[option]}, {"type": "string", "pattern": _any_spelling(_CHOICES[option])}]
            elif any(form.get("type") == "string" for form in forms):
                forms.append({"type": ["number", "boolean"]})  # The loader reads these as the text that was typed.
            fields[option] = {"description": field.get("description", ""), "anyOf": [*forms, _PLACEHOLDER]}
    for alias, full_name in {**ALIASES, "conn_id": "first_conn_id", "where": "first_where"}.items():
        if full_name in fields:
            fields[alias] = fields[full_name]
    return {**_object(known, fields | own, f"#/definitions/{name}"), "additionalProperties": False}


def _reconciliation() -> dict[str, Any]:
    block = _block("reconciliation", keys.RECONCILE, Profile, QueryOptions, TableOptions, Scope, overrides={})
    block["properties"]["Overrides"] = {"type": "object", "additionalProperties": {"$ref": "#/definitions/override"}}
    return block


def schema() -> dict[str, Any]:
    def some(name: str) -> dict[str, Any]:
        one = {"$ref": f"#/definitions/{name}"}
        return {"anyOf": [{"type": "array", "items": one}, one]}

    root = {name: some("list") for name in keys.ROOT.spellings if name.startswith("get_list")} | {
        "tests": some("test"),
        "tables": some("table"),
        "reconcile": some("reconciliation"),
        "defaults": {"$ref": "#/definitions/defaults"},
        "data_sources": some("data_source"),
        "queries": some("query"),
        "threads": {"description": "How many tests run at once.", "anyOf": [{"type": "integer"}, _PLACEHOLDER]},
        "output": {"description": "Formats or files: json, yaml, junit, trx, xlsx, html, markdown. Or a Database."},
    }
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "cat-airflow suite",
        **_object(keys.ROOT, root, "#"),
        "definitions": {
            "test": _block("test", keys.TEST, Profile, QueryOptions),
            "reconciliation": _reconciliation(),
            "table": _block("table", keys.TABLE, Profile, QueryOptions, **tables.TABLE),
            "check": _block("check", keys.CHECK, Profile, QueryOptions, **tables.check_keys()),
            **tables.settings_blocks(_block),
            "defaults": _block("defaults", keys.DEFAULTS, Profile, QueryOptions, **tables.DEFAULTS),
            "override": _block("override", keys.OVERRIDE, Profile, QueryOptions, TableOptions),
            "data_source": _block("data_source", keys.DATA_SOURCE, DataSource),
            "query": _block("query", keys.NAMED_QUERY, NamedQuery),
            "list": _block("list", keys.LIST, DataSource, NamedQuery),
        },
    }


if __name__ == "__main__":
    print(json.dumps(schema(), indent=1, sort_keys=True))
