"""Keys the hashes of categories in a store of format 0001, and notes what it holds that is now hidden.

No value is deleted. Open incidents and waiting messages are reworded, since a later message would quote them.
"""

from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

import numpy as np
import sqlalchemy as sa

from monitor_core.config.fields import as_list, folded
from monitor_core.hashing import key_id, keyed
from monitor_core.privacy.recognition import looks_personal, traits_of_text, traits_of_whole_numbers
from monitor_core.privacy.rules import Privacy, pseudonym
from monitor_core.store.baselines import baseline_parts
from monitor_core.store.erasure import hide_in_alerts, rename, rewrite
from monitor_core.store.packing import pack, to_json
from monitor_core.store.schema.alerts import incidents, judged, streaks
from monitor_core.store.schema.runs import baselines, monitors, runs, summaries
from monitor_core.store.summaries import whole_summaries
from monitor_core.summary.columns import PERCENTILES, ColumnSummary
from monitor_core.summary.groups import Group
from monitor_core.summary.stored import GroupBaseline

_RUNS_READ = 10


def upgrade_contents(connection: sa.Connection) -> None:
    _forget_the_future(connection)
    connection.execute(monitors.update().values(filled_until=monitors.c.ran_until))
    rewrite(connection, baselines, sa.true(), ["monitor", "key"], _keyed_baseline)
    rewrite(connection, streaks, sa.true(), ["monitor", "policy", "model", "segment", "column_name"], _keyed_anchor)
    for name, definition, outline in connection.execute(sa.select(*monitors.c["name", "definition", "outline"])).all():
        privacy = _rules(connection, name, definition, outline)
        connection.execute(monitors.update().where(monitors.c.name == name).values(privacy=to_json(Privacy, privacy)))
        hide_in_alerts(connection, name, privacy, everywhere=False)
        rename(connection, incidents, sa.and_(incidents.c.monitor == name, incidents.c.state == "open"), privacy)
        rename(connection, streaks, streaks.c.monitor == name, privacy)


def _forget_the_future(connection: sa.Connection) -> None:
    """A run as of a date to come left marks behind which every real window counted as old."""
    now = datetime.now(UTC)
    past = sa.select(sa.func.max(runs.c.window_end)).where(runs.c.monitor == monitors.c.name, runs.c.window_end <= now)
    connection.execute(monitors.update().where(monitors.c.ran_until > now).values(ran_until=past.scalar_subquery()))
    connection.execute(monitors.update().where(monitors.c.as_of > now).values(as_of=monitors.c.ran_until))
    connection.execute(judged.delete().where(judged.c.window_end > now))
    connection.execute(streaks.delete().where(streaks.c.judged_until > now))
    early = sa.and_(incidents.c.state == "open", incidents.c.window_end > now)
    connection.execute(incidents.update().where(early).values(state="retired", closed_at=now))


def _keyed_baseline(row: sa.Row[Any]) -> dict[str, Any]:
    parts = baseline_parts(row.content)
    for _, part in parts:
        for column in (one for one in part.columns.values() if one.bin_hashes):
            # Where only the smallest hashes were kept, keyed ones would be no fair sample.
            is_whole = len(column.hashes) == column.profile.unique
            column.hashes = sorted(map(keyed, column.hashes)) if is_whole else []
            column.bin_hashes, part.key = list(map(keyed, column.bin_hashes)), key_id()
    return {"content": pack(tuple[Group, GroupBaseline], parts)} if any(part.key for _, part in parts) else {}


def _keyed_anchor(row: sa.Row[Any]) -> dict[str, Any]:
    hashes = {name: list(map(keyed, marks)) for name in ("usual", "new") if (marks := (row.anchor or {}).get(name))}
    return {"anchor": row.anchor | hashes | {"key": key_id()}} if hashes else {}


def _rules(connection: sa.Connection, monitor: str, definition: dict[str, Any], outline: dict[str, Any]) -> Privacy:
    columns = definition.get("columns") or {}
    listed = [name for key in ("numeric", "categorical") for name in as_list(columns.get(key) or [])]
    redacted = frozenset(map(folded, outline["redact"]))
    segments = as_list(definition.get("segments") or [])
    privacy = Privacy(
        redacted=redacted,
        chosen=frozenset(folded(str(name)) for name in (*listed, *outline["outputs"])) - redacted,
        conditions=frozenset(str(one["name"]) for one in segments if isinstance(one, dict) and one.get("name")),
        model=columns.get("model"),
        version=columns.get("version"),
    )
    newest = sa.select(runs.c.id).where(runs.c.monitor == monitor, runs.c.row_count > 0).order_by(runs.c.id.desc())
    hidden = {
        folded(column.name)
        for run in connection.scalars(newest.limit(_RUNS_READ)).all()
        for summary in whole_summaries(connection, run)
        for column in summary.columns.values()
        if column.redacted or privacy.must_hide(column) or _holds_ids(column)
    }
    return replace(
        privacy,
        once_open=frozenset(hidden - privacy.chosen - redacted),
        once_named=_names(connection, monitor, privacy),
    )


def _holds_ids(column: ColumnSummary) -> bool:
    """Only the percentiles are known, so the values between them are taken to lie evenly."""
    profile = column.baseline if column.baseline.count else column.current
    if column.role != "feature" or not profile.percentiles or (profile.min or 0) % 1 or (profile.max or 0) % 1:
        return False
    shares = [share / 200 for share in range(201)]
    values = np.interp(
        shares,
        [0, *(point / 100 for point in PERCENTILES), 1],
        [profile.min or 0, *profile.percentiles, profile.max or 0],
    )
    return not traits_of_whole_numbers(column.name, values.round().tolist()).is_open


def _names(connection: sa.Connection, monitor: str, privacy: Privacy) -> dict[str, str]:
    groups = (
        sa.select(summaries.c.model, summaries.c.segment).join_from(runs, summaries).where(runs.c.monitor == monitor)
    )
    values: dict[str, set[str]] = {}
    for model, segment in connection.execute(groups.distinct()):
        for column, value in ((privacy.model, model), *(() if privacy.is_condition(segment) else segment)):
            if column and value:
                values.setdefault(column, set()).add(value)
    for versions in connection.scalars(sa.select(runs.c.provenance["versions"]).where(runs.c.monitor == monitor)):
        values.setdefault(privacy.version or "", set()).update(one["version"] for one in versions)
    found: dict[str, str] = {}
    for column, names in values.items():
        is_personal = traits_of_text(column, list(names)).is_personal and column != privacy.version
        found |= {name: column for name in names if (is_personal or looks_personal(name)) and name != pseudonym(name)}
    return {name: column for name, column in found.items() if folded(column) not in privacy.chosen}
