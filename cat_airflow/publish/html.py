"""Results as HTML and as mail, from the templates beside this file. Jinja escapes every value."""

import jinja2

from cat_airflow.message.alerts import and_more, cut, headline, plain_text
from cat_airflow.message.digest import Digest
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


_MOST_SHOWN = 200
_LINE = 160


def result_html(result: Result) -> str:
    return TEMPLATES.get_template("result.html").render(result=result)


def mail_parts(digest: Digest) -> tuple[str, str]:
    """Return the plain text and the HTML. A mail about several tests starts with their list."""
    news = digest.in_full
    shown, heading, listed = news[:_MOST_SHOWN], "", []
    if len(digest.news) > 1:
        heading, listed = digest.subject, [cut(each.headline, _LINE) for each in shown]
    closing = and_more(len(news) - len(shown)) if len(news) > len(shown) else ""
    lines = ["\n".join(each) for each in (digest.origins, listed)]
    text = "\n\n".join(filter(None, [heading, *lines, *map(plain_text, shown), closing, "\n".join(digest.notes)]))
    values = {"digest": digest, "heading": heading, "listed": listed, "shown": shown, "closing": closing}
    return text, TEMPLATES.get_template("mail.html").render(values)
