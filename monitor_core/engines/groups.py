"""What every engine says of too many models or segments, and of ids that repeat."""

from monitor_core.config.columns import Segmentation
from monitor_core.engines.base import MOST_MODELS
from monitor_core.errors import DataError
from monitor_core.summary.groups import POOLED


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
