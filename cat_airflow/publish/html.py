"""Results as HTML and as mail, from the templates beside this file. Jinja escapes every value."""

from collections.abc import Sequence

import jinja2

from cat_airflow.message.alerts import News, and_more, cut, headline, plain_text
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


_MOST_SHOWN = 200
_LINE = 160


def mail_parts(title: str, news: Sequence[News], *, is_digest: bool) -> tuple[str, str]:
    """Return the plain text and the HTML. The results are of one run. A digest starts with their list."""
    shown = news[:_MOST_SHOWN]
    heading, listed = "", []
    if is_digest:
        heading, listed = title, [f"{each.headline}. {cut(each.result.summary, _LINE)}" for each in shown]
    closing = and_more(len(news) - len(shown)) if len(news) > len(shown) else ""
    details = [plain_text(each.result, each.change) for each in shown]
    text = "\n\n".join(filter(None, [heading, "\n".join(listed), *details, closing]))
    values = {"title": title, "heading": heading, "listed": listed, "shown": shown, "closing": closing}
    return text, TEMPLATES.get_template("mail.html").render(values)
