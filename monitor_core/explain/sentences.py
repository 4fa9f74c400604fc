"""An explanation in the few sentences that an alert quotes."""

from collections.abc import Iterator, Sequence

from monitor_core.policy.phrases import number, percent
from monitor_core.summary.explanations import Hotspot, ModelExplanation

_MOST_NAMED = 3
_NEGLIGIBLE_IMPACT = 0.02


def sentences(model: ModelExplanation, drifted: Sequence[str]) -> list[str]:
    said = [*_features(model, drifted), *map(_hotspot, model.hotspots[:1]), *_estimate(model)]
    return [_about(model, one) for one in said]


def worst_loss(model: ModelExplanation) -> str | None:
    """The slice that has lost the most performance."""
    return next((_about(model, _hotspot(one)) for one in model.hotspots if one.kind == "performance"), None)


def _about(model: ModelExplanation, sentence: str) -> str:
    return f"{model.model}: {sentence}" if model.model else sentence


def _features(model: ModelExplanation, drifted: Sequence[str]) -> Iterator[str]:
    own = [one for one in model.features if one.column in drifted]
    if model.impact_from and own:
        # A feature that is stuck or null moves nothing today, which is the very harm.
        impacts = {one.column: max(one.feature_impact or 0, one.baseline_impact or 0) for one in own}
        ranked = sorted(impacts, key=lambda name: -impacts[name])[:_MOST_NAMED]
        if leaning := [f"{name} ({_whole(impacts[name])})" for name in ranked if impacts[name] >= _NEGLIGIBLE_IMPACT]:
            yield f"Drifted features that matter most to the model, by their share of its impact: {', '.join(leaning)}."
        else:
            more = f" and {len(own) - len(ranked):,} more" if len(own) > len(ranked) else ""
            yield f"The model hardly uses what drifted: {', '.join(ranked)}{more}."
    elif telling := sorted((one for one in own if one.drift_importance), key=lambda one: -(one.drift_importance or 0)):
        named = (f"{one.column} ({_whole(one.drift_importance or 0)})" for one in telling[:_MOST_NAMED])
        yield f"What most sets this window apart from its baseline: {', '.join(named)}."


def _hotspot(spot: Hotspot) -> str:
    show = percent if spot.is_percent else number
    part = "all" if spot.contribution >= 0.95 else _whole(spot.contribution)
    carries = f"carries {part} of the change in the {spot.measure}"
    if spot.baseline is None:
        return f"Worst slice: {spot.slice} is new, with {percent(spot.share)} of the rows, and {carries}."
    if spot.mix >= 0.5:
        moved = f"went from {percent(spot.baseline_share)} to {percent(spot.share)} of the rows"
        return f"Worst slice: {spot.slice} {moved}. It {carries}, mostly as a shift in the mix of traffic."
    moved = f"there {show(spot.baseline)} to {show(spot.value)}"
    return f"Worst slice: {spot.slice}, with {percent(spot.share)} of the rows, {carries} ({moved})."


def _estimate(model: ModelExplanation) -> Iterator[str]:
    for one in model.estimates[:1]:
        before = "" if one.baseline is None else f", against {number(one.baseline)} in the baseline"
        yield (
            f"Estimated without labels, the newest window's {one.metric} is about {number(one.value)} "
            f"(90% interval {number(one.low)} to {number(one.high)}){before}."
        )


def _whole(share: float) -> str:
    return f"{share:.0%}"
