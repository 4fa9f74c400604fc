"""Explains one window, model by model. A part that fails costs only itself."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from monitor_core.deadlines import OutOfTimeError, checkpoint, seconds_left
from monitor_core.errors import cause_of
from monitor_core.explain.estimating import estimate
from monitor_core.explain.hotspots import find_hotspots
from monitor_core.explain.importance import Impact, drift_importance, surrogate_impact
from monitor_core.explain.rows import FEWEST_ROWS, ModelRows
from monitor_core.explain.sampling import needs_estimates
from monitor_core.explain.sentences import sentences
from monitor_core.metrics.metric import UndefinedError
from monitor_core.policy.phrases import too_few
from monitor_core.results import Result
from monitor_core.summary.explanations import Explanation, ExplanationPart, FeatureWeight, ModelExplanation

# No further model is begun after this much work.
_WORK_SECONDS = 3.5
# The predict function's part of the time limit. The rest is for doing without it.
_PREDICT_SHARE = 0.7
_TELLING = 0.1
_MOST_DRIFT_SEARCHES = 3


def explain_models(models: Iterable[ModelRows], result: Result, predict: Callable[..., Any] | None) -> Explanation:
    """Those with a breach first. Raises OutOfTimeError if the time budget does not last for one."""
    explanation, worked = Explanation(), time.thread_time()
    troubled = [one.subject.model for one in result.breached]
    quoted: dict[str | None, list[str]] = {}
    for rows in sorted(models, key=lambda one: one.summary.group.model not in troubled):
        limit = rows.monitor.explain_timeout.total_seconds()
        deadline = time.monotonic() + min(seconds_left(), limit) - (1 - _PREDICT_SHARE) * limit
        try:
            if explanation.models and time.thread_time() - worked > _WORK_SECONDS:
                raise OutOfTimeError
            with np.errstate(all="ignore"):
                model, drifted = _explained(rows, result, predict, deadline)
        except OutOfTimeError:
            if not explanation.models:
                raise
            explanation.reason = f"there was time for only {len(explanation.models):,} of the models"
            break
        explanation.models.append(model)
        quoted[model.model] = sentences(model, drifted)
    names = [name for name in dict.fromkeys(troubled) if name in quoted] or list(quoted)
    explanation.sentences = [sentence for name in names for sentence in quoted[name]]
    explanation.models.sort(key=lambda one: one.model or "")
    return explanation


def _explained(
    rows: ModelRows, result: Result, predict: Callable[..., Any] | None, deadline: float
) -> tuple[ModelExplanation, list[str]]:
    """With the features that drifted, the most telling first."""
    monitor = rows.monitor
    model = ModelExplanation(rows.summary.group.model, len(rows.current), len(rows.baseline))
    few = too_few(model.rows, FEWEST_ROWS)
    no_features = None if rows.features else "there are no features"
    impact, importance = Impact({}, {}), dict[str, float]()
    if monitor.kind.has_model:
        with _part(model, "impact"):
            _refuse(few or no_features)
            impact = _impact(rows, model, predict, deadline)
    with _part(model, "drift"):
        _refuse(few or no_features or rows.no_baseline)
        model.drift_score, importance = drift_importance(rows)
    weights = (
        FeatureWeight(name, impact.current.get(name), impact.baseline.get(name), importance.get(name))
        for name in (one.name for one in rows.features if impact.current or impact.baseline or importance)
    )
    model.features = sorted(weights, key=lambda one: (-(one.feature_impact or 0), -(one.drift_importance or 0)))

    breached = {one.subject.column for one in result.breached if one.subject.model == model.model}
    drifted = [one.name for one in rows.shared if one.name in breached or importance.get(one.name, 0) >= _TELLING]
    drifted.sort(key=lambda name: (name not in breached, -importance.get(name, 0)))
    with _part(model, "hotspots"):
        _refuse(few or rows.no_baseline)
        model.hotspots = find_hotspots(rows, drifted[:_MOST_DRIFT_SEARCHES])
    if needs_estimates(monitor, [rows.summary], final=rows.is_final):
        with _part(model, "estimates"):
            model.estimates, model.classes, model.expected_confusion = estimate(rows)
    # An alert speaks of what breached, not of all that differs a little.
    return model, [name for name in drifted if name in breached] or drifted


def _impact(rows: ModelRows, model: ModelExplanation, predict: Callable[..., Any] | None, deadline: float) -> Impact:
    if chosen := predict or _named_function(rows):
        from monitor_core.explain.predicting import function_impact

        try:
            impact = function_impact(rows, chosen, deadline)
        except UndefinedError as undefined:
            model.notes.append(f"The predict function was not used: {undefined}.")
        else:
            model.impact_from = "function"
            return impact
    impact = surrogate_impact(rows)
    model.impact_from, model.surrogate_fit = "surrogate", impact.fit
    return impact


def _named_function(rows: ModelRows) -> str | None:
    given = rows.monitor.predict
    return given.get(str(rows.summary.group.model)) if isinstance(given, dict) else given


def _refuse(reason: str | None) -> None:
    if reason:
        raise UndefinedError(reason)


@contextmanager
def _part(model: ModelExplanation, part: ExplanationPart) -> Iterator[None]:
    checkpoint()
    try:
        yield
    except OutOfTimeError:
        raise
    except UndefinedError as undefined:
        model.missing[part] = str(undefined)
    except Exception as error:
        model.missing[part] = f"it failed: {cause_of(error)}"
