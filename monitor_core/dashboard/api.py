"""The routes of the JSON API. docs/api.md describes each."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Annotated, Literal

import sqlalchemy as sa
from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, ConfigDict, Field

from monitor_core.config.sources import moment_from
from monitor_core.dashboard import details, exports, incidents, monitors, trends
from monitor_core.dashboard.access import Viewer, refuse_cross_site
from monitor_core.dashboard.disclosure import Disclosure
from monitor_core.dashboard.page import encode
from monitor_core.dashboard.records import (
    MOST_WINDOWS,
    USUAL_WINDOWS,
    DateRange,
    Record,
    all_records,
    in_segment,
    parse_segment,
)
from monitor_core.errors import ConfigError
from monitor_core.store import incidents as actions
from monitor_core.store.database import Store
from monitor_core.store.schema.base import storable
from monitor_core.store.schema.runs import measurements
from monitor_core.summary.groups import Segment

router = APIRouter()


class Visit:
    """One request's viewer, and the part of the store that is theirs to see."""

    def __init__(self, request: Request) -> None:
        self.viewer: Viewer = request.state.viewer
        self._request = request

    @property
    def store(self) -> Store:
        store: Store = self._request.app.state.store()
        return store

    def check(self, name: str) -> None:
        """Asked before the store is, so that a refusal does not tell which monitors exist."""
        if not self.viewer.readable([name]):
            raise HTTPException(403, "You may not see this monitor.")

    @contextmanager
    def monitor(self, name: str) -> Iterator[Record]:
        self.check(name)
        with self.store.reading() as connection:
            yield Record.find(connection, name)

    @contextmanager
    def monitors(self) -> Iterator[tuple[sa.Connection, list[Record]]]:
        with self.store.reading() as connection:
            records = all_records(connection)
            readable = set(self.viewer.readable([record.name for record in records]))
            yield connection, [record for record in records if record.name in readable]


class IncidentAction(BaseModel):
    model_config = ConfigDict(extra="forbid")

    note: Annotated[str, Field(max_length=1000)] = ""
    until: str | None = None


def _span(
    first: Annotated[str | None, Query(alias="from")] = None,
    to: str | None = None,
    last: Annotated[int | None, Query(ge=1, le=MOST_WINDOWS)] = None,
) -> DateRange:
    return DateRange(first, to, last or (MOST_WINDOWS if first or to else USUAL_WINDOWS))


def _segment(segment: str | None = None) -> Segment:
    return parse_segment(segment)


def _json(content: object) -> Response:
    return Response(encode(content), media_type="application/json")


def _answer(record: Record, content: object) -> Response:
    return _json(record.privacy.without_names(content))


Visiting = Annotated[Visit, Depends()]
InSpan = Annotated[DateRange, Depends(_span)]
InSegment = Annotated[Segment, Depends(_segment)]
Metrics = Annotated[list[str], Query(default_factory=list)]


@router.get("/metrics")
def prometheus(visit: Visiting) -> Response:
    with visit.monitors() as (connection, records):
        return Response(
            exports.prometheus(connection, records, datetime.now(UTC)), media_type="text/plain; version=0.0.4"
        )


@router.get("/api/monitors")
def overview(visit: Visiting) -> Response:
    with visit.monitors() as (connection, records):
        return _json(monitors.overview(connection, records, datetime.now(UTC)))


@router.get("/api/incidents")
def all_incidents(visit: Visiting, closed: bool = False) -> Response:
    with visit.monitors() as (connection, records):
        return _json(incidents.listing(connection, records, closed=closed))


@router.get("/api/monitors/{name}")
def monitor(visit: Visiting, name: str) -> Response:
    with visit.monitor(name) as record:
        return _answer(record, monitors.monitor(record, datetime.now(UTC)) | {"may_edit": visit.viewer.may_edit(name)})


@router.get("/api/monitors/{name}/windows")
def windows(visit: Visiting, name: str, span: InSpan) -> Response:
    with visit.monitor(name) as record:
        return _answer(record, trends.windows(record, span))


@router.get("/api/monitors/{name}/series")
def series(
    visit: Visiting, name: str, span: InSpan, segment: InSegment, metric: Metrics, column: str | None = None
) -> Response:
    with visit.monitor(name) as record:
        return _answer(record, trends.series(record, span, segment, column, metric))


@router.get("/api/monitors/{name}/drift")
def drift(visit: Visiting, name: str, span: InSpan, segment: InSegment, metric: str = "psi") -> Response:
    with visit.monitor(name) as record:
        return _answer(record, trends.drift(record, span, segment, metric))


@router.get("/api/monitors/{name}/shares")
def shares(visit: Visiting, name: str, span: InSpan, segment: InSegment, column: str) -> Response:
    with visit.monitor(name) as record:
        return _answer(record, trends.shares(record, span, segment, column))


@router.get("/api/monitors/{name}/estimates")
def estimates(visit: Visiting, name: str, span: InSpan) -> Response:
    with visit.monitor(name) as record:
        return _answer(record, trends.estimates(record, span))


@router.get("/api/monitors/{name}/quality")
def quality(visit: Visiting, name: str, span: InSpan) -> Response:
    with visit.monitor(name) as record:
        return _answer(record, trends.quality(record, span))


@router.get("/api/monitors/{name}/measurements.csv")
def download(
    visit: Visiting, name: str, span: InSpan, metric: Metrics, column: str | None = None, segment: str | None = None
) -> Response:
    with visit.monitor(name) as record:
        chosen = [record.window_json(run) for run in record.windows(span)]
        which = [
            *([measurements.c.metric.in_(trends.metric_names(record, metric))] if metric else ()),
            *([measurements.c.column_name == storable(column)] if column is not None else ()),
            *([in_segment(measurements, parse_segment(segment))] if segment is not None else ()),
        ]
    return StreamingResponse(
        exports.measurements_csv(visit.store, Disclosure(record), chosen, which),
        media_type="text/csv",
        headers={"Content-Disposition": f'attachment; filename="{record.name}.csv"'},
    )


@router.get("/api/monitors/{name}/runs/{run}")
def one_run(visit: Visiting, name: str, run: int) -> Response:
    with visit.monitor(name) as record:
        return _answer(record, details.run(record, run))


@router.get("/api/monitors/{name}/runs/{run}/measurements")
def run_measurements(visit: Visiting, name: str, run: int) -> Response:
    with visit.monitor(name) as record:
        return _answer(record, {"measurements": list(details.measured(Disclosure(record), record.run(run).id))})


@router.get("/api/monitors/{name}/runs/{run}/models")
def run_models(visit: Visiting, name: str, run: int, segment: InSegment) -> Response:
    with visit.monitor(name) as record:
        return _answer(record, details.models(record, run, segment))


@router.get("/api/monitors/{name}/runs/{run}/columns")
def run_columns(visit: Visiting, name: str, run: int, segment: InSegment, column: str | None = None) -> Response:
    with visit.monitor(name) as record:
        return _answer(record, details.columns(record, run, segment, column))


@router.get("/api/monitors/{name}/deliveries")
def deliveries(visit: Visiting, name: str) -> Response:
    with visit.monitor(name) as record:
        return _answer(record, incidents.deliveries(record))


@router.get("/api/monitors/{name}/incidents")
def its_incidents(visit: Visiting, name: str, closed: bool = False) -> Response:
    with visit.monitor(name) as record:
        return _answer(record, incidents.listing(record.connection, [record], closed=closed))


@router.get("/api/monitors/{name}/incidents/{number}")
def incident(visit: Visiting, name: str, number: int) -> Response:
    with visit.monitor(name) as record:
        return _answer(record, incidents.incident(record, number))


@router.post("/api/monitors/{name}/incidents/{number}/{action}", dependencies=[Depends(refuse_cross_site)])
def act(
    visit: Visiting,
    name: str,
    number: int,
    action: Literal["acknowledge", "mute", "unmute", "accept"],
    body: IncidentAction,
) -> Response:
    visit.check(name)
    if not visit.viewer.may_edit(name):
        raise HTTPException(403, "You may not change this monitor's incidents.")
    with visit.monitor(name) as record:
        incidents.find(record, number)
    who = {"actor": visit.viewer.name, "note": body.note}
    if action == "acknowledge":
        actions.acknowledge(visit.store, number, **who)
    elif action == "accept":
        actions.accept(visit.store, number, **who)
    elif action == "unmute":
        actions.mute(visit.store, number, None, **who)
    elif body.until:
        until = record.calendar.instant(moment_from(body.until, "until"))
        actions.mute(visit.store, number, until.astimezone(record.zone), **who)
    else:
        raise ConfigError("until: Give the date on which the mute ends.")
    return incident(visit, name, number)
