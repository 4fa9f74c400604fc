"""Keeps incidents and their history, and records what people do about them."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import fields
from datetime import UTC, datetime
from typing import Any
from zoneinfo import ZoneInfo

import sqlalchemy as sa

from monitor_core.errors import ConfigError
from monitor_core.incidents.ledger import Event, Incident, Ledger, Rules, Streak
from monitor_core.policy.verdict import Subject
from monitor_core.privacy.rules import anonymous, is_anonymous
from monitor_core.store.database import Store
from monitor_core.store.schema.alerts import events, incidents, judged, streaks
from monitor_core.store.schema.base import LARGEST_ID
from monitor_core.store.schema.runs import monitors
from monitor_core.summary.groups import Group
from monitor_core.windows import Window

_SUBJECT = ("policy", "model", "segment", "column_name")


def load_ledger(connection: sa.Connection, monitor: str, rules: Rules) -> Ledger:
    ledger = Ledger(rules)
    for row in connection.execute(judged.select().where(judged.c.monitor == monitor)):
        ledger.judged[row.policy] = row.window_end
    for row in connection.execute(streaks.select().where(streaks.c.monitor == monitor)):
        ledger.streaks[_subject(row)] = Streak(**_attributes(Streak, row))
    matters = sa.or_(
        incidents.c.state == "open",
        incidents.c.tolerated,
        incidents.c.muted_until.is_not(None),
        incidents.c.untold.is_not(None),
    )
    for row in connection.execute(incidents.select().where(incidents.c.monitor == monitor, matters).order_by("id")):
        incident = _incident(row)
        if incident.state == "open" or incident.tolerated:
            ledger.live[incident.subject] = incident
        if incident.untold:
            ledger.touched[incident] = None
        if incident.muted_until:
            ledger.mutes[incident.subject] = incident.muted_until
    return ledger


def add_incidents(connection: sa.Connection, monitor: str, new: list[Incident]) -> None:
    """Store new incidents, and give each its id."""
    if new:
        insert = incidents.insert().returning(incidents.c.id, sort_by_parameter_order=True)
        rows = [_row(monitor, incident.subject, incident) for incident in new]
        for incident, number in zip(new, connection.scalars(insert, rows), strict=True):
            incident.id = number


def save_ledger(
    connection: sa.Connection, monitor: str, ledger: Ledger, changed: Iterable[Incident], happened: Iterable[Event]
) -> None:
    """Write what the ledger remembers, the changes to incidents stored before, and what happened."""
    now = datetime.now(UTC)
    for table in (judged, streaks):
        connection.execute(table.delete().where(table.c.monitor == monitor))
    writes: list[tuple[sa.Executable, list[dict[str, Any]]]] = [
        (judged.insert(), [{"monitor": monitor, "policy": p, "window_end": end} for p, end in ledger.judged.items()]),
        (streaks.insert(), [_row(monitor, subject, streak) for subject, streak in ledger.streaks.items()]),
        (
            incidents.update().where(incidents.c.id == sa.bindparam("number")),
            [_row(monitor, incident.subject, incident) | {"number": incident.id} for incident in changed],
        ),
        (
            events.insert().values(created_at=now),
            [
                {"incident_id": incident.id, "kind": kind, "window_end": window.end, "severity": level, "detail": text}
                for incident, kind, window, level, text in happened
            ],
        ),
    ]
    for statement, rows in writes:
        if rows:
            connection.execute(statement, rows)


def list_incidents(
    connection: sa.Connection, monitor: str | None = None, *, closed: bool = False
) -> list[tuple[str, Incident]]:
    """Incidents with their monitors' names: open ones first, then the worst, then the newest."""
    query = incidents.select().order_by(incidents.c.state != "open", incidents.c.severity, incidents.c.id.desc())
    if monitor:
        query = query.where(incidents.c.monitor == monitor)
    if not closed:
        query = query.where(incidents.c.state == "open")
    return [(row.monitor, _incident(row)) for row in connection.execute(query)]


def find_incident(connection: sa.Connection, number: int, *, open_only: bool = False) -> tuple[str, Incident]:
    query = incidents.select().where(incidents.c.id == number)
    if not 0 < number <= LARGEST_ID or not (row := connection.execute(query).first()):
        raise ConfigError(f"There is no incident {number} in this store. `driftline alerts` lists them.")
    if open_only and row.state != "open":
        raise ConfigError(f"Incident {number} is closed already: {row.state.replace('_', ' ')}.")
    return row.monitor, _incident(row)


def history(connection: sa.Connection, number: int) -> list[sa.Row[Any]]:
    """An incident's events, oldest first."""
    return list(connection.execute(events.select().where(events.c.incident_id == number).order_by("id")))


def zones(connection: sa.Connection) -> dict[str, ZoneInfo]:
    return {
        row.name: ZoneInfo(row.timezone) for row in connection.execute(sa.select(monitors.c.name, monitors.c.timezone))
    }


def acknowledge(store: Store, number: int, *, actor: str, note: str = "") -> None:
    """Stop the reminders. An escalation and the end are still announced."""
    _act(store, number, "acknowledged", {"acknowledged": True}, actor, note)


def mute(store: Store, number: int, until: datetime | None, *, actor: str, note: str = "") -> None:
    """Send nothing about the incident's subject in runs as of before `until`. None lifts the mute."""
    detail = f"until {until.isoformat()} {note}".strip() if until else note
    _act(store, number, "muted" if until else "unmuted", {"muted_until": until}, actor, detail)


def accept(store: Store, number: int, *, actor: str, note: str = "") -> None:
    """Close the incident, and take the data as it is now for normal."""
    values = {"state": "accepted", "tolerated": True, "closed_at": incidents.c.window_end}
    _act(store, number, "accepted", values, actor, note)


def _act(store: Store, number: int, kind: str, values: Mapping[str, Any], actor: str, detail: str) -> None:
    with store.reading() as connection:
        monitor, _ = find_incident(connection, number)
    with store.writing(monitor) as connection:
        is_mute = "muted_until" in values
        _, incident = find_incident(connection, number, open_only=not is_mute)
        if (until := values.get("muted_until")) and until <= incident.window.end:
            raise ConfigError(
                f"Incident {number} has breached since {until:%Y-%m-%d %H:%M}. Mute it until a later date."
            )
        same_subject = (
            incidents.c[name].is_not_distinct_from(part) for name, part in zip(_SUBJECT, incident.subject, strict=True)
        )
        which = same_subject if is_mute else [incidents.c.id == number]
        connection.execute(incidents.update().where(incidents.c.monitor == monitor, *which).values(values))
        event = {"kind": kind, "severity": incident.severity, "detail": detail, "actor": actor}
        connection.execute(events.insert().values(incident_id=number, created_at=datetime.now(UTC), **event))


def _subject(row: sa.Row[Any]) -> Subject:
    return Subject(*(getattr(row, name) for name in _SUBJECT))


def _incident(row: sa.Row[Any]) -> Incident:
    return Incident(_subject(row), **_attributes(Incident, row))


def _attributes(kind: type[Incident | Streak], row: sa.Row[Any]) -> dict[str, Any]:
    """A field has the column of its name, and a window has two."""
    stored = row._mapping
    return {
        name: stored[name] if name in stored else Window(stored[f"{name}_start"], stored[f"{name}_end"])
        for name in (field.name for field in fields(kind) if field.name != "subject")
    }


def _row(monitor: str, subject: Subject, record: Incident | Streak) -> dict[str, Any]:
    row: dict[str, Any] = {"monitor": monitor, **dict(zip(_SUBJECT, subject, strict=True))}
    for name in (field.name for field in fields(record) if field.name not in ("id", "subject")):
        value = getattr(record, name)
        row |= {f"{name}_start": value.start, f"{name}_end": value.end} if isinstance(value, Window) else {name: value}
    return row


def follow_names(connection: sa.Connection, monitor: str, groups: Collection[Group]) -> None:
    """Keep open incidents with their model or segment when it gains or loses a pseudonym, as `columns.show` changes."""
    has_pseudonyms = any(map(is_anonymous, groups))
    for table, is_live in ((incidents, incidents.c.state == "open"), (streaks, sa.true())):
        mine = (table.c.monitor == monitor, is_live)
        stored = map(Group._make, connection.execute(sa.select(*table.c["model", "segment"]).where(*mine).distinct()))
        if lost := [old for old in stored if old not in groups and (has_pseudonyms or is_anonymous(old))]:
            named = {anonymous(group): group for group in groups}
            for old in (one for one in lost if anonymous(one) in named):
                same = (table.c[name].is_not_distinct_from(value) for name, value in old._asdict().items())
                connection.execute(table.update().where(*mine, *same).values(named[anonymous(old)]._asdict()))
