"""For the JSON Schema of project files: the keys that only tables and their checks have."""

from collections.abc import Callable
from inspect import getdoc
from typing import Any

from cat_airflow.checks import KINDS
from cat_airflow.checks.base.check import Check
from cat_airflow.checks.base.forms import Schema, Settings
from cat_airflow.loaders.keys import Keys
from cat_airflow.spec.option_types import RowLevelSecurity

_VALUE = {"type": ["string", "number", "boolean", "null"]}
_TEMPLATE = {"type": "string", "pattern": r"%.+%|\{[{%]"}


def _fields(kind: type[Check]) -> dict[str, Schema]:
    """Return pydantic's schema of each field, widened to take a template."""
    fields = {}
    for name, field in kind.model_json_schema(by_alias=False)["properties"].items():
        form = {key: field[key] for key in field.keys() - {"title", "description", "default"}}
        fields[name] = {"description": field.get("description", ""), "anyOf": [form, _TEMPLATE]}
    return fields


#: The keys that ``Defaults`` has for tables.
DEFAULTS = {
    **_fields(Check),
    "row_level_security": {
        "description": "Says that only the rows which the account's policy lets through are to be tested.",
        "enum": [*RowLevelSecurity],
    },
}
_WHERE = {"description": "A condition in SQL. Only the rows that meet it are checked.", **_VALUE}
_REMARK = {"description": "A sentence that ends the first line of the check's result.", **_VALUE}
TABLE = {
    **DEFAULTS,
    "table": {"description": "Its name, such as orders or sales.orders, or a pattern such as sales.*.", **_VALUE},
    "except_": {"description": "With a pattern: tables to leave out.", "type": ["string", "array"]},
    "rejects_path": {"description": "A Parquet file for each row that breaks a check.", "type": "string"},
    "not_checked": {"description": "Rules in prose. Summaries and reports list them.", "type": "array"},
    "exact_names": {"description": "Names of tables and columns count as quoted.", "type": "boolean"},
    "where": _WHERE,
    "checks": {"description": "Each is a test.", "type": "array", "items": {"$ref": "#/definitions/check"}},
}


def check_keys() -> dict[str, Schema]:
    """Return the schema of each kind of check, and of the keys beside one."""
    keys: dict[str, Schema] = {"where": _WHERE, "remark": _REMARK, **_fields(Check)}
    for name, kind in KINDS.items():
        fields = _fields(kind)
        options = {option: fields[option] for option in kind.options}
        value = kind.form.schema(fields)
        if isinstance(kind.form, Settings):
            value = {"anyOf": [{"$ref": f"#/definitions/{name}"}]}
        elif options:
            _admit_options(value, kind, options)
        keys |= options
        keys[name] = {**value, "description": getdoc(kind)}
    return keys


def settings_blocks(block: Callable[..., Schema]) -> dict[str, Schema]:
    """Return a definition for each check whose value is a mapping of settings. ``block`` adds the other spellings."""
    blocks = {}
    for name, kind in KINDS.items():
        if isinstance(kind.form, Settings):
            known = Keys({field: [key] for field, key in kind.spellings().items()})
            blocks[name] = block(name, known, **_fields(kind))
    return blocks


def _admit_options(value: dict[str, Any], kind: type[Check], options: dict[str, Schema]) -> None:
    """Let a check's options stand among its columns too."""
    for form in value.get("anyOf", ()):
        _admit_options(form, kind, options)
    if "additionalProperties" in value:
        value["additionalProperties"] = {"anyOf": [value["additionalProperties"], _TEMPLATE]}
        either = {name: {"anyOf": [option, value["additionalProperties"]]} for name, option in options.items()}
        value["properties"] = either | {kind.spellings()[name]: option for name, option in either.items()}
