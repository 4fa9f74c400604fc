"""What a data-quality check found in one window. It holds no row, and no value of a redacted column."""

from dataclasses import dataclass
from typing import Literal

CheckStatus = Literal["passed", "failed", "error", "no_data"]
"""An error is a check that could not run. With no rows or no values to look at, a check neither passes nor fails."""
RanOn = Literal["rows", "sql", "sample"]


@dataclass(frozen=True, slots=True)
class CheckResult:
    name: str
    """Unique within the monitor."""
    type: str
    """Great Expectations' name for it."""
    column: str | None
    status: CheckStatus
    severity: Literal["info", "warning", "critical"]
    blocks: bool
    """Whether its failure keeps the window's drift and performance from being judged."""
    detail: str
    """What was found, or why nothing was, in a few words."""
    rows: int = 0
    """How many rows it looked at."""
    unexpected: int | None = None
    """How many of them broke it, for a check of single rows."""
    observed: float | None = None
    """The number that it judged, for a check of a whole column or table."""
    ran_on: RanOn = "rows"
    """All the rows in memory, all the rows in the warehouse, or a seeded sample."""
