"""The commands that show what the store holds."""

import os
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

from monitor_core.cli.options import File, StoreOption
from monitor_core.errors import ConfigError, UnavailableError, require

SHORTEST_TOKEN = 16


def serve(
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port; 0 takes any that is free.")] = 8050,
    host: Annotated[str, typer.Option(help="The address to listen on. Any but loopback needs a token.")] = "127.0.0.1",
    token: Annotated[
        str | None, typer.Option(envvar="DRIFTLINE_TOKEN", help="What visitors must give to come in.")
    ] = None,
    store: StoreOption = None,
) -> None:
    """Serve the dashboard and its API."""
    uvicorn = require("uvicorn", extra="dashboard")
    require("fastapi", extra="dashboard")
    import socket

    from monitor_core.config.channels import is_loopback
    from monitor_core.dashboard.access import LoopbackGate, TokenGate
    from monitor_core.dashboard.app import create_app
    from monitor_core.store.database import Store

    token = token and token.strip()
    if not token and not is_loopback(host):
        raise ConfigError(f"Others could reach {host!r}, so it needs a token. Set DRIFTLINE_TOKEN to a long secret.")
    if token and (len(token) < SHORTEST_TOKEN or not token.isascii()):
        raise ConfigError(f"The token must have at least {SHORTEST_TOKEN} characters, all of them ASCII.")
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise UnavailableError(f"Cannot listen on {host}, port {port}: {error.strerror}. Try another --port.") from None
    # Accepted sockets inherit this. Without it each small answer waits some 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with listener, Store(store) as opened:
        app = create_app(lambda: opened, TokenGate(token) if token else LoopbackGate())
        address = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}/"
        print(f"The dashboard is at {address} (Ctrl+C stops it).", flush=True)
        uvicorn.Server(uvicorn.Config(app, log_level="warning", lifespan="off", ws="none")).run([listener])


def report(
    file: File,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The file to write. Default: the monitor's name, with .html.")
    ] = None,
    windows: Annotated[int, typer.Option(min=1, max=1000, help="How many of the newest windows it covers.")] = 90,
    store: StoreOption = None,
) -> None:
    """Write a monitor's dashboard as one HTML file, which opens on the newest stored window."""
    from monitor_core.config.defaults import defaults_beside, with_defaults
    from monitor_core.config.fields import as_list
    from monitor_core.config.loading import load, read_settings

    # Only the name and `redact` are needed, so the variables that hold the monitor's credentials need not be set.
    shared = read_settings(defaults) if (defaults := defaults_beside(file)) else {}
    settings, _ = with_defaults(read_settings(file), shared)
    name, columns = settings.get("name"), settings.get("columns")
    redact = (columns.get("redact") if isinstance(columns, dict) else None) or []
    if not isinstance(name, str) or "${" in name:
        name = load(file).name
    target = output or Path(f"{name}.html")
    if target.exists() and target.suffix.lower() not in (".html", ".htm") and target.is_file():
        raise ConfigError(f"{target} exists and is not an HTML file, so it is left as it is. Choose another --output.")
    write_report(name, target, store=store, windows=windows, redact=as_list(redact))
    print(f"Wrote {target}. Open it in a browser.")


def write_report(
    name: str, target: Path, *, store: str | os.PathLike[str] | None, windows: int = 90, redact: Sequence[object] = ()
) -> None:
    from monitor_core.dashboard.records import Record
    from monitor_core.dashboard.report import report as render
    from monitor_core.store.database import Store

    with Store.existing(store) as opened, opened.reading() as connection:
        content = render(
            replace(Record.find(connection, name), redact=list(map(str, redact))), windows, datetime.now(UTC)
        )
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_text(content, encoding="utf-8")
    except OSError as error:
        raise ConfigError(f"Cannot write {target}: {error.strerror}.") from None
