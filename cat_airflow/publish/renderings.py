"""``render``: a result in the forms that ``CatNotifier`` sends, for users' own templates."""

from collections.abc import Mapping
from typing import Any, Literal

from cat_airflow.message.alerts import News, plain_text, subject
from cat_airflow.publish.html import result_html
from cat_airflow.publish.slack import slack_text
from cat_airflow.spec.result import Result


def render(result: Result | Mapping[str, Any] | Any, form: Literal["text", "html", "slack", "subject"] = "text") -> str:
    """``result`` is a ``Result``, its XCom, or in a callback the task itself. Values stay text in every form."""
    if isinstance(result, Mapping):
        result = Result.from_json(dict(result))
    elif not isinstance(result, Result):
        no_result = Result(name=result.task_id, message="Error when executing the test: The task left no result.")
        own = getattr(result, "result", None)
        result = no_result if own is None else own
    forms = {
        "text": lambda: plain_text(News(result)),
        "html": lambda: result_html(result),
        "slack": lambda: slack_text(result),
        "subject": lambda: subject([result]),
    }
    if form not in forms:
        raise ValueError(f"form must be one of {', '.join(forms)}, not {form!r}.")
    return forms[form]()
