"""Jinja at the desk, where ``--var`` stands in for a DAG run."""

from collections.abc import Callable, Mapping
from typing import Any

import jinja2
from jinja2.sandbox import SandboxedEnvironment

from cat_airflow.loaders.templates import RAW_ADVICE, template_mistakes
from cat_airflow.spec.errors import CatTestError


class Templates:
    def __init__(self, variables: Mapping[str, Any], macros: Any) -> None:
        self._jinja = SandboxedEnvironment(undefined=jinja2.StrictUndefined, extensions=["jinja2.ext.do"])
        self._context: dict[str, Any] = {"macros": macros}
        if "ds" in variables:
            self._context["ds_nodash"] = str(variables["ds"]).replace("-", "")
        for path, value in variables.items():
            *parents, name = path.split(".")  # As in params.region
            holder = self._context
            for parent in parents:
                if not isinstance(holder.get(parent), dict):
                    holder[parent] = {}
                holder = holder[parent]
            holder[name] = value

    def render(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {name: self.render(item) for name, item in value.items()}
        if isinstance(value, list):
            return list(map(self.render, value))
        if not isinstance(value, str) or "{" not in value:
            return value
        for mistake in template_mistakes(value):  # Rows of a list have not been checked yet.
            raise CatTestError(mistake)
        try:
            return self._jinja.from_string(value).render(self._context)
        except jinja2.UndefinedError as error:
            raise CatTestError(f"In a template, {error}. Give it with --var NAME=VALUE. {RAW_ADVICE}") from None


def renderer(variables: Mapping[str, Any]) -> Callable[[Any], Any]:
    try:
        from airflow.sdk.execution_time import macros
    except ImportError:  # Airflow 2
        from airflow import macros  # type: ignore[no-redef]

    return Templates(variables, macros).render
