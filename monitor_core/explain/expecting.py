"""What to expect of each row: a classifier's chance of each label, and a regression's loss."""

import math
from collections.abc import Sequence

import numpy as np

from monitor_core.explain.coding import coded_numbers
from monitor_core.explain.rows import ModelRows, some_of
from monitor_core.explain.trees import Grid, boost
from monitor_core.metrics.metric import Metric, UndefinedError
from monitor_core.summary.outcomes import Confusion, Outcomes, Scores
from monitor_core.warehouse.arrays import Floats, Integers

_MOST_CLASSES = 100
_FITTED_ROWS = 5000
_MOST_BINS = 30


class Classifier:
    """Scores calibrated on the baseline. `expected` and `actual` have a column for each class."""

    def __init__(self, rows: ModelRows, metrics: Sequence[Metric], known: Integers) -> None:
        if len(rows.classes) > _MOST_CLASSES:
            raise UndefinedError(f"there are more than {_MOST_CLASSES} classes")
        self._rows, self._metrics = rows, metrics
        self._predicted = rows.indicators(rows.predictions).astype(float)
        self.actual = rows.indicators(rows.labels).astype(float)
        # A class with no score has the chance that it had among rows with the same prediction.
        counts = self.confusion(self.actual[known], known).T + self.actual[known].mean(axis=0)
        chances = self._predicted @ (counts / counts.sum(axis=1, keepdims=True))
        for name, scores in rows.scores.items():
            at = rows.classes.index(name)
            chances[:, at] = np.interp(scores, *_rising_curve(scores[known], self.actual[known, at]))
        if rows.monitor.task == "binary":
            chances[:, 0] = 1 - chances[:, 1]
        chances += 1e-9
        self.expected: Floats = chances / chances.sum(axis=1, keepdims=True)

    def confusion(self, labels: Floats, at: Integers) -> Floats:
        return labels.T @ self._predicted[at]

    def score(self, labels: Floats, at: Integers) -> Floats:
        """Each metric by its own formula, with the chances of these rows' labels in place of counts."""
        rows, counts = self._rows, self.confusion(labels, at)
        # As in a measurement, averages leave out a class that does not occur.
        present = np.flatnonzero((counts.sum(axis=0) > 0) | (counts.sum(axis=1) >= 0.5))
        outcomes = Outcomes(len(at), len(at), rows.monitor.positive, rows.monitor.task == "multiclass")
        outcomes.confusion = Confusion(
            [rows.classes[one] for one in present], counts[np.ix_(present, present)].tolist()
        )
        for name, scores in rows.scores.items():
            outcomes.scores[name] = _ranked(scores[at], labels[:, rows.classes.index(name)])
        return np.array([metric.apply(outcomes)[0] for metric in self._metrics], float)

    def drawn(self, at: Integers, random: np.random.Generator) -> Floats:
        places = (self.expected[at].cumsum(axis=1)[:, :-1] < random.random((len(at), 1))).sum(axis=1)
        return self._rows.indicators(places).astype(float)


class Regressor:
    """A model of the loss. `expected` and `actual` have a row for each row: its absolute and its squared error."""

    def __init__(self, rows: ModelRows, metrics: Sequence[Metric], known: Integers) -> None:
        self._metrics = metrics
        errors = np.abs(rows.predictions - rows.labels)
        self.actual = np.column_stack([errors, errors * errors])
        fitted, mean = some_of(known, _FITTED_ROWS), errors[known].mean()
        grid = Grid.of([*rows.shared, coded_numbers("", [rows.predictions])])
        model = boost(grid.at(fitted), errors[fitted, None], rounds=20, depth=3)
        sizes = np.maximum(model.predict(grid)[:, 0], mean / 10)
        self._ratios = errors[known] / sizes[known] if mean else errors[known]
        self.expected = np.column_stack(
            [sizes, sizes * sizes * self.actual[known, 1].sum() / (np.square(sizes[known]).sum() or 1)]
        )

    def score(self, losses: Floats, _: Integers) -> Floats:
        absolute, squared = losses.mean(axis=0)
        by_name = {"mae": absolute, "mse": squared, "rmse": math.sqrt(squared)}
        return np.array([by_name[metric.name] for metric in self._metrics])

    def drawn(self, at: Integers, random: np.random.Generator) -> Floats:
        errors = self.expected[at, 0] * random.choice(self._ratios, len(at))
        return np.column_stack([errors, errors * errors])


def _rising_curve(scores: Floats, hits: Floats) -> tuple[Floats, Floats]:
    """Isotonic regression over bins of equal size: each pool's mean score, and its share of hits."""
    bins = min(max(round(len(scores) ** (1 / 3)), 2), _MOST_BINS)
    edges = np.quantile(scores, np.linspace(0, 1, bins + 1)[1:-1])
    codes = edges.searchsorted(scores, "left") + edges.searchsorted(scores, "right")
    pools: list[Floats] = []
    for pool in np.column_stack([np.bincount(codes, weights) for weights in (None, scores, hits)]):
        if pool[0]:
            while pools and pools[-1][2] / pools[-1][0] > pool[2] / pool[0]:
                pool = pool + pools.pop()
            pools.append(pool)
    counts, sums, found = np.array(pools).T
    return sums / counts, found / counts


def _ranked(scores: Floats, positive: Floats) -> Scores:
    """Pairs of different rows, each row being positive by its chance."""
    _, ranks = np.unique(scores, return_inverse=True)
    positives, negatives = np.bincount(ranks, positive), np.bincount(ranks, 1 - positive)
    concordant = (positives * (negatives.cumsum() - negatives / 2)).sum()
    return Scores(positives.sum(), negatives.sum(), concordant, probabilities=False)
