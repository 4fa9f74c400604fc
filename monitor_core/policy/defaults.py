"""The policies that every monitor has, and which of them looks at what."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace

from monitor_core.config.policies import MIN_ROWS
from monitor_core.policy import nulls, outputs, presence, ranges, shifts, stuck, unseen
from monitor_core.policy.case import Case, Setting, is_during
from monitor_core.policy.noise import LONGEST_SPELL
from monitor_core.policy.performance import lost_performance, watched_metrics
from monitor_core.policy.phrases import WAITING, too_few
from monitor_core.policy.verdict import Anchor, Subject, Verdict
from monitor_core.summary.columns import ColumnSummary

DefaultPolicy = tuple[str, str, Callable[[Case, ColumnSummary], Verdict]]
"""A policy's name, the metric that it speaks of when it cannot judge, and its check."""

_NULLS: DefaultPolicy = ("nulls", "null_rate", nulls.nulls)
FAULTS: dict[str, list[DefaultPolicy]] = {
    "numeric": [_NULLS, ("stuck", "std", stuck.stuck), ("range", "max", ranges.out_of_range)],
    "categorical": [_NULLS, ("stuck", "unique", stuck.stuck), ("unseen", "unseen_share", unseen.unseen)],
}
# Faults that change the values present, and so would set off the checks after them too.
_CAUSES = ("stuck", "range", "unseen")


def default_verdicts(
    setting: Setting, names: Collection[str], anchors: Mapping[Subject, Anchor], *, final: bool
) -> Iterator[Verdict]:
    """What the named defaults say of one model's whole window."""
    summary = setting.summary

    def case(policy: str, column: str | None = None) -> Case:
        subject = Subject(policy, summary.group.model, (), column)
        return Case(setting, subject, anchors.get(subject))

    if "volume" in names:
        yield presence.volume(case("volume"))
    small = too_few(summary.current.rows, MIN_ROWS) or too_few(summary.baseline.rows, MIN_ROWS, "baseline rows")
    for column in summary.columns.values():
        if column.role == "label":
            # Without a wait there is no telling late labels from lost ones.
            if "labels" in names and setting.monitor.labels.wait:
                one, reason = case("labels", column.name), small if final else WAITING
                reason = reason or _no_baseline(column)
                yield one.skip("null_rate", reason) if reason else _labels(one, column)
            continue
        cause: str | None = None
        for policy, metric, check in (*FAULTS[column.kind], *_drifts(setting, column)):
            if policy not in names:
                continue
            one, is_cause = case(policy, column.name), policy in _CAUSES
            # One cause makes one alert, but a fault that already has its own is still followed.
            reason = column.problem or small or _no_baseline(column) or (None if is_cause and one.anchor else cause)
            verdict = one.skip(metric, reason) if reason else check(one, column)
            if is_cause and (verdict.severity or _has_ended(one, verdict)):
                cause = f"the {policy} policy speaks for this column"
            yield _remembered(one, verdict) if is_cause or policy == "nulls" else verdict
    if "performance" in names and (metrics := watched_metrics(setting.monitor.measured)):
        reason = (
            (None if final else WAITING)
            or too_few(summary.current.labelled, MIN_ROWS, "labelled rows")
            or too_few(summary.baseline.labelled, MIN_ROWS, "labelled rows in the baseline")
        )
        one = case("performance")
        yield one.skip(metrics[0].name, reason) if reason else lost_performance(one)


def _labels(case: Case, column: ColumnSummary) -> Verdict:
    if case.setting.monitor.labels.is_given and not (column.current.count or column.baseline.count or case.anchor):
        change = "no prediction matches a row of the labels, here or in the baseline; check labels.join"
        return Verdict(case.subject, "null_rate", "warning", 1.0, 1.0, change)
    return nulls.nulls(case, column)


def _no_baseline(column: ColumnSummary) -> str | None:
    return None if column.baseline.rows else "the baseline does not have this column"


def _remembered(case: Case, verdict: Verdict) -> Verdict:
    """After a fault has ended its anchor stays in force, for as long as the fault fills much of the baseline."""
    if verdict.anchor and verdict.severity:
        return replace(verdict, anchor={key: part for key, part in verdict.anchor.items() if key != "until"})
    if not (case.anchor and _has_ended(case, verdict)):
        return verdict
    anchor, periods = {"until": case.setting.window.start.isoformat()} | case.anchor, case.setting.summary.periods
    faulty = sum(is_during(period, anchor) for period in periods)
    return replace(verdict, anchor=anchor) if faulty > LONGEST_SPELL * len(periods) else verdict


def _has_ended(case: Case, verdict: Verdict) -> bool:
    """Data that has just come back differs from a baseline that took the fault in, which is no drift."""
    return bool(case.anchor) and not verdict.skipped and not verdict.absorbed


def _drifts(setting: Setting, column: ColumnSummary) -> list[DefaultPolicy]:
    if column.role == "feature":
        return [("drift", "psi", shifts.drift)]
    checks: list[DefaultPolicy] = [("predictions", "psi", shifts.drift)]
    if column.kind == "categorical" and setting.monitor.positive:
        checks.append(("positive_rate", "positive_rate", outputs.positive_rate))
    if column.kind == "numeric" and not setting.monitor.kind.scores_each_class:
        checks.append(("tails", "tail_share", outputs.tails))
    return checks
