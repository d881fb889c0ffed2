"""Results as the two parts of a mail."""

from collections.abc import Sequence

from cat_airflow.message.alerts import News, and_more, cut, plain_text
from cat_airflow.publish.html import TEMPLATES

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
