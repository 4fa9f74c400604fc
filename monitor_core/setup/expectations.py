"""Proposes checks that a baseline passes with room to spare. Great Expectations is not needed for that."""

import math
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

import pandas as pd

from monitor_core.config.fields import Connections
from monitor_core.config.monitor import Monitor
from monitor_core.plan import Plan
from monitor_core.sources.connecting import Warehouses
from monitor_core.summary.columns import QUOTABLE_COUNT, Kind
from monitor_core.windows import Window

MOST_COLUMNS = 100
FEWEST_ROWS = 100

_MOST_CELLS = 2_000_000
_MOST_VALUES = 20
_MOSTLY = 0.99

ProposedCheck = dict[str, Any]


def propose_checks(monitor: Monitor, window: Window, connections: Connections | None = None) -> list[ProposedCheck]:
    """Entries for `expectations`, from the window's baseline, or from the window where that has too few rows."""
    now = datetime.now(UTC)
    with Warehouses(monitor, connections) as warehouses:
        plan = Plan(monitor, warehouses, None, window, now)
        request = plan.baselines[0].from_rows(window)
        limit = max(_MOST_CELLS // len(plan.log.table.types), FEWEST_ROWS)
        sample = plan.engines.sample(request.table or plan.log, request.periods, now, limit)
        if sample.total < FEWEST_ROWS:
            sample = plan.engines.sample(plan.log, [window], now, limit)
        (reading,) = plan.engines.summarize([request], now)
    if len(rows := sample.frame) < FEWEST_ROWS:
        return []
    # Labels may come late, and a prediction that is made from scores is in no table.
    columns = [
        one for one in reading.summary.groups[0].columns.values() if one.role != "label" and one.name in rows.columns
    ]
    proposals = list(_of_key(monitor, rows))
    for one in columns[:MOST_COLUMNS]:
        proposals += _of_column(
            rows[one.name], None if plan.privacy.must_hide(one) else one.kind, is_score=one.role == "score"
        )
    return [{**one, "severity": "warning"} for one in proposals]


def _of_key(monitor: Monitor, rows: pd.DataFrame) -> Iterator[ProposedCheck]:
    key = [*monitor.columns.id, *filter(None, [monitor.columns.model])]
    if monitor.columns.id and set(key) <= set(rows.columns) and not rows.duplicated(key).any():
        if len(key) == 1:
            yield {"type": "expect_column_values_to_be_unique", "column": key[0]}
        else:
            yield {"type": "expect_compound_columns_to_be_unique", "column_list": key}


def _of_column(column: "pd.Series[Any]", kind: Kind | None, *, is_score: bool) -> Iterator[ProposedCheck]:
    """Without a kind, nothing is said of its values."""
    values, about = column.dropna(), {"column": column.name}
    if len(values) == len(column):
        yield {"type": "expect_column_values_to_not_be_null", **about, "mostly": _MOSTLY}
    if len(values) < FEWEST_ROWS:
        return
    if kind == "numeric" and values.dtype.kind in "iuf":
        low, high = float(values.min()), float(values.max())
        if is_score and low >= 0 and high <= 1:
            yield {"type": "expect_column_values_to_be_between", **about, "min_value": 0, "max_value": 1}
        elif 0 < high - low < math.inf:
            # Room for seasons that the baseline has not seen.
            room = 2 * (high - low)
            step = 10.0 ** math.floor(math.log10(room))
            floor = 0 if 0 <= low < room / 20 else _plain(math.floor((low - room) / step) * step)
            bounds = {"min_value": floor, "max_value": _plain(math.ceil((high + room) / step) * step)}
            yield {"type": "expect_column_values_to_be_between", **about, **bounds, "mostly": _MOSTLY}
    elif kind == "categorical":
        counts = values.value_counts()
        # With a rare value in the baseline, more are likely to come.
        if 1 < len(counts) <= _MOST_VALUES and counts.min() >= QUOTABLE_COUNT:
            found = counts.index.tolist()
            if all(isinstance(value, str | int | float) for value in found):
                yield {
                    "type": "expect_column_values_to_be_in_set",
                    **about,
                    "value_set": sorted(found),
                    "mostly": _MOSTLY,
                }


def _plain(bound: float) -> float:
    return int(bound) if bound.is_integer() and abs(bound) < 1e15 else float(f"{bound:.12g}")
