"""Posts JSON: the plain webhook's payload, and the request that Slack's shares."""

import base64
import json
import re
import ssl
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from http.client import HTTPConnection, HTTPException, HTTPResponse, HTTPSConnection
from typing import Any
from urllib import request
from urllib.error import URLError
from urllib.parse import unquote, urlsplit

from monitor_core.alerts.message import Message
from monitor_core.alerts.transport import ANSWER_SECONDS, TIMEOUT_SECONDS, SendError
from monitor_core.config.channels import Channel

LONGEST_PAUSE_SECONDS = 86_400


class _SlowReplyHttp(HTTPConnection):
    def getresponse(self) -> HTTPResponse:
        self.sock.settimeout(ANSWER_SECONDS)
        try:
            return super().getresponse()
        except TimeoutError:
            raise SendError.unanswered(self.host, ANSWER_SECONDS) from None


class _SlowReplyHttpTls(_SlowReplyHttp, HTTPSConnection):
    pass


class _Handler(request.HTTPHandler, request.HTTPSHandler):
    def http_open(self, req: request.Request) -> HTTPResponse:
        return self.do_open(_SlowReplyHttp, req)

    def https_open(self, req: request.Request) -> HTTPResponse:
        return self.do_open(_SlowReplyHttpTls, req, context=ssl.create_default_context())


def send(channel: Channel, url: str, message: Message, reached: Sequence[str]) -> None:
    post(url, payload(message), {"Idempotency-Key": message.id, **channel.headers})


def payload(message: Message) -> dict[str, Any]:
    return {
        "id": message.id,
        "kind": message.kind,
        "monitor": message.monitor,
        "status": message.tone,
        "window": message.window,
        "title": message.subject,
        "text": message.plain_text(),
        "incidents": [{"news": notice.news, **notice.incident} for notice in message.notices],
        "omitted": message.omitted,
        "open_incidents": message.open_incidents,
        "explained": message.explained,
        "links": message.links,
    }


def post(url: str, body: Mapping[str, Any], headers: Mapping[str, str]) -> None:
    """One request. Errors name the host alone, since the rest of the URL is the secret."""
    parts = urlsplit(url)
    login, _, host = parts.netloc.rpartition("@")
    sent = {"Content-Type": "application/json", "User-Agent": "Driftline"}
    if login:
        sent["Authorization"] = f"Basic {base64.b64encode(unquote(login).encode()).decode()}"
    # An opener of just these handlers follows no redirect. Plain HTTP is for loopback, and must not go to a proxy.
    opener = request.OpenerDirector()
    if parts.scheme == "https":
        opener.add_handler(request.ProxyHandler())
    opener.add_handler(_Handler())
    call = request.Request(parts._replace(netloc=host).geturl(), json.dumps(body).encode(), sent | dict(headers))
    try:
        with opener.open(call, timeout=TIMEOUT_SECONDS) as response:
            status = response.status
            if 200 <= status < 300:
                return
            answer, pause = response.read(100).decode(errors="replace").strip(), response.headers["Retry-After"]
    except HTTPException:
        raise SendError(f"{host} broke off, or does not speak HTTP", transient=True) from None
    except OSError as error:
        raise SendError.unreachable(host, error.reason if isinstance(error, URLError) else error) from None
    # Slack answers with a code such as `no_service`. Anything longer may repeat the URL.
    code = f" ({answer})" if re.fullmatch(r"[a-z_]+", answer) and answer not in url else ""
    advice = ", a redirect, which is not followed. Use the final URL" if 300 <= status < 400 else ""
    raise SendError(
        f"{host} answered HTTP {status}{code}{advice}",
        transient=status in (408, 425, 429) or status >= 500,
        fault="message" if status in (400, 413, 422) else "channel",
        retry_after=_seconds(pause),
    )


def _seconds(retry_after: str | None) -> float | None:
    """The header holds a number of seconds or a date."""
    text = (retry_after or "").strip()
    try:
        seconds = float(text) if text.isdigit() else (parsedate_to_datetime(text) - datetime.now(UTC)).total_seconds()
    except (TypeError, ValueError):
        return None
    return min(max(seconds, 0), LONGEST_PAUSE_SECONDS)
