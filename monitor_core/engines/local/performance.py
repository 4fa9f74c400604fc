"""Summaries of outputs against labels."""

from collections.abc import Sequence

import numpy as np

from monitor_core.engines.local.numeric import mean_and_spread, quantiles
from monitor_core.summary.outcomes import (
    CALIBRATION_BINS,
    CURVE_POINTS,
    PROBABILITY_FLOOR,
    ROUNDING,
    Confusion,
    Errors,
    Scores,
)
from monitor_core.warehouse.arrays import Floats, Integers, Mask


def confusion(labels: Integers, predictions: Integers, classes: Sequence[str]) -> Confusion | None:
    """Codes index `classes`, and one past the last is missing."""
    width = len(classes) + 1
    counts = np.bincount(labels * width + predictions, minlength=width * width).reshape(width, width)[:-1, :-1]
    present = np.flatnonzero(counts.any(axis=0) | counts.any(axis=1))
    if not len(present):
        return None
    return Confusion([classes[code] for code in present.tolist()], counts[np.ix_(present, present)].tolist())


def scores(
    values: Floats, positive: Mask, usable: Mask, *, curves: bool, precision: bool, sign: int = 1
) -> Scores | None:
    """With a `sign` of -1 low scores are positive, and the positive class's probability is 1 - score."""
    values = values if sign > 0 else -values
    usable = usable & np.isfinite(values)
    positives, negatives = values.compress(positive & usable), values.compress(~positive & usable)
    if not len(positives) and not len(negatives):
        return None
    positives.sort()
    negatives.sort()
    below = negatives.searchsorted(positives)
    tied = positives[negatives.take(below, mode="clip") == positives] if len(negatives) else positives[:0]
    ties = int((negatives.searchsorted(tied, "right") - negatives.searchsorted(tied)).sum())
    sides = [side for side in (positives, negatives) if len(side)]
    offset = float(sign < 0)
    in_range = all(side[0] + offset >= -ROUNDING and side[-1] + offset <= 1 + ROUNDING for side in sides)
    result = Scores(len(positives), len(negatives), int(below.sum()) + ties / 2, in_range)
    if in_range:
        hit, miss = ((side + offset).clip(0, 1) for side in (positives, negatives))
        result.log_loss = log_loss(hit) - float(np.log1p(-_kept_inside(miss)).sum())
        result.squared_error = float(np.square(1 - hit).sum() + np.square(miss).sum())
        result.calibration = _calibration(hit, miss) if curves else []
    if precision and len(positives):
        hits = len(positives) - positives.searchsorted(positives)
        result.average_precision = float(np.mean(hits / (hits + len(negatives) - below)))
    if curves:
        result.roc = [(sign * level, false, true) for level, false, true in _roc(positives, negatives, sides)]
    return result


def log_loss(probabilities: Floats) -> float:
    return -float(np.log(_kept_inside(probabilities)).sum())


def errors(labels: Floats, predictions: Floats, *, curves: bool) -> Errors | None:
    usable = np.isfinite(labels) & np.isfinite(predictions)
    if not usable.all():
        labels, predictions = labels.compress(usable), predictions.compress(usable)
    if not len(labels):
        return None
    error = predictions - labels
    absolute, sizes = np.abs(error), np.abs(labels)
    relative = np.divide(absolute, sizes, out=np.zeros(len(sizes)), where=sizes > 0)
    (label_mean, label_spread), (prediction_mean, prediction_spread) = _moments(labels), _moments(predictions)
    error.sort()
    absolute.sort()
    deviations = np.abs(error - _median(error))
    deviations.sort()
    steps = range(CURVE_POINTS if curves else 0)
    return Errors(
        len(error),
        *_moments(error),
        absolute=float(absolute.sum()),
        relative=float(relative.sum()),
        nonzero_labels=int(np.count_nonzero(sizes)),
        absolute_labels=float(sizes.sum()),
        label_mean=label_mean,
        label_spread=label_spread,
        prediction_spread=prediction_spread,
        co_spread=float(((labels - label_mean) * (predictions - prediction_mean)).sum()),
        median_absolute=_median(absolute),
        median_deviation=_median(deviations),
        quantiles=quantiles(error, steps, CURVE_POINTS - 1),
        absolute_quantiles=quantiles(absolute, steps, CURVE_POINTS - 1),
    )


def _kept_inside(probabilities: Floats) -> Floats:
    return probabilities.clip(PROBABILITY_FLOOR, 1 - PROBABILITY_FLOOR)


def _moments(values: Floats) -> tuple[float, float]:
    """Exact for a constant, whose sum would round and leave it a tiny spread."""
    return (values.item(0), 0.0) if values.min() == values.max() else mean_and_spread(values)


def _median(values: Floats) -> float:
    return quantiles(values, [1], 2)[0]


def _roc(positives: Floats, negatives: Floats, sides: list[Floats]) -> list[tuple[float, int, int]]:
    if len(positives) + len(negatives) > CURVE_POINTS:
        sides = [side[np.linspace(0, len(side) - 1, CURVE_POINTS // 2).astype(int)] for side in sides]
    thresholds = np.array(sorted(set(np.concatenate(sides).tolist()), reverse=True))
    false, true = (len(side) - side.searchsorted(thresholds) for side in (negatives, positives))
    return list(zip(thresholds.tolist(), false.tolist(), true.tolist(), strict=True))


def _calibration(positives: Floats, negatives: Floats) -> list[tuple[int, float, int]]:
    edges = np.linspace(0, 1, CALIBRATION_BINS + 1)[1:-1]
    hits, misses = (np.split(side, side.searchsorted(edges, "right")) for side in (positives, negatives))
    return [
        (len(hit) + len(miss), float(hit.sum() + miss.sum()), len(hit)) for hit, miss in zip(hits, misses, strict=True)
    ]
