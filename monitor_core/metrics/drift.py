"""How far a column's distribution has moved from its baseline."""

import math
from collections.abc import Callable, Sequence

from monitor_core.metrics.metric import Metric, UndefinedError, ratio
from monitor_core.summary.columns import ColumnSummary

SHARE_FLOOR = 1e-4
FREE_TEXT = "the baseline's values are mostly distinct, as in free text, so bins cannot show a change"

Counts = Sequence[int]


def _shares(baseline: Counts, current: Counts) -> list[tuple[float, float]]:
    before, now = sum(baseline), sum(current)
    return [(old / before, new / now) for old, new in zip(baseline, current, strict=True)]


def psi_parts(baseline: Counts, current: Counts) -> list[float]:
    """Each bin's (q - p) ln(q / p), with both shares first raised to SHARE_FLOOR."""
    raised = [(max(p, SHARE_FLOOR), max(q, SHARE_FLOOR)) for p, q in _shares(baseline, current)]
    return [(q - p) * math.log(q / p) for p, q in raised]


def psi(baseline: Counts, current: Counts) -> float:
    """Population stability index: the sum over bins of (q - p) ln(q / p), each share first raised to 1e-4"""
    return sum(psi_parts(baseline, current))


def js(baseline: Counts, current: Counts) -> float:
    """Jensen-Shannon distance in base 2, from 0 to 1; tools that use natural logs show 0.8326 times this"""
    divergence = 0.0
    for p, q in _shares(baseline, current):
        middle = (p + q) / 2
        divergence += (p * math.log2(p / middle) if p else 0.0) + (q * math.log2(q / middle) if q else 0.0)
    return math.sqrt(min(max(divergence / 2, 0.0), 1.0))


def hellinger(baseline: Counts, current: Counts) -> float:
    """Hellinger distance over the bins, from 0 to 1"""
    return math.sqrt(sum((math.sqrt(p) - math.sqrt(q)) ** 2 for p, q in _shares(baseline, current)) / 2)


def chi2_p(baseline: Counts, current: Counts) -> float:
    """The p-value of Pearson's chi-squared test on both windows' bin counts, with no continuity correction"""
    before, now = sum(baseline), sum(current)
    used = [(old, new) for old, new in zip(baseline, current, strict=True) if old or new]
    statistic = sum((old * now - new * before) ** 2 / (old + new) for old, new in used) / (before * now)
    return _chi2_survival(statistic, len(used) - 1) if statistic else 1.0


def _chi2_survival(statistic: float, degrees_of_freedom: int) -> float:
    """For whole degrees of freedom, the upper incomplete gamma function is a finite sum."""
    half, is_odd = statistic / 2, degrees_of_freedom % 2
    powers = (at + is_odd / 2 for at in range(degrees_of_freedom // 2))
    terms = (math.exp(power * math.log(half) - half - math.lgamma(power + 1)) for power in powers)
    return min(math.fsum([is_odd * math.erfc(math.sqrt(half)), *terms]), 1.0)


def is_free_text(column: ColumnSummary) -> bool:
    """Whether most values share the bin for others, where any text looks like any other."""
    baseline = column.baseline
    return 2 * (baseline.unique or 0) > baseline.count and 2 * sum(baseline.bin_counts[-2:-1]) > baseline.count


def _check_rows(column: ColumnSummary) -> None:
    if not column.current.rows:
        raise UndefinedError("the window has no rows")
    if not column.baseline.rows:
        raise UndefinedError("the baseline has no rows")


def _on_bins(distance: Callable[[Counts, Counts], float]) -> Callable[[ColumnSummary], float]:
    def formula(column: ColumnSummary) -> float:
        _check_rows(column)
        if is_free_text(column):
            raise UndefinedError(FREE_TEXT)
        return distance(column.baseline.bin_counts, column.current.bin_counts)

    return formula


def _of_values(column: ColumnSummary, value: float | None) -> float:
    _check_rows(column)
    if value is None:
        raise UndefinedError(f"the {'baseline' if column.current.count else 'window'} has no values")
    return value


def _wasserstein(column: ColumnSummary) -> float:
    return ratio(_of_values(column, column.earth_mover), column.baseline.std or 0.0, "the baseline is constant")


def _band(_: ColumnSummary, value: float) -> str:
    return "significant" if value >= 0.2 else "moderate" if value >= 0.1 else "no real change"


BINNED = {"psi": psi, "js": js, "hellinger": hellinger, "chi2_p": chi2_p}

METRICS = [
    *(
        Metric(
            name,
            "drift",
            _on_bins(distance),
            str(distance.__doc__),
            better="higher" if name == "chi2_p" else "lower",
            on_request=name not in ("psi", "js"),
            remark=_band if name == "psi" else None,
        )
        for name, distance in BINNED.items()
    ),
    Metric(
        "ks",
        "drift",
        lambda column: _of_values(column, column.ks),
        "The Kolmogorov-Smirnov statistic of the values present",
        better="lower",
        kinds=("numeric",),
        on_request=True,
    ),
    Metric(
        "wasserstein",
        "drift",
        _wasserstein,
        "The Wasserstein distance of the values present, in baseline standard deviations",
        better="lower",
        kinds=("numeric",),
        on_request=True,
    ),
]
