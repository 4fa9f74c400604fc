"""Counts of a window, and profiles of a column."""

from collections.abc import Callable

from monitor_core.metrics.metric import Metric, UndefinedError, ratio
from monitor_core.summary.columns import PERCENTILES, Profile

_NO_VALUES = "the column has no values"


def _present(value: float | None, reason: str = _NO_VALUES) -> float:
    if value is None:
        raise UndefinedError(reason)
    return value


def _std(profile: Profile) -> float:
    return _present(profile.std, "fewer than two values")


def _percentile(index: int) -> Callable[[Profile], float]:
    return lambda profile: _present(profile.percentiles[index] if profile.percentiles else None)


def _unseen_share(profile: Profile) -> float:
    return ratio(_present(profile.unseen, "the baseline has no rows"), profile.count, _NO_VALUES)


def _numeric(name: str, formula: Callable[[Profile], float], description: str) -> Metric:
    return Metric(name, "profile", formula, description, kinds=("numeric",), reveals_values=True)


METRICS = [
    Metric("row_count", "window", lambda outcomes: outcomes.rows, "Rows in the window", is_count=True),
    Metric(
        "label_coverage",
        "window",
        lambda outcomes: ratio(outcomes.labelled, outcomes.rows, "there are no rows"),
        "The share of rows that have a label",
        better="higher",
        inputs=("label",),
        is_percent=True,
    ),
    Metric(
        "count", "profile", lambda profile: profile.count, "Values present: not null, NaN or infinite", is_count=True
    ),
    Metric("null_count", "profile", lambda profile: profile.missing, "Values missing", better="lower", is_count=True),
    Metric(
        "null_rate",
        "profile",
        lambda profile: ratio(profile.missing, profile.rows, "there are no rows"),
        "The share of rows whose value is missing",
        better="lower",
        is_percent=True,
    ),
    Metric(
        "infinite_count",
        "profile",
        lambda profile: profile.infinite,
        "Infinite values, which also count as missing",
        better="lower",
        kinds=("numeric",),
        is_count=True,
    ),
    _numeric("min", lambda profile: _present(profile.min), "The smallest value"),
    _numeric("mean", lambda profile: _present(profile.mean), "The mean"),
    _numeric("max", lambda profile: _present(profile.max), "The largest value"),
    _numeric("std", _std, "The standard deviation, with n - 1"),
    _numeric("mean_minus_std", lambda profile: _present(profile.mean) - _std(profile), "mean - std"),
    _numeric("mean_plus_std", lambda profile: _present(profile.mean) + _std(profile), "mean + std"),
    *(
        _numeric(f"p{percent:02}", _percentile(index), f"The {percent}% point, by linear interpolation")
        for index, percent in enumerate(PERCENTILES)
    ),
    Metric(
        "unique",
        "profile",
        lambda profile: _present(profile.unique),
        "Distinct values",
        kinds=("categorical",),
        is_count=True,
    ),
    Metric(
        "unseen_share",
        "profile",
        _unseen_share,
        "The share of the values present that the baseline never had",
        better="lower",
        kinds=("categorical",),
        is_percent=True,
    ),
]
