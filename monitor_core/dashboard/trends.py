"""Numbers over time. Every list of them is aligned with the `runs` beside it, oldest first."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa
from pydantic_core import from_json

from monitor_core.dashboard.records import DateRange, Json, Record, in_segment
from monitor_core.errors import ConfigError, suggest
from monitor_core.store.outline import MAPPED_METRICS
from monitor_core.store.quality import check_history
from monitor_core.store.schema.base import storable
from monitor_core.store.schema.explanations import estimates as estimated
from monitor_core.store.schema.runs import breaches, measurements, runs, summaries
from monitor_core.summary.columns import QUOTABLE_COUNT
from monitor_core.summary.groups import Segment
from monitor_core.windows import Window

_PARTS = ("value", "baseline", "degradation", "provisional", "approximate", "reason")


def windows(record: Record, span: DateRange) -> Json:
    """Each window's status, with its model versions and the thresholds that its models were held to."""
    parts = (runs.c.provenance[key].label(key) for key in ("versions", "limits"))
    return {
        "windows": [
            record.window_json(run)
            | {
                "versions": versions(run.versions),
                "limits": [
                    dict(zip(("policy", "model", "metric", "threshold"), one, strict=True)) for one in run.limits
                ],
            }
            for run in record.windows(span, *parts)
        ]
    }


def versions(stored: list[Json]) -> list[Json]:
    return [version for version in stored if version["rows"] >= QUOTABLE_COUNT]


def series(record: Record, span: DateRange, segment: Segment, column: str | None, metrics: Sequence[str]) -> Json:
    """Metrics of one column, or else of the whole model. A part that has nothing in any window is left out."""
    chosen, privacy = record.windows(span), record.privacy
    at = {run.id: position for position, run in enumerate(chosen)}
    names = [name for name in metric_names(record, metrics, column is not None) if not privacy.withholds(column, name)]
    query = sa.select(*measurements.c[("run_id", "model", "metric", *_PARTS)]).where(
        measurements.c.run_id.in_(at),
        measurements.c.metric.in_(names),
        measurements.c.column_name == storable(column),
        in_segment(measurements, segment),
    )
    blank = (None,) * len(_PARTS)
    found: dict[tuple[str | None, str], list[Sequence[Any]]] = {}
    for row in record.connection.execute(query).all():
        if (key := (row[1], row[2])) not in found:
            found[key] = [blank] * len(at)
        found[key][at[row[0]]] = row[3:]
    lines = [
        {"model": model, "column": column, "metric": metric}
        | {
            part: values
            for part, values in zip(_PARTS, zip(*rows, strict=True), strict=True)
            if part == "value" or any(value is not None and value is not False for value in values)
        }
        for (model, metric), rows in sorted(found.items(), key=lambda item: (item[0][0] or "", item[0][1]))
    ]
    return _axis(record, chosen) | {"series": lines}


def metric_names(record: Record, asked: Sequence[str], by_column: bool | None = None) -> list[str]:
    """The metrics that were asked for, by any of their names; or else all of a column, of a model, or of both."""
    known = {name.lower(): one["name"] for one in record.metrics for name in (one["name"], *one["aliases"])}
    if unknown := [name for name in asked if name.lower() not in known]:
        raise ConfigError(f"metric: {record.name} does not measure {unknown[0]!r}. {suggest(unknown[0], known)}")
    return [known[name.lower()] for name in asked] or [
        one["name"] for one in record.metrics if by_column in (None, one["family"] in ("profile", "drift"))
    ]


def drift(record: Record, span: DateRange, segment: Segment, metric: str) -> Json:
    """For each model, a row of scores for each column, and the runs in which any policy found it in breach."""
    if metric not in MAPPED_METRICS:
        raise ConfigError(f"metric: The drift map has {' and '.join(MAPPED_METRICS)}, not {metric!r}.")
    chosen = record.windows(span)
    crossed = sa.select(*breaches.c["run_id", "model", "column_name"]).where(
        breaches.c.run_id.in_([run.id for run in chosen]),
        breaches.c.column_name.is_not(None),
        in_segment(breaches, segment),
    )
    marked: dict[tuple[str | None, str], set[int]] = {}
    for run, model, column in record.connection.execute(crossed).all():
        marked.setdefault((model, column), set()).add(run)
    models = [
        {
            "model": model,
            "columns": [
                {
                    "column": name,
                    "value": [scores.get(name) for scores in by_run],
                    "breached": sorted(marked.get((model, name), ())),
                }
                for name in sorted(set[str]().union(*by_run))
            ],
        }
        for model, by_run in _copies(record, chosen, segment, metric)
    ]
    return _axis(record, chosen) | {"metric": metric, "models": models}


def shares(record: Record, span: DateRange, segment: Segment, column: str) -> Json:
    """For each model, an output's rows by class or by the baseline's bins."""
    if column not in (outputs := record.outline["outputs"]):
        raise ConfigError(f"column: {column!r} is not an output of {record.name}. {suggest(column, outputs)}")
    chosen = record.windows(span)
    models = [
        {"model": model, "counts": [outputs.get(column) for outputs in by_run]}
        for model, by_run in _copies(record, chosen, segment, "shares")
    ]
    return _axis(record, chosen) | {"column": column, "models": models}


def estimates(record: Record, span: DateRange) -> Json:
    """Estimated performance with its interval, under the name of the metric that is estimated."""
    chosen = record.windows(span)
    at = {(run.window_start, run.window_end): position for position, run in enumerate(chosen)}
    parts = {"value": "estimate", "low": "low", "high": "high", "baseline": "baseline"}
    query = estimated.select().where(
        estimated.c.monitor == record.name, estimated.c.window_end.in_([end for _, end in at])
    )
    lines: dict[tuple[str | None, str], Json] = {}
    for row in record.connection.execute(query).mappings():
        if (position := at.get((row["window_start"], row["window_end"]))) is not None:
            if (key := (row["model"], row["metric"])) not in lines:
                lines[key] = {"model": key[0], "metric": key[1], **{part: [None] * len(at) for part in parts}}
            for part, name in parts.items():
                lines[key][part][position] = row[name]
    return _axis(record, chosen) | {"estimates": list(lines.values())}


def quality(record: Record, span: DateRange) -> Json:
    """Each data-quality check, with what it found in each window."""
    chosen = record.windows(span)
    history = check_history(record.connection, record.name, since=chosen[0].window_start) if chosen else {}
    checks: dict[str, Json] = {}
    for position, run in reversed(list(enumerate(chosen))):
        for one in history.get(Window(run.window_start, run.window_end), ()):
            if one.name not in checks:
                traits = {name: getattr(one, name) for name in ("name", "type", "column", "severity", "blocks")}
                checks[one.name] = traits | {part: [None] * len(chosen) for part in ("status", "detail", "ran_on")}
            found = {
                "status": one.status,
                "detail": record.privacy.words(one.column, "expectation", one.detail),
                "ran_on": one.ran_on,
            }
            for part, value in found.items():
                checks[one.name][part][position] = value
    return _axis(record, chosen) | {"checks": list(checks.values())}


def _copies(
    record: Record, chosen: Sequence[sa.Row[Any]], segment: Segment, part: str
) -> list[tuple[str | None, list[Json]]]:
    """For each model, what each window keeps beside its summary."""
    at = {run.id: position for position, run in enumerate(chosen)}
    # Pydantic parses these several times faster than the driver would.
    query = sa.select(summaries.c.run_id, summaries.c.model, sa.cast(summaries.c[part], sa.Text)).where(
        summaries.c.run_id.in_(at), in_segment(summaries, segment)
    )
    found: dict[str | None, list[Json]] = {}
    for run, model, content in record.connection.execute(query):
        found.setdefault(model, [{}] * len(at))[at[run]] = from_json(content)
    return sorted(found.items(), key=lambda item: item[0] or "")


def _axis(record: Record, chosen: Sequence[sa.Row[Any]]) -> Json:
    return {"runs": [run.id for run in chosen], "starts": [record.time(run.window_start) for run in chosen]}
