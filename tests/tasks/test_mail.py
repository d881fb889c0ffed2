"""Deliveries to servers that want TLS and a login, refuse a recipient, or are busy."""

import ssl
import subprocess
from types import SimpleNamespace

import pytest
from aiosmtpd.smtp import AuthResult

from cat_airflow import CatNotifier, Result
from cat_airflow.tasks.mail import send_mail
from tests.support.receivers import mail_server, webhook


@pytest.mark.slow
@pytest.mark.parametrize("how", ["starttls", "ssl"])
def test_tls_is_verified_and_the_login_is_used(how, tmp_path, connect, monkeypatch):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    names = ["-subj", "/CN=tests", "-addext", "subjectAltName=IP:127.0.0.1"]
    make = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", key, "-out", certificate]
    subprocess.run([*make, *names], check=True, capture_output=True)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(certificate, key)
    logins = []

    def authenticator(server, session, envelope, mechanism, given):
        logins.append((given.login, given.password))
        return AuthResult(success=True)

    settings = {"tls_context": tls} if how == "starttls" else {"ssl_context": tls, "auth_require_tls": False}
    with mail_server(authenticator=authenticator, **settings) as (fields, received):
        fields["extra"] |= {"disable_ssl": how != "ssl", "disable_tls": how != "starttls"}
        conn_id = connect("secured", **fields, login="etl", password="for-the-mail-server")
        mail = (conn_id, "a@example.com; b@example.com", None, "Failed: Šárka", "plain", "<b>html</b>")
        with pytest.raises(ssl.SSLCertVerificationError):
            send_mail(*mail)
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        send_mail(*mail)
    assert logins == [(b"etl", b"for-the-mail-server")]
    assert [(each["To"], each["Subject"]) for each in received] == [("a@example.com, b@example.com", "Failed: Šárka")]


def test_a_refused_recipient_is_logged_and_the_others_get_their_mail(connect, monkeypatch):
    logged = []
    log = SimpleNamespace(info=str, error=lambda text, *values: logged.append(text % values))
    monkeypatch.setattr(CatNotifier, "log", log)
    with mail_server() as (fields, received):
        notifier = CatNotifier(to="a@example.com, gone@example.com", smtp_conn_id=connect("picky", **fields))
        notifier.send_digest({"dag": None}, [Result(verdict="Failed", name="t")], "suite")
    assert len(received) == 1
    (line,) = logged
    assert "gone@example.com" in line
    assert "a@example.com" not in line


@pytest.mark.slow
def test_a_post_that_comes_too_fast_is_sent_again(connect):
    with webhook(busy_for=2) as (fields, received):
        notifier = CatNotifier(slack_webhook_conn_id=connect("busy", **fields))
        notifier.send_digest({}, [Result(verdict="Failed", name="t")], "suite")
    assert len(received) == 1


@pytest.mark.slow
def test_a_server_that_goes_silent_after_the_body_gets_the_mail_once(connect):
    with mail_server(goes_silent=True) as (fields, received):
        fields["extra"] |= {"timeout": 1, "retry_limit": 5}
        with pytest.raises(OSError, match="timed out"):
            send_mail(connect("silent", **fields), "a@example.com", None, "Failed", "plain", "html")
    assert len(received) == 1
