"""The sketches of a source's periods: from the store where they still hold, and otherwise made from the rows."""

from collections.abc import Mapping, Sequence, Set
from functools import cached_property

import sqlalchemy as sa

from monitor_core.baselines.context import Context
from monitor_core.baselines.probe import Probe
from monitor_core.config.fields import folded
from monitor_core.engines.base import Reading, Request, Tally
from monitor_core.hashing import digest, key_id
from monitor_core.privacy.sketches import hides_numbers, storable_sketch
from monitor_core.store import sketch_packing as packing
from monitor_core.store.periods import Entry, load_entries, save_entries
from monitor_core.summary.columns import Kind
from monitor_core.summary.groups import Group, is_pooled
from monitor_core.summary.sketches import CategorySketches, NumericSketches, OutcomeSketch, precision_for
from monitor_core.windows import Window

_GROUPS, _OUTCOMES = "groups", "outcomes"
# An entry is stale again if the period's rows change while it is being made.
_ATTEMPTS = 3


class SketchCache:
    """It holds entries as they are stored, so a sketch gives the same numbers whether it is new or loaded."""

    def __init__(self, context: Context, probe: Probe) -> None:
        self._context, self._probe, self._monitor = context, probe, context.monitor
        self._entries: dict[Window, dict[str, Entry]] = {}
        self._loaded: dict[Window, bool] = {}
        """Whether all of a period's entries have been looked up, or only those that late labels need."""
        self._unsaved: dict[Window, dict[str, Entry]] = {}
        self._dropped: set[Window] = set()
        self._outcomes: dict[Window, tuple[Entry, list[OutcomeSketch]]] = {}
        self._groups: dict[bytes, dict[Group, int]] = {}

    @cached_property
    def kinds(self) -> dict[str, Kind]:
        """Each column that is sketched, in the order of results."""
        monitor, privacy = self._monitor, self._context.privacy
        features = self._context.features.measured
        kinds = {
            one.name: one.kind for one in features if one.kind != "numeric" or not hides_numbers(privacy, one.name)
        }
        return kinds | {name: monitor.output_kind(role) for name, role in monitor.output_roles.items()}

    def ensure(self, periods: Sequence[Window], only: Set[str] | None) -> bool:
        """Have a sketch of each period, or `only` of these columns. False if its segments are too many to merge."""
        self._load(periods, only)
        for _ in range(_ATTEMPTS):
            tallies = self._probe.tallies([period for period in periods if _GROUPS in self._entries[period]])
            if any(self._is_pooled(period, tally) for period, tally in tallies.items()):
                return False
            stale: dict[frozenset[str] | None, list[Window]] = {}
            # The newest first, since a pooled one then stays in the baseline longest, and spares this attempt.
            for period in sorted(periods, reverse=True):
                if (columns := self._stale(period, tallies.get(period), only)) != frozenset():
                    stale.setdefault(columns, []).append(period)
            if not stale:
                return True
            if not all(
                self._make(some, columns)
                for columns, every in stale.items()
                for some in self._probe.in_reads(every, len(self.kinds))
            ):
                return False
        return False

    def put(self, reading: Reading) -> None:
        """Keep the sketch of a reading that is not yet concealed. Of one with pooled segments, only that is noted."""
        if reading.sketch is None:
            return
        period, sketch = reading.summary.window, storable_sketch(self._context.privacy, reading.sketch, reading.summary)
        tally, groups = reading.tallies[period], packing.pack_groups(sketch.groups, sketch.rows)
        entries = {_GROUPS: Entry(self._groups_stamp(tally), *groups)}
        if sketch.groups and not reading.summary.is_pooled:
            packed = {self._keys[name]: packing.pack_column(column) for name, column in sketch.columns.items()}
            packed |= {_OUTCOMES: packing.pack_outcomes(sketch.outcomes)} if sketch.outcomes else {}
            stamps = self._stamps(entries[_GROUPS], tally)
            entries |= {key: Entry(stamps[key], *content) for key, content in packed.items() if key in stamps}
        self._entries.setdefault(period, {}).update(entries)
        if self._context.writable_store:
            self._unsaved.setdefault(period, {}).update(entries)

    def forget(self, period: Window) -> None:
        """Its rows have been read anew, and may have been repaired in ways that no tally shows."""
        self._entries[period], self._loaded[period] = {}, True
        self._unsaved.pop(period, None)
        if self._context.writable_store:
            self._dropped.add(period)

    def release(self, before: Window) -> None:
        """Free the memory of the periods that no later window needs."""
        for period in [
            one for one in self._entries if one < before and one not in self._dropped and one not in self._unsaved
        ]:
            for held in (self._entries, self._loaded, self._outcomes):
                held.pop(period, None)

    def save(self, connection: sa.Connection) -> None:
        save_entries(connection, self._monitor.name, self._unsaved, self._dropped)
        self._unsaved, self._dropped = {}, set()

    def groups(self, period: Window) -> dict[Group, int]:
        """With their rows, in the order of the period's other entries."""
        if (header := self._entries[period][_GROUPS].header) not in self._groups:
            self._groups[header] = packing.unpack_groups(header)
        return self._groups[header]

    def numeric(self, periods: Sequence[Window], name: str) -> dict[Window, NumericSketches]:
        packed = [self._entries[period][self._keys[name]].arrays for period in periods]
        return dict(zip(periods, packing.unpack_numeric(packed), strict=True))

    def categorical(self, period: Window, name: str) -> CategorySketches:
        _, header, arrays = self._entries[period][self._keys[name]]
        return packing.unpack_categorical(header, arrays)

    def outcomes(self, period: Window) -> list[OutcomeSketch]:
        """Unpacked once, since late labels merge them for many windows."""
        entry = self._entries[period][_OUTCOMES]
        if period not in self._outcomes or self._outcomes[period][0] is not entry:
            self._outcomes[period] = entry, packing.unpack_outcomes(entry.header, entry.arrays)
        return self._outcomes[period][1]

    def _load(self, periods: Sequence[Window], only: Set[str] | None) -> None:
        wanted = [one for one in periods if one not in self._loaded or (only is None and not self._loaded[one])]
        keys = None if only is None else [_GROUPS, _OUTCOMES, *(self._keys[name] for name in only)]
        for period in wanted:
            self._loaded[period] = only is None
            self._entries.setdefault(period, {})
        if wanted and (store := self._context.store):
            with store.reading() as connection:
                stored = load_entries(connection, self._monitor.name, wanted, keys)
            self._entries |= {period: entries | self._entries[period] for period, entries in stored.items()}

    def _is_pooled(self, period: Window, tally: Tally) -> bool:
        return self._entries[period][_GROUPS].stamp == self._groups_stamp(tally) and any(
            map(is_pooled, self.groups(period))
        )

    def _stale(self, period: Window, tally: Tally | None, only: Set[str] | None) -> frozenset[str] | None:
        """The columns that must be read, or None for all."""
        entries = self._entries[period]
        if tally is None or entries[_GROUPS].stamp != self._groups_stamp(tally):
            return None if only is None else frozenset(only)
        stamps, names = self._stamps(entries[_GROUPS], tally), self.kinds if only is None else only
        fresh = {key for key, entry in entries.items() if entry.stamp == stamps.get(key)}
        stale = {name for name in names if self._keys[name] not in fresh}
        stale |= set(filter(None, [self._monitor.label_column])) if _OUTCOMES not in fresh else set()
        return frozenset(stale if tally.rows else ())

    def _make(self, periods: Sequence[Window], only: Set[str] | None) -> bool:
        """Commits at once, so that a first run that is killed keeps what it has read."""
        context = self._context
        requests = [Request(period, sketch=True) for period in periods]
        readings = context.engines.summarize(requests, context.now, self.kinds.keys() if only is None else only)
        for reading in readings:
            reading.tallies = self._probe.learn(reading.tallies)
            self.put(reading)
        if store := context.writable_store:
            with store.writing(self._monitor.name) as connection:
                self._probe.save(connection)
                self.save(connection)
        return not any(reading.summary.is_pooled for reading in readings)

    def _groups_stamp(self, tally: Tally) -> str:
        return digest(packing.FORMAT, key_id(), self._context.rows_key, tally.rows, tally.row_checksum)

    def _stamps(self, groups: Entry, tally: Tally) -> dict[str, str]:
        """What each other entry must have been made under."""
        of_rows = digest(groups.stamp, groups.header)
        of_labels = digest(of_rows, self._context.labels_key, tally)
        labelled = {_OUTCOMES, self._keys.get(self._monitor.label_column or "")}
        return {key: (of_labels if key in labelled else of_rows) + own for key, own in self._settings.items()}

    @cached_property
    def _keys(self) -> Mapping[str, str]:
        return {name: digest(name) for name in self.kinds}

    @cached_property
    def _settings(self) -> dict[str, str]:
        """Of each entry's own settings."""
        log, privacy = self._context.log, self._context.privacy
        found = {_OUTCOMES: digest("average_precision" in self._monitor.measured)}
        for name, kind in self.kinds.items():
            field = None if name in self._monitor.output_roles else log.table.feature(name)
            precision = precision_for(self._monitor.bins_for(name)) if kind == "numeric" else None
            rules = [privacy.hides(name), folded(name) in privacy.chosen, folded(name) in privacy.shown]
            found[self._keys[name]] = digest(kind, field and (field.values, field.sql), rules, precision)
        return found
