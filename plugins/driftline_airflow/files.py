"""Reads monitor files for the DAG factory, so that a broken one still has a DAG in which to show its error."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from monitor_core.config.defaults import defaults_beside, monitor_files
from monitor_core.config.loading import MOST_BYTES, build, load, parse_settings, read_settings
from monitor_core.config.monitor import Monitor, as_monitor_name
from monitor_core.errors import ConfigError

# What it takes to fail in the same DAG at the same time, and to tell the same people.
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
)
_MOST_KEYS = 100


class MonitorFile(NamedTuple):
    """With an error, the monitor holds only what could be read of the file, and cannot be run."""

    monitor: Monitor
    error: str | None = None


def read_folder(folder: Path) -> list[MonitorFile]:
    """Every monitor file in and below a folder. Of several with one name, only one can run."""
    if not folder.is_dir():
        raise ConfigError(f"{folder}: There is no such folder of monitor files.")
    files = [read_file(path) for path in monitor_files(folder)]
    # The original of a copied file is likelier to be named after its monitor.
    files.sort(key=lambda one: (bool(one.error), one.monitor.name != _path(one).stem))
    by_name: dict[str, MonitorFile] = {}
    for file in files:
        name, path = file.monitor.name, _path(file)
        if first := by_name.get(name):
            error = file.error or f"{path}: name: {name!r} is taken by {_path(first)}. Give each its own name."
            name = as_monitor_name(f"{name}.{path.relative_to(folder)}")
            file = MonitorFile(file.monitor.model_copy(update={"name": name}), error)
        by_name[name] = file
    return list(by_name.values())


def read_file(path: Path) -> MonitorFile:
    try:
        return MonitorFile(load(path))
    except ConfigError as error:
        return MonitorFile(_salvage(path), str(error))


def _salvage(path: Path) -> Monitor:
    shared = defaults_beside(path)
    written: dict[str, Any] = (_readable_keys(shared) | {"name": None} if shared else {}) | _readable_keys(path)
    kept: dict[str, Any] = {"name": as_monitor_name(path.stem), "task": "data", "source": {"path": "."}}
    with suppress(KeyError, TypeError):
        # A channel may be routed by these names.
        written["policies"] = [{"name": one["name"], "metric": "row_count", "below": 1} for one in written["policies"]]
    for key in _SALVAGED:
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


def _path(file: MonitorFile) -> Path:
    assert file.monitor.file
    return file.monitor.file
