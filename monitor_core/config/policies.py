"""Policies: when a measurement is a breach."""

from typing import Annotated, Literal

from pydantic import Field

from monitor_core.config.fields import Many, Section, Word
from monitor_core.config.sources import Baseline


class Policy(Section):
    """A metric, and the levels at which it breaches."""

    name: str
    metric: str
    warning: float | None = None
    critical: float | None = None
    compare: Word[Literal["value", "absolute", "relative"]] = "value"
    columns: Many[str] | None = None
    segments: Many[str] = ()
    calibrate: bool = False
    min_rows: Annotated[int, Field(ge=1)] = 20
    consecutive: Annotated[int, Field(ge=1, le=1000)] = 1
    """An incident opens after this many breaching windows in a row."""
    baseline: Baseline | None = None
    """A second, fixed baseline for this policy alone."""
