"""Records that a run failed, and tells the channels once for each outage."""

import re
from contextlib import suppress

import sqlalchemy as sa

from monitor_core.alerts.delivery import DeliveryReport, deliver, send_now
from monitor_core.alerts.message import Message, one_line
from monitor_core.alerts.tracking import rules_of
from monitor_core.config.channels import RUN_FAILED, by_name
from monitor_core.config.fields import Connections
from monitor_core.config.monitor import Monitor
from monitor_core.errors import DriftlineError
from monitor_core.secrets import mask
from monitor_core.store import outbox
from monitor_core.store.database import Store
from monitor_core.store.monitors import load_progress, refuse_clash, register
from monitor_core.store.schema.alerts import outages
from monitor_core.windows import Window

_LONGEST_ERROR = 1000


def record_failure(monitor: Monitor, store: Store, window: Window, error: str) -> None:
    """For a run that someone is watching: the dashboard shows it, and nobody is told."""
    with suppress(DriftlineError), store.writing(monitor.name) as connection:
        _note_outage(connection, monitor, window, one_line(mask(error), _LONGEST_ERROR), is_told=False)


def announce_failure(
    monitor: Monitor,
    store: Store | None,
    window: Window,
    error: str,
    *,
    connections: Connections | None = None,
    run_url: str | None = None,
    is_salvaged: bool = False,
) -> DeliveryReport:
    """Record that a run failed for good, and say so: once for an outage, and at the reminder interval while it lasts.

    With no store, or one that is down, nothing can be remembered, and the message is sent each time. A monitor that
    `is_salvaged` from a broken file may lack channels, so the messages that wait in the outbox are left alone.
    """
    error = one_line(mask(error), _LONGEST_ERROR)
    text = f"Until a run succeeds, alerts may be missed. The error: {error}"
    message = Message.about(
        monitor, window, run_url, kind="failure", tone="critical", headline="the run failed", text=text
    )
    channels = by_name(monitor.notify)
    names = [name for name, channel in channels.items() if channel.wants(RUN_FAILED, "critical")] or list(channels)
    if store is None:
        return send_now(monitor, message, names, connections=connections)
    try:
        with store.writing(monitor.name) as connection:
            is_news = _note_outage(connection, monitor, window, error, is_told=bool(names))
            for name in names if is_news and not is_salvaged else ():
                outbox.enqueue(connection, monitor.name, name, message.as_json())
    except DriftlineError:
        return send_now(monitor, message, names, connections=connections)
    if not is_salvaged:
        return deliver(monitor, store, connections=connections)
    report = send_now(monitor, message, names if is_news else (), connections=connections)
    if report.failed and not report.sent:
        with suppress(DriftlineError), store.writing(monitor.name) as connection:
            connection.execute(outages.update().where(outages.c.monitor == monitor.name).values(is_announced=False))
    return report


def _note_outage(connection: sa.Connection, monitor: Monitor, window: Window, error: str, *, is_told: bool) -> bool:
    """Record a failure, and say whether it is news. One of a window that later runs have passed is neither."""
    refuse_clash(connection, monitor)
    if window.end < (load_progress(connection, monitor.name).ran_until or window.end):
        return False
    register(connection, monitor)
    mine = outages.c.monitor == monitor.name
    announced_at, failed_until, is_news, was_told = window.end, window.end, True, False
    if last := connection.execute(outages.select().where(mine)).first():
        # A step after the saving can fail every night, although each night's run is saved.
        is_next = window.end <= next(monitor.calendar.following(last.failed_until)).end
        recurs = is_next and re.sub(r"\d+", "", error) == re.sub(r"\d+", "", last.error)
        if recurs or not last.has_run_since:
            failed_until, was_told = max(window.end, last.failed_until), last.is_announced
            is_news = not was_told or rules_of(monitor).reminder_is_due(last.announced_at, window)
            announced_at = window.end if is_news and is_told else last.announced_at
    connection.execute(outages.delete().where(mine))
    row = {"error": error, "failed_until": failed_until, "announced_at": announced_at, "has_run_since": False}
    connection.execute(outages.insert().values(monitor=monitor.name, is_announced=was_told or is_told, **row))
    return is_news
