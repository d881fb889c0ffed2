"""Hold a contract to the standard's own schema, which is that of its newest version."""

import json
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from functools import cache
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
    flaws = list(_against_schema({**contract, "servers": [], **_shallow(contract, "schema")}, (), ""))
    # One element at a time, since the schema takes many times as long for each level of nesting.
    for place, element in _elements(contract.get("schema"), ("schema",)):
        _upgrade(element)
        kind = "SchemaObject" if len(place) == 2 else "SchemaItemProperty" if place[-1] == "items" else "SchemaProperty"
        flaws += _against_schema(element | _shallow(element, "properties") | _without_items(element), place, kind)
    for flaw in flaws:
        yield flaw._replace(is_allowed=flaw.is_allowed and version.startswith("v3.0"))


def _shallow(element: dict[str, Any], key: str) -> dict[str, Any]:
    """Take the elements out of a list. Whatever else it holds stays, to be complained of."""
    listed = element.get(key)
    return {key: [each for each in listed if not isinstance(each, dict)]} if isinstance(listed, list) else {}


def _without_items(element: dict[str, Any]) -> dict[str, Any]:
    return {"items": {}} if isinstance(element.get("items"), dict) else {}


def _against_schema(part: dict[str, Any], place: Place, definition: str) -> Iterator[Flaw]:
    from jsonschema.exceptions import best_match

    errors = list(_validator(definition).iter_errors(_with_one_operator(part)))
    for error in errors:
        if not (error.validator == "unevaluatedProperties" and any(_lies_within(other, error) for other in errors)):
            for flaw in _explained(best_match([error])):
                yield flaw._replace(place=[*place, *flaw.place])


def _lies_within(inner: Any, outer: Any) -> bool:
    """A part that is wrong also counts as unknown to all that is around it."""
    place, around = list(inner.absolute_path), list(outer.absolute_path)
    return place[: len(around)] == around and (len(place) > len(around) or inner.validator != outer.validator)


def _explained(error: Any) -> Iterator[Flaw]:
    place, text = list(error.absolute_path), error.message
    if error.validator in ("additionalProperties", "unevaluatedProperties"):
        for key in error.instance:
            if repr(key) in text:
                others = _keys() - {key}
                complaint = f"{key!r} is not a key that the standard has here.{did_you_mean(key, others)}"
                yield Flaw([*place, key], complaint, not get_close_matches(key, others, cutoff=0.9))
        return
    if isinstance(error.instance, dict | list) and error.validator != "required":  # Its text would quote all of it.
        text = text.replace(repr(error.instance), "it")
    if error.validator == "oneOf" and "quality" in place:
        text = f"a rule needs an operator, with a value that suits it: {', '.join(OPERATORS)}"
    elif place and isinstance(place[-1], str):
        text = f"{place[-1]}: {text}"
    yield Flaw(place, f"{text[:_LONGEST_COMPLAINT]}.")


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
    from jsonschema.validators import validator_for

    whole = validator_for(_schema())(_schema())
    return whole.evolve(schema=_schema()["$defs"][definition]) if definition else whole


def _keys() -> set[str]:
    parts = [_schema(), *_schema()["$defs"].values()]
    return {*OPERATORS, *(key for part in parts for key in part.get("properties", ()))}


def _elements(held: Any, place: Place) -> Iterator[tuple[Place, dict[str, Any]]]:
    """Yield each object, each property and the items of each array, however deep."""
    if isinstance(held, list):
        found = [([*place, at], each) for at, each in enumerate(held)]
    else:
        found = [(list(place), held)] if place[-1] == "items" else []
    for its_place, element in found:
        if isinstance(element, dict):
            yield its_place, element
            for key in ("properties", "items"):
                yield from _elements(element.get(key), [*its_place, key])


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
            rule |= {"type": "text", "name": rule.get("name", name)}


def _with_one_operator(node: Any) -> Any:
    """The standard's text lets a rule have several operators, and its schema only one."""
    if isinstance(node, list):
        return list(map(_with_one_operator, node))
    if not isinstance(node, dict):
        return node
    spare = [key for key in node if key in OPERATORS][1:]
    return {key: _with_one_operator(value) for key, value in node.items() if key not in spare}
