"""Results as the two parts of a mail."""

from collections.abc import Sequence

from cat_airflow.message.alerts import and_more, plain_text
from cat_airflow.publish.html import TEMPLATES
from cat_airflow.spec.result import Result

_MOST_SHOWN = 200


def mail_parts(title: str, results: Sequence[Result], *, is_digest: bool) -> tuple[str, str]:
    """Plain text and HTML. The results are of one run, and none of them passed."""
    shown = results[:_MOST_SHOWN]
    heading = title if is_digest else ""
    closing = and_more(len(results) - len(shown)) if len(results) > len(shown) else ""
    text = "\n\n".join(filter(None, [heading, *map(plain_text, shown), closing]))
    return text, TEMPLATES.get_template("mail.html").render(title=title, heading=heading, shown=shown, closing=closing)
