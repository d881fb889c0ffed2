"""Jinja at the desk, where ``--var`` stands in for a DAG run."""

import logging
from collections.abc import Mapping, Sequence
from datetime import UTC, tzinfo
from pathlib import Path
from typing import Any

import jinja2
from jinja2.sandbox import SandboxedEnvironment

from cat_airflow.cli.startup import libraries_are_loaded
from cat_airflow.engines.airflow_api import template_macros
from cat_airflow.loaders.open_suite import OpenSuite
from cat_airflow.loaders.suite import Suite
from cat_airflow.loaders.text.document import Problem, SuiteError
from cat_airflow.loaders.text.templates import RAW_ADVICE, template_mistakes
from cat_airflow.spec.errors import CatTestError
from cat_airflow.spec.option_types import read_day
from cat_airflow.spec.run_date import RunDate

#: Airflow's filters for a date.
_FILTERS = {"ds": lambda day: day.strftime("%Y-%m-%d"), "ds_nodash": lambda day: day.strftime("%Y%m%d")}


class Templates:
    """Renders the templates of one suite. ``import`` and ``include`` look in these folders, in their order."""

    def __init__(self, variables: Mapping[str, Any], macros: Any, folders: Sequence[Path]) -> None:
        loader = jinja2.FileSystemLoader(folders, encoding="utf-8-sig")
        self._jinja = SandboxedEnvironment(
            loader=loader, undefined=jinja2.StrictUndefined, extensions=["jinja2.ext.do"]
        )
        self.run_date = RunDate(day=read_day(variables["tested_day"]) if "tested_day" in variables else None)
        self._jinja.filters |= _FILTERS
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

    def render(self, value: Any, zone: tzinfo = UTC) -> Any:
        if isinstance(value, dict):
            return {name: self.render(item, zone) for name, item in value.items()}
        if isinstance(value, list):
            return [self.render(item, zone) for item in value]
        if not isinstance(value, str) or "{" not in value:
            return value
        for mistake in template_mistakes(value):  # Rows of a list have not been checked yet.
            raise CatTestError(mistake)
        try:
            return self._jinja.from_string(value).render(self._context, tested_day=self.run_date.tested_day(zone))
        except jinja2.UndefinedError as error:
            raise CatTestError(f"In a template, {error}. Give it with --var NAME=VALUE. {RAW_ADVICE}") from None
        except jinja2.TemplateNotFound as error:
            places = "beside the suite, in the folder above it, or in the working folder"
            raise CatTestError(f"There is no template {error.name} {places}.") from None


def open_at_the_desk(suite: Suite, variables: Mapping[str, Any], log: logging.Logger | None = None) -> OpenSuite:
    """A DAG finds a template from its own folder, which is most often the suite's or the one above it."""
    macros = template_macros()
    libraries_are_loaded()
    folders = [*suite.path.absolute().parents[:2], Path.cwd()]
    try:
        templates = Templates(variables, macros, folders)
    except ValueError as error:
        raise SuiteError([Problem(suite.path, 0, f"The variable tested_day: {error}")]) from None
    return OpenSuite(suite, templates.render, log, run_date=templates.run_date)
