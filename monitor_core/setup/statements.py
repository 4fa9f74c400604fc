"""The SQL of a run, for people to read."""

from datetime import datetime

from monitor_core.config.fields import Connections
from monitor_core.config.monitor import Monitor
from monitor_core.steps.reader import Reader
from monitor_core.warehouse.connecting import Warehouses


def run_sql(monitor: Monitor, as_of: datetime, connections: Connections | None = None) -> str:
    """The queries that summarise the last complete window. None is run, though `compute: auto` counts the rows."""
    window = monitor.window_as_of(as_of)
    with Warehouses(monitor, connections) as warehouses:
        reader = Reader(monitor, warehouses, None, window, as_of)
        queries = reader.engine.queries([one.request(window) for one in reader.comparisons], as_of)
    heading = f"-- {monitor.name}, {window.describe(monitor.calendar.zone)}, {reader.engine.name} engine"
    if reader.engine.name == "pushdown":
        heading += "\n-- A run adds to each query the models, segments and bin edges that those before it found."
    return "\n".join([heading, *(f"{query};\n" for query in queries)])
