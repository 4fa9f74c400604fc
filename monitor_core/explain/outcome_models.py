"""What to expect of each row: a classifier's chance of each label, and a regression's loss."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from monitor_core.arrays import Floats, Integers
from monitor_core.explain.codes import coded_numbers
from monitor_core.explain.rows import ModelRows, some_of
from monitor_core.explain.trees import Grid, boost
from monitor_core.metrics.metric import Metric, UndefinedError
from monitor_core.summary.outcomes import Confusion, Outcomes, Scores

_MOST_CLASSES = 100
_FITTED_ROWS = 4000
_MOST_BINS = 200


class Classifier:
    """Scores calibrated on the baseline, then adjusted as far as that helps on periods that were held out.

    `expected`, `held_out` and `actual` have a column for each class.
    """

    def __init__(self, rows: ModelRows, metrics: Sequence[Metric], known: Integers) -> None:
        if len(rows.classes) > _MOST_CLASSES:
            raise UndefinedError(f"there are more than {_MOST_CLASSES} classes")
        self._rows, self._metrics = rows, metrics
        self._predicted = rows.indicators(rows.predictions).astype(float)
        self.actual = rows.indicators(rows.labels).astype(float)
        calibrated = self._calibrated(known)
        if len(rows.scores) == len(rows.classes) and ((rows.outputs[known] >= 0) & (rows.outputs[known] <= 1)).all():
            # Each class has few rows to calibrate on, so the scores as they are may be the better guide.
            own = np.column_stack([rows.scores[name] for name in rows.classes])
            _, start = _cross_fitted(self._calibrated, rows, known)
            step, unseen_step = own - calibrated, own - start
        else:
            # At the same score, a model can be too bold for some traffic and too shy for other.
            grid, left, start = _grid(rows), self.actual - calibrated, calibrated
            step, unseen_step = _cross_fitted(
                lambda half: boost(grid.at(half), left[half], rounds=10, depth=3).predict(grid), rows, known
            )
        gain, size = (unseen_step * (self.actual - start))[known].sum(), np.square(unseen_step[known]).sum()
        weight = np.clip(2 * gain / size, 0, 1) if size else 0
        self.expected = _chances(calibrated + weight * step)
        self.held_out = _chances(start + weight * unseen_step)

    def _calibrated(self, known: Integers) -> Floats:
        """A class with no score has the chance that it had among rows with the same prediction."""
        rows = self._rows
        counts = self.confusion(self.actual[known], known).T + self.actual[known].mean(axis=0)
        chances = self._predicted @ _chances(counts)
        for name, scores in rows.rising_scores.items():
            at = rows.classes.index(name)
            chances[:, at] = np.interp(scores, *_rising_curve(scores[known], self.actual[known, at]))
        if rows.monitor.kind.has_two_classes:
            chances[:, 0] = 1 - chances[:, 1]
        return _chances(chances)

    def confusion(self, labels: Floats, at: Integers) -> Floats:
        counts: Floats = labels.T @ self._predicted[at]
        return counts

    def score(self, labels: Floats, at: Integers) -> Floats:
        """Each metric by its own formula, with the chances of these rows' labels in place of counts."""
        rows, counts = self._rows, self.confusion(labels, at)
        # As in a measurement, averages leave out a class that does not occur.
        present = np.flatnonzero((counts.sum(axis=0) > 0) | (counts.sum(axis=1) >= 0.5))
        outcomes = Outcomes(len(at), len(at), rows.monitor.positive, rows.monitor.kind.scores_each_class)
        outcomes.confusion = Confusion(
            [rows.classes[one] for one in present], counts[np.ix_(present, present)].tolist()
        )
        for name, scores in rows.rising_scores.items():
            outcomes.scores[name] = _ranked(scores[at], labels[:, rows.classes.index(name)])
        return np.array([metric.apply(outcomes)[0] for metric in self._metrics], float)

    def drawn(self, at: Integers, random: np.random.Generator) -> Floats:
        places = (self.expected[at].cumsum(axis=1)[:, :-1] < random.random((len(at), 1))).sum(axis=1)
        return self._rows.indicators(places).astype(float)


class Regressor:
    """A model of the loss. `expected`, `held_out` and `actual` have two columns: absolute and squared errors."""

    def __init__(self, rows: ModelRows, metrics: Sequence[Metric], known: Integers) -> None:
        self._metrics = metrics
        errors = np.abs(rows.predictions - rows.labels)
        # The window counts as the newest period, so that errors that have been growing are expected to stay up.
        periods = np.append(rows.periods, np.full(len(rows.current), rows.periods.max())).astype(float)
        grid = _grid(rows, periods)

        def fitted(some: Integers) -> Floats:
            model = boost(grid.at(some), errors[some, None], rounds=24, depth=4, roaming=True, caution=0.3)
            return model.predict(grid)[:, 0].clip(min=float(errors[known].mean()) / 10)

        sizes, (_, unseen) = fitted(some_of(known, 2 * _FITTED_ROWS)), _cross_fitted(fitted, rows, known)
        self._ratios = errors[known] / np.where(unseen[known] > 0, unseen[known], 1)
        self.actual = np.column_stack([errors, errors * errors])
        scale = self.actual[known, 1].sum() / (np.square(sizes[known]).sum() or 1)
        self.expected, self.held_out = (np.column_stack([one, scale * one * one]) for one in (sizes, unseen))

    def score(self, losses: Floats, _: Integers) -> Floats:
        absolute, squared = losses.mean(axis=0)
        by_name = {"mae": absolute, "mse": squared, "rmse": math.sqrt(squared)}
        return np.array([by_name[metric.name] for metric in self._metrics])

    def drawn(self, at: Integers, random: np.random.Generator) -> Floats:
        errors = self.expected[at, 0] * random.choice(self._ratios, len(at))
        return np.column_stack([errors, errors * errors])


def _grid(rows: ModelRows, *more: Floats) -> Grid:
    outputs = rows.scores.values() or [rows.predictions]
    return Grid.of([*rows.shared, *(coded_numbers("", [values]) for values in (*outputs, *more))])


def _cross_fitted(fit: Callable[[Integers], Floats], rows: ModelRows, known: Integers) -> tuple[Floats, Floats]:
    """Fit on the odd and on the even periods. Gives the mean answer, and for known rows that of the other half."""
    is_odd = rows.periods[known] % 2 == 1
    if not 0.2 < is_odd.mean() < 0.8:
        is_odd = np.arange(len(known)) % 2 == 1
    odd, even = known[is_odd], known[~is_odd]
    from_odd, from_even = (fit(some_of(half, _FITTED_ROWS)) for half in (odd, even))
    mean = (from_odd + from_even) / 2
    held_out = mean.copy()
    held_out[odd], held_out[even] = from_even[odd], from_odd[even]
    return mean, held_out


def _chances(weights: Floats) -> Floats:
    positive = np.maximum(weights, 1e-9)
    chances: Floats = positive / positive.sum(axis=1, keepdims=True)
    return chances


def _rising_curve(scores: Floats, hits: Floats) -> tuple[Floats, Floats]:
    """Isotonic regression over bins of equal size: each pool's mean score, and its share of hits."""
    bins = min(max(round(len(scores) ** 0.5), 2), _MOST_BINS)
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
