"""What the baselines of one run share."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from monitor_core.config.monitor import Monitor
from monitor_core.engines.choosing import Engines
from monitor_core.hashing import digest
from monitor_core.privacy.rules import Privacy
from monitor_core.sources.features import Features
from monitor_core.sources.log import Log
from monitor_core.store.baselines import source_key
from monitor_core.store.database import Store

MOST_EXACT_ROWS = 1_000_000
"""A baseline of up to so many rows is read each time, which keeps every number exact."""


@dataclass
class Context:
    """`now` decides whose wait for labels is over."""

    log: Log
    features: Features
    engines: Engines
    privacy: Privacy
    now: datetime
    store: Store | None
    is_read_only: bool = False

    @property
    def monitor(self) -> Monitor:
        return self.log.monitor

    @property
    def writable_store(self) -> Store | None:
        return None if self.is_read_only else self.store

    @property
    def may_remember(self) -> bool:
        """A Python metric takes the baseline's rows, whatever their number."""
        return not (self.monitor.exact or self.monitor.has_functions)

    @cached_property
    def rows_key(self) -> str:
        """Of the settings that decide which rows a period and its groups have, and what the model gave for them."""
        monitor, log = self.monitor, self.log
        source = monitor.source.model_dump(include={"timestamp_format", "partition_date", "csv"})
        outputs = [monitor.task, monitor.positive, monitor.threshold, monitor.positive_scores, monitor.columns.score]
        fields = [(one.name, one.values, one.sql) for one in log.keys() if one not in (log.label, log.label_rows)]  # noqa: SIM118
        segments = [one.model_dump() for one in monitor.segments]
        return digest(source_key(monitor), source, monitor.timezone, outputs, fields, segments, monitor.max_segments)

    @cached_property
    def labels_key(self) -> str:
        """Of the settings that decide each row's label."""
        monitor, label = self.monitor, self.log.label
        settings = monitor.labels.model_dump(exclude={"wait", "enough"})
        return digest(self.rows_key, settings, monitor.label_join, label and (label.name, label.values, label.sql))
