"""Applies a monitor's privacy rules to what leaves the store, which may date from before a column was hidden."""

from collections import Counter
from dataclasses import dataclass, field, replace

import sqlalchemy as sa

from monitor_core.dashboard.records import Json, Record
from monitor_core.metrics.curves import OTHER
from monitor_core.store.schema.runs import measurements
from monitor_core.summary.columns import QUOTABLE_COUNT, ColumnSummary
from monitor_core.summary.explanations import Explanation
from monitor_core.summary.groups import Group, Segment, Summary

RARE = "(rare value)"
SHOWN_VALUES = 30


@dataclass
class Disclosure:
    """What the rules come to for one monitor's stored runs."""

    record: Record
    _segments: dict[int, list[Segment]] = field(default_factory=dict)

    def segments(self, run: int) -> list[Segment]:
        """The run's segments that have enough rows to be named."""
        if run not in self._segments:
            query = sa.select(*measurements.c["segment", "value", "baseline"]).where(
                measurements.c.run_id == run, measurements.c.metric == "row_count", measurements.c.segment.is_not(None)
            )
            rows: Counter[Segment] = Counter()
            for segment, now, before in self.record.connection.execute(query):
                rows[segment] += int((now or 0) + (before or 0))
            self._segments[run] = [segment for segment, count in rows.items() if self._may_name(segment, count)]
        return self._segments[run]

    def finding(self, finding: Json, run: int | None) -> Json:
        """A breach or an incident, whose numbers come from this run."""
        if (segment := finding["segment"]) and not (run and tuple(segment.items()) in self.segments(run)):
            finding = finding | {"segment": dict.fromkeys(segment, RARE)}
        return self.record.privacy.finding(finding)

    def explanation(self, explanation: Explanation, run: int) -> Explanation:
        """Without rare classes either."""
        explanation = self.record.privacy.explanation(explanation)
        models = list(explanation.models)
        for summary in self.record.summaries(run, ()) if any(model.classes for model in models) else ():
            names = self.class_names(summary)
            for at, model in enumerate(models):
                if model.model == summary.group.model:
                    models[at] = replace(model, classes=[names.get(name, name) for name in model.classes])
        return replace(explanation, models=models)

    def class_names(self, summary: Summary) -> dict[str, str]:
        """Stand-ins for the rare classes that the monitor file does not itself name."""
        labelled: Counter[str] = Counter()
        predicted: Counter[str] = Counter()
        for outcomes in (summary.current, summary.baseline):
            if outcomes.multiclass and (confusion := outcomes.confusion):
                for name, (_, labels, predictions) in zip(confusion.classes, confusion.by_class(), strict=True):
                    labelled[name] += labels
                    predicted[name] += predictions
        named = self.record.outline["named_classes"]
        rare = [
            name for name in labelled if max(labelled[name], predicted[name]) < QUOTABLE_COUNT and name not in named
        ]
        return {name: f"(rare class {number})" for number, name in enumerate(rare, 1)}

    def _may_name(self, segment: Segment, rows: int) -> bool:
        return rows >= QUOTABLE_COUNT and self.record.privacy.group(Group(segment=segment)).segment == segment


def common_values(column: ColumnSummary) -> list[Json]:
    """The commonest values with their counts in both windows, and one row for all the rest.

    A count is None where that window's list of values was cut short before it.
    """
    sides = {"baseline": column.baseline, "current": column.current}
    counts = {side: dict(profile.top) for side, profile in sides.items()}
    totals = Counter(counts["baseline"]) + Counter(counts["current"])

    def share(value: str) -> float:
        return max(counts[side].get(value, 0) / (profile.count or 1) for side, profile in sides.items())

    quotable = [value for value, count in totals.items() if count >= QUOTABLE_COUNT]
    shown = sorted(quotable, key=lambda value: (-share(value), value))[:SHOWN_VALUES]
    unlisted = {side: 0 if len(profile.top) == profile.unique else None for side, profile in sides.items()}
    rows: list[Json] = [
        {"value": value, **{side: counts[side].get(value, unlisted[side]) for side in sides}} for value in shown
    ]
    rest = {side: profile.count - sum(row[side] or 0 for row in rows) for side, profile in sides.items()}
    return [*rows, {"value": OTHER, **rest}] if totals and any(rest.values()) else rows
