"""Holds the pushdown engine to the local one: every field of every summary."""

import dataclasses
import math
from datetime import datetime

import pytest

from monitor_core.engines.base import Request
from monitor_core.plan import Plan
from monitor_core.sources.connecting import Warehouses
from tests.support.logs import day


def read(monitor, compute, as_of=None, **changes):
    """One window's reading. `changes` are made to its request."""
    monitor = monitor.model_copy(update={"compute": compute})
    now = monitor.calendar.instant(datetime.fromisoformat(as_of or day(6)))
    window = monitor.window_as_of(now)
    with Warehouses(monitor) as warehouses:
        plan = Plan(monitor, warehouses, None, window, now)
        request = Request(window) if "stored" in changes else plan.baselines[0].from_rows(window)
        (reading,) = plan.engines.summarize([dataclasses.replace(request, **changes)], now)
        assert reading.engine == compute
        return reading


def flat(value, path=()):
    """Each plain value in a summary, by its path."""
    if dataclasses.is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value) if field.compare}
    elif isinstance(value, list | tuple) and value:
        value = dict(enumerate(value))
    if isinstance(value, dict) and value:
        return {at: leaf for key, inner in value.items() for at, leaf in flat(inner, (*path, key)).items()}
    # No metric is defined on a number that has overflowed, in whichever way.
    return {path: "overflow" if isinstance(value, float) and not math.isfinite(value) else value}


def same(monitor, as_of=None, **changes):
    """Assert that both engines give one reading, and return it."""
    local, pushed = (read(monitor, compute, as_of, **changes) for compute in ("local", "pushdown"))
    expected, found = (flat([one.summary, one.to_store, one.tallies]) for one in (local, pushed))
    differences = [
        (path, one, other)
        for path in expected | found
        if (one := expected.get(path, "absent")) != (other := found.get(path, "absent"))
        and not (isinstance(one, float) and other == pytest.approx(one, rel=1e-9, abs=1e-11))
    ]
    assert not differences, "\n".join(map(str, differences[:10]))
    return pushed
