"""The policies that users write: a metric set against their own levels."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from monitor_core.config.fields import Severity
from monitor_core.config.monitor import Monitor
from monitor_core.config.policies import Policy
from monitor_core.errors import listing, suggest
from monitor_core.metrics.measuring import REDACTED, Measured
from monitor_core.metrics.metric import Metric
from monitor_core.policy.phrases import movement, number, percent, too_few
from monitor_core.policy.verdict import Anchor, Subject, Verdict
from monitor_core.summary.columns import ColumnSummary
from monitor_core.summary.groups import Summary

WAITING = "waiting for labels"
# These grow with the number of rows, so a baseline of many windows is first brought to the size of one.
COUNTS = frozenset({"row_count", "count", "null_count", "infinite_count", "tp", "fp", "tn", "fn"})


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

    def verdicts(self) -> Iterator[Verdict]:
        groups = self.measured.summary.groups
        for summary in groups:
            if self.policy.watches(summary.group):
                yield from (replace(one, consecutive=self.policy.consecutive) for one in self._of_group(summary))
        for model in sorted(set(self.policy.models) - {summary.group.model for summary in groups}):
            yield Verdict(Subject(self.policy.name, model), self.metric.name, skipped="there is no such model")

    def _of_group(self, summary: Summary) -> list[Verdict]:
        if not self.metric.by_column:
            return [self._single(summary, None)]
        names = self.policy.columns or [
            column.name for column in summary.columns.values() if column.role == "feature" and not self._unfit(column)
        ]
        broken = {name: verdict for name in names if (verdict := self._unmeasured(summary, name))}
        each = [self._single(summary, summary.columns[name]) for name in names if name not in broken]
        if not names:
            return [self._skip(summary, None, f"no feature suits {self.metric.name}")]
        return [*broken.values(), *([self._aggregate(summary, each)] if self.policy.aggregate else each)]

    def _unfit(self, column: ColumnSummary) -> str | None:
        if column.kind not in self.metric.kinds:
            return f"the column is {column.kind}"
        return column.problem or (REDACTED if column.redacted and self.metric.reveals_values else None)

    def _unmeasured(self, summary: Summary, name: str) -> Verdict | None:
        """A breach for a named column that cannot be judged, since silence would read as good news."""
        column = summary.columns.get(name)
        reason = self._unfit(column) if column else f"it is not measured. {suggest(name, summary.columns)}"
        if not reason:
            return None
        if not summary.current.rows:
            return self._skip(summary, name, "the window has no rows")
        severity: Severity = "warning" if self.policy.warning is not None or not self.policy.levels else "critical"
        return Verdict(self._subject(summary, name), self.metric.name, severity, change=f"cannot be judged: {reason}")

    def _single(self, summary: Summary, column: ColumnSummary | None) -> Verdict:
        name = column.name if column else None
        found = self.measured.find(summary.group, self.metric.name, name)
        if reason := self._too_early(summary, column):
            return self._skip(summary, name, reason)
        if found is None or found.value is None:
            return self._skip(summary, name, (found and found.reason) or "it is not measured")
        baseline = found.baseline
        if baseline is not None and self.metric.name in COUNTS:
            windows = self._baseline_windows(summary)
            baseline = baseline / windows if windows else None
        score = self._score(found.value, baseline)
        if score is None:
            return self._skip(summary, name, "the baseline has no value to compare with")
        change = movement(self.metric.name, baseline, found.value, is_percent=self.metric.is_percent)
        return self._graded(self._subject(summary, name), score, self.bad_side, change)

    def _too_early(self, summary: Summary, column: ColumnSummary | None) -> str | None:
        policy, current = self.policy, summary.current
        of_model = self.metric.family == "performance"
        needs_labels = of_model or "label" in self.metric.inputs or (column is not None and column.role == "label")
        if needs_labels and not self.measured.summary.final:
            return WAITING
        if self.metric.name == "row_count" and "min_rows" not in policy.model_fields_set:
            return None
        if of_model and self.monitor.label_column:
            return too_few(current.rows, policy.min_rows) or too_few(current.labelled, policy.min_rows, "labelled rows")
        return too_few(current.rows, policy.min_rows)

    def _baseline_windows(self, summary: Summary) -> float:
        """How many windows like this one the baseline amounts to; 0 if that cannot be told."""
        window = self.measured.summary.window
        if self.monitor.is_snapshot:
            return 1.0
        periods = summary.periods or self.monitor.periods(self.policy.baseline or self.monitor.main_baseline, window)
        if not periods:
            return 0.0 if self.metric.name == "row_count" else summary.baseline.rows / summary.current.rows
        first = next((at for at, outcomes in enumerate(summary.history) if outcomes.rows), 0)
        return sum((period.end - period.start) / (window.end - window.start) for period in periods[first:])

    def _score(self, value: float, baseline: float | None) -> float | None:
        """The number that the levels speak of. Any worsening from a baseline of 0 is infinite."""
        if self.policy.compare == "value":
            return value
        if baseline is None:
            return None
        worse = self.sign * (value - baseline) if self.sign else abs(value - baseline)
        if self.policy.compare == "absolute" or not worse:
            return worse + 0.0
        return worse / abs(baseline) if baseline else math.copysign(math.inf, worse)

    def _graded(self, subject: Subject, score: float, side: int, change: str) -> Verdict:
        levels: dict[Severity, float | None] = {"critical": self.policy.critical, "warning": self.policy.warning}
        for severity, level in levels.items():
            if level is not None and reaches(score, level, side):
                return Verdict(subject, self.metric.name, severity, score, level, change)
        return Verdict(subject, self.metric.name, None, score, next(iter(self.policy.levels), None), change)

    def _aggregate(self, summary: Summary, each: list[Verdict]) -> Verdict:
        policy, subject = self.policy, self._subject(summary, None)
        scores = {one.subject.column or "": one.value for one in each if one.value is not None}
        weights = {name: policy.weights.get(name, 1.0) for name in scores}
        if not (total := sum(weights.values())):
            return self._skip(summary, None, next((one.skipped for one in each if one.skipped), "no column counts"))
        if policy.column_threshold is not None:
            over = [name for name, score in scores.items() if reaches(score, policy.column_threshold, self.bad_side)]
            share = sum(weights[name] for name in over) / total
            change = f"{self.metric.name} reaches {number(policy.column_threshold)} in {percent(share)} of the columns"
            return self._graded(subject, share, 1, f"{change}: {listing(over, most=5)}" if over else change)
        mean = sum(weights[name] * score for name, score in scores.items() if weights[name]) / total
        worst = max(scores, key=lambda name: self.bad_side * scores[name])
        change = f"mean {self.metric.name} {number(mean)}, worst in {worst} ({number(scores[worst])})"
        return self._graded(subject, mean, self.bad_side, change)

    def _subject(self, summary: Summary, column: str | None) -> Subject:
        return Subject(self.policy.name, *summary.group, column)

    def _skip(self, summary: Summary, column: str | None, reason: str) -> Verdict:
        return Verdict(self._subject(summary, column), self.metric.name, skipped=reason)
