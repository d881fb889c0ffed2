"""``%NAME%`` in a suite file: an environment variable, or a column of a test's metadata."""

import os
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from cat_airflow.spec.errors import CatTestError

_IN_CAPITALS = re.compile(r"[A-Z][A-Z0-9_]*")
#: The closing % is not consumed, so that the name in `like '%x%NAME%'` is still found.
PLACEHOLDER = re.compile(r"%(?=([^%\s'\"]+(?: [^%\s'\"]+)*)%)")


def names_in(value: Any) -> set[str]:
    """Return all that could be a placeholder's name, in a text or in the texts that a mapping or a list holds."""
    if isinstance(value, str):
        return set(PLACEHOLDER.findall(value))
    if isinstance(value, dict):
        value = list(value.values())
    return set().union(*map(names_in, value)) if isinstance(value, list) else set()


def replace_in(text: str, look_up: Callable[[str, int, int], str | None]) -> str:
    """Replace each placeholder for whose name, start and end there is a value. No replacement is read again."""
    pieces, done = [], 0
    for match in PLACEHOLDER.finditer(text):
        start, end = match.start(), match.end(1) + 1
        replacement = look_up(match[1], start, end) if start >= done else None
        if replacement is not None:
            pieces += [text[done:start], replacement]
            done = end
    return "".join([*pieces, text[done:]])


def each_text(value: Any, change: Callable[[str], Any]) -> Any:
    """Apply a function to a text, or to each of the texts that a mapping or a list holds."""
    if isinstance(value, dict):
        return {name: each_text(item, change) for name, item in value.items()}
    if isinstance(value, list):
        return [each_text(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


@dataclass(frozen=True)
class Placeholders:
    """The values of one test's placeholders. A metadata column wins over a variable of its name."""

    #: The names that the file itself holds. Text that Jinja or a Python argument brings in names no others.
    names: Collection[str] = ()
    #: By the column's name in lower case
    row: Mapping[str, str] = field(default_factory=dict)

    def column(self, name: str) -> str | None:
        return self.row.get(name.casefold())

    def value(self, name: str) -> str | None:
        if name not in self.names:
            return None
        return self.row.get(name.casefold(), os.environ.get(name))

    def matters(self, name: str) -> bool:
        """Tell whether a name has a value, or is written as a variable's and so should have one."""
        return self.value(name) is not None or (name in self.names and bool(_IN_CAPITALS.fullmatch(name)))

    def required(self, name: str) -> str:
        value = self.value(name)
        if value is None:
            raise CatTestError(f"%{name}% has no value. Set the environment variable {name}.")
        return value

    def fill_literal(self, text: str) -> Any:
        """Fill in text that becomes a literal of SQL. If it is one placeholder and no more, that needs a value."""
        name = text[1:-1]
        return self.required(name) if text == f"%{name}%" and self.matters(name) else self.fill(text)

    def fill(self, value: Any) -> Any:
        """Fill in text that is not SQL. A placeholder without a value stays as it was typed."""
        return each_text(value, lambda text: replace_in(text, lambda name, *_: self.value(name)))

    def fill_columns(self, value: Any) -> Any:
        """Fill in the metadata alone, which gives text for a log that holds nothing of the environment."""
        return each_text(value, lambda text: replace_in(text, lambda name, *_: self.column(name)))

    def hide_secrets(self) -> None:
        """Have Airflow mask the variables whose names say that they are secret."""
        from cat_airflow.engines.airflow_api import register_secret

        for name in self.names:
            if name in os.environ:
                register_secret(os.environ[name], name)


def from_environment(value: Any) -> Any:
    return Placeholders(names_in(value)).fill(value)
