"""Measures frames in memory: no file, store or Airflow."""

from __future__ import annotations

from datetime import UTC, datetime
from typing import Any

import pandas as pd
import pyarrow as pa

from monitor_core.config.columns import Columns
from monitor_core.config.loading import build
from monitor_core.config.monitor import Monitor
from monitor_core.config.policies import DEFAULT_POLICIES
from monitor_core.errors import ConfigError, suggest
from monitor_core.explain.explaining import explain_models
from monitor_core.explain.predicting import Predict
from monitor_core.explain.rows import draw
from monitor_core.observation import Due
from monitor_core.pipeline import detect, observe
from monitor_core.plan import Plan
from monitor_core.policy.contradictions import SETUP
from monitor_core.results import Result
from monitor_core.sources.connecting import Warehouses
from monitor_core.sources.drivers.embedded import Embedded


def compare(baseline: Any, current: Any, *, explain: bool | str = False, **settings: Any) -> Result:
    """All that a run measures and judges, for two frames: pandas, or anything that speaks Arrow.

    Settings are those of a monitor file, and the keys of `columns` may be given directly:
    `compare(train, today, task="binary", score="p", label="y", segments=["country"])`.
    With `explain=True` the result is explained too, and `predict` may be the model's function itself.
    """
    predict = settings.pop("predict") if callable(settings.get("predict")) else None
    when = explain if isinstance(explain, str) else "always" if explain else "never"
    monitor = _monitor({"name": "comparison", "explain": when, **settings}, {"table": "baseline"})
    return _measure(monitor, _arrow(current), _arrow(baseline), predict)


def evaluate(frame: Any, **settings: Any) -> Result:
    """One frame's `metrics`, `confusion_matrix` and `per_class`. Settings are as for `compare`."""
    quiet = [name for name in DEFAULT_POLICIES if name != SETUP]
    monitor = _monitor({"name": "evaluation", "numeric": [], "disable": quiet, "explain": "never", **settings})
    if not monitor.label_column:
        raise ConfigError("evaluate needs label= and prediction= or score=, each the name of a column.")
    return _measure(monitor, _arrow(frame), None)


def _monitor(settings: dict[str, Any], baseline: dict[str, str] | None = None) -> Monitor:
    columns = {key: settings.pop(key) for key in Columns.model_fields if key in settings} | settings.pop("columns", {})
    for key in settings.keys() - Monitor.model_fields.keys():
        raise ConfigError(f"Unknown setting {key!r}. {suggest(key, [*Monitor.model_fields, *Columns.model_fields])}")
    for key, given in columns.items():
        if isinstance(given, pd.Index):
            columns[key] = list(given)
        elif hasattr(given, "__array__"):
            raise ConfigError(f"{key}= takes the name of a column, not its values.")
    # The frames are the two windows already, so a timestamp is only a column to leave out.
    if timestamp := columns.pop("timestamp", None):
        excluded = columns.get("exclude") or []
        columns["exclude"] = [timestamp, *([excluded] if isinstance(excluded, str) else excluded)]
    if "task" not in settings and columns.get("prediction") and not columns.get("score"):
        raise ConfigError("Say what the model predicts: task='binary', 'multiclass' or 'regression'.")
    score = columns.get("score")
    task = "multiclass" if isinstance(score, dict) else "binary" if score else "data"
    places = {"source": {"url": "duckdb:///:memory:", "table": "current"}, "baseline": baseline}
    settings |= {"compute": "local", "exact": True}
    return build({"task": task, **settings, **places, "columns": columns}, frames=True)


def _measure(monitor: Monitor, current: pa.Table, baseline: pa.Table | None, predict: Predict | None = None) -> Result:
    now, embedded = datetime.now(UTC), Embedded(monitor.timezone)
    with Warehouses(monitor, source=embedded) as warehouses:
        embedded.register("current", current)
        if baseline is not None:
            embedded.register("baseline", baseline)
        plan = Plan(monitor, warehouses, None, window := monitor.window_as_of(now), now)
        result = detect(plan, next(observe(plan, [Due(window)])), None, as_of=now)
        if monitor.explain == "always" or (monitor.explain == "on_breach" and result.breached):
            request = plan.baselines[0].from_rows(window)
            models = draw(plan.engines, plan.log, request, result.summaries, now, plan.privacy, final=result.final)
            result.explanation = explain_models(models, result, predict)
    result.window = None
    return result


def _arrow(frame: Any) -> pa.Table:
    if isinstance(frame, pd.DataFrame):
        names = [str(name) for name in frame.columns]
        table = pa.Table.from_arrays([_series(frame.iloc[:, at]) for at in range(len(names))], names)
    else:
        try:
            table = pa.table(frame)
        except (TypeError, ValueError) as error:
            raise ConfigError(f"Expected a pandas frame or Arrow data, not {type(frame).__name__}: {error}") from None
    folded = [name.casefold() for name in table.column_names]
    if not folded or len(set(folded)) < len(folded):
        raise ConfigError("A frame needs at least one column, and no two with the same name.")
    return pa.Table.from_arrays([_plain(column) for column in table.columns], table.column_names)


def _series(series: pd.Series[Any]) -> pa.Array | pa.ChunkedArray:
    try:
        return pa.array(series.to_numpy() if isinstance(series.dtype, pd.SparseDtype) else series, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        # An object column that mixes numbers and text.
        return pa.array(series.astype("string"), from_pandas=True)


def _plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """A categorical of numbers stays categorical, and DuckDB knows no half floats."""
    if pa.types.is_dictionary(column.type) and not pa.types.is_string(column.type.value_type):
        values = column.type.value_type
        if pa.types.is_integer(values) or pa.types.is_floating(values) or pa.types.is_boolean(values):
            return column.cast(pa.dictionary(pa.int32(), pa.string()))
    return column.cast(pa.float32()) if pa.types.is_float16(column.type) else column
