"""The pipeline's first step: reads each window against each of its baselines, and gives their summaries."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace

from monitor_core.engines.base import Reading, Request
from monitor_core.observation import Due
from monitor_core.plan import Plan
from monitor_core.privacy.concealment import conceal

Readings = list[tuple[Request, Reading]]
"""One window against each baseline, the monitor's own first."""


def summarise(plan: Plan, due: Sequence[Due]) -> Iterator[tuple[Due, Readings]]:
    """What it gives is concealed: hidden columns are marked, and personal names are pseudonyms."""
    for some in plan.reads(due):
        requests = [request for one in some for request in _requests(plan, one)]
        waiting = deque(zip(requests, plan.engines.summarize(requests, plan.now, plan.columns(some[0])), strict=True))
        del requests
        plan.groups = max(len(reading.summary.groups) for _, reading in waiting)
        for one in some:
            yield one, _finished(plan, one, [waiting.popleft() for _ in plan.baselines])


def _requests(plan: Plan, due: Due) -> list[Request]:
    """However many baselines want the window's sketch, it is made once."""
    requests = [baseline.request(due.window, plan.columns(due)) for baseline in plan.baselines]
    first = next((one for one in requests if one.sketch), None)
    return [one if one is first or not one.sketch else replace(one, sketch=False) for one in requests]


def _finished(plan: Plan, due: Due, first: Readings) -> Readings:
    window, stamps, readings, hidden = due.window, plan.log.timestamps, Readings(), frozenset[str]()
    if not due.labels_only:
        plan.sketches.forget(window)
    for baseline, (request, reading) in zip(plan.baselines, first, strict=True):
        reading.tallies = plan.probe.learn(reading.tallies)
        plan.sketches.put(reading)
        reading.sketch = None
        request, completed = baseline.complete(request, reading, plan.columns(due))
        if completed is not reading:
            completed.tallies = plan.probe.learn(completed.tallies)
        hidden |= conceal(plan.privacy, completed.summary)
        baseline.receive(request, completed)
        completed.summary.is_snapshot = baseline.is_snapshot
        completed.summary.uncountable = bool(stamps and stamps.confuses(window))
        readings.append((request, completed))
    plan.hidden = plan.hidden if due.labels_only else hidden
    plan.sketches.release(min([window, *(period for one in plan.baselines for period in one.watched(window)[:1])]))
    return readings
