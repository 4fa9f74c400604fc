"""Tells whether periods have changed, by the cheapest probe that is right.

In order of cost: the version that the source gives a period, then a count of its timestamps, then a tally of its
outputs and labels. Only a monitor with a large baseline remembers versions. Any other is tallied each time.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence

import sqlalchemy as sa

from monitor_core.baselines.context import MOST_EXACT_ROWS, Context
from monitor_core.engines.base import Tally
from monitor_core.engines.choosing import ROW_BYTES
from monitor_core.engines.labels import filled_before
from monitor_core.hashing import digest
from monitor_core.sources.footers import Signature
from monitor_core.store.periods import PeriodState, has_states, load_states, save_states
from monitor_core.windows import Window

_CELLS_AT_ONCE = 10_000_000
# Any read takes the time, the outputs and the label too.
_FEWEST_COLUMNS = 5


class Probe:
    def __init__(self, context: Context) -> None:
        self._context, self._log = context, context.log
        self._tallies: dict[Window, Tally] = {}
        self._states: dict[Window, PeriodState | None] = {}
        self._unsaved: dict[Window, PeriodState] = {}
        self.unchanged: set[Window] = set()
        """The periods that have the version that was remembered, so that not even a feature can have changed."""
        self._few: set[Window] = set()
        self._remembers = False
        if context.store:
            with context.store.reading() as connection:
                self._remembers = has_states(connection, context.monitor.name)

    def count(self, periods: Sequence[Window]) -> bool:
        """Have the log know each period's rows, unless together they are too few to be a large baseline."""
        stamps, footers = self._log.timestamps, self._log.footers
        if stamps is None or self._few.issuperset(periods):
            return False
        if footers and footers.most_rows(periods) <= MOST_EXACT_ROWS:
            self._few = set(periods)
            return False
        self._recall(periods)
        if not stamps.is_text:
            self._log.counts(periods)
        elif self._log.count(periods) > MOST_EXACT_ROWS:
            self.tallies(periods)
        else:
            self._few = set(periods)
        return not self._few.issuperset(periods)

    def is_large(self, periods: Sequence[Window], window: Window) -> bool:
        """Whether the periods are past the size up to which a baseline is read."""
        # The window's rows will be asked for next, and one query counts them too.
        is_counted = self.count(periods if self._log.footers else [*periods, window])
        is_large = is_counted and sum(self._log.known_rows[period] for period in periods) > MOST_EXACT_ROWS
        if is_large and not self._remembers:
            self._remembers = True
            self.learn(dict(self._tallies))
        return is_large

    def tallies(self, periods: Sequence[Window], aged: Collection[Window] = ()) -> dict[Window, Tally]:
        """Those that are `aged` lie before `revisit`, and are taken as they were remembered."""
        self._load(list(aged) if self._remembers else [])
        trusted = {period: _tally_of(state) for period in aged if (state := self._states.get(period))}
        self._recall(wanted := [period for period in periods if period not in trusted])
        if unknown := [period for period in wanted if period not in self._tallies]:
            self.learn(self._context.engines.tally(unknown, self._context.now))
        return {period: trusted.get(period) or self._tallies[period] for period in periods}

    def learn(self, tallies: Mapping[Window, Tally]) -> dict[Window, Tally]:
        """Take in what an engine has counted. Gives it back with a checksum that also covers rewritten features."""
        if self._log.timestamps:
            self._log.known_rows |= {period: tally.rows for period, tally in tallies.items()}
        if not self._remembers:
            self._tallies |= tallies
            return dict(tallies)
        self._load(list(tallies))
        for period, version in self._versions(list(tallies)).items():
            state = self._state(period, version or "", tallies[period])
            if state != self._states[period]:
                self._states[period] = self._unsaved[period] = state
            self._tallies[period] = _tally_of(state)
        return {period: self._tallies[period] for period in tallies}

    def in_reads(self, periods: Sequence[Window], columns: int) -> Iterator[Sequence[Window]]:
        """Periods that have been counted, with the small ones together."""
        # SQL cannot narrow such timestamps down, so one read fetches the same rows as any other.
        is_one_read = self._log.timestamps is not None and self._log.timestamps.encoding == "pattern"
        rows = max(sum(self._log.known_rows[period] for period in periods), 1)
        cells = rows * max(columns, _FEWEST_COLUMNS)
        size = len(periods) if is_one_read else max(len(periods) * _CELLS_AT_ONCE // cells, 1)
        if footers := self._log.footers:
            # A row group is decoded whole, so the periods that share it are read together, as far as memory allows.
            decoded = min(4 * footers.most_rows(periods[:1]), self._context.monitor.memory_bytes // ROW_BYTES)
            is_shared = footers.most_rows(periods[:1]) * len(periods) > 2 * rows
            size = max(size, len(periods) * decoded // rows) if is_shared else size
        return (periods[start : start + size] for start in range(0, len(periods), size))

    def save(self, connection: sa.Connection) -> None:
        unsaved, self._unsaved = self._unsaved, {}
        save_states(connection, self._context.monitor.name, unsaved)

    def _recall(self, periods: Sequence[Window]) -> None:
        """Take the remembered tallies of the periods that still have the same version."""
        if not self._remembers:
            return
        self._load(unknown := [period for period in periods if period not in self._tallies])
        stored = {period: state for period in unknown if (state := self._states[period])}
        for period, version in self._versions(list(stored)).items():
            if version == stored[period].version:
                self.unchanged.add(period)
                self._tallies[period] = _tally_of(stored[period])
                self._log.known_rows[period] = self._tallies[period].rows

    def _load(self, periods: Sequence[Window]) -> None:
        new = dict.fromkeys(period for period in periods if period not in self._states)
        self._states |= new
        if new and self._context.store:
            with self._context.store.reading() as connection:
                self._states |= load_states(connection, self._context.monitor.name, new)

    def _versions(self, periods: Sequence[Window]) -> Mapping[Window, str | None]:
        context, log, monitor = self._context, self._log, self._context.monitor
        labels = log.warehouse.change_counter(monitor.labels, inserts=True) if log.label_table else ""
        own: Mapping[Window, object]
        if labels is None or log.timestamps is None:
            return dict.fromkeys(periods)
        if footers := self._log.footers:
            own = {period: footers.version([period]) for period in periods}
        elif not log.timestamps.is_text and (counter := log.warehouse.change_counter(monitor.source, inserts=False)):
            own = {period: (counter, rows) for period, rows in log.counts(periods).items()}
        else:
            return dict.fromkeys(periods)
        filled = filled_before(monitor, context.now) if monitor.labels.missing_means is not None else None
        return {
            period: digest(context.labels_key, labels, one, filled and min(max(filled, period.start), period.end))
            for period, one in own.items()
        }

    def _state(self, period: Window, version: str, tally: Tally) -> PeriodState:
        old, footers = self._states[period], self._log.footers
        if footers is None or (old and old.version == version != ""):
            return PeriodState(version, tuple(tally), *((old.signature, old.rewrites) if old else ()))
        columns = filter(None, (self._log.table.stored_name(one.name) for one in self._context.features.measured))
        before, now = Signature(*old.signature if old else ()), footers.signature(period, columns)
        is_rewritten = before.layout == now.layout and before.content != now.content
        return PeriodState(
            version, tuple(tally), (now.layout, now.content), (old.rewrites if old else 0) + is_rewritten
        )


def _tally_of(state: PeriodState) -> Tally:
    return Tally.total([state.tally, Tally(row_checksum=state.rewrites)])
