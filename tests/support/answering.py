"""A stand-in for a service that speaks JSON over HTTP."""

import gzip
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@contextmanager
def answering(answer):
    """``answer`` takes a request's path and JSON, and gives that of the response, perhaps with an error's code."""

    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            body = gzip.decompress(body) if body.startswith(b"\x1f\x8b") else body
            answered = answer(self.path, json.loads(body or "{}"))
            response = json.dumps(answered).encode()
            self.send_response(answered.get("error", {}).get("code", 200))
            self.send_header("Content-Length", str(len(response)))
            self.end_headers()
            self.wfile.write(response)

        def log_message(self, *_):
            pass

        do_GET = do_POST = respond

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()
