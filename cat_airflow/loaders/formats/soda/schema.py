"""Soda's schema check."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from cat_airflow.loaders.formats.other_tools import UntranslatableError, refuse_other_keys
from cat_airflow.loaders.formats.translation import Entry, filled

_SHAPES = {
    "when required column missing": list,
    "when forbidden column present": list,
    "with optional columns": list,
    "when wrong column type": dict,
    "when mismatching columns": dict,
    "when wrong column index": dict,
}
_CHANGES = "when schema changes"
_OUR_RULE = "The rule is ours, not Soda's: no column may be added, dropped or retyped, and their order is free."
#: The pairs of types that Soda takes for the same.
_ALIKE = (
    {"character varying", "varchar"},
    {"character varying", "text"},
    {"double precision", "decimal"},
    {"double precision", "numeric"},
    {"timestamp without time zone", "timestamp"},
    {"timestamp with time zone", "timestamptz"},
)


def schema_checks(settings: Mapping[str, Any]) -> Iterator[tuple[str, Entry]]:
    """Yield a check for what fails and one for what warns, each with what tells it from the others."""
    for outcome in ("fail", "warn"):
        rules = settings.get(outcome) or {}
        if not isinstance(rules, dict):
            raise UntranslatableError(f"{outcome} must be a mapping, with keys such as when required column missing.")
        refuse_other_keys(rules, [*_SHAPES, _CHANGES])
        severity = {"Severity": "warn"} if outcome == "warn" else {}
        if schema := _schema(rules):
            yield outcome, {"Schema": schema | {"Exact case": True}, **severity}
        if changes := rules.get(_CHANGES):
            if changes != "any" and not {"column add", "column delete", "column type change"} <= set(map(str, changes)):
                raise UntranslatableError(
                    "Columns: unchanged watches added, dropped and retyped columns only together."
                )
            yield f"{outcome} on changes", {"Columns": "unchanged", "Remark": _OUR_RULE, **severity}


def _schema(rules: Mapping[str, Any]) -> Entry:
    for key, shape in _SHAPES.items():
        if not isinstance(rules.get(key) or shape(), shape):
            raise UntranslatableError(f"{key} must be a {'list' if shape is list else 'mapping'}.")
    required, forbidden, optional, types, exactly, places = (
        rules.get(key) or shape() for key, shape in _SHAPES.items()
    )
    if optional and not exactly:
        raise UntranslatableError("with optional columns needs when mismatching columns.")
    if not all(str(place).isdecimal() for place in places.values()):
        raise UntranslatableError("when wrong column index takes whole numbers.")
    types = exactly or types
    named = list(dict.fromkeys([*map(str, required), *types]))
    schema = {
        "Has": [name for name in named if name not in optional],
        "May have": [name for name in named if name in optional],
        "Only": bool(exactly) or None,
        "Lacks": [_forbidden(str(name)) for name in forbidden],
        "Position of": {name: int(place) + 1 for name, place in places.items()} or None,
        "Type of": {name: _alike(str(each)) for name, each in types.items() if each} or None,
    }
    return filled(schema)


def _forbidden(name: str) -> str:
    """Soda takes it for a regular expression that need only match the start of a name."""
    if re.search(r"[\\^$+?()\[\]{}|]", name):
        raise UntranslatableError(f"The forbidden column {name!r} is a regular expression.")
    return name.replace("%", "*").replace(".", "?").rstrip("*") + "*"


def _alike(type_name: str) -> list[str]:
    name = type_name.strip().lower()
    return [name, *sorted(other for pair in _ALIKE if name in pair for other in pair - {name})]
