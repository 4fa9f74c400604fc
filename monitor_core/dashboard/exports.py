"""Measurements as CSV, and monitors' health in the text format of Prometheus."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime

import sqlalchemy as sa

from monitor_core.dashboard.details import MEASUREMENT_FIELDS, measured
from monitor_core.dashboard.disclosure import Disclosure
from monitor_core.dashboard.health import STATUSES, Troubles, health
from monitor_core.dashboard.records import DateRange, Json, Record
from monitor_core.store.database import Store
from monitor_core.store.schema.base import storable
from monitor_core.summary.groups import describe_segment

_FORMULA_SIGNS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")
_GAUGES = {
    "status": "1 for the status that the monitor has, and 0 for the others",
    "stale": "1 if the monitor has missed its schedule",
    "last_success_timestamp_seconds": "When the newest window was stored",
    "window_end_timestamp_seconds": "The end of the newest stored window",
    "stale_timestamp_seconds": "When the monitor turns stale unless it runs",
    "open_incidents": "Incidents that are open",
}


def measurements_csv(
    store: Store, disclosure: Disclosure, windows: Sequence[Json], which: Sequence[sa.ColumnElement[bool]]
) -> Iterator[str]:
    """A window at a time, each in a transaction of its own: a slow download must not keep runs out of SQLite."""
    record = disclosure.record
    # The byte order mark tells Excel that this is UTF-8.
    yield "\ufeff" + _lines([("monitor", "window_start", "window_end", *MEASUREMENT_FIELDS)])
    for window in windows:
        with store.reading() as record.connection:
            rows = record.privacy.without_names(list(measured(disclosure, window["run"], *which)))
        for one in rows:
            one["segment"] = one["segment"] and describe_segment(tuple(one["segment"].items()))
        yield _lines((record.name, window["start"], window["end"], *map(_cell, one.values())) for one in rows)


def _cell(value: object) -> object:
    """Text that a spreadsheet would run gets an apostrophe before it."""
    if not isinstance(value, str):
        return value
    return storable(f"'{value}" if value.lstrip().startswith(_FORMULA_SIGNS) or value[:1] in ("\t", "\r") else value)


def _lines(rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    # Quoting all text keeps a semicolon in it from starting a cell where that is the list separator.
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(rows)
    return text.getvalue()


def prometheus(connection: sa.Connection, records: Sequence[Record], now: datetime) -> str:
    """A monitor's name has only letters, digits, dots, dashes and underscores, so its label needs no escaping."""
    troubles = Troubles.load(connection)
    samples: dict[str, list[str]] = {name: [] for name in _GAUGES}
    for record in records:
        state = health(record, next(iter(record.windows(DateRange(most=1))), None), troubles, now)
        newest, label = state["newest"] or {}, f'monitor="{record.name}"'
        times = {"last_success": newest.get("stored_at"), "window_end": newest.get("end"), "stale": state["stale_at"]}
        seconds = {name: int(datetime.fromisoformat(time).timestamp()) for name, time in times.items() if time}
        samples["status"] += [f'{{{label},status="{one}"}} {int(one == state["status"])}' for one in STATUSES]
        samples["stale"].append(f"{{{label}}} {int(now.timestamp() >= seconds.get('stale', float('inf')))}")
        samples["open_incidents"] += [f'{{{label},severity="{key}"}} {n}' for key, n in state["incidents"].items()]
        for name, value in seconds.items():
            samples[f"{name}_timestamp_seconds"].append(f"{{{label}}} {value}")
    return "".join(
        f"# HELP driftline_{name} {text}.\n# TYPE driftline_{name} gauge\n"
        + "".join(f"driftline_{name}{sample}\n" for sample in samples[name])
        for name, text in _GAUGES.items()
    )
