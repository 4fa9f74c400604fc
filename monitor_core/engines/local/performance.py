"""Summaries of outputs against labels."""

from collections.abc import Sequence

import numpy as np

from monitor_core.arrays import Floats, Integers, Mask
from monitor_core.engines.local.numeric import mean_and_squares
from monitor_core.summary.numeric import median, quantiles
from monitor_core.summary.outcomes import (
    CALIBRATION_BINS,
    CURVE_POINTS,
    PROBABILITY_FLOOR,
    ROUNDING,
    Confusion,
    Errors,
    Scores,
)
from monitor_core.summary.roc import roc_curve
from monitor_core.summary.sketches import ABSOLUTE_ERRORS, ERRORS
from monitor_core.summary.sorted_values import Sorted


def confusion(labels: Integers, predictions: Integers, classes: Sequence[str]) -> Confusion | None:
    """Codes index `classes`, and one past the last is missing."""
    width = len(classes) + 1
    counts = np.bincount(labels * width + predictions, minlength=width * width).reshape(width, width)[:-1, :-1]
    present = np.flatnonzero(counts.any(axis=0) | counts.any(axis=1))
    if not len(present):
        return None
    return Confusion([classes[code] for code in present.tolist()], counts[np.ix_(present, present)].tolist())


def scores_by_label(values: Floats, positive: Mask, usable: Mask, sign: int) -> tuple[Floats, Floats]:
    """Those of the positive rows and of the others, in order, and turned so that high is positive."""
    values = values if sign > 0 else -values
    usable = usable & np.isfinite(values)
    positives, negatives = values.compress(positive & usable), values.compress(~positive & usable)
    positives.sort()
    negatives.sort()
    return positives, negatives


def scores(positives: Floats, negatives: Floats, *, curves: bool, precision: bool, sign: int) -> Scores | None:
    """With a `sign` of -1 low scores were positive, and the positive class's probability is 1 - score."""
    if not len(positives) and not len(negatives):
        return None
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
        result.roc = roc_curve(Sorted(positives), Sorted(negatives), sign=sign)
    return result


def log_loss(probabilities: Floats) -> float:
    return -float(np.log(_kept_inside(probabilities)).sum())


def errors(labels: Floats, predictions: Floats, *, curves: bool, ordered: dict[str, Floats]) -> Errors | None:
    """The sorted errors are left in `ordered`."""
    usable = np.isfinite(labels) & np.isfinite(predictions)
    if not usable.all():
        labels, predictions = labels.compress(usable), predictions.compress(usable)
    if not len(labels):
        return None
    error = predictions - labels
    absolute, sizes = np.abs(error), np.abs(labels)
    relative = np.divide(absolute, sizes, out=np.zeros(len(sizes)), where=sizes > 0)
    (label_mean, offset, label_spread), (prediction_mean, _, prediction_spread) = map(_moments, (labels, predictions))
    error.sort()
    absolute.sort()
    ordered |= {ERRORS: error, ABSOLUTE_ERRORS: absolute}
    deviations = np.abs(error - median(Sorted(error)))
    deviations.sort()
    steps = range(CURVE_POINTS if curves else 0)
    return Errors(
        len(error),
        *_moments(error)[::2],
        absolute=float(absolute.sum()),
        relative=float(relative.sum()),
        nonzero_labels=int(np.count_nonzero(sizes)),
        absolute_labels=float(sizes.sum()),
        label_mean=label_mean,
        label_spread=label_spread,
        prediction_spread=prediction_spread,
        co_spread=float(((labels - label_mean) * (predictions - prediction_mean)).sum()),
        median_absolute=median(Sorted(absolute)),
        median_deviation=median(Sorted(deviations)),
        quantiles=quantiles(Sorted(error), steps, CURVE_POINTS - 1),
        absolute_quantiles=quantiles(Sorted(absolute), steps, CURVE_POINTS - 1),
        label_offset=offset,
    )


def _kept_inside(probabilities: Floats) -> Floats:
    return probabilities.clip(PROBABILITY_FLOOR, 1 - PROBABILITY_FLOOR)


def _moments(values: Floats) -> tuple[float, float, float]:
    """Exact for a constant, whose sum would round and leave it a tiny spread."""
    return (values.item(0), 0.0, 0.0) if values.min() == values.max() else mean_and_squares(values)


def _calibration(positives: Floats, negatives: Floats) -> list[tuple[int, float, int]]:
    edges = np.linspace(0, 1, CALIBRATION_BINS + 1)[1:-1]
    hits, misses = (np.split(side, side.searchsorted(edges, "right")) for side in (positives, negatives))
    return [
        (len(hit) + len(miss), float(hit.sum() + miss.sum()), len(hit)) for hit, miss in zip(hits, misses, strict=True)
    ]
