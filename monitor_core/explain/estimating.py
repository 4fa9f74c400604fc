"""Estimates performance before the labels are in, from how the model fared on like rows in the baseline."""

import math
from typing import NamedTuple

import numpy as np

from monitor_core.arrays import Floats, Integers
from monitor_core.explain.outcome_models import Classifier, Regressor
from monitor_core.explain.rows import FEWEST_ROWS, ModelRows, some_of
from monitor_core.metrics.estimates import ESTIMABLE
from monitor_core.metrics.metric import UndefinedError
from monitor_core.summary.explanations import Estimate

FEWEST_LABELS = 50

_DRAWS = 30
_DRAWN_ROWS = 1000
_MOST_PERIODS = 30
# Of the normal distribution, for a 90% interval.
_Z = 1.645


class Estimated(NamedTuple):
    estimates: list[Estimate]
    classes: list[str]
    confusion: list[list[float]]


def estimate(rows: ModelRows) -> Estimated:
    """Never looks at the window's own labels."""
    monitor, summary = rows.monitor, rows.summary
    known, current = _usable(rows)
    metrics = [monitor.measured[name] for name in ESTIMABLE[monitor.task] if name in monitor.measured]
    model = (Regressor if monitor.kind.predicts_numbers else Classifier)(rows, metrics, known)
    baselines = np.array([metric.apply(summary.baseline)[0] for metric in metrics], float)
    with np.errstate(all="ignore"):
        # The whole baseline's number is known, so only the change from it is left to the model.
        now, before = (model.score(model.expected[side], side) for side in (current, known))
        if isinstance(model, Regressor):
            values, highest = np.where(before > 0, baselines * now / before, baselines), math.inf
        else:
            values, highest = baselines + now - before, 1.0
        margins = _margins(model, rows, known, current)
    found = np.clip([values, values - margins, values + margins], 0, highest).T
    estimates = [
        Estimate(metric.name, value, low, high, baseline)
        for metric, (value, low, high), baseline in zip(metrics, found.tolist(), baselines.tolist(), strict=True)
        if math.isfinite(value + low + high)
    ]
    if not estimates:
        raise UndefinedError("the baseline's own performance is undefined")
    if isinstance(model, Regressor):
        return Estimated(estimates, [], [])
    confusion = model.confusion(model.expected[current], current) * summary.current.rows / len(rows.current)
    return Estimated(estimates, rows.classes, confusion.tolist())


def _usable(rows: ModelRows) -> tuple[Integers, Integers]:
    """The baseline's rows to learn from, and the current ones to estimate."""
    if reason := rows.no_baseline or rows.summary.baseline.problem:
        raise UndefinedError(reason)
    has_output = rows.has_output & np.isfinite(rows.predictions)
    known = rows.baseline[(has_output & np.isfinite(rows.labels))[rows.baseline]]
    current = rows.current[has_output[rows.current]]
    if len(known) < FEWEST_LABELS:
        raise UndefinedError(
            f"too few baseline rows have an output and a settled label: {len(known)} of {FEWEST_LABELS}"
        )
    if len(current) < FEWEST_ROWS:
        raise UndefinedError(f"too few rows have an output: {len(current)} of {FEWEST_ROWS}")
    return known, current


def _margins(model: Classifier | Regressor, rows: ModelRows, known: Integers, current: Integers) -> Floats:
    """Chance in the labels, plus how much further off than chance the estimate is in the baseline's own periods."""
    random, drawn = np.random.default_rng(0), some_of(current, _DRAWN_ROWS)
    draws = np.array([model.score(model.drawn(drawn, random), drawn) for _ in range(_DRAWS)])
    of_one_row = _mean(np.square(draws - _mean(draws))) * len(drawn)
    variance = of_one_row * (1 / len(current) + 1 / len(known))
    numbers = rows.periods[known]
    periods = [known[numbers == number] for number in np.flatnonzero(np.bincount(numbers) >= FEWEST_ROWS / 2)]
    if len(periods := periods[-_MOST_PERIODS:]) < 2:
        return _Z * np.sqrt(variance)
    errors = np.array([model.score(model.actual[one], one) - model.score(model.held_out[one], one) for one in periods])
    chance = of_one_row * np.mean([1 / len(one) for one in periods])
    count = len(periods)
    beyond = np.fmax(_mean(np.square(errors - _mean(errors))) * count / (count - 1) - chance, 0)
    # Close to Student's t, since few periods give a rough spread.
    t = _Z * (1 + 0.93 / (count - 1) + 1.5 / (count - 1) ** 2)
    margins: Floats = np.sqrt(_Z**2 * variance + t**2 * beyond * (1 + 1 / count))
    return margins


def _mean(numbers: Floats) -> Floats:
    """Of each column's defined numbers."""
    means: Floats = np.nansum(numbers, axis=0) / np.isfinite(numbers).sum(axis=0)
    return means
