"""Each monitor's own row: its settings as last run, how far it has come, and which file holds its name."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from monitor_core.config.loading import read_settings
from monitor_core.config.monitor import Monitor
from monitor_core.errors import ConfigError
from monitor_core.hashing import digest
from monitor_core.privacy.rules import Privacy
from monitor_core.store.baselines import source_key
from monitor_core.store.database import Store
from monitor_core.store.erasure import erase
from monitor_core.store.outline import outline
from monitor_core.store.packing import from_json, to_json
from monitor_core.store.schema.alerts import judged, streaks
from monitor_core.store.schema.runs import monitors

# A commit's hash or a release's number, in the path of a folder that each deployment makes anew.
_RELEASE = re.compile(r"(?=[a-f]*\d)[\da-f]{7,}|v?\d+(\.\d+)+|\d{4}[-_]\d\d[-_]\d\d[-_\d.T]*")


@dataclass(frozen=True, slots=True)
class Progress:
    """How far a monitor has come, and what it has seen of its source."""

    as_of: datetime | None = None
    ran_until: datetime | None = None
    filled_until: datetime | None = None
    source_key: str = ""
    feature_types: Mapping[str, str] = field(default_factory=dict)
    privacy: Privacy = field(default_factory=Privacy)


def load_progress(connection: sa.Connection, monitor: str) -> Progress:
    if (row := _row(connection, monitor)) is None:
        return Progress()
    return Progress(row.as_of, row.ran_until, row.filled_until, row.source_key, row.feature_types, privacy_of(row))


def privacy_of(row: sa.Row[Any]) -> Privacy:
    return from_json(Privacy, row.privacy)


def save_progress(
    connection: sa.Connection, monitor: Monitor, progress: Progress, privacy: Privacy | None = None
) -> None:
    """Record the monitor's present settings, as far as `privacy` allows. Its times only ever move forward."""
    stored = _row(connection, monitor.name)
    times = {
        name: max(filter(None, (stored and getattr(stored, name), getattr(progress, name))), default=None)
        for name in ("as_of", "ran_until", "filled_until")
    }
    file = _other_holder(connection, stored, monitor) or monitor.file
    connection.execute(monitors.delete().where(monitors.c.name == monitor.name))
    connection.execute(
        monitors.insert().values(
            name=monitor.name,
            file=str(file) if file else None,
            definition=(privacy or progress.privacy).definition(monitor.definition),
            outline=outline(monitor) | {"store": _place(connection), "settings": _fingerprint(monitor)},
            timezone=monitor.timezone,
            source_key=progress.source_key,
            feature_types=dict(progress.feature_types),
            privacy=to_json(Privacy, progress.privacy),
            updated_at=datetime.now(UTC),
            **times,
        )
    )


def register(connection: sa.Connection, monitor: Monitor) -> None:
    """Give a row to a monitor that has stored nothing yet, so that its failure can be seen."""
    if _row(connection, monitor.name) is None:
        save_progress(connection, monitor, Progress(privacy=Privacy().under(monitor)))


def refuse_clash(connection: sa.Connection, monitor: Monitor) -> None:
    """Another file with this name may run only if it is the same monitor, word for word and on the same source."""
    row = _row(connection, monitor.name)
    other = _other_holder(connection, row, monitor)
    if (
        row
        and other
        and (row.source_key not in ("", source_key(monitor)) or row.outline["settings"] != _fingerprint(monitor))
    ):
        raise ConfigError(
            f"{monitor.file}: name: In this store {monitor.name!r} belongs to {other}, whose results and alerts this "
            "file would replace. Give it another name or store, or remove that file if this one takes its place."
        )


def adopt(store: Store, monitor: Monitor) -> None:
    """Bring the store in line with edits of the file. This comes first, so that it holds even if the run fails."""
    with store.reading() as connection:
        refuse_clash(connection, monitor)
        if (row := _row(connection, monitor.name)) is None:
            return
    privacy = privacy_of(row).under(monitor)
    is_recut = row.outline["calendar"] != outline(monitor)["calendar"]
    if privacy.erased == privacy.redacted and not is_recut:
        return
    with store.writing(monitor.name, is_long=True) as connection:
        if is_recut:
            _rewind(connection, monitor)
        erase(connection, monitor.name, privacy)
        progress = load_progress(connection, monitor.name)
        save_progress(connection, monitor, replace(progress, privacy=replace(privacy, erased=privacy.redacted)))
    if privacy.erased != privacy.redacted:
        store.overwrite_deleted()


def _rewind(connection: sa.Connection, monitor: Monitor) -> None:
    """Move each mark back to the end of a window as they are now cut. A longer window would else count as old."""
    marks = (monitors.c.ran_until, monitors.c.filled_until, judged.c.window_end, streaks.c.judged_until)
    for column in marks:
        mine = column.table.c["name" if column.table is monitors else "monitor"] == monitor.name
        for moment in connection.scalars(sa.select(column).where(mine, column.is_not(None)).distinct()).all():
            end = monitor.calendar.latest(moment).end
            connection.execute(sa.update(column.table).where(mine, column == moment).values({column: end}))


def _row(connection: sa.Connection, monitor: str) -> sa.Row[Any] | None:
    return connection.execute(monitors.select().where(monitors.c.name == monitor)).first()


def _other_holder(connection: sa.Connection, row: sa.Row[Any] | None, monitor: Monitor) -> Path | None:
    """The file that last ran under this name, if it is another and still has the name.

    A SQLite store that was copied together with its files is a store of its own.
    """
    if not (row and row.file and monitor.file) or row.outline.get("store") != _place(connection):
        return None
    other = Path(row.file)
    with suppress(OSError, ConfigError):
        places = {(_RELEASE.sub("", str(file.parent)), file.name) for file in (other, monitor.file)}
        is_same = len(places) == 1 or other.samefile(monitor.file)
        if not is_same and str(read_settings(other).get("name")) in (monitor.name, str(monitor.definition["name"])):
            return other
    return None


def _place(connection: sa.Connection) -> str:
    url = connection.engine.url
    return digest(str(Path(url.database or "").resolve())) if url.get_backend_name() == "sqlite" else ""


def _fingerprint(monitor: Monitor) -> str:
    """Of the settings as they may be stored before anything is known of the rows."""
    return digest(Privacy().under(monitor).definition(monitor.definition))
