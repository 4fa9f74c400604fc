"""A group's summary in two parts, so that late labels rewrite only the small one."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import sqlalchemy as sa

from monitor_core.store.packing import pack, unpack
from monitor_core.store.schema.runs import summaries
from monitor_core.summary.groups import Group, Summary
from monitor_core.summary.outcomes import Outcomes


class SummaryRow(NamedTuple):
    summary: Summary
    copies: dict[str, dict[str, Any]]
    """What charts over time need of it: for each such column of the table, something of each measured column."""


def save_summaries(connection: sa.Connection, run: int, rows: Sequence[SummaryRow]) -> None:
    values = [{"run_id": run, **one.group._asdict(), **pack_summary(one), **copies} for one, copies in rows]
    connection.execute(summaries.insert(), values)


def replace_labelled(connection: sa.Connection, run: int, past: int, label: str, rows: Sequence[SummaryRow]) -> None:
    """Give the run the label's part of these summaries, and the `past` run the parts that they replace."""
    parts, mine = list(rows[0].copies), summaries.c.run_id == run
    query = sa.select(*summaries.c[("model", "segment", "labelled", *parts)]).where(mine)
    before = {Group(row.model, row.segment): row._mapping for row in connection.execute(query)}
    superseded = [{"run_id": past, **group._asdict(), "content": row["labelled"]} for group, row in before.items()]
    connection.execute(summaries.insert().values({part: {} for part in parts}), superseded)
    values = [
        {"labelled": _pack_labelled(one), "of_model": one.group.model, "of_segment": one.group.segment}
        | {
            part: {name: old for name, old in before[one.group][part].items() if name != label} | copies[part]
            for part in parts
        }
        for one, copies in rows
    ]
    of_group = (
        one.is_not_distinct_from(sa.bindparam(f"of_{one.name}", type_=one.type))
        for one in summaries.c["model", "segment"]
    )
    connection.execute(summaries.update().where(mine, *of_group), values)


def pack_summary(summary: Summary) -> dict[str, bytes]:
    """The values of `content` and `labelled`."""
    columns = {name: one for name, one in summary.columns.items() if one.role != "label"}
    rest = replace(
        summary, current=Outcomes(summary.current.rows), baseline=Outcomes(summary.baseline.rows), columns=columns
    )
    return {"content": pack(Summary, [rest]), "labelled": _pack_labelled(summary)}


def _pack_labelled(summary: Summary) -> bytes:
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
