"""Which features the model leans on, and which tell the window from its baseline."""

import math
from typing import NamedTuple

import numpy as np

from monitor_core.arrays import Floats, Integers
from monitor_core.engines.local.performance import scores, scores_by_label
from monitor_core.explain.rows import FEWEST_ROWS, ModelRows, some_of
from monitor_core.explain.trees import Grid, boost
from monitor_core.metrics.classification import area
from monitor_core.metrics.metric import UndefinedError
from monitor_core.policy.phrases import percent

SHUFFLED_ROWS = 600
_FITTED_ROWS = 2000
# A surrogate that reproduces less of the output than this says nothing of the model.
_POOR_FIT = 0.25


class Impact(NamedTuple):
    """Each feature's share, by name."""

    current: dict[str, float]
    baseline: dict[str, float]
    fit: float | None = None


def shares(names: list[str], amounts: Floats) -> dict[str, float]:
    return dict(zip(names, (amounts / (amounts.sum() or 1)).tolist(), strict=True))


def surrogate_impact(rows: ModelRows) -> Impact:
    """From trees that imitate the logged outputs of both sides, so that a feature that broke today still counts."""
    has_output = rows.has_output
    baseline = rows.baseline if len(rows.shared) == len(rows.features) else rows.baseline[:0]
    sides = [some_of(side[has_output[side]], _FITTED_ROWS) for side in (rows.current, baseline)]
    if sum(map(len, sides)) < 3 * FEWEST_ROWS:
        raise UndefinedError("too few rows have an output to learn the model from")
    fitted, held_out = _parted(sides)
    # A few wild outputs would otherwise take every split.
    targets = rows.outputs.clip(*np.quantile(rows.outputs[np.concatenate(sides)], [0.002, 0.998], axis=0))
    if not (variance := targets[held_out].var(axis=0).sum()) > 1e-24 * np.square(targets[held_out]).mean():
        raise UndefinedError("the model's output does not vary")
    grid = Grid.of(rows.features)
    model = boost(grid.at(fitted), targets[fitted], rounds=30, depth=4)
    fit = 1 - float(np.square(model.predict(grid.at(held_out)) - targets[held_out]).mean(axis=0).sum() / variance)
    if not fit >= _POOR_FIT:
        raise UndefinedError(
            f"a surrogate reproduces only {percent(max(fit, 0))} of the model's output from the features. "
            "Name the model's own function under predict"
        )
    names, random = [one.name for one in rows.features], np.random.default_rng(0)
    current, before = (
        shares(names, model.movement(grid.at(side[:SHUFFLED_ROWS]), random)) if len(side) >= FEWEST_ROWS else {}
        for side in sides
    )
    return Impact(current, before, fit)


def drift_importance(rows: ModelRows) -> tuple[float, dict[str, float]]:
    """A classifier's held-out AUC, and how far its answer moves when each feature is shuffled."""
    if not rows.shared:
        raise UndefinedError("the baseline has none of the features")
    current = some_of(rows.current, _FITTED_ROWS)
    sides = [current, some_of(rows.baseline, min(max(2 * len(current), 200), _FITTED_ROWS))]
    fitted, held_out = _parted(sides)
    grid, is_current = Grid.of(rows.shared), np.arange(len(rows.baseline) + len(rows.current)) >= len(rows.baseline)
    model = boost(grid.at(fitted), is_current[fitted, None].astype(float), rounds=16, depth=3, roaming=True)
    unseen = grid.at(held_out)
    answers = model.predict(unseen)[:, 0]
    ranked = scores(
        *scores_by_label(answers, is_current[held_out], np.isfinite(answers), 1), curves=False, precision=False, sign=1
    )
    if ranked is None:
        raise UndefinedError("the classifier gave no answer")
    auc = area(ranked)
    # Chance moves the AUC less when most answers are tied, as they are when only a small slice has drifted.
    ties = np.unique(answers, return_counts=True)[1] / len(answers)
    noise = math.sqrt(max(1 - (ties**3).sum(), 0) * (1 / ranked.positives + 1 / ranked.negatives) / 12)
    moved = model.movement(unseen, np.random.default_rng(0)) * (auc > 0.5 + 1.645 * noise)
    return auc, shares([one.name for one in rows.shared], moved)


def _parted(sides: list[Integers]) -> tuple[Integers, Integers]:
    """Two thirds of each side to fit, and the rest to hold out. The sides are in random order already."""
    fitted, held_out = zip(*(np.split(side, [2 * len(side) // 3]) for side in sides), strict=True)
    return np.concatenate(fitted), np.concatenate(held_out)
