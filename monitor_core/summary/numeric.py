"""A numeric column's profile and bins, from whatever can rank and count its values: rows, SQL or sketches."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from monitor_core.arrays import Floats, Integers
from monitor_core.summary.bins import edges_from, interpolate, rank_of, tail_cuts
from monitor_core.summary.columns import PERCENTILES, Bins, Profile
from monitor_core.summary.moments import Moments
from monitor_core.summary.stored import GRID_POINTS, ColumnBaseline

Binning = int | tuple[float, ...]
"""A number of bins, or the user's edges."""

PERCENTILE_METRICS = frozenset(f"p{point:02}" for point in PERCENTILES)
BINNED_METRICS = frozenset({"psi", "js", "hellinger", "chi2_p"})
DISTANCE_METRICS = frozenset({"ks", "wasserstein"})


class Ordered(Protocol):
    """Finite values in order."""

    @property
    def count(self) -> int: ...

    def at(self, ranks: Sequence[int] | Integers) -> list[float]: ...


class NumericSide(Protocol):
    """A column over some rows."""

    @property
    def moments(self) -> Moments: ...

    @property
    def ordered(self) -> Ordered: ...

    def reached(self, points: Floats) -> list[int]:
        """How many values are no greater than each point."""


class Cuts(NamedTuple):
    """The bins' edges, then the two cuts of the tails if the baseline has values."""

    points: Floats
    edges: int

    @classmethod
    def of(cls, edges: Sequence[float], percentiles: Sequence[float] | None) -> "Cuts":
        return cls(np.array([*edges, *(tail_cuts(percentiles) if percentiles else ())], float), len(edges))


def quantiles(ordered: Ordered, steps: Iterable[int], of: int) -> list[float]:
    """The points at these steps out of so many, by linear interpolation."""
    count = ordered.count
    ranks = [rank_of(count, step, of) for step in steps]
    found = ordered.at([*(at for at, _ in ranks), *(at + (past > 0) for at, past in ranks)]) if ranks else []
    pairs = zip(found, found[len(ranks) :], ranks, strict=False)
    return [interpolate(low, high, past, of) for low, high, (_, past) in pairs]


def median(ordered: Ordered) -> float:
    return quantiles(ordered, [1], 2)[0]


def percentiles_of(ordered: Ordered) -> list[float] | None:
    return quantiles(ordered, PERCENTILES, 100) if ordered.count else None


def edges_of(ordered: Ordered, bins: Binning) -> list[float]:
    if isinstance(bins, tuple):
        return list(bins)
    return edges_from(quantiles(ordered, range(bins + 1), bins)) if ordered.count else []


def cuts_of(baseline: ColumnBaseline) -> Cuts | None:
    return Cuts.of(baseline.bins.edges or [], baseline.profile.percentiles) if baseline.bins else None


def numeric_profile(side: NumericSide, cuts: Cuts | None, *, percentiles: bool = False) -> Profile:
    profile = side.moments.profile()
    if percentiles and profile.count:
        # A warehouse ranks and counts in two queries, between which rows may arrive.
        low, high = side.moments.low, side.moments.high
        points = percentiles_of(side.ordered) or [side.moments.mean] * len(PERCENTILES)
        profile.percentiles = points if low <= points[0] and points[-1] <= high else np.clip(points, low, high).tolist()
    return _counted(profile, side, cuts)


def numeric_baseline(
    side: NumericSide, periods: Iterable[NumericSide], bins: Binning, *, grid: bool, cuts: Cuts | None = None
) -> ColumnBaseline:
    """The baseline makes the bins, and its periods are counted in them. A warehouse gives the `cuts` it counted at."""
    baseline = ColumnBaseline(numeric_profile(side, None, percentiles=True))
    if side.moments.rows:
        baseline.bins = Bins(cuts.points[: cuts.edges].tolist() if cuts else edges_of(side.ordered, bins))
    cuts = (cuts or cuts_of(baseline)) if baseline.bins else None
    _counted(baseline.profile, side, cuts)
    baseline.history = [numeric_profile(period, cuts) for period in periods]
    if grid and (points := min(side.ordered.count, GRID_POINTS)):
        baseline.grid = side.ordered.at((2 * np.arange(points) + 1) * side.ordered.count // (2 * points))
    return baseline


def inexact_metrics(bins: Binning, *, is_counted: bool) -> set[str]:
    """Those that rest on a baseline's approximate ranks. `is_counted` says that its bin counts are exact."""
    has_exact_bins = is_counted and isinstance(bins, tuple)
    return {*PERCENTILE_METRICS, *DISTANCE_METRICS, *(() if has_exact_bins else BINNED_METRICS)}


def _counted(profile: Profile, side: NumericSide, cuts: Cuts | None) -> Profile:
    return with_counts(profile, side.reached(cuts.points), cuts) if cuts else profile


def with_counts(profile: Profile, reached: list[int], cuts: Cuts | None) -> Profile:
    """Fill in its bins and tails from how many values reach each cut."""
    if cuts is not None:
        if len(reached) > cuts.edges:
            profile.tails = (reached[-2], profile.count - reached[-1])
        reached[cuts.edges :] = profile.count, profile.rows
        profile.bin_counts = list(map(int.__sub__, reached, [0, *reached]))
    return profile
