"""Values that go missing. The fault lasts until they come back."""

from statistics import median

from monitor_core.policy.case import Case, Setting
from monitor_core.policy.noise import USUAL_SHARE, Share, odd_spell, quantile, usual_rate
from monitor_core.policy.phrases import movement
from monitor_core.policy.verdict import Verdict
from monitor_core.summary.columns import ColumnSummary

# Shares of the values that a column usually has: the least loss that counts, the same for a column that has had gaps,
# and the loss that is critical.
FLOOR = 0.08
PATCHY_FLOOR = 0.22
CRITICAL = 0.3


def nulls(case: Case, column: ColumnSummary) -> Verdict:
    """More values are missing than in any ordinary window."""
    setting, current = case.setting, column.current
    now = Share(current.missing, current.rows, setting.season)
    baseline = Share(column.baseline.missing, column.baseline.rows)
    if not now.hits and not case.anchor:
        return case.in_order("null_rate", 0.0)
    seasons = zip(column.history, setting.seasons, strict=False)
    periods = [Share(period.missing, period.rows, season) for period, season in seasons if period.rows]
    normal, limit = _null_limit(setting, periods, baseline, now)
    if case.recalled("null_rate") is not None:
        normal, limit = case.recalled("null_rate"), min(limit, case.recalled("limit"))
    change = movement("nulls", normal, now.rate, is_percent=True)
    if now.rate < limit or now.rate <= normal:
        return case.in_order("null_rate", now.rate, min(limit, 1.0), change)
    critical = now.rate - normal >= CRITICAL * (1 - normal)
    return case.breach("null_rate", now.rate, limit, change, critical=critical, null_rate=normal, limit=limit)


def _null_limit(setting: Setting, periods: list[Share], baseline: Share, now: Share) -> tuple[float, float]:
    """The usual null rate, and the one that breaches."""
    strictness = setting.strictness
    in_season = median([period.rate for period in periods if period.season == now.season] or [0.0])
    spell = odd_spell([period.point for period in periods], may_be_ongoing=True)
    if len(spell) > 2:
        periods = [*periods[: spell.start], *periods[spell.stop :]]
    _, normal, limit = usual_rate(periods, baseline, now, strictness, tails=1.0)
    rates = sorted(period.rate for period in periods) or [normal]
    present = 1 - normal
    if len(rates) >= 7:
        # However uneven the column, a large loss counts unless such losses are common.
        _, _, by_chance = usual_rate([], baseline, now, strictness, tails=0)
        is_patchy = quantile(rates, 0.75) > normal + 0.05 * present
        common = rates[-1] + 0.2 * present if is_patchy else quantile(rates, USUAL_SHARE)
        limit = min(limit, max(by_chance, normal + CRITICAL * strictness.min_effect * present, common + 0.05 * present))
        limit = max(limit, in_season + FLOOR * present)
    # A column that has had gaps before needs a larger one.
    floor = min(FLOOR * present + 3 * max(rates[-1] - normal, 0), PATCHY_FLOOR * present)
    limit = max(limit, normal + floor * strictness.min_effect)
    # A sparse column may vary too much for any band, and still never have lost all its values.
    could_be_empty = (1 - (1 - rates[-1]) / 10) ** now.rows >= strictness.chance
    return normal, limit if could_be_empty else min(limit, 1.0)
