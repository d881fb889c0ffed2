"""Results as HTML, from the templates beside this file. Jinja escapes every value."""

import jinja2

from cat_airflow.message.alerts import headline
from cat_airflow.message.facts import about_the_run, about_the_test, why_only_a_warning
from cat_airflow.publish.formats.sheet import sheet
from cat_airflow.spec.result import Result

TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("cat_airflow.publish"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    keep_trailing_newline=True,
)
TEMPLATES.globals.update(
    headline=headline,
    sheet=sheet,
    why_only_a_warning=why_only_a_warning,
    about_the_test=about_the_test,
    about_the_run=about_the_run,
)


def result_html(result: Result) -> str:
    return TEMPLATES.get_template("result.html").render(result=result)
