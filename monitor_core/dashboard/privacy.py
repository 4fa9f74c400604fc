"""What may leave the store. It holds rare values, and older runs may hold those of a column redacted since."""

import json
from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cached_property

import sqlalchemy as sa

from monitor_core.dashboard.records import Json, Record
from monitor_core.metrics.curves import OTHER
from monitor_core.metrics.measuring import REDACTED
from monitor_core.metrics.registry import BUILT_IN
from monitor_core.store.schema.runs import measurements, runs
from monitor_core.summary.columns import QUOTABLE_COUNT, ColumnSummary
from monitor_core.summary.explanations import Explanation, Hotspot
from monitor_core.summary.groups import Segment, Summary

RARE = "(rare value)"
SHOWN_VALUES = 30

REVEALING = frozenset(metric.name for metric in BUILT_IN if metric.reveals_values)


@dataclass
class Privacy:
    """The rules for one monitor."""

    record: Record
    _segments: dict[int, list[Segment]] = field(default_factory=dict)

    @cached_property
    def redacted(self) -> set[str]:
        columns = (column for summary in self.record.newest_summaries for column in summary.columns.values())
        return {*self.record.outline["redact"], *(column.name for column in columns if column.redacted)}

    @cached_property
    def once_open(self) -> set[str]:
        """The redacted columns that some stored run did not redact."""
        listed = runs.c.provenance["definition", "columns", "redact"].as_string()
        query = sa.select(listed).where(runs.c.monitor == self.record.name).distinct()
        # As written, `redact` is a list or a single name.
        earlier = [text or "" for text in self.record.connection.scalars(query)]
        lists = [json.loads(text) if text.startswith('["') else [text] for text in earlier]
        return {name for name in self.record.outline["redact"] if not all(name in names for names in lists)}

    def column(self, column: ColumnSummary) -> ColumnSummary:
        return replace(column, redacted=True).withheld() if column.name in self.redacted else column

    def withholds(self, column: str | None, metric: str) -> bool:
        return metric in REVEALING and column is not None and column in self.redacted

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
        if self.withholds(finding["column"], finding["metric"]):
            finding = finding | {"value": None, "threshold": None}
        return finding | {"change": self.change(finding["column"], finding["change"])}

    def change(self, column: str | None, text: str) -> str:
        """Words on a column's change may have been written before it was redacted."""
        is_unsafe = column in self.record.outline["redact"] and column in self.once_open
        return f"not described, as {REDACTED}" if is_unsafe else text

    def explanation(self, explanation: Explanation, run: int) -> Explanation:
        """Without rare classes, the hotspots of columns that have been redacted since, and sentences on those."""

        def is_safe(spot: Hotspot) -> bool:
            measured = spot.measure if spot.kind == "drift" else ""
            return not any(name in spot.columns or f" {name} " in f" {measured} " for name in self.redacted)

        models = [replace(model, hotspots=list(filter(is_safe, model.hotspots))) for model in explanation.models]
        sentences = explanation.sentences if models == explanation.models else []
        for summary in self.record.summaries(run, ()) if any(model.classes for model in models) else ():
            names = self.class_names(summary)
            for at, model in enumerate(models):
                if model.model == summary.group.model:
                    models[at] = replace(model, classes=[names.get(name, name) for name in model.classes])
        return replace(explanation, models=models, sentences=sentences)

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
        return rows >= QUOTABLE_COUNT and not any(column in self.redacted for column, _ in segment)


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
