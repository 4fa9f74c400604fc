"""The commands that measure and store."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

import typer

from monitor_core.cli.options import (
    FailLevel,
    FailOn,
    File,
    First,
    Force,
    JsonOption,
    Last,
    StoreOption,
    airflow_connections,
)
from monitor_core.cli.output import print_json, progress, results_only

if TYPE_CHECKING:
    from monitor_core.config.monitor import Monitor
    from monitor_core.results import Result

FAIL_ON_STATUS = 3


def run(
    file: File,
    as_of: Annotated[
        str | None,
        typer.Option(
            "--as-of",
            metavar="DATE",
            help="Take the last window complete at this date or time. Default: now, with any windows missed.",
        ),
    ] = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
    fail_on: FailOn = None,
    notify: Annotated[bool, typer.Option(help="With --no-notify, only store, as a backfill does.")] = True,
    force: Force = False,
) -> None:
    """Measure one window, store it, judge it, and send what has changed."""
    from monitor_core.jobs.run import run as run_monitor

    with results_only() as out:

        def show(monitor: Monitor, result: Result) -> None:
            if as_json:
                for one in (*result.earlier, result):
                    print_json(one.as_json(), out)
            else:
                from monitor_core.cli.display import show_result

                show_result(monitor, result, out)

        result = run_monitor(
            file,
            as_of=as_of,
            store=store,
            notify=notify,
            force=force,
            connections=airflow_connections(),
            on_stored=show,
        )
    fail_if_reached(fail_on, {result.status})


def backfill(
    file: File,
    first: First,
    last: Last,
    store: StoreOption = None,
    as_json: JsonOption = False,
    fail_on: FailOn = None,
    force: Force = False,
    explain: Annotated[bool, typer.Option("--explain", help="Explain each window too, which is slower.")] = False,
) -> None:
    """Store each window that starts on these dates, both included. Sends nothing."""
    from monitor_core.config.loading import load
    from monitor_core.jobs.backfill import backfill as backfill_monitor
    from monitor_core.jobs.due import windows_starting

    monitor = load(file)
    statuses: list[str] = []
    kept = 0
    total = len(windows_starting(monitor, first, last))
    with results_only() as out, progress(monitor.name, total) as advance:

        def note(result: Result) -> None:
            nonlocal kept
            statuses.append(result.status)
            kept += result.from_store
            advance()
            if as_json:
                print_json(result.as_json(), out)

        backfill_monitor(
            monitor,
            first,
            last,
            store=store,
            force=force,
            explain=explain,
            connections=airflow_connections(),
            on_stored=note,
        )
    if not as_json:
        counts = ", ".join(f"{statuses.count(status):,} {status}" for status in dict.fromkeys(sorted(statuses)))
        print(f"{monitor.name}: {len(statuses):,} windows ({counts or 'none has ended'}). Nothing was sent.")
        if kept:
            print(f"The rows of {kept:,} are gone, so their stored results stand. To replace them, use --force.")
    fail_if_reached(fail_on, set(statuses))


def refresh_baseline(file: File, store: StoreOption = None) -> None:
    """Replace the stored copy of a fixed baseline with what the warehouse has now."""
    from monitor_core.config.loading import load
    from monitor_core.jobs.backfill import refresh_baselines

    monitor = load(file)
    for rows in refresh_baselines(monitor, store=store, connections=airflow_connections()):
        print(f"{monitor.name}: kept a baseline of {rows:,} rows.")


def fail_if_reached(level: FailLevel | None, statuses: set[str]) -> None:
    if level and statuses & {level.value, "critical", "no_data"}:
        raise typer.Exit(FAIL_ON_STATUS)
