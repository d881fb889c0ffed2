"""A JSON Schema of project files, for editors. ``make schema`` writes it to ``cat_airflow/suite.schema.json``."""

import json
from typing import Any

from pydantic import BaseModel

from cat_airflow.spec.option_types import Expectation, MatchColumns, Severity, ToleranceMode
from cat_airflow.spec.options import Spec
from cat_airflow.spec.reconciliation import Override, Scope
from cat_airflow.spec.spelling import squash
from cat_airflow.suite import keys
from cat_airflow.suite.definitions import NamedQuery
from cat_airflow.suite.sources import DataSource
from cat_airflow.suite.tables import schema as tables
from cat_airflow.suite.test_definition import TestProfile

_CHOICES: dict[str, list[str]] = {
    "expectation": [*Expectation, *Expectation.other_names()],
    "tolerance_mode": [*ToleranceMode],
    "match_columns": [*MatchColumns],
    "severity": [*Severity],
}
_PLACEHOLDER = {"type": "string", "pattern": "%.+%"}
#: A list of plain values under one of our root keys can only be data for the Yaml provider.
_OWN_DATA = {"type": "array", "items": {"not": {"type": "object"}}}
#: So can anything under Tables in which nothing has Checks.
_HAS_CHECKS = {"type": "object", "not": {"propertyNames": {"not": {"pattern": "^[cC][hH][eE][cC][kK][sS]?$"}}}}
_OWN_TABLES = {"not": {"anyOf": [_HAS_CHECKS, {"type": "array", "contains": _HAS_CHECKS}]}}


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
    return {**_object(known, fields | own, f"#/definitions/{name}"), "additionalProperties": False}


def _reconciliation() -> dict[str, Any]:
    block = _block("reconciliation", keys.RECONCILE, TestProfile, Spec, Scope)
    block["properties"]["Overrides"] = {"type": "object", "additionalProperties": {"$ref": "#/definitions/override"}}
    return block


def schema() -> dict[str, Any]:
    def some(name: str) -> dict[str, Any]:
        one = {"$ref": f"#/definitions/{name}"}
        return {"anyOf": [{"type": "array", "items": one}, one]}

    root = {name: some("list") for name in keys.ROOT.spellings if name.startswith("get_list")} | {
        "tests": some("test"),
        "tables": {"anyOf": [some("table"), _OWN_TABLES]},
        "reconcile": {"anyOf": [some("reconciliation"), _OWN_DATA]},
        "defaults": {"$ref": "#/definitions/defaults"},
        "data_sources": some("data_source"),
        "queries": some("query"),
        "threads": {"description": "How many tests run at once.", "anyOf": [{"type": "integer"}, _PLACEHOLDER]},
        "output": {"description": "Formats or files: json, yaml, junit, trx, xlsx, html. Or a Database."},
    }
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "cat-airflow suite",
        **_object(keys.ROOT, root, "#"),
        "definitions": {
            "test": _block("test", keys.TEST, TestProfile, Spec),
            "reconciliation": _reconciliation(),
            "table": _block("table", keys.TABLE, TestProfile, Spec, **tables.TABLE),
            "check": _block("check", keys.CHECK, TestProfile, Spec, **tables.check_keys()),
            **tables.settings_blocks(_block),
            "defaults": _block("defaults", keys.DEFAULTS, TestProfile, Spec, **tables.DEFAULTS),
            "override": _block("override", keys.OVERRIDE, TestProfile, Spec, Override),
            "data_source": _block("data_source", keys.DATA_SOURCE, DataSource),
            "query": _block("query", keys.NAMED_QUERY, NamedQuery),
            "list": _block("list", keys.LIST, DataSource, NamedQuery),
        },
    }


if __name__ == "__main__":
    print(json.dumps(schema(), indent=1, sort_keys=True))
