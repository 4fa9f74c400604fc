"""Rows as pandas frames, for Python metrics, quality checks and explanations."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from monitor_core.engines.local.outputs import Outputs
from monitor_core.engines.local.rows import Rows
from monitor_core.warehouse.arrays import Integers, take

if TYPE_CHECKING:
    import pandas as pd


def frame(rows: Rows, outputs: Outputs, positions: Integers) -> pd.DataFrame:
    """These rows with every column that is not excluded. Timestamps are in the monitor's zone."""
    import pandas as pd

    log, columns = rows.log, {}
    for field in log.everything():
        column = take(rows.column(field), positions)
        if pa.types.is_dictionary(column.type):
            column = column.dictionary_decode()
        elif pa.types.is_decimal(column.type) or (field.values == "boolean" and pa.types.is_integer(column.type)):
            column = column.cast(pa.float64() if field.values == "number" else pa.bool_())
        columns[field.name] = column
    result: pd.DataFrame = pa.table(columns).to_pandas()

    if log.timestamps and rows.times is not None:
        zone, times = log.timestamps.zone, pd.DatetimeIndex(rows.times[positions].astype("datetime64[us]"))
        if log.timestamps.encoding in ("local time", "date"):
            times = times.tz_localize(zone, ambiguous=np.zeros(len(times), bool), nonexistent="shift_forward")
        else:
            times = times.tz_localize("UTC").tz_convert(zone)
        result[log.timestamps.name] = times
    if log.label and (meaning := log.monitor.labels.missing_means) is not None:
        labels = result[log.label.name]
        blank = labels.isna() & outputs.labelled(outputs.label_values[rows][positions])
        if log.label.values == "text":
            result[log.label.name] = labels.mask(blank, meaning)
        else:
            result[log.label.name] = labels.astype(float).mask(blank, float(meaning))
    return result
