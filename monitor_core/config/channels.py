"""Channels: where messages go, and which incidents each hears of."""

import re
from collections import Counter
from collections.abc import Sequence
from ipaddress import ip_address
from typing import Annotated, Literal, Self
from urllib.parse import SplitResult, parse_qsl, urlsplit

from pydantic import AfterValidator, Field, model_validator

from monitor_core.config.expectations import group_of
from monitor_core.config.fields import Many, Section, Severity, Word
from monitor_core.secrets import remember, remember_url

ChannelKind = Literal["email", "slack", "webhook", "apprise"]

RUN_FAILED = "run_failed"
"""Stands for a failed run in a channel's `policies`."""

_ADDRESS = r"[\w.!#$%&'*+/=?^`{|}~-]+@[\w.-]+"
_MAILBOX = re.compile(rf"({_ADDRESS})|[^<>@\x00-\x1f\x85\u2028\u2029]*<({_ADDRESS})>")
_HEADER_NAME = re.compile(r"[A-Za-z0-9_-]+")
_SHORTEST_TOKEN = 12


def bare_address(mailbox: str) -> str:
    """The address in `a@example.com` or `Name <a@example.com>`."""
    if not (match := _MAILBOX.fullmatch(mailbox.strip())):
        raise ValueError(f"{mailbox!r} is not one e-mail address. Write several as [a@example.com, b@example.com].")
    if not (address := match[1] or match[2]).isascii():
        raise ValueError(f"{address!r} has letters outside ASCII, which many mail servers refuse. Use an alias.")
    return address


def checked_url(kind: ChannelKind, url: str) -> str:
    """The address of a channel, if it is safe to use. From now on its secrets are masked."""
    url = url.strip()
    remember_url(url)
    if kind == "apprise":
        if "://" not in url:
            raise ValueError("Expected an Apprise URL, such as pagerduty://key@token.")
        # Apprise takes its URL apart, and any long piece may be a key.
        for secret in (url, *(piece for piece in re.split(r"[/?&=@]", url) if len(piece) >= _SHORTEST_TOKEN)):
            remember(secret)
        return url
    parts = _split(url)
    if kind == "email":
        if not parts or parts.scheme not in ("smtp", "smtps") or parts.path.strip("/") or parts.fragment:
            raise ValueError(
                "Write the mail server as smtp://host:port or smtps://user:password@host, with any / ? # in the "
                "password percent-encoded."
            )
        if any(key != "from" for key, _ in parse_qsl(parts.query, keep_blank_values=True)):
            raise ValueError("A mail server's URL takes no option but ?from=. Percent-encode a ? in the password.")
    elif not parts or not (parts.scheme == "https" or (parts.scheme == "http" and is_loopback(parts.hostname))):
        raise ValueError("A webhook's URL must start with https://, or with http:// for localhost.")
    elif not re.fullmatch(r"[!-~]+", url):
        raise ValueError("A webhook's URL cannot hold spaces or letters outside ASCII. Percent-encode them.")
    else:
        remember(url)
    return url


def _split(url: str) -> SplitResult | None:
    try:
        parts = urlsplit(url)
        return parts if parts.hostname and parts.port != 0 else None
    except ValueError:
        return None


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ip_address(host or "").is_loopback
    except ValueError:
        return False


def _mailbox(text: str) -> str:
    bare_address(text)
    return text.strip()


def _headers(headers: dict[str, str]) -> dict[str, str]:
    for name, value in headers.items():
        if not _HEADER_NAME.fullmatch(name) or not re.fullmatch(r"[ -~]*", value.strip()):
            raise ValueError("A header has a name such as X-Api-Key, and one line of ASCII text as its value.")
    return {name: value.strip() for name, value in headers.items()}


def _link(url: str) -> str:
    parts = _split(url)
    if not parts or parts.scheme not in ("http", "https") or "@" in parts.netloc or re.search(r"[\s<>|?#]", url):
        raise ValueError("Write the dashboard's address like https://airflow.example.com/driftline, with no login.")
    return url.rstrip("/")


Mailbox = Annotated[str, AfterValidator(_mailbox)]
DashboardUrl = Annotated[str, AfterValidator(_link)]


class Channel(Section):
    """One destination."""

    name: Annotated[str, Field(pattern=r"^[^\x00-\x1f]{1,100}$")] | None = None
    """Deliveries are logged under it. Default: its kind, followed by its connection and routing."""
    email: Annotated[Many[Mailbox], Field(max_length=100)] = ()
    sender: Mailbox | None = Field(default=None, alias="from")
    """Default: the SMTP login if it is an address, else driftline@ the first recipient's domain."""
    smtp: Annotated[str, AfterValidator(lambda url: checked_url("email", url))] | None = Field(None, repr=False)
    slack: Annotated[str, AfterValidator(lambda url: checked_url("slack", url))] | None = Field(None, repr=False)
    webhook: Annotated[str, AfterValidator(lambda url: checked_url("webhook", url))] | None = Field(None, repr=False)
    headers: Annotated[dict[str, str], AfterValidator(_headers)] = Field(default_factory=dict, repr=False)
    """Sent with each request of a JSON webhook."""
    apprise: Annotated[str, AfterValidator(lambda url: checked_url("apprise", url))] | None = Field(None, repr=False)
    connection: str | None = None
    """An Airflow connection that holds the address."""
    type: Word[ChannelKind] | None = None
    """What the connection is for. Default: email if there are recipients, else slack."""
    min_severity: Word[Severity] = "warning"
    policies: Many[str] = ()
    """Only incidents of these policies. Default: all."""

    @property
    def kind(self) -> ChannelKind:
        if self.email or self.smtp:
            return "email"
        if self.connection:
            return self.type or "slack"
        return "webhook" if self.webhook else "apprise" if self.apprise else "slack"

    @property
    def url(self) -> str | None:
        return self.smtp or self.slack or self.webhook or self.apprise

    def wants(self, policy: str, severity: Severity) -> bool:
        reaches = severity == "critical" or self.min_severity == "warning"
        return reaches and (not self.policies or policy in self.policies or group_of(policy) in self.policies)

    @model_validator(mode="after")
    def _one_destination(self) -> Self:
        if self.kind == "email":
            if not self.email:
                raise ValueError("Name the recipients, as in email: [oncall@example.com].")
            if self.slack or self.webhook or self.apprise:
                raise ValueError("A channel has one destination. Give e-mail an entry of its own.")
            self.exactly_one("smtp", "connection")
        else:
            self.exactly_one("email", "slack", "webhook", "apprise", "connection")
        if self.type not in (None, self.kind):
            raise ValueError(f"Its type is {self.type}, but its other keys are for {self.kind}. Remove type.")
        if (self.sender and self.kind != "email") or (self.headers and self.kind != "webhook"):
            raise ValueError("Only e-mail has a from, and only a JSON webhook has headers.")
        return self


def by_name(channels: Sequence[Channel]) -> dict[str, Channel]:
    """Each channel under its name.

    A default name leaves the address out, so what is waiting for a channel still goes out after its URL is corrected.
    """
    given = Counter(channel.name for channel in channels if channel.name)
    if repeated := [name for name, count in given.items() if count > 1]:
        raise ValueError(f"Two channels are named {repeated[0]!r}. Give each its own name.")
    named: dict[str, Channel] = {}
    for channel in channels:
        critical = "critical" if channel.min_severity == "critical" else None
        stem = "-".join(filter(None, (channel.kind, channel.connection, critical, *sorted(channel.policies))))
        name, number = channel.name or stem, 1
        while not channel.name and (name in named or name in given):
            number += 1
            name = f"{stem}-{number}"
        named[name] = channel
    return named


def _distinct(channels: tuple[Channel, ...]) -> tuple[Channel, ...]:
    by_name(channels)
    return channels


Channels = Annotated[Many[Channel], Field(max_length=50), AfterValidator(_distinct)]
