"""Hold a contract to the standard's own schema, which is that of its newest version."""

import json
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any, NamedTuple

from cat_airflow.spec.spelling import did_you_mean

OPERATORS = {
    "mustBe": "= {0}",
    "mustNotBe": "!= {0}",
    "mustBeGreaterThan": "> {0}",
    "mustBeGreaterOrEqualTo": ">= {0}",
    "mustBeLessThan": "< {0}",
    "mustBeLessOrEqualTo": "<= {0}",
    # The standard calls this the same as mustBeGreaterThan with mustBeLessThan.
    "mustBeBetween": "> {0} and < {1}",
    "mustNotBeBetween": "<= {0} or >= {1}",
}
#: The keys under which a property describes what it holds.
NESTED = ("properties", "items", "map")
_UNKNOWN_KEYS = ("additionalProperties", "unevaluatedProperties")
_VERSIONS = ("v3.0.", "v3.1.", "v3.2.")
_METRICS = ("nullValues", "missingValues", "invalidValues", "duplicateValues", "rowCount")
#: What version 3.0 calls them.
_OLD_METRICS = {"duplicateCount": "duplicateValues", "validValues": "invalidValues", "nullCheck": "nullValues"}
_LONGEST_COMPLAINT = 200

#: The keys and positions that lead to a part of a contract.
Place = Sequence[str | int]


class Flaw(NamedTuple):
    place: Place
    text: str
    #: True for a key that is none of the standard's and no slip away from one, which version 3.0 allows.
    is_allowed: bool = False


def flaws_of(contract: Any) -> Iterator[Flaw]:
    """Bring a contract to the newest version, and yield what is wrong with it."""
    if not isinstance(contract, dict):
        yield Flaw((), "A contract is a mapping, with the keys apiVersion and schema.")
        return
    version = str(contract.get("apiVersion"))
    if not version.startswith(_VERSIONS):
        yield Flaw(["apiVersion"], f"apiVersion {version} is not known. Known are v3.0 to v3.2.")
        return
    # Only a server's names are used, so the rest of it may be as its own tool wants.
    servers = contract.get("servers", [])
    if not (isinstance(servers, list) and all(isinstance(each, dict) and each.get("server") for each in servers)):
        yield Flaw(["servers"], "servers must be a list, in which each has its name under server.")
    flaws = list(_against_schema(_shallow({**contract, "servers": []}), (), ""))
    # One element at a time, since the schema takes many times as long for each level of nesting.
    for place, element in _elements(contract.get("schema"), ("schema",)):
        _upgrade(element)
        kind = "SchemaProperty" if isinstance(place[-1], int) else "SchemaItemProperty"
        flaws += _against_schema(_shallow(element), place, "SchemaObject" if len(place) == 2 else kind)
    for flaw in flaws:
        yield flaw._replace(is_allowed=flaw.is_allowed and version.startswith("v3.0"))


def _shallow(element: dict[str, Any]) -> dict[str, Any]:
    """Take out the elements that this one holds. Whatever else stands in their place stays, to be complained of."""
    shallow = dict(element)
    for key in ("schema", "properties"):
        if isinstance(element.get(key), list):
            shallow[key] = [each for each in element[key] if not isinstance(each, dict)]
    if isinstance(element.get("items"), dict):
        shallow["items"] = {}
    if isinstance(element.get("map"), dict):
        shallow["map"] = {side: {} if isinstance(each, dict) else each for side, each in element["map"].items()}
    if isinstance(element.get("quality"), list):
        shallow["quality"] = list(map(_with_one_operator, element["quality"]))
    return shallow


def _against_schema(part: dict[str, Any], place: Place, definition: str) -> Iterator[Flaw]:
    errors = [cause for error in _validator(definition).iter_errors(part) for cause in _causes(error)]
    for error in errors:
        where = [*place, *error.instance_path]
        if error.kind.name not in _UNKNOWN_KEYS:
            yield Flaw(where, _explained(error))
            continue
        for key in error.kind.unexpected:
            if key not in _keys() or not any(_excuses(other, error, key) for other in errors):
                yield _unknown_key(where, key)


def _causes(error: Any) -> list[Any]:
    """Return the errors that explain one. Where a part may have several forms, they are those of the form it has."""
    forms = error.kind.context if error.kind.name in ("oneOf", "anyOf") else []
    fitting = [form for form in forms if form and all(each.instance_path != error.instance_path for each in form)]
    return [cause for each in fitting[0] for cause in _causes(each)] if len(fitting) == 1 else [error]


def _excuses(other: Any, error: Any, key: str) -> bool:
    """Tell whether a key of the standard's only counts as unknown because something at or below it is wrong."""
    place, around = other.instance_path, error.instance_path
    if place[: len(around)] != around:
        return False
    return len(place) > len(around) or other.kind.name not in _UNKNOWN_KEYS or key not in other.kind.unexpected


def _unknown_key(place: Place, key: str) -> Flaw:
    advice, is_a_slip = _nearest_key(key)
    return Flaw([*place, key], f"{key!r} is not a key that the standard has here.{advice}", not is_a_slip)


@lru_cache(maxsize=256)
def _nearest_key(key: str) -> tuple[str, bool]:
    """Return advice on an unknown key, and whether it is only a slip away from a known one."""
    others = _keys() - {key}
    return did_you_mean(key, others), bool(get_close_matches(key, others, cutoff=0.9))


def _explained(error: Any) -> str:
    place, value = error.instance_path, error.instance
    shown = "it" if isinstance(value, dict | list) else repr(value)
    if error.kind.name == "oneOf" and "quality" in place:
        return f"a rule needs an operator, with a value that suits it: {', '.join(OPERATORS)}."
    if error.kind.name == "enum":
        text = f"{shown} is not one of {', '.join(map(str, error.kind.options))}"
    elif error.kind.name == "type":
        text = f"{shown} is not of type {' or '.join(map(repr, error.kind.types))}"
    elif error.kind.name in ("oneOf", "anyOf"):
        text = f"{shown} has none of the forms that the standard allows"
    else:
        text = error.message
    label = f"{place[-1]}: " if place and isinstance(place[-1], str) else ""
    return f"{label}{text[:_LONGEST_COMPLAINT]}."


@cache
def _schema() -> Any:
    """As it is published, it holds a property without a logicalType to the rules of every type at once."""
    schema = json.loads(files("open_data_contract_standard").joinpath("schema.json").read_bytes())
    for branch in schema["$defs"]["SchemaBaseProperty"]["allOf"]:
        if "if" in branch:
            branch["if"]["required"] = ["logicalType"]
    return schema


@cache
def _validator(definition: str) -> Any:
    from jsonschema_rs import validator_for

    part = {"$schema": _schema()["$schema"], "$defs": _schema()["$defs"], "$ref": f"#/$defs/{definition}"}
    return validator_for(part if definition else _schema(), validate_formats=False)


@cache
def _keys() -> frozenset[str]:
    """Return every key that the standard has, anywhere."""
    keys: set[str] = set()
    waiting = [_schema()]
    while waiting:
        node = waiting.pop()
        if isinstance(node, dict):
            keys.update(node["properties"] if isinstance(node.get("properties"), dict) else ())
            waiting += node.values()
        elif isinstance(node, list):
            waiting += node
    return frozenset(keys)


def _elements(held: Any, place: Place) -> Iterator[tuple[Place, dict[str, Any]]]:
    """Yield each object, each property, the items of each array and both sides of each map, however deep."""
    if place[-1] == "items":
        found = [(place, held)]
    elif place[-1] == "map":
        found = [([*place, side], each) for side, each in held.items()] if isinstance(held, dict) else []
    else:
        found = [([*place, at], each) for at, each in enumerate(held)] if isinstance(held, list) else []
    for its_place, element in found:
        if isinstance(element, dict):
            yield its_place, element
            for key in NESTED:
                if key in element:
                    yield from _elements(element[key], [*its_place, key])


def _upgrade(element: dict[str, Any]) -> None:
    """In version 3.0 a metric is a ``rule``, and an end of a range is exclusive by a flag."""
    for key, implied in (("properties", "object"), ("items", "array")):
        if key in element:
            element.setdefault("logicalType", implied)
    options, rules = element.get("logicalTypeOptions"), element.get("quality")
    for end, flag in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
        if isinstance(options, dict) and isinstance(options.get(flag), bool) and options.pop(flag) and end in options:
            options[flag] = options.pop(end)
    for rule in rules if isinstance(rules, list) else ():
        if not (isinstance(rule, dict) and "rule" in rule and "metric" not in rule):
            continue
        name = str(rule.pop("rule"))
        if "validValues" in rule:
            rule["arguments"] = {"validValues": rule.pop("validValues")}
            rule |= {} if rule.keys() & OPERATORS else {"mustBe": 0}
        if _OLD_METRICS.get(name, name) in _METRICS and rule.keys() & OPERATORS:
            rule["metric"] = _OLD_METRICS.get(name, name)
        else:  # Any word could be a rule, for the tool that knew it.
            for key in (*OPERATORS, "arguments"):
                rule.pop(key, None)
            rule |= {"type": "custom", "engine": "another tool", "implementation": name, "name": rule.get("name", name)}


def _with_one_operator(rule: Any) -> Any:
    """The standard's text lets a rule have several operators, and its schema only one."""
    if not isinstance(rule, dict):
        return rule
    spare = [key for key in rule if key in OPERATORS][1:]
    return {key: value for key, value in rule.items() if key not in spare}
