"""A group's summary in two parts, so that late labels rewrite only the small one."""

from dataclasses import replace

import sqlalchemy as sa

from monitor_core.store.packing import pack, unpack
from monitor_core.store.schema.runs import summaries
from monitor_core.summary.groups import Summary
from monitor_core.summary.outcomes import Outcomes


def pack_summary(summary: Summary) -> dict[str, bytes]:
    """The values of `content` and `labelled`."""
    columns = {name: one for name, one in summary.columns.items() if one.role != "label"}
    rest = replace(
        summary, current=Outcomes(summary.current.rows), baseline=Outcomes(summary.baseline.rows), columns=columns
    )
    return {"content": pack(Summary, [rest]), "labelled": pack_labelled(summary)}


def pack_labelled(summary: Summary) -> bytes:
    """It is a whole summary too, of the label alone."""
    columns = {name: one for name, one in summary.columns.items() if one.role == "label"}
    return pack(Summary, [replace(summary, columns=columns)])


def unpack_summary(content: bytes, labelled: bytes | None) -> Summary:
    (summary,) = unpack(Summary, content)
    for late in unpack(Summary, labelled) if labelled else ():
        summary.current, summary.baseline = late.current, late.baseline
        summary.columns |= late.columns
    return summary


def load_summaries(connection: sa.Connection, run: int, *which: sa.ColumnElement[bool]) -> list[Summary]:
    """Each model whole, then its segments."""
    query = sa.select(*summaries.c["content", "labelled"]).where(summaries.c.run_id == run, *which)
    found = (unpack_summary(*row) for row in connection.execute(query))
    return sorted(
        found,
        key=lambda one: (
            one.group.model or "",
            [(name, value is None, value or "") for name, value in one.group.segment],
        ),
    )


def whole_summaries(connection: sa.Connection, run: int) -> list[Summary]:
    return load_summaries(connection, run, summaries.c.segment.is_(None))
