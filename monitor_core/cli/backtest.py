"""`driftline backtest`: what the policies would have said, so that they can be tuned before anyone is woken."""

from __future__ import annotations

from typing import TYPE_CHECKING, TextIO

from monitor_core.cli.options import FailOn, File, First, JsonOption, Last, StoreOption, airflow_connections
from monitor_core.cli.output import print_json, progress, results_only
from monitor_core.cli.runs import fail_if_reached

if TYPE_CHECKING:
    from monitor_core.alerts.rehearsal import Rehearsal

_MOST_INCIDENTS = 20


def backtest(
    file: File, first: First, last: Last, store: StoreOption = None, as_json: JsonOption = False, fail_on: FailOn = None
) -> None:
    """Replay each window that starts on these dates, and say what would have been sent. The store is not used."""
    from monitor_core.alerts.rehearsal import Rehearsal
    from monitor_core.config.loading import load
    from monitor_core.jobs.backfill import replay
    from monitor_core.jobs.due import windows_starting

    monitor = load(file)
    windows = windows_starting(monitor, first, last)
    rehearsal, statuses = Rehearsal(monitor), set[str]()
    with results_only() as out:
        with progress(monitor.name, len(windows)) as advance:
            for result in replay(monitor, windows, rehearsal.tracker, connections=airflow_connections()):
                messages = rehearsal.count(result.breached, {one["policy"]: one["reason"] for one in result.unjudged})
                statuses.add(result.status)
                advance()
                if as_json:
                    print_json(result.as_json(measurements=False) | {"messages": messages}, out)
        if not as_json:
            _show(rehearsal, out)
    fail_if_reached(fail_on, statuses)


def _show(rehearsal: Rehearsal, out: TextIO) -> None:
    from rich.console import Console

    from monitor_core.alerts.message import describe
    from monitor_core.cli.display import STYLES
    from monitor_core.cli.text import plain, table

    monitor, zone = rehearsal.monitor, rehearsal.monitor.calendar.zone
    console = Console(file=out, highlight=False)
    counts = f"windows {rehearsal.windows:,}, with a breach {rehearsal.breached:,}, incidents {len(rehearsal.opened):,}"
    console.print(plain(monitor.name, "bold"), plain(f" {counts}"), end="\n\n")
    policies = (
        (name, *(f"{count:,}" for count in (one.judged, one.breached, one.incidents, one.critical, one.messages)))
        for name, one in sorted(rehearsal.policies.items(), key=lambda item: (-item[1].messages, item[0]))
    )
    incidents = (
        (
            incident.since.describe(zone),
            plain(incident.peak, STYLES[incident.peak]),
            incident.subject.policy,
            f"{describe(incident.subject)}: {change}",
            incident.state.replace("_", " "),
        )
        for incident, change in rehearsal.opened.items()
    )
    channels = ((name, f"{count:,}") for name, count in rehearsal.messages.items())
    for part in (
        table("Policies", ("policy", "windows judged", "with a breach", "incidents", "critical", "messages"), policies),
        table("Incidents", ("since", "severity", "policy", "first seen as", "state"), incidents, most=_MOST_INCIDENTS),
        table("Channels", ("channel", "messages"), channels),
    ):
        if part.row_count:
            console.print(part)
    for name, one in rehearsal.policies.items():
        if not one.judged and one.reason:
            console.print(plain(f"{name} never judged a window: {one.reason}.", "yellow"))
    console.print("Nothing was stored or sent.")
