"""Settings that the data contradicts. The numbers that rest on one are wrong, so it is a breach that names its key."""

import math
from collections import Counter
from collections.abc import Iterator

from monitor_core.config.monitor import Monitor
from monitor_core.config.policies import MIN_ROWS
from monitor_core.metrics.measuring import performance
from monitor_core.metrics.registry import BUILT_IN
from monitor_core.policy.phrases import number
from monitor_core.policy.verdict import Subject, Verdict
from monitor_core.summary.classes import class_name, means_unknown
from monitor_core.summary.columns import ColumnSummary, Profile
from monitor_core.summary.groups import Summary
from monitor_core.summary.outcomes import Outcomes

SETUP = "setup"
# Clearly worse than chance: by this many standard errors, and by this much on the scale of a correlation.
_Z = 4.0
_MIN_EFFECT = 0.1
# A model may ignore a small class, but hardly one with this share of the labels.
_COMMON_SHARE = 0.25


def setup(monitor: Monitor, summary: Summary) -> Verdict:
    """One verdict on a whole model. It goes by the baseline: a model that breaks today is no fault of the file."""
    subject = Subject(SETUP, summary.group.model)
    if max(summary.baseline.rows, summary.current.rows) < MIN_ROWS:
        return Verdict(subject, SETUP, skipped="there are too few rows")
    found = next(_contradictions(monitor, summary), None)
    return Verdict(subject, SETUP, "warning" if found else None, change=found or "the data fits the settings")


def is_worse_than_chance(area: float, positives: int, negatives: int) -> bool:
    """By the standard error of the Mann-Whitney statistic where scores say nothing."""
    error = math.sqrt((positives + negatives + 1) / (12 * positives * negatives))
    return 0.5 - area > max(_Z * error, _MIN_EFFECT / 2)


def _contradictions(monitor: Monitor, summary: Summary) -> Iterator[str]:
    outcomes = summary.baseline if summary.baseline.labelled >= MIN_ROWS else summary.current
    if label := summary.columns.get(monitor.label_column or ""):
        yield from _unjoined(monitor, label)
        yield from _unknown_labels(monitor, summary, label)
    if monitor.kind.has_two_classes and (score := summary.columns.get(next(iter(monitor.columns.score_columns), ""))):
        yield from _unknown_scores(score)
    if not outcomes.problem:
        yield from _backward_scores(monitor, outcomes)
    if monitor.columns.prediction:
        yield from _backward_predictions(monitor, outcomes)
    elif monitor.kind.has_two_classes:
        yield from _threshold(monitor, summary.columns[monitor.columns.score_columns[0]])


def _unjoined(monitor: Monitor, label: ColumnSummary) -> Iterator[str]:
    """With a wait and no `missing_means`, the labels policy says this once the wait is over."""
    labels = monitor.labels
    if labels.is_given and (labels.missing_means or not labels.wait) and label.baseline.rows >= MIN_ROWS:
        found = {value for side in (label.current, label.baseline) for value, _ in side.top}
        if found == {labels.missing_means} or not (label.current.count or label.baseline.count):
            yield "no prediction matches a row of the labels, here or in the baseline; check labels.join"


def _unknown_labels(monitor: Monitor, summary: Summary, label: ColumnSummary) -> Iterator[str]:
    """In a binary model, such a label is a third class, which ends the run."""
    prediction = next(column for column in summary.columns.values() if column.role == "prediction")
    labels, predictions = (label.baseline, label.current), (prediction.baseline, prediction.current)
    advice = "the label {0} is never predicted; if it means that none is known, set labels.unknown: [{0}]"
    if monitor.kind.predicts_numbers:
        ends = [end for one in predictions for end in (one.min, one.max) if end is not None]
        spikes = {value for one in labels for value in _spikes(one) if ends and lies_apart(value, min(ends), max(ends))}
        yield from map(advice.format, sorted(filter(means_unknown, map(class_name, spikes))))
    elif monitor.kind.scores_each_class:
        predicted = {value for one in predictions for value, _ in one.top}
        given = predicted | summary.baseline.scores.keys() | {monitor.labels.missing_means or ""}
        spelt = {value.casefold(): value for value in given}
        counts = Counter(dict(label.baseline.top)) + Counter(dict(label.current.top))
        for value, count in ((value, count) for value, count in counts.most_common() if value not in given):
            is_common = len(predicted) > 1 and count >= max(_COMMON_SHARE * counts.total(), 10 * MIN_ROWS)
            if other := spelt.get(value.casefold()):
                yield f"the label {value} counts as another class than {other}; spell them alike, as source.query can"
            elif is_common or means_unknown(value):
                yield advice.format(value)


def lies_apart(value: float, low: float, high: float) -> bool:
    """Whether a number is of another sign or order of magnitude than those from `low` to `high`."""
    return value < 0 <= low or value < 10 * low < 0 or value > 10 * high > 0


def _spikes(profile: Profile) -> list[float]:
    """The least and the greatest value, where either fills a hundredth of the rows."""
    if not profile.percentiles or profile.count < MIN_ROWS:
        return []
    return [end for end, at in ((profile.min, 0), (profile.max, -1)) if end and end == profile.percentiles[at]]


def _unknown_scores(column: ColumnSummary) -> Iterator[str]:
    scores = column.baseline if column.baseline.count >= MIN_ROWS else column.current
    for value in filter(lambda one: one < 0 and means_unknown(class_name(one)), _spikes(scores)):
        rest = [one for one in (*(scores.percentiles or ()), scores.max or 0) if one != value]
        if all(0 <= one <= 1 for one in rest) and any(0 < one < 1 for one in rest):
            yield f"the score {value:g} is no probability; if it means that there is none, make it null in the source"


def _backward_scores(monitor: Monitor, outcomes: Outcomes) -> Iterator[str]:
    sides = {name: one for name, one in outcomes.scores.items() if one.positives and one.negatives}
    areas = {name: one.concordant / (one.positives * one.negatives) for name, one in sides.items()}
    for name in sorted(areas, key=areas.__getitem__):
        if not is_worse_than_chance(areas[name], sides[name].positives, sides[name].negatives):
            continue
        backward = f"runs backwards (rocauc {number(areas[name])}, worse than chance)"
        if monitor.kind.scores_each_class:
            yield f"the score of the class {name} {backward}; check which class has which column in columns.score"
        else:
            turned = "high" if monitor.positive_scores == "low" else "low"
            yield (
                f"the score {backward}; set positive_scores: {turned} if a {turned} score means the class {name}, or "
                "else name the other class as positive_class"
            )


def _threshold(monitor: Monitor, column: ColumnSummary) -> Iterator[str]:
    scores = column.baseline if column.baseline.count >= MIN_ROWS else column.current
    if scores.count < MIN_ROWS or scores.min is None or scores.max is None or not scores.percentiles:
        return
    ends = [end for side in (scores, column.current) for end in (side.min, side.max) if end is not None]
    span, level = f"the scores run from {number(scores.min)} to {number(scores.max)}", monitor.threshold
    is_default, are_chances = "threshold" not in monitor.model_fields_set, scores.min > -0.01 and scores.max < 1.01
    if len(set(map(monitor.predicts_positive, ends))) == 1:
        yield f"{span}, so the threshold of {level:g} gives every row one class; set threshold"
    elif not are_chances and (is_default or (0 < level < 1 and scores.min >= 0 and scores.percentiles[4] > 1)):
        yield f"{span}, and the threshold of {level:g} is for probabilities; set threshold on the scores' own scale"


def _backward_predictions(monitor: Monitor, outcomes: Outcomes) -> Iterator[str]:
    metric = BUILT_IN[monitor.kind.agreement]
    value, _ = performance(metric, outcomes)
    if value is not None and -value > max(_Z / math.sqrt(outcomes.labelled), _MIN_EFFECT):
        yield (
            f"the predictions run against the labels ({metric.name} {number(value)}, worse than chance); check that "
            "columns.prediction and columns.label mean the same by each value"
        )
