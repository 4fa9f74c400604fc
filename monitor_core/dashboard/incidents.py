"""Incidents with their history, and the messages that told of them."""

from collections.abc import Sequence

import sqlalchemy as sa

from monitor_core.dashboard.disclosure import Disclosure
from monitor_core.dashboard.records import Json, NotFoundError, Record
from monitor_core.errors import ConfigError
from monitor_core.incidents.ledger import Incident
from monitor_core.store import incidents as stored
from monitor_core.store.outbox import delivery_log
from monitor_core.store.schema.base import in_window
from monitor_core.store.schema.runs import runs

MOST_LISTED = 500
_MOST_MESSAGES = 200


def listing(connection: sa.Connection, records: Sequence[Record], *, closed: bool) -> Json:
    """These monitors' incidents: open ones first, then the worst, then the newest."""
    rules = {record.name: Disclosure(record) for record in records}
    only = records[0].name if len(records) == 1 else None
    found = [pair for pair in stored.list_incidents(connection, only, closed=closed) if pair[0] in rules]
    found.sort(key=lambda pair: (0, 0) if pair[1].state == "open" else (1, -(pair[1].id or 0)))
    return {"total": len(found), "incidents": [_as_json(rules[name], one) for name, one in found[:MOST_LISTED]]}


def find(record: Record, number: int) -> Incident:
    """Permissions go by monitor, so another monitor's incident is as good as absent."""
    try:
        monitor, found = stored.find_incident(record.connection, number)
    except ConfigError:
        monitor = ""
    if monitor != record.name:
        raise NotFoundError(f"{record.name} has no incident {number}.")
    return found


def incident(record: Record, number: int) -> Json:
    found, disclosure = find(record, number), Disclosure(record)
    history = [
        {
            "kind": event.kind,
            "severity": event.severity,
            "window": record.calendar.latest(event.window_end).describe(record.zone) if event.window_end else None,
            "detail": event.detail
            if event.actor
            else record.privacy.words(found.subject.column, found.metric, event.detail),
            "actor": event.actor,
            "at": record.time(event.created_at),
        }
        for event in stored.history(record.connection, number)
    ]
    told = [message for message in deliveries(record)["deliveries"] if number in message["incidents"]]
    return _as_json(disclosure, found) | {"run": _run_of(record, found), "history": history, "deliveries": told}


def deliveries(record: Record) -> Json:
    """The newest messages. Their text stays in the store, as it was written under the rules of its day."""
    return {
        "deliveries": [
            {
                "channel": row.channel,
                "kind": row.content["kind"],
                "window": row.content["period"],
                "incidents": [notice["incident"]["id"] for notice in row.content["notices"]],
                "state": row.state,
                "attempts": row.attempts,
                "error": row.error,
                "at": record.time(row.attempted_at or row.created_at),
            }
            for row in delivery_log(record.connection, record.name, most=_MOST_MESSAGES)
        ]
    }


def _run_of(record: Record, found: Incident) -> int | None:
    current = sa.select(runs.c.id).where(in_window(runs, record.name, found.window), runs.c.is_current)
    run: int | None = record.connection.scalar(current)
    return run


def _as_json(disclosure: Disclosure, found: Incident) -> Json:
    record = disclosure.record
    facts = disclosure.finding(found.as_json(record.zone), _run_of(record, found) if found.subject.segment else None)
    return facts | {"monitor": record.name, "window": found.window.describe(record.zone)}
