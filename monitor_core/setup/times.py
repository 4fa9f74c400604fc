"""Proposes the timestamp column, and its format."""

from collections.abc import Sequence
from itertools import product

import pandas as pd

from monitor_core.errors import ConfigError
from monitor_core.setup.survey import Sampled
from monitor_core.sources.files.csv_types import ANY_DATE

_SCORING = ("prediction", "predicted", "pred", "scored", "scoring", "score", "inference", "served", "request")
_LOGGING = ("ts", "timestamp", "event", "logged", "log", "created", "run")
_TIMES = ("ts", "timestamp", "time", "datetime", "date", "at", "dt", "ds", "epoch", "unix")
_OTHER_EVENTS = ("label", "labelled", "labeled", "outcome", "updated", "modified", "birth", "dob", "signup", "expiry")
# Each reading of a number covers the years from 2001 to 2096.
_NUMBERED = {
    "%Y%m%d": (20010101, 20961231),
    "epoch_seconds": (1e9, 4e9),
    "epoch_millis": (1e12, 4e12),
    "epoch_micros": (1e15, 4e15),
}
_DATES = [
    *(mark.join([*order, year]) for order in (("%d", "%m"), ("%m", "%d")) for mark in "/-." for year in ("%Y", "%y")),
    *(mark.join(["%d", month, year]) for month in ("%b", "%B") for mark in " -" for year in ("%Y", "%y")),
    *("%b %d, %Y", "%B %d, %Y", "%Y.%m.%d"),
]
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")


def is_time(column: Sampled) -> bool:
    if column.type == "number":
        return column.says(*_TIMES) and _numbered(column) is not None
    return column.type in ("instant", "local time", "date") or column.all_match(ANY_DATE)


def best_timestamp(columns: Sequence[Sampled]) -> Sampled | None:
    def merit(column: Sampled) -> tuple[int, ...]:
        named = (not column.says(*_OTHER_EVENTS), column.says(*_SCORING), column.says(*_LOGGING))
        return (*named, len(column.values), column.type != "date", column.says(*_TIMES))

    return max(filter(is_time, columns), key=merit, default=None)


def timestamp_format(column: Sampled) -> str | None:
    """The one format that fits every value; none is needed for ISO 8601 or a column of times."""
    if column.type == "number":
        return _numbered(column)
    if column.type != "text" or column.all_match(r"\d{4}[-/]"):
        return None
    texts = column.values.drop_duplicates()
    fitting = {}
    for pattern in map("".join, product(_DATES, _CLOCKS)):
        if _parsed(texts[:1], pattern) is not None and (times := _parsed(texts, pattern)) is not None:
            fitting[tuple(times)] = pattern
    if len(fitting) > 1:
        choices = " or ".join(f"--timestamp-format '{pattern}'" for pattern in fitting.values())
        raise ConfigError(f"The dates in {column.name!r} could have the day or the month first. Give {choices}.")
    return next(iter(fitting.values()), None)


def _parsed(texts: pd.Series, pattern: str) -> pd.Series | None:
    times = pd.to_datetime(texts, format=pattern, errors="coerce")
    return None if times.isna().any() else times


def _numbered(column: Sampled) -> str | None:
    fitting = (name for name, span in _NUMBERED.items() if len(column.values) and column.values.between(*span).all())
    return next(fitting, None)
