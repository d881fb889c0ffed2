"""``CatNotifier``."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from functools import partial
from typing import TYPE_CHECKING, Any

from cat_airflow.tasks.compat import BaseNotifier, log_url

if TYPE_CHECKING:
    from cat_airflow.spec.result import Result
    from cat_airflow.tasks.compat import Context

#: A webhook takes about one message a second, and many tests may fail at once.
_SLACK_RETRIES = 5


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
        from cat_airflow.message.alerts import subject

        results = _results_of(context)
        if len(results) > 1:
            task: Any = context["task"]
            self.send_digest(context, results, f"{task.dag_id}.{task.task_id}")
        elif results:
            self._send(context, subject(results), results, is_digest=False)

    def send_digest(self, context: "Context", results: Sequence["Result"], title: str) -> None:
        from cat_airflow.message.alerts import subject

        self._send(context, subject(results, title), results, is_digest=True)

    def _send(self, context: "Context", title: str, results: Sequence["Result"], *, is_digest: bool) -> None:
        """One channel's failure stops neither the other nor the task."""
        from cat_airflow.engines.secrets import redact
        from cat_airflow.tasks import task_log

        troubled = [_placed(result, context) for result in results if not result.passed]
        if not troubled:
            return
        troubled.sort(key=lambda result: result.only_warns)
        to, from_email = (self.render_template(value, context) for value in (self.to, self.from_email))
        deliveries: dict[str, Callable[[], None]] = {}
        if to:
            deliveries["email"] = partial(self._mail, to, from_email, title, troubled, is_digest=is_digest)
        if self.slack_webhook_conn_id:
            deliveries["Slack"] = partial(self._post, self.slack_webhook_conn_id, title, troubled)
        for channel, deliver in deliveries.items():
            try:
                deliver()
            except Exception as error:
                task_log.unfold(self.log)
                self.log.error(
                    "The alert was not delivered by %s: %s", channel, redact(f"{type(error).__name__}: {error}")
                )

    def _mail(self, to: Any, sender: str | None, title: str, results: Sequence["Result"], *, is_digest: bool) -> None:
        from cat_airflow.publish.mail import mail_parts
        from cat_airflow.tasks.mail import send_mail

        send_mail(self.smtp_conn_id, to, sender, title, *mail_parts(title, results, is_digest=is_digest))

    @staticmethod
    def _post(conn_id: str, title: str, results: Sequence["Result"]) -> None:
        from airflow.providers.slack.hooks.slack_webhook import SlackWebhookHook
        from slack_sdk.http_retry import ConnectionErrorRetryHandler, RateLimitErrorRetryHandler

        from cat_airflow.publish.slack import slack_message

        retries = [ConnectionErrorRetryHandler(), RateLimitErrorRetryHandler(_SLACK_RETRIES)]
        SlackWebhookHook(slack_webhook_conn_id=conn_id, retry_handlers=retries).send_dict(slack_message(title, results))


def _results_of(context: "Context") -> list["Result"]:
    """A task has one ``result``, and ``results`` too if it runs several tests. It may fail after they have passed."""
    from cat_airflow.spec.result import Result

    result, results = (getattr(context.get("task"), name, None) for name in ("result", "results"))
    candidates = results if results and isinstance(results, list | tuple) else [result]
    found = [each for each in candidates if isinstance(each, Result)]
    if found and (any(each.blocks for each in found) or not context.get("exception")):
        return found
    stand_in = _without_result(context)
    return [] if stand_in is None else [stand_in]


def _placed(result: "Result", context: "Context") -> "Result":
    """With all that the run knows of it. Not every task says where its results were made."""
    run: Any = context.get("dag_run") or context.get("ti")
    known = {
        "dag_id": getattr(run, "dag_id", ""),
        "run_id": getattr(run, "run_id", ""),
        "started_at": result.started_at or datetime.now(UTC),
    }
    return result.model_copy(update=known)


def _without_result(context: "Context") -> "Result | None":
    """For a task that died before it had a result, one that is not a test, or a whole DAG."""
    from cat_airflow.engines.secrets import redact
    from cat_airflow.message.cells import harmless
    from cat_airflow.spec.result import Result
    from cat_airflow.tasks.test_task import labels_of

    task_instance: Any = context.get("ti")
    state = getattr(task_instance, "state", None)
    cause = context.get("exception") or context.get("reason")
    if cause == "success" or (not cause and getattr(state, "value", state) in ("success", "skipped")):
        return None
    task = context.get("task")
    name = getattr(task, "test_name", None) or getattr(task_instance, "task_id", "")
    result = Result.of_error(harmless(redact(str(cause or "The task left no result.")), keep_lines=True), name)
    labels = labels_of(task, name) if task else None
    return result.model_copy(update={"labels": labels, "log_url": log_url(task_instance)})
