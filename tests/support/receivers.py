"""A mail server and a webhook on localhost, which keep what they get."""

import asyncio
import email
import email.policy
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

from aiosmtpd.controller import Controller

from demo.stack import free_port


@contextmanager
def mail_server(goes_silent=False, **settings):
    """An Airflow connection, and the list that mail arrives in. It may take a mail and then never say so."""
    received = []

    class Handler:
        async def handle_RCPT(self, server, session, envelope, address, options):
            if address.startswith("gone@"):
                return "550 No such user"
            envelope.rcpt_tos.append(address)
            return "250 OK"

        async def handle_DATA(self, server, session, envelope):
            received.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
            await asyncio.sleep(5 if goes_silent else 0)
            return "250 OK"

    server = Controller(Handler(), hostname="127.0.0.1", port=free_port(), **settings)
    server.start()
    extra = {"disable_ssl": True, "disable_tls": True, "from_email": "airflow@example.com", "retry_limit": 1}
    yield {"conn_type": "smtp", "host": "127.0.0.1", "port": server.port, "extra": extra}, received
    server.stop()


@contextmanager
def webhook(busy_for=0):
    """It answers its first `busy_for` posts as Slack does when they come too fast."""
    received, refusals = [], list(range(busy_for))

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            post = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if refusals:
                refusals.pop()
                self.send_response(429)
                self.send_header("Retry-After", "0")
            else:
                received.append(post)
                self.send_response(200)
            self.end_headers()
            self.wfile.write(b"ok")

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield {"conn_type": "slackwebhook", "password": f"http://127.0.0.1:{server.server_port}/hook"}, received
        server.shutdown()
