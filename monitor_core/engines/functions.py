"""Finds and calls the Python functions that a monitor names."""

from __future__ import annotations

import importlib
import importlib.util
import math
import sys
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from monitor_core.config.monitor import Monitor
from monitor_core.errors import ConfigError
from monitor_core.privacy.rules import without_cells
from monitor_core.secrets import mask

if TYPE_CHECKING:
    import pandas as pd


def find_function(reference: str, folder: Path) -> Callable[..., Any]:
    """`module:function`, from a file in the folder or else from the Python path."""
    module_name, name = reference.split(":")
    file = folder.joinpath(*module_name.split(".")).with_suffix(".py")
    try:
        # Under a name of its own, since two monitors' folders may each hold a my_metrics.py.
        spec = importlib.util.spec_from_file_location(f"driftline_user_{zlib.crc32(bytes(file)):x}", file)
        if file.is_file() and spec and spec.loader:
            module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(module)
        else:
            module = importlib.import_module(module_name)
        function: Callable[..., Any] = getattr(module, name)
    except Exception as error:
        raise ConfigError(
            f"Cannot load the function {reference} from {folder} or the Python path: {type(error).__name__}: {error}."
        ) from None
    return function


class Functions:
    """A monitor's Python metrics."""

    def __init__(self, monitor: Monitor) -> None:
        self._redacts = bool(monitor.columns.redact)
        self._calls = [
            (custom, find_function(custom.function, monitor.folder))
            for custom in monitor.custom_metrics
            if custom.function and custom.enabled and custom.name in monitor.measured
        ]
        self.need_history = any(one.calibrate and monitor.registry[one.metric].custom for one in monitor.policies)
        """Whether they are wanted for each period of the baseline too."""

    def __bool__(self) -> bool:
        return bool(self._calls)

    def apply(self, frame: pd.DataFrame) -> dict[str, float | str]:
        """Each one's value, or why it has none."""
        results: dict[str, float | str] = {}
        for custom, function in self._calls:
            if frame.empty:
                results[custom.name] = "there are no rows"
                continue
            try:
                value = function(frame.reset_index(drop=True), **custom.params)
                defined = value is not None and math.isfinite(value)
                results[custom.name] = float(value) if defined else f"{custom.function} returned {value}"
            except Exception as error:
                cells = (cell for _, column in frame.select_dtypes(exclude="number").items() for cell in column)
                said = without_cells(str(error), cells)
                text = "" if self._redacts else f": {mask(' '.join(said.split()))[:200]}"
                results[custom.name] = f"{custom.function} raised {type(error).__name__}{text}"
        return results
