"""Each warehouse's real client against a server on loopback that fails or stays silent. Every wait ends."""

import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from monitor_core import UnavailableError, run
from monitor_core.config.loading import build

pytestmark = [pytest.mark.engines, pytest.mark.timeout(60)]
LOGIN = {"success": True, "data": {"token": "t", "masterToken": "m", "sessionId": 1, "parameters": []}}


@pytest.fixture(params=["500", "silence"])
def port(request):
    """Snowflake's login succeeds, and nothing else does."""
    over = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            is_login = "login-request" in self.path
            if not is_login and request.param == "silence":
                over.wait()
                return
            body = json.dumps(LOGIN if is_login else {}).encode()
            self.send_response(200 if is_login else 500)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        do_GET = do_POST = answer

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield server.server_port
        over.set()
        server.shutdown()


def fails_in_time(url):
    source = {"url": url, "table": "logs", "timeout": "2 seconds"}
    with pytest.raises(UnavailableError):
        run(build({"name": "test", "task": "data", "source": source, "columns": {"timestamp": "ts"}}))


def test_snowflake(port, monkeypatch):
    # Otherwise the connector looks for cloud metadata servers.
    monkeypatch.setenv("SNOWFLAKE_DISABLE_PLATFORM_DETECTION", "true")
    fails_in_time(f"snowflake://user:password@account/db/public?host=127.0.0.1&port={port}&protocol=http")


def test_bigquery(port, monkeypatch):
    from google.auth.credentials import AnonymousCredentials

    monkeypatch.setenv("BIGQUERY_EMULATOR_HOST", f"http://127.0.0.1:{port}")
    monkeypatch.setattr("google.auth.default", lambda **_: (AnonymousCredentials(), "project"))
    fails_in_time("bigquery://project/dataset")


def test_trino(port):
    fails_in_time(f"trino://user@127.0.0.1:{port}/catalog/schema")


def test_spark():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        fails_in_time(f"sc://127.0.0.1:{silent.getsockname()[1]}")
