"""Mail to a server that wants TLS and a login."""

import ssl
import subprocess

import pytest
from aiosmtpd.smtp import AuthResult

from cat_airflow.tasks.mail import send_mail
from tests.support.receivers import mail_server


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
