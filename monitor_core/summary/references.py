"""What the store keeps of a baseline, so that comparisons outlive its rows."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from monitor_core.summary.columns import Bins, Profile
from monitor_core.summary.groups import Group
from monitor_core.summary.outcomes import Outcomes
from monitor_core.windows import Window

GRID_POINTS = 2000
MOST_HASHES = 100_000


@dataclass(slots=True)
class Reference:
    """One column of one group."""

    profile: Profile
    bins: Bins | None = None
    history: list[Profile] = field(default_factory=list)
    grid: list[float] = field(default_factory=list)
    """Numeric: every value, or where there are more than GRID_POINTS, the middle one of each equal share."""
    bin_hashes: list[int] = field(default_factory=list)
    """Categorical: the hash of each bin's value."""
    hashes: list[int] = field(default_factory=list)
    """Categorical: the MOST_HASHES smallest hashes of the distinct values, sorted. Any that a cut drops are a random
    part, so the values that hash below the cut are a fair sample for `unseen`."""
    redacted: bool = False
    approximate: set[str] = field(default_factory=set)
    """The names of the metrics that are not exact against it, since its ranks came from a sample."""

    def withheld(self) -> Reference:
        """Of a categorical column: its counts and hashes, without the values."""
        return replace(self, profile=self.profile.counts_only(), bins=self.bins and Bins(), redacted=True)


@dataclass(slots=True)
class KeptGroup:
    """One model and segment."""

    outcomes: Outcomes = field(default_factory=lambda: Outcomes(0))
    history: list[Outcomes] = field(default_factory=list)
    periods: list[Window] = field(default_factory=list)
    columns: dict[str, Reference] = field(default_factory=dict)
    key: str = ""
    """The id of the key that made its hashes and pseudonyms, if it has any."""
    is_whole: bool = True
    """False once hidden columns are set aside because this process lacks that key."""


Kept = dict[Group, KeptGroup]
