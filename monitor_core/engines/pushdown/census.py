"""One query that counts each group's rows by time, label, prediction and version."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import pyarrow as pa

from monitor_core.engines.base import Tally
from monitor_core.engines.checksum import class_weight
from monitor_core.engines.pushdown.outputs import SqlOutputs
from monitor_core.engines.pushdown.scope import Scan, Scope
from monitor_core.engines.pushdown.values import finite, number, respelled, text, unreadable_time
from monitor_core.errors import DataError
from monitor_core.privacy.rules import time_for_error
from monitor_core.sources.log import Log
from monitor_core.summary.classes import class_name
from monitor_core.summary.outcomes import PROBABILITY_FLOOR, Confusion, LabelCounts

_CENSUS = f"""
SELECT g, b, given, predicted, release, COUNT(*) AS n,
  CAST(SUM(labelled) AS BIGINT) AS n_labelled,
  CAST(SUM(row_weight * label_weight) AS BIGINT) AS marks, CAST(SUM(row_weight) AS BIGINT) AS row_marks,
  COUNT(CASE WHEN matched > 1 THEN 1 END) AS repeated,
  COUNT(CASE WHEN matched > 1 AND labelled = 0 THEN 1 END) AS conflicting,
  COUNT(CASE WHEN labelled = 1 AND scored = 1 THEN 1 END) AS n_scored,
  COUNT(CASE WHEN scored = 1 THEN own END) AS n_own,
  SUM(CASE WHEN scored = 1 AND own IS NOT NULL
    THEN -LN(LEAST(GREATEST(own, {PROBABILITY_FLOOR}), {1 - PROBABILITY_FLOOR}e0)) END) AS loss,
  MIN(no_time) AS unread
FROM __rows__ AS r GROUP BY g, b, given, predicted, release"""
_NAMES = (
    "given",
    "predicted",
    "release",
    "labelled",
    "row_weight",
    "label_weight",
    "matched",
    "scored",
    "own",
    "no_time",
)


class Cell(NamedTuple):
    group: int
    bucket: int
    label: str | None
    prediction: str | None
    version: str | None
    rows: int
    labelled: int
    checksum: int
    row_checksum: int
    repeated: int
    conflicting: int
    scored: int
    """Rows with a label and every class's score."""
    own: int
    """Of those, the rows whose label is a class that has a score."""
    loss: float | None
    unreadable_time: str | None


class Census:
    """Without `classes`, it gives only what a tally needs."""

    def __init__(self, scope: Scope, outputs: SqlOutputs, *, classes: bool = True) -> None:
        def select(log: Log) -> list[str]:
            named = not outputs.is_regression
            by_class = classes and log.monitor.kind.scores_each_class and log.scores
            own = [finite(log, one) for one in log.scores.values()]
            return [
                outputs.label(log) if named else text(log, None),
                outputs.prediction(log) if named and (classes or log.prediction) else text(log, None),
                text(log, log.version if classes else None),
                outputs.labelled(log),
                *(
                    log.warehouse.syntax.sql("CAST(__weight__ AS BIGINT)", weight=weight)
                    for weight in (outputs.weight(log), outputs.label_weight(log))
                ),
                log.label_rows.sql if log.label_rows else "0",
                f"CASE WHEN {outputs.has_scores(log)} THEN 1 ELSE 0 END" if by_class else "0",
                outputs.by_label(log, own, "NULL") if by_class else number(log, None),
                unreadable_time(log),
            ]

        def query(scan: Scan) -> str:
            return scan.dialect.sql(_CENSUS, rows=scan.rows(_NAMES, select, labels=True))

        self._source = scope.source
        self._cells: defaultdict[tuple[int, int], list[Cell]] = defaultdict(list)
        for cell in map(Cell._make, scope.ask(query)):
            if cell.unreadable_time and (stamps := scope.source.timestamps):
                # The local reader knows what to advise.
                stamps.read(pa.chunked_array([[cell.unreadable_time]]))
                raise DataError(
                    f"The warehouse cannot read the timestamp {time_for_error(cell.unreadable_time)} in "
                    f"{stamps.name!r}. Convert it in source.query."
                )
            self._cells[cell.group, cell.bucket].append(cell)

    def cells(self, groups: Iterable[int], buckets: Sequence[int]) -> Iterator[Cell]:
        return (cell for group in groups for one in buckets for cell in self._cells.get((group, one), ()))

    def rows(self, buckets: Sequence[int]) -> Counter[int]:
        """By group."""
        groups = {group for group, _ in self._cells}
        return Counter({group: sum(cell.rows for cell in self.cells([group], buckets)) for group in groups})

    def tally(self, groups: Iterable[int], buckets: Sequence[int]) -> Tally:
        return Tally.total(
            (cell.rows, cell.labelled, cell.checksum * labelled, cell.row_checksum * unlabelled)
            for cell in self.cells(groups, buckets)
            for labelled, unlabelled in [self._weights(cell)]
        )

    def _weights(self, cell: Cell) -> tuple[int, int]:
        """With its label and without. Without `classes`, the cell has them as the warehouse spells them."""
        if self._source.monitor.kind.predicts_numbers:
            return 1, 1
        label, prediction = (
            class_name(respelled(value) if field.values == "number" else value) or None if field and value else None
            for field, value in ((self._source.label, cell.label), (self._source.prediction, cell.prediction))
        )
        return class_weight(label, prediction), class_weight(None, prediction) if self._source.prediction else 1


def confusion(cells: Iterable[Cell]) -> Confusion | None:
    counts: Counter[tuple[str, str]] = Counter()
    for cell in cells:
        if cell.label is not None and cell.prediction is not None:
            counts[cell.label, cell.prediction] += cell.rows
    return Confusion.of(counts)


def class_log_loss(cells: Sequence[Cell]) -> tuple[int, float | None]:
    """With the rows that have a label and every score."""
    rows, scored = sum(cell.own for cell in cells), sum(cell.scored for cell in cells)
    return scored, sum(cell.loss or 0.0 for cell in cells) / rows if 0 < rows == scored else None


def label_counts(cells: Sequence[Cell]) -> LabelCounts:
    classes = frozenset(cell.label for cell in cells if cell.label is not None)
    return LabelCounts(sum(cell.rows for cell in cells), sum(cell.labelled for cell in cells), classes)
