"""Picks the few periods of a large baseline from which an explanation draws its rows."""

from collections.abc import Sequence

import numpy as np

from monitor_core.summary.groups import WindowSummary
from monitor_core.windows import Window


def typical_periods(window: WindowSummary, periods: Sequence[Window], fewest: int, fewest_rows: int) -> list[Window]:
    """Those nearest to the whole baseline by Hellinger distance, summed over its columns. Labelled ones come first."""
    wholes = [one for one in window.groups if not one.group.segment and len(one.history) == len(periods)]
    rows, labelled, distances = np.zeros((3, len(periods)))
    for summary in wholes:
        rows += [one.rows for one in summary.history]
        labelled += [one.labelled for one in summary.history]
        for column in (one for one in summary.columns.values() if one.bins and len(one.history) == len(periods)):
            counts = np.array([column.baseline.bin_counts, *(one.bin_counts for one in column.history)], float)
            roots = np.sqrt(counts / np.maximum(counts.sum(axis=1, keepdims=True), 1))
            distances += np.square(roots[1:] - roots[0]).sum(axis=1)
    order = np.lexsort([distances, labelled == 0, rows == 0])
    enough = int(rows[order].cumsum().searchsorted(fewest_rows)) + 1
    return [periods[at] for at in sorted(order[: max(fewest, enough)].tolist())]
