"""A window's sample and its baseline's, taken apart by model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

import numpy as np
import pyarrow as pa

from monitor_core.arrays import Floats, Integers, Mask, from_numpy, to_numpy
from monitor_core.config.monitor import Monitor
from monitor_core.engines.base import Engine, Request, Tally
from monitor_core.engines.labels import labels_are_in
from monitor_core.engines.local.outputs import predicted_classes
from monitor_core.engines.local.values import categories, class_codes, numbers
from monitor_core.explain.codes import Coded, coded
from monitor_core.explain.sampling import sample_rows
from monitor_core.policy.phrases import too_few
from monitor_core.privacy.rules import Privacy
from monitor_core.sources.log import Log
from monitor_core.sources.table import Field, is_derived
from monitor_core.sources.value_types import plain_type
from monitor_core.summary.groups import Summary, model_name
from monitor_core.tasks.binary import negative_class

FEWEST_ROWS = 20
"""On one side. With fewer, nothing can be said of it."""
GONE = "the baseline's rows are no longer in the warehouse, and the store keeps only their summary"


@dataclass
class ModelRows:
    """One model's sampled rows. Every array has the baseline's first, and then the current ones."""

    monitor: Monitor
    summary: Summary
    sides: tuple[pa.Table, pa.Table]
    periods: Integers
    """For each row of the baseline, its period's number; -1 if that period's labels are not in."""
    is_final: bool
    unread: str | None
    """Why the baseline's rows were not read."""
    privacy: Privacy

    def __post_init__(self) -> None:
        self.baseline = np.arange(self.sides[0].num_rows)
        self.current = np.arange(self.sides[1].num_rows) + len(self.baseline)

    @property
    def no_baseline(self) -> str | None:
        """Why there is nothing to compare with, if so."""
        if len(self.baseline) >= FEWEST_ROWS:
            return None
        return self.unread or f"the baseline has too few rows: {len(self.baseline)} of {FEWEST_ROWS}"

    @cached_property
    def features(self) -> list[Coded]:
        return [
            coded(one.name, one.kind, self._column(one.name), redacted=one.redacted)
            for one in self.summary.columns.values()
            if one.role == "feature" and not one.problem and one.name in self._names[1]
        ]

    @cached_property
    def shared(self) -> list[Coded]:
        """The features that the baseline has too."""
        return [one for one in self.features if one.name in self._names[0]]

    @cached_property
    def slicers(self) -> list[Coded]:
        """The columns whose values may be quoted: features, segments and the version."""
        named = [self.monitor.columns.version, *(name for one in self.monitor.segments for name in one.columns)]
        others = [name for name in dict.fromkeys(named) if name and name not in self.summary.columns]
        extra = [coded(name, "categorical", self._column(name)) for name in others if name in self._names[0]]
        extra = [one for one in extra if all(self.privacy.name(one.name, value) == value for value in one.values)]
        return [*extra, *(one for one in self.shared if not one.redacted)]

    @cached_property
    def scores(self) -> dict[str, Floats]:
        """By class."""
        given = self.monitor.columns.score
        columns = given if isinstance(given, dict) else {str(self.monitor.positive): given} if given else {}
        return {name: self._numbers(column) for name, column in columns.items()}

    @cached_property
    def rising_scores(self) -> dict[str, Floats]:
        """Turned so that high is positive, and a probability stays one."""
        return {name: scores if self.monitor.score_sign > 0 else 1 - scores for name, scores in self.scores.items()}

    @cached_property
    def classes(self) -> list[str]:
        monitor = self.monitor
        seen = {name for sides in self._class_codes for _, names in sides for name in names if name}
        if monitor.kind.has_two_classes:
            return [negative_class(str(monitor.positive), seen), str(monitor.positive)]
        return sorted(seen | set(self.scores))

    @cached_property
    def predictions(self) -> Floats:
        """Numbers, or places in `classes`. NaN where missing, as in `labels`."""
        monitor = self.monitor
        if monitor.columns.prediction or not self.scores:
            return self._outcome(0, monitor.columns.prediction)
        return predicted_classes(monitor, self.scores, self._places, self.classes[0])

    @cached_property
    def labels(self) -> Floats:
        """Only those that can be trusted: before a period's labels are in, they are a biased sample."""
        trusted = [
            (self.periods >= 0) & (self.summary.baseline.problem is None),
            np.full(len(self.current), self.is_final and self.summary.current.problem is None),
        ]
        return np.where(np.concatenate(trusted), self._outcome(1, self.monitor.label_column), np.nan)

    @cached_property
    def outputs(self) -> Floats:
        """What the model gave, with a column for each score, each predicted class, or the predicted number."""
        if self.scores:
            return np.column_stack(list(self.scores.values()))
        if self.monitor.kind.predicts_numbers:
            return self.predictions[:, None]
        return np.where(np.isnan(self.predictions)[:, None], np.nan, self.indicators(self.predictions))

    @property
    def has_output(self) -> Mask:
        is_there: Mask = np.isfinite(self.outputs.sum(axis=1))
        return is_there

    def indicators(self, places: Floats) -> Mask:
        same: Mask = places[:, None] == np.arange(len(self.classes))
        return same

    @cached_property
    def _places(self) -> dict[str | None, float]:
        return {None: np.nan, **{name: code for code, name in enumerate(self.classes)}}

    @cached_property
    def _names(self) -> list[set[str]]:
        return [set(side.column_names) for side in self.sides]

    @cached_property
    def _class_codes(self) -> list[list[tuple[Integers, list[str | None]]]]:
        named = (self.monitor.columns.prediction, self.monitor.label_column)
        return [[class_codes(side) for side in self._column(name)] for name in named]

    def _outcome(self, at: int, name: str | None) -> Floats:
        if self.monitor.kind.predicts_numbers:
            return self._numbers(name)
        return np.concatenate(
            [
                np.array([self._places.get(one, np.nan) for one in names], float)[codes]
                for codes, names in self._class_codes[at]
            ]
        )

    def _numbers(self, name: str | None) -> Floats:
        values = np.concatenate([numbers(side).values for side in self._column(name)])
        return np.where(np.isfinite(values), values, np.nan)

    def _column(self, name: str | None) -> list[pa.ChunkedArray]:
        return [
            side[name] if name in names else pa.chunked_array([pa.nulls(side.num_rows)])
            for side, names in zip(self.sides, self._names, strict=True)
        ]


def nothing_to_explain(groups: Sequence[Summary]) -> str | None:
    return too_few(max(one.current.rows for one in groups), FEWEST_ROWS)


def draw(
    engine: Engine,
    log: Log,
    request: Request,
    groups: Sequence[Summary],
    now: datetime,
    privacy: Privacy,
    *,
    final: bool,
    unread: str | None = None,
) -> Iterator[ModelRows]:
    """Each model that has rows in the window, the busiest first. With `unread`, the baseline is left alone."""
    monitor = log.monitor
    models = [one for one in groups if not one.group.segment and one.current.rows]
    if not models:
        return
    limit = sample_rows(log, len(models))
    current = engine.sample(log, [request.window], now, limit, _fields(log, models[0])).table
    baseline = current.slice(0, 0)
    unread = GONE if request.stored and request.stored.groups else unread
    if not unread and (request.table or request.periods):
        source = request.table or log
        baseline = engine.sample(source, request.periods, now, 2 * limit, _fields(source, models[0])).table
    periods = _periods(baseline, log, request, now)
    owners = [_owners(side, monitor, privacy) for side in (baseline, current)]
    for summary in sorted(models, key=lambda one: -one.current.rows):
        before, during = (
            np.flatnonzero(np.full(side.num_rows, True) if own is None else own == summary.group.model)
            for side, own in zip((baseline, current), owners, strict=True)
        )
        sides = baseline.take(from_numpy(before)), current.take(from_numpy(during))
        yield ModelRows(monitor, summary, sides, periods[before], final, unread, privacy)


def some_of(rows: Integers, most: int) -> Integers:
    """At most so many, in a seeded random order."""
    return np.random.default_rng(0).permutation(rows)[:most]


def _fields(log: Log, summary: Summary) -> list[Field]:
    """The model's own function needs the features as they are stored."""
    find = log.table.find if log.monitor.predict else log.table.feature
    features = (find(one.name) for one in summary.columns.values() if one.role == "feature")
    fields = (one for one in (*features, *log.keys()) if one and not is_derived(one))
    return list({one.name: one for one in fields}.values())


def _owners(table: pa.Table, monitor: Monitor, privacy: Privacy) -> Integers | None:
    """Each row's model. A baseline table with no model column is every model's."""
    if (name := monitor.columns.model) not in table.column_names:
        return None
    (codes,), names = categories([(table[name], plain_type(table[name].type))])
    return np.array([privacy.name(name, model_name(one)) for one in (*names.to_pylist(), None)], object)[codes]


def _periods(baseline: pa.Table, log: Log, request: Request, now: datetime) -> Integers:
    monitor, stamps, spans = log.monitor, log.timestamps, sorted(request.periods)
    if request.table or not (stamps and monitor.label_column and baseline.num_rows):
        return np.zeros(baseline.num_rows, np.intp)
    times = to_numpy(baseline[stamps.name].cast(pa.int64()))
    numbered = np.searchsorted([stamps.micros(span.start) for span in spans], times, "right") - 1
    has_label = to_numpy(baseline[monitor.label_column].is_valid().cast(pa.uint8()))
    rows, labelled = (np.bincount(numbered, weights, len(spans)) for weights in (None, has_label))
    are_in = [labels_are_in(monitor, span, Tally(rows[at], labelled[at]), now) for at, span in enumerate(spans)]
    return np.where(np.array(are_in)[numbered], numbered, -1)
