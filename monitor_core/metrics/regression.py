"""Metrics of a regression. The error e is prediction - label."""

import math
from collections.abc import Callable
from dataclasses import replace

from monitor_core.metrics.metric import Direction, Metric, UndefinedError, ratio
from monitor_core.summary.outcomes import Errors, Outcomes

_CONSTANT = "the label is constant"


def _mse(e: Errors) -> float:
    return e.spread / e.count + e.mean**2


def _pearson(e: Errors) -> float:
    scale = math.sqrt(e.label_spread) * math.sqrt(e.prediction_spread)
    return max(-1.0, min(1.0, ratio(e.co_spread, scale, "the label or the prediction is constant")))


def _left_out(outcomes: Outcomes, _: float) -> str | None:
    zeros = outcomes.errors.count - outcomes.errors.nonzero_labels if outcomes.errors else 0
    return f"leaves out {zeros:,} of the rows, whose label is 0" if zeros else None


def _metric(name: str, better: Direction | None, formula: Callable[[Errors], float], description: str) -> Metric:
    def of_outcomes(outcomes: Outcomes) -> float:
        if outcomes.errors is None:
            raise UndefinedError("no row has both a label and a prediction")
        return formula(outcomes.errors)

    return Metric(name, "performance", of_outcomes, description, better, ("regression",), ("label", "prediction"))


def _negated(loss: Metric) -> Metric:
    return replace(
        loss,
        name=f"neg_{loss.name}",
        formula=lambda outcomes: 0.0 - loss.formula(outcomes),
        description=f"-{loss.name}",
        better="higher",
    )


_LOSSES = [
    _metric("mae", "lower", lambda e: e.absolute / e.count, "The mean of abs(e), where e is prediction - label"),
    _metric("mse", "lower", _mse, "The mean of e^2"),
    _metric("rmse", "lower", lambda e: math.sqrt(_mse(e)), "sqrt(mse)"),
    replace(
        _metric(
            "mape",
            "lower",
            lambda e: ratio(e.relative, e.nonzero_labels, "every label is 0"),
            "The mean of abs(e / label) as a fraction, over rows whose label is not 0",
        ),
        is_percent=True,
        remark=_left_out,
    ),
]

METRICS = [
    *_LOSSES,
    *map(_negated, _LOSSES),
    replace(
        _metric(
            "wape",
            "lower",
            lambda e: ratio(e.absolute, e.absolute_labels, "every label is 0"),
            "The sum of abs(e) over the sum of abs(label)",
        ),
        is_percent=True,
    ),
    _metric(
        "r2_score",
        "higher",
        lambda e: 1 - ratio(_mse(e) * e.count, e.label_spread, _CONSTANT),
        "1 - mse / the label's variance",
    ),
    _metric(
        "explained_variance",
        "higher",
        lambda e: 1 - ratio(e.spread, e.label_spread, _CONSTANT),
        "1 - the variance of e / the label's variance",
    ),
    _metric("median_absolute_error", "lower", lambda e: e.median_absolute, "The median of abs(e)"),
    _metric("mad", "lower", lambda e: e.median_deviation, "The median of abs(e - median e)"),
    replace(_metric("bias", None, lambda e: e.mean, "The mean of e; best at 0"), best=0.0),
    _metric(
        "msr", None, lambda e: e.prediction_spread / e.count + e.mean**2, "The mean of (prediction - mean label)^2"
    ),
    _metric("pearson", "higher", _pearson, "The correlation of prediction and label"),
]
