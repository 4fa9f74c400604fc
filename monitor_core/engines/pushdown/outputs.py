"""A model's predictions, scores and labels as SQL."""

import math
from collections.abc import Sequence
from datetime import datetime

from monitor_core.config.monitor import Monitor
from monitor_core.engines import checksum
from monitor_core.engines.base import Request
from monitor_core.engines.labels import filled_before, settle_classes
from monitor_core.engines.pushdown.grouping import Keys
from monitor_core.engines.pushdown.values import bound, finite, moment, number, second_of_day, text
from monitor_core.sources.log import Log
from monitor_core.sources.table import Field
from monitor_core.summary.classes import class_name
from monitor_core.tasks.task import SeenClasses

_PRODUCT = f"__x__ * {checksum.MULTIPLIER!r}e0"
_HASHED = f"""CASE WHEN ABS(__x__) > {1 / checksum.LARGEST!r} AND ABS(__x__) < {checksum.LARGEST:e}
  THEN CAST(FLOOR(({_PRODUCT} - FLOOR({_PRODUCT})) * {checksum.STEPS}) AS BIGINT) ELSE 0 END"""
_INVERTED = (
    f"CASE WHEN ABS(__x__) < 1 AND ABS(__x__) > {1 / checksum.LARGEST!r} THEN {math.e!r}e0 / __x__ ELSE __x__ END"
)


class SqlOutputs:
    """Labels and predictions are floats in a regression, and otherwise the names of their classes."""

    def __init__(self, monitor: Monitor, logs: Sequence[Log], now: datetime) -> None:
        self._monitor = monitor
        self._now = now
        self.is_regression = monitor.kind.predicts_numbers
        classified = () if self.is_regression else logs
        self.labels = Keys({log: [log.label] for log in classified if log.label})
        self.predictions = Keys({log: [log.prediction] for log in classified if log.prediction})
        self.scored = list(logs[0].scores)
        self._negative = ""

    def settle_classes(self, request: Request) -> None:
        """To be called once the keys of the labels and predictions are found."""
        if self.is_regression:
            return
        given, predicted = (
            {class_name(value) for (value,) in keys.counts if value} - {""} for keys in (self.labels, self.predictions)
        )
        _, self._negative = settle_classes(self._monitor, SeenClasses(given, predicted, set(self.scored)), [request])

    def label(self, log: Log) -> str:
        dialect, meaning = log.warehouse.syntax, self._monitor.labels.missing_means
        given = number(log, log.label) if self.is_regression else self._class(log, log.label, self.labels)
        if meaning is None or log.label is None:
            return given
        filler = dialect.double(float(meaning)) if self.is_regression else dialect.text(meaning)
        return f"CASE WHEN {self.filled(log)} THEN {filler} ELSE {given} END"

    def filled(self, log: Log) -> str:
        """Whether the row has no label although its wait is over, so that `missing_means` applies."""
        terms = [f"{self._given(log)} IS NULL"]
        if log.timestamps:
            terms.append(f"{moment(log)} < {bound(log, filled_before(self._monitor, self._now))}")
        if log.label_rows:
            terms.append(f"{log.label_rows.sql} IS NULL")
        return " AND ".join(terms)

    def labelled(self, log: Log) -> str:
        """1 or 0."""
        fills = log.label and self._monitor.labels.missing_means is not None
        return (
            f"CASE WHEN {self._given(log)} IS NOT NULL{f' OR ({self.filled(log)})' if fills else ''} THEN 1 ELSE 0 END"
        )

    def weight(self, log: Log) -> str:
        """Each row's weight in the checksums. For a classifier they also take the weight of its classes."""
        if not log.is_source:
            return "0"
        output = log.prediction if self.is_regression else next(iter(log.scores.values()), None)
        return (
            f"(1 + {log.warehouse.syntax.sql(_HASHED, x=number(log, output)) if output else 0} + {second_of_day(log)})"
        )

    def label_weight(self, log: Log) -> str:
        if not (log.label and self.is_regression):
            return "1" if log.label else "0"
        dialect = log.warehouse.syntax
        return f"(1 + {dialect.sql(_HASHED, x=dialect.sql(_INVERTED, x=self.label(log)))})"

    def prediction(self, log: Log) -> str:
        if self.is_regression:
            return number(log, log.prediction)
        if log.prediction or not log.scores:
            return self._class(log, log.prediction, self.predictions)
        dialect, monitor = log.warehouse.syntax, self._monitor
        scores = {dialect.text(name): number(log, one) for name, one in log.scores.items()}
        if monitor.kind.has_two_classes:
            ((positive, score),) = scores.items()
            threshold, negative = dialect.double(monitor.threshold), dialect.text(self._negative)
            reaches = ">=" if monitor.score_sign > 0 else "<="
            chosen = f"CASE WHEN {score} {reaches} {threshold} THEN {positive} ELSE {negative} END"
        else:
            best = f"GREATEST({', '.join(scores.values())})"
            chosen = f"CASE {best} {' '.join(f'WHEN {score} THEN {name}' for name, score in scores.items())} END"
        return dialect.as_text.format(f"CASE WHEN {self.has_scores(log)} THEN {chosen} END")

    def has_scores(self, log: Log) -> str:
        return " AND ".join(f"{finite(log, one)} IS NOT NULL" for one in log.scores.values()) or "1 = 0"

    def by_label(self, log: Log, choices: Sequence[str], otherwise: str) -> str:
        """The choice for the label's class, among those that are scored; null with no label."""
        dialect, label = log.warehouse.syntax, self.label(log)
        cases = " ".join(
            f"WHEN {dialect.text(name)} THEN {sql}" for name, sql in zip(self.scored, choices, strict=True)
        )
        return f"CASE WHEN {label} IS NOT NULL THEN CASE {label} {cases} ELSE {otherwise} END END"

    def _given(self, log: Log) -> str:
        return finite(log, log.label) if self.is_regression else f"NULLIF(TRIM({text(log, log.label)}), '')"

    def _class(self, log: Log, field: Field | None, keys: Keys) -> str:
        dialect, written = log.warehouse.syntax, text(log, field)
        renamed = {
            spelling: class_name(value)
            for (value,), spellings in keys.spellings.items()
            for (spelling,) in spellings
            if spelling is not None and (class_name(value) != spelling or not spelling)
        }
        cases = [
            f"WHEN {dialect.text(old)} THEN {dialect.text(new) if new else 'NULL'}" for old, new in renamed.items()
        ]
        return f"CASE {written} {' '.join(cases)} ELSE {written} END" if cases and field else written
