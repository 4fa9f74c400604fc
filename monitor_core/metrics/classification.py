"""Metrics for any number of classes."""

import math
from collections.abc import Callable

from monitor_core.metrics.metric import Input, Metric, UndefinedError, ratio
from monitor_core.summary.outcomes import Outcomes, Scores
from monitor_core.tasks.task import TaskName

CLASSIFIERS: tuple[TaskName, ...] = ("binary", "multiclass")
PREDICTED: tuple[Input, ...] = ("label", "prediction")
SCORED: tuple[Input, ...] = ("label", "score")

NO_SCORES = "no row has both a label and a score"

# Each takes a class's hits, labelled rows and predicted rows, and gives a numerator and a denominator.
CLASS_RATES: dict[str, Callable[[int, int, int], tuple[int, int]]] = {
    "precision": lambda hits, _, predicted: (hits, predicted),
    "recall": lambda hits, support, _: (hits, support),
    "f1": lambda hits, support, predicted: (2 * hits, support + predicted),
}


def class_counts(outcomes: Outcomes) -> list[tuple[int, int, int]]:
    """Hits, labelled rows and predicted rows for each class among the labels or predictions."""
    if outcomes.confusion is None:
        raise UndefinedError("no row has both a label and a prediction")
    return outcomes.confusion.by_class()


def area(scores: Scores) -> float:
    """The area under one class's ROC curve."""
    return ratio(scores.concordant, scores.positives * scores.negatives, "the labels hold only one class")


def probabilities(scores: Scores) -> Scores:
    if not scores.probabilities:
        raise UndefinedError("the scores are not probabilities: some lie outside 0 to 1")
    return scores


def grade(auc: float) -> str:
    return next((letter for letter, floor in zip("ABCD", (0.9, 0.8, 0.7, 0.6), strict=True) if auc >= floor), "F")


def _accuracy(outcomes: Outcomes) -> float:
    counts = class_counts(outcomes)
    return sum(hits for hits, _, _ in counts) / sum(support for _, support, _ in counts)


def _balanced_accuracy(outcomes: Outcomes) -> float:
    recalls = [hits / support for hits, support, _ in class_counts(outcomes) if support]
    return sum(recalls) / len(recalls)


def _mcc(outcomes: Outcomes) -> float:
    hits, support, predicted = zip(*class_counts(outcomes), strict=True)
    rows = sum(support)
    covariance = sum(hits) * rows - sum(a * b for a, b in zip(support, predicted, strict=True))
    variances = (rows**2 - sum(a * a for a in support)) * (rows**2 - sum(b * b for b in predicted))
    return ratio(covariance, math.sqrt(variances), "the labels or the predictions hold only one class")


def _averaged(average: str, rate: str) -> Callable[[Outcomes], float]:
    def formula(outcomes: Outcomes) -> float:
        counts = class_counts(outcomes)
        fractions = [CLASS_RATES[rate](*one) for one in counts]
        if average == "micro":
            return sum(top for top, _ in fractions) / sum(bottom for _, bottom in fractions)
        weights = [support if average == "weighted" else 1 for _, support, _ in counts]
        terms = (weight * top / bottom for weight, (top, bottom) in zip(weights, fractions, strict=True) if bottom)
        return sum(terms) / sum(weights)

    return formula


def _rocauc(outcomes: Outcomes) -> float:
    if not outcomes.scores:
        raise UndefinedError(NO_SCORES)
    areas = [area(scores) for scores in outcomes.scores.values() if scores.positives and scores.negatives]
    return ratio(sum(areas), len(areas), "the labels hold only one class")


def _logloss(outcomes: Outcomes) -> float:
    if not outcomes.scores:
        raise UndefinedError(NO_SCORES)
    scores, *_ = [probabilities(scores) for scores in outcomes.scores.values()]
    if not outcomes.multiclass:
        return scores.log_loss / (scores.positives + scores.negatives)
    if outcomes.class_log_loss is None:
        raise UndefinedError("some label has no score column")
    return outcomes.class_log_loss


def _predicted(name: str, formula: Callable[[Outcomes], float], description: str) -> Metric:
    return Metric(name, "performance", formula, description, "higher", CLASSIFIERS, PREDICTED)


_AVERAGES = {
    "micro": "over all rows at once",
    "macro": "as the mean over the classes among the labels or predictions; an undefined term counts 0",
    "weighted": "as the mean over the classes, weighted by their labelled rows",
}

METRICS = [
    _predicted("accuracy", _accuracy, "The share of predictions that equal the label"),
    _predicted("balanced_accuracy", _balanced_accuracy, "The mean recall of the classes among the labels"),
    _predicted("mcc", _mcc, "Matthews correlation"),
    *(
        _predicted(f"{average}[{rate}]", _averaged(average, rate), f"{rate.capitalize()} {how}")
        for rate in CLASS_RATES
        for average, how in _AVERAGES.items()
    ),
    Metric(
        "rocauc",
        "performance",
        _rocauc,
        "The exact area under the ROC curve, ties counting half; for multiclass, the mean one-against-rest area. "
        "Graded A from 0.9, B 0.8, C 0.7, D 0.6, else F",
        "higher",
        CLASSIFIERS,
        SCORED,
        remark=lambda _, value: f"grade {grade(value)}",
    ),
    Metric(
        "logloss",
        "performance",
        _logloss,
        "The mean of -ln(the label's probability), kept 1e-15 away from 0 and 1",
        "lower",
        CLASSIFIERS,
        SCORED,
    ),
]
