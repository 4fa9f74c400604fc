"""An HTTP server on loopback that stands in for Slack or any other webhook."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

import pytest

SECRET = "T0001/B0002/s3cr3tWebhookToken"


class Request(NamedTuple):
    path: str
    headers: dict
    json: dict
    status: int
    time: float


class WebhookServer:
    """Answers with `replies` in turn, each (status, headers, body), and then with `status`."""

    def __init__(self, *, context=None):
        self.requests, self.replies, self.status = [], [], 200
        self.before_reply = lambda: None
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.owner = self
        if context:
            self._server.socket = context.wrap_socket(self._server.socket, server_side=True)
        self.port = self._server.server_port
        self.url = f"{'https' if context else 'http'}://127.0.0.1:{self.port}/services/{SECRET}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    @property
    def messages(self):
        """The payloads that it took."""
        return [request.json for request in self.requests if request.status < 300]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        owner = self.server.owner
        content = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "null")
        status, headers, body = owner.replies.pop(0) if owner.replies else (owner.status, {}, "ok")
        owner.requests.append(Request(self.path, dict(self.headers), content, status, time.monotonic()))
        owner.before_reply()
        self.send_response(status)
        for name, value in {"Content-Length": len(body.encode()), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body.encode())

    do_GET = do_POST

    def log_message(self, *_):
        pass


@pytest.fixture
def webhook_server():
    with WebhookServer() as server:
        yield server
