"""What the loaders of Soda and Great Expectations share: variables, rules, and checks that cannot be translated."""

from collections.abc import Iterable, Mapping
from typing import Any

from cat_airflow.checks import KINDS
from cat_airflow.loaders import keys
from cat_airflow.loaders.formats.translation import Entry, as_data, stand_in
from cat_airflow.loaders.written_check import split

#: Another tool's test keeps that tool's verdict on a table with no rows.
DEFAULTS = {"Maximum errors logged": 10, "Minimum rows": 0}
_TAG = "untranslated"
_LEAVE_OUT = f"To leave it out, remove it from the file, or name the tag {_TAG} in exclude_tags (--exclude-tags)."


class UntranslatableError(ValueError):
    """No check of ours is known to mean the same as another tool's. The text says why."""


def not_run(reason: str, *, could_fail: bool) -> Entry:
    """Return the check for one that cannot be translated, under the tag that leaves it out."""
    return {**as_data(stand_in(reason, _LEAVE_OUT, could_fail=could_fail)), "Tags": [_TAG]}


def require_valid(check: Entry) -> None:
    """Raise for a check that a suite could not hold, so that it spoils none of the others."""
    values = keys.CHECK.read(check)[0]
    (kind,) = values.keys() & KINDS.keys()
    try:
        for part in split(
            kind, values[kind], {name: values[name] for name in KINDS[kind].options if name in values}, ""
        ):
            part.read()
    except ValueError as error:
        raise UntranslatableError(f"It makes no valid {KINDS[kind].key} check: {error}") from None


def refuse_other_keys(given: Mapping[str, Any], known: Iterable[str]) -> None:
    if others := sorted(given.keys() - set(known)):
        raise UntranslatableError(f"It is not known what {', '.join(map(repr, others))} would mean here.")


def variable(name: str, default: str = "") -> str:
    """Return Jinja's expression for a DAG's param, or else a variable, of this name. ``default`` is one too."""
    return f"(params | default(dict())).get('{name}', {f'{name} | default({default})' if default else name})"


def as_number(expression: str) -> str:
    """Return a template for a number. Any other text would change the condition that it stands in."""
    return f"{{{{ {expression} | float('no number') }}}}"


def jinja_text(text: str) -> str:
    """Write a text as a literal of Jinja, with nothing in it that looks like a placeholder or a template's end."""
    return ascii(text).replace("%", r"\x25").replace("{", r"\x7b").replace("}", r"\x7d")


def all_of(*rules: Entry | None) -> Entry | None:
    """Join the rules that are given."""
    given = [rule for rule in rules if rule]
    return {"All": given} if len(given) > 1 else next(iter(given), None)


def any_of(*rules: Entry | None) -> Entry | None:
    given = [rule for rule in rules if rule]
    return {"Any": given} if len(given) > 1 else next(iter(given), None)


def opposite(rule: Entry | None) -> Entry | None:
    if not rule:
        return None
    if rule.keys() == {"Column", "Is null"}:
        return rule | {"Is null": not rule["Is null"]}
    return rule["Not"] if rule.keys() == {"Not"} else {"Not": rule}


def is_null(column: str) -> Entry:
    return {"Column": column, "Is null": True}


def meets(rule: Entry | None, among: Entry | None) -> Entry:
    """Return the check that a rule is never false. ``Not null`` can often be proved without a scan."""
    assert rule
    if not among and rule == {"Column": rule.get("Column"), "Is null": False} and "*" not in rule["Column"]:
        return {"Not null": [rule["Column"]]}
    return {"Meets": rule, **({"Among": among} if among else {})}
