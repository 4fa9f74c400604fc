"""Arguments and options that several commands share."""

from collections.abc import Callable
from enum import StrEnum
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer


class FailLevel(StrEnum):
    warning = "warning"
    critical = "critical"


File = Annotated[Path, typer.Argument(help="The monitor file.", show_default=False)]
StoreOption = Annotated[
    str | None,
    typer.Option("--store", metavar="URL", help="The results database. Default: DRIFTLINE_STORE, else ./driftline.db."),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print only JSON, one line for each result.")]
First = Annotated[str, typer.Option("--from", metavar="DATE", help="The day on which the first window starts.")]
Last = Annotated[str, typer.Option("--to", metavar="DATE", help="The day on which the last window starts.")]
Force = Annotated[bool, typer.Option("--force", help="Replace a stored result even if its rows are gone.")]
FailOn = Annotated[
    FailLevel | None,
    typer.Option("--fail-on", case_sensitive=False, help="Exit with status 3 if a window is this bad, or has no data."),
]


def airflow_connections() -> Callable[[str], str] | None:
    """Reads Airflow's connections, where Airflow is installed. It is imported only if a monitor names one."""
    if find_spec("airflow") is None:
        return None
    return lambda name: str(import_module("driftline_airflow.connections").connection_url(name))
