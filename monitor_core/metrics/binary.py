"""Metrics of the positive class against the rest."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from monitor_core.metrics.classification import (
    CLASSIFIERS,
    NO_SCORES,
    PREDICTED,
    SCORED,
    area,
    class_counts,
    probabilities,
)
from monitor_core.metrics.metric import Direction, Metric, UndefinedError, ratio
from monitor_core.summary.outcomes import Outcomes, Scores


class Cells(NamedTuple):
    """The four cells of a two-class confusion matrix."""

    tp: int
    fp: int
    tn: int
    fn: int

    def of_positives(self, count: int) -> float:
        return ratio(count, self.tp + self.fn, "no label is positive")

    def of_negatives(self, count: int) -> float:
        return ratio(count, self.tn + self.fp, "no label is negative")

    def of_flagged(self, count: int) -> float:
        return ratio(count, self.tp + self.fp, "no prediction is positive")

    def of_cleared(self, count: int) -> float:
        return ratio(count, self.tn + self.fn, "no prediction is negative")


def cells(outcomes: Outcomes) -> Cells:
    counts = class_counts(outcomes)
    classes = outcomes.confusion.classes if outcomes.confusion else []
    hits, support, predicted = counts[classes.index(outcomes.positive)] if outcomes.positive in classes else (0, 0, 0)
    rows = sum(labelled for _, labelled, _ in counts)
    return Cells(hits, predicted - hits, rows - support - predicted + hits, support - hits)


def _positive_scores(outcomes: Outcomes) -> Scores:
    if outcomes.positive not in outcomes.scores:
        raise UndefinedError(NO_SCORES)
    return outcomes.scores[outcomes.positive]


def _prevalence_threshold(c: Cells) -> float:
    false_alarms = math.sqrt(c.of_negatives(c.fp))
    return ratio(false_alarms, math.sqrt(c.of_positives(c.tp)) + false_alarms, "no prediction is positive")


def _brier(scores: Scores) -> float:
    return probabilities(scores).squared_error / (scores.positives + scores.negatives)


def _average_precision(scores: Scores) -> float:
    if scores.average_precision is None:
        raise UndefinedError("no label is positive")
    return scores.average_precision


def _cell(
    name: str, better: Direction | None, formula: Callable[[Cells], float], description: str, *aliases: str
) -> Metric:
    inputs = (*PREDICTED, "positive class")
    return Metric(
        name, "performance", lambda o: formula(cells(o)), description, better, CLASSIFIERS, inputs, aliases=aliases
    )


def _score(
    name: str, better: Direction, formula: Callable[[Scores], float], description: str, *, on_request: bool = False
) -> Metric:
    return Metric(
        name,
        "performance",
        lambda outcomes: formula(_positive_scores(outcomes)),
        description,
        better,
        CLASSIFIERS,
        (*SCORED, "positive class"),
        on_request=on_request,
    )


_NOTHING_POSITIVE = "no label or prediction is positive"

_CELLS = [
    _cell("tp", "higher", lambda c: c.tp, "True positives"),
    _cell("fp", "lower", lambda c: c.fp, "False positives"),
    _cell("tn", "higher", lambda c: c.tn, "True negatives"),
    _cell("fn", "lower", lambda c: c.fn, "False negatives"),
]

METRICS = [
    *(replace(metric, is_count=True) for metric in _CELLS),
    _cell("recall", "higher", lambda c: c.of_positives(c.tp), "TP / (TP + FN)", "tpr", "sensitivity"),
    _cell("specificity", "higher", lambda c: c.of_negatives(c.tn), "TN / (TN + FP)", "tnr"),
    _cell("fnr", "lower", lambda c: c.of_positives(c.fn), "False negative rate: FN / (TP + FN)"),
    _cell("fpr", "lower", lambda c: c.of_negatives(c.fp), "False positive rate: FP / (TN + FP)"),
    _cell("precision", "higher", lambda c: c.of_flagged(c.tp), "TP / (TP + FP)", "ppv"),
    _cell("npv", "higher", lambda c: c.of_cleared(c.tn), "Negative predictive value: TN / (TN + FN)"),
    _cell("fdr", "lower", lambda c: c.of_flagged(c.fp), "False discovery rate: FP / (TP + FP)"),
    _cell("for", "lower", lambda c: c.of_cleared(c.fn), "False omission rate: FN / (TN + FN)"),
    _cell(
        "f1", "higher", lambda c: ratio(2 * c.tp, 2 * c.tp + c.fp + c.fn, _NOTHING_POSITIVE), "2TP / (2TP + FP + FN)"
    ),
    _cell(
        "bm",
        "higher",
        lambda c: c.of_positives(c.tp) + c.of_negatives(c.tn) - 1,
        "Informedness: recall + specificity - 1",
    ),
    _cell("mk", "higher", lambda c: c.of_flagged(c.tp) + c.of_cleared(c.tn) - 1, "Markedness: precision + npv - 1"),
    _cell(
        "plr",
        "higher",
        lambda c: ratio(c.of_positives(c.tp), c.of_negatives(c.fp), "there are no false positives"),
        "Positive likelihood ratio: recall / fpr",
    ),
    _cell(
        "nlr",
        "lower",
        lambda c: ratio(c.of_positives(c.fn), c.of_negatives(c.tn), "there are no true negatives"),
        "Negative likelihood ratio: fnr / specificity",
    ),
    _cell(
        "dor",
        "higher",
        lambda c: ratio(c.tp * c.tn, c.fp * c.fn, "there are no false positives, or no false negatives"),
        "Diagnostic odds ratio: (TP TN) / (FP FN)",
    ),
    _cell(
        "fm",
        "higher",
        lambda c: math.sqrt(c.of_flagged(c.tp) * c.of_positives(c.tp)),
        "Fowlkes-Mallows index: sqrt(precision recall)",
    ),
    _cell(
        "ts",
        "higher",
        lambda c: ratio(c.tp, c.tp + c.fn + c.fp, _NOTHING_POSITIVE),
        "Threat score: TP / (TP + FN + FP)",
    ),
    _cell("pt", "lower", _prevalence_threshold, "Prevalence threshold: sqrt(fpr) / (sqrt(recall) + sqrt(fpr))"),
    _cell("rnp", None, lambda c: (c.tn + c.fn) / sum(c), "The rate of negative predictions: (TN + FN) / n"),
    _cell(
        "lift",
        "higher",
        lambda c: c.of_flagged(c.tp) * c.of_positives(sum(c)),
        "Precision over the share of positive labels",
    ),
    _score("modelgini", "higher", lambda scores: 2 * area(scores) - 1, "2 rocauc - 1, for the positive class"),
    _score("brier", "lower", _brier, "The mean of (score - label)^2"),
    _score(
        "average_precision",
        "higher",
        _average_precision,
        "The precision at each threshold, weighted by the recall gained there",
        on_request=True,
    ),
]
