"""``${NAME}`` in a contract, which is a variable of the environment."""

import os
import re
from typing import Any

from cat_airflow.loaders.text.placeholders import each_text

_VARIABLE = re.compile(r"\$\{(\w+)(?::-([^}]*))?}")


class UnrunnableError(ValueError):
    """A rule cannot become a check that runs. Its test is an Error with this text."""


def with_variables(value: Any) -> Any:
    """Fill in the variables of text that is not SQL."""
    return each_text(value, lambda text: _VARIABLE.sub(_value_of, text))


def with_marks(sql: str) -> tuple[str, dict[str, str]]:
    """Return a query with a mark for each variable, and the marks' values. How to quote one depends on the engine."""
    values: dict[str, str] = {}

    def mark(variable: re.Match[str]) -> str:
        name = f"variable_{len(values) + 1}"
        values[name] = _value_of(variable)
        return f"{{{name}}}"

    return _VARIABLE.sub(mark, sql), values


def _value_of(variable: re.Match[str]) -> str:
    from cat_airflow.engines.airflow_api import register_secret

    name, default = variable.groups()
    value = os.environ.get(name) or (os.environ.get(name) if default is None else default)
    if value is None:
        raise UnrunnableError(f"${{{name}}} has no value. Set the environment variable {name}.")
    register_secret(value, name)
    return value
