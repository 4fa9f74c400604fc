"""Picks the engine for a run."""

from collections.abc import Sequence

from monitor_core.engines.base import Engine
from monitor_core.engines.local.engine import LocalEngine
from monitor_core.warehouse.features import Features
from monitor_core.warehouse.log import Log
from monitor_core.windows import Window


def choose_engine(log: Log, features: Features, periods: Sequence[Window], tables: Sequence[Log]) -> Engine:
    """`periods` are those of one window and its baseline, and `tables` the baselines that are kept elsewhere."""
    return LocalEngine(log, features)
