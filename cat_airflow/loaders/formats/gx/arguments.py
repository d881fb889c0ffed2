"""The arguments of one expectation, with its suite parameters and its row condition."""

import json
import re
from collections.abc import Mapping
from typing import Any

from cat_airflow.loaders.formats.other_tools import (
    UntranslatableError,
    all_of,
    any_of,
    as_number,
    jinja_text,
    opposite,
    refuse_other_keys,
    variable,
)
from cat_airflow.loaders.formats.translation import Entry

_PARAMETER = "$PARAMETER"
#: These change no verdict.
_IDLE = ("result_format", "catch_exceptions", "include_config", "batch_id", "meta", "notes", "description")
#: These change nothing while they are false.
_OFF = ("parse_strings_as_datetimes", "allow_cross_type_comparisons", "strict_min", "strict_max")
_OPERATORS = {"==": "Equals", "!=": "Equals", "<": "Below", "<=": "At most", ">": "Above", ">=": "At least"}
_OPERATORS |= {"IN": "In", "NOT_IN": "In"}
_QUOTED = r"""(?P<quote>["'])(?P<text>[^"']+)(?P=quote)"""
_AS_TEXT = re.compile(
    r'col\("(?P<column>[^"]+)"\)\s*(?:(?i:\.notnull\(\))|(?P<operator>[<>=!]=|[<>])\s*'
    rf"(?:(?P<number>[-+]?\d+(?:\.\d*)?(?:[eE][-+]?\d+)?)|(?P<date>date\()?{_QUOTED}(?(date)\))))"
)


class Template(str):
    """A text whose Jinja is meant as such."""


class Arguments:
    """Hands out the arguments of an expectation, and knows which nobody has asked for."""

    def __init__(self, given: Mapping[str, Any], parameters: Mapping[str, Any]) -> None:
        self._given = given
        #: The values that the suite itself has for its parameters.
        self._parameters = parameters
        self._asked = set(_IDLE)

    def refuse_the_rest(self) -> None:
        """Raise for an argument that could change the meaning, and has had no part in the translation."""
        is_set = {key: value for key, value in self._given.items() if (value if key in _OFF else value is not None)}
        refuse_other_keys(is_set, self._asked)

    def plain(self, key: str, kind: type, default: Any = ...) -> Any:
        """Return an argument that shapes the check, and so must be known before the run."""
        self._asked.add(key)
        value = self._given.get(key)
        if value is None and default is not ...:
            return default
        if not isinstance(value, kind) or _PARAMETER in (value if isinstance(value, dict) else ()):
            shape = {str: "text", list: "a list", bool: "true or false", int: "a whole number", dict: "a mapping"}[kind]
            raise UntranslatableError(f"{key} must be {shape} in the file itself.")
        return value

    def names(self, key: str) -> list[str]:
        names: list[str] = self.plain(key, list)
        if not (names and all(isinstance(name, str) for name in names)):
            raise UntranslatableError(f"{key} must be a list of texts.")
        return names

    def has(self, key: str) -> bool:
        self._asked.add(key)
        return self._given.get(key) is not None

    def is_given(self, key: str) -> bool:
        """Tell whether the file has an argument, even one that is null."""
        return key in self._given

    def is_text(self, key: str) -> bool:
        """Tell whether an argument is text that spells no number, such as a date."""
        value = self._given.get(key)
        return isinstance(value, str) and not re.fullmatch(r"[-+]?[\d.]+(e[-+]?\d+)?", value)

    def value(self, key: str) -> str:
        """Return one value as a rule takes it."""
        if expression := self._parameter(key):
            return Template(f"{{{{ {expression} }}}}")
        return text_of(self._given.get(key), key)

    def end(self, key: str) -> str:
        """Return an end of a range. A moment gets the form that every engine reads."""
        value = self.value(key)
        return value.replace("T", " ") if re.fullmatch(r"\d{4}-\d\d-\d\dT[\d:.+Z-]+", value) else value

    def number(self, key: str) -> str:
        if expression := self._parameter(key):
            return Template(as_number(expression))
        return number_of(self._given.get(key), key)

    def values(self, key: str) -> list[str] | str:
        """Return a list without its nulls. A variable of the command line holds it as JSON."""
        if expression := self._parameter(key):
            return Template(
                f"{{% set listed = {expression} %}}{{{{ listed if listed is string else listed | list | tojson }}}}"
            )
        return list(dict.fromkeys(text_of(value, key) for value in self.plain(key, list) if value is not None))

    def condition(self) -> str | None:
        """Return the range of the expectation as the ``Is`` of a check, unless both ends are open."""
        terms = []
        for end, sign in (("min", ">"), ("max", "<")):
            is_strict = self.plain(f"strict_{end}", bool, False)
            if self.has(f"{end}_value"):
                terms.append(f"{sign}{'' if is_strict else '='} {self.number(f'{end}_value')}")
        return Template(" and ".join(terms)) or None

    def _parameter(self, key: str) -> str:
        """Return Jinja's expression for an argument that is a parameter, or else nothing."""
        self._asked.add(key)
        given = self._given.get(key)
        if not (isinstance(given, dict) and _PARAMETER in given):
            return ""
        name = str(given[_PARAMETER]).strip()
        if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
            raise UntranslatableError(f"The parameter of {key} is an expression or a URN, and only a name is taken.")
        default = self._parameters.get(name, given.get(f"{_PARAMETER}.{name}"))
        if default is None:
            return variable(name)
        return variable(name, jinja_text(json.dumps(default) if isinstance(default, list) else text_of(default, name)))

    @property
    def among(self) -> Entry | None:
        """The row condition, as a rule."""
        parser = self.plain("condition_parser", str, "great_expectations")
        if not self.has("row_condition") or not (written := self._given["row_condition"]):
            return None
        if isinstance(written, dict):
            return _rule_of(written)
        found = _AS_TEXT.fullmatch(str(written).strip())
        if not (found and parser.startswith("great_expectations")):
            raise UntranslatableError('Its row_condition is for pandas or Spark, or is not like col("total") > 0.')
        if not found["operator"]:
            return {"Column": found["column"], "Is null": False}
        return _comparison(found["column"], found["operator"], found["number"] or found["text"])


def text_of(value: Any, key: str) -> str:
    if not isinstance(value, str | int | float):
        raise UntranslatableError(f"{key} must have plain values.")
    if isinstance(value, bool):
        return str(value).lower()
    return value if isinstance(value, str) else repr(value).removesuffix(".0")


def number_of(value: Any, key: str) -> str:
    try:
        return repr(value if type(value) is int else float(value)).removesuffix(".0")
    except (TypeError, ValueError):
        raise UntranslatableError(f"{key} must be a number.") from None


def _comparison(column: str, operator: str, value: Any) -> Entry | None:
    rule = {"Column": column, _OPERATORS[operator]: value}
    return opposite(rule) if operator in ("!=", "NOT_IN") else rule


def _rule_of(condition: Any) -> Entry | None:
    match condition:
        case {"type": "and" | "or" as kind, "conditions": [_, *_] as parts, **others} if not others:
            return (all_of if kind == "and" else any_of)(*map(_rule_of, parts))
        case {"type": "nullity", "column": {"name": str(name)}, "is_null": bool(is_null), **others} if not others:
            return {"Column": name, "Is null": is_null}
        case {"column": {"name": str(name)}, "operator": str(operator), **others} if operator in _OPERATORS:
            match others:
                case {"type": "column_comparison", "other_column": {"name": str(other)}} if len(others) == 2:
                    return _comparison(name, operator, {"Column": other})
                case {"type": "comparison", "parameter": list(values)} if len(others) == 2:
                    return _comparison(name, operator, [text_of(value, "row_condition") for value in values])
                case {"type": "comparison", "parameter": value} if len(others) == 2:
                    return _comparison(name, operator, text_of(value, "row_condition"))
    raise UntranslatableError("Its row_condition is for pandas or Spark, or is of a kind that is not known.")
