"""One request, from its first query to its reading."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from functools import partial

import pyarrow as pa

from monitor_core.engines.base import Reading, Request
from monitor_core.engines.groups import repeated_ids_note
from monitor_core.engines.labels import labels_are_in, only_positives, repeated_labels_note
from monitor_core.engines.local.values import numbers
from monitor_core.engines.pushdown.categorical import summarize_categorical
from monitor_core.engines.pushdown.census import Census, class_log_loss, confusion
from monitor_core.engines.pushdown.grouping import Grouping
from monitor_core.engines.pushdown.numeric import summarize_numeric
from monitor_core.engines.pushdown.outputs import Outputs
from monitor_core.engines.pushdown.plan import Measured, Part, Plan
from monitor_core.engines.pushdown.residuals import summarize_errors
from monitor_core.engines.pushdown.scope import BASELINE, CURRENT, TABLE, Column, Fetch, Scan, Scope, among, rows_of
from monitor_core.engines.pushdown.scores import summarize_scores
from monitor_core.engines.pushdown.values import dialect_of, number, respelled, text, unreadable
from monitor_core.engines.texts import flag_text, text_in_output
from monitor_core.privacy.concealment import stored_part
from monitor_core.summary.columns import Kind, Role
from monitor_core.summary.groups import Group, Summary, WindowSummary
from monitor_core.summary.outcomes import Outcomes
from monitor_core.summary.references import KeptGroup
from monitor_core.warehouse.features import Feature
from monitor_core.warehouse.log import Field, Log

_UNREADABLE = """
SELECT g, col, side, COUNT(*) AS n, MIN(v) AS example FROM __rows__ AS r WHERE v IS NOT NULL GROUP BY g, col, side"""


_REPEATED = """
SELECT COUNT(*) AS ids, CAST(SUM(n) AS BIGINT) AS total
FROM (SELECT COUNT(*) AS n FROM __rows__ AS r WHERE __counted__ GROUP BY {keys} HAVING COUNT(*) > 1) AS r"""


class Comparison:
    """Made by the two queries that find the groups and count their rows. `measure` sends the rest."""

    def __init__(self, log: Log, request: Request, now: datetime, fetch: Fetch) -> None:
        self._log, self._monitor = log, log.monitor
        self.scope = scope = Scope(log, request, fetch)
        self.outputs = outputs = Outputs(log.monitor, scope.logs, now)
        grouping = Grouping(scope, [outputs.labels, outputs.predictions])
        outputs.settle_classes()
        scope.groups = grouping.sql
        self._census = census = Census(scope, outputs)
        self._models = [at * len(grouping.segments) for at in range(len(grouping.models))]

        tallies = {period: census.tally(self._models, scope.buckets.of(period)) for period in scope.periods}
        ready = {period: labels_are_in(log.monitor, period, tally, now) for period, tally in tallies.items()}
        waiting = frozenset(one for period in request.periods if not ready[period] for one in scope.buckets.of(period))
        current, baseline = census.rows(scope.sides[CURRENT]), census.rows(scope.sides[BASELINE])
        parts = [self._part(group, number, waiting) for group, number in grouping.groups(current, baseline).items()]
        scope.with_history = [part.number for part in parts if part.periods]
        self.plan = Plan(log.monitor, scope, parts, max([0, *current.values(), *baseline.values()]), waiting)

        groups = [part.summary for part in parts]
        summary = WindowSummary(request.window, groups, ready[request.window], notes=grouping.notes)
        self.reading = Reading(summary, tallies, {part.summary.group: part.keeping for part in parts if part.keep})
        problem = self._label_notes(summary.notes)
        for part in parts:
            part.summary.current.problem = problem
            if not (part.stored or self._monitor.labels.missing_means):
                part.summary.baseline.problem = problem

    def measure(self, features: Sequence[Feature]) -> None:
        plan, outputs = self.plan, self.outputs
        self._note_repeated_ids()
        columns = [*map(self._feature, features), *self._outputs()]
        numeric = [column for kind, column in columns if kind == "numeric"]
        summarize_numeric(plan, numeric)
        self._flag_text([column for column in numeric if column.holds("text")])
        summarize_categorical(plan, [column for kind, column in columns if kind == "categorical"])
        if self._log.label and outputs.is_regression:
            summarize_errors(plan, outputs)
        elif self._log.label:
            summarize_scores(plan, outputs)

    def _note_repeated_ids(self) -> None:
        log, scope = self._log, self.scope
        if not log.ids:
            return
        keys = [*(text(log, one) for one in log.ids), text(log, log.model)]
        names = [f"c{at}" for at in range(1, len(keys) + 1)]
        counted = " AND ".join([among("c0", scope.sides[CURRENT]), *(f"{name} IS NOT NULL" for name in names[:-1])])
        rows = log.select([scope.bucket_of(log), *keys], [scope.request.window], labels=False)
        query = dialect_of(log).sql(_REPEATED.format(keys=", ".join(names)), rows=f"({rows})", counted=counted)
        for ids, total in rows_of(scope.fetch(log.warehouse, query)):
            self.reading.summary.notes += [repeated_ids_note(ids, total - ids)] if ids else []

    def _part(self, group: Group, number: int, waiting: frozenset[int]) -> Part:
        request, sides = self.scope.request, self.scope.sides
        stored = None if request.kept is None else stored_part(request.kept, group)
        summary = Summary(group, self._outcomes(number, sides[CURRENT], frozenset()), Outcomes(0))
        part = Part(number, summary, stored, request.keep, KeptGroup(summary.current))
        if stored:
            summary.baseline, summary.history, summary.periods = stored.outcomes, stored.history, stored.periods
        else:
            summary.baseline = self._outcomes(number, sides[BASELINE], waiting)
            summary.periods = list(request.periods) if self._monitor.needs_history(group) else []
            for side in part.periods:
                outcomes = self._outcomes(number, sides[side], waiting)
                is_ready = waiting.isdisjoint(sides[side]) or not outcomes.rows
                summary.history.append(outcomes if is_ready else Outcomes(outcomes.rows))
        if request.keep == "baseline":
            part.keeping = KeptGroup(summary.baseline, summary.history, summary.periods)
        if (version := self._log.version) and not group.segment:
            counts: Counter[str] = Counter()
            for cell in self._census.cells([number], sides[CURRENT]):
                if cell.version is not None:
                    counts[respelled(cell.version) if version.values == "number" else cell.version] += cell.rows
            summary.versions = dict(sorted(counts.items()))
        return part

    def _outcomes(self, group: int, buckets: Sequence[int], waiting: frozenset[int]) -> Outcomes:
        monitor, cells = self._monitor, list(self._census.cells([group], buckets))
        ready = [cell for cell in cells if cell.bucket not in waiting]
        rows, labelled = sum(cell.rows for cell in cells), sum(cell.labelled for cell in ready)
        result = Outcomes(rows, labelled, monitor.positive, monitor.task == "multiclass", confusion(ready))
        result.class_log_loss = class_log_loss(ready)
        return result

    def _label_notes(self, notes: list[str]) -> str | None:
        monitor, sides = self._monitor, self.scope.sides
        cells = list(self._census.cells(self._models, sides[CURRENT]))
        if repeated := sum(cell.repeated for cell in cells):
            notes.append(repeated_labels_note(repeated, sum(cell.conflicting for cell in cells)))
        # With missing_means, the baseline's negatives are filled in and say nothing of a window that still waits.
        if not monitor.labels.missing_means and not self.scope.request.table:
            cells += self._census.cells(self._models, sides[BASELINE])
        classes = {cell.label for cell in cells if cell.label is not None}
        labelled, rows = sum(cell.labelled for cell in cells), sum(cell.rows for cell in cells)
        if problem := only_positives(monitor, classes, labelled, rows):
            notes.append(f"Performance is not measured: {problem}.")
        return problem

    def _feature(self, feature: Feature) -> tuple[Kind, Measured]:
        fields = {log: field for log in self.scope.logs if (field := log.table.feature(feature.name))}
        as_kind = number if feature.kind == "numeric" else text
        return feature.kind, self._column(feature.name, "feature", _of(as_kind, fields), fields)

    def _outputs(self) -> Iterator[tuple[Kind, Measured]]:
        outputs, logs = self.outputs, self.scope.logs
        kind: Kind = "numeric" if outputs.is_regression else "categorical"
        for name, role in self._monitor.output_roles.items():
            if role == "score":
                scores = {log: one for log in logs for one in log.scores.values() if one.name == name}
                yield "numeric", self._column(name, role, _of(number, scores), scores)
            elif role == "label":
                yield kind, self._column(name, role, outputs.label, {log: log.label for log in logs if log.label})
            else:
                sources = {log: log.prediction or next(iter(log.scores.values()), None) for log in logs}
                yield (
                    kind,
                    self._column(name, role, outputs.prediction, {log: one for log, one in sources.items() if one}),
                )

    def _column(self, name: str, role: Role, sql: Callable[[Log], str], fields: dict[Log, Field]) -> Measured:
        lacking = {TABLE} if len(fields) < len(self.scope.logs) else set()
        skipped = frozenset(lacking | (self.plan.waiting if role == "label" else set()))
        return Measured(name, role, Column(sql, role == "label", skipped), fields)

    def _flag_text(self, columns: Sequence[Measured]) -> None:
        """Look for text that is no number in the columns that should hold numbers."""
        for batch in self.scope.batches(columns):
            texts = [Column(_of(unreadable, one.fields), one.role == "label") for one in batch]
            query = partial(_unreadable, texts)
            found = {(group, at, side): rest for group, at, side, *rest in self.scope.ask(query)}
            for at, column in enumerate(batch):
                if not (examples := [example for key, (_, example) in found.items() if key[1] == at]):
                    continue
                shape = numbers(pa.chunked_array([[min(examples)]])).shape
                if column.role != "feature":
                    raise text_in_output(column.name, shape)
                for part in self.plan.parts:
                    current, baseline = (found.get((part.number, at, side), [0])[0] for side in (CURRENT, BASELINE))
                    flag_text(self.reading, part.summary, column.name, shape, current, baseline)


def _of(convert: Callable[[Log, Field | None], str], fields: dict[Log, Field]) -> Callable[[Log], str]:
    return lambda log: convert(log, fields.get(log))


def _unreadable(texts: Sequence[Column], scan: Scan) -> str:
    return scan.dialect.sql(_UNREADABLE, rows=scan.by_side(scan.long(texts), periods=False))
