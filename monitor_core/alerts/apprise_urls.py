"""Teams, PagerDuty and the other services that Apprise has a URL for."""

import logging
import re
from collections.abc import Sequence

from monitor_core.alerts.message import ONGOING, Message
from monitor_core.alerts.transport import ANSWER_SECONDS, SendError
from monitor_core.config.channels import Channel
from monitor_core.errors import require
from monitor_core.secrets import mask

_TYPES = {"critical": "failure", "warning": "warning", "ok": "success", "closed": "info"}
# Apprise passes on what Slack, Discord and Mattermost read as a mention.
_MENTION = re.compile(r"(<(?=[!@#])|@(?=everyone|here|channel|all))")


def send(channel: Channel, url: str, message: Message, reached: Sequence[str]) -> None:
    apprise = require("apprise", extra="apprise")
    for name in ("apprise", "urllib3.connectionpool"):
        logging.getLogger(name).addFilter(_without_secrets)
    service = apprise.Apprise.instantiate(url, asset=apprise.AppriseAsset(app_id="Driftline", http_redirects=False))
    if service is None:
        raise SendError(f"Apprise cannot read this {url.partition(':')[0]}:// URL")
    if "rto=" not in url:
        # Apprise gives up after four seconds, and cannot say whether the message had been handed over by then.
        service.socket_read_timeout = ANSWER_SECONDS
    kind = _TYPES[message.tone]
    if url.lower().startswith("pagerduty:"):
        # One alert stands for the monitor. Good news must page nobody, and resolves it when nothing is left open.
        service.dedup = service.dedup or f"driftline/{message.kind}/{message.monitor}"
        if message.notices and message.notices[0].news not in ONGOING:
            if message.open_incidents:
                return
            service.action = "resolve"
    title, body = (_MENTION.sub("\\1\N{ZERO WIDTH SPACE}", text) for text in (message.subject, message.plain_text()))
    with apprise.Apprise(service).notify(body, title, kind, body_format="text") as result:
        if not result:
            causes = " ".join(dict.fromkeys(entry.message for entry in result.logs()))
            raise SendError(causes or f"{service.service_name} did not take the message", transient=True)


def _without_secrets(record: logging.LogRecord) -> bool:
    """At the debug level these libraries log whole URLs and payloads."""
    record.msg, record.args = mask(record.getMessage()), ()
    return True
