"""Results as HTML, from the templates beside this file. Jinja escapes every value."""

from collections.abc import Sequence

import jinja2

from cat_airflow.report.alerts import headline, overview
from cat_airflow.report.facts import about_the_run, about_the_test, leniency
from cat_airflow.report.sheet import sheet
from cat_airflow.spec.result import Result

TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("cat_airflow.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    keep_trailing_newline=True,
)
TEMPLATES.globals.update(
    headline=headline, sheet=sheet, leniency=leniency, about_the_test=about_the_test, about_the_run=about_the_run
)


def result_html(result: Result) -> str:
    return TEMPLATES.get_template("result.html").render(result=result)


def page(results: Sequence[Result], shown: Sequence[Result] | None = None) -> str:
    """A document that loads nothing. Trouble comes first."""
    shown = sorted(results, key=lambda result: result.passed) if shown is None else shown
    return TEMPLATES.get_template("page.html").render(title=overview(results), results=results, shown=shown)
