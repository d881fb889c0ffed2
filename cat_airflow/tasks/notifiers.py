"""``CatNotifier``."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from airflow.providers.common.compat.sdk import BaseNotifier

from cat_airflow.tasks.compat import log_url

if TYPE_CHECKING:
    from airflow.providers.common.compat.sdk import Context

    from cat_airflow.spec.result import Result

#: A digest by mail shows no more failures than this, and counts the rest.
_MOST_MAILED = 200


class CatNotifier(BaseNotifier):
    """Send a test's failure by email, to Slack, or both. It says nothing about a test that passed.

    Use it as ``on_failure_callback``, as ``on_success_callback`` of tests with ``severity="warn"``, or as a
    ``CatTaskGroup``'s ``digest``.
    """

    def __init__(
        self,
        *,
        to: str | Sequence[str] | None = None,
        from_email: str | None = None,
        smtp_conn_id: str = "smtp_default",
        slack_webhook_conn_id: str | None = None,
    ) -> None:
        if not (to or slack_webhook_conn_id):
            raise ValueError("CatNotifier needs somewhere to send to: give to, slack_webhook_conn_id or both.")
        super().__init__()
        self.to = to
        self.from_email = from_email
        self.smtp_conn_id = smtp_conn_id
        self.slack_webhook_conn_id = slack_webhook_conn_id

    def notify(self, context: "Context") -> None:
        from cat_airflow.report.alerts import subject
        from cat_airflow.spec.result import Result

        result = getattr(context.get("task"), "result", None)
        if not isinstance(result, Result):
            result = _without_result(context)
        if result and result.verdict != "Passed":
            self._send(context, subject([result]), [result])

    def send_digest(self, context: "Context", results: Sequence["Result"], title: str) -> None:
        from cat_airflow.report.alerts import subject

        if any(result.verdict != "Passed" for result in results):
            self._send(context, subject(results, title), results)

    def _send(self, context: "Context", title: str, results: Sequence["Result"]) -> None:
        """One channel's failure stops neither the other nor the task."""
        from cat_airflow.engines.secrets import redact

        troubled = [result for result in results if result.verdict != "Passed"]
        to, from_email = (self.render_template(value, context) for value in (self.to, self.from_email))
        deliveries: dict[str, Callable[[], None]] = {}
        if to:
            deliveries["email"] = partial(self._mail, to, from_email, title, results, troubled[:_MOST_MAILED])
        if self.slack_webhook_conn_id:
            deliveries["Slack"] = partial(self._post, self.slack_webhook_conn_id, title, troubled)
        for channel, deliver in deliveries.items():
            try:
                deliver()
            except Exception as error:
                self.log.error(
                    "The alert was not delivered by %s: %s", channel, redact(f"{type(error).__name__}: {error}")
                )

    def _mail(
        self, to: Any, from_email: str | None, title: str, results: Sequence["Result"], shown: Sequence["Result"]
    ) -> None:
        from cat_airflow.report.alerts import plain_text
        from cat_airflow.report.html import page
        from cat_airflow.tasks.mail import send_mail

        send_mail(self.smtp_conn_id, to, from_email, title, plain_text(shown), page(results, shown))

    @staticmethod
    def _post(conn_id: str, title: str, results: Sequence["Result"]) -> None:
        from airflow.providers.slack.hooks.slack_webhook import SlackWebhookHook

        from cat_airflow.report.alerts import slack_message

        SlackWebhookHook(slack_webhook_conn_id=conn_id).send_dict(slack_message(title, results))


def _without_result(context: "Context") -> "Result | None":
    """For a task that died before it had a result, one that is not a test, or a whole DAG."""
    from cat_airflow.engines.secrets import redact
    from cat_airflow.report.message import error

    task_instance: Any = context.get("ti")
    state = getattr(task_instance, "state", None)
    cause = context.get("exception") or context.get("reason")
    if cause == "success" or (not cause and getattr(state, "value", state) in ("success", "skipped")):
        return None
    name = getattr(context.get("task"), "test_name", None) or getattr(task_instance, "task_id", "")
    result = error(redact(str(cause or "The task left no result.")))
    return result.model_copy(update={"name": name, "log_url": log_url(task_instance)})
