"""The band of any single number: a metric of a model, or a statistic of a column."""

import math
from dataclasses import replace
from statistics import NormalDist

from monitor_core.metrics.measuring import performance
from monitor_core.metrics.metric import Metric
from monitor_core.policy.case import Setting
from monitor_core.policy.noise import LONG_TAILS, Band, Point, usual
from monitor_core.summary.columns import PERCENTILES, ColumnSummary, Profile
from monitor_core.summary.outcomes import Confusion, Errors, Outcomes, Scores

_MOST_CLASSES = 12
_PERCENTILES = {f"p{percent:02}": percent / 100 for percent in PERCENTILES}
# The standard deviation of one row's loss over the mean loss, where the summary does not hold it.
_LOSS_VARIATION = 2.0


def model_band(setting: Setting, metric: Metric, *, tails: float = LONG_TAILS) -> Band | None:
    """None if the baseline has no value."""
    summary = setting.summary
    pooled, _ = performance(metric, summary.baseline)
    if pooled is None:
        return None
    # A small window can look steadier than it is, and so can a baseline without errors.
    of_baseline = _row_variance(metric, summary.baseline)
    unit = max(of_baseline, (of_baseline + _row_variance(metric, summary.current)) / 2)
    values = [(performance(metric, period)[0], period) for period in summary.history]
    periods = [
        (value, _size(metric, period), season)
        for (value, period), season in zip(values, setting.seasons, strict=False)
        if value is not None and period.rows
    ]
    sizes = (_size(metric, summary.baseline), _size(metric, summary.current))
    return _band(setting, metric, periods, pooled, sizes, (of_baseline, unit), tails)


def column_band(setting: Setting, metric: Metric, column: ColumnSummary) -> Band | None:
    pooled, _ = metric.apply(column.baseline)
    if pooled is None and metric.name != "unseen_share":
        return None
    periods = []
    for period, season in zip(column.history, setting.seasons, strict=False):
        value, _ = metric.apply(period)
        if metric.name in _PERCENTILES and period.mean is not None:
            # Periods hold no percentiles, so these are taken to move with the mean.
            value = (pooled or 0.0) + period.mean - (column.baseline.mean or 0.0)
        if value is not None and period.rows:
            periods.append((value, period.count or period.rows, season))
    sizes = (column.baseline.count or column.baseline.rows, column.current.count or column.current.rows)
    of_baseline, of_current = (_value_variance(metric, one, sizes[1]) for one in (column.baseline, column.current))
    units = (of_baseline, max(of_baseline, (of_baseline + of_current) / 2))
    return _band(setting, metric, periods, pooled or 0.0, sizes, units, LONG_TAILS)


def _band(
    setting: Setting,
    metric: Metric,
    periods: list[tuple[float, int, object]],
    pooled: float,
    sizes: tuple[int, int],
    units: tuple[float, float],
    tails: float,
) -> Band:
    before, now = (max(size, 1) for size in sizes)
    if metric.is_count:
        points = [Point(value, value, season) for value, _, season in periods]
        pooled = sum(point.value for point in points) / len(points) if points else pooled * min(now / before, 1)
        variance = pooled + 1
    else:
        points = [Point(value, units[0] / max(size, 1), season) for value, size, season in periods]
        variance = units[1] * (1 / now + 1 / before)
    points = points if len(points) >= 3 or metric.is_count else []
    return usual(
        points, Point(0.0, variance, setting.season), setting.strictness, pooled=None if points else pooled, tails=tails
    )


def _size(metric: Metric, outcomes: Outcomes) -> int:
    return outcomes.labelled or outcomes.rows if metric.family == "performance" else outcomes.rows


def _row_variance(metric: Metric, outcomes: Outcomes) -> float:
    """The metric's sampling variance, times the rows."""
    value, _ = performance(metric, outcomes)
    if value is None:
        return 0.0
    if metric.name in ("accuracy", "label_coverage"):
        return value * (1 - value)
    if metric.name in ("rocauc", "modelgini"):
        each = [_area_variance(scores) for scores in outcomes.scores.values() if scores.positives and scores.negatives]
        return outcomes.labelled * sum(each) / math.pow(len(each), 1.5) * (4 if metric.name == "modelgini" else 1)
    if outcomes.errors and (known := _error_variance(metric.name, value, outcomes.errors)) is not None:
        return known
    if outcomes.confusion and "score" not in metric.inputs and (moved := _by_cells(metric, outcomes, value)):
        return moved
    return _LOSS_VARIATION**2 * value * value


def _area_variance(scores: Scores) -> float:
    """Hanley and McNeil's formula, made even in the two classes. A perfect area is not taken for a certain one."""
    positives, negatives = scores.positives, scores.negatives
    area = scores.concordant / (positives * negatives)
    area = min(max(area, 1 - area), 1 - 0.25 / min(positives, negatives))
    pairs = (1 - area) / (2 - area) + area / (1 + area)
    return area * (1 - area) * (1 + ((positives + negatives) / 2 - 1) * pairs) / (positives * negatives)


def _error_variance(name: str, value: float, errors: Errors) -> float | None:
    squared = errors.spread / errors.count + errors.mean * errors.mean
    absolute = errors.absolute / errors.count
    variation = max(squared / absolute / absolute - 1, 0.0) if absolute else 0.0
    name = name.removeprefix("neg_")
    if name in ("mae", "wape", "rmse", "median_absolute_error", "mad"):
        return value * value * variation * (1 if name == "mae" else 2)
    if name in ("r2_score", "explained_variance"):
        return (1 - value) * (1 - value) * 8 * variation
    if name == "pearson":
        return (1 - value * value) ** 2 * max(2, 3 * variation)
    return errors.spread / errors.count if name == "bias" else None


def _by_cells(metric: Metric, outcomes: Outcomes, value: float) -> float:
    """The delta method: how far one more row in each cell of the confusion matrix moves the metric."""
    confusion = outcomes.confusion
    if confusion is None or len(confusion.classes) > _MOST_CLASSES:
        return 0.25
    total = 0.0
    for label, row in enumerate(confusion.counts):
        for prediction, count in enumerate(row):
            counts = [list(other) for other in confusion.counts]
            counts[label][prediction] += 1
            moved, _ = metric.apply(replace(outcomes, confusion=Confusion(confusion.classes, counts)))
            total += (count + 0.5) * (moved - value) ** 2 if moved is not None else 0.0
    return total * outcomes.labelled


def _value_variance(metric: Metric, profile: Profile, rows: int) -> float:
    """A column statistic's sampling variance, times the rows, as for a bell curve with long tails."""
    variance = (profile.std or 0.0) * (profile.std or 0.0)
    if metric.is_percent:
        rate = metric.apply(profile)[0] or 0.0
        return rate * (1 - rate)
    if (share := _PERCENTILES.get(metric.name)) is not None:
        density = NormalDist().pdf(NormalDist().inv_cdf(share))
        return 2 * variance * share * (1 - share) / density**2
    if metric.name in ("min", "max"):
        return variance * rows
    return variance * (1 if metric.name == "mean" else math.e)
