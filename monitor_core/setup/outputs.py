"""Proposes the task, the model's outputs and the label. Names suggest them, and the sample has the last word."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

import pandas as pd

from monitor_core.errors import ConfigError
from monitor_core.privacy.recognition import KEY_WORDS, words_of
from monitor_core.setup.evidence import (
    best_classes,
    direction,
    is_calibrated,
    is_confidence_in,
    is_copy,
    is_cut_from,
    sentinels,
)
from monitor_core.setup.proposal import OTHER_OUTPUTS, Proposal, Roles
from monitor_core.setup.survey import Sampled
from monitor_core.summary.classes import class_name, means_unknown
from monitor_core.tasks.task import TaskName

PREDICTED = ("prediction", "predictions", "predicted", "pred", "preds", "yhat", "hat", "forecast")
_LIKELIHOOD = ("proba", "probas", "prob", "probs", "probability", "propensity", "likelihood")
_MARGINS = ("logit", "logodds", "decisionfunction", "rawscore")
_SURELY_TRUE = ("actual", "actuals", "truth", "true", "observed", "gt")
_TRUE = ("label", "labels", "target", "outcome", *_SURELY_TRUE)
_EVENTS = ("bad", "default", "defaulted", "fraud", "churn", "churned", "converted", "clicked", "chargeback")
_DECIDED = ("class", "label", "decision", "flag", "flagged", "result", "verdict", "output")
_FILLERS = ("is", "has", "will", "was", "y", "model", "score", "class", "value")
_YES = ("1", "yes", "y", "t", "positive", "pos")
_QUANTILE = re.compile(r"(?:p|q|quantile)\d+")
# Whole numbers with more values than this are quantities.
_MOST_NUMBERED_CLASSES = 20
# Each pair of a probability and a flag is tested, so a wide table is searched only so far.
_MOST_CANDIDATES = 20


def find_outputs(proposal: Proposal, task: TaskName | None) -> None:
    roles = proposal.roles
    group = [] if "score" in roles.single or task == "regression" else _summing_to_one(proposal.free)
    proposal.free = [column for column in proposal.free if column not in group]
    may_score = not group and task in (None, "binary")
    _pick_outputs(proposal, may_score=may_score)
    _pick_label(proposal)
    if may_score:
        _pick_by_data(proposal)
    if not (group or roles.single.keys() & {"prediction", "score"}):
        if task or "label" in proposal.given:
            raise ConfigError("No column looks like a model's output. Name it with --prediction or --score.")
        if "label" in roles.single:
            proposal.release("label")
        return
    _doubt_label(proposal, group)
    # Where each label has a score, all are classes.
    if "label" in roles.single and roles.single["label"].distinct != len(group):
        _find_unknown(roles, task)
    if may_score:
        _settle_score(proposal)
    sides = [roles.single[role] for role in ("prediction", "label") if role in roles.single]
    roles.task = task or _task(sides, len(group))
    if roles.task != "binary" and "score" in roles.single:
        proposal.release("score")
    if roles.task == "multiclass":
        roles.class_scores = {name: column.name for name, column in _by_class(group, sides).items()}
    elif roles.task == "binary":
        _name_positive(proposal, sides, group)
        _orient(roles)


def is_other_output(column: Sampled, roles: Roles) -> bool:
    is_quantile = roles.task == "regression" and _QUANTILE.fullmatch("".join(column.words))
    return column.says(*PREDICTED) or bool(is_quantile and _is_median(roles.single["prediction"]))


def _pick_outputs(proposal: Proposal, *, may_score: bool) -> None:
    def is_predicted(one: Sampled) -> bool:
        return one.says(*PREDICTED) and not one.says(*_LIKELIHOOD, *KEY_WORDS, "confidence", "latency", "ms")

    has_probability = may_score and any(is_predicted(one) and one.is_probability for one in proposal.free)
    proposal.pick(
        "prediction",
        lambda one: has_probability and is_predicted(one) and one.distinct <= 2,
        is_predicted,
        lambda one: one.is_named("output", "modeloutput", "decision", "estimate"),
    )
    if may_score:
        is_class = "prediction" in proposal.roles.single and proposal.roles.single["prediction"].distinct <= 2
        proposal.pick(
            "score",
            lambda one: one.is_probability and (one.says(*_LIKELIHOOD) or one.is_named("score", "modelscore", "pd")),
            lambda one: one.is_probability and is_class and is_predicted(one),
            lambda one: one.is_probability and (one.says("score") or one.words[:1] == ("p",)) and not _is_median(one),
            lambda one: one.type == "number" and one.is_named("score", "modelscore", "yscore", *_MARGINS, *_LIKELIHOOD),
        )
    if not proposal.roles.single.keys() & {"prediction", "score"}:
        proposal.pick("prediction", _is_median)


def _pick_label(proposal: Proposal) -> None:
    single = proposal.roles.single
    subjects = {_subject(single[role]) for role in ("prediction", "score") if role in single} - {""}
    tests: tuple[Callable[[Sampled], object], ...] = (
        lambda one: one.is_named("actual", "ytrue", "groundtruth", "truelabel"),
        lambda one: one.is_named("label", "target", "y"),
        lambda one: one.says(*_TRUE) and _subject(one) in (*subjects, ""),
        lambda one: _subject(one) and any(_subject(one).removeprefix(name) in ("", "d", "ed") for name in subjects),
        lambda one: one.says("label", "actual", "truth"),
    )
    proposal.pick("label", *tests, among=lambda one: not one.says(*PREDICTED, *_LIKELIHOOD))


def _pick_by_data(proposal: Proposal) -> None:
    """Where names do not tell: a score that ranks the label, or a flag that comes true as often as a score says."""
    single = proposal.roles.single
    prediction = single.get("prediction")
    if prediction and not prediction.is_probability and prediction.distinct > 2:
        return
    flags = [one for one in proposal.free if one.distinct == 2][:_MOST_CANDIDATES]
    chances = [one for one in proposal.free if one.is_probability][:_MOST_CANDIDATES]
    if "label" not in single:
        named = single.get("score") or (prediction if prediction and prediction.is_probability else None)
        outputs = (
            [named] if named else [one for one in proposal.free if one.says("score", "points") and one.type == "number"]
        )
        proposal.pick(
            "label",
            lambda one: (
                one.says(*_EVENTS) and any(_ranks(score, one) and not is_cut_from(one, score) for score in outputs)
            ),
            lambda one: one in flags and any(is_calibrated(score, one) for score in ([named] if named else chances)),
        )
    if (label := single.get("label")) and not prediction:
        proposal.pick(
            "score",
            lambda one: one in chances and is_calibrated(one, label),
            lambda one: one.type == "number" and one.says("score", "points", *_LIKELIHOOD) and _ranks(one, label),
        )


def _doubt_label(proposal: Proposal, group: Sequence[Sampled]) -> None:
    """A column that follows from the outputs in every row is the model's decision, whatever it is called."""
    single = proposal.roles.single
    prediction = single.get("prediction")
    score = single.get("score") or (prediction if prediction and prediction.is_probability else None)

    def follows(one: Sampled) -> bool:
        if one.says(*_SURELY_TRUE) or one.distinct > _MOST_NUMBERED_CLASSES:
            return False
        if group and not prediction:
            likeliest = (
                pd.concat([each.values for each in group], axis=1, keys=range(len(group))).dropna().idxmax(axis=1)
            )
            names = one.classes.groupby(likeliest).first()
            return is_copy(one, likeliest.map(names))
        if score and not prediction and is_confidence_in(score, one):
            return True
        owners = [single[role] for role in ("model", "version") if role in single]
        return bool((score and is_cut_from(one, score, owners)) or (prediction and is_copy(one, prediction.classes)))

    while (label := single.get("label")) and "label" not in proposal.given and follows(label):
        proposal.release("label")
        if prediction and prediction is not score:
            proposal.leave_out(label, OTHER_OUTPUTS)
        else:
            _make_prediction(proposal, prediction := label, score)
        _pick_label(proposal)
    if score and (prediction is None or prediction is score) and "prediction" not in proposal.given:
        decided = (
            one for one in proposal.free if one.says(*_DECIDED) and one.distinct == 2 and is_cut_from(one, score)
        )
        if column := next(decided, None):
            _make_prediction(proposal, column, score)


def _make_prediction(proposal: Proposal, column: Sampled, score: Sampled | None) -> None:
    proposal.roles.single |= {"score": score} if score else {}
    proposal.take("prediction", column)


def _find_unknown(roles: Roles, task: TaskName | None) -> None:
    """From here on the label has only the rows in which it is known."""
    label, prediction, score = roles.single["label"], roles.single.get("prediction"), roles.single.get("score")
    if label.distinct > _MOST_NUMBERED_CLASSES and label.type == "number":
        roles.unknown = list(map(class_name, sentinels(label.values)))
    else:
        is_class = prediction is not None and (prediction.type != "number" or prediction.is_whole)
        predicted = set(prediction.classes) if prediction and is_class else set()
        extra = set(label.classes) - predicted
        roles.unknown = sorted(filter(means_unknown, extra)) if label.distinct > 2 or len(predicted) > 1 else []
        if (score or task == "binary") and len(predicted) == 2 and predicted < set(label.classes):
            roles.unknown = sorted(extra)
        elif score and not predicted and label.distinct == 3 and {"0", "1"} < extra:
            # A third value of which the score knows nothing is no class.
            is_class = bool(direction(score.values, label.classes.isin(["0", "1"])))
            roles.unknown = roles.unknown if is_class else sorted(extra - {"0", "1"})
    roles.single["label"] = replace(label, values=label.values[~label.classes.isin(roles.unknown)])


def _settle_score(proposal: Proposal) -> None:
    single = proposal.roles.single
    prediction, label, score = (single.get(role) for role in ("prediction", "label", "score"))
    if prediction and prediction.type == "number" and prediction.distinct > 2:
        is_score = label.distinct <= 2 and not _is_count(prediction, label) if label else prediction.is_probability
        if is_score:
            proposal.release("prediction")
            if score:
                proposal.leave_out(prediction, OTHER_OUTPUTS)
            else:
                proposal.take("score", prediction)
    elif prediction and score and "score" not in proposal.given and _is_confidence(score, prediction):
        proposal.leave_out(proposal.release("score"), "the confidence in either class, not a score of one")


def _is_confidence(score: Sampled, prediction: Sampled) -> bool:
    """The confidence in whichever class was predicted is never under a half, and is high for both."""
    is_high = score.is_probability and score.values.min() >= 0.5
    return is_high and prediction.distinct == 2 and not is_cut_from(prediction, score)


def _is_count(prediction: Sampled, label: Sampled) -> bool:
    """Few whole numbers beside a label are classes, of which the sample's labels may lack some."""
    return prediction.is_whole and prediction.distinct <= _MOST_NUMBERED_CLASSES and label.type == "number"


def _name_positive(proposal: Proposal, sides: Sequence[Sampled], group: Sequence[Sampled]) -> None:
    roles, by_class = proposal.roles, _by_class(group, sides)
    if names := _classes(sides) or list(by_class):
        positive = next((name for name in names if name.lower() in _YES), None)
        if not positive and sides and (score := roles.single.get("score")) and score.is_probability:
            positive = next(iter(score.values.groupby(sides[0].classes).mean().nlargest(1).index), None)
        # A model usually looks for the rarer class.
        roles.positive = positive or ("1" if names == ["0"] else names[-1])
    for name, column in by_class.items():
        proposal.free.append(column)
        if name == roles.positive:
            proposal.take("score", column)
        else:
            proposal.leave_out(column, OTHER_OUTPUTS)


def _orient(roles: Roles) -> None:
    """Which end of the score is positive, and where on its own scale the threshold lies."""
    if (score := roles.single.get("score")) is None or score.values.empty:
        return
    sides = [roles.single[role].classes == roles.positive for role in ("label", "prediction") if role in roles.single]
    roles.runs_low = next(filter(None, (direction(score.values, side) for side in sides)), 1) < 0
    low, high = score.values[~score.values.isin(sentinels(score.values))].agg(["min", "max"])
    # The middle of a probability, of a percentage, and of a logit.
    middle = 0.5 if low > -0.01 and high < 1.01 else 50 if low >= 0 and high <= 101 else 0
    if low < middle <= high:
        roles.threshold = middle
    else:
        rate = next((side.mean() for side in sides if 0 < side.mean() < 1), 0.5)
        level = float(score.values.quantile(rate if roles.runs_low else 1 - rate))
        roles.threshold = next(
            (near for n in range(2, 16) if abs((near := float(f"{level:.{n}g}")) - level) <= (high - low) / 200), level
        )


def _ranks(score: Sampled, label: Sampled) -> bool:
    known = label.classes[~label.classes.map(means_unknown).astype(bool)] if 2 < label.distinct <= 4 else label.classes
    return label.distinct <= 4 and known.nunique() == 2 and bool(direction(score.values, known == known.iloc[0]))


def _is_median(column: Sampled) -> bool:
    return column.type == "number" and column.is_named("p50", "q50", "quantile50")


def _classes(sides: Sequence[Sampled]) -> list[str]:
    """The commonest first."""
    return list(pd.concat([pd.Series([], dtype=str), *(side.classes for side in sides)]).value_counts().index)


def _task(sides: Sequence[Sampled], scored_classes: int) -> TaskName:
    if scored_classes:
        return "binary" if scored_classes == 2 else "multiclass"
    numbers = [side for side in sides if side.type == "number"]
    if any(not side.is_whole or side.distinct > _MOST_NUMBERED_CLASSES for side in numbers):
        return "regression"
    return "multiclass" if any(side.distinct > 2 for side in sides) else "binary"


def _subject(column: Sampled) -> str:
    """What a column is about: `churn` for both `churn_probability` and `is_churn`."""
    return "".join(word for word in column.words if word not in (*PREDICTED, *_LIKELIHOOD, *_TRUE, *_FILLERS))


def _summing_to_one(columns: Sequence[Sampled]) -> list[Sampled]:
    """The scores of each class, as probabilities or percentages."""
    for marker in (*_LIKELIHOOD, "score", "p", *PREDICTED, "confidence", "class"):
        named = [one for one in columns if one.says(marker) and one.type == "number"]
        for whole, group in ((1, [one for one in named if one.is_probability]), (100, named)):
            sums = pd.concat([one.values for one in group], axis=1).sum(axis=1) if len(group) > 1 else None
            if sums is not None and (sums / whole - 1).abs().median() < 0.02:
                return group
    return []


def _by_class(group: Sequence[Sampled], sides: Sequence[Sampled]) -> dict[str, Sampled]:
    """Each score under the class that its name spells, unless the rows clearly say otherwise."""
    classes = _classes(sides)
    shared = {word for column in group for word in column.words if all(word in other.words for other in group)}

    def distinctive(words: Sequence[str]) -> str:
        return "".join(word for word in words if word not in shared)

    spelled = {distinctive(words_of(name)): name for name in classes}
    parts = [distinctive(column.words) for column in group]
    if len(set(parts)) < len(parts):
        parts = [column.name for column in group]
    named = {spelled.get(part, class_name(part)): column for part, column in zip(parts, group, strict=True)}
    if not group or len(classes) != len(group):
        return named
    truth = sides[-1].classes if sides[-1].distinct == len(group) else sides[0].classes
    is_backward = any(direction(column.values, truth == name) < 0 for name, column in named.items())
    return best_classes(group, truth) if is_backward or named.keys() != set(classes) else named
