"""Sends what waits in the outbox: each channel on its own, in order, with every attempt logged."""

import re
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from importlib import import_module
from typing import Any

import sqlalchemy as sa

from monitor_core.alerts.message import Message, one_line
from monitor_core.alerts.tracking import rules_of
from monitor_core.alerts.transport import SendError
from monitor_core.config.channels import RUN_FAILED, Channel, by_name, checked_url
from monitor_core.config.fields import Connections
from monitor_core.config.monitor import Monitor
from monitor_core.errors import DriftlineError, UnavailableError
from monitor_core.secrets import mask
from monitor_core.store import outbox
from monitor_core.store.database import Store
from monitor_core.store.schema.alerts import outages
from monitor_core.windows import Window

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
    """Why, for each channel that is still owed a message."""

    def raise_for_failures(self) -> None:
        if self.failed:
            causes = "; ".join(f"{name}: {cause.rstrip('.')}" for name, cause in self.failed.items())
            raise UnavailableError(f"Could not send to {causes}.")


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

    return _each(names, drain)


def send_now(
    monitor: Monitor, message: Message, names: Sequence[str], *, connections: Connections | None = None
) -> DeliveryReport:
    """Send to these channels with no outbox, and so with no record."""
    channels = by_name(monitor.notify)

    def send(name: str) -> Iterator[str | None]:
        *_, error = _attempts(channels[name], connections, message, [])
        yield str(error) if error else None

    return _each(names, send)


def announce_failure(
    monitor: Monitor,
    store: Store | None,
    window: Window,
    error: str,
    *,
    connections: Connections | None = None,
    run_url: str | None = None,
) -> DeliveryReport:
    """Say that a run failed for good: once for an outage, and again at the reminder interval while it lasts.

    With no store, or one that is down, nothing can be remembered, and the message is sent each time.
    """
    error = one_line(mask(error), 1000)
    text = f"Until a run succeeds, alerts may be missed. The error: {error}"
    message = Message.about(
        monitor, window, run_url, kind="failure", tone="critical", headline="the run failed", text=text
    )
    channels = by_name(monitor.notify)
    names = [name for name, channel in channels.items() if channel.wants(RUN_FAILED, "critical")] or list(channels)
    if store is not None:
        try:
            with store.writing(monitor.name) as connection:
                if _note_outage(connection, monitor, window, error):
                    for name in names:
                        outbox.enqueue(connection, monitor.name, name, message.as_json())
        except UnavailableError:
            pass
        else:
            return deliver(monitor, store, connections=connections)
    return send_now(monitor, message, names, connections=connections)


def _note_outage(connection: sa.Connection, monitor: Monitor, window: Window, error: str) -> bool:
    """Record a failure, and say whether it is news."""
    mine = outages.c.monitor == monitor.name
    announced_at, failed_until, is_news = window.end, window.end, True
    if last := connection.execute(outages.select().where(mine)).first():
        # A step after the saving can fail every night, although each night's run is saved.
        is_next = window.end <= next(monitor.calendar.following(last.failed_until)).end
        recurs = is_next and re.sub(r"\d+", "", error) == re.sub(r"\d+", "", last.error)
        if recurs or not last.has_run_since:
            failed_until = max(window.end, last.failed_until)
            is_news = rules_of(monitor).reminder_is_due(last.announced_at, window)
            announced_at = window.end if is_news else last.announced_at
    connection.execute(outages.delete().where(mine))
    row = {"error": error, "failed_until": failed_until, "announced_at": announced_at, "has_run_since": False}
    connection.execute(outages.insert().values(monitor=monitor.name, **row))
    return is_news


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
            if error is None:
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
