"""The page ``docs/reference.md``, which lists every key of a suite and every argument of the operators."""

from collections.abc import Iterable, Iterator
from decimal import Decimal
from inspect import getdoc
from typing import Any

from cat_airflow.checks import KINDS
from cat_airflow.checks.base.check import Check
from cat_airflow.checks.base.forms import Settings
from cat_airflow.loaders import keys
from cat_airflow.loaders.sources.data_source import DataSource
from cat_airflow.spec.all_options import DECLARED, FOR_BOTH_SETS
from cat_airflow.spec.option_types import Allowance
from cat_airflow.spec.options import Block, Option, Options
from cat_airflow.spec.policy import Policy
from cat_airflow.spec.privacy import Privacy
from cat_airflow.spec.profile import Profile
from cat_airflow.spec.query_test import Comparison, Expecting
from cat_airflow.spec.reconciliation import Scope
from cat_airflow.spec.sets import Sets, TableOptions

_OPENING = """# Reference

<!-- `make schema` writes this page from the declarations in the code. -->

A suite writes an option as its key, in any letter case. Python writes it in snake case, as the name in brackets shows
where that differs. **On** says which entries take it: a test of queries, a table, one of its checks, a reconciliation
or one of its overrides. An option on `Defaults` may also stand in `default_args`. **Jinja** marks those that take a
template.
"""
_GROUPS: dict[str, tuple[type[Options], ...]] = {
    "What a test reads and expects": (Expecting, Sets),
    "Tables and reconciliations": (TableOptions, Scope),
    "How rows are compared": (Comparison,),
    "When a test fails": (Policy,),
    "What a test shows": (Privacy,),
    "Names and order in a suite": (Profile,),
}
_BLOCKS = {
    Block.TEST: "test",
    Block.TABLE: "table",
    Block.CHECK: "check",
    Block.RECONCILIATION: "reconciliation",
    Block.OVERRIDE: "override",
    Block.DEFAULTS: "`Defaults`",
    Block.RUN_TEST: "`run_test` alone",
}


def _row(cells: Iterable[str]) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|").replace("*", "\\*") for cell in cells) + " |"


def _table(*headings: str) -> list[str]:
    return ["", _row(headings), "|---" * len(headings) + "|"]


def _key(name: str) -> str:
    key = (DECLARED[name].keys or (name.replace("_", " ").capitalize(),))[0]
    return f"`{key}`" if key.lower().replace(" ", "_") == name else f"`{key}` (`{name}`)"


def _blocks(option: Option) -> str:
    if option.on == Block.EVERYWHERE:
        text = "all"
    else:
        text = ", ".join(word for block, word in _BLOCKS.items() if block in option.on)
    for block, word in _BLOCKS.items():
        if block in option.not_inherited_by and block in option.on:
            text += f"; a {word} takes no default"
    return text


def _default(value: Any) -> str:
    if isinstance(value, Allowance):
        value = value.amount
    if isinstance(value, bool):
        return str(value).lower()
    return str(value) if isinstance(value, int | Decimal | str) else ""


def _options(group: type[Options]) -> Iterator[str]:
    for name, option in group.declared().items():
        jinja = "yes" if option.takes_jinja else ""
        for short in option.short_names:
            meaning = "The same for both sets, or for the table." if short.name in FOR_BOTH_SETS else ""
            meaning = f"Short for {_key(name)}. {meaning}".strip()
            yield _row([_key(short.name), meaning, "", _blocks(DECLARED[short.name]), jinja])
        default = "" if name == "expectation" else _default(group.model_fields[name].default)
        yield _row([_key(name), option.description, default, _blocks(option), jinja])


def _checks() -> Iterator[str]:
    yield from _table("Check", "What must be true")
    for kind in KINDS.values():
        yield _row([f"`{kind.key}`", " ".join(str(getdoc(kind)).split()).replace("``", "`")])
    yield "\nSome checks have settings, which stand beside the check's key or in a mapping under it."
    yield from _table("Check", "Setting", "Stands", "Meaning")
    for kind in KINDS.values():
        for name, key in kind.spellings().items():
            if name in kind.options or (isinstance(kind.form, Settings) and name not in Check.model_fields):
                place = "beside" if name in kind.options else "under"
                yield _row([f"`{kind.key}`", f"`{key}`", place, kind.model_fields[name].description or ""])


def reference() -> str:
    lines = [_OPENING.rstrip()]
    for title, groups in _GROUPS.items():
        lines += [f"\n## {title}", *_table("Key", "Meaning", "Default", "On", "Jinja")]
        for group in groups:
            lines += _options(group)
    lines += ["\n## Checks", *_checks(), "\n## Data sources", *_table("Key", "Meaning")]
    for name in keys.DATA_SOURCE.spellings:
        lines.append(_row([f"`{keys.DATA_SOURCE.label(name)}`", DataSource.model_fields[name].description or ""]))
    return "\n".join(lines) + "\n"
