"""A mail server and a stand-in for Slack, on loopback, that keep what they are sent."""

import asyncio
import email
import email.policy
import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from email.message import EmailMessage
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import Any

from aiosmtpd.smtp import SMTP, Envelope

_HOST = "127.0.0.1"


@dataclass
class Inbox:
    mails: list[EmailMessage] = field(default_factory=list)
    posts: list[dict[str, Any]] = field(default_factory=list)
    channels: str = ""
    """The section of a monitor file that sends here."""

    async def handle_DATA(self, server: SMTP, session: object, envelope: Envelope) -> str:
        self.mails.append(email.message_from_bytes(envelope.original_content or b"", policy=email.policy.default))
        return "250 OK"


@contextmanager
def listening() -> Iterator[Inbox]:
    inbox = Inbox()

    class Slack(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            inbox.posts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()

        def log_message(self, *_: object) -> None:
            pass

    loop = asyncio.new_event_loop()
    mail = loop.run_until_complete(loop.create_server(lambda: SMTP(inbox, hostname="localhost", loop=loop), _HOST, 0))
    with HTTPServer((_HOST, 0), Slack) as slack:
        inbox.channels = (
            "notify:\n"
            f'  - {{email: [ml-oncall@example.com], smtp: "smtp://{_HOST}:{mail.sockets[0].getsockname()[1]}"}}\n'
            f'  - {{slack: "http://{_HOST}:{slack.server_port}/slack"}}\n'
        )
        threads = [threading.Thread(target=serve, daemon=True) for serve in (loop.run_forever, slack.serve_forever)]
        for thread in threads:
            thread.start()
        try:
            yield inbox
        finally:
            slack.shutdown()
            loop.call_soon_threadsafe(loop.stop)
            for thread in threads:
                thread.join()
            mail.close()
            loop.close()
