"""Writes and reads a run's measurements."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Any

import sqlalchemy as sa

from monitor_core.metrics.metric import Measurement
from monitor_core.store.schema.base import segment_text, storable
from monitor_core.store.schema.runs import measurements
from monitor_core.summary.groups import Group

_MEASUREMENT_COLUMNS = [measurements.c[one.name.replace("column", "column_name")] for one in fields(Measurement)]


def load_measurements(connection: sa.Connection, run: int) -> list[Measurement]:
    rows = connection.execute(sa.select(*_MEASUREMENT_COLUMNS).where(measurements.c.run_id == run))
    return [Measurement(*row) for row in rows]


def move_measurements(connection: sa.Connection, run: int, other: int, label: str) -> None:
    """Give another run those of whole models and of the label's column."""
    is_labelled = sa.or_(measurements.c.column_name.is_(None), measurements.c.column_name == label)
    connection.execute(measurements.update().where(measurements.c.run_id == run, is_labelled).values(run_id=other))


def save_measurements(
    connection: sa.Connection, run_id: int, values: Sequence[Measurement], named: Mapping[Group, Group]
) -> None:
    """Straight through the driver, since a run with segments has tens of thousands."""
    segments = {group.segment: segment_text(stored.segment) for group, stored in named.items()}
    rows = [
        (
            run_id,
            storable(one.model),
            segments.get(one.segment) or segment_text(one.segment),
            one.column,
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
    target = f"{measurements.name} (run_id, {', '.join(column.name for column in _MEASUREMENT_COLUMNS)})"
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql(f"INSERT INTO {target} VALUES ({', '.join('?' * len(rows[0]))})", rows)
        return
    cursor: Any = connection.connection.cursor()
    with cursor, cursor.copy(f"COPY {target} FROM STDIN") as copy:
        for row in rows:
            copy.write_row(row)
