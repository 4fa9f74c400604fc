"""What every engine says of text where numbers should be. A `shape` shows it without giving a value away."""

from monitor_core.engines.base import Reading
from monitor_core.errors import DataError
from monitor_core.summary.groups import Summary


def text_in_output(name: str, shape: str) -> DataError:
    return DataError(f"The column {name!r} should hold numbers, but has text like {shape!r}.")


def flag_text(reading: Reading, summary: Summary, name: str, shape: str, current: int, baseline: int) -> None:
    """`current` and `baseline` count the group's rows in which a feature has such text."""
    if current:
        summary.columns[name].problem = f"it should hold numbers, but has text like {shape!r}"
    elif baseline and not summary.group.segment:
        reading.summary.notes.append(
            f"In the baseline, {name} has text like {shape!r} in {baseline:,} rows, which count as missing."
        )
