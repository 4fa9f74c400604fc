"""Removes the values of newly redacted columns from all that the store has of a monitor."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import sqlalchemy as sa

from monitor_core.config.fields import folded
from monitor_core.hashing import key_id, value_hash
from monitor_core.metrics.measuring import REDACTED
from monitor_core.privacy.rules import REVEALING, Privacy
from monitor_core.store.baselines import baseline_parts
from monitor_core.store.packing import pack, unpack
from monitor_core.store.schema.alerts import events, incidents, outbox, streaks
from monitor_core.store.schema.base import same
from monitor_core.store.schema.explanations import estimates, explanations
from monitor_core.store.schema.periods import sketches
from monitor_core.store.schema.quality import checks
from monitor_core.store.schema.runs import baselines, breaches, numbers, runs, subjects, summaries
from monitor_core.store.summaries import pack_summary, unpack_summary
from monitor_core.summary.explanations import Explanation
from monitor_core.summary.groups import Group
from monitor_core.summary.stored import GroupBaseline

Edit = Callable[[sa.Row[Any]], Mapping[str, Any]]
# The parts of an anchor that hold no value. Those of the policies on missing values are all rates.
_OF_ANCHOR = frozenset({"since", "until", "grave", "varies", "factor", "side", "share", "key", "columns"})


def erase(connection: sa.Connection, monitor: str, privacy: Privacy) -> None:
    """Counts, null rates and drift scores stay."""
    if not (names := privacy.redacted - privacy.erased):
        return
    stored = sa.select(runs.c.provenance["definition", "columns"]).where(runs.c.monitor == monitor)
    roles = [columns or {} for columns in connection.scalars(stored)]
    model, version = (
        next((name for one in roles if folded(name := str(one.get(role))) in names), None)
        for role in ("model", "version")
    )
    # Rules that hide these columns alone, since what is hidden by default is not deleted.
    rules = Privacy(redacted=names, conditions=privacy.conditions, model=model, version=version)
    own_runs = sa.select(runs.c.id).where(runs.c.monitor == monitor)
    for table in (summaries, breaches):
        rename(connection, table, table.c.run_id.in_(own_runs), rules)
    for table in (subjects, incidents, streaks, estimates):
        rename(connection, table, table.c.monitor == monitor, rules)
    _erase_numbers(connection, monitor, own_runs, rules)
    # They are made again from the rows, under the new rules.
    connection.execute(sketches.delete().where(sketches.c.monitor == monitor))
    rewrite(connection, runs, runs.c.monitor == monitor, ["id"], lambda row: _provenance(row.provenance, rules))
    key = ["run_id", "model", "segment"]
    rewrite(connection, summaries, summaries.c.run_id.in_(own_runs), key, partial(_summary, rules=rules))
    for table, edit in ((baselines, _baseline), (explanations, _explanation), (checks, _check)):
        key = [column.name for column in table.primary_key]
        rewrite(connection, table, table.c.monitor == monitor, key, partial(edit, rules=rules))
    key = ["run_id", "policy", "model", "segment", "column_name", "metric"]
    rewrite(connection, breaches, breaches.c.run_id.in_(own_runs), key, lambda row: _finding(row, rules))
    mine = sa.select(incidents.c.id, incidents.c.column_name, incidents.c.metric).where(incidents.c.monitor == monitor)
    for number, column, metric in connection.execute(mine).all():
        if rules.hides(column):
            by_run = sa.and_(events.c.incident_id == number, events.c.actor.is_(None))
            rewrite(connection, events, by_run, ["id"], partial(_event, partial(rules.words, column, metric)))
    hide_in_alerts(connection, monitor, rules, everywhere=True)


def hide_in_alerts(connection: sa.Connection, monitor: str, rules: Privacy, *, everywhere: bool) -> None:
    """Reword the incidents and messages that a later message could quote, or all of them."""
    live = sa.true() if everywhere else incidents.c.state == "open"
    rewrite(
        connection, incidents, sa.and_(incidents.c.monitor == monitor, live), ["id"], lambda row: _finding(row, rules)
    )
    waiting = sa.true() if everywhere else outbox.c.state == "waiting"
    rewrite(
        connection,
        outbox,
        sa.and_(outbox.c.monitor == monitor, waiting),
        ["id"],
        lambda row: {"content": rules.message(row.content)},
    )
    key = ["monitor", "policy", "model", "segment", "column_name"]
    rewrite(connection, streaks, streaks.c.monitor == monitor, key, lambda row: _anchor(row, rules))


def rewrite(
    connection: sa.Connection, table: sa.Table, which: sa.ColumnElement[bool], key: Iterable[str], edit: Edit
) -> None:
    """Update each row in which `edit` changes something. Only the keys are fetched at once, as rows can be large."""
    columns = [table.c[name] for name in key]
    for values in connection.execute(sa.select(*columns).where(which).distinct()).all():
        is_it = [same(column, value) for column, value in zip(columns, values, strict=True)]
        row = connection.execute(table.select().where(*is_it).limit(1)).one()
        if changed := {name: value for name, value in edit(row).items() if value != row._mapping[name]}:
            connection.execute(table.update().where(*is_it).values(changed))


def rename(connection: sa.Connection, table: sa.Table, which: sa.ColumnElement[bool], rules: Privacy) -> None:
    """Put pseudonyms for the names of models and segments."""
    for name in {"model", "segment"} & set(table.c.keys()):
        for old in connection.scalars(sa.select(table.c[name]).where(which).distinct()).all():
            if (new := getattr(rules.group(Group(**{name: old})), name)) != old:
                connection.execute(table.update().where(which, table.c[name] == old).values({name: new}))


def _erase_numbers(connection: sa.Connection, monitor: str, own_runs: sa.Select[Any], rules: Privacy) -> None:
    own = subjects.c.monitor == monitor
    columns = filter(rules.hides, connection.scalars(sa.select(subjects.c.column_name).where(own).distinct()))
    hidden = numbers.c.subject_id.in_(sa.select(subjects.c.id).where(own, subjects.c.column_name.in_(list(columns))))
    revealing = numbers.update().where(numbers.c.run_id.in_(own_runs), hidden, numbers.c.metric.in_(REVEALING))
    connection.execute(revealing.values(value=None, baseline=None, reason=REDACTED))


def _provenance(made: dict[str, Any], rules: Privacy) -> dict[str, Any]:
    versions = [
        one | {"model": rules.group(Group(one["model"])).model, "version": rules.name(rules.version, one["version"])}
        for one in made["versions"]
    ]
    limits = [[policy, rules.group(Group(model)).model, *rest] for policy, model, *rest in made["limits"]]
    return {
        "provenance": made
        | {"definition": rules.definition(made["definition"], trusting=True), "versions": versions, "limits": limits}
    }


def _summary(row: sa.Row[Any], rules: Privacy) -> dict[str, Any]:
    old = unpack_summary(row.content, row.labelled)
    new = replace(
        old,
        group=rules.group(old.group),
        columns={
            name: replace(one, redacted=True).withheld() if rules.hides(name) else one
            for name, one in old.columns.items()
        },
        versions={rules.name(rules.version, name): rows for name, rows in old.versions.items()},
    )
    return {} if new == old else pack_summary(new)


def _baseline(row: sa.Row[Any], rules: Privacy) -> dict[str, Any]:
    if not (parts := baseline_parts(row.content)):
        return {}
    kept = []
    for group, part in parts:
        columns = {
            name: one.withheld() if rules.hides(name) else one
            for name, one in part.columns.items()
            if not rules.hides(name) or one.profile.unique is not None
        }
        kept.append((rules.group(group), replace(part, columns=columns)))
    return {} if kept == parts else {"content": pack(tuple[Group, GroupBaseline], kept)}


def _explanation(row: sa.Row[Any], rules: Privacy) -> dict[str, Any]:
    (old,) = unpack(Explanation, row.content)
    new = rules.explanation(old)
    if rules.model:
        new = replace(
            new, sentences=[], models=[replace(one, model=rules.group(Group(one.model)).model) for one in new.models]
        )
    return {} if new == old else {"content": pack(Explanation, [new])}


def _check(row: sa.Row[Any], rules: Privacy) -> dict[str, Any]:
    if not rules.hides(row.column_name):
        return {}
    return {"detail": rules.words(row.column_name, "expectation", row.detail), "observed": None}


def _event(reword: Callable[[str], str], row: sa.Row[Any]) -> dict[str, Any]:
    return {"detail": reword(row.detail)}


def _finding(row: sa.Row[Any], rules: Privacy) -> dict[str, Any]:
    safe = rules.finding({**row._mapping, "column": row.column_name, "segment": dict(row.segment)})
    return {name: safe[name] for name in ("value", "threshold", "change")}


def _anchor(row: sa.Row[Any], rules: Privacy) -> dict[str, Any]:
    if not row.anchor or not rules.hides(row.column_name) or "null_rate" in row.anchor:
        return {}
    anchor = {name: part for name, part in row.anchor.items() if name in _OF_ANCHOR}
    for name in {"usual", "new"} & row.anchor.keys():
        anchor |= {name: [value_hash(one) if isinstance(one, str) else one for one in row.anchor[name]]}
        anchor |= {"limit": row.anchor.get("limit"), "key": row.anchor.get("key") or key_id()}
    return {"anchor": anchor}
