"""`driftline demo`."""

from pathlib import Path
from typing import Annotated

import typer

# From 1 October; September is the first baseline.
MOST_NIGHTS = 91


def demo(
    folder: Annotated[
        Path | None, typer.Option(help="Where to put it all. Default: ./driftline-demo, or ./driftline-airflow.")
    ] = None,
    nights: Annotated[int, typer.Option(min=1, max=MOST_NIGHTS, help="How many nights to replay.")] = MOST_NIGHTS,
    airflow: Annotated[
        bool, typer.Option("--airflow", help="Start a local Airflow with the demo's monitors, until Ctrl-C.")
    ] = False,
    port: Annotated[int, typer.Option(min=1, max=65535, help="Of that Airflow, on 127.0.0.1.")] = 8080,
) -> None:
    """The whole pipeline on bundled real data, with nothing to set up."""
    from monitor_core.cli import tour

    if airflow:
        tour.with_scheduler(folder or Path("driftline-airflow"), nights, port)
    else:
        tour.once(folder or Path("driftline-demo"), nights)
