"""A model's predictions, scores and labels as arrays, and their outcomes over any spans."""

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from monitor_core.config.monitor import Monitor
from monitor_core.engines.checksum import DAY_SECONDS, class_weight, hashed, hashed_label
from monitor_core.engines.labels import check_classes, filled_before, negative_class
from monitor_core.engines.local import performance
from monitor_core.engines.local.cores import spread
from monitor_core.engines.local.layout import Column, Span
from monitor_core.engines.local.rows import Rows
from monitor_core.engines.local.values import class_codes, numbers
from monitor_core.engines.texts import text_in_output
from monitor_core.summary.outcomes import Outcomes
from monitor_core.warehouse.arrays import Floats, Integers, Mask, look_up, to_numpy
from monitor_core.warehouse.log import Field


class Outputs:
    """Labels and predictions are floats in a regression, and otherwise codes into `classes`, one more for missing."""

    def __init__(self, monitor: Monitor, tables: Sequence[Rows], now: datetime) -> None:
        self._monitor = monitor
        self._now = now
        self.classes: list[str] = []
        convert = _numbers if monitor.task == "regression" else _classes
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
        if monitor.task != "regression":
            self._code_classes(labels, predictions)
        self._fill_labels()
        dtype = np.float64 if monitor.task == "regression" else np.int32
        self._labels, self._predictions = Column(self.label_values, dtype), Column(self.prediction_values, dtype)
        self._scores = {name: Column(values, np.float64) for name, values in self.score_values.items()}

    def labelled(self, labels: NDArray[Any]) -> Mask:
        known: Mask = np.isfinite(labels) if self._monitor.task == "regression" else labels < len(self.classes)
        return known

    def label_counts(self, spans: Sequence[Span]) -> dict[str, int]:
        counts = np.bincount(self._labels.of(spans)).tolist()
        return {name: count for name, count in zip(self.classes, counts, strict=False) if count}

    def marks(self, rows: Rows) -> NDArray[np.uint64]:
        """Each row's term of the checksum."""
        labels, is_regression = self.label_values[rows], self._monitor.task == "regression"
        output = self.prediction_values if is_regression else next(iter(self.score_values.values()), {})
        weights = hashed(output[rows]) + 1 if rows in output else np.ones(rows.count, np.int64)
        if rows.times is not None:
            weights += rows.times // 1_000_000 % DAY_SECONDS
        if is_regression:
            return (weights * (hashed_label(labels) + 1)).view(np.uint64)
        names: list[str | None] = [*self.classes, None]
        predicted = names if rows.log.prediction else [None]
        table = np.array([class_weight(label, one) for label in names for one in predicted], np.int64)
        pairs = labels * len(names) + self.prediction_values[rows] if rows.log.prediction else labels
        marks: NDArray[np.uint64] = (weights * look_up(table, pairs)).view(np.uint64)
        return marks

    def filled(self, rows: Rows) -> Mask:
        """The rows whose wait is over, where no label means `missing_means`."""
        if rows.times is None or rows.log.timestamps is None:
            return np.ones(rows.count, bool)
        return rows.times < rows.log.timestamps.micros(filled_before(self._monitor, self._now))

    def outcomes(self, spans: Sequence[Span], *, curves: bool) -> Outcomes:
        monitor = self._monitor
        labels = self._labels.of(spans)
        labelled = self.labelled(labels)
        rows = sum(span.size for span in spans)
        result = Outcomes(rows, int(np.count_nonzero(labelled)), monitor.positive, monitor.task == "multiclass")
        if not result.labelled:
            return result
        if self._predictions.covers(spans):
            if monitor.task == "regression":
                result.errors = performance.errors(labels, self._predictions.of(spans), curves=curves)
            else:
                result.confusion = performance.confusion(labels, self._predictions.of(spans), self.classes)
        by_class = {name: column.of(spans) for name, column in self._scores.items() if column.covers(spans)}
        for name, values in by_class.items():
            precision = "average_precision" in monitor.measured and name == monitor.positive
            positive = labels == self.classes.index(name)
            if scores := performance.scores(
                values, positive, labelled, curves=curves, precision=precision, sign=monitor.score_sign
            ):
                result.scores[name] = scores
        if result.multiclass and result.scores:
            result.class_log_loss = self._class_log_loss(labels, labelled, by_class)
        return result

    def _class_log_loss(self, labels: Integers, labelled: Mask, by_class: Mapping[str, Floats]) -> float | None:
        usable = labelled & np.logical_and.reduce([np.isfinite(values) for values in by_class.values()])
        own = [values[usable & (labels == self.classes.index(name))] for name, values in by_class.items()]
        rows = sum(map(len, own))
        return sum(map(performance.log_loss, own)) / rows if 0 < rows == np.count_nonzero(usable) else None

    def _code_classes(self, *coded: Mapping[Rows, tuple[Integers, list[str | None]]]) -> None:
        """Put the labels' and the predictions' own codes on one list of classes, and predict from scores if need be."""
        monitor = self._monitor
        given, predicted = ({name for _, names in side.values() for name in names if name} for side in coded)
        given |= {monitor.labels.missing_means} if monitor.labels.missing_means else set()
        check_classes(monitor.task, given, predicted, set(self.score_values), monitor.positive)
        negative = negative_class(str(monitor.positive), given | predicted)
        extra = {negative} if monitor.task == "binary" else set()
        self.classes = sorted(given | predicted | extra | set(self.score_values))
        place = {name: code for code, name in enumerate([*self.classes, None])}
        self.label_values, self.prediction_values = (
            {
                rows: look_up(np.array([place[name] for name in names], np.int32), codes)
                for rows, (codes, names) in side.items()
            }
            for side in coded
        )
        for rows in {rows for values in self.score_values.values() for rows in values} - set(self.prediction_values):
            scores = np.array([values[rows] for values in self.score_values.values()])
            if monitor.task == "binary":
                codes = np.where(monitor.predicts_positive(scores[0]), place[monitor.positive], place[negative])
            else:
                codes = np.array([place[name] for name in self.score_values])[scores.argmax(axis=0)]
            self.prediction_values[rows] = np.where(np.isfinite(scores).all(axis=0), codes, place[None]).astype(
                np.int32
            )

    def _fill_labels(self) -> None:
        if (meaning := self._monitor.labels.missing_means) is None:
            return
        value = float(meaning) if self._monitor.task == "regression" else self.classes.index(meaning)
        for rows, labels in self.label_values.items():
            blank = ~self.labelled(labels) & self.filled(rows)
            if rows.log.label_rows:
                blank &= to_numpy(rows.column(rows.log.label_rows).cast(pa.int64())) == 0
            self.label_values[rows] = np.where(blank, value, labels)


def _classes(rows: Rows, field: Field) -> tuple[Integers, list[str | None]]:
    return class_codes(rows.column(field))


def _numbers(rows: Rows, field: Field) -> Floats:
    values, unreadable, shape = numbers(rows.column(field))
    if unreadable is not None:
        raise text_in_output(field.name, shape)
    return values
