"""Which columns are features, of what kind, and how they differ from what earlier runs saw."""

import re
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field

from monitor_core.config.fields import folded
from monitor_core.config.monitor import Monitor
from monitor_core.errors import DataError, listing
from monitor_core.privacy.recognition import Traits
from monitor_core.sources.log import Log
from monitor_core.sources.table import MEASURABLE
from monitor_core.summary.columns import Kind
from monitor_core.summary.groups import SchemaChange, WindowSummary

MOST_FEATURES = 10_000
_PANDAS_INDEX = re.compile(r"__index_level_\d+__|Unnamed: \d+")


@dataclass(frozen=True, slots=True)
class Feature:
    name: str
    kind: Kind


@dataclass
class Features:
    """A monitor's features in one source."""

    measured: list[Feature] = field(default_factory=list)
    types: dict[str, str] = field(default_factory=dict)
    """Each feature's type as first seen, for the next run to compare with."""
    traits: dict[str, Traits] = field(default_factory=dict)
    """By folded name, for the columns of which a preview has seen enough."""
    changes: list[SchemaChange] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def among(self, names: Set[str] | None) -> list[Feature]:
        return [one for one in self.measured if names is None or one.name in names]

    def leave_out_identifiers(self, monitor: Monitor, traits: Mapping[str, Traits]) -> None:
        """But for those that the monitor asks for by name."""
        wanted = {folded(name) for policy in monitor.policies for name in policy.columns or ()}
        wanted |= set(map(folded, (*monitor.columns.features, *monitor.columns.show, *monitor.columns.redact)))
        found = {name for name, one in traits.items() if one.is_identifier} - wanted
        if names := {name for name in self.types if folded(name) in found} & {one.name for one in self.measured}:
            self.notes.append(
                f"Left out, since they look like identifiers: {listing(names, most=50)}. To measure one with its "
                "values hidden, list it under columns.redact."
            )
        split = {name for one in monitor.segments for name in one.columns}
        self.measured = [one for one in self.measured if one.name not in names]
        self.types = {name: values for name, values in self.types.items() if name not in names - split}

    def describe(self, summary: WindowSummary, outputs: Iterable[str]) -> None:
        """Add what is known of the features to a window's summary, and put its columns in order."""
        summary.schema_changes = self.changes
        # Threads add theirs in any order.
        summary.notes = [*sorted(summary.notes), *self.notes]
        order = [*(feature.name for feature in self.measured), *outputs]
        for group in summary.groups:
            group.columns = {name: group.columns[name] for name in order if name in group.columns}


def find_features(
    log: Log,
    known: Mapping[str, str],
    baselines: Sequence[Log] = (),
    *,
    erased: Iterable[str] = (),
    is_edited: bool = False,
) -> Features:
    """`known` holds the types from earlier runs. A feature in neither those nor any table is a mistake in the file.

    So is a redacted column, unless the store has `erased` its values. Where the source `is_edited`, another type is
    reported once and then taken as meant.
    """
    columns, table = log.monitor.columns, log.table
    kinds: dict[str, Kind | None] = dict.fromkeys(columns.numeric or (), "numeric")
    kinds |= dict.fromkeys(columns.categorical or (), "categorical")
    if columns.numeric is None and columns.categorical is None:
        kinds = dict.fromkeys(_inferred(log, known))
    had = {*map(folded, known), *erased}
    for name in columns.redact:
        # A misspelt name would leave the real column in plain view.
        if folded(name) not in had:
            table.require(name, "columns.redact")
    if len(kinds) > MOST_FEATURES:
        raise DataError(
            f"There are {len(kinds):,} features, and the limit is {MOST_FEATURES:,}. List those that matter."
        )

    features, left_out = Features(), []
    features.notes += (note for one in (log, *baselines) for note in one.notes)
    remarks = log.warehouse.remarks(table.relation)
    for name in (*kinds, *columns.outputs):
        remark = remarks.get(table.stored_name(name) or name)
        if remark and remark.note and (remark.is_for_any_role or kinds.get(name, "output") is None):
            features.notes.append(remark.note)
    for name, declared in kinds.items():
        now = found.values if (found := table.find(name)) else None
        remark = remarks.get(table.stored_name(name) or name)
        if remark and remark.values and not (declared and remark.values == "other"):
            now = remark.values
        if now and known.get(name, now) == now and (declared, now) != ("numeric", "text"):
            for baseline in baselines:
                baseline.table.conform(name, now)
        earlier = (other.values for one in baselines if (other := one.table.feature(name) or one.table.find(name)))
        was = known.get(name) or next((values for values in earlier if values != "empty"), None)
        if remark and remark.newest and was:
            # Among files that disagree, only a newest one that stands out is a change.
            was, now = remark.values, remark.newest
        if was is None and (now is None or (declared and now not in _kinds_of(declared))):
            table.require(name, f"columns.{declared}")
            raise DataError(f"columns.{declared}: {name!r} is not a {declared} column. Convert it in source.query.")
        if was and now not in (was, "empty"):
            features.changes.append(SchemaChange(name, was, now))
        if (
            (first := now if is_edited and now not in (None, "empty") else was or now)
            and first != "empty"
            and (declared or first in MEASURABLE)
        ):
            features.types[name] = first
        kind = declared or ("categorical" if first in ("text", "boolean") else "numeric")
        if now in (_kinds_of(declared) if declared else MEASURABLE):
            features.measured.append(Feature(name, kind))
        elif was is None:
            left_out.append(name)
    for name in {name for one in log.monitor.segments for name in one.columns} - kinds.keys():
        features.types[name] = table.require(name, "segments").values
    if log.monitor.output_roles.get("prediction") == "prediction" and not log.prediction and table.find("prediction"):
        features.notes.append("Predictions are made from the scores. To use the column, name it as columns.prediction.")
    if left_out:
        features.notes.append(f"Left out, since they hold neither numbers nor text: {listing(left_out, most=50)}.")
    return features


def _kinds_of(kind: Kind) -> tuple[str, ...]:
    """The types that can be measured as this kind when the monitor asks for it."""
    return MEASURABLE if kind == "numeric" else (*MEASURABLE, "date")


def _inferred(log: Log, known: Mapping[str, str]) -> list[str]:
    columns, table = log.monitor.columns, log.table
    joined = log.monitor.labels.join or ()
    spoken_for = [columns.timestamp, columns.model, columns.version, log.monitor.label_column, *joined]
    spoken_for += [*columns.id, *log.monitor.output_roles, *columns.exclude, log.monitor.source.partition_date]
    taken = {name for given in spoken_for if given for name in (given, table.stored_name(given))}
    # A column that only changed its letter case keeps the name under which its history is stored.
    names = {name: name for name in table.types} | {table.stored_name(name) or name: name for name in known}
    return [name for stored, name in names.items() if stored not in taken and not _PANDAS_INDEX.fullmatch(stored)]
