"""The `driftline` command. Each subcommand imports what it needs when it is called."""

import atexit
import gc
import sys
import traceback
from typing import Annotated

import typer

from monitor_core.cli import alerts, backtest, check, dashboard, demo, init, prune, reference, runs, schema
from monitor_core.errors import DriftlineError
from monitor_core.secrets import mask
from monitor_core.version import VERSION

# A traceback's local variables could show a password.
app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.command()(demo.demo)
app.command()(init.init)
app.command()(check.check)
app.command()(runs.run)
app.command()(runs.backfill)
app.command()(backtest.backtest)
app.add_typer(alerts.app, name="alerts")
app.command()(dashboard.serve)
app.command()(dashboard.report)
app.command()(runs.refresh_baseline)
app.command()(prune.prune)
app.command()(reference.metrics)
app.command()(schema.schema)


@app.callback(invoke_without_command=True)
def _options(version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False) -> None:
    """Watch deployed models for drift and lost performance, from the tables that log their predictions."""
    if version:
        print(f"driftline {VERSION}")
        raise typer.Exit


def main() -> None:
    # Imports make many objects and little garbage, and collecting it as often as usual costs a tenth of a small run.
    gc.set_threshold(200_000)
    # Nor need the interpreter look for garbage on its way out.
    atexit.register(gc.freeze)
    try:
        app()
    except DriftlineError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
    except Exception:
        # A driver's own error may quote its URL.
        sys.exit(mask(traceback.format_exc()))
