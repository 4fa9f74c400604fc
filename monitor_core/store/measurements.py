"""Writes and reads a run's measurements."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import fields
from typing import Any

import sqlalchemy as sa

from monitor_core.metrics.metric import Measurement
from monitor_core.store.schema.base import segment_text, storable
from monitor_core.store.schema.runs import measurements, numbers, runs, subjects
from monitor_core.summary.groups import Group

_MEASUREMENT_COLUMNS = [measurements.c[one.name.replace("column", "column_name")] for one in fields(Measurement)]

_Names = tuple[str | None, str | None, str | None]
"""A model, a segment and a column, as they are stored."""


def load_measurements(connection: sa.Connection, run: int) -> list[Measurement]:
    rows = connection.execute(sa.select(*_MEASUREMENT_COLUMNS).where(measurements.c.run_id == run))
    return [Measurement(*row) for row in rows]


def save_measurements(
    connection: sa.Connection, monitor: str, run: int, values: Sequence[Measurement], named: Mapping[Group, Group]
) -> None:
    """Straight through the driver, since a run with segments has tens of thousands."""
    segments = {group.segment: segment_text(stored.segment) for group, stored in named.items()}
    stored = {
        (model, segment, column): (storable(model), segments.get(segment) or segment_text(segment), storable(column))
        for model, segment, column in dict.fromkeys((one.model, one.segment, one.column) for one in values)
    }
    found = _subject_ids(connection, monitor, stored.values())
    ids = {key: found[subject] for key, subject in stored.items()}
    rows = [
        (
            run,
            ids[one.model, one.segment, one.column],
            one.metric,
            one.value,
            one.baseline,
            storable(one.reason),
            one.delta,
            one.degradation,
            one.label_coverage,
            one.provisional,
            one.approximate,
            one.note,
        )
        for one in values
    ]
    _copy(connection, numbers, numbers.c.keys(), rows)


def move_measurements(connection: sa.Connection, monitor: str, run: int, other: int, label: str) -> None:
    """Give another run those of whole models and of the label's column."""
    for is_labelled in (subjects.c.column_name.is_(None), subjects.c.column_name == label):
        own = sa.select(subjects.c.id).where(subjects.c.monitor == monitor, is_labelled)
        connection.execute(
            numbers.update().where(numbers.c.run_id == run, numbers.c.subject_id.in_(own)).values(run_id=other)
        )


def unmeasured(monitor: str) -> sa.ColumnElement[bool]:
    """Whether a subject is one of which no run of the monitor has a number."""
    own = sa.select(runs.c.id).where(runs.c.monitor == monitor).scalar_subquery()
    return ~sa.exists().where(numbers.c.run_id.in_(own), numbers.c.subject_id == subjects.c.id)


def _subject_ids(connection: sa.Connection, monitor: str, wanted: Collection[_Names]) -> dict[_Names, int]:
    """Those that are new are added."""
    names = [sa.type_coerce(one, sa.Text) for one in subjects.c[2:]]
    query = sa.select(subjects.c.id, *names).where(subjects.c.monitor == monitor)
    if len(columns := {column for _, _, column in wanted} - {None}) == 1:
        query = query.where(sa.or_(names[-1].is_(None), names[-1] == columns.pop()))
    found = {(model, segment, column): number for number, model, segment, column in connection.execute(query)}
    if new := [(monitor, *subject) for subject in dict.fromkeys(wanted) if subject not in found]:
        _copy(connection, subjects, subjects.c.keys()[1:], new)
        return _subject_ids(connection, monitor, wanted)
    return found


def _copy(connection: sa.Connection, table: sa.Table, columns: Sequence[str], rows: Sequence[tuple[Any, ...]]) -> None:
    target = f"{table.name} ({', '.join(columns)})"
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql(f"INSERT INTO {target} VALUES ({', '.join('?' * len(columns))})", rows)
        return
    cursor: Any = connection.connection.cursor()
    with cursor, cursor.copy(f"COPY {target} FROM STDIN") as copy:
        for row in rows:
            copy.write_row(row)
