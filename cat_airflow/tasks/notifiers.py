"""``CatNotifier``."""

from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import TYPE_CHECKING, Any

from cat_airflow.spec.errors import HELD_BACK
from cat_airflow.spec.result import Result
from cat_airflow.tasks.compat import BaseNotifier, Context, log_url, tested_date

if TYPE_CHECKING:
    from cat_airflow.history.run_history import RunHistory
    from cat_airflow.message.digest import Digest

#: A webhook takes about one message a second, and many tests may fail at once.
_SLACK_RETRIES = 5
Wanted = Callable[[Result], bool]


def _any(result: Result) -> bool:
    return True


class CatNotifier(BaseNotifier):
    """Send what did not pass by email, to Slack, or to other notifiers. With a history it sends only what has changed.

    Use it as ``on_failure_callback``, as ``on_warning_callback``, or as a group's ``digest``.

    :param routes: a notifier for each owner. It gets that owner's tests, in place of this one.
    :param also: any of Airflow's notifiers. They are called whenever this one has something to say.
    :param remind_every: how long a test may go on failing before it is mentioned again.
    :param every_time: send each failure, as without a history.
    """

    def __init__(
        self,
        *,
        to: str | Sequence[str] | None = None,
        from_email: str | None = None,
        smtp_conn_id: str = "smtp_default",
        slack_webhook_conn_id: str | None = None,
        routes: "Mapping[str, CatNotifier] | None" = None,
        also: Sequence[Callable[[Any], Any]] = (),
        remind_every: timedelta = timedelta(days=7),
        every_time: bool = False,
    ) -> None:
        if not (to or slack_webhook_conn_id or routes or also):
            raise ValueError("CatNotifier needs somewhere to send to: give to, slack_webhook_conn_id, routes or also.")
        super().__init__()
        self.to = to
        self.from_email = from_email
        self.smtp_conn_id = smtp_conn_id
        self.slack_webhook_conn_id = slack_webhook_conn_id
        self.routes = {owner.casefold(): notifier for owner, notifier in (routes or {}).items()}
        #: Those whose route it is.
        self._owners: list[str] = []
        for owner, notifier in self.routes.items():
            notifier._owners = sorted({*notifier._owners, owner})
        self.also = also
        self.remind_every = remind_every
        self.every_time = every_time

    def notify(self, context: Context) -> None:
        self.send(context, _results_of(context))

    def send_digest(self, context: Context, results: Sequence[Result], title: str) -> None:
        """Tests that a failure held back are among the notes. They are no news, so they repeat no alert."""
        self.send(context, results, title, wanted=lambda result: result.message != HELD_BACK)

    def send(self, context: Context, results: Sequence[Result], title: str = "", *, wanted: Wanted = _any) -> None:
        """Send the news among results that is ``wanted``. With a ``title``, or with several results, it is a digest."""
        from cat_airflow.tasks.history import history_of

        task: Any = context.get("task")
        if len(results) > 1 and not title:
            title = f"{task.dag_id}.{task.task_id}"
        shares: dict[int, tuple[CatNotifier, list[Result]]] = {}
        for result in results:
            for notifier in self._notifiers_for(result):
                shares.setdefault(id(notifier), (notifier, []))[1].append(_placed(result, context))
        for notifier, own in shares.values():
            if notifier is self:
                self._send(context, own, title, history_of(context, self.log), wanted)
            else:
                notifier.send(context, own, title, wanted=wanted)

    def _notifiers_for(self, result: Result) -> "list[CatNotifier]":
        """Airflow lets a task have several owners, with commas between them."""
        owners = result.labels.owner.casefold() if result.labels else ""
        names = dict.fromkeys([owners, *map(str.strip, owners.split(","))])
        return [self.routes[name] for name in names if name in self.routes] or [self]

    def _send(
        self, context: Context, results: Sequence[Result], title: str, history: "RunHistory", wanted: Wanted
    ) -> None:
        """Each channel has its own last alert, so one that failed is tried again with the next result."""
        from email.utils import make_msgid

        from cat_airflow.history.changes import Audience
        from cat_airflow.message.alerts import News
        from cat_airflow.message.digest import Digests
        from cat_airflow.spec.digests import digest

        candidates, digests = list(filter(wanted, results)), Digests(results, title)
        for (channel, address), deliver in self._channels(context).items():
            audience = Audience(digest(channel, address), history.place.tested_at, self.remind_every)
            news = None if self.every_time else history.ask(partial(audience.news_among, candidates))
            if news is None:
                news = [News(result) for result in candidates if not (result.passed or result.is_gone)]
            message_id = make_msgid(domain="cat-airflow.invalid")
            if news and self._try(channel, partial(deliver, digests.of(news), message_id)):
                history.ask(partial(audience.note_sent, news, message_id))

    def _channels(self, context: Context) -> dict[tuple[str, str], Callable[..., None]]:
        channels: dict[tuple[str, str], Callable[..., None]] = {}
        if to := self.render_template(self.to, context):
            channels["email", str(to)] = partial(self._mail, to, self.render_template(self.from_email, context))
        if self.slack_webhook_conn_id:
            channels["Slack", self.slack_webhook_conn_id] = partial(self._post, self.slack_webhook_conn_id)
        for at, other in enumerate(self.also):  # Its address is not known, so its place must tell it from its like.
            place = repr((at, self._owners, self.to, getattr(context.get("task"), "task_id", "")))
            channels[getattr(other, "__name__", type(other).__name__), place] = partial(_call, other, context)
        return channels

    def _try(self, channel: str, deliver: Callable[[], None]) -> bool:
        """One channel's failure stops neither the others nor the task."""
        from cat_airflow.engines.airflow_api import redact
        from cat_airflow.tasks import task_log

        try:
            deliver()
        except Exception as error:
            task_log.unfold(self.log)
            self.log.error("The alert was not delivered by %s: %s", channel, redact(f"{type(error).__name__}: {error}"))
            return False
        return True

    def _mail(self, to: Any, sender: str | None, digest: "Digest", message_id: str) -> None:
        from cat_airflow.publish.html import mail_parts
        from cat_airflow.tasks.mail import send_mail

        headers = {"Message-ID": message_id}
        if answered := list(dict.fromkeys(each.answers for each in digest.news if each.answers))[:10]:
            headers |= {"In-Reply-To": answered[0], "References": " ".join(answered)}
        # It counts as sent if some got it. Otherwise they would get it again with every run.
        if refused := send_mail(self.smtp_conn_id, to, sender, digest.subject, *mail_parts(digest), headers):
            self.log.error("The mail server refused the alert for %s.", ", ".join(refused))

    @staticmethod
    def _post(conn_id: str, digest: "Digest", _: str) -> None:
        from airflow.providers.slack.hooks.slack_webhook import SlackWebhookHook
        from slack_sdk.http_retry import ConnectionErrorRetryHandler, RateLimitErrorRetryHandler

        from cat_airflow.publish.slack import slack_message

        retries = [ConnectionErrorRetryHandler(), RateLimitErrorRetryHandler(_SLACK_RETRIES)]
        SlackWebhookHook(slack_webhook_conn_id=conn_id, retry_handlers=retries).send_dict(slack_message(digest))


def _call(notifier: Callable[[Any], Any], context: Context, digest: "Digest", _: str) -> None:
    """Its templates find the subject in ``cat_subject``, and the results in ``cat_results``."""
    notifier({**context, "cat_subject": digest.subject, "cat_results": [each.result for each in digest.news]})


def _results_of(context: Context) -> list[Result]:
    """A task has one ``result``, and ``results`` too if it runs several tests. It may fail after they have passed."""
    result, results = (getattr(context.get("task"), name, None) for name in ("result", "results"))
    candidates = results if results and isinstance(results, list | tuple) else [result]
    found = [each for each in candidates if isinstance(each, Result)]
    if found and (any(each.blocks for each in found) or not context.get("exception")):
        vanished = getattr(context.get("task"), "vanished", None)
        return found + (vanished(context) if vanished else [])
    stand_in = _without_result(context)
    return [] if stand_in is None else [stand_in]


def _placed(result: Result, context: Context) -> Result:
    """Return a result with all that the run knows of it. Not every task says where its results were made."""
    run: Any = context.get("dag_run") or context.get("ti")
    known = {
        "dag_id": getattr(run, "dag_id", ""),
        "run_id": getattr(run, "run_id", ""),
        "started_at": result.started_at or datetime.now(UTC),
        "tested_at": result.tested_at or tested_date(context),
    }
    return result.model_copy(update=known)


def _without_result(context: Context) -> Result | None:
    """Return an Error for a task that died before it had a result, one that is not a test, or a whole DAG."""
    from cat_airflow.engines.airflow_api import redact
    from cat_airflow.message.cells import harmless
    from cat_airflow.tasks.origin import labels_of

    task_instance: Any = context.get("ti")
    state = getattr(task_instance, "state", None)
    cause = context.get("exception") or context.get("reason")
    if cause == "success" or (not cause and getattr(state, "value", state) in ("success", "skipped")):
        return None
    task = context.get("task")
    name = getattr(task, "test_name", None) or getattr(task_instance, "task_id", "")
    # The message may hold one of our tables, whose borders must stay as they are.
    parts = redact(str(cause or "The task left no result.")).split("│")
    result = Result.of_error("│".join(harmless(part, keep_lines=True) for part in parts), name)
    labels = labels_of(task, name) if task else None
    return result.model_copy(update={"labels": labels, "log_url": log_url(task_instance)})
