"""Settings that the monitors of one folder share."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

SUFFIXES = (".yaml", ".yml")

_STEM = "defaults"
_MERGED = ("source", "columns", "labels")
# A monitor that gives the first key has no use for the shared values of the others.
_DISPLACES = {
    "path": ("url", "connection", "table", "query"),
    "url": ("connection", "path"),
    "connection": ("url", "path"),
    "table": ("query", "path"),
    "query": ("table", "path"),
}


def is_defaults(file: Path) -> bool:
    return file.stem == _STEM and file.suffix in SUFFIXES


def defaults_beside(file: Path) -> Path | None:
    return next((path for suffix in SUFFIXES if (path := file.with_name(_STEM + suffix)).is_file()), None)


def monitor_files(folder: str | os.PathLike[str]) -> list[Path]:
    """The monitor files in a folder and below it, in order, without shared defaults or anything hidden."""
    root = Path(folder)
    return sorted(
        file
        for file in root.rglob("*")
        if file.suffix.lower() in SUFFIXES
        and file.is_file()
        and not is_defaults(file)
        # Kubernetes mounts each file of a ConfigMap a second time, in a hidden folder.
        and not any(part.startswith(".") for part in file.relative_to(root).parts)
    )


def with_defaults(own: Mapping[str, Any], shared: Mapping[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """A monitor's settings on top of the shared ones, and the keys that came from those."""
    settings, inherited = {**shared, **own}, [key for key in shared if key not in own]
    for section in _MERGED:
        mine, theirs = own.get(section), shared.get(section)
        if isinstance(mine, dict) and isinstance(theirs, dict):
            displaced = {*mine, *(key for given in mine if mine[given] for key in _DISPLACES.get(given, ()))}
            kept = {key: value for key, value in theirs.items() if key not in displaced}
            settings[section] = kept | mine
            inherited += [f"{section}.{key}" for key in kept]
    return settings, inherited
