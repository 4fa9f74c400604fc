"""`driftline alerts`: see incidents and deliveries, and act on them."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from functools import cache, partial
from typing import TYPE_CHECKING, Annotated, Any
from zoneinfo import ZoneInfo

import typer

from monitor_core.actors import system_user
from monitor_core.cli.options import File, JsonOption, StoreOption, airflow_connections
from monitor_core.cli.output import print_json
from monitor_core.errors import ConfigError, suggest

if TYPE_CHECKING:
    from sqlalchemy import Connection

    from monitor_core.incidents.ledger import Incident
    from monitor_core.privacy.rules import Privacy
    from monitor_core.store.database import Store

app = typer.Typer()

IncidentIds = Annotated[
    list[int], typer.Argument(metavar="ID...", help="Incidents, as `driftline alerts` numbers them.")
]
MonitorName = Annotated[str | None, typer.Option("--monitor", metavar="NAME", help="Only this monitor's.")]
Closed = Annotated[bool, typer.Option("--all", help="Closed incidents too.")]
Note = Annotated[str, typer.Option("--note", help="A remark for the incident's history.")]


@app.callback(invoke_without_command=True)
def _default(
    context: typer.Context,
    monitor: MonitorName = None,
    closed: Closed = False,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """List open incidents; acknowledge, mute or accept them; try the channels."""
    if context.invoked_subcommand is None:
        list_(monitor, closed, store, as_json)
    else:
        # An option holds whether it stands before the subcommand or after it.
        given = {"monitor": monitor, "closed": closed, "store": store, "as_json": as_json}
        context.default_map = {context.invoked_subcommand: given}


@app.command("list")
def list_(
    monitor: MonitorName = None, closed: Closed = False, store: StoreOption = None, as_json: JsonOption = False
) -> None:
    """List open incidents, worst first."""
    from monitor_core.store.incidents import list_incidents

    with _opened(store, monitor) as (opened, zones), opened.reading() as connection:
        found = _disclosed(connection, list_incidents(connection, monitor, closed=closed))
    _show_incidents(found, zones, as_json=as_json)


@app.command()
def show(
    number: Annotated[int, typer.Argument(metavar="ID")], store: StoreOption = None, as_json: JsonOption = False
) -> None:
    """Show an incident with its history."""
    from monitor_core.store.incidents import find_incident, history

    with _opened(store) as (opened, zones), opened.reading() as connection:
        ((monitor, incident),) = _disclosed(connection, [find_incident(connection, number)])
        events = [_plain_row(row._mapping, zones[monitor]) for row in history(connection, number)]
        privacy = _privacy(connection, monitor)
    for event in (one for one in events if not one["actor"]):
        event["detail"] = privacy.words(incident.subject.column, incident.metric, event["detail"])
    if as_json:
        print_json({"monitor": monitor, **incident.as_json(zones[monitor]), "history": events})
        return
    _show_incidents([(monitor, incident)], zones, as_json=False)
    rows = [
        (_short(one["window_end"] or one["created_at"]), one["kind"].replace("_", " "), one["detail"], one["actor"])
        for one in events
    ]
    _print_table("History", ("as of", "event", "detail", "by"), rows)


@app.command()
def log(monitor: MonitorName = None, store: StoreOption = None, as_json: JsonOption = False) -> None:
    """List the newest messages, and how the delivery of each stands."""
    from monitor_core.alerts.message import Message
    from monitor_core.store.outbox import delivery_log

    with _opened(store, monitor) as (opened, zones), opened.reading() as connection:
        rules = cache(partial(_privacy, connection))

        def subject(row: Any) -> str:
            return Message.from_json(rules(row.monitor).message(row.content)).subject

        messages = [
            _plain_row(row._mapping, zones.get(row.monitor)) | {"subject": subject(row)}
            for row in delivery_log(connection, monitor)
        ]
    if as_json:
        for message in messages:
            print_json({key: value for key, value in message.items() if key != "content"})
        return
    rows = [
        (_short(one["created_at"]), one["channel"], one["subject"], one["state"], str(one["attempts"]), one["error"])
        for one in messages
    ]
    _print_table("Messages", ("queued", "channel", "subject", "state", "tries", "last error"), rows)


@app.command()
def acknowledge(numbers: IncidentIds, note: Note = "", store: StoreOption = None, as_json: JsonOption = False) -> None:
    """Stop the reminders. An escalation and the end are still announced."""
    from monitor_core.store import incidents

    with _changing(numbers, store, as_json=as_json) as (opened, each):
        for number in each:
            incidents.acknowledge(opened, number, actor=system_user(), note=note)


@app.command()
def mute(
    numbers: IncidentIds,
    until: Annotated[str, typer.Option("--until", metavar="DATE", help="A date or time in the monitor's zone.")],
    note: Note = "",
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Send nothing about these incidents until a date, even if they close and open again."""
    from monitor_core.config.sources import moment_from
    from monitor_core.store import incidents
    from monitor_core.windows import Calendar

    moment = moment_from(until, "--until")
    with _changing(numbers, store, as_json=as_json, open_only=False) as (opened, each):
        for number, zone in each.items():
            incidents.mute(
                opened, number, Calendar(zone).instant(moment).astimezone(zone), actor=system_user(), note=note
            )


@app.command()
def unmute(numbers: IncidentIds, store: StoreOption = None, as_json: JsonOption = False) -> None:
    """Lift a mute."""
    from monitor_core.store import incidents

    with _changing(numbers, store, as_json=as_json, open_only=False) as (opened, each):
        for number in each:
            incidents.mute(opened, number, None, actor=system_user())


@app.command()
def accept(numbers: IncidentIds, note: Note = "", store: StoreOption = None, as_json: JsonOption = False) -> None:
    """Close these incidents, and take the data as it is now for normal."""
    from monitor_core.store import incidents

    with _changing(numbers, store, as_json=as_json) as (opened, each):
        for number in each:
            incidents.accept(opened, number, actor=system_user(), note=note)


@app.command()
def test(
    file: File,
    channel: Annotated[str | None, typer.Option("--channel", metavar="NAME", help="Only this one.")] = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Send a test message to each of a monitor's channels. The store is not used."""
    from monitor_core.alerts.delivery import send_now
    from monitor_core.alerts.message import Message
    from monitor_core.config.channels import by_name
    from monitor_core.config.loading import load

    monitor = load(file)
    names = list(by_name(monitor.notify))
    if not names:
        raise ConfigError(f"{file}: notify: There is no channel to try. Add one.")
    if channel is not None and channel not in names:
        raise ConfigError(f"{file}: There is no channel {channel!r}. {suggest(channel, names)}")
    names = [channel] if channel else names
    text = "This channel works. Nothing is wrong with the model, and nothing needs doing."
    message = Message.about(monitor, None, None, kind="test", tone="closed", headline="this channel works", text=text)
    report = send_now(monitor, message, names, connections=airflow_connections())
    for name in names:
        if as_json:
            print_json({"channel": name, "sent": name in report.sent, "error": report.failed.get(name)})
        else:
            print(f"{name}: {'sent' if name in report.sent else 'failed'}")
    report.raise_for_failures()


@contextmanager
def _opened(url: str | None, monitor: str | None = None) -> Iterator[tuple[Store, dict[str, ZoneInfo]]]:
    """The store and its monitors' zones. A mistyped path or name must not read as "no incidents"."""
    from monitor_core.store.database import Store
    from monitor_core.store.incidents import zones

    with Store.existing(url) as store:
        with store.reading() as connection:
            known = zones(connection)
        if monitor is not None and monitor not in known:
            raise ConfigError(f"The store has no monitor {monitor!r}. {suggest(monitor, known)}")
        yield store, known


@contextmanager
def _changing(
    numbers: Sequence[int], url: str | None, *, as_json: bool, open_only: bool = True
) -> Iterator[tuple[Store, dict[int, ZoneInfo]]]:
    """Checks every number before anything is changed, and shows the incidents afterwards."""
    from monitor_core.store.incidents import find_incident

    with _opened(url) as (store, zones):
        with store.reading() as connection:
            each = {number: zones[find_incident(connection, number, open_only=open_only)[0]] for number in numbers}
        yield store, each
        with store.reading() as connection:
            found = _disclosed(connection, [find_incident(connection, number) for number in each])
        _show_incidents(found, zones, as_json=as_json)


def _privacy(connection: Connection, monitor: str) -> Privacy:
    from monitor_core.store.monitors import load_progress

    return load_progress(connection, monitor).privacy


def _disclosed(connection: Connection, found: Sequence[tuple[str, Incident]]) -> list[tuple[str, Incident]]:
    """Without what was written of a column before it was hidden."""
    rules = {monitor: _privacy(connection, monitor) for monitor in {monitor for monitor, _ in found}}
    for monitor, incident in found:
        safe = rules[monitor].finding(incident.as_json(ZoneInfo("UTC")))
        incident.value, incident.threshold, incident.change = safe["value"], safe["threshold"], safe["change"]
        incident.subject = incident.subject._replace(
            model=safe["model"], segment=tuple((safe["segment"] or {}).items())
        )
    return list(found)


def _show_incidents(found: Sequence[tuple[str, Incident]], zones: dict[str, ZoneInfo], *, as_json: bool) -> None:
    if as_json:
        for monitor, incident in found:
            print_json({"monitor": monitor, **incident.as_json(zones[monitor])})
        return
    from monitor_core.alerts.message import describe
    from monitor_core.cli.display import STYLES
    from monitor_core.cli.text import plain

    rows = [
        (
            str(incident.id),
            monitor,
            plain(incident.severity, STYLES[incident.severity] if incident.state == "open" else "dim"),
            incident.subject.policy,
            f"{describe(incident.subject)}: {incident.change}",
            incident.since.describe(zones[monitor]),
            _standing(incident, zones[monitor]),
        )
        for monitor, incident in found
    ]
    _print_table("Incidents", ("id", "monitor", "severity", "policy", "change", "since", ""), rows)


def _standing(incident: Incident, zone: ZoneInfo) -> str:
    if incident.state != "open":
        return incident.state.replace("_", " ")
    marks = ["acknowledged"] if incident.acknowledged else []
    if incident.muted_until:
        marks.append(f"muted until {_short(incident.muted_until.astimezone(zone).isoformat())}")
    return ", ".join(marks)


def _print_table(title: str, headings: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    from rich.console import Console

    from monitor_core.cli.text import table

    made = table(title, headings, rows)
    Console(file=sys.stdout, highlight=False).print(made if made.row_count else f"No {title.lower()}.")


def _plain_row(row: Any, zone: ZoneInfo | None) -> dict[str, Any]:
    return {
        str(key): value.astimezone(zone).isoformat() if isinstance(value, datetime) else value
        for key, value in row.items()
    }


def _short(moment: str) -> str:
    return moment[:16].replace("T", " ").removesuffix(" 00:00")
