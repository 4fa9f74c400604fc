"""Reads monitor files for the DAG factory, so that a broken one still has a DAG in which to show its error."""

from pathlib import Path
from typing import NamedTuple

from monitor_core.config.defaults import monitor_files
from monitor_core.config.loading import load
from monitor_core.config.monitor import Monitor
from monitor_core.config.salvage import salvage
from monitor_core.config.settings import as_monitor_name
from monitor_core.errors import ConfigError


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
        return MonitorFile(salvage(path), str(error))


def _path(file: MonitorFile) -> Path:
    assert file.monitor.file
    return file.monitor.file
