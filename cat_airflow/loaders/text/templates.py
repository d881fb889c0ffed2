"""Jinja in a project file: what is wrong with a template, in words that say what to do."""

from collections.abc import Iterator
from typing import Any

import jinja2
from jinja2 import nodes

RAW_ADVICE = "If the braces are data, put that text between {% raw %} and {% endraw %}."
TOO_DEEP = "it is nested too deeply"
_PLAIN = jinja2.Environment(extensions=["jinja2.ext.do"])


def template_mistakes(value: Any) -> Iterator[str]:
    """It goes by Jinja's standard syntax. In a DAG, Airflow judges, with whatever syntax the DAG chose."""
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from template_mistakes(item)
    elif isinstance(value, str) and "{" in value and (mistake := _syntax_mistake(value)):
        yield f"Jinja: {mistake.rstrip('.')}. {RAW_ADVICE}"


def _syntax_mistake(text: str) -> str | None:
    try:
        printed = [item for output in _PLAIN.parse(text).find_all(nodes.Output) for item in output.nodes]
    except jinja2.TemplateSyntaxError as error:
        return error.message
    except RecursionError:
        return TOO_DEEP
    is_array_literal = any(isinstance(item, nodes.Tuple) and not item.find(nodes.Name) for item in printed)
    return "{{1,2}} would turn into (1, 2)" if is_array_literal else None
