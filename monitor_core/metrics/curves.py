"""Curves and tables: formulas over a summary that give rows instead of one number."""

import math
from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

from monitor_core.metrics.classification import CLASS_RATES, area
from monitor_core.metrics.drift import psi_parts
from monitor_core.summary.columns import QUOTABLE_COUNT, ColumnSummary, Profile
from monitor_core.summary.outcomes import Outcomes

Row = dict[str, Any]

OTHER, MISSING = "(other)", "(missing)"
# The density is drawn between every fifth quantile, so each step holds 5% of the rows.
_DENSITY_STEP = 5


class Curve(NamedTuple):
    formula: Callable[[Outcomes], list[Row]]
    columns: tuple[str, ...]
    description: str


def confusion_matrix(outcomes: Outcomes) -> list[Row]:
    if (confusion := outcomes.confusion) is None:
        return []
    return [
        {"label": label, "prediction": prediction, "count": count}
        for label, counts in zip(confusion.classes, confusion.counts, strict=True)
        for prediction, count in zip(confusion.classes, counts, strict=True)
    ]


def per_class(outcomes: Outcomes) -> list[Row]:
    if (confusion := outcomes.confusion) is None:
        return []
    rows = []
    for name, counts in zip(confusion.classes, confusion.by_class(), strict=True):
        fractions = {rate: formula(*counts) for rate, formula in CLASS_RATES.items()}
        scores = outcomes.scores.get(name)
        rows.append(
            {
                "class": name,
                **{rate: top / bottom if bottom else None for rate, (top, bottom) in fractions.items()},
                "support": counts[1],
                "rocauc": area(scores) if scores and scores.positives and scores.negatives else None,
            }
        )
    return rows


def roc_points(outcomes: Outcomes) -> list[Row]:
    return [
        {"class": name, "threshold": threshold, "fpr": false / scores.negatives, "tpr": true / scores.positives}
        for name, scores in outcomes.scores.items()
        if scores.positives and scores.negatives and scores.roc
        for threshold, false, true in [(None, 0, 0), *scores.roc]
    ]


def calibration(outcomes: Outcomes) -> list[Row]:
    return [
        {"class": name, "mean_score": total / rows, "positive_share": positives / rows, "count": rows}
        for name, scores in outcomes.scores.items()
        for rows, total, positives in scores.calibration
        if rows
    ]


def error_density(outcomes: Outcomes) -> list[Row]:
    points = outcomes.errors.quantiles[::_DENSITY_STEP] if outcomes.errors else []
    rows: list[Row] = []
    steps = 0
    for low, high in pairwise(points):
        # Errors that repeat have no width of their own, so they join the next step, or at the very end the last.
        steps += 1
        if high > low:
            rows.append({"low": low, "high": high, "density": steps / (len(points) - 1) / (high - low)})
            steps = 0
    if rows and steps:
        rows[-1]["density"] += steps / (len(points) - 1) / (rows[-1]["high"] - rows[-1]["low"])
    return rows


def error_distribution(outcomes: Outcomes) -> list[Row]:
    points = outcomes.errors.absolute_quantiles if outcomes.errors else []
    return [{"absolute_error": point, "share": at / (len(points) - 1)} for at, point in enumerate(points)]


CURVES = {
    "confusion_matrix": Curve(confusion_matrix, ("label", "prediction", "count"), "Rows by label and prediction"),
    "per_class": Curve(
        per_class,
        ("class", "precision", "recall", "f1", "support", "rocauc"),
        "Each class's precision, recall, F1, labelled rows and one-against-rest area",
    ),
    "auc_score": Curve(
        roc_points,
        ("class", "threshold", "fpr", "tpr"),
        "About 100 exact points of the ROC curve; for multiclass, of each class against the rest",
    ),
    "prob_calib": Curve(
        calibration,
        ("class", "mean_score", "positive_share", "count"),
        "The calibration curve, in ten equal bins of the score",
    ),
    "error_density": Curve(
        error_density, ("low", "high", "density"), "The density of prediction - label, in steps of 5% of the rows"
    ),
    "error_cdf": Curve(
        error_distribution, ("absolute_error", "share"), "The cumulative distribution of the absolute error"
    ),
}


def curve(name: str, outcomes: Outcomes) -> list[Row]:
    return [] if outcomes.problem else CURVES[name].formula(outcomes)


def histogram(column: ColumnSummary) -> list[Row]:
    """Both windows in the baseline's bins, with each bin's part in the PSI. A rare value's bin is not named."""
    before, now = column.baseline.bin_counts, column.current.bin_counts
    if not before:
        return []
    parts: list[float] | list[None] = psi_parts(before, now) if column.current.rows else [None] * len(before)
    return [
        {"bin": name, "baseline": old, "current": new, "psi": part}
        for name, old, new, part in zip([*_bin_names(column), MISSING], before, now, parts, strict=True)
    ]


def value_counts(profile: Profile) -> list[Row]:
    """The commonest values, and one row for all the rest."""
    rows: list[Row] = [{"value": value, "count": count} for value, count in profile.top]
    rest = profile.count - sum(count for _, count in profile.top)
    return [*rows, {"value": OTHER, "count": rest}] if rest and profile.unique is not None else rows


def _bin_names(column: ColumnSummary) -> list[str]:
    bins, before, now = column.bins, column.baseline.bin_counts, column.current.bin_counts
    if column.redacted or bins is None:
        return [f"bin {number}" for number in range(1, len(before))]
    if bins.values is not None:
        counted = zip(bins.values, before, now, strict=False)
        named = (value if old + new >= QUOTABLE_COUNT else None for value, old, new in counted)
        return [*(f"(rare value {at})" if name is None else name for at, name in enumerate(named, 1)), OTHER]
    edges = [-math.inf, *(bins.edges or ()), math.inf]
    alone = {high for low, high in pairwise(edges) if math.nextafter(low, math.inf) == high}
    digits = next((n for n in range(4, 16) if len({f"{edge:z.{n}g}" for edge in edges}) >= len(edges) - len(alone)), 15)

    def name(low: float, high: float) -> str:
        if high in alone:
            return f"{high:z.{digits}g}"
        below = "<" if (following := math.nextafter(high, math.inf)) in alone else "≤"
        upper = f"{below} {following if below == '<' else high:z.{digits}g}"
        if math.isinf(low):
            return "any value" if math.isinf(high) else upper
        return f"> {low:z.{digits}g}" if math.isinf(high) else f"> {low:z.{digits}g}, {upper}"

    return [name(low, high) for low, high in pairwise(edges)]
