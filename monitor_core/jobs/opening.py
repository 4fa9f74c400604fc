"""Opens what a job needs: its monitor, its warehouse and its plan."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime

from monitor_core.config.fields import Connections
from monitor_core.config.loading import load
from monitor_core.config.monitor import Monitor
from monitor_core.plan import Plan
from monitor_core.sources.connecting import Warehouses
from monitor_core.store.database import Store
from monitor_core.windows import Window

StoreUrl = str | os.PathLike[str] | None


def loaded(monitor: Monitor | str | os.PathLike[str]) -> Monitor:
    return monitor if isinstance(monitor, Monitor) else load(monitor)


@contextmanager
def planned(
    monitor: Monitor, store: Store | None, connections: Connections | None, newest: Window, now: datetime
) -> Iterator[Plan]:
    with Warehouses(monitor, connections) as warehouses:
        yield Plan(monitor, warehouses, store, newest, now)
