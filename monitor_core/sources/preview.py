"""A first look at some rows, for what types do not show: identifiers, long text, float32 values and bare dates."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from statistics import fmean

import numpy as np
import pyarrow as pa

from monitor_core.arrays import Floats, to_numpy
from monitor_core.config.fields import folded
from monitor_core.hashing import LONGEST_TEXT
from monitor_core.privacy.recognition import ENOUGH_VALUES, Traits, traits_of_text, traits_of_whole_numbers
from monitor_core.privacy.rules import Privacy
from monitor_core.sources.features import Features
from monitor_core.sources.log import Log
from monitor_core.sources.table import Field
from monitor_core.sources.timestamps import no_clock
from monitor_core.sources.value_types import plain_type
from monitor_core.windows import Window

_MOST_ROWS = 2000
_FEWEST_ROWS = 200
_MOST_CELLS = 200_000
# In one query. DuckDB runs in this process, and holds a page or two of each.
_MOST_COLUMNS = 1000
_MOST_EMBEDDED_COLUMNS = 25

# A version is often a date, a time, or a count of seconds or milliseconds since 1970.
_DATED = re.compile(r"20\d\d[01]\d[0-3]\d\d*|1[5-9]\d{8}(\d{3})?")

Previewed = dict[str, pa.ChunkedArray]


def preview(
    log: Log, tables: Sequence[Log], features: Features, privacy: Privacy, window: Window, periods: Sequence[Window]
) -> Privacy:
    """Fit the logs and the features to what the rows show, and give the rules with the columns' traits.

    Traits are taken from the baseline where it has values, and only once, so that a fault cannot change them.
    """
    numeric = [one.name for one in features.measured if one.kind == "numeric"]
    outputs = [
        *log.scores.values(),
        *([log.prediction] if log.prediction and log.monitor.kind.predicts_numbers else ()),
    ]
    compared = [*numeric, *(one.name for one in outputs)] if tables else []
    new = [name for name in _unchosen(log, features, privacy) if folded(name) not in features.traits]
    baselines = [(table, _peek(table, [*_texts(table), *compared, *new], [])) for table in tables]
    earlier = _peek(log, new, periods) if periods else {}
    unseen = [name for name in new if name not in earlier or _values_in(earlier[name]) < ENOUGH_VALUES]
    current = _peek(log, [*_texts(log), *compared, *unseen], [window])
    if (is_empty := not any(map(len, current.values()))) and periods:
        earlier |= _peek(log, [name for name in _texts(log) if name not in earlier], periods)

    _check_clock(log, current | earlier if is_empty else current)
    for one, columns in ((log, earlier), (log, current), *baselines):
        _note_widths(one, columns)
    long = (name for name, width in log.table.widths.items() if width > LONGEST_TEXT)
    free_text = [name for name in long if _is_distinct(current.get(name, earlier.get(name)))]
    for one in (log, *tables):
        one.table.digested = {one.table.stored_name(name) or name for name in free_text}
    for name in compared:
        sides = [(one, columns[name]) for one, columns in ((log, current), *baselines) if name in columns]
        if any(_is_single(column) for _, column in sides):
            for one, column in sides:
                if plain_type(column.type) == "number" and not pa.types.is_float32(column.type):
                    one.coarsen(name)

    traits, numbers = dict(features.traits), set(numeric)
    for name in new:
        seen = [columns[name] for columns in (*(one for _, one in baselines), earlier, current) if name in columns]
        fullest = max(seen, key=lambda one: min(_values_in(one), ENOUGH_VALUES))
        traits[folded(name)] = _traits(name, fullest, is_numeric=name in numbers, is_version=name == privacy.version)
        if _values_in(fullest) >= ENOUGH_VALUES:
            features.traits[folded(name)] = traits[folded(name)]
    ids = {
        folded(name): Traits(is_identifier=True, is_personal=traits.get(folded(name), Traits()).is_personal)
        for name in log.monitor.columns.id
    }
    features.leave_out_identifiers(log.monitor, traits)
    return replace(privacy, traits=traits | ids)


def _unchosen(log: Log, features: Features, privacy: Privacy) -> list[str]:
    """The columns whose values a run could give away, and on which the monitor's file is silent."""
    monitor = log.monitor
    named = [one.name for one in features.measured]
    named += filter(None, (monitor.columns.model, monitor.columns.version))
    named += (name for one in monitor.segments for name in one.columns)
    named += (name for check in monitor.checks for name in check.columns)
    settled = privacy.chosen | privacy.redacted
    fields = (log.table.find(name) for name in dict.fromkeys(named) if folded(name) not in settled)
    return [field.name for field in fields if field and field.values != "other"]


def _texts(log: Log) -> list[str]:
    excluded = {log.table.stored_name(name) for name in log.monitor.columns.exclude}
    return [name for name, kind in log.table.types.items() if kind.values == "text" and name not in excluded]


def _peek(log: Log, names: Iterable[str], periods: Sequence[Window]) -> Previewed:
    """The first rows that the warehouse finds."""
    fields: list[Field] = [field for name in dict.fromkeys(names) if (field := log.table.find(name))]
    rows, columns = min(max(_MOST_CELLS // max(len(fields), 1), _FEWEST_ROWS), _MOST_ROWS), Previewed()
    width = _MOST_EMBEDDED_COLUMNS if log.warehouse.dialect == "duckdb" else _MOST_COLUMNS
    for start in range(0, len(fields), width):
        some = fields[start : start + width]
        query = log.warehouse.limited(log.select([one.sql for one in some], periods, labels=False), rows)
        columns |= dict(zip((one.name for one in some), log.warehouse.fetch(query).columns, strict=True))
    return columns


def _check_clock(log: Log, columns: Mapping[str, pa.ChunkedArray]) -> None:
    stamps = log.timestamps
    if stamps and stamps.encoding == "iso" and log.monitor.calendar.unit == "hour":
        texts = _present(columns.get(log.table.stored_name(stamps.name) or ""))
        if texts and all(len(text.strip()) <= len("2018-09-01") for text in texts):
            raise no_clock(stamps.name)


def _note_widths(log: Log, columns: Previewed) -> None:
    for name in _texts(log):
        if texts := _present(columns.get(name)):
            log.table.widths[name] = max(fmean(map(len, texts)), log.table.widths.get(name, 0))


def _values_in(column: pa.ChunkedArray) -> int:
    return len(column) - int(column.null_count)


def _present(column: pa.ChunkedArray | None) -> list[str]:
    return [] if column is None else [str(value) for value in column.to_pylist() if value is not None]


def _is_distinct(column: pa.ChunkedArray | None) -> bool:
    texts = _present(column)
    return 2 * len(set(texts)) > len(texts) >= ENOUGH_VALUES


def _finite(column: pa.ChunkedArray) -> Floats:
    values: Floats = to_numpy(column.cast(pa.float64(), safe=False), np.nan)
    return values[np.isfinite(values)]


def _is_single(column: pa.ChunkedArray) -> bool:
    """Whether it is float32, or was before it was stored: 0.1 then reads 0.10000000149011612."""
    if not pa.types.is_float64(column.type):
        return bool(pa.types.is_float32(column.type))
    with np.errstate(over="ignore"):
        narrowed = (values := _finite(column)).astype(np.float32)
    return bool((narrowed == values).all()) and any(float(str(one)) != float(one) for one in narrowed[:ENOUGH_VALUES])


def _traits(name: str, column: pa.ChunkedArray, *, is_numeric: bool, is_version: bool) -> Traits:
    values = plain_type(column.type)
    if values == "text" and not is_numeric:
        return traits_of_text(name, _present(column))
    if values == "number" and bool(((numbers := _finite(column)) % 1 == 0).all()):
        is_dated = is_version and all(_DATED.fullmatch(f"{number:.0f}") for number in set(numbers.tolist()))
        return Traits(is_open=True) if is_dated else traits_of_whole_numbers(name, numbers.tolist())
    return Traits(is_open=True)
