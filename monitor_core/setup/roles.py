"""Proposes the part that each column plays, from its name and a sample of its values."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import pandas as pd

from monitor_core.engines.redaction import ADDRESS
from monitor_core.errors import ConfigError
from monitor_core.setup.survey import Sampled, words_of
from monitor_core.setup.times import best_timestamp, is_time
from monitor_core.summary.classes import class_name
from monitor_core.summary.groups import Task

_PREDICTED = ("prediction", "predictions", "predicted", "pred", "preds", "yhat", "hat", "forecast")
_LIKELIHOOD = ("proba", "probas", "prob", "probs", "probability", "propensity", "likelihood")
_TRUE = ("label", "labels", "target", "actual", "actuals", "truth", "true", "outcome", "observed", "gt")
_KEYS = ("id", "uuid", "guid", "key")
_CODES = (*_KEYS, "code", "zip", "zipcode", "postcode", "category", "type", "weekday", "dow")
_CALENDAR = ("year", "yr", "quarter", "month", "mnth", "week", "weekofyear", "day", "dayofmonth", "dayofyear")
_FILLERS = ("is", "has", "will", "was", "y", "model", "score", "class", "value")
_YES = ("1", "yes", "y", "t", "positive", "pos")
# Whole numbers with more values than this are quantities.
_MOST_NUMBERED_CLASSES = 20
_MOST_MODELS = 50


@dataclass
class Roles:
    task: Task = "data"
    single: dict[str, Sampled] = field(default_factory=dict)
    """By their keys under `columns`."""
    class_scores: dict[str, str] = field(default_factory=dict)
    positive: str | None = None
    numeric: list[str] = field(default_factory=list)
    categorical: list[str] = field(default_factory=list)
    left_out: dict[str, list[str]] = field(default_factory=dict)
    """Columns by the reason."""


def propose(columns: Sequence[Sampled], given: Mapping[str, Sampled], task: Task | None) -> Roles:
    """`given` holds the roles that the user has named."""
    proposal = _Proposal(columns, given)
    if "timestamp" not in given:
        proposal.take("timestamp", best_timestamp(proposal.free))
    proposal.find_keys()
    if task != "data":
        proposal.find_outputs(task)
    proposal.sort_features()
    return proposal.roles


class _Proposal:
    def __init__(self, columns: Sequence[Sampled], given: Mapping[str, Sampled]) -> None:
        self.roles = Roles(single=dict(given))
        self.free = [column for column in columns if column not in given.values()]

    def take(self, role: str, column: Sampled | None) -> None:
        if column:
            self.roles.single[role] = column
            self.free.remove(column)

    def pick(self, role: str, *tests: Callable[[Sampled], bool]) -> Sampled | None:
        """The plainest-named column that passes the first test that any passes."""
        for test in () if role in self.roles.single else tests:
            if passing := [one for one in self.free if one.type != "other" and not is_time(one) and test(one)]:
                self.take(role, min(passing, key=lambda one: len(one.words)))
                break
        return self.roles.single.get(role)

    def leave_out(self, column: Sampled, reason: str) -> None:
        self.roles.left_out.setdefault(reason, []).append(column.name)
        self.free.remove(column)

    def find_keys(self) -> None:
        self.pick("version", lambda one: one.is_named("modelversion", "modelver", "version", "modelrevision"))
        self.pick("model", lambda one: one.is_named("model", "modelname", "modelid") and one.distinct <= _MOST_MODELS)
        self.pick(
            "id",
            lambda one: one.is_named("id", "uuid", "predictionid", "requestid", "inferenceid", "eventid", "rowid"),
            lambda one: one.says(*_KEYS) and one.distinct == len(one.values) > 0,
        )

    def find_outputs(self, task: Task | None) -> None:
        roles = self.roles
        group = [] if "score" in roles.single or task == "regression" else _summing_to_one(self.free)
        self.free = [column for column in self.free if column not in group]
        prediction = self.pick(
            "prediction",
            lambda one: one.says(*_PREDICTED) and not one.says(*_LIKELIHOOD, *_KEYS, "confidence", "latency", "ms"),
            lambda one: one.is_named("output", "modeloutput", "decision", "estimate"),
        )
        if not group and task in (None, "binary"):
            self.pick(
                "score",
                lambda one: one.is_probability and (one.says(*_LIKELIHOOD) or one.is_named("score", "modelscore")),
                lambda one: one.is_probability and (one.says("score") or one.words[:1] == ("p",)),
                lambda one: one.type == "number" and one.is_named("score", "modelscore", "yscore"),
            )
        outputs = [roles.single[role] for role in ("prediction", "score") if role in roles.single]
        if not outputs and not group:
            if task or "label" in roles.single:
                raise ConfigError("No column looks like a model's output. Name it with --prediction or --score.")
            return
        subjects = set(map(_subject, outputs)) - {""}
        label = self.pick(
            "label",
            lambda one: one.is_named("label", "target", "actual", "y", "ytrue", "groundtruth", "truelabel"),
            lambda one: one.says(*_TRUE) and _subject(one) in (*subjects, ""),
            lambda one: any(
                _subject(one).removeprefix(subject) in ("", "d", "ed") and _subject(one) for subject in subjects
            ),
            lambda one: one.says("label", "actual", "truth") and not one.says(*_PREDICTED),
        )
        is_two_way = label is None or label.distinct <= 2
        if prediction and prediction.is_probability and is_two_way and task in (None, "binary") and not group:
            roles.single.setdefault("score", roles.single.pop("prediction"))
            prediction = None
        sides = [column for column in (prediction, label) if column]
        roles.task = task or _task(sides, len(group))
        if roles.task != "binary" and (score := roles.single.pop("score", None)):
            self.free.append(score)
        if roles.task != "regression":
            self._name_classes(sides, group)

    def _name_classes(self, sides: list[Sampled], group: list[Sampled]) -> None:
        roles = self.roles
        counts = pd.concat([pd.Series([], dtype=str), *(side.classes for side in sides)]).value_counts()
        by_class = _by_class(group, list(counts.index))
        if roles.task == "multiclass":
            roles.class_scores = {name: column.name for name, column in by_class.items()}
            return
        if names := list(counts.index) or list(by_class):
            positive = next((name for name in names if name.lower() in _YES), None)
            if not positive and sides and (score := roles.single.get("score")):
                positive = next(iter(score.values.groupby(sides[0].classes).mean().nlargest(1).index), None)
            # A model usually looks for the rarer class.
            roles.positive = positive or ("1" if names == ["0"] else names[-1])
        for name, column in by_class.items():
            self.free.append(column)
            if name == roles.positive:
                self.take("score", column)
            else:
                self.leave_out(column, "other outputs")

    def sort_features(self) -> None:
        for column in list(self.free):
            if reason := _unfit(column):
                self.leave_out(column, reason)
            elif column.type in ("text", "boolean") or (column.is_whole and _is_code(column)):
                self.roles.categorical.append(column.name)
            else:
                self.roles.numeric.append(column.name)


def _task(sides: Sequence[Sampled], scored_classes: int) -> Task:
    if scored_classes:
        return "binary" if scored_classes == 2 else "multiclass"
    numbers = [side for side in sides if side.type == "number"]
    if any(not side.is_whole or side.distinct > _MOST_NUMBERED_CLASSES for side in numbers):
        return "regression"
    return "multiclass" if any(side.distinct > 2 for side in sides) else "binary"


def _subject(column: Sampled) -> str:
    """What a column is about: `churn` for both `churn_probability` and `is_churn`."""
    return "".join(word for word in column.words if word not in (*_PREDICTED, *_LIKELIHOOD, *_TRUE, *_FILLERS))


def _summing_to_one(columns: Sequence[Sampled]) -> list[Sampled]:
    """The scores of each class."""
    for marker in (*_LIKELIHOOD, "score", "p", *_PREDICTED, "confidence", "class"):
        group = [one for one in columns if one.says(marker) and one.is_probability]
        if len(group) > 1 and abs(pd.concat([one.values for one in group], axis=1).sum(axis=1).median() - 1) < 0.02:
            return group
    return []


def _by_class(group: Sequence[Sampled], classes: Sequence[str]) -> dict[str, Sampled]:
    """Each score under the class that the differing part of its name spells."""
    shared = {word for column in group for word in column.words if all(word in other.words for other in group)}
    spelled = {"".join(words_of(name)): name for name in classes}
    parts = ["".join(word for word in column.words if word not in shared) for column in group]
    if len(set(parts)) < len(parts):
        parts = [column.name for column in group]
    return {spelled.get(part, class_name(part)): column for part, column in zip(parts, group, strict=True)}


def _is_code(column: Sampled) -> bool:
    return column.says(*_CODES) or 0 < column.distinct <= 2


def _unfit(column: Sampled) -> str | None:
    if column.type == "other":
        return "neither numbers nor text"
    if is_time(column) or column.is_named(*_CALENDAR):
        return "dates, which always move"
    if column.says(*_PREDICTED):
        return "other outputs"
    is_key = column.says(*_KEYS) and (column.is_unique or column.distinct > 1000)
    if is_key or column.is_named("index", "indexlevel0", "unnamed0", "row", "rownumber"):
        return "ids"
    if column.type == "text":
        if 2 * column.distinct > len(column.values) > 0 or column.values.str.contains(ADDRESS.pattern).any():
            return "mostly distinct, or personal"
        if column.all_match(r"[\[{]"):
            return "neither numbers nor text"
    return None
