"""A mail with an HTML part and a plain one, sent as Airflow's SMTP connection says."""

import re
import smtplib
import ssl
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import formatdate

from airflow.providers.smtp.hooks.smtp import SmtpHook


def send_mail(
    conn_id: str,
    to: str | Sequence[str],
    sender: str | None,
    subject: str,
    text: str,
    html: str,
    headers: Mapping[str, str] | None = None,
) -> list[str]:
    """Send a mail once, and return the recipients that the server refused while it took others.

    The hook sends HTML alone, so it is left to send only where it must fetch a token.
    """
    hook = SmtpHook(smtp_conn_id=conn_id)
    hook.smtp_connection = hook.get_connection(conn_id)
    subject = subject.replace("=?", "= ?")  # Or a mail client would decode what follows.
    if getattr(hook, "auth_type", "basic") != "basic":
        with hook:
            hook.send_email_smtp(
                to=to, from_email=sender, subject=subject, html_content=html, custom_headers=dict(headers or {})
            )
        return []
    if not (sender := sender or hook.from_email):
        raise ValueError("There is no sender. Give from_email, to the notifier or in the connection's extra.")
    recipients = filter(str.strip, re.split("[,;]", to)) if isinstance(to, str) else to
    message = EmailMessage(SMTP.clone(max_line_length=998))  # Folding would encode a long Message-ID.
    message["Subject"], message["From"], message["To"] = subject, sender, ", ".join(recipients)
    message["Date"] = formatdate(localtime=True)
    for name, value in (headers or {}).items():
        message[name] = value
    message.set_content(text, cte="base64")
    message.add_alternative(html, subtype="html", cte="base64")
    for _ in range(hook.smtp_retry_limit):
        with suppress(smtplib.SMTPServerDisconnected):
            client = _connect(hook)
            break
    else:
        client = _connect(hook)
    # A server that goes silent from here on may have taken the mail, so nothing is tried again.
    with closing(client):
        refused = client.send_message(message)
        with suppress(OSError):
            client.quit()
    return list(refused)


def _connect(hook: SmtpHook) -> smtplib.SMTP:
    """Return a client that has greeted the server and has logged in."""
    trusts_anyone = getattr(hook, "ssl_context", None) == "none"  # Older hooks have no such property.
    tls = None if trusts_anyone else ssl.create_default_context()
    if hook.use_ssl:
        client: smtplib.SMTP = smtplib.SMTP_SSL(hook.host, hook.port or 0, timeout=hook.timeout, context=tls)
    else:
        client = smtplib.SMTP(hook.host, hook.port or 0, timeout=hook.timeout)
    try:
        if hook.smtp_starttls and not hook.use_ssl:
            client.starttls(context=tls)
        client.ehlo_or_helo_if_needed()
        if hook.smtp_user and hook.smtp_password:
            client.login(hook.smtp_user, hook.smtp_password)
    except BaseException:
        client.close()
        raise
    return client
