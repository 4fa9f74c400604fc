"""Sends what waits in the outbox: each channel on its own, in order, with every attempt logged."""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from importlib import import_module
from typing import Any

import sqlalchemy as sa

from monitor_core.alerts.message import Message, one_line
from monitor_core.alerts.transport import SendError
from monitor_core.config.channels import Channel, by_name, checked_url
from monitor_core.config.fields import Connections
from monitor_core.config.monitor import Monitor
from monitor_core.errors import DriftlineError, UnavailableError
from monitor_core.store import outbox
from monitor_core.store.database import Store

BACK_OFF_SECONDS = (0.5, 2.0)
LONGEST_WAIT_SECONDS = 30
"""A server that asks for a longer pause is left to a later run."""
MOST_EXPLAINED = 5

# A sender holds up to two of the 15 connections in the store's pool.
_MOST_AT_ONCE = 7
# Each has a function `send`, and is imported only when there is something for it.
_SENDERS = {"email": "mail", "slack": "slack", "webhook": "webhook", "apprise": "apprise_urls"}


@dataclass
class DeliveryReport:
    sent: list[str] = field(default_factory=list)
    """A channel's name for each message that arrived."""
    failed: dict[str, str] = field(default_factory=dict)
    """Why, for each channel that is still owed a message, or that has newly refused a recipient for good."""

    owed: bool = False
    """Whether a message still waits."""

    @property
    def cause(self) -> str:
        causes = "; ".join(f"{name}: {cause.rstrip('.')}" for name, cause in self.failed.items())
        return f"Could not send to {causes}."

    def raise_for_failures(self) -> None:
        if self.failed:
            raise UnavailableError(self.cause)


def deliver(
    monitor: Monitor, store: Store, *, connections: Connections | None = None, explained: Sequence[str] = ()
) -> DeliveryReport:
    """Send whatever is undelivered for the monitor. `explained` is quoted in each channel's newest message."""
    with store.reading() as connection:
        names = outbox.waiting_channels(connection, monitor.name)
    channels = by_name(monitor.notify)

    def drain(name: str) -> Iterator[str | None]:
        with outbox.turn_to_send(store, monitor.name, name):
            yield from _Queue(store, monitor.name, name).drain(channels.get(name), connections, explained)

    if (report := _each(names, drain)).failed:
        with store.reading() as connection:
            report.owed = bool(outbox.waiting_channels(connection, monitor.name))
    return report


def send_now(
    monitor: Monitor, message: Message, names: Sequence[str], *, connections: Connections | None = None
) -> DeliveryReport:
    """Send to these channels with no outbox, and so with no record."""
    channels = by_name(monitor.notify)

    def send(name: str) -> Iterator[str | None]:
        *_, error = _attempts(channels[name], connections, message, [])
        yield str(error) if error else None

    return _each(names, send)


@dataclass(frozen=True)
class _Queue:
    """The messages that wait for one channel."""

    store: Store
    monitor: str
    name: str

    def drain(
        self, channel: Channel | None, connections: Connections | None, explained: Sequence[str]
    ) -> Iterator[str | None]:
        """For each message that is tried, None or why it still waits."""
        with self.store.reading() as connection:
            rows = outbox.waiting(connection, self.monitor, self.name)
        if channel is None:
            for row in rows:
                self._record(row, "dropped", error="The monitor no longer has this channel.")
            return
        if resume := max((row.not_before for row in rows if row.not_before), default=None):
            pause = (resume - datetime.now(UTC)).total_seconds()
            if pause > LONGEST_WAIT_SECONDS:
                yield f"it asked for a pause until {resume:%Y-%m-%d %H:%M:%S} UTC"
                return
            time.sleep(max(pause, 0))
        refused: list[sa.Row[Any]] = []
        for row in rows:
            message = Message.from_json(row.content)
            if row is rows[-1] and message.tone in ("warning", "critical") and message.notices:
                message.explained = [one_line(sentence) for sentence in explained[:MOST_EXPLAINED]]
            error = self._send(row, channel, connections, message)
            yield str(error) if error else None
            if error is None or error.refused:
                while refused:
                    self._record(refused.pop(), "dropped", error="The channel refused it, and took a later message.")
            elif error.fault == "channel":
                return
            elif error.fault == "message":
                refused.append(row)

    def _send(
        self, row: sa.Row[Any], channel: Channel, connections: Connections | None, message: Message
    ) -> SendError | None:
        reached, error = list(row.reached), None
        for error in _attempts(channel, connections, message, reached):
            if error is None:
                self._record(row, "sent")
            elif error.refused:
                # Waiting would not help them, and every later run would fail. So it is an error only once.
                with self.store.reading() as connection:
                    known = outbox.last_sent_error(connection, self.monitor, self.name)
                self._record(row, "sent", error=str(error), reached=reached)
                return None if all(f" {address} (" in known for address in error.refused) else error
            else:
                pause = error.retry_after
                not_before = datetime.now(UTC) + timedelta(seconds=pause) if pause else None
                self._record(row, "waiting", error=str(error), reached=reached, not_before=not_before)
        return error

    def _record(self, row: sa.Row[Any], state: outbox.MessageState, **outcome: Any) -> None:
        # Under a key of its own, so that on PostgreSQL a long run of the monitor does not delay the record.
        with self.store.writing(f"{self.monitor}/{self.name}/log") as connection:
            outbox.record(connection, row.id, state, **outcome)


def _each(names: Sequence[str], work: Callable[[str], Iterator[str | None]]) -> DeliveryReport:
    """Work on the channels side by side, so that one that hangs delays no other."""
    report = DeliveryReport()
    with ThreadPoolExecutor(_MOST_AT_ONCE) as pool:
        for name, outcomes in zip(names, pool.map(lambda name: list(work(name)), names), strict=True):
            report.sent += [name for cause in outcomes if cause is None]
            if cause := next(filter(None, outcomes), None):
                report.failed[name] = cause
    return report


def _attempts(
    channel: Channel, connections: Connections | None, message: Message, reached: list[str]
) -> Iterator[SendError | None]:
    """Try a message until it arrives or trying is of no use; yields each outcome, and adds to `reached`."""
    for back_off in (*BACK_OFF_SECONDS, None):
        error = _attempt(channel, connections, message, reached)
        reached += error.reached if error else ()
        yield error
        if not error or not error.transient or back_off is None or (error.retry_after or 0) > LONGEST_WAIT_SECONDS:
            return
        time.sleep(max(back_off, error.retry_after or 0))


def _attempt(
    channel: Channel, connections: Connections | None, message: Message, reached: list[str]
) -> SendError | None:
    try:
        url = channel.url
        if url is None:
            if connections is None or channel.connection is None:
                return SendError(f"the Airflow connection {channel.connection!r} can only be read in an Airflow task")
            url = checked_url(channel.kind, connections(channel.connection))
        import_module(f"monitor_core.alerts.{_SENDERS[channel.kind]}").send(channel, url, message, reached)
    except SendError as error:
        return error
    except (DriftlineError, ValueError) as error:
        return SendError(str(error))
    except Exception as error:
        # A secrets backend or an Apprise plugin can raise anything, and the other channels must still be served.
        return SendError(f"{type(error).__name__}: {error}")
    return None
