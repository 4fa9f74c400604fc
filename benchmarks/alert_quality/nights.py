"""Plays a log night by night through Driftline's own engine, policies and incidents."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from faults import Fault

from monitor_core import pipeline
from monitor_core.alerts.tracking import Tracker
from monitor_core.config.monitor import Monitor
from monitor_core.metrics.measuring import Measured
from monitor_core.observation import Due
from monitor_core.plan import Plan
from monitor_core.policy.judging import judge
from monitor_core.policy.verdict import Verdict
from monitor_core.sources.connecting import Warehouses
from monitor_core.windows import Window

BASELINE_DAYS = 28
# Faults are only tried on nights of about a row an hour or more.
FEWEST_ROWS = 23
PLAIN_PSI = 0.2


class Trial(NamedTuple):
    """One night with a fault in every column that it suits. Columns are judged apart, so each is a trial."""

    measured: Measured
    changed: dict[str, bool]
    """For each of those columns, whether any value is different."""


class Bench:
    """A copy of a monitor's log, watched daily against the 28 days before, with the default policies alone."""

    def __init__(self, given: Monitor, folder: Path, sensitivity: str = "normal") -> None:
        now = datetime.now(UTC)
        everything = Window(datetime(1970, 1, 2, tzinfo=UTC), now)
        with Warehouses(given, None) as warehouses:
            plan = Plan(given, warehouses, None, given.window_as_of(now), now)
            rows = plan.engines.sample(plan.log, [everything], now, None).frame
        self.kinds = {feature.name: feature.kind for feature in plan.features.measured}
        self.rows = rows.astype({name: float if kind == "numeric" else "string" for name, kind in self.kinds.items()})
        self.file = folder / f"{given.name}.played.parquet"
        columns = given.columns.model_dump(exclude_unset=True, exclude={"exclude", "id"})
        for kind in ("numeric", "categorical"):
            columns[kind] = [name for name in self.kinds if self.kinds[name] == kind]
        kept = given.model_dump(include={"name", "task", "timezone", "positive_class", "threshold"})
        self.monitor = Monitor.model_validate(
            kept | {"source": {"path": str(self.file)}, "columns": columns, "sensitivity": sensitivity}
        )
        self.times = self.rows[given.columns.timestamp]
        first, last = self.times.min().date() + timedelta(BASELINE_DAYS), self.times.max().date()
        self.windows = list(self.monitor.calendar.starting_on(first, last))

    def measure(self, rows: pd.DataFrame, windows: Sequence[Window]) -> list[Measured]:
        rows.to_parquet(self.file)
        return observe(self.monitor, windows)

    def sides(self, window: Window) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The baseline's rows and the night's."""
        start = self.monitor.periods(self.monitor.main_baseline, window)[0].start
        spans = ((start, window.start), (window.start, window.end))
        baseline, night = (self.rows[self.times.between(*span, inclusive="left")] for span in spans)
        return baseline, night

    def spoil(self, fault: Fault, window: Window, random: np.random.Generator) -> tuple[pd.DataFrame, dict[str, bool]]:
        """The columns of the night that the fault suits, with the fault, and whether each has changed."""
        baseline, night = self.sides(window)
        kinds = self.kinds | ({self.monitor.label_column: "label"} if self.monitor.label_column else {})
        names = [name for name, kind in kinds.items() if kind in fault.kinds] if len(night) else []
        spoilt = pd.DataFrame({name: fault.apply(night[name], baseline[name], random) for name in names})
        return spoilt, {name: not spoilt[name].equals(night[name]) for name in names}

    def trials(self, fault: Fault, rounds: int) -> Iterator[Trial]:
        """In each round the faulty nights lie so far apart that none is in another's baseline."""
        random, step = np.random.default_rng(0), BASELINE_DAYS + 1
        for offset in range(0, min(step, len(self.windows)), -(-step // rounds)):
            rows, changes = self.rows.copy(), []
            for window in (windows := self.windows[offset::step]):
                spoilt, changed = self.spoil(fault, window, random)
                for name in spoilt:
                    rows.loc[spoilt.index, name] = spoilt[name]
                changes.append(changed)
            yield from map(Trial, self.measure(rows, windows), changes)


def observe(monitor: Monitor, windows: Sequence[Window]) -> list[Measured]:
    with Warehouses(monitor, None) as warehouses:
        plan = Plan(monitor, warehouses, None, windows[-1], datetime.now(UTC))
        return [one.measured for one in pipeline.observe(plan, list(map(Due, windows)))]


def breaches_by_night(monitor: Monitor, nights: Sequence[Measured]) -> Iterator[list[Verdict]]:
    """With incidents, so that a lasting fault counts on every night that it lasts."""
    tracker = Tracker(monitor)
    for night in nights:
        verdicts = judge(monitor, night, second={}, anchors=tracker.anchors)
        tracker.advance(night.summary.window, verdicts, as_of=night.summary.window.end)
        yield [verdict for verdict in verdicts if verdict.severity]


def caught(monitor: Monitor, trial: Trial) -> Iterator[tuple[str, bool]]:
    """For each model and spoilt column, whether a breach names it. For the label, the performance policy must."""
    verdicts = judge(monitor, trial.measured, second={}, anchors={})
    named = {
        (one.subject.model, monitor.label_column if one.subject.policy == "performance" else one.subject.column)
        for one in verdicts
        if one.severity
    }
    for summary in trial.measured.summary.groups:
        if summary.current.rows >= FEWEST_ROWS:
            yield from ((name, (summary.group.model, name) in named) for name in trial.changed)


def plain_rule(night: Measured, features: Sequence[str]) -> set[str]:
    """The features whose PSI reaches 0.2."""
    scores = (one for one in night.measurements if one.metric == "psi" and one.column in features)
    return {one.column or "" for one in scores if (one.value or 0) >= PLAIN_PSI}
