"""The dashboard of one monitor as a single file: the same pages, with the API's answers inside."""

import json
from collections.abc import Callable, Iterator
from datetime import datetime
from functools import partial
from typing import Any

from monitor_core.dashboard import details, incidents, monitors, page, trends
from monitor_core.dashboard.records import DateRange, Json, Record
from monitor_core.errors import ConfigError
from monitor_core.store.outline import MAPPED_METRICS
from monitor_core.summary.groups import Segment

# Once the answers fill this much, the lesser ones are left out, so that the file can still be sent by e-mail.
BUDGET_BYTES = 5_000_000

Answer = tuple[str, Callable[[], Json]]


def report(record: Record, windows: int, now: datetime) -> str:
    span = DateRange(most=windows)
    monitor, listed = monitors.monitor(record, now), trends.windows(record, span)
    if not listed["windows"]:
        raise ConfigError(f"The store has no windows of {record.name}. Run or backfill it first.")
    found = incidents.listing(record.connection, [record], closed=True)
    newest, *earlier = reversed(listed["windows"])
    earlier[2:] = sorted(earlier[2:], key=lambda window: window["status"] == "ok")
    runs = [window["run"] for window in (newest, *earlier)]
    answers = {_key(""): monitor, _key("/windows"): listed, _key("/incidents"): found}
    answers |= {_key("/estimates"): trends.estimates(record, span), _key("/quality"): trends.quality(record, span)}
    answers[_key("/deliveries")] = incidents.deliveries(record)
    answers |= {key: answer() for key, answer in (*_trends(record, span, ()), *_run(record, runs[0], ()))}
    size = len(page.encode(answers))
    for key, answer in _lesser(record, span, monitor, found, runs):
        if size >= BUDGET_BYTES:
            break
        if key not in answers:
            answers[key] = _rounded(answer())
            size += len(page.encode(answers[key]))
    for content in answers.values():
        # A report is sent on, and who is alerted, at which address, is no part of its news.
        content.get("settings", {}).pop("notify", None)
        if content.get("error"):
            content["error"] = "see the run's log"
        for delivery in content.get("deliveries", ()):
            delivery["error"] = delivery["error"] and "not delivered"
    boot = {"report": record.name, "made_at": record.time(now), "answers": record.privacy.without_names(answers)}
    return page.document(f"{record.name}, {newest['label']} · Driftline", boot)


def _lesser(record: Record, span: DateRange, monitor: Json, found: Json, runs: list[int]) -> Iterator[Answer]:
    """What a reader is most likely to open comes first."""
    for one in found["incidents"]:
        yield _key(f"/incidents/{one['id']}"), partial(incidents.incident, record, one["id"])
    newest = [column for model in details.models(record, runs[0], ())["models"] for column in model["columns"]]
    newest.sort(key=lambda column: -(column["metrics"].get("psi", {}).get("value") or 0))
    segments = [tuple(segment.items()) for segment in monitor["segments"]]
    features = list(dict.fromkeys(column["name"] for column in newest))
    for column in features[:20]:
        yield _series(record, span, (), column)
    for run in runs[1:3]:
        yield from _run(record, run, ())
    for run in runs:
        yield _key(f"/runs/{run}"), partial(details.run, record, run)
    for segment in segments:
        yield from (*_trends(record, span, segment), *_run(record, runs[0], segment))
    for column in features[20:]:
        yield _series(record, span, (), column)
    for run in runs[3:]:
        yield from _run(record, run, ())
    for segment in segments:
        yield from (_series(record, span, segment, column) for column in features)
    for run in runs[1:]:
        for segment in segments:
            yield from _run(record, run, segment)


def _trends(record: Record, span: DateRange, segment: Segment) -> Iterator[Answer]:
    for column in (None, *record.outline["outputs"]):
        yield _series(record, span, segment, column)
    for column in record.outline["outputs"]:
        yield _key("/shares", segment, column), partial(trends.shares, record, span, segment, column)
    for metric in MAPPED_METRICS:
        yield _key("/drift", segment, metric), partial(trends.drift, record, span, segment, metric)


def _series(record: Record, span: DateRange, segment: Segment, column: str | None) -> Answer:
    return _key("/series", segment, column), partial(trends.series, record, span, segment, column, ())


def _run(record: Record, run: int, segment: Segment) -> Iterator[Answer]:
    yield _key(f"/runs/{run}"), partial(details.run, record, run)
    yield _key(f"/runs/{run}/models", segment), partial(details.models, record, run, segment)
    yield _key(f"/runs/{run}/columns", segment), partial(details.columns, record, run, segment, None)


def _rounded(content: Any) -> Any:
    """To more digits than any page shows, which makes room for more windows."""
    if isinstance(content, float):
        return float(f"{content:.7g}") if abs(content) < 1000 else round(content, 4)
    if isinstance(content, dict):
        return {key: _rounded(item) for key, item in content.items()}
    return [_rounded(item) for item in content] if isinstance(content, list | tuple) else content


def _key(path: str, segment: Segment = (), choice: str | None = None) -> str:
    """As web/api.js spells it."""
    named = json.dumps(dict(segment), ensure_ascii=False, separators=(",", ":")) if segment else ""
    return f"{path}|{named}|{choice or ''}"
