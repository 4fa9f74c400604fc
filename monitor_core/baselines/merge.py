"""Lines up the groups of a baseline's periods, and merges their sketches a column at a time."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import replace
from functools import cache, cached_property

import numpy as np

from monitor_core.baselines.context import Context
from monitor_core.baselines.sketch_cache import SketchCache
from monitor_core.engines.base import Tally
from monitor_core.engines.labels import labels_are_in
from monitor_core.hashing import value_hash
from monitor_core.privacy.rules import anonymous, is_anonymous
from monitor_core.summary.groups import Group
from monitor_core.summary.merging import merged_categorical, merged_numeric
from monitor_core.summary.merging_outcomes import merged_outcomes
from monitor_core.summary.numeric import DISTANCE_METRICS
from monitor_core.summary.outcomes import Confusion, Outcomes
from monitor_core.summary.sketches import CategorySketches, OutcomeSketch
from monitor_core.summary.stored import ColumnBaseline, GroupBaseline
from monitor_core.tasks.binary import negative_class
from monitor_core.windows import Window


class Merge:
    """`tallies` has the baseline's periods, oldest first, whose sketches the cache holds."""

    def __init__(self, context: Context, sketches: SketchCache, tallies: Mapping[Window, Tally]) -> None:
        self._monitor, self._sketches, self._periods = context.monitor, sketches, list(tallies)
        self._with_rows = {period for period, tally in tallies.items() if tally.rows}
        self._ready = {one for one in self._with_rows if labels_are_in(self._monitor, one, tallies[one], context.now)}
        # A segment with few rows in a period has a pseudonym there, and its own name in the others.
        alias, names = cache(anonymous), dict[Group, Group]()
        places: dict[Group, list[int | None]] = {}
        self._rows: dict[Group, list[int]] = {}
        for number, period in enumerate(self._periods):
            for at, (group, rows) in enumerate(sketches.groups(period).items()):
                if (key := alias(group)) not in names:
                    places[key], self._rows[key] = [None] * len(tallies), [0] * len(tallies)
                names[key] = group if is_anonymous(names.get(key, group)) else names.get(key, group)
                places[key][number], self._rows[key][number] = at, rows
        self.groups = list(names.values())
        self._lines = [(places[key], self._monitor.needs_history(group)) for key, group in names.items()]

    def baseline(self, only: Set[str] | None) -> dict[Group, GroupBaseline]:
        parts = [self._outcomes(*line, rows) for line, rows in zip(self._lines, self._rows.values(), strict=True)]
        for name in self._sketches.kinds if only is None else only:
            for part, column in zip(parts, self._column(name), strict=True):
                part.columns[name] = column
        return dict(zip(self.groups, parts, strict=True))

    def _column(self, name: str) -> Iterator[ColumnBaseline]:
        monitor, sketches = self._monitor, self._sketches
        counted = self._ready if name == monitor.label_column else self._with_rows
        if sketches.kinds[name] == "numeric":
            numbers = list(map(sketches.numeric(list(counted), name).get, self._periods))
            grid = not DISTANCE_METRICS.isdisjoint(monitor.measured)
            return merged_numeric(numbers, self._lines, monitor.bins_for(name), grid=grid)
        categories = [sketches.categorical(one, name) if one in counted else None for one in self._periods]
        if monitor.output_roles.get(name) == "prediction" and self._negative:
            categories = [one and self._with_one_negative(one, self._negative) for one in categories]
        return merged_categorical(categories, self._lines)

    def _outcomes(self, places: Sequence[int | None], wants_history: bool, rows: Sequence[int]) -> GroupBaseline:
        monitor = self._monitor

        def unlabelled(count: int) -> Outcomes:
            return Outcomes(count, 0, monitor.positive, monitor.kind.scores_each_class)

        found = [
            self._renamed(self._sketches.outcomes(period)[at])
            if at is not None and monitor.label_column and period in self._ready
            else None
            for period, at in zip(self._periods, places, strict=True)
        ]
        part = GroupBaseline(merged_outcomes(list(filter(None, found)), unlabelled(sum(rows)), sign=monitor.score_sign))
        if wants_history:
            part.periods = self._periods
            part.history = [
                one.outcomes.without_curves() if one else unlabelled(count)
                for one, count in zip(found, rows, strict=True)
            ]
        return part

    @cached_property
    def _negative(self) -> str | None:
        """Where the predicted class comes from a score, each period has named the negative one by its own labels."""
        monitor = self._monitor
        if not monitor.kind.has_two_classes or monitor.columns.prediction:
            return None
        sketches = (self._sketches.categorical(one, name) for one in self._with_rows if (name := monitor.label_column))
        classes = {name for one in sketches for name in one.names.values()}
        return negative_class(str(monitor.positive), classes | set(filter(None, [monitor.labels.missing_means])))

    def _with_one_negative(self, column: CategorySketches, negative: str) -> CategorySketches:
        names = {value_hash(name): name for name in (str(self._monitor.positive), negative)}
        positive, other = names
        groups = [one._replace(hashes=np.where(one.hashes == positive, positive, other)) for one in column.groups]
        return CategorySketches(groups, names, order=np.array(sorted(names, key=names.__getitem__), np.int64))

    def _renamed(self, sketch: OutcomeSketch) -> OutcomeSketch:
        confusion, positive, negative = sketch.outcomes.confusion, str(self._monitor.positive), self._negative
        if not (negative and confusion) or {positive, negative}.issuperset(confusion.classes):
            return sketch
        pairs = Counter[tuple[str, str]]()
        for (label, prediction), count in confusion.pairs().items():
            pairs[label, prediction if prediction == positive else negative] += count
        return sketch._replace(outcomes=replace(sketch.outcomes, confusion=Confusion.of(pairs)))
