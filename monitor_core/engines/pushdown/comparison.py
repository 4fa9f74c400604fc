"""One request, from its first query to its reading."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence, Set
from datetime import datetime
from functools import partial

import pyarrow as pa

from monitor_core.engines.assembly import Assembly, Part
from monitor_core.engines.base import Request
from monitor_core.engines.groups import repeated_ids_note
from monitor_core.engines.local.values import numbers
from monitor_core.engines.pushdown.categorical import summarize_categorical
from monitor_core.engines.pushdown.census import Census, class_log_loss, confusion, label_counts
from monitor_core.engines.pushdown.grouping import SqlGrouping
from monitor_core.engines.pushdown.numeric import summarize_numeric
from monitor_core.engines.pushdown.outputs import SqlOutputs
from monitor_core.engines.pushdown.parts import Job, Target, period_sides
from monitor_core.engines.pushdown.residuals import summarize_errors
from monitor_core.engines.pushdown.scope import BASELINE, CURRENT, TABLE, Fetch, Scan, Scope, SqlColumn, among, rows_of
from monitor_core.engines.pushdown.scores import summarize_scores
from monitor_core.engines.pushdown.values import number, respelled, text, unreadable
from monitor_core.engines.texts import flag_text, text_in_output
from monitor_core.sources.features import Feature
from monitor_core.sources.log import Log
from monitor_core.sources.table import Field
from monitor_core.summary.columns import Kind, Role
from monitor_core.summary.outcomes import Outcomes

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
        self.outputs = outputs = SqlOutputs(log.monitor, scope.logs, now)
        grouping = SqlGrouping(scope, [outputs.labels, outputs.predictions])
        outputs.settle_classes(request)
        scope.groups = grouping.sql
        self._census = census = Census(scope, outputs)
        self._models = [at * len(grouping.segments) for at in range(len(grouping.models))]

        tallies = {period: census.tally(self._models, scope.buckets.of(period)) for period in scope.periods}
        current, baseline = census.rows(scope.sides[CURRENT]), census.rows(scope.sides[BASELINE])
        numbers = grouping.groups(current, baseline)
        sizes = {group: current[number] for group, number in numbers.items()}
        assembly = Assembly(log.monitor, request, sizes, tallies, now, "pushdown")
        self.reading = assembly.reading
        self.reading.summary.notes += grouping.notes
        parts = dict(zip(numbers.values(), assembly.parts, strict=True))
        scope.with_history = [number for number, part in parts.items() if part.periods]
        unready = (period for period in request.periods if not assembly.is_ready[period])
        waiting = frozenset(one for period in unready for one in scope.buckets.of(period))
        self.job = Job(log.monitor, scope, assembly, parts, max([0, *current.values(), *baseline.values()]), waiting)
        self._count_outcomes()

    def measure(self, features: Sequence[Feature], only: Set[str] | None = None) -> None:
        job, outputs = self.job, self.outputs
        if only is None:
            self._note_repeated_ids()
        columns = [
            *map(self._feature, features),
            *(one for one in self._outputs() if only is None or one[1].name in only),
        ]
        numeric = [column for kind, column in columns if kind == "numeric"]
        summarize_numeric(job, numeric)
        self._flag_text([column for column in numeric if column.holds("text")])
        summarize_categorical(job, [column for kind, column in columns if kind == "categorical"])
        if only is None or self._monitor.label_column in only:
            summarize = summarize_errors if outputs.is_regression else summarize_scores
            grids = summarize(job, outputs) if self._log.label else {}
            job.assembly.sketch_outcomes([grids.get(number, {}) for number in job.parts])

    def _note_repeated_ids(self) -> None:
        log, scope = self._log, self.scope
        if not log.ids:
            return
        keys = [*(text(log, one) for one in log.ids), text(log, log.model)]
        names = [f"c{at}" for at in range(1, len(keys) + 1)]
        counted = " AND ".join([among("c0", scope.sides[CURRENT]), *(f"{name} IS NOT NULL" for name in names[:-1])])
        rows = log.select([scope.bucket_of(log), *keys], [scope.request.window], labels=False)
        query = log.warehouse.syntax.sql(_REPEATED.format(keys=", ".join(names)), rows=f"({rows})", counted=counted)
        for ids, total in rows_of(scope.fetch(log.warehouse, query)):
            self.reading.summary.notes += [repeated_ids_note(ids, total - ids)] if ids else []

    def _count_outcomes(self) -> None:
        """All of them that the census has counted."""
        sides, census = self.scope.sides, self._census
        for group, part in self.job.parts.items():
            part.set_outcomes(self._outcomes(group, sides[CURRENT]), partial(self._of_baseline, group, part))
            if (version := self._log.version) and not part.summary.group.segment:
                counts: Counter[str] = Counter()
                for cell in census.cells([group], sides[CURRENT]):
                    if cell.version is not None:
                        counts[respelled(cell.version) if version.values == "number" else cell.version] += cell.rows
                part.summary.versions = dict(sorted(counts.items()))
        current = list(census.cells(self._models, sides[CURRENT]))
        baseline = [] if self.scope.request.table else list(census.cells(self._models, sides[BASELINE]))
        self.job.assembly.note_labels(
            label_counts(current),
            label_counts(baseline),
            repeated=sum(cell.repeated for cell in current),
            conflicting=sum(cell.conflicting for cell in current),
        )

    def _of_baseline(self, group: int, part: Part) -> tuple[Outcomes, list[Outcomes]]:
        sides, history = self.scope.sides, []
        for side in period_sides(part):
            outcomes = self._outcomes(group, sides[side])
            is_ready = self.job.waiting.isdisjoint(sides[side]) or not outcomes.rows
            history.append(outcomes if is_ready else Outcomes(outcomes.rows))
        return self._outcomes(group, sides[BASELINE]), history

    def _outcomes(self, group: int, buckets: Sequence[int]) -> Outcomes:
        monitor, cells = self._monitor, list(self._census.cells([group], buckets))
        ready = [cell for cell in cells if cell.bucket not in self.job.waiting]
        rows, labelled = sum(cell.rows for cell in cells), sum(cell.labelled for cell in ready)
        result = Outcomes(rows, labelled, monitor.positive, monitor.kind.scores_each_class, confusion(ready))
        result.class_scored, result.class_log_loss = class_log_loss(ready)
        return result

    def _feature(self, feature: Feature) -> tuple[Kind, Target]:
        fields = {log: field for log in self.scope.logs if (field := log.table.feature(feature.name))}
        as_kind = number if feature.kind == "numeric" else text
        return feature.kind, self._column(feature.name, "feature", _of(as_kind, fields), fields)

    def _outputs(self) -> Iterator[tuple[Kind, Target]]:
        outputs, logs = self.outputs, self.scope.logs
        kind = self._monitor.output_kind("prediction")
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

    def _column(self, name: str, role: Role, sql: Callable[[Log], str], fields: dict[Log, Field]) -> Target:
        lacking = {TABLE} if len(fields) < len(self.scope.logs) else set()
        skipped = frozenset(lacking | (self.job.waiting if role == "label" else set()))
        return Target(name, role, SqlColumn(sql, role == "label", skipped), fields)

    def _flag_text(self, columns: Sequence[Target]) -> None:
        """Look for text that is no number in the columns that should hold numbers."""
        for batch in self.scope.batches(columns):
            texts = [SqlColumn(_of(unreadable, one.fields), one.role == "label") for one in batch]
            query = partial(_unreadable, texts)
            found = {(group, at, side): rest for group, at, side, *rest in self.scope.ask(query)}
            for at, column in enumerate(batch):
                if not (examples := [example for key, (_, example) in found.items() if key[1] == at]):
                    continue
                shape = numbers(pa.chunked_array([[min(examples)]])).shape
                if column.role != "feature":
                    raise text_in_output(column.name, shape)
                for group, part in self.job.parts.items():
                    current, baseline = (found.get((group, at, side), [0])[0] for side in (CURRENT, BASELINE))
                    flag_text(self.reading, part.summary, column.name, shape, current, baseline)


def _of(convert: Callable[[Log, Field | None], str], fields: dict[Log, Field]) -> Callable[[Log], str]:
    return lambda log: convert(log, fields.get(log))


def _unreadable(texts: Sequence[SqlColumn], scan: Scan) -> str:
    return scan.dialect.sql(_UNREADABLE, rows=scan.by_side(scan.long(texts), periods=False))
