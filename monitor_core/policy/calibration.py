"""`calibrate: true`, and advice on literal thresholds: the defaults' idea of ordinary, for any metric."""

from typing import NamedTuple

from monitor_core.metrics.drift import BINNED
from monitor_core.metrics.metric import Metric
from monitor_core.policy.case import Case
from monitor_core.policy.defaults import FAULTS
from monitor_core.policy.sampling import column_band, model_band
from monitor_core.policy.shifts import unusualness
from monitor_core.summary.columns import ColumnSummary


class Ordinary(NamedTuple):
    """Whether a number is one that ordinary windows have, and how far they go, where that can be said."""

    holds: bool
    limit: float | None = None


def ordinary(
    case: Case, metric: Metric, column: ColumnSummary | None, value: float, side: int, floor: float
) -> Ordinary | None:
    """`side` is 1 where only a rise counts, -1 for a fall and 0 for both. None if the baseline cannot tell."""
    setting = case.setting
    if column and metric.family == "drift":
        # Every drift metric measures the same move, so one test serves them all.
        excess = unusualness(setting, column, floor)
        fresh = Case(setting, case.subject, None)
        checks = (check for name, _, check in FAULTS[column.kind] if name != "nulls" or metric.name in BINNED)
        if excess < 1 and any(check(fresh, column).severity for check in checks):
            return Ordinary(False)
        return Ordinary(excess < 1, value / excess if excess and metric.name == "psi" else None)
    band = column_band(setting, metric, column) if column else model_band(setting, metric)
    if band is None:
        return None
    if (side or value - band.centre) > 0:
        return Ordinary(value <= band.high, band.high)
    return Ordinary(value >= band.low, band.low)
