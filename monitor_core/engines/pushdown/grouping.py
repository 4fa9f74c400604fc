"""Finds a request's models, segments and classes in one query, and gives each group a number."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from monitor_core.config.columns import Segmentation
from monitor_core.engines.base import MOST_MODELS
from monitor_core.engines.groups import condition_segment, pooled_note, pooled_segment, reported_groups, too_many_models
from monitor_core.engines.pushdown.scope import Scan, Scope, among
from monitor_core.engines.pushdown.values import respelled, text
from monitor_core.sources.log import Log
from monitor_core.sources.table import Field
from monitor_core.summary.groups import Group, Segment, model_name

Key = tuple[str | None, ...]

# Well past the limits on models, segments and classes, each of which may be spelt in several ways.
_MOST_KEYS = 5000

_KEYS = """
SELECT part, n, found, {keys} FROM (
  SELECT part, n, {keys}, COUNT(*) OVER (PARTITION BY part) AS found,
    ROW_NUMBER() OVER (PARTITION BY part ORDER BY n DESC, {order}) AS place
  FROM (
    SELECT part, {keys}, COUNT(*) AS n FROM (SELECT part, {picked} FROM __rows__ AS r WHERE __counted__) AS picked
    GROUP BY part, {keys}
  ) AS counted
) AS ordered WHERE place <= {most}"""


@dataclass
class Keys:
    """The commonest combinations of some columns' values."""

    fields: dict[Log, list[Field]]
    """For the logs that have them all."""
    counts: Counter[Key] = field(default_factory=Counter)
    spellings: dict[Key, list[Key]] = field(default_factory=dict)
    """Each key as the warehouses write it."""
    distinct: int = 0

    def add(self, written: Key, rows: int, found: int) -> None:
        columns = zip(written, *self.fields.values(), strict=False)
        key = tuple(
            respelled(value) if value and any(one.values == "number" for one in fields) else value
            for value, *fields in columns
        )
        self.counts[key] += rows
        self.spellings.setdefault(key, []).append(written[: len(key)])
        self.distinct = max(len(self.counts), found if found > _MOST_KEYS else 0)

    def largest(self, most: int) -> list[Key]:
        """In the order of their values."""
        return sorted(sorted(sorted(self.counts, key=_order), key=lambda key: -self.counts[key])[:most], key=_order)

    def code(self, log: Log, codes: dict[Key, int], otherwise: int | None) -> str:
        """SQL for each row's code."""
        dialect, columns = log.warehouse.syntax, [text(log, one) for one in self.fields[log]]
        rest = dialect.sql("CAST(NULL AS INT)") if otherwise is None else str(otherwise)

        def choice(written: Sequence[tuple[Key, int]], at: int) -> str:
            """One column at a time, so that each is evaluated once."""
            if not written or at == len(columns):
                return str(written[0][1]) if written else rest
            by_value: dict[str | None, list[tuple[Key, int]]] = {}
            for key, code in written:
                by_value.setdefault(key[at], []).append((key, code))
            cases = " ".join(
                f"WHEN {dialect.text(value)} THEN {choice(some, at + 1)}"
                for value, some in by_value.items()
                if value is not None
            )
            present = f"CASE {columns[at]} {cases} ELSE {rest} END" if cases else rest
            return f"CASE WHEN {columns[at]} IS NULL THEN {choice(by_value.get(None, ()), at + 1)} ELSE {present} END"

        return choice([(one, code) for key, code in codes.items() for one in self.spellings[key]], 0)


def find_keys(scope: Scope, wanted: Sequence[Keys]) -> None:
    if not (wanted := [keys for keys in wanted if keys.fields]):
        return
    widths = [len(keys.fields[scope.source]) for keys in wanted]
    names = [f"k{part}_{at}" for part, width in enumerate(widths) for at in range(width)]
    picked = [
        f"CASE part {' '.join(f'WHEN {part} THEN k{part}_{at}' for part, width in enumerate(widths) if at < width)} END"
        for at in range(max(widths))
    ]
    template = _KEYS.format(
        keys=", ".join(f"k{at}" for at in range(len(picked))),
        order=", ".join(f"k{at} NULLS LAST" for at in range(len(picked))),
        picked=", ".join(f"{sql} AS k{at}" for at, sql in enumerate(picked)),
        most=_MOST_KEYS,
    )
    read = sorted({one for side in scope.sides for one in side})
    lacking = [part for part, keys in enumerate(wanted) if len(keys.fields) < len(scope.logs)]

    def select(log: Log) -> list[str]:
        nothing = text(log, None)
        return [
            text(log, keys.fields[log][at]) if log in keys.fields else nothing
            for keys, width in zip(wanted, widths, strict=True)
            for at in range(width)
        ]

    def query(scan: Scan) -> str:
        rows = scan.rows(names, select, labels=True)
        spread = scan.dialect.spread(rows, ["b", *names], ["0"] * len(wanted), "part", "unused")
        counted = f"{among('b', read)} AND NOT (b < 0 AND {among('part', lacking)})"
        return scan.dialect.sql(template, rows=spread, counted=counted)

    for part, rows, found, *written in scope.ask(query):
        wanted[part].add(tuple(written), rows, found)


class SqlGrouping:
    """A group's number is its model's place times the number of segments, plus its segment's place."""

    def __init__(self, scope: Scope, also: Sequence[Keys]) -> None:
        self._scope = scope
        monitor, logs = scope.source.monitor, scope.logs
        self._models = Keys({log: [log.model] for log in logs if log.model})
        self._splits = {
            one: Keys({log: fields for log in logs if (fields := log.splits[one])}) for one in monitor.segments
        }
        find_keys(scope, [self._models, *(keys for one, keys in self._splits.items() if not one.name), *also])
        if self._models.distinct > MOST_MODELS:
            raise too_many_models(self._models.distinct)
        names = {key: model_name(key[0]) for key in self._models.counts}
        self.models: list[str | None] = [*sorted(set(names.values()))] if scope.source.model else [None]
        self._model_codes = {key: self.models.index(name) for key, name in names.items()}

        self.notes: list[str] = []
        self.segments: list[Segment] = [()]
        self._codes: dict[Segmentation, tuple[dict[Key, int], int | None]] = {}
        for one, keys in self._splits.items():
            self._add(one, keys, monitor.max_segments)

    def _add(self, segmentation: Segmentation, keys: Keys, most: int) -> None:
        first, pooled = len(self.segments), None
        if segmentation.name:
            self._codes[segmentation] = {}, first
            self.segments.append(condition_segment(segmentation))
            return
        largest = keys.largest(most)
        self.segments += (tuple(zip(segmentation.columns, key, strict=True)) for key in largest)
        if keys.distinct > most:
            self.notes.append(pooled_note(segmentation, keys.distinct - most, most))
            pooled = len(self.segments)
            self.segments.append(pooled_segment(segmentation))
        self._codes[segmentation] = {key: first + at for at, key in enumerate(largest)}, pooled

    def sql(self, log: Log) -> list[str]:
        """The number of each group that a row is in."""
        segments = ["0"]
        for one, keys in self._splits.items():
            codes, otherwise = self._codes[one]
            if one.name and log in keys.fields:
                segments.append(f"CASE WHEN {keys.fields[log][0].sql} = 1 THEN {otherwise} END")
            elif log in keys.fields:
                segments.append(keys.code(log, codes, otherwise))
        # A baseline table with no model column is every model's baseline.
        everyone = list(map(str, range(len(self.models) or 1)))
        models = [self._models.code(log, self._model_codes, None)] if log.model else everyone
        return [f"{model} * {len(self.segments)} + {segment}" for model in models for segment in segments]

    def groups(self, current: Counter[int], baseline: Counter[int]) -> dict[Group, int]:
        """The groups to report, given their rows: each model whole, then its segments."""
        every = [Group(model, segment) for model in self.models for segment in self.segments]
        numbers = {group: number for number, group in enumerate(every)}
        sizes = {group: (current[number], baseline[number]) for group, number in numbers.items()}
        ordered = reported_groups(
            self._scope.request, sizes, {condition_segment(one) for one in self._codes if one.name}
        )
        return {group: numbers.get(group, len(every) + 1 + at) for at, group in enumerate(ordered)}


def _order(key: Key) -> list[tuple[bool, str]]:
    return [(value is None, value or "") for value in key]
