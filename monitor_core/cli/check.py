"""`driftline check`: everything that would go wrong with a monitor, before it runs."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

from monitor_core.cli.options import JsonOption, StoreOption, airflow_connections
from monitor_core.cli.output import print_json, results_only

_STYLES = {"ok": "green", "warning": "yellow", "error": "bold red"}


def check(
    files: Annotated[list[Path], typer.Argument(help="Monitor files, or folders of them.", show_default=False)],
    store: StoreOption = None,
    as_json: JsonOption = False,
    sql: Annotated[bool, typer.Option("--sql", help="Only print the queries that a run would send.")] = False,
) -> None:
    """Test a monitor file against its source, store and channels. Stores and sends nothing."""
    from rich.console import Console

    from monitor_core.cli.text import plain
    from monitor_core.config.defaults import monitor_files
    from monitor_core.config.loading import load
    from monitor_core.errors import ConfigError
    from monitor_core.setup import checking

    listed = [file for given in files for file in (monitor_files(given) if given.is_dir() else [given])]
    if not listed:
        raise ConfigError(f"There is no monitor file in {files[0]}. Write one with: driftline init.")
    if sql:
        from monitor_core.setup.statements import run_sql

        for file in listed:
            typer.echo(run_sql(load(file), datetime.now(UTC), airflow_connections()))
        return
    status, named = 0, dict[str, Path]()
    with results_only() as out:
        console = Console(file=out, highlight=False, soft_wrap=True)
        for file in dict.fromkeys(listed):
            checkup = checking.check(file, store=store, connections=airflow_connections())
            with checkup.trying("file"):
                if checkup.monitor and (first := named.setdefault(checkup.monitor, file)) != file:
                    raise ConfigError(f"name: {first} is named {checkup.monitor!r} too. Give each its own name.")
            status = max(status, checkup.exit_status)
            if as_json:
                print_json({"file": str(file), **checkup.as_json()}, out)
                continue
            console.print(plain(file, "bold"))
            for one in checkup.findings:
                console.print(
                    plain(f"  {one.level:7}", _STYLES[one.level]), plain(f"{one.area:8}", "dim"), plain(one.text)
                )
    raise typer.Exit(status)
