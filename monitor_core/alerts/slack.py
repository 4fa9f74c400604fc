"""A message as Slack's Block Kit, for an incoming webhook."""

import html
import json
from collections.abc import Sequence
from typing import Any

from monitor_core.alerts.message import MOST_SHOWN, Message, Tone, one_line
from monitor_core.alerts.webhook import post
from monitor_core.config.channels import Channel

# Slack takes 50 blocks, 150 characters in a header and 3,000 in any other text. It is also known to refuse blocks
# that add up to about 13,000 characters, although it does not document that.
MOST_IN_HEADER = 150
MOST_IN_TEXT = 3000
MOST_IN_BLOCKS = 12_000

_MARKS: dict[Tone, str] = {"critical": "🔴", "warning": "🟠", "ok": "🟢", "closed": "⚪"}

Block = dict[str, Any]


def send(channel: Channel, url: str, message: Message, reached: Sequence[str]) -> None:
    post(url, payload(message), {})


def payload(message: Message) -> dict[str, Any]:
    shown = min(len(message.notices), MOST_SHOWN)
    while len(json.dumps(blocks := _blocks(message, shown))) > MOST_IN_BLOCKS and shown > 1:
        shown -= 1
    return {"text": _escaped(message.subject), "mrkdwn": False, "unfurl_links": False, "blocks": blocks}


def _blocks(message: Message, shown: int) -> list[Block]:
    title = one_line(f"{message.status}: {message.monitor}", MOST_IN_HEADER)
    blocks: list[Block] = [{"type": "header", "text": _plain(title)}, *_aside(message.period), *_section(message.text)]
    for notice in message.notices[:shown]:
        blocks += _section(f"{_MARKS[notice.tone]} {notice.title}: {notice.change}")
        blocks += _aside(f"{notice.label} · {notice.facts}")
    blocks += _aside(message.remainder(shown)) + _section("\n".join(message.explained))
    links = [f"<{_escaped(url.replace('|', '%7C'))}|{name}>" for name, url in message.named_links.items()]
    if links and len(text := "  ·  ".join(links)) <= MOST_IN_TEXT:
        blocks.append({"type": "section", "text": {"type": "mrkdwn", "text": text, "verbatim": True}})
    return blocks


def _section(text: str) -> list[Block]:
    return [{"type": "section", "text": _plain(text)}] if text else []


def _aside(text: str) -> list[Block]:
    return [{"type": "context", "elements": [_plain(text)]}] if text else []


def _plain(text: str) -> Block:
    """Text that Slack neither formats nor searches for mentions."""
    return {"type": "plain_text", "text": _escaped(text)[:MOST_IN_TEXT], "emoji": False}


def _escaped(text: str) -> str:
    return html.escape(text, quote=False)
