"""The SQL of a run, for people to read."""

from datetime import datetime

from monitor_core.config.fields import Connections
from monitor_core.config.monitor import Monitor
from monitor_core.engines.base import Request
from monitor_core.plan import Plan
from monitor_core.sources.connecting import Warehouses
from monitor_core.summary.stored import StoredBaseline


def run_sql(monitor: Monitor, as_of: datetime, connections: Connections | None = None) -> str:
    """The queries that summarise the last complete window. None is run, though `compute: auto` counts the rows."""
    window = monitor.window_as_of(as_of)
    with Warehouses(monitor, connections) as warehouses:
        plan = Plan(monitor, warehouses, None, window, as_of)
        requests = [
            Request(window, stored=StoredBaseline(), sketch=True) if one.is_large(window) else one.from_rows(window)
            for one in plan.baselines
        ]
        queries, is_local = plan.engines.queries(requests, as_of), plan.engines.is_local(requests)
    heading = (
        f"-- {monitor.name}, {window.describe(monitor.calendar.zone)}, {'local' if is_local else 'pushdown'} engine"
    )
    if any(request.sketch for request in requests):
        heading += "\n-- The baseline is large, so its rows are read only until the store has its summary."
    if not is_local:
        heading += "\n-- A run adds to each query the models, segments and bin edges that those before it found."
    return "\n".join([heading, *(f"{query};\n" for query in queries)])
