"""Reads what it can of a broken monitor file, so that the failure can still be recorded and announced."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from monitor_core.config.defaults import defaults_beside
from monitor_core.config.loading import MOST_BYTES, build, parse_settings, read_settings
from monitor_core.config.monitor import Monitor
from monitor_core.config.settings import as_monitor_name
from monitor_core.errors import ConfigError

# What it takes to fail under the same name at the same time, and to tell the same people.
_SALVAGED = (
    "name",
    "timezone",
    "window",
    "week_start",
    "fiscal_year_start",
    "delay",
    "schedule",
    "airflow",
    "policies",
    "expectations",
    "notify",
    "remind",
    "dashboard_url",
)
_MOST_KEYS = 100


def salvage(path: Path) -> Monitor:
    """A monitor that cannot be run, with as much as can be read of the file."""
    shared = defaults_beside(path)
    written: dict[str, Any] = (_readable_keys(shared) | {"name": None} if shared else {}) | _readable_keys(path)
    kept: dict[str, Any] = {"name": as_monitor_name(path.stem), "task": "data", "source": {"path": "."}}
    with suppress(KeyError, TypeError):
        # A channel may be routed by these names.
        written["policies"] = [{"name": one["name"], "metric": "row_count", "below": 1} for one in written["policies"]]
    for key in _SALVAGED:
        if key == "notify" and isinstance(channels := written.get(key), list):
            # One that lacks its variable must not silence the others.
            written[key] = [one for one in channels if _is_valid(kept | {key: one})]
        if _is_valid(more := kept | {key: written.get(key)}):
            kept = more
    return build(kept, file=path)


def _readable_keys(path: Path) -> dict[str, Any]:
    """Where the YAML itself is wrong, each top-level key is read on its own."""
    with suppress(ConfigError):
        return read_settings(path)
    settings: dict[str, Any] = {}
    with suppress(OSError), path.open("rb") as stream:
        for block in re.split(rb"\n(?=\w)", stream.read(MOST_BYTES))[:_MOST_KEYS]:
            with suppress(ConfigError):
                settings |= parse_settings(block, path)
    return settings


def _is_valid(settings: dict[str, Any]) -> bool:
    try:
        build(settings)
    except ConfigError:
        return False
    return True
