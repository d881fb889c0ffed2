"""``${NAME}`` in a contract, which is a variable of the environment."""

import os
import re
from collections.abc import Callable
from typing import Any

from cat_airflow.loaders.placeholders import each_text

_VARIABLE = re.compile(r"\$\{(\w+)(?::-([^}]*))?}")


class UnrunnableError(ValueError):
    """A rule cannot become a check that runs. Its test is an Error with this text."""


def with_variables(value: Any) -> Any:
    return each_text(value, lambda text: _filled(text, lambda _, found: found))


def sql_with_variables(sql: str) -> str:
    """A value that stands between quotes stays between them."""

    def escaped(before: str, value: str) -> str:
        if not before.count("'") % 2:
            return value
        if "\\" in value:
            raise UnrunnableError(
                "A variable with a backslash cannot stand between quotes: engines read that differently."
            )
        return value.replace("'", "''")

    return _filled(sql, escaped)


def _filled(text: str, escaped: Callable[[str, str], str]) -> str:
    def value_of(variable: re.Match[str]) -> str:
        from cat_airflow.engines.secrets import register_secret

        name, default = variable.groups()
        value = os.environ.get(name) or (os.environ.get(name) if default is None else default)
        if value is None:
            raise UnrunnableError(f"${{{name}}} has no value. Set the environment variable {name}.")
        written = escaped(text[: variable.start()], value)
        for spelling in (value, written):
            register_secret(spelling, name)
        return written

    return _VARIABLE.sub(value_of, text)
