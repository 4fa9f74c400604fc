"""Merges a model's outcomes over a baseline's periods. Counts and sums are exact, and ranks come from sketches."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from monitor_core.summary.moments import centred, weighted_mean
from monitor_core.summary.numeric import median, quantiles
from monitor_core.summary.outcomes import (
    CURVE_POINTS,
    MEDIAN_METRICS,
    RANKING_METRICS,
    Confusion,
    Errors,
    Outcomes,
    Scores,
)
from monitor_core.summary.quantiles import Quantiles
from monitor_core.summary.roc import roc_curve
from monitor_core.summary.sketches import ABSOLUTE_ERRORS, ERRORS, OutcomeSketch, score_key


def merged_outcomes(parts: Sequence[OutcomeSketch], empty: Outcomes, *, sign: int) -> Outcomes:
    """`empty` has the rows, which include those of the periods that still wait for their labels."""
    each = [one.outcomes for one in parts]
    result = replace(empty, labelled=sum(one.labelled for one in each), scores={}, approximate=set())

    def distribution(key: str) -> Quantiles:
        return Quantiles.merged([one.distributions[key] for one in parts if key in one.distributions])

    pairs = Counter[tuple[str, str]]()
    for one in each:
        pairs.update(one.confusion.pairs() if one.confusion else ())
    result.confusion = Confusion.of(pairs)
    for name in dict.fromkeys(name for one in each for name in one.scores):
        sides = (distribution(score_key(name, positive=side)) for side in (True, False))
        result.scores[name] = _scores([one.scores[name] for one in each if name in one.scores], *sides, sign=sign)
        result.approximate |= RANKING_METRICS
    scored = [one for one in each if one.class_scored]
    result.class_scored = sum(one.class_scored for one in scored)
    if scored and all(one.class_log_loss is not None for one in scored):
        losses = [one.class_log_loss or 0.0 for one in scored]
        result.class_log_loss = weighted_mean(losses, [one.class_scored for one in scored])
    if errors := [one.errors for one in each if one.errors]:
        result.errors = _errors(errors, distribution(ERRORS), distribution(ABSOLUTE_ERRORS))
        result.approximate |= MEDIAN_METRICS
    return result


def _scores(parts: Sequence[Scores], positives: Quantiles, negatives: Quantiles, *, sign: int) -> Scores:
    hits, misses = sum(one.positives for one in parts), sum(one.negatives for one in parts)
    result = Scores(hits, misses, 0.0, all(one.probabilities for one in parts))
    if result.probabilities:
        result.log_loss, result.squared_error = (
            sum(one.log_loss for one in parts),
            sum(one.squared_error for one in parts),
        )
        bins = zip(*(one.calibration for one in parts), strict=True)
        result.calibration = [
            (sum(rows), sum(totals), sum(hits)) for rows, totals, hits in (zip(*one, strict=True) for one in bins)
        ]
    result.roc = roc_curve(positives, negatives, sign=sign)
    points = np.union1d(positives.values, negatives.values)
    # Each point is a step, and between two of them both distributions are straight, so the trapezoid rule is exact.
    true, false = (
        np.column_stack([side.cumulative(points, strictly=True), side.cumulative(points)]).ravel()
        for side in (positives, negatives)
    )
    gained = np.diff(true)
    result.concordant = float(gained @ (false[:-1] + false[1:])) / 2
    if hits and any(one.average_precision is not None for one in parts):
        # Tied rows share the threshold at their value; those between two points have theirs halfway, on average.
        is_between = np.arange(len(gained)) % 2
        found, wrong = (side[-1] - side[:-1] - is_between * np.diff(side) / 2 for side in (true, false))
        result.average_precision = float(gained @ (found / np.maximum(found + wrong, 1e-9))) / hits
    return result


def _errors(parts: Sequence[Errors], signed: Quantiles, absolute: Quantiles) -> Errors:
    counts, first = [one.count for one in parts], parts[0].label_mean
    mean, error_gaps = centred([one.mean for one in parts], counts)
    offset, label_gaps = centred([one.label_mean - first + one.label_offset for one in parts], counts)
    prediction_gaps = [label + error for label, error in zip(label_gaps, error_gaps, strict=True)]

    def pooled(within: list[float], gaps: list[float], others: list[float]) -> float:
        return sum(within) + sum(count * one * other for count, one, other in zip(counts, gaps, others, strict=True))

    steps, middle = range(CURVE_POINTS), median(signed)
    return Errors(
        sum(counts),
        mean,
        pooled([one.spread for one in parts], error_gaps, error_gaps),
        absolute=sum(one.absolute for one in parts),
        relative=sum(one.relative for one in parts),
        nonzero_labels=sum(one.nonzero_labels for one in parts),
        absolute_labels=sum(one.absolute_labels for one in parts),
        label_mean=first + offset,
        label_spread=pooled([one.label_spread for one in parts], label_gaps, label_gaps),
        prediction_spread=0.0
        if _predicts_a_constant(parts)
        else pooled([one.prediction_spread for one in parts], prediction_gaps, prediction_gaps),
        co_spread=pooled([one.co_spread for one in parts], label_gaps, prediction_gaps),
        median_absolute=median(absolute),
        median_deviation=median(_folded(signed, middle)),
        quantiles=quantiles(signed, steps, CURVE_POINTS - 1),
        absolute_quantiles=quantiles(absolute, steps, CURVE_POINTS - 1),
    )


def _predicts_a_constant(parts: Sequence[Errors]) -> bool:
    """Its mean is the label's plus the error's, whose rounding would leave it a tiny spread."""
    means = [one.label_mean + one.mean for one in parts]
    size = max(abs(one.label_mean) + abs(one.mean) for one in parts)
    return not any(one.prediction_spread for one in parts) and max(means) - min(means) <= 1e-12 * size


def _folded(signed: Quantiles, middle: float) -> Quantiles:
    """The distribution of the distance from the middle."""
    points = np.union1d(signed.values, [middle])
    below, upto = signed.cumulative(points, strictly=True), signed.cumulative(points)
    at = int(points.searchsorted(middle))
    above = Quantiles(points[at:] - middle, below[at:] - below[at], upto[at:] - below[at])
    under = Quantiles(middle - points[at::-1], (below[at] - upto[at::-1]).clip(min=0), below[at] - below[at::-1])
    return Quantiles.merged([above, under])
