"""Driftline's library. Each name loads its module on first use, so importing this costs next to nothing."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from monitor_core.version import VERSION

if TYPE_CHECKING:
    from monitor_core.config.loading import load
    from monitor_core.config.monitor import Monitor
    from monitor_core.errors import ConfigError, DataError, DriftlineError, UnavailableError
    from monitor_core.jobs.backfill import backfill
    from monitor_core.jobs.frames import compare, evaluate
    from monitor_core.jobs.run import run
    from monitor_core.results import Result
    from monitor_core.store.history import history

__version__ = VERSION

_MODULES = {
    "ConfigError": "errors",
    "DataError": "errors",
    "DriftlineError": "errors",
    "Monitor": "config.monitor",
    "Result": "results",
    "UnavailableError": "errors",
    "backfill": "jobs.backfill",
    "compare": "jobs.frames",
    "evaluate": "jobs.frames",
    "history": "store.history",
    "load": "config.loading",
    "run": "jobs.run",
}
__all__ = [
    "ConfigError",
    "DataError",
    "DriftlineError",
    "Monitor",
    "Result",
    "UnavailableError",
    "backfill",
    "compare",
    "evaluate",
    "history",
    "load",
    "run",
]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
