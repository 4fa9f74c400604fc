"""The default watch on a model's performance."""

import math
from dataclasses import replace

from monitor_core.metrics.measuring import performance
from monitor_core.metrics.metric import Metric
from monitor_core.policy.case import Case, Setting
from monitor_core.policy.noise import Point, Strictness, far_apart
from monitor_core.policy.phrases import movement
from monitor_core.policy.sampling import model_band
from monitor_core.policy.verdict import Verdict
from monitor_core.summary.outcomes import Outcomes

# The metrics that are watched, where the monitor has them, each with the share by which it must worsen.
FLOORS = {"rocauc": 0.05, "accuracy": 0.05, "mcc": 0.15, "mae": 0.15, "pearson": 0.1}
# A loss of this many floors is critical.
CRITICAL = 4
# These do not follow the share of each class or the size of the label, and may fall this far past the worst period.
SKILLS, WORST = ("rocauc", "mcc", "pearson"), 1.1
# Only one side of the band is used, and by few tests, so it can be narrower than a column's.
TESTS, QUALITY_TAILS = 3, 0.8


def watched_metrics(measured: dict[str, Metric]) -> list[Metric]:
    return [measured[name] for name in FLOORS if name in measured]


def lost_performance(case: Case) -> Verdict:
    """One verdict for the model: that of the first metric to breach, or else of the one that breached before."""
    monitor = case.setting.monitor
    case = replace(case, setting=replace(case.setting, strictness=Strictness.of(monitor.sensitivity, TESTS)))
    verdicts = [_of_metric(case, metric) for metric in watched_metrics(monitor.measured)]
    return min(
        verdicts,
        key=lambda one: (
            one.severity != "critical",
            one.severity is None,
            one.metric != case.recalled("metric"),
            one.skipped is not None,
        ),
    )


def _of_metric(case: Case, metric: Metric) -> Verdict:
    setting = _without_past_losses(case.setting, metric) if metric.name in SKILLS else case.setting
    value, reason = performance(metric, setting.summary.current)
    if value is None:
        return case.skip(metric.name, reason or "")
    band = model_band(setting, metric, tails=QUALITY_TAILS)
    if band is None:
        return case.skip(metric.name, "the baseline has no value to compare with")
    side = 1 if metric.better == "lower" else -1
    # A correlation near 0 has nothing to lose, however large the change is beside it.
    scale = abs(band.centre) if metric.name == "mae" else max(abs(band.centre), 0.3)
    floor = FLOORS[metric.name] * setting.strictness.min_effect * scale
    allowed = band.high - band.centre if side > 0 else band.centre - band.low
    if metric.name in SKILLS:
        allowed = min(allowed, _beyond_the_worst(setting, metric, band.centre))
    allowed = max(allowed, floor)
    worse, limit = side * (value - band.centre), band.centre + side * allowed
    change = movement(metric.name, band.centre, value)
    if worse < allowed or worse <= 0:
        absorbed = metric.name == case.recalled("metric") and case.is_still_off(value)
        return case.in_order(metric.name, value, limit, change, absorbed=absorbed)
    critical = worse >= max(1.5 * allowed, CRITICAL * floor)
    anchor = {"metric": metric.name, "normal": band.centre, "onset": value}
    return case.breach(metric.name, value, limit, change, critical=critical, **anchor)


def _without_past_losses(setting: Setting, metric: Metric) -> Setting:
    """Scattered periods in which the model failed set no example, unless this weekday or hour is mostly like that."""
    history, seasons = setting.summary.history, setting.seasons
    values = {at: value for at, period in enumerate(history) if (value := performance(metric, period)[0]) is not None}
    places, points = list(values), [Point(value, 0.0) for value in values.values()]
    lost = {places[at] for at in next(far_apart(points), ())}
    like = [at for at in places if seasons[at] == setting.season]
    if not lost or (setting.season is not None and len(like) > 1 and 2 * len(lost.intersection(like)) > len(like)):
        return setting
    # A loss that has lasted up to now is left to the rule for spells, which lets it become the new normal.
    while places and places[-1] in lost:
        lost.remove(places.pop())
    kept = [Outcomes(period.rows) if at in lost else period for at, period in enumerate(history)]
    return replace(setting, summary=replace(setting.summary, history=kept))


def _beyond_the_worst(setting: Setting, metric: Metric, normal: float) -> float:
    """A weak model's band can reach below chance, so a fall past all of many periods is enough."""
    values = [value for period in setting.summary.history if (value := performance(metric, period)[0]) is not None]
    by_chance = model_band(setting, metric, tails=0)
    if len(values) < 14 or by_chance is None:
        return math.inf
    return max(normal - by_chance.low, WORST * (normal - min(values)) * math.sqrt(setting.strictness.min_effect))
