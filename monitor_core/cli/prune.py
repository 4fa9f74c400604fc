"""`driftline prune`: the only command that deletes history."""

from datetime import UTC, datetime
from typing import Annotated

import typer

from monitor_core.cli.options import JsonOption, StoreOption
from monitor_core.cli.output import print_json
from monitor_core.errors import ConfigError, suggest

_NOUNS = {
    "periods": "tallies of periods",
    "sketches": "parts of sketches",
    "runs": "revisions",
    "outbox": "messages",
    "baselines": "parts of snapshots",
    "checks": "quality results",
}


def prune(
    keep: Annotated[
        str | None, typer.Option(metavar="DURATION", help="How much history to keep, such as '400 days'.")
    ] = None,
    superseded: Annotated[
        bool, typer.Option("--superseded", help="Delete every revision but each window's newest.")
    ] = False,
    monitor: Annotated[str | None, typer.Option(metavar="NAME", help="Only this monitor. Default: all.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only count what would be deleted.")] = False,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Delete results, closed incidents and sent messages that are older than a retention period."""
    from monitor_core.config.fields import parse_duration
    from monitor_core.store import pruning
    from monitor_core.store.database import Store

    if keep is None and not superseded:
        raise ConfigError("Say what to delete: --keep with a duration, such as '400 days', or --superseded.")
    try:
        period = None if keep is None else parse_duration(keep)
    except ValueError as error:
        raise ConfigError(f"--keep: {error}") from None
    if period is not None and period.days < 1:
        # Someone who writes 6m may mean months.
        raise ConfigError(f"--keep: {keep!r} is less than a day. Write it in days or weeks, like '180 days'.")
    now = datetime.now(UTC)
    with Store.existing(store) as opened:
        with opened.reading() as connection:
            names = pruning.stored_monitors(connection)
        if monitor and monitor not in names:
            raise ConfigError(f"--monitor: The store has nothing for {monitor!r}. {suggest(monitor, names)}")
        for name in [monitor] if monitor else names:
            counts = pruning.prune(
                opened, name, now - period if period else None, now=now, superseded=superseded, dry_run=dry_run
            )
            if as_json:
                print_json({"monitor": name, "dry_run": dry_run, "deleted": counts})
                continue
            deleted = ", ".join(f"{count:,} {_NOUNS.get(table, table)}" for table, count in counts.items() if count)
            print(f"{name}: {'would delete' if dry_run else 'deleted'} {deleted or 'nothing'}.")
