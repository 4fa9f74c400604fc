"""One run: how it was made, what breached, and each model and column in it."""

from collections.abc import Iterator, Sequence
from typing import Any

import sqlalchemy as sa

from monitor_core.dashboard.disclosure import Disclosure, common_values
from monitor_core.dashboard.records import Json, NotFoundError, Record, in_segment
from monitor_core.dashboard.trends import metric_names, versions
from monitor_core.metrics.curves import CURVES, curve, histogram
from monitor_core.metrics.measuring import REDACTED
from monitor_core.store.explanations import load_explanation
from monitor_core.store.schema.base import in_window, storable
from monitor_core.store.schema.runs import MEASUREMENT_COLUMNS, breaches, measurements, runs
from monitor_core.summary.columns import ColumnSummary
from monitor_core.summary.groups import Segment, Summary
from monitor_core.summary.outcomes import Outcomes
from monitor_core.windows import Window

MEASUREMENT_FIELDS = [one.name for one in MEASUREMENT_COLUMNS]
_IN_FEATURE_LIST = ("psi", "js", "mean", "null_rate")
_CLASS_KEYS = ("class", "label", "prediction")


def run(record: Record, number: int) -> Json:
    row, disclosure = record.run(number), Disclosure(record)
    made = row.provenance
    window = Window(row.window_start, row.window_end)
    revisions = sa.select(*runs.c["id", "revision", "created_at"]).where(in_window(runs, record.name, window))
    explanation = load_explanation(record.connection, record.name, window)
    crossed = record.connection.execute(breaches.select().where(breaches.c.run_id == number))
    return record.window_json(row) | {
        "revision": row.revision,
        "revisions": [
            {"run": one.id, "revision": one.revision, "stored_at": record.time(one.created_at)}
            for one in record.connection.execute(revisions.order_by(runs.c.revision))
        ],
        "engine": row.engine,
        "product_version": row.product_version,
        "as_of": made["as_of"],
        "baseline": made["baseline"] | {"rows": row.baseline_row_count},
        "versions": versions(made["versions"]),
        "settings": record.privacy.definition(made["definition"], trusting=True),
        "run_url": made.get("run_url"),
        "notes": made["notes"],
        "unjudged": made["unjudged"],
        "explanation": explanation and disclosure.explanation(explanation, number).as_json(),
        "breaches": sorted(
            (disclosure.finding(_breach(one), number) for one in crossed), key=lambda one: one["severity"] != "critical"
        ),
    }


def models(record: Record, number: int, segment: Segment) -> Json:
    """Each model's metrics, curves and output distributions, and a line on each of its columns."""
    record.run(number)
    disclosure = Disclosure(record)
    names = [*metric_names(record, (), by_column=False), *_IN_FEATURE_LIST]
    found: dict[tuple[str | None, str | None], Json] = {}
    for one in measured(disclosure, number, in_segment(measurements, segment), measurements.c.metric.in_(names)):
        found.setdefault((one["model"], one["column"]), {})[one["metric"]] = _numbers(one)

    def of_model(summary: Summary) -> Json:
        model, stand_ins = summary.group.model, disclosure.class_names(summary)
        columns = [record.privacy.column(one) for one in summary.columns.values()]
        return {
            "model": model,
            "rows": summary.current.rows,
            "baseline_rows": summary.baseline.rows,
            "metrics": found.get((model, None), {}),
            "curves": {side: _curves(getattr(summary, side), stand_ins) for side in ("current", "baseline")},
            "outputs": [_traits(one) | {"histogram": histogram(one)} for one in columns if one.role != "feature"],
            "columns": [_traits(one) | {"metrics": found.get((model, one.name), {})} for one in columns],
        }

    return {"models": [of_model(summary) for summary in record.summaries(number, segment)]}


def columns(record: Record, number: int, segment: Segment, name: str | None) -> Json:
    """The distributions and every metric of the named column, or of them all, for each model."""
    record.run(number)
    disclosure, which = Disclosure(record), [in_segment(measurements, segment)]
    if name is not None:
        which.append(measurements.c.column_name == storable(name))
    found: dict[tuple[str | None, str | None], Json] = {}
    for one in measured(disclosure, number, *which):
        found.setdefault((one["model"], one["column"]), {})[one["metric"]] = _numbers(one)
    listed = [
        _traits(column)
        | {
            "model": summary.group.model,
            "metrics": found.get((summary.group.model, column.name), {}),
            "edges": column.bins.edges if column.bins else None,
            "histogram": histogram(column),
            "values": common_values(column),
        }
        for summary in record.summaries(number, segment)
        for column in map(record.privacy.column, summary.columns.values())
        if name in (None, column.name)
    ]
    if name is not None and not listed:
        raise NotFoundError(f"This window has no column {name!r}{' in this segment' if segment else ''}.")
    return {"columns": listed}


def measured(disclosure: Disclosure, number: int, *which: sa.ColumnElement[bool]) -> Iterator[Json]:
    """A run's measurements, but for those of segments too small to name."""
    query = sa.select(*MEASUREMENT_COLUMNS).where(measurements.c.run_id == number, *which)
    named = {(), *disclosure.segments(number)}
    for row in disclosure.record.connection.execute(query).all():
        one = dict(zip(MEASUREMENT_FIELDS, row, strict=True))
        if one["segment"] in named:
            if disclosure.record.privacy.withholds(one["column"], one["metric"]):
                one |= {"value": None, "baseline": None, "reason": REDACTED}
            one["segment"] = dict(one["segment"]) or None
            yield one


def _breach(row: sa.Row[Any]) -> Json:
    plain = {name: getattr(row, name) for name in ("policy", "model", "metric", "severity", "value", "threshold")}
    return plain | {"segment": dict(row.segment) or None, "column": row.column_name, "change": row.change}


def _numbers(measurement: Json, extras: Sequence[str] = MEASUREMENT_FIELDS[5:]) -> Json:
    said = {name: value for name in extras if (value := measurement[name]) is not None and value is not False}
    return {"value": measurement["value"], **said}


def _traits(column: ColumnSummary) -> Json:
    return {name: getattr(column, name) for name in ("name", "kind", "role", "redacted", "problem")}


def _curves(outcomes: Outcomes, stand_ins: dict[str, str]) -> Json:
    return {
        name: [
            {key: stand_ins.get(value, value) if key in _CLASS_KEYS else value for key, value in row.items()}
            for row in rows
            # With hundreds of classes, nearly every cell of the matrix is empty.
            if name != "confusion_matrix" or row["count"]
        ]
        for name in CURVES
        if (rows := curve(name, outcomes))
    }
