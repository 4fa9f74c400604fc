"""Says when a literal threshold lies within the noise of the monitor's windows, and so would cry wolf."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from operator import sub

from monitor_core.config.monitor import Monitor
from monitor_core.config.sources import Baseline
from monitor_core.errors import listing
from monitor_core.metrics.drift import BINNED
from monitor_core.metrics.measuring import Measured
from monitor_core.policy.case import Setting
from monitor_core.policy.noise import Strictness
from monitor_core.policy.phrases import number
from monitor_core.policy.sampling import column_band, model_band
from monitor_core.policy.shifts import likelihood_ratio
from monitor_core.policy.thresholds import OwnPolicy, reaches
from monitor_core.summary.columns import ColumnSummary
from monitor_core.summary.groups import describe_segment

# Noise is what about one ordinary window in twenty reaches.
_ONE_IN_TWENTY = Strictness(1.645, 1.0)
# What each drift metric comes to by sampling alone, from the PSI that sampling gives and the rows.
_BY_SAMPLING: dict[str, Callable[[float, float], float]] = {
    "psi": lambda psi, _: psi,
    "js": lambda psi, _: math.sqrt(psi / (8 * math.log(2))),
    "hellinger": lambda psi, _: math.sqrt(psi / 8),
    "chi2_p": lambda *_: _ONE_IN_TWENTY.chance,
    "ks": lambda _, rows: 1.36 / math.sqrt(rows),
    "wasserstein": lambda _, rows: 2.2 / math.sqrt(rows),
}


def noisy_thresholds(monitor: Monitor, measured: Measured, *, second: Mapping[Baseline, Measured]) -> list[str]:
    """A sentence for each literal policy whose mildest level ordinary windows reach."""
    advice = []
    for policy in monitor.policies:
        if policy.calibrate:
            continue
        own = OwnPolicy(monitor, policy, second[policy.baseline] if policy.baseline else measured, {})
        level = policy.levels[0] if policy.column_threshold is None else policy.column_threshold
        if crossed := _crossed_by_baseline(own, level):
            advice.append(
                f"The policy {policy.name!r} will breach on ordinary windows, because the baseline itself crosses its "
                f"level of {number(level)}: {crossed}."
            )
            continue
        noise = list(_noise(own))
        if policy.aggregate == "mean" and noise:
            noise = [(None, sum(score for _, score in noise) / len(noise))]
        noisy = [(name, score) for name, score in noise if reaches(score, level, own.bad_side)]
        if not noisy or (policy.aggregate == "share" and len(noisy) < policy.levels[0] * len(noise)):
            continue
        worst = max((score for _, score in noisy), key=lambda score: own.bad_side * score)
        names = {name for name, _ in noisy if name}
        what = f"{own.metric.name} for {listing(names)}" if names else own.metric.name
        advice.append(
            f"The policy {policy.name!r} will breach on ordinary windows: its level of {number(level)} lies within "
            f"the noise of {what}, which reaches {number(worst)}. "
            "Set calibrate: true, choose another level, or use longer windows."
        )
    return advice


def _crossed_by_baseline(own: OwnPolicy, level: float) -> str | None:
    """That is a finding about the model or the data, which a calibrated or looser level would only hide."""
    if own.policy.compare != "value" or own.metric.family == "drift" or own.policy.aggregate:
        return None
    for summary in (one for one in own.watched if one.baseline.rows):
        named = (summary.columns.get(name) for name in own.columns_of(summary))
        for column in [one for one in named if one and not own.unfit(one)] if own.metric.by_column else [None]:
            value = own.measured.scaling(summary).baseline(own.metric, column)
            if value is not None and reaches(value, level, own.bad_side):
                where = ", ".join(filter(None, (summary.group.model, describe_segment(summary.group.segment))))
                what = f"{own.metric.name} of {column.name}" if column else own.metric.name
                return f"{what} is {number(value)} there{f' ({where})' if where else ''}"
    return None


def _noise(own: OwnPolicy) -> Iterator[tuple[str | None, float]]:
    """For each column or model, the worst score that ordinary windows get."""
    for summary in own.watched:
        if summary.current.rows < own.policy.min_rows or not summary.baseline.rows:
            continue
        setting = replace(own.setting(summary), strictness=_ONE_IN_TWENTY)
        names = own.columns_of(summary) if own.metric.by_column else [None]
        for name in names:
            column = summary.columns.get(name) if name else None
            if name and (column is None or own.unfit(column)):
                continue
            is_drift = column and own.metric.family == "drift"
            score = _of_drift(own, column) if column and is_drift else _of_number(own, setting, column)
            if score is not None and math.isfinite(score):
                yield name, score


def _of_drift(own: OwnPolicy, column: ColumnSummary) -> float:
    whole = column.baseline.bin_counts
    if sum(map(bool, whole)) < 2:
        return float(own.metric.name == "chi2_p")
    periods = [period.bin_counts for period in column.history if period.rows >= own.policy.min_rows]
    if len(periods) >= 4 and (distance := BINNED.get(own.metric.name)):
        # The second worst, since the worst may have been a real fault.
        each = [distance(list(map(sub, whole, counts)), counts) for counts in periods]
        return sorted(each, key=lambda score: own.bad_side * score)[-2]
    _, degrees_of_freedom, rows = likelihood_ratio(whole, column.current.bin_counts)
    return _BY_SAMPLING[own.metric.name](_ONE_IN_TWENTY.chi_squared(degrees_of_freedom) / rows, rows)


def _of_number(own: OwnPolicy, setting: Setting, column: ColumnSummary | None) -> float | None:
    band = column_band(setting, own.metric, column) if column else model_band(setting, own.metric)
    if band is None or (own.metric.name == "row_count" and not setting.summary.history):
        return None
    scores = [score for end in (band.low, band.high) if (score := own.score(end, band.centre)) is not None]
    return max(scores, key=lambda score: own.bad_side * score, default=None)
