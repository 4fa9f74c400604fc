"""Whole rows, for Python metrics, quality checks and explanations."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from monitor_core.arrays import Integers, from_numpy, from_texts, keep_where, take, to_mask, whole
from monitor_core.deadlines import checkpoint
from monitor_core.engines.base import as_frame
from monitor_core.engines.local.cores import spread
from monitor_core.engines.local.outputs import Outputs
from monitor_core.engines.local.rows import Rows
from monitor_core.engines.local.values import numbers
from monitor_core.sources.log import Log
from monitor_core.sources.table import Field

if TYPE_CHECKING:
    import pandas as pd


def plain_table(log: Log, columns: Mapping[Field, pa.Array], times: Integers | None) -> pa.Table:
    """Fetched columns under their names, with the same types from any warehouse."""
    plain = {}
    for field, column in columns.items():
        if pa.types.is_dictionary(column.type):
            column = column.dictionary_decode()
        elif pa.types.is_decimal(column.type) or (field.values == "boolean" and pa.types.is_integer(column.type)):
            column = column.cast(pa.float64() if field.values == "number" else pa.bool_())
        plain[field.name] = column
    if log.timestamps and times is not None:
        zone = None if log.timestamps.encoding in ("local time", "date") else "UTC"
        plain[log.timestamps.name] = from_numpy(times.astype(np.int64)).cast(pa.timestamp("us", zone))
    return pa.Table.from_arrays(list(plain.values()), list(plain))


def table(rows: Rows, now: datetime, positions: Integers, only: Sequence[Field] | None = None) -> pa.Table:
    """These rows with every column that is not excluded, without loading pandas."""
    log, times = rows.log, None if rows.times is None else rows.times[positions]
    fields = log.everything() if only is None else only
    tasks = [partial(_taken, rows, field, positions) for field in fields]
    taken = spread(tasks, rows=rows.count, memory=log.monitor.memory_bytes)
    plain = plain_table(log, dict(zip(fields, taken, strict=True)), times)
    columns = dict(zip(plain.column_names, map(whole, plain.columns), strict=True))
    if log.label and log.label.name in columns and (meaning := log.monitor.labels.missing_means) is not None:
        labels, outputs = columns[log.label.name], Outputs(log.monitor, [rows], now)
        blank = to_mask(labels.is_null(nan_is_null=True)) & outputs.labelled(outputs.label_values[rows][positions])
        if log.label.values == "text":
            filler = take(from_texts([meaning]), np.zeros(len(labels), int))
            columns[log.label.name] = pc.coalesce(keep_where(filler, blank), labels.cast(filler.type))
        else:
            filled = np.where(blank, float(meaning), numbers(pa.chunked_array([labels])).values)
            columns[log.label.name] = keep_where(from_numpy(filled), ~np.isnan(filled))
    return pa.Table.from_arrays(list(columns.values()), list(columns))


def frame(rows: Rows, now: datetime) -> pd.DataFrame:
    return as_frame(table(rows, now, np.arange(rows.count)), rows.log.monitor)


def _taken(rows: Rows, field: Field, positions: Integers) -> pa.Array:
    checkpoint()
    return take(rows.column(field), positions)
