"""The JSON Schema of suite files, for editors."""

from inspect import getdoc
from typing import Any

from pydantic import BaseModel

from cat_airflow.checks import KINDS
from cat_airflow.checks.base.check import Check
from cat_airflow.checks.base.forms import Schema, Settings
from cat_airflow.loaders import keys
from cat_airflow.loaders.sources.data_source import DataSource
from cat_airflow.loaders.suite import NamedQuery
from cat_airflow.spec.all_options import FULL_NAMES, AllOptions
from cat_airflow.spec.option_types import Expectation, MatchColumns, RowLevelSecurity, Severity, ToleranceMode
from cat_airflow.spec.profile import Profile
from cat_airflow.spec.spelling import squash

_CHOICES: dict[str, list[str]] = {
    "expectation": [*Expectation, *Expectation.other_names()],
    "tolerance_mode": [*ToleranceMode],
    "match_columns": [*MatchColumns],
    "severity": [*Severity],
    "row_level_security": [*RowLevelSecurity],
}
_PLACEHOLDER = {"type": "string", "pattern": "%.+%"}
_TEMPLATE = {"type": "string", "pattern": r"%.+%|\{[{%]"}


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
    for alias, full_name in FULL_NAMES.items():
        if full_name in fields:
            fields[alias] = fields[full_name]
    return {**_object(known, fields | own, f"#/definitions/{name}"), "additionalProperties": False}


def _fields(kind: type[Check]) -> dict[str, Schema]:
    """Return pydantic's schema of each field, widened to take a template."""
    fields = {}
    for name, field in kind.model_json_schema(by_alias=False)["properties"].items():
        form = {key: field[key] for key in field.keys() - {"title", "description", "default"}}
        fields[name] = {"description": field.get("description", ""), "anyOf": [form, _TEMPLATE]}
    return fields


def _check_keys() -> dict[str, Schema]:
    """Return the schema of each kind of check, and of the keys beside one."""
    found: dict[str, Schema] = {}
    for name, kind in KINDS.items():
        fields = _fields(kind)
        options = {option: fields[option] for option in kind.options}
        value = kind.form.schema(fields)
        if isinstance(kind.form, Settings):
            value = {"anyOf": [{"$ref": f"#/definitions/{name}"}]}
        elif options:
            _admit_options(value, kind, options)
        found |= options
        found[name] = {**value, "description": getdoc(kind)}
    return found


def _settings_blocks() -> dict[str, Schema]:
    """Return a definition for each check whose value is a mapping of settings."""
    blocks = {}
    for name, kind in KINDS.items():
        if isinstance(kind.form, Settings):
            known = keys.Keys({field: [key] for field, key in kind.spellings().items()})
            blocks[name] = _block(name, known, **_fields(kind))
    return blocks


def _admit_options(value: dict[str, Any], kind: type[Check], options: dict[str, Schema]) -> None:
    """Let a check's options stand among its columns too."""
    for form in value.get("anyOf", ()):
        _admit_options(form, kind, options)
    if "additionalProperties" in value:
        value["additionalProperties"] = {"anyOf": [value["additionalProperties"], _TEMPLATE]}
        either = {name: {"anyOf": [option, value["additionalProperties"]]} for name, option in options.items()}
        value["properties"] = either | {kind.spellings()[name]: option for name, option in either.items()}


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
    overrides = {"type": "object", "additionalProperties": {"$ref": "#/definitions/override"}}
    checks = {"description": "Each is a test.", "type": "array", "items": {"$ref": "#/definitions/check"}}
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "cat-airflow suite",
        **_object(keys.ROOT, root, "#"),
        "definitions": {
            "test": _block("test", keys.TEST, Profile, AllOptions),
            "reconciliation": _block("reconciliation", keys.RECONCILE, Profile, AllOptions, overrides=overrides),
            "table": _block("table", keys.TABLE, Profile, AllOptions, checks=checks),
            "check": _block("check", keys.CHECK, Profile, AllOptions, **_check_keys()),
            **_settings_blocks(),
            "defaults": _block("defaults", keys.DEFAULTS, Profile, AllOptions),
            "override": _block("override", keys.OVERRIDE, Profile, AllOptions),
            "data_source": _block("data_source", keys.DATA_SOURCE, DataSource),
            "query": _block("query", keys.NAMED_QUERY, NamedQuery),
            "list": _block("list", keys.LIST, DataSource, NamedQuery),
        },
    }
