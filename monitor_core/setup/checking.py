"""Tests a monitor against its source, store and channels. Nothing is created, changed or sent."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

import sqlalchemy as sa

from monitor_core.config.channels import Channel, by_name, checked_url
from monitor_core.config.fields import Connections
from monitor_core.config.loading import load
from monitor_core.config.monitor import Monitor
from monitor_core.config.problems import SettingsError
from monitor_core.errors import ConfigError, DriftlineError, UnavailableError, require
from monitor_core.jobs.opening import StoreUrl
from monitor_core.observation import Due, Observation
from monitor_core.pipeline import detect, observe
from monitor_core.plan import Plan
from monitor_core.policy.advice import noisy_thresholds
from monitor_core.policy.contradictions import SETUP
from monitor_core.secrets import mask
from monitor_core.setup.arrivals import Arrivals
from monitor_core.setup.blind_spots import blind_spots
from monitor_core.sources.connecting import Warehouses
from monitor_core.sources.log import Log
from monitor_core.sources.table import Table
from monitor_core.store.database import REVISIONS, Store, store_url
from monitor_core.store.monitors import refuse_clash
from monitor_core.windows import Window

Area = Literal["file", "source", "policies", "store", "channels"]
Grade = Literal["ok", "warning", "error"]


@dataclass(frozen=True, slots=True)
class Diagnosis:
    area: Area
    level: Grade
    text: str


@dataclass
class Checkup:
    """All that a check finds."""

    monitor: str | None = None
    findings: list[Diagnosis] = field(default_factory=list)
    exit_status: int = 0
    window: Window | None = None
    """The window that was tried."""

    def add(self, area: Area, level: Grade, text: str) -> None:
        self.findings.append(Diagnosis(area, level, text))
        if level == "error":
            self.exit_status = max(self.exit_status, DriftlineError.exit_status)

    def texts(self, level: Grade) -> list[str]:
        return [finding.text for finding in self.findings if finding.level == level]

    @contextmanager
    def trying(self, area: Area) -> Iterator[None]:
        """A failure becomes a finding, and the check goes on."""
        try:
            yield
        except DriftlineError as error:
            for text in error.problems if isinstance(error, SettingsError) else [str(error)]:
                self.add(area, "error", text)
            self.exit_status = max(self.exit_status, error.exit_status)

    def as_json(self) -> dict[str, Any]:
        return {
            "monitor": self.monitor,
            "status": "error" if self.exit_status else "warning" if self.texts("warning") else "ok",
            "findings": [{"area": one.area, "level": one.level, "text": one.text} for one in self.findings],
        }


def check(file: Path, *, store: StoreUrl = None, connections: Connections | None = None) -> Checkup:
    checkup, monitor, opened = Checkup(), None, None
    with checkup.trying("file"):
        monitor = load(file)
        checkup.monitor = monitor.name
        checkup.add("file", "ok", f"{monitor.name} is a valid {monitor.task} monitor.")
    with ExitStack() as held:
        with checkup.trying("store"):
            opened = _check_store(checkup, store, held)
        if monitor and opened:
            with checkup.trying("store"), opened.reading() as connection:
                refuse_clash(connection, monitor)
        if monitor:
            check_source(checkup, monitor, opened, connections)
            _check_channels(checkup, monitor, connections)
    return checkup


def check_source(checkup: Checkup, monitor: Monitor, store: Store | None, connections: Connections | None) -> None:
    """Look for every column, and then measure the last window that has rows."""
    now = datetime.now(UTC)
    with checkup.trying("source"), Warehouses(monitor, connections) as warehouses:
        if not _has_all_columns(checkup, monitor, warehouses):
            return
        window = latest = monitor.window_as_of(now)
        if not monitor.is_snapshot:
            window = Arrivals.of(Log(warehouses.source, monitor), now).last_window(monitor.calendar, latest)
        plan = Plan(monitor, warehouses, store, window, now, read_only=True)
        observation = next(observe(plan, [Due(window)]))
        checkup.window = window
        if window != latest:
            empty = latest.describe(monitor.calendar.zone)
            checkup.add("source", "warning", f"The latest window, {empty}, has no rows: a run now reports no_data.")
        _describe_trial(checkup, plan, observation)
        for advice in noisy_thresholds(monitor, observation.measured, second=observation.second):
            checkup.add("policies", "warning", advice)


def _has_all_columns(checkup: Checkup, monitor: Monitor, warehouses: Warehouses) -> bool:
    before, columns, labels = len(checkup.findings), monitor.columns, monitor.labels
    join = monitor.label_join
    roles = ("timestamp", "model", "version", "prediction", *(() if labels.is_given else ("label",)))
    wanted = {f"columns.{role}": [getattr(columns, role)] for role in roles}
    wanted |= {
        f"columns.{key}": getattr(columns, key) or [] for key in ("id", "numeric", "categorical", "redact", "show")
    }
    wanted["columns.score"] = columns.score_columns
    wanted["segments"] = [name for segmentation in monitor.segments for name in segmentation.columns]
    wanted["labels.join"] = list(labels.join or ())
    with checkup.trying("source"):
        _require(checkup, Table(warehouses.source, monitor.source, "log"), wanted)
    if labels.is_given:
        label = labels.column or (monitor.label_column if labels.missing_means is None else None)
        with checkup.trying("source"):
            theirs: dict[str, list[Any]] = {"labels.join": [*join.values()], "labels.column": [label]}
            _require(checkup, Table(warehouses.source, labels, "labels"), theirs)
    return len(checkup.findings) == before


def _require(checkup: Checkup, table: Table, wanted: dict[str, list[Any]]) -> None:
    for key, names in wanted.items():
        for name in filter(None, names):
            with checkup.trying("source"):
                table.require(name, key)


def _describe_trial(checkup: Checkup, plan: Plan, observation: Observation) -> None:
    monitor, stamp = plan.monitor, observation.stamp
    result = detect(plan, observation, None, as_of=plan.now)
    checkup.add(
        "source",
        "ok" if stamp.rows else "warning",
        f"{observation.window.describe(monitor.calendar.zone)} has {stamp.rows:,} rows and its baseline "
        f"{stamp.baseline_rows:,}, with {len(plan.features.measured):,} features. Its status is {result.status}.",
    )
    if stamp.rows and not stamp.baseline_rows and not monitor.is_snapshot:
        checkup.add("source", "warning", "The baseline has no rows, so nothing is compared yet.")
    for name in monitor.columns.exclude:
        if not plan.log.table.find(name):
            checkup.add("source", "warning", f"columns.exclude: There is no column {name!r}. Check its spelling.")
    for check in result.checks:
        if check.status in ("failed", "error"):
            checkup.add("source", "error" if check.status == "error" else "warning", f"{check.name}: {check.detail}.")
    whole = [summary for summary in result.summaries if not summary.group.segment]
    faults = [f"{one.name}: {one.problem}." for summary in whole for one in summary.columns.values() if one.problem]
    for text in dict.fromkeys([*result.notes, *faults]):
        checkup.add("source", "warning", text)
    for breach in (one for one in result.breached if one.subject.policy == SETUP):
        model = f"{breach.subject.model}: " if breach.subject.model else ""
        checkup.add("source", "warning", f"{model}{breach.change[0].upper()}{breach.change[1:]}.")
    for text in blind_spots(monitor, observation.measured.summary):
        checkup.add("policies", "warning", text)


def _check_store(checkup: Checkup, given: StoreUrl, held: ExitStack) -> Store | None:
    """The store, if a run could read it as it is."""
    url = store_url(given)
    if url.get_backend_name() == "sqlite":
        file = Path(url.database or "")
        # SQLite keeps its journal beside the file.
        if not os.access(file.parent, os.W_OK) or (file.exists() and not os.access(file, os.W_OK)):
            raise UnavailableError(f"Cannot write the store {file}. Create its folder, or give another with --store.")
        if not file.exists():
            checkup.add("store", "ok", f"The first run will create {file}.")
            return None
    store = held.enter_context(Store(given, migrate=False))
    with store.reading() as connection:
        revision = store.revision(connection)
        right = "has_table_privilege('driftline_runs', 'INSERT')"
        if revision is None:
            right = "has_schema_privilege(current_schema(), 'CREATE')"
        if not store.is_sqlite and not connection.scalar(sa.text(f"SELECT {right} AND NOT pg_is_in_recovery()")):
            raise UnavailableError(f"This login cannot write to the store {url}. Grant it CREATE on a schema there.")
    is_current = revision == REVISIONS[-1]
    checkup.add("store", "ok", mask(f"{url} {'is ready' if is_current else 'will be set up by the next run'}."))
    return store if is_current else None


def _check_channels(checkup: Checkup, monitor: Monitor, connections: Connections | None) -> None:
    if not monitor.notify:
        checkup.add("channels", "warning", "There is no channel, so nobody is told of a breach. Add one under notify.")
    for name, channel in by_name(monitor.notify).items():
        with checkup.trying("channels"):
            try:
                _check_channel(channel, connections)
            except (ValueError, ConfigError) as error:
                raise ConfigError(f"{name}: {error}") from None
            checkup.add(
                "channels", "ok", f"{name}: Its settings are in order. `driftline alerts test` sends it a message."
            )


def _check_channel(channel: Channel, connections: Connections | None) -> None:
    url = channel.url
    if url is None:
        if connections is None:
            raise ConfigError(f"{channel.connection!r} is an Airflow connection, and Airflow is not installed here.")
        url = checked_url(channel.kind, connections(str(channel.connection)))
    if channel.kind == "apprise" and require("apprise", extra="apprise").Apprise.instantiate(url) is None:
        raise ConfigError(f"Apprise cannot read this {url.partition(':')[0]}:// URL.")
