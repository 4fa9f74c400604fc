"""The policies that users write: a metric set against their own levels."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from monitor_core.config.fields import Severity, folded
from monitor_core.config.monitor import Monitor
from monitor_core.config.policies import Policy
from monitor_core.errors import listing, suggest
from monitor_core.metrics.measuring import REDACTED, Measured, worsening
from monitor_core.metrics.metric import Metric
from monitor_core.policy.calibration import ordinary
from monitor_core.policy.case import Case, Setting
from monitor_core.policy.noise import Strictness
from monitor_core.policy.phrases import WAITING, movement, number, percent, too_few
from monitor_core.policy.presence import NO_ROWS
from monitor_core.policy.shifts import PSI_FLOOR, describe, is_absorbed
from monitor_core.policy.verdict import Anchor, Subject, Verdict
from monitor_core.summary.columns import QUOTABLE_COUNT, ColumnSummary
from monitor_core.summary.groups import Summary, describe_segment

NO_SEGMENT = "no row is in the segment"


def reaches(value: float, level: float, sign: int = 1) -> bool:
    """Rounding must not decide: 0.3 - 0.2 reaches 0.1."""
    return sign * value >= sign * level or math.isclose(value, level, rel_tol=1e-9)


@dataclass
class OwnPolicy:
    """One of the user's policies, applied to one window."""

    monitor: Monitor
    policy: Policy
    measured: Measured
    anchors: Mapping[Subject, Anchor]

    def __post_init__(self) -> None:
        self.metric: Metric = self.monitor.registry[self.policy.metric]
        self.sign = self.policy.sign(self.metric)
        self.bad_side = self.sign if self.policy.compare == "value" else 1
        self.watched = [summary for summary in self.measured.summary.groups if self._watches(summary)]
        by_column = self.metric.by_column
        tests = sum(len(self.policy.columns or one.columns) if by_column else 1 for one in self.watched)
        self.strictness = Strictness.of(self.monitor.sensitivity, tests)

    def verdicts(self) -> Iterator[Verdict]:
        groups, consecutive = self.measured.summary.groups, self.policy.consecutive
        for summary in self.watched:
            each = self._of_group(self.setting(summary))
            yield from each if consecutive == 1 else (replace(one, consecutive=consecutive) for one in each)
        for model in sorted(set(self.policy.models) - {summary.group.model for summary in groups}):
            yield Verdict(Subject(self.policy.name, model), self.metric.name, skipped="there is no such model")
        if unmatched := self.policy.unmatched(summary.group for summary in groups):
            yield Verdict(Subject(self.policy.name), self.metric.name, skipped=f"{NO_SEGMENT} {listing(unmatched)}")

    def _watches(self, summary: Summary) -> bool:
        """A segment of a few rows is left out, since its name would quote a rare value, unless the policy spells it."""
        segment = summary.group.segment
        if segment and summary.current.rows + summary.baseline.rows < QUOTABLE_COUNT:
            is_condition = any(segment == (("name", one.name),) for one in self.monitor.segments if one.name)
            if not is_condition and describe_segment(segment) not in self.policy.segments:
                return False
        return self.policy.watches(summary.group)

    def setting(self, summary: Summary) -> Setting:
        baseline = self.policy.baseline or self.monitor.main_baseline
        return Setting(self.monitor, self.measured.summary.window, summary, baseline, self.strictness)

    def _of_group(self, setting: Setting) -> list[Verdict]:
        summary = setting.summary
        if not self.metric.by_column:
            return [self._single(setting, None)]
        names = self.columns_of(summary)
        broken = {name: verdict for name in names if (verdict := self._unmeasured(summary, name))}
        each = [self._single(setting, summary.columns[name]) for name in names if name not in broken]
        if not names:
            return [self._skip(summary, None, f"no feature suits {self.metric.name}")]
        return [*broken.values(), *([self._aggregate(setting, each)] if self.policy.aggregate else each)]

    def columns_of(self, summary: Summary) -> Sequence[str]:
        features = (column for column in summary.columns.values() if column.role == "feature")
        own = {folded(name): name for name in summary.columns} if self.policy.columns else {}
        named = [name if name in summary.columns else own.get(folded(name), name) for name in self.policy.columns or ()]
        return named or [column.name for column in features if not self.unfit(column)]

    def unfit(self, column: ColumnSummary) -> str | None:
        """Why the metric cannot be had for this column."""
        if column.kind not in self.metric.kinds:
            return f"the column is {column.kind}"
        return column.problem or (REDACTED if column.redacted and self.metric.reveals_values else None)

    def _unmeasured(self, summary: Summary, name: str) -> Verdict | None:
        """A breach for a named column that cannot be judged, since silence would read as good news."""
        column = summary.columns.get(name)
        reason = self.unfit(column) if column else f"it is not measured. {suggest(name, summary.columns)}"
        if not reason:
            return None
        if not summary.current.rows:
            return self._skip(summary, name, NO_ROWS)
        severity: Severity = "warning" if self.policy.warning is not None or not self.policy.levels else "critical"
        return Verdict(self._subject(summary, name), self.metric.name, severity, change=f"cannot be judged: {reason}")

    def _single(self, setting: Setting, column: ColumnSummary | None) -> Verdict:
        summary, name = setting.summary, column.name if column else None
        found = self.measured.find(summary.group, self.metric.name, name)
        if reason := self._too_early(summary, column):
            return self._skip(summary, name, reason)
        if found is None or found.value is None:
            return self._skip(summary, name, (found and found.reason) or "it is not measured")
        baseline = found.baseline
        if baseline is not None and (self.metric.is_count or self.metric.custom):
            baseline = self.measured.scaling(summary).baseline(self.metric, column)
        score = self.score(found.value, baseline)
        if score is None:
            return self._skip(summary, name, "the baseline has no value to compare with")
        subject = self._subject(summary, name)
        case = Case(setting, subject, self.anchors.get(subject))
        change = movement(self.metric.name, baseline, found.value, is_percent=self.metric.is_percent)
        is_drift = column is not None and self.metric.family == "drift"
        verdict = self._graded(subject, score, self.bad_side, change)
        if self.policy.calibrate and (verdict.severity or not self.policy.levels or self.policy.aggregate):
            verdict = self._calibrated(case, column, verdict, found.value, baseline)
        if column and is_drift and (verdict.severity or case.anchor):
            verdict = replace(verdict, change=describe(column, verdict.change))
        if verdict.severity:
            return replace(verdict, anchor=case.anchored(normal=baseline, onset=found.value))
        if case.anchor and not verdict.skipped:
            absorbed = is_absorbed(case, column) if column and is_drift else self._is_absorbed(case, found.value)
            return replace(verdict, absorbed=absorbed)
        return verdict

    def _calibrated(
        self, case: Case, column: ColumnSummary | None, verdict: Verdict, value: float, baseline: float | None
    ) -> Verdict:
        """Keep a breach only if ordinary windows do not have it. Without levels, being unusual is the breach."""
        floor = 0.0 if self.policy.levels else PSI_FLOOR * self.strictness.min_effect
        found = ordinary(case, self.metric, column, value, self.sign, floor)
        if found is None:
            return case.skip(self.metric.name, "the baseline does not show what is ordinary")
        limit = None if found.limit is None else self.score(found.limit, baseline)
        if found.holds:
            return replace(verdict, severity=None, threshold=limit, change=f"{verdict.change}, which is ordinary here")
        if self.policy.aggregate or not self.policy.levels:
            return replace(verdict, severity="warning", threshold=limit)
        return verdict

    def _is_absorbed(self, case: Case, value: float) -> bool:
        """Whether the number would still breach if the baseline had stayed as it was."""
        normal = case.recalled("normal")
        if self.policy.calibrate or normal is None:
            return case.is_still_off(value)
        score = self.score(value, normal)
        return score is not None and any(reaches(score, level, self.bad_side) for level in self.policy.levels)

    def _too_early(self, summary: Summary, column: ColumnSummary | None) -> str | None:
        policy, current = self.policy, summary.current
        of_model = self.metric.family == "performance"
        needs_labels = of_model or "label" in self.metric.inputs or (column is not None and column.role == "label")
        if needs_labels and self.metric.family != "estimate" and not self.measured.summary.final:
            return WAITING
        if self.metric.name == "row_count" and "min_rows" not in policy.model_fields_set:
            return None
        if of_model and self.monitor.label_column:
            return too_few(current.rows, policy.min_rows) or too_few(current.labelled, policy.min_rows, "labelled rows")
        return too_few(current.rows, policy.min_rows)

    def score(self, value: float, baseline: float | None) -> float | None:
        """The number that the levels speak of. Any worsening from a baseline of 0 is infinite."""
        if self.policy.compare == "value":
            return value
        if baseline is None:
            return None
        worse = self.sign * (value - baseline) if self.sign else worsening(self.metric, value, baseline)
        if self.policy.compare == "absolute" or not worse:
            return worse + 0.0
        return worse / abs(baseline) if baseline else math.copysign(math.inf, worse)

    def _graded(self, subject: Subject, score: float, side: int, change: str) -> Verdict:
        levels: dict[Severity, float | None] = {"critical": self.policy.critical, "warning": self.policy.warning}
        for severity, level in levels.items():
            if level is not None and reaches(score, level, side):
                return Verdict(subject, self.metric.name, severity, score, level, change)
        return Verdict(subject, self.metric.name, None, score, next(iter(self.policy.levels), None), change)

    def _aggregate(self, setting: Setting, each: list[Verdict]) -> Verdict:
        summary, subject = setting.summary, self._subject(setting.summary, None)
        case = Case(setting, subject, self.anchors.get(subject))
        verdict, causes = self._combined(summary, each)
        if verdict.severity:
            return replace(verdict, anchor=case.anchored(columns=causes[:20]))
        moved = [summary.columns[name] for name in case.recalled("columns") or () if name in summary.columns]
        return replace(verdict, absorbed=any(is_absorbed(case, column) for column in moved))

    def _combined(self, summary: Summary, each: list[Verdict]) -> tuple[Verdict, list[str]]:
        """One verdict for all the columns, and those that brought it about."""
        policy, subject = self.policy, self._subject(summary, None)
        counted = {one.subject.column for one in each if one.severity or not policy.calibrate}
        scores = {one.subject.column or "": one.value for one in each if one.value is not None}
        given = {folded(name): weight for name, weight in policy.weights.items()}
        weights = {name: given.get(folded(name), 1.0) for name in scores}
        if not (total := sum(weights.values())):
            reason = next((one.skipped for one in each if one.skipped), "no column has any weight")
            return self._skip(summary, None, reason), []
        if (level := policy.column_threshold) is not None:
            over = [name for name, score in scores.items() if name in counted and reaches(score, level, self.bad_side)]
            share = sum(weights[name] for name in over) / total
            change = f"{self.metric.name} reaches {number(level)} in {percent(share)} of the columns"
            return self._graded(subject, share, 1, f"{change}: {listing(over, most=5)}" if over else change), over
        mean = sum(weights[name] * score for name, score in scores.items() if weights[name]) / total
        worst = max(scores, key=lambda name: self.bad_side * scores[name])
        change = f"mean {self.metric.name} {number(mean)}, worst in {worst} ({number(scores[worst])})"
        verdict = self._graded(subject, mean, self.bad_side, change)
        return verdict if any(weights.get(name or "") for name in counted) else replace(verdict, severity=None), [worst]

    def _subject(self, summary: Summary, column: str | None) -> Subject:
        return Subject(self.policy.name, *summary.group, column)

    def _skip(self, summary: Summary, column: str | None, reason: str) -> Verdict:
        return Verdict(self._subject(summary, column), self.metric.name, skipped=reason)
