"""Puts a request's reading together from what an engine has counted. Both engines fill in the same parts."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from monitor_core.config.monitor import Monitor
from monitor_core.engines.base import Reading, Request, Tally
from monitor_core.engines.labels import labels_are_in, only_positives, repeated_labels_note
from monitor_core.summary.columns import ColumnSummary, Kind, Profile, Role
from monitor_core.summary.groups import Group, Summary, WindowSummary
from monitor_core.summary.outcomes import LabelCounts, Outcomes
from monitor_core.summary.quantiles import Quantiles
from monitor_core.summary.sketches import (
    OUTCOME_PRECISION,
    CategorySketch,
    CategorySketches,
    NumericSketch,
    NumericSketches,
    OutcomeSketch,
    PeriodSketch,
    precision_for,
)
from monitor_core.summary.stored import ColumnBaseline, GroupBaseline
from monitor_core.windows import Window


@dataclass(slots=True)
class Part:
    """One group of a request."""

    request: Request
    summary: Summary
    stored: GroupBaseline | None
    """Its baseline, if that does not come from rows."""
    to_store: GroupBaseline

    @property
    def periods(self) -> Sequence[Window]:
        """Those of the baseline's periods that the engine must count one by one."""
        return () if self.stored else self.summary.periods

    def stored_column(self, name: str) -> ColumnBaseline | None:
        return self.stored.columns.get(name, ColumnBaseline(Profile(0, 0))) if self.stored else None

    def add_column(
        self,
        name: str,
        kind: Kind,
        role: Role,
        current: Profile,
        baseline: ColumnBaseline,
        own: Callable[[], ColumnBaseline],
    ) -> ColumnSummary:
        """`own` makes a baseline of the current side."""
        summary = ColumnSummary(name, kind, role, current, baseline.profile, baseline.bins, baseline.history)
        summary.redacted, summary.approximate = baseline.redacted, set(baseline.approximate)
        self.summary.columns[name] = summary
        if self.request.to_store:
            self.to_store.columns[name] = baseline if self.request.to_store == "baseline" else own()
        return summary

    def set_outcomes(self, current: Outcomes, of_baseline: Callable[[], tuple[Outcomes, list[Outcomes]]]) -> None:
        """`of_baseline` gives the whole baseline's, and each period's."""
        summary, to_store = self.summary, self.to_store
        summary.current = current
        summary.baseline, summary.history = (
            (self.stored.outcomes, self.stored.history) if self.stored else of_baseline()
        )
        to_store.outcomes = current
        if self.request.to_store == "baseline":
            to_store.outcomes, to_store.history, to_store.periods = summary.baseline, summary.history, summary.periods


class Assembly:
    """`groups` has each group's rows in the window, and `tallies` covers all that the request reads."""

    def __init__(
        self,
        monitor: Monitor,
        request: Request,
        groups: Mapping[Group, int],
        tallies: Mapping[Window, Tally],
        now: datetime,
        engine: str,
    ) -> None:
        self._monitor, self.request = monitor, request
        self.is_ready = {period: labels_are_in(monitor, period, tallies[period], now) for period in request.read}
        """Whether each period's labels are in. Only those count towards the baseline's performance."""
        self.parts = [self._part(group, rows) for group, rows in groups.items()]
        self.reading = Reading(
            WindowSummary(request.window, [part.summary for part in self.parts], self.is_ready[request.window]),
            {period: tallies[period] for period in request.read},
            engine,
            {part.summary.group: part.to_store for part in self.parts if request.to_store},
            PeriodSketch(list(groups), list(groups.values())) if request.sketch else None,
        )

    def note_labels(self, current: LabelCounts, baseline: LabelCounts, *, repeated: int, conflicting: int) -> None:
        """To be called once the outcomes are set. `baseline` counts the periods of the source that were read."""
        monitor, notes = self._monitor, self.reading.summary.label_notes
        if repeated:
            notes.append(repeated_labels_note(repeated, conflicting))
        baseline = self.request.stored.labels if self.request.stored else baseline
        # With missing_means, the baseline's negatives are filled in and say nothing of a window that still waits.
        fills = bool(monitor.labels.missing_means)
        if problem := only_positives(monitor, current if fills else current + baseline):
            notes.append(f"Performance is not measured: {problem}.")
            for part in self.parts:
                part.summary.current.problem = problem
                if not fills and (baseline.rows or not part.stored):
                    part.summary.baseline.problem = problem

    def sketch_numbers(self, name: str, groups: Sequence[NumericSketch]) -> None:
        """This and the next two take an entry for each part."""
        if sketch := self.reading.sketch:
            precision = precision_for(self._monitor.bins_for(name))
            sketch.columns[name] = NumericSketches(
                [one._replace(ordered=one.ordered.thinned(precision)) for one in groups]
            )

    def sketch_categories(self, name: str, groups: Sequence[CategorySketch], names: dict[int, str]) -> None:
        if sketch := self.reading.sketch:
            sketch.columns[name] = CategorySketches([one.bounded() for one in groups], names)

    def sketch_outcomes(self, distributions: Sequence[Mapping[str, Quantiles]]) -> None:
        if sketch := self.reading.sketch:
            sketch.outcomes = [
                OutcomeSketch(
                    part.summary.current, {key: one.thinned(OUTCOME_PRECISION) for key, one in own.items() if one.count}
                )
                for part, own in zip(self.parts, distributions, strict=True)
            ]

    def _part(self, group: Group, rows: int) -> Part:
        request, summary = self.request, Summary(group, Outcomes(rows), Outcomes(0))
        if stored := request.stored.of(group) if request.stored else None:
            summary.periods = stored.periods
        elif self._monitor.needs_history(group):
            summary.periods = list(request.periods)
        return Part(request, summary, stored, GroupBaseline())
