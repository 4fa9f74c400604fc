"""All that an explanation holds. None of it gives away a redacted or a rare value."""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal

ExplanationPart = Literal["impact", "drift", "hotspots", "estimates"]


@dataclass(slots=True)
class FeatureWeight:
    """How much one feature matters. Each number is None if its part is missing."""

    column: str
    feature_impact: float | None = None
    """How far the model's output moves when the feature is shuffled among the current rows. They sum to 1."""
    baseline_impact: float | None = None
    """The same among the baseline's rows."""
    drift_importance: float | None = None
    """Its part in telling current rows from baseline rows. They sum to 1, or are all 0 if nothing tells them apart."""


@dataclass(slots=True)
class Hotspot:
    """A slice of the traffic that carries much of a change in one number."""

    kind: Literal["performance", "output", "drift"]
    """Whether the number is a loss of the model, its output, or a feature."""
    measure: str
    """The number, a mean over rows, in words: `error rate`, `mean score`, `share of amount above 31`."""
    is_percent: bool
    slice: str
    """Such as `city = Lima and x > 1.5`."""
    columns: list[str]
    """The columns that cut the slice."""
    share: float
    """Of the current rows, and likewise of the baseline's."""
    baseline_share: float
    value: float
    """The number within the slice, and likewise in the baseline's slice, if that has rows."""
    baseline: float | None
    contribution: float
    """The part of the whole window's change that the slice carries. Above 1, the other rows moved the other way."""
    mix: float
    """The part of that which is due to the slice's size having changed, rather than the number within it."""


@dataclass(slots=True)
class Estimate:
    """What a performance metric is expected to be once the labels are in. Not a measurement."""

    metric: str
    """The metric that is estimated, such as `rocauc`."""
    value: float
    low: float
    """With `high`, a 90% interval."""
    high: float
    baseline: float | None = None
    """The measured value in the baseline."""


@dataclass(slots=True)
class ModelExplanation:
    """One model in one window."""

    model: str | None = None
    rows: int = 0
    """How many current rows were sampled, and likewise of the baseline."""
    baseline_rows: int = 0
    features: list[FeatureWeight] = field(default_factory=list)
    """The greatest impact first; without impact, the greatest drift importance."""
    impact_from: Literal["function", "surrogate"] | None = None
    surrogate_fit: float | None = None
    """The share of the output's variance that the surrogate reproduces on rows that it has not seen."""
    drift_score: float | None = None
    """The held-out AUC of a classifier that tells current rows from baseline rows; 0.5 means alike."""
    hotspots: list[Hotspot] = field(default_factory=list)
    """The worst first."""
    estimates: list[Estimate] = field(default_factory=list)
    classes: list[str] = field(default_factory=list)
    expected_confusion: list[list[float]] = field(default_factory=list)
    """An estimate: `[i][j]` of the window's rows will have the label `classes[i]` and the prediction `classes[j]`."""
    missing: dict[ExplanationPart, str] = field(default_factory=dict)
    """Why there is none, for each part that could have been expected."""
    notes: list[str] = field(default_factory=list)


@dataclass(slots=True)
class Explanation:
    """One window."""

    models: list[ModelExplanation] = field(default_factory=list)
    sentences: list[str] = field(default_factory=list)
    """What an alert quotes."""
    reason: str | None = None
    """Why the window, or some of its models, could not be explained."""

    def as_json(self) -> dict[str, Any]:
        content = asdict(self)
        for model in content["models"]:
            for estimate in model["estimates"]:
                estimate["metric"] = estimated(estimate["metric"])
        return content


ESTIMATED = "estimated_"


def estimated(metric: str) -> str:
    """The name under which a metric's estimate is shown and watched, so that it is never taken for the metric."""
    return ESTIMATED + metric
