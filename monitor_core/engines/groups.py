"""Which models and segments a request reports, and what there is to say of too many, or of ids that repeat."""

from collections.abc import Mapping, Set

from monitor_core.config.columns import Segmentation
from monitor_core.engines.base import MOST_MODELS, Request
from monitor_core.errors import DataError
from monitor_core.summary.groups import POOLED, Group, Segment, is_pooled


def reported_groups(request: Request, sizes: Mapping[Group, tuple[int, int]], conditions: Set[Segment]) -> list[Group]:
    """Each model whole, then its segments. `sizes` has every group that there could be, with its rows on each side."""
    # A baseline table with no model column is every model's baseline, and so brings no model of its own.
    is_shared = request.table is not None and not request.table.model
    with_rows = [group for group, sides in sizes.items() if any(sides)]
    models = [
        group
        for group, (current, baseline) in sizes.items()
        if not group.segment and (group.model is None or current or (baseline and not is_shared))
    ]
    # Which segments are pooled depends on the window, so stored ones say nothing of those.
    pooling = {_columns(group) for group in with_rows if is_pooled(group)}
    stored = request.stored.absent_from([*models, *with_rows]) if request.stored else []
    stored = [group for group in stored if _columns(group) not in pooling]
    names = {group.model for group in (*models, *stored)}
    # A condition that any row meets is reported for every model.
    met = conditions & {group.segment for group in (*with_rows, *stored)}
    segments = [
        group
        for group, sides in sizes.items()
        if group.segment and group.model in names and (any(sides) or group.segment in met)
    ]
    # A condition that the window does not meet is among the segments now, and may be stored under a pseudonym too.
    absent = set(request.stored.absent_from([*models, *segments])) if request.stored else set()
    found = dict.fromkeys([*models, *segments, *(group for group in stored if group in absent)] or [Group()])
    return sorted(found, key=lambda one: (one.model or "", bool(one.segment)))


def condition_segment(segmentation: Segmentation) -> Segment:
    return (("name", segmentation.name),)


def pooled_segment(segmentation: Segmentation) -> Segment:
    return tuple((name, POOLED) for name in segmentation.columns)


def _columns(group: Group) -> tuple[str, ...]:
    return tuple(name for name, _ in group.segment)


def too_many_models(found: int) -> DataError:
    return DataError(
        f"columns.model: There are {found:,} models, and the limit is {MOST_MODELS}. "
        "If these are versions of one model, use columns.version."
    )


def pooled_note(segmentation: Segmentation, pooled: int, most: int) -> str:
    by = ", ".join(segmentation.columns)
    return f"The {pooled:,} smallest segments by {by} are pooled as {POOLED}; max_segments is {most}."


def repeated_ids_note(ids: int, rows: int) -> str:
    repeat = "id repeats" if ids == 1 else "ids repeat"
    return f"Duplicate ids: {ids:,} {repeat} in this window, so {rows:,} of its rows may be copies. All are measured."
