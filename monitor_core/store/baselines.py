"""Fixed baselines and snapshots, kept so that they outlive their rows.

An entry holds one column, or the model's outcomes, for one way of segmenting. Its key is a digest of just the settings
that shape those numbers, so editing anything else keeps it and editing those never finds a stale one.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa
from pydantic import ValidationError

from monitor_core.config.columns import Segmentation
from monitor_core.config.monitor import Monitor
from monitor_core.config.sources import Baseline
from monitor_core.hashing import digest, key_id, value_hash
from monitor_core.metrics.drift import BINNED
from monitor_core.privacy.rules import is_anonymous
from monitor_core.secrets import without_credentials
from monitor_core.store.packing import pack, unpack
from monitor_core.store.schema.runs import baselines
from monitor_core.summary.columns import QUOTABLE_COUNT, Kind
from monitor_core.summary.groups import Group
from monitor_core.summary.stored import GroupBaseline

_SIZE = "size"


def source_key(monitor: Monitor) -> str:
    """Which rows the source stands for. A new password changes nothing."""
    source = monitor.source
    return digest(without_credentials(source.url or ""), source.connection, source.table, source.query, source.path)


@dataclass(frozen=True)
class BaselineEntries:
    """The entries of one fixed baseline, or with none given, of a snapshot monitor."""

    monitor: Monitor
    baseline: Baseline | None
    features: Mapping[str, Kind]

    @property
    def series(self) -> str:
        monitor, baseline = self.monitor, self.baseline
        if baseline is None or not baseline.is_given:
            span = (
                [monitor.calendar.instant(end) for end in (baseline.start, baseline.end) if end] if baseline else None
            )
            timing = (
                (monitor.columns.timestamp, monitor.source.timestamp_format, monitor.timezone) if baseline else None
            )
            return digest(source_key(monitor), span, timing, monitor.columns.model)
        database = None if baseline.path else (without_credentials(monitor.source.url or ""), monitor.source.connection)
        return digest(database, baseline.table, baseline.query, baseline.path, monitor.columns.model)

    def size(self, connection: sa.Connection) -> list[int] | None:
        """The baseline's rows, labelled rows and checksum when it was stored, and what else its owner compares."""
        content = connection.scalar(
            sa.select(baselines.c.content).where(self._mine, baselines.c.key == self._key(_SIZE))
        )
        return None if content is None else unpack(int, content)

    def is_complete(self, connection: sa.Connection) -> bool:
        stored = set(connection.scalars(sa.select(baselines.c.key).where(self._mine)))
        return all(key in stored for key, _, _ in self._entries(None))

    def snapshot_before(self, connection: sa.Connection, end: datetime) -> datetime | None:
        query = sa.select(sa.func.max(baselines.c.window_end)).where(self._mine, baselines.c.window_end < end)
        latest: datetime | None = connection.scalar(query)
        return latest

    def load(self, connection: sa.Connection, end: datetime | None = None) -> dict[Group, GroupBaseline]:
        query = sa.select(baselines.c.key, baselines.c.content).where(self._mine, baselines.c.window_end == end)
        stored = {row.key: row.content for row in connection.execute(query)}
        kept: dict[Group, GroupBaseline] = {}
        for key, _, column in self._entries(end):
            for group, part in unpack(tuple[Group, GroupBaseline], stored[key]) if key in stored else ():
                if part.key and part.key != key_id():
                    if is_anonymous(group):
                        continue
                    part = _rehashed(part)
                if column is None:
                    kept[group] = part
                else:
                    whole = kept.setdefault(group, GroupBaseline(part.outcomes, periods=part.periods))
                    whole.columns.update(part.columns)
                    whole.is_whole &= part.is_whole
        return kept

    def save(
        self,
        connection: sa.Connection,
        kept: Mapping[Group, GroupBaseline],
        size: list[int],
        end: datetime | None = None,
    ) -> None:
        contents = {self._key(_SIZE, end): pack(int, size)}
        for key, segmentation, column in self._entries(end):
            groups = {group: part for group, part in kept.items() if _made_by(segmentation, group)}
            parts = [(group, _only(part, column)) for group, part in groups.items()]
            contents[key] = pack(tuple[Group, GroupBaseline], parts)
        mine = baselines.c.monitor == self.monitor.name
        connection.execute(
            baselines.delete().where(mine, baselines.c.key == sa.bindparam("old")), [{"old": key} for key in contents]
        )
        shared = {
            "monitor": self.monitor.name,
            "series": self.series,
            "window_end": end,
            "created_at": datetime.now(UTC),
        }
        connection.execute(
            baselines.insert(), [shared | {"key": key, "content": value} for key, value in contents.items()]
        )

    @property
    def _mine(self) -> sa.ColumnElement[bool]:
        return sa.and_(baselines.c.monitor == self.monitor.name, baselines.c.series == self.series)

    def _key(self, *settings: object) -> str:
        return digest(self.series, *filter(None, settings))

    def _entries(self, end: datetime | None) -> Iterator[tuple[str, Segmentation | None, str | None]]:
        """Each key, with its segmentation and its column; the outcomes have none."""
        monitor, columns = self.monitor, self.monitor.columns
        labels: list[Any] = [
            monitor.label_column,
            monitor.labels.model_dump(exclude={"wait", "enough"}, exclude_defaults=True),
        ]
        labels += [columns.id] if monitor.labels.is_given else []
        predictions = [columns.prediction or (columns.score, monitor.threshold, monitor.positive)]
        predictions += ["low"] if monitor.positive_scores == "low" else []
        functions = [(one.name, one.function, one.params) for one in monitor.custom_metrics if one.function]
        subjects: dict[str | None, Any] = {
            None: [monitor.task, labels, predictions, columns.score, monitor.positive, functions]
        }
        for name, role in monitor.output_roles.items():
            subjects[name] = [role, monitor.task, {"label": labels, "prediction": predictions}.get(role)]
        for name, kind in self.features.items():
            subjects[name] = [kind, name in columns.redact]
        series = self.series
        for segmentation in (None, *monitor.segments):
            split = segmentation.model_dump(exclude_defaults=True) if segmentation else None
            for column, settings in subjects.items():
                is_binned = column and self.features.get(column) != "categorical"
                bins = monitor.bins_for(column) if column and is_binned else None
                yield digest(series, end, split, column, settings, bins), segmentation, column


def baseline_parts(content: bytes) -> list[tuple[Group, GroupBaseline]]:
    """The groups in an entry. The one that holds the baseline's size has none."""
    try:
        return unpack(tuple[Group, GroupBaseline], content)
    except ValidationError:
        return []


def _rehashed(part: GroupBaseline) -> GroupBaseline:
    """Hashes that another key made match nothing. They are made anew from the values, where those are stored."""
    columns = {name: one for name, one in part.columns.items() if not one.redacted}
    for one in (one for one in columns.values() if one.bins and one.bins.values is not None):
        one.bin_hashes = [value_hash(value) for value, _ in one.profile.top[: len(one.bin_hashes)]]
        is_listed = len(one.profile.top) == one.profile.unique
        one.hashes = sorted(value_hash(value) for value, _ in one.profile.top) if is_listed else []
        if any(count < QUOTABLE_COUNT for _, count in one.profile.top):
            one.approximate |= {*BINNED, "unseen_share"}
    return replace(part, columns=columns, is_whole=len(columns) == len(part.columns))


def _made_by(segmentation: Segmentation | None, group: Group) -> bool:
    if segmentation is None or segmentation.name:
        return group.segment == ((("name", segmentation.name),) if segmentation else ())
    return tuple(name for name, _ in group.segment) == segmentation.columns


def _only(part: GroupBaseline, column: str | None) -> GroupBaseline:
    if column is None:
        return replace(part, columns={})
    # Each column carries the row count and the periods too, since the outcomes' own entry may be gone.
    reference = {column: part.columns[column]} if column in part.columns else {}
    return GroupBaseline(type(part.outcomes)(part.outcomes.rows), periods=part.periods, columns=reference, key=part.key)
