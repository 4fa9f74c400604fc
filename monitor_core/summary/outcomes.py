"""Summaries of how a model's outputs compare with its labels."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

CALIBRATION_BINS = 10
CURVE_POINTS = 101
PROBABILITY_FLOOR = 1e-15
ROUNDING = 1e-6
"""A probability may lie this far outside 0 to 1, as a sum of float32 values does."""
RANKING_METRICS = frozenset({"rocauc", "modelgini", "average_precision"})
MEDIAN_METRICS = frozenset({"median_absolute_error", "mad"})


@dataclass(frozen=True, slots=True)
class LabelCounts:
    """A classifier's labels in some rows."""

    rows: int = 0
    labelled: int = 0
    classes: frozenset[str] = frozenset()

    def __add__(self, other: "LabelCounts") -> "LabelCounts":
        return LabelCounts(self.rows + other.rows, self.labelled + other.labelled, self.classes | other.classes)


@dataclass(slots=True)
class Confusion:
    """`counts[i][j]` rows have the label `classes[i]` and the prediction `classes[j]`."""

    classes: list[str]
    counts: list[list[int]]

    @classmethod
    def of(cls, pairs: Mapping[tuple[str, str], int]) -> "Confusion | None":
        """From the rows of each label and prediction."""
        classes = sorted({name for pair in pairs for name in pair})
        return cls(classes, [[pairs.get((label, one), 0) for one in classes] for label in classes]) if classes else None

    def pairs(self) -> dict[tuple[str, str], int]:
        return {
            (label, prediction): count
            for label, row in zip(self.classes, self.counts, strict=True)
            for prediction, count in zip(self.classes, row, strict=True)
            if count
        }

    def by_class(self) -> list[tuple[int, int, int]]:
        """For each class: the rows rightly given it, those labelled with it, and those predicted to have it."""
        predicted = map(sum, zip(*self.counts, strict=True))
        return [(row[at], sum(row), total) for at, (row, total) in enumerate(zip(self.counts, predicted, strict=True))]


@dataclass(slots=True)
class Scores:
    """One class's score against whether the label is that class."""

    positives: int
    negatives: int
    concordant: float
    """Pairs in which the positive row has the more positive score; a tie counts half."""
    probabilities: bool
    """Whether every score lies from 0 to 1. If not, the losses and `calibration` mean nothing."""
    log_loss: float = 0.0
    """Summed over rows, like `squared_error`."""
    squared_error: float = 0.0
    average_precision: float | None = None
    """Only on request."""
    roc: list[tuple[float, int, int]] = field(default_factory=list)
    """At most CURVE_POINTS thresholds, the strictest first, each with the negatives and the positives that reach it."""
    calibration: list[tuple[int, float, int]] = field(default_factory=list)
    """For each of CALIBRATION_BINS equal bins, upper edge included: rows, the sum of their scores, positives."""


@dataclass(slots=True)
class Errors:
    """A regression's errors, prediction - label. A `spread` is a sum of squared deviations from the mean."""

    count: int
    mean: float
    spread: float
    absolute: float
    """The sum of absolute errors."""
    relative: float
    """The sum of abs(error / label) over the `nonzero_labels` rows."""
    nonzero_labels: int
    absolute_labels: float
    label_mean: float
    label_spread: float
    prediction_spread: float
    co_spread: float
    median_absolute: float
    median_deviation: float
    """The median of abs(error - median error)."""
    quantiles: list[float] = field(default_factory=list)
    """CURVE_POINTS evenly spaced quantiles of the error, and likewise of the absolute error."""
    absolute_quantiles: list[float] = field(default_factory=list)
    label_offset: float = field(default=0.0, compare=False)
    """What rounding took from `label_mean`, for merging."""


@dataclass(slots=True)
class Outcomes:
    """A model over some rows. Each part covers the rows that have a label and the output that it needs.

    Periods of the baseline have no curves: `roc`, `calibration` and the error quantiles are empty.
    """

    rows: int
    labelled: int = 0
    positive: str | None = None
    """The class that the binary metrics speak of."""
    multiclass: bool = False
    confusion: Confusion | None = None
    scores: dict[str, Scores] = field(default_factory=dict)
    """By class; a binary model has only its positive class."""
    class_log_loss: float | None = None
    """Multiclass: the mean of -ln(the label's score), or None if some label has no score."""
    class_scored: int = 0
    """Multiclass: the rows that have a label and every class's score."""
    errors: Errors | None = None
    functions: dict[str, float | str] = field(default_factory=dict)
    """Each Python metric's value, or the reason why it has none."""
    problem: str | None = None
    """Why no performance metric can be trusted, such as labels that hold only positives."""
    approximate: set[str] = field(default_factory=set)
    """The names of the metrics that are not exact."""

    def without_curves(self) -> "Outcomes":
        scores = {name: replace(one, roc=[], calibration=[]) for name, one in self.scores.items()}
        return replace(
            self, scores=scores, errors=self.errors and replace(self.errors, quantiles=[], absolute_quantiles=[])
        )
