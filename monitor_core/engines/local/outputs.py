"""A model's predictions, scores and labels as arrays, and their outcomes over any spans."""

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from monitor_core.arrays import Floats, Integers, Mask, look_up, to_numpy
from monitor_core.config.monitor import Monitor
from monitor_core.engines.base import Request
from monitor_core.engines.checksum import DAY_SECONDS, class_weight, hashed, hashed_label
from monitor_core.engines.labels import filled_before, settle_classes
from monitor_core.engines.local import performance
from monitor_core.engines.local.cores import spread
from monitor_core.engines.local.layout import Column, Span
from monitor_core.engines.local.rows import Rows
from monitor_core.engines.local.values import class_codes, numbers
from monitor_core.engines.texts import text_in_output
from monitor_core.sources.table import Field
from monitor_core.summary.outcomes import LabelCounts, Outcomes
from monitor_core.summary.sketches import score_key
from monitor_core.tasks.task import SeenClasses

Marks = NDArray[np.uint64]


class Outputs:
    """Labels and predictions are floats in a regression, and otherwise codes into `classes`, one more for missing."""

    def __init__(
        self, monitor: Monitor, tables: Sequence[Rows], now: datetime, requests: Sequence[Request] = ()
    ) -> None:
        self._monitor = monitor
        self._now = now
        self.classes: list[str] = []
        convert = _numbers if monitor.kind.predicts_numbers else _classes
        tasks: dict[tuple[Rows, Field], Callable[[], Any]] = {}
        for rows in tables:
            tasks |= {(rows, one): partial(_numbers, rows, one) for one in rows.log.scores.values()}
            tasks |= {(rows, one): partial(convert, rows, one) for one in (rows.log.label, rows.log.prediction) if one}
        done = spread(list(tasks.values()), rows=tables[0].count, memory=monitor.memory_bytes)
        read = dict(zip(tasks, done, strict=True))
        self.score_values: dict[str, dict[Rows, Floats]] = {
            name: {rows: read[rows, rows.log.scores[name]] for rows in tables if rows.log.scores}
            for name in tables[0].log.scores
        }
        labels = {rows: read[rows, rows.log.label] for rows in tables if rows.log.label}
        predictions = {rows: read[rows, rows.log.prediction] for rows in tables if rows.log.prediction}
        self.label_values: dict[Rows, NDArray[Any]] = labels
        self.prediction_values: dict[Rows, NDArray[Any]] = predictions
        if not monitor.kind.predicts_numbers:
            self._code_classes(requests, labels, predictions)
        self._fill_labels()
        dtype = np.float64 if monitor.kind.predicts_numbers else np.int32
        self._labels, self._predictions = Column(self.label_values, dtype), Column(self.prediction_values, dtype)
        self._scores = {name: Column(values, np.float64) for name, values in self.score_values.items()}

    def labelled(self, labels: NDArray[Any]) -> Mask:
        known: Mask = np.isfinite(labels) if self._monitor.kind.predicts_numbers else labels < len(self.classes)
        return known

    def label_counts(self, spans: Sequence[Span]) -> LabelCounts:
        counts = np.bincount(self._labels.of(spans), minlength=len(self.classes))[: len(self.classes)].tolist()
        found = frozenset(name for name, count in zip(self.classes, counts, strict=True) if count)
        return LabelCounts(sum(span.size for span in spans), sum(counts), found)

    def marks(self, rows: Rows) -> tuple[Marks, Marks]:
        """Each row's terms of the two checksums: with its label, and without."""
        is_regression, labels = self._monitor.kind.predicts_numbers, self.label_values.get(rows)
        output = self.prediction_values if is_regression else next(iter(self.score_values.values()), {})
        weights = hashed(output[rows]) + 1 if rows in output else np.ones(rows.count, np.int64)
        if rows.times is not None:
            weights += rows.times // 1_000_000 % DAY_SECONDS
        names: list[str | None] = [*self.classes, None]
        predictions = self.prediction_values[rows] if rows.log.prediction and not is_regression else None
        predicted = [None] if predictions is None else names
        if labels is None:
            marks = np.zeros(rows.count, np.int64)
        elif is_regression:
            marks = weights * (hashed_label(labels) + 1)
        else:
            table = np.array([class_weight(label, one) for label in names for one in predicted], np.int64)
            marks = weights * look_up(table, labels if predictions is None else labels * len(names) + predictions)
        if predictions is not None:
            weights *= look_up(np.array([class_weight(None, one) for one in names], np.int64), predictions)
        return marks.view(np.uint64), weights.view(np.uint64)

    def filled(self, rows: Rows) -> Mask:
        """The rows whose wait is over, where no label means `missing_means`."""
        if rows.times is None or rows.log.timestamps is None:
            return np.ones(rows.count, bool)
        return rows.times < rows.log.timestamps.micros(filled_before(self._monitor, self._now))

    def outcomes(self, spans: Sequence[Span], *, curves: bool, ordered: dict[str, Floats] | None = None) -> Outcomes:
        """The sorted scores or errors are left in `ordered`, under the keys that a sketch gives them."""
        monitor, ordered = self._monitor, {} if ordered is None else ordered
        labels = self._labels.of(spans)
        labelled = self.labelled(labels)
        rows = sum(span.size for span in spans)
        result = Outcomes(rows, int(np.count_nonzero(labelled)), monitor.positive, monitor.kind.scores_each_class)
        if not result.labelled:
            return result
        if self._predictions.covers(spans):
            if monitor.kind.predicts_numbers:
                result.errors = performance.errors(labels, self._predictions.of(spans), curves=curves, ordered=ordered)
            else:
                result.confusion = performance.confusion(labels, self._predictions.of(spans), self.classes)
        by_class = {name: column.of(spans) for name, column in self._scores.items() if column.covers(spans)}
        for name, values in by_class.items():
            precision = "average_precision" in monitor.measured and name == monitor.positive
            sides = performance.scores_by_label(
                values, labels == self.classes.index(name), labelled, monitor.score_sign
            )
            ordered |= {score_key(name, positive=True): sides[0], score_key(name, positive=False): sides[1]}
            if scores := performance.scores(*sides, curves=curves, precision=precision, sign=monitor.score_sign):
                result.scores[name] = scores
        if result.multiclass and result.scores:
            result.class_scored, result.class_log_loss = self._class_log_loss(labels, labelled, by_class)
        return result

    def _class_log_loss(
        self, labels: Integers, labelled: Mask, by_class: Mapping[str, Floats]
    ) -> tuple[int, float | None]:
        usable = labelled & np.logical_and.reduce([np.isfinite(values) for values in by_class.values()])
        own = [values[usable & (labels == self.classes.index(name))] for name, values in by_class.items()]
        rows, scored = sum(map(len, own)), int(np.count_nonzero(usable))
        return scored, sum(map(performance.log_loss, own)) / rows if 0 < rows == scored else None

    def _code_classes(
        self, requests: Sequence[Request], *coded: Mapping[Rows, tuple[Integers, list[str | None]]]
    ) -> None:
        """Put the labels' and the predictions' own codes on one list of classes, and predict from scores if need be."""
        monitor = self._monitor
        given, predicted = ({name for _, names in side.values() for name in names if name} for side in coded)
        classes, negative = settle_classes(monitor, SeenClasses(given, predicted, set(self.score_values)), requests)
        self.classes = sorted(classes)
        place = {name: code for code, name in enumerate([*self.classes, None])}
        self.label_values, self.prediction_values = (
            {
                rows: look_up(np.array([place[name] for name in names], np.int32), codes)
                for rows, (codes, names) in side.items()
            }
            for side in coded
        )
        for rows in {rows for values in self.score_values.values() for rows in values} - set(self.prediction_values):
            scores = {name: values[rows] for name, values in self.score_values.items()}
            self.prediction_values[rows] = predicted_classes(monitor, scores, place, negative).astype(np.int32)

    def _fill_labels(self) -> None:
        if (meaning := self._monitor.labels.missing_means) is None:
            return
        value = float(meaning) if self._monitor.kind.predicts_numbers else self.classes.index(meaning)
        for rows, labels in self.label_values.items():
            blank = ~self.labelled(labels) & self.filled(rows)
            if rows.log.label_rows:
                blank &= to_numpy(rows.column(rows.log.label_rows).cast(pa.int64())) == 0
            self.label_values[rows] = np.where(blank, value, labels)


def predicted_classes(
    monitor: Monitor, scores: Mapping[str, Floats], codes: Mapping[str | None, float], negative: str
) -> NDArray[Any]:
    """The code of the class that each row's scores predict, and that of None where one is missing."""
    table = np.array(list(scores.values()))
    if monitor.kind.has_two_classes:
        chosen = np.where(monitor.predicts_positive(table[0]), codes[monitor.positive], codes[negative])
    else:
        chosen = np.array([codes[name] for name in scores])[table.argmax(axis=0)]
    return np.where(np.isfinite(table).all(axis=0), chosen, codes[None])


def _classes(rows: Rows, field: Field) -> tuple[Integers, list[str | None]]:
    return class_codes(rows.column(field))


def _numbers(rows: Rows, field: Field) -> Floats:
    values, unreadable, shape = numbers(rows.column(field))
    if unreadable is not None:
        raise text_in_output(field.name, shape)
    return values
